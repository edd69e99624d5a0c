//! Finds this host's Valgrind.

use std::path::Path;

use crate::diagnostic::{Diagnostic, Result};
use crate::sys::files;
use crate::sys::process::Process;

/// The link to it, among the helpers.
pub const REAL: &str = "valgrind";

const INSTALL: &str = "install it: `sudo apt-get install valgrind`";

pub struct Valgrind {
    pub version: String,
}

impl Valgrind {
    pub fn find(toolbox: &Path) -> Result<Self> {
        let named = std::env::var_os("PERFGATE_VALGRIND")
            .filter(|path| !path.is_empty())
            .and_then(|path| std::path::absolute(path).ok());
        let found = named.or_else(|| files::find_program("valgrind"));
        let found = found.ok_or_else(|| {
            Diagnostic::new("Valgrind is not installed, so nothing can be counted").help(INSTALL)
        })?;
        // Debian's wrapper script changes the measured program's environment.
        let program = Some(found.with_extension("bin"))
            .filter(|path| files::is_executable(path))
            .unwrap_or(found);
        let version = Process::new(&program)
            .args(["--version"])
            .read()
            .map_err(|problem| problem.during("Valgrind does not run").help(INSTALL))?;
        files::symlink(&program, &toolbox.join(REAL))?;
        Ok(Self { version: version.trim_start_matches("valgrind-").to_owned() })
    }
}
