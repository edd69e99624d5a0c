//! Notes every file that a process tree executes, reads, writes, lists or looks for.
//!
//! A seccomp filter lets harmless calls through at full speed, and stops the rest for ptrace.

mod calls;
mod kernel;
mod lineage;
mod observer;
mod record;
mod simulated;
mod stopwatch;
mod turns;
pub mod watcher;
mod wires;

use std::collections::BTreeSet;
use std::io::{Error, Result};
use std::path::PathBuf;
use std::process::Command;

pub use kernel::BREAKPOINT;
pub use record::{BlindSpot, Trace};
pub use stopwatch::{Spans, Timed};
pub use wires::{Tripped, WiredProgram, Wires};

use kernel::{CALL_ENDED, OPTIONS, Reported, ptrace, start};
use observer::Observer;
use wires::Layer;

#[derive(Default)]
pub struct Options {
    /// Files whose content is followed into what is written.
    pub followed: BTreeSet<PathBuf>,
    /// Give up as soon as the trace is in the way. The processes die with the caller.
    pub stops_if_hindered: bool,
    pub wires: Wires,
}

/// Runs `command` to its end, and gives its wait status. The caller must have one thread.
pub fn run(command: &mut Command, options: Options) -> Result<(i32, libc::rusage, Trace)> {
    let layer = Layer::of(options.wires)?;
    let root =
        start(command, if layer.has_programs() { Reported::WithCode } else { Reported::Telling })?;
    let mut observer = Observer::following(options.followed, layer);
    loop {
        // SAFETY: zeroes are valid for the structure, and the kernel only fills it in.
        let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
        // SAFETY: both pointers are to live values.
        let id = unsafe { libc::wait4(-1, &mut status, libc::__WALL, &mut usage) };
        if id < 0 {
            return Err(Error::last_os_error());
        } else if (id == root && !libc::WIFSTOPPED(status))
            || (options.stops_if_hindered && observer.trace.is_hindered)
        {
            return Ok((status, usage, observer.finish(root)));
        } else if !libc::WIFSTOPPED(status) {
            observer.ended(id, status);
            continue;
        }
        let (is_new, mut signal, mut resumption) = (observer.meet(id), 0, libc::PTRACE_CONT);
        match status >> 16 {
            libc::PTRACE_EVENT_SECCOMP if observer.layer.awaits_call(id) => {
                resumption = libc::PTRACE_SYSCALL
            }
            libc::PTRACE_EVENT_SECCOMP => observer.call(id),
            libc::PTRACE_EVENT_EXEC => observer.new_program(id),
            libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK => {
                observer.trace.has_children = true
            }
            libc::PTRACE_EVENT_CLONE => {
                observer.trace.has_threads = true;
                observer.layer.tripped.threads += 1;
            }
            _ if is_new && id == root => {
                drop(ptrace(libc::PTRACE_SETOPTIONS as _, id, 0, OPTIONS as usize))
            }
            // Every new process and thread starts stopped.
            _ if is_new => {}
            _ if libc::WSTOPSIG(status) == CALL_ENDED => observer.layer.call_ended(id),
            _ if libc::WSTOPSIG(status) == libc::SIGTRAP && observer.layer.lifts(id) => {}
            _ => {
                signal = libc::WSTOPSIG(status) as usize;
                observer.signalled(id, signal as i32);
            }
        }
        // It may have been killed meanwhile.
        ptrace(resumption as _, id, 0, signal).ok();
    }
}
