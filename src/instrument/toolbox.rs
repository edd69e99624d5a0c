//! What this host can measure, and where the helpers are.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::find_valgrind::Valgrind;
use super::perf::Perf;
use super::{Run, conditions};
use crate::diagnostic::Result;
use crate::model::{Caveat, CaveatKind, Conditions};
use crate::sys::process::Process;
use crate::sys::{files, host};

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
    pub(super) _fallback: Option<tempfile::TempDir>,
}

impl Toolbox {
    pub fn valgrind(&self) -> Result<&Valgrind> {
        self.valgrind.as_ref().map_err(Clone::clone)
    }

    pub(super) fn seeded(&self, run: &Run<'_>) -> Process {
        conditions::seeded(run, self.can_preload.then_some(&self.library))
    }

    /// Adds one of the libraries that lie beside the usual one.
    pub(super) fn preload(&self, name: &str, process: &mut Process) {
        if self.can_preload {
            let libraries = process.env.entry("LD_PRELOAD".into()).or_default();
            libraries.extend([":".as_ref(), self.library.with_file_name(name).as_os_str()]);
        }
    }

    /// Stands for everything here that affects a count.
    pub fn identity(&self) -> String {
        let valgrind = self.valgrind().map(|valgrind| {
            (&valgrind.version, std::fs::read_link(self.folder.join("valgrind")).ok())
        });
        let machine = (host::processor(), serde_json::to_string(&host::describe()).ok());
        let abilities = (self.can_fix_addresses, self.can_preload, &self.library);
        files::digest_of_value((host::own_identity(), valgrind.ok(), abilities, machine))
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
