//! Keeps a simulated program from mistaking itself for Valgrind.
//!
//! Valgrind hands `PR_GET_AUXV` on to the kernel, whose answer describes Valgrind's own tool. A
//! program that picks its job by its name, as uutils' `cat` does, then fails. Kernels before 6.4 lack
//! the call, so such programs fall back on `/proc/self/auxv`, which Valgrind does put right.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};

const GET_AUXV: libc::c_int = 0x4155_5856;
/// Places in the kernel's `seccomp_data`.
const CALL: u32 = 0;
const FIRST_ARGUMENT: u32 = 16;

/// Has the call fail as on an older kernel, in this process and in all that it starts.
///
/// A host may refuse that. Most programs never ask, and one that fails for it is an error as any other.
pub fn hide_kernels_answer() {
    // SAFETY: with a length of zero, nothing is written.
    if unsafe { libc::prctl(GET_AUXV, 0_usize, 0_usize, 0_usize, 0_usize) } < 0 {
        // Filters would otherwise pile up, one for each `exec`.
        return;
    }
    let step = |code: u32, k: u32, jf: u8| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, CALL, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_prctl as u32, 3),
        step(BPF_LD | BPF_W | BPF_ABS, FIRST_ARGUMENT, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, GET_AUXV as u32, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | libc::EINVAL as u32, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // A filter needs this. It takes nothing away, since Valgrind runs no program that gains privileges.
    rustix::thread::set_no_new_privs(true).ok();
    // SAFETY: `program` and its filter outlive the call.
    unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program) };
}
