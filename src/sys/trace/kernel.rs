//! Has the kernel stop a process at each call that matters.

use std::io::{Error, Result};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use super::calls;

/// The kernel's number for this processor's way of making calls.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };

pub const OPTIONS: i32 = libc::PTRACE_O_TRACESECCOMP
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACESYSGOOD
    | libc::PTRACE_O_EXITKILL;
/// The signal that tells of the end of a call.
pub const CALL_ENDED: i32 = libc::SIGTRAP | 0x80;

/// The kernel's `ptrace_syscall_info`.
#[derive(Default)]
#[repr(C)]
pub struct Call {
    kind: u32,
    architecture: u32,
    pointers: [u64; 2],
    pub number: u64,
    pub arguments: [u64; 6],
}

/// The one that a task is about to make.
pub fn call_of(id: i32) -> Option<Call> {
    const GET_CALL: libc::c_long = 0x420e;
    let mut call = Call::default();
    ptrace(GET_CALL, id, size_of::<Call>(), &raw mut call as usize).ok()?;
    (call.architecture == ARCHITECTURE).then_some(call)
}

pub fn link(id: i32, name: &str) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{id}/{name}")).ok()
}

pub fn ptrace(request: libc::c_long, id: i32, address: usize, data: usize) -> Result<()> {
    // SAFETY: callers pass only numbers, or a buffer with its size.
    succeeded(unsafe { libc::syscall(libc::SYS_ptrace, request, id, address, data) })
}

fn succeeded(result: impl Into<i64>) -> Result<()> {
    if result.into() < 0 { Err(Error::last_os_error()) } else { Ok(()) }
}

/// Which calls a process is stopped at.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Reported {
    None,
    /// Those by which Valgrind takes its lock.
    Locks,
    /// Those that are not harmless.
    Telling,
    /// Likewise, and those that map code.
    WithCode,
}

/// Gives the process, which stops for its tracer. The caller must have one thread.
pub fn start(command: &mut Command, reported: Reported) -> Result<i32> {
    // SAFETY: with one thread, the child may do anything.
    let root = unsafe { libc::fork() };
    if root == 0 {
        eprintln!("cannot trace it: {}", confine(reported).err().unwrap_or_else(|| command.exec()));
        // SAFETY: ends the child without running the parent's clean-up.
        unsafe { libc::_exit(127) };
    }
    succeeded(root).map(|()| root)
}

/// In the child: waits for the tracer, then has calls reported to it.
fn confine(reported: Reported) -> Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
    let step =
        |code: u32, k: u32, jt: u8, jf: u8| libc::sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: u32| step(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let (report, allow) = (
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_TRACE, 0, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0),
    );
    let (lock, report) = (report, if reported > Reported::Locks { report } else { allow });
    let mut filter =
        vec![load(4), step(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0), report, load(0)];
    // A pidfd says that a child has ended while the tracer still holds it, which Tokio takes for
    // impossible. A ring could open files unseen, and Node always asks for one. Programs that find no
    // such calls, as in many containers, use the older ones.
    let absent = step(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0, 0);
    for number in [libc::SYS_pidfd_open, libc::SYS_io_uring_setup] {
        filter.extend([step(BPF_JMP | BPF_JEQ | BPF_K, number as u32, 0, 1), absent]);
    }
    if reported == Reported::Locks {
        // It reads one byte of a pipe, whose number is above all of the program's own.
        const FILE: u32 = 16;
        const COUNT: u32 = 32;
        let is_read = step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_read as u32, 0, 6);
        let is_high = step(BPF_JMP | libc::BPF_JGT | BPF_K, 200, 0, 3);
        let is_one = step(BPF_JMP | BPF_JEQ | BPF_K, 1, 0, 1);
        filter.extend([is_read, load(FILE), is_high, load(COUNT), is_one, lock, allow]);
    }
    // A mapping matters if it is of many gigabytes, or else of code.
    const UPPER_LENGTH: u32 = 28;
    const RIGHTS: u32 = 32;
    let code = if reported == Reported::WithCode { libc::PROT_EXEC as u32 } else { 0 };
    let is_map = step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_mmap as u32, 0, 6);
    let is_vast = step(BPF_JMP | libc::BPF_JGT | BPF_K, 0, 2, 0);
    let is_code = step(BPF_JMP | libc::BPF_JSET | BPF_K, code, 0, 1);
    filter.extend([is_map, load(UPPER_LENGTH), is_vast, load(RIGHTS), is_code, report, allow]);
    for &number in calls::HARMLESS.iter().chain(calls::OLDER_HARMLESS) {
        filter.extend([step(BPF_JMP | BPF_JEQ | BPF_K, number as u32, 0, 1), allow]);
    }
    filter.push(report);
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    ptrace(libc::PTRACE_TRACEME as _, 0, 0, 0)?;
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: plain system calls; `program` and its filter outlive them.
    unsafe {
        succeeded(libc::raise(libc::SIGSTOP))?;
        succeeded(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program))
    }
}

pub const BREAKPOINT: u8 = 0xcc;
/// Where x86-64 keeps a stopped task's registers.
pub const RESULT: usize = 10 * 8;
pub const NEXT_INSTRUCTION: usize = 16 * 8;
pub const STACK: usize = 19 * 8;

fn peek(request: libc::c_long, id: i32, address: usize) -> Option<u64> {
    let mut word = 0_u64;
    ptrace(request, id, address, &raw mut word as usize).ok().map(|()| word)
}

pub fn register(id: i32, place: usize) -> Option<u64> {
    peek(libc::PTRACE_PEEKUSER as _, id, place)
}

pub fn word_at(id: i32, address: u64) -> Option<u64> {
    peek(libc::PTRACE_PEEKTEXT as _, id, address as usize)
}

pub fn jump(id: i32, address: u64) -> Option<()> {
    ptrace(libc::PTRACE_POKEUSER as _, id, NEXT_INSTRUCTION, address as usize).ok()
}

/// Gives the byte that was there.
pub fn replace_byte(id: i32, address: u64, byte: u8) -> Option<u8> {
    let aligned = address & !7;
    let mut word = word_at(id, aligned)?.to_le_bytes();
    let old = std::mem::replace(&mut word[(address - aligned) as usize], byte);
    let word = u64::from_le_bytes(word) as usize;
    ptrace(libc::PTRACE_POKETEXT as _, id, aligned as usize, word).ok().map(|()| old)
}
