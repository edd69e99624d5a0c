//! What perfgate needs of a harness.
//!
//! To add one, write a file or folder inside its language's folder:
//!
//! 1. `facts` gives the name for a `[[suite]]`, and the `signs` by which `init` finds the harness.
//! 2. `targets` builds one side, and returns a `Target` for each program that holds benchmarks.
//! 3. Add it to `lang::ALL`.
//! 4. Have the program call the C library in `$PERFGATE_DRIVER`, from a runner, a plugin or a
//!    patch, so that the user's project needs no edit. It calls `perfgate_drive` for each
//!    benchmark, and `perfgate_region_start` and `perfgate_region_stop` around the work. See
//!    `driver.c`.
//! 5. Add a project to `examples/`, a test on the real harness, and its name to the manual.
//!
//! A program that cannot call C needs a `protocol` too. `node/tinybench` uses a driver in
//! JavaScript, `go` reads the driver's files itself, and `cmake/google.rs` steers by settings.

use std::path::{Path, PathBuf};

use super::driver::Driver;
use super::protocol::Protocol;
use super::target::Target;
use crate::config::Suite;
use crate::diagnostic::Result;
use crate::lang::file_kinds::Read;
use crate::model::{HarnessFacts, shell_words};
use crate::sys::process::Process;

pub trait Harness: Sync {
    fn facts(&self) -> HarnessFacts;

    /// Finds and builds one side's targets, after the suite's own `build`.
    fn targets(&self, build: &Build<'_>) -> Result<Vec<Target>>;

    /// Whether a file defines benchmarks of this harness, or only serves those that do.
    fn is_source(&self, path: &Path, read: Read<'_>) -> bool;

    /// Writes what its runs need to a folder that is on every benchmark's `PYTHONPATH`.
    fn install(&self, _modules: &Path) -> Result<()> {
        Ok(())
    }

    /// How its targets are told what to run. By default they call perfgate's driver.
    fn protocol(&self) -> &'static dyn Protocol {
        &Driver::IN_C
    }
}

#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub suite: &'a Suite,
    /// Makes a process in the suite's folder, with the build's environment and timeout.
    pub process: &'a dyn Fn(&str) -> Process,
    /// A folder that lasts between runs.
    pub home: &'a Path,
    /// Whether the filters may select a benchmark of the target with this name.
    pub is_wanted: &'a dyn Fn(&str) -> bool,
    /// The suite was written for this side, so a name in it that matches nothing is a mistake.
    pub is_own_suite: bool,
    /// The code is to be laid out in another way, of this number.
    pub layout: Option<u32>,
}

impl Build<'_> {
    /// The suite's folder in the side that is being built.
    pub fn folder(&self) -> PathBuf {
        (self.process)("true").cwd
    }

    /// For what a harness's targets need when they run. It is kept with the side's build.
    pub fn products(&self) -> PathBuf {
        self.folder().join(".perfgate")
    }

    /// The names and the folder of a target that is at `path` in the suite's folder.
    pub fn target(&self, path: &str, by_hand: &[&str]) -> Target {
        let (suite, folder) = (self.suite, self.suite.folder());
        let name =
            |prefix: String| if path.is_empty() { prefix } else { format!("{prefix}/{path}") };
        let change_folder = match folder.to_string_lossy() {
            top if top.is_empty() => String::new(),
            inner => format!("cd {} && ", shell_words([inner])),
        };
        Target {
            name: name(suite.prefix().unwrap_or_default()),
            long_name: suite.long_prefix().map(name),
            by_hand: change_folder + &shell_words(by_hand),
            cwd: folder,
            ..Target::default()
        }
    }
}
