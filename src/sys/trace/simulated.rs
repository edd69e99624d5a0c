//! Follows a run under Valgrind: how its processes end, and whose turn it is among their threads.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Error, Result};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use super::kernel::{OPTIONS, Reported, ptrace, start};
use super::record::{Trace, ending};
use super::turns::Turns;
use crate::sys::{files, host};

/// For the processes that are left at the end, to write out their counts.
const TIME_TO_END: Duration = Duration::from_secs(10);

/// As a native run. With a seed for their turns, it decides when threads run.
pub fn run(command: &mut Command, turns_seed: Option<u32>) -> Result<(i32, Trace)> {
    let root = start(command, if turns_seed.is_some() { Reported::Locks } else { Reported::None })?;
    let (mut turns, mut trace) = (Turns::new(turns_seed.unwrap_or(0)), Trace::default());
    // A thread has no name.
    let mut names: BTreeMap<i32, Option<String>> = BTreeMap::new();
    let (mut outcome, mut told): (Option<(i32, Instant)>, _) = (None, BTreeSet::new());
    let news = Signals::of_children();
    // SAFETY: it takes only numbers. By default the kernel would stretch each short pause by 50 µs.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1000) };
    loop {
        let mut status = 0;
        // SAFETY: the pointer is to a live value.
        let id = unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::WNOHANG) };
        if let Some((status, since)) = outcome {
            if id < 0 || since.elapsed() > TIME_TO_END {
                return Ok((status, trace));
            }
            for (&id, _) in names.iter().filter(|(id, name)| name.is_some() && told.insert(**id)) {
                // SAFETY: it only sends a signal, to a process that has not been reaped.
                unsafe { libc::kill(id, libc::SIGTERM) };
            }
        }
        if id < 0 {
            return Err(Error::last_os_error());
        } else if id == 0 {
            news.wait(turns.advance().unwrap_or(Duration::from_secs(1)));
            continue;
        } else if !libc::WIFSTOPPED(status) {
            turns.ended(id);
            match names.remove(&id).flatten() {
                _ if id == root => outcome = Some((status, Instant::now())),
                Some(name) if outcome.is_none() => trace.endings.extend(ending(name, status, None)),
                _ => {}
            }
            continue;
        }
        let (is_new, mut signal) = (!names.contains_key(&id), 0);
        if is_new {
            let process = host::field(&format!("/proc/{id}/status"), "Tgid", ':');
            names.insert(id, (process == Some(id.to_string())).then(|| name_of(id)));
        }
        match status >> 16 {
            libc::PTRACE_EVENT_SECCOMP => {
                turns.hold(id);
                continue;
            }
            libc::PTRACE_EVENT_EXEC => {
                turns.ended(id);
                trace.ran.insert(name_of(id));
                names.insert(id, Some(name_of(id)));
            }
            0 if is_new && id == root => {
                ptrace(libc::PTRACE_SETOPTIONS as _, id, 0, OPTIONS as usize)?
            }
            // Every new process and thread starts stopped.
            0 if !is_new => signal = libc::WSTOPSIG(status) as usize,
            _ => {}
        }
        ptrace(libc::PTRACE_CONT as _, id, 0, signal).ok();
    }
}

/// The one that Valgrind's program would have natively.
fn name_of(id: i32) -> String {
    let words = files::read_text(Path::new(&format!("/proc/{id}/cmdline")));
    let program = words.split('\0').skip(1).find(|it| !it.starts_with('-')).unwrap_or_default();
    program.rsplit('/').next().unwrap_or_default().chars().take(15).collect()
}

struct Signals(libc::sigset_t);

impl Signals {
    /// From now on it waits to be asked for.
    fn of_children() -> Self {
        // SAFETY: zeroes are an empty set, and each pointer is to a live value.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigaddset(&mut set, libc::SIGCHLD);
            libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
            Self(set)
        }
    }

    fn wait(&self, most: Duration) {
        let most =
            libc::timespec { tv_sec: most.as_secs() as _, tv_nsec: most.subsec_nanos().into() };
        // SAFETY: both pointers are to live values.
        unsafe { libc::sigtimedwait(&self.0, std::ptr::null_mut(), &most) };
    }
}
