//! A benchmark's `setup`, and the servers that it leaves running.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::Pid;

use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Language, Measurement, Metric, Servers};
use crate::sys::process::{Leftovers, Process};
use crate::sys::{descendants, files, host};

/// What one of these runs is taken to be the project's.
const RUNTIMES: [&str; 9] = ["java", "ruby", "perl", "php", "lua", "bun", "deno", "dotnet", "beam"];
/// These only wait for what they have started.
const SHELLS: [&str; 5] = ["sh", "dash", "bash", "env", "timeout"];
const QUIET: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Setup {
    /// It is yet to be run, because it starts servers that the instrument must see.
    pub pending: Option<Process>,
    /// The side's folder.
    pub root: PathBuf,
}

pub fn run(process: Process) -> Result<()> {
    let finished = Process { leftovers: Leftovers::Keep, ..process }.run()?;
    if finished.succeeded() {
        return Ok(());
    }
    Err(Diagnostic::new(format!("its `setup` {}", finished.exit)).evidence(finished.last_words(12)))
}

/// The project's processes that `setup` has left running natively.
#[derive(Default)]
pub struct Running {
    pub servers: Option<Servers>,
    own: Vec<Pid>,
}

impl Setup {
    /// Returns once all that it has started is at rest. Nothing else of ours may be running.
    pub fn complete(&self) -> Result<Running> {
        self.pending.clone().map_or(Ok(()), run)?;
        descendants::wait_for_rest(QUIET, PATIENCE);
        let (mut servers, mut own) = (Servers::default(), Vec::new());
        for id in descendants::all() {
            let Ok(program) = std::fs::read_link(format!("/proc/{id}/exe")) else { continue };
            let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let stem = name.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
            let (code, language) = (own_code(id, &self.root), Language::of_interpreter(&program));
            if !code.is_empty() || language.is_some() || RUNTIMES.contains(&stem) {
                servers.programs.extend(code);
                servers.languages.extend(language);
                own.push(id);
            } else if !SHELLS.contains(&&*name) {
                servers.others.insert(program);
            }
        }
        Ok(Running { servers: (!own.is_empty()).then_some(servers), own })
    }
}

fn own_code(id: Pid, root: &Path) -> BTreeSet<PathBuf> {
    let maps = files::read_text(Path::new(&format!("/proc/{id}/maps")));
    let code = maps.lines().filter(|it| it.split(' ').nth(1).is_some_and(|it| it.contains('x')));
    let paths = code.filter_map(|line| Some(PathBuf::from(&line[line.find('/')?..])));
    paths.filter(|path| path.starts_with(root)).collect()
}

impl Running {
    /// By all their threads, so far.
    pub fn processor_time(&self) -> Duration {
        let threads = self.own.iter().flat_map(|&id| descendants::threads(id));
        threads.filter_map(|thread| Some(host::schedule(&thread)?.ran)).sum()
    }

    /// Adds what they have used since they had used `before`. As for a command, the peak is the largest process's.
    pub fn add_usage(&self, before: Duration, measurement: &mut Measurement) {
        let peak = |id: &Pid| {
            let text = host::field(&format!("/proc/{id}/status"), "VmHWM", ':')?;
            Some(1024.0 * text.trim_end_matches("kB").trim().parse::<f64>().ok()?)
        };
        let peaks = self.own.iter().filter_map(peak).chain(measurement.get(Metric::PEAK_MEMORY));
        measurement.set(Metric::PEAK_MEMORY, peaks.reduce(f64::max));
        let spent = self.processor_time().saturating_sub(before).as_nanos() as f64;
        measurement.set(Metric::USER_TIME, measurement.get(Metric::USER_TIME).map(|it| it + spent));
    }
}
