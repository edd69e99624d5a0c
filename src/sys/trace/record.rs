//! What a traced run did.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

use super::Tripped;
use crate::model::{Ending, Use};
use crate::sys::process::Exit;

/// Why a trace's paths may not be all that a program depends on. The gravest comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BlindSpot {
    Socket,
    UnknownCall,
    UnreadableCall,
    MovedFolder,
    ProcessLeftRunning,
    TooManyFiles,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trace {
    pub paths: BTreeMap<PathBuf, Use>,
    /// Each file that was written, with the followed ones that went into it.
    pub written: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
    /// Those that it read only after it had written them anew.
    pub replaced: BTreeSet<PathBuf>,
    pub blind_spot: Option<BlindSpot>,
    /// It tried something that works only without a tracer, such as `sudo`.
    pub is_hindered: bool,
    pub has_threads: bool,
    pub has_children: bool,
    /// It went on as another program.
    pub has_more_programs: bool,
    /// The name of every program that ran. Empty if the host refused the trace.
    pub ran: BTreeSet<String>,
    pub endings: BTreeSet<Ending>,
    /// The highest limit on the stack that a program started with.
    #[serde(default)]
    pub stack_bytes: Option<u64>,
    /// The largest of the mappings that were reported.
    pub reserved_bytes: u64,
    pub tripped: Tripped,
}

impl Trace {
    /// What two runs did between them.
    pub fn with(mut self, mut other: Self) -> Self {
        if self.paths.is_empty() {
            std::mem::swap(&mut self.paths, &mut other.paths);
        }
        other.paths.into_iter().for_each(|(path, how)| self.note(path, how));
        for (path, sources) in other.written {
            self.written.entry(path).or_default().extend(sources);
        }
        self.replaced.extend(other.replaced);
        self.ran.extend(other.ran);
        self.endings.extend(other.endings);
        Self {
            blind_spot: self.blind_spot.max(other.blind_spot),
            stack_bytes: self.stack_bytes.max(other.stack_bytes),
            reserved_bytes: self.reserved_bytes.max(other.reserved_bytes),
            is_hindered: self.is_hindered || other.is_hindered,
            has_threads: self.has_threads || other.has_threads,
            has_children: self.has_children || other.has_children,
            has_more_programs: self.has_more_programs || other.has_more_programs,
            ..self
        }
    }

    pub(super) fn note(&mut self, path: PathBuf, how: Use) {
        let known = self.paths.entry(path).or_insert(how);
        *known = how.max(*known);
    }

    pub(super) fn note_replaced(&mut self, path: PathBuf) {
        if self.paths.get(&path) <= Some(&Use::LookedAt) {
            self.replaced.insert(path);
        }
    }

    pub(super) fn miss(&mut self, blind_spot: BlindSpot) {
        self.blind_spot = self.blind_spot.max(Some(blind_spot));
    }
}

/// For a wait status, unless that is harmless. The signal that it was `dismissed_by` is.
pub(super) fn ending(program: String, status: i32, dismissed_by: Option<i32>) -> Option<Ending> {
    let exit = Exit::from(ExitStatus::from_raw(status));
    let status = match exit {
        Exit::Code(code) => code,
        _ => -libc::WTERMSIG(status),
    };
    // Whether a writer outlives its reader is a race, and a shell passes that end on.
    let mut harmless = [libc::SIGPIPE].into_iter().chain(dismissed_by);
    (status != 0 && !harmless.any(|signal| [-signal, 128 + signal].contains(&status)))
        .then(|| Ending { program, status, told: exit.to_string(), is_probe: false })
}
