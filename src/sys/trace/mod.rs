//! Notes every file that a process tree executes, reads, writes, lists or looks for.
//!
//! A seccomp filter lets harmless calls through at full speed, and stops the rest for ptrace.

mod calls;
mod lineage;
mod observer;
pub mod watcher;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Error, Result};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::model::{Ending, Use};
use observer::Observer;

/// The kernel's number for this processor's way of making calls.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };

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
}

impl Trace {
    /// What two runs did between them.
    pub fn with(mut self, other: Self) -> Self {
        other.paths.into_iter().for_each(|(path, how)| self.note(path, how));
        for (path, sources) in other.written {
            self.written.entry(path).or_default().extend(sources);
        }
        self.ran.extend(other.ran);
        self.endings.extend(other.endings);
        Self {
            blind_spot: self.blind_spot.max(other.blind_spot),
            stack_bytes: self.stack_bytes.max(other.stack_bytes),
            is_hindered: self.is_hindered || other.is_hindered,
            has_threads: self.has_threads || other.has_threads,
            has_children: self.has_children || other.has_children,
            has_more_programs: self.has_more_programs || other.has_more_programs,
            ..self
        }
    }

    fn note(&mut self, path: PathBuf, how: Use) {
        let known = self.paths.entry(path).or_insert(how);
        *known = how.max(*known);
    }

    fn miss(&mut self, blind_spot: BlindSpot) {
        self.blind_spot = self.blind_spot.max(Some(blind_spot));
    }
}

#[derive(Default)]
pub struct Options {
    /// Files whose content is followed into what is written.
    pub followed: BTreeSet<PathBuf>,
    /// Give up as soon as the trace is in the way. The processes die with the caller.
    pub stops_if_hindered: bool,
}

/// Runs `command` to its end, and gives its wait status. The caller must have one thread.
pub fn run(command: &mut Command, options: Options) -> Result<(i32, libc::rusage, Trace)> {
    // SAFETY: with one thread, the child may do anything.
    let root = unsafe { libc::fork() };
    if root == 0 {
        eprintln!("cannot trace it: {}", confine().err().unwrap_or_else(|| command.exec()));
        // SAFETY: ends the child without running the parent's clean-up.
        unsafe { libc::_exit(127) };
    } else if root < 0 {
        return Err(Error::last_os_error());
    }
    let mut observer = Observer::following(options.followed);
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
        let (is_new, mut signal) = (observer.meet(id), 0);
        match status >> 16 {
            libc::PTRACE_EVENT_SECCOMP => observer.call(id),
            libc::PTRACE_EVENT_EXEC => observer.new_program(id),
            libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK => {
                observer.trace.has_children = true
            }
            libc::PTRACE_EVENT_CLONE => observer.trace.has_threads = true,
            _ if is_new && id == root => {
                drop(ptrace(libc::PTRACE_SETOPTIONS as _, id, 0, OPTIONS as usize))
            }
            // Every new process and thread starts stopped.
            _ if is_new => {}
            _ => {
                signal = libc::WSTOPSIG(status) as usize;
                observer.signalled(id, signal as i32);
            }
        }
        // It may have been killed meanwhile.
        ptrace(libc::PTRACE_CONT as _, id, 0, signal).ok();
    }
}

const OPTIONS: i32 = libc::PTRACE_O_TRACESECCOMP
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_EXITKILL;

fn ptrace(request: libc::c_long, id: i32, address: usize, data: usize) -> Result<()> {
    // SAFETY: callers pass only numbers, or a buffer with its size.
    succeeded(unsafe { libc::syscall(libc::SYS_ptrace, request, id, address, data) })
}

fn succeeded(result: impl Into<i64>) -> Result<()> {
    if result.into() < 0 { Err(Error::last_os_error()) } else { Ok(()) }
}

/// In the child: waits for the tracer, then has every call that is not harmless reported to it.
fn confine() -> Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
    let step =
        |code: u32, k: u32, jt: u8, jf: u8| libc::sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: u32| step(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let (report, allow) = (
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_TRACE, 0, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0),
    );
    let mut filter =
        vec![load(4), step(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0), report, load(0)];
    // A pidfd says that a child has ended while the tracer still holds it, which Tokio takes for
    // impossible. Programs that find no such call wait in the older way.
    let absent = step(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0, 0);
    filter.extend([step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_pidfd_open as u32, 0, 1), absent]);
    for &number in calls::HARMLESS.iter().chain(calls::OLDER_HARMLESS) {
        filter.extend([step(BPF_JMP | BPF_JEQ | BPF_K, number as u32, 0, 1), allow]);
    }
    filter.push(report);
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    ptrace(libc::PTRACE_TRACEME as _, 0, 0, 0)?;
    // SAFETY: plain system calls; `program` and its filter outlive them.
    unsafe {
        succeeded(libc::raise(libc::SIGSTOP))?;
        succeeded(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))?;
        succeeded(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program))
    }
}
