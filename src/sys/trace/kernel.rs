//! Has the kernel stop a process at each call that matters.

use std::io::{Error, Result};
use std::path::PathBuf;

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

/// In the child: waits for the tracer, then has every call that is not harmless reported to it.
pub fn confine(reports_code: bool) -> Result<()> {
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
    // impossible. A ring could open files unseen, and Node always asks for one. Programs that find no
    // such calls, as in many containers, use the older ones.
    let absent = step(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0, 0);
    for number in [libc::SYS_pidfd_open, libc::SYS_io_uring_setup] {
        filter.extend([step(BPF_JMP | BPF_JEQ | BPF_K, number as u32, 0, 1), absent]);
    }
    if reports_code {
        const RIGHTS: u32 = 32;
        let is_code = step(BPF_JMP | libc::BPF_JSET | BPF_K, libc::PROT_EXEC as u32, 0, 1);
        let is_map = step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_mmap as u32, 0, 4);
        filter.extend([is_map, load(RIGHTS), is_code, report, allow]);
    }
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
