//! Finds out what this host can measure, and lays out the helpers that runs need.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::perf::Perf;
use super::valgrind::{self, Valgrind};
use super::{Run, conditions, native, scripts};
use crate::diagnostic::{Context, Result};
use crate::model::{Caveat, CaveatKind, Conditions, InstrumentFacts};
use crate::sys::process::Process;
use crate::sys::trace::watcher;
use crate::sys::{files, git, host};

const PRELOAD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

/// perfgate is its own helper: a link under another name selects the role.
pub fn run_if_helper() -> Option<ExitCode> {
    // Valgrind does not pass the link's path as the first argument, but the kernel knows it.
    // SAFETY: AT_EXECFN is null or points to a string that lives as long as the process.
    let path = unsafe {
        let pointer = libc::getauxval(libc::AT_EXECFN) as *const libc::c_char;
        git::path_from((!pointer.is_null()).then(|| CStr::from_ptr(pointer))?.to_bytes())
    };
    match path.file_name()?.to_str()? {
        native::RUNNER => Some(native::serve()),
        watcher::WATCHER => Some(watcher::serve(&path)),
        valgrind::LAUNCHER => Some(valgrind::relaunch(&path)),
        _ => None,
    }
}

pub struct Toolbox {
    pub valgrind: Result<Valgrind>,
    pub perf: Perf,
    pub can_fix_addresses: bool,
    pub(super) folder: PathBuf,
    /// Seeds randomness when preloaded, and holds the driver for harnesses.
    pub library: PathBuf,
    /// The folder of what Python and Node load when they are watched.
    pub(super) agents: PathBuf,
    pub(super) can_preload: bool,
    _fallback: Option<tempfile::TempDir>,
}

impl Toolbox {
    /// Tries each tool. The helpers are written to `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        files::empty_folder(folder)?;
        let own = std::env::current_exe().context("cannot find perfgate's own executable")?;
        for role in [native::RUNNER, valgrind::LAUNCHER] {
            files::symlink(&own, &folder.join(role))?;
        }
        // LD_PRELOAD has no way to quote these, and NODE_OPTIONS would take the last for a quote.
        let unquotable = folder.to_string_lossy().contains([' ', ':', '$', '"']);
        let fallback = unquotable
            .then(|| tempfile::tempdir().context("cannot create a temporary folder"))
            .transpose()?;
        let preload =
            fallback.as_ref().map_or(folder, tempfile::TempDir::path).join("libperfgate.so");
        files::write(&preload, PRELOAD)?;
        let agents = preload.with_file_name("agents");
        scripts::install(&agents)?;
        let runs_quietly = |process: Process| {
            process.run().is_ok_and(|finished| finished.succeeded() && finished.stderr.length == 0)
        };
        Ok(Self {
            valgrind: Valgrind::find(folder),
            perf: Perf::find(folder),
            can_fix_addresses: runs_quietly(Process {
                fixed_addresses: true,
                ..Process::new("true")
            }),
            can_preload: runs_quietly(Process::new("true").var("LD_PRELOAD", &preload)),
            library: preload,
            agents,
            folder: folder.to_owned(),
            _fallback: fallback,
        })
    }

    pub fn valgrind(&self) -> Result<&Valgrind> {
        self.valgrind.as_ref().map_err(Clone::clone)
    }

    pub(super) fn seeded(&self, run: &Run<'_>) -> Process {
        conditions::seeded(run, self.can_preload.then_some(&self.library))
    }

    /// Stands for everything here that affects a count.
    pub fn identity(&self) -> String {
        let valgrind = self.valgrind().map(|valgrind| {
            (&valgrind.version, std::fs::read_link(self.folder.join("valgrind")).ok())
        });
        format!(
            "{:?}",
            (
                host::own_identity(),
                valgrind.ok(),
                self.can_fix_addresses,
                self.can_preload,
                &self.library,
                host::processor(),
                host::describe()
            )
        )
    }

    /// Those that this host can run.
    pub fn instruments(&self) -> Vec<InstrumentFacts> {
        super::ALL.iter().filter_map(|each| each.tool().facts_here(self)).collect()
    }

    pub fn versions(&self) -> BTreeMap<String, Option<String>> {
        let versions = [
            ("perfgate", Some(env!("CARGO_PKG_VERSION").to_owned())),
            ("valgrind", self.valgrind().ok().map(|valgrind| valgrind.version.clone())),
            ("perf", self.perf.version.clone()),
        ];
        versions.into_iter().map(|(name, version)| (name.to_owned(), version)).collect()
    }

    /// What this host refuses, of the measures that were asked for.
    pub fn caveats(&self, conditions: Conditions) -> Vec<Caveat> {
        let addresses = (conditions.fixed_addresses && !self.can_fix_addresses).then(|| {
            Caveat::new(CaveatKind::Aslr, "this host does not let address randomisation be turned off, so counts may vary a little")
                .remedy("in Docker, add `--security-opt seccomp=unconfined`")
        });
        let preload = ((conditions.seeded_random || conditions.varied_layout) && !self.can_preload).then(|| {
            Caveat::new(CaveatKind::NoPreload, "this host does not load perfgate's library, so randomness is not seeded and noisy benchmarks take more draws")
                .remedy("set PERFGATE_CACHE_DIR to a folder that is not mounted `noexec`")
        });
        let edges = call_edges(std::env::consts::ARCH);
        [self.perf.caveat(), addresses, preload, edges].into_iter().flatten().collect()
    }
}

fn call_edges(architecture: &str) -> Option<Caveat> {
    (architecture == "aarch64").then(|| {
        Caveat::new(CaveatKind::CallEdges, "on Arm64, Callgrind can take a plain branch for a call, so callers, numbers of calls and the edges of a `function` region may be wrong; a whole program's count is not affected")
            .remedy("run on x86-64 to see who called what")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_arm_is_warned_of_its_call_edges() {
        assert_eq!(call_edges("aarch64").unwrap().kind, CaveatKind::CallEdges);
        assert_eq!(call_edges("x86_64"), None);
    }
}
