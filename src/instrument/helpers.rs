//! Lays out the helpers that runs need, and starts the one that a link names.

use std::ffi::CStr;
use std::path::Path;
use std::process::ExitCode;

use super::find_valgrind::Valgrind;
use super::perf::Perf;
use super::{Toolbox, native, scripts, valgrind};
use crate::diagnostic::{Context, Result};
use crate::sys::process::Process;
use crate::sys::trace::watcher;
use crate::sys::{files, git};

const PRELOAD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
/// For the few runs that need them.
const LIBRARIES: [(&str, &[u8]); 3] = [
    ("clock.so", include_bytes!(concat!(env!("OUT_DIR"), "/clock.so"))),
    ("allocations.so", include_bytes!(concat!(env!("OUT_DIR"), "/allocations.so"))),
    ("iterations.so", include_bytes!(concat!(env!("OUT_DIR"), "/iterations.so"))),
];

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
        LIBRARIES
            .iter()
            .try_for_each(|(name, it)| files::write(&preload.with_file_name(name), it))?;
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
}
