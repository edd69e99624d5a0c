//! `perf stat` for timing, and `perf record` for self time.

mod clock;
mod events;
pub mod record;
pub mod stat;

use std::path::{Path, PathBuf};

use crate::model::{Caveat, CaveatKind};
use crate::sys::files;
use crate::sys::process::Process;

pub struct Perf {
    pub version: Option<String>,
    program: Option<PathBuf>,
    /// The events that `perf stat` can count here. Empty if it cannot run.
    events: Vec<&'static str>,
    folder: PathBuf,
}

impl Perf {
    pub fn find(folder: &Path) -> Self {
        let version_of = |program: &PathBuf| {
            let told = Process::new(program).args(["--version"]).read().ok()?;
            told.strip_prefix("perf version ").map(str::to_owned)
        };
        let (program, version) = candidates()
            .into_iter()
            .find_map(|program| Some((program.clone(), version_of(&program)?)))
            .unzip();
        let events = program
            .as_ref()
            .map(|program| events::countable_events(program, folder))
            .unwrap_or_default();
        Self { version, program, events, folder: folder.to_owned() }
    }

    pub fn can_count(&self) -> bool {
        !self.events.is_empty()
    }

    pub fn can_sample(&self) -> bool {
        self.program.as_ref().is_some_and(|program| clock::works(program, &self.folder))
    }

    /// The command that would let perf work here.
    pub fn remedy(&self) -> String {
        let paranoia = files::read_text(Path::new("/proc/sys/kernel/perf_event_paranoid"));
        match (&self.program, paranoia.trim().parse::<i32>()) {
            (None, _) => {
                "run `sudo apt-get install linux-perf` (on Ubuntu 24.04 and older, `linux-tools-generic`)".into()
            }
            (_, Ok(3..)) => "run `sudo sysctl kernel.perf_event_paranoid=1`".into(),
            _ => "in Docker, add `--cap-add PERFMON` or `--security-opt seccomp=unconfined`".into(),
        }
    }

    pub fn caveat(&self) -> Option<Caveat> {
        let cause = if self.program.is_some() {
            "perf is not permitted here"
        } else {
            "perf is not installed"
        };
        let message = format!(
            "{cause}, so times come from the kernel's own accounting, and Callgrind's self cost stands in for sampled self time"
        );
        (!self.can_count()).then(|| Caveat::new(CaveatKind::NoPerf, message).remedy(self.remedy()))
    }
}

/// Ubuntu's `perf` is a wrapper that refuses kernels it has no package for. The real ones work.
fn candidates() -> Vec<PathBuf> {
    if let Some(named) = std::env::var_os("PERFGATE_PERF").filter(|path| !path.is_empty()) {
        return std::path::absolute(named).into_iter().collect();
    }
    let packages = files::entries(Path::new("/usr/lib/linux-tools"));
    let mut packaged = Vec::from_iter(packages.map(|entry| entry.path().join("perf")));
    packaged.sort();
    files::find_program("perf").into_iter().chain(packaged.into_iter().rev()).collect()
}
