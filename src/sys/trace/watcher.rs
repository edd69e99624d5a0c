//! Traces the commands of a build, or a simulated run, through a helper that stands between perfgate and each.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use super::{BlindSpot, Options, Trace, simulated};
use crate::diagnostic::{Context, Result};
use crate::sys::files;

/// The name under which perfgate is this helper.
pub const WATCHER: &str = "perfgate-watcher";
const FOLLOWED: &str = "followed";
const SIMULATED: &str = "simulated";
const TRACES: &str = "traces";

pub struct Watch {
    folder: PathBuf,
}

impl Watch {
    /// The content of the `followed` files is followed into what the commands write.
    pub fn start(folder: PathBuf, followed: &BTreeSet<PathBuf>) -> Result<Self> {
        files::empty_folder(&folder)?;
        files::create_folder(&folder.join(TRACES))?;
        let own = std::env::current_exe().context("cannot find perfgate's own executable")?;
        files::symlink(&own, &folder.join(WATCHER))?;
        let named: Vec<&str> = followed.iter().filter_map(|path| path.to_str()).collect();
        files::write(&folder.join(FOLLOWED), serde_json::Value::from(named).to_string())?;
        Ok(Self { folder })
    }

    /// For a run under Valgrind, of which only the endings are noted. With a seed, its threads take turns.
    pub fn of_simulation(folder: PathBuf, turns_seed: Option<u32>) -> Result<Self> {
        let watch = Self::start(folder, &BTreeSet::new())?;
        let seed = serde_json::Value::from(turns_seed).to_string();
        files::write(&watch.folder.join(SIMULATED), seed).map(|()| watch)
    }

    /// For a [`Process`](crate::sys::process::Process).
    pub fn wrapper(&self) -> Vec<OsString> {
        vec![self.folder.join(WATCHER).into()]
    }

    /// All that the commands did. `None` if one of them could not be traced.
    pub fn finish(self) -> Result<Option<Trace>> {
        let (folder, mut all) = (self.folder.join(TRACES), Trace::default());
        for entry in folder.read_dir().cannot("list", &folder)?.flatten() {
            let json = std::fs::read(entry.path()).cannot("read", &entry.path())?;
            let trace: Trace = serde_json::from_slice(&json).cannot("read", &entry.path())?;
            if trace.ran.is_empty() || trace.blind_spot == Some(BlindSpot::TooManyFiles) {
                return Ok(None);
            }
            all = all.with(trace);
        }
        Ok(Some(all))
    }
}

/// The helper's `main`. `link` is the path by which it was started.
pub fn serve(link: &Path) -> ExitCode {
    let serve = || -> std::io::Result<ExitStatus> {
        let mut words = std::env::args_os().skip(1);
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words);
        let followed = serde_json::from_slice(&std::fs::read(link.with_file_name(FOLLOWED))?)?;
        let (status, trace) = match std::fs::read(link.with_file_name(SIMULATED)) {
            Ok(seed) => simulated::run(&mut command, serde_json::from_slice(&seed)?)?,
            Err(_) => {
                let options = Options { followed, stops_if_hindered: true, ..Options::default() };
                super::run(&mut command, options).map(|(status, _, trace)| (status, trace))?
            }
        };
        let draft = tempfile::NamedTempFile::new_in(link.with_file_name(TRACES))?;
        std::fs::write(draft.path(), serde_json::to_vec(&trace)?)?;
        draft.keep()?;
        // The host refuses tracing, and nothing has run yet.
        if trace.ran.is_empty() { Err(command.exec()) } else { Ok(ExitStatus::from_raw(status)) }
    };
    match serve() {
        Ok(status) => {
            if let Some(signal) = status.signal() {
                signal_hook::low_level::emulate_default_handler(signal).ok();
            }
            ExitCode::from(status.code().unwrap_or(1) as u8)
        }
        Err(error) => {
            eprintln!("cannot start it: {error}");
            ExitCode::from(127)
        }
    }
}
