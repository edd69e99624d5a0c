//! What each system call can tell a program about files. A call that is not here is unknown.

use libc::*;

/// A path that a call takes, by the positions of its arguments.
#[derive(Clone, Copy)]
pub struct PathArgument {
    pub folder: Option<usize>,
    pub path: usize,
}

#[derive(Clone, Copy)]
pub enum Meaning {
    Opens(PathArgument, Flags),
    Executes(PathArgument),
    /// Its result depends on what is at these paths.
    LooksAt(&'static [PathArgument]),
    /// Whatever is under the first path gets another name.
    Moves(PathArgument, PathArgument),
    Removes(PathArgument),
    Lists,
    /// It is stopped for only where there are breakpoints to lay.
    Maps,
    Socket,
    /// It traces another process, which a traced one cannot.
    Traces,
}

/// Where a call that opens a file has its flags.
#[derive(Clone, Copy)]
pub enum Flags {
    Argument(usize),
    /// At the start of what this argument points to.
    Behind(usize),
    #[cfg(target_arch = "x86_64")]
    Always(c_int),
}

const fn plain(path: usize) -> PathArgument {
    PathArgument { folder: None, path }
}

const fn at(folder: usize, path: usize) -> PathArgument {
    PathArgument { folder: Some(folder), path }
}

#[allow(non_upper_case_globals, reason = "these are libc's names")]
pub fn meaning(number: c_long) -> Option<Meaning> {
    Some(match number {
        SYS_openat => Meaning::Opens(at(0, 1), Flags::Argument(2)),
        SYS_openat2 => Meaning::Opens(at(0, 1), Flags::Behind(2)),
        SYS_execve => Meaning::Executes(plain(0)),
        SYS_execveat => Meaning::Executes(at(0, 1)),
        SYS_newfstatat | SYS_statx | SYS_faccessat | SYS_faccessat2 | SYS_readlinkat
        | SYS_mkdirat | SYS_mknodat | SYS_fchmodat | SYS_fchownat | SYS_utimensat => {
            Meaning::LooksAt(const { &[at(0, 1)] })
        }
        SYS_chdir | SYS_statfs | SYS_truncate | SYS_getxattr | SYS_lgetxattr | SYS_listxattr
        | SYS_llistxattr => Meaning::LooksAt(const { &[plain(0)] }),
        SYS_symlinkat => Meaning::LooksAt(const { &[at(1, 2)] }),
        SYS_renameat | SYS_renameat2 | SYS_linkat => Meaning::Moves(at(0, 1), at(2, 3)),
        SYS_unlinkat => Meaning::Removes(at(0, 1)),
        SYS_getdents64 => Meaning::Lists,
        SYS_mmap => Meaning::Maps,
        SYS_socket => Meaning::Socket,
        SYS_ptrace => Meaning::Traces,
        _ => return older_meaning(number),
    })
}

#[cfg(target_arch = "x86_64")]
#[allow(non_upper_case_globals, reason = "these are libc's names")]
fn older_meaning(number: c_long) -> Option<Meaning> {
    Some(match number {
        SYS_open => Meaning::Opens(plain(0), Flags::Argument(1)),
        SYS_creat => Meaning::Opens(plain(0), Flags::Always(O_WRONLY)),
        SYS_stat | SYS_lstat | SYS_access | SYS_readlink | SYS_mkdir | SYS_chmod | SYS_chown
        | SYS_lchown | SYS_utime | SYS_utimes => Meaning::LooksAt(const { &[plain(0)] }),
        SYS_symlink => Meaning::LooksAt(const { &[plain(1)] }),
        SYS_rename | SYS_link => Meaning::Moves(plain(0), plain(1)),
        SYS_unlink | SYS_rmdir => Meaning::Removes(plain(0)),
        SYS_getdents => Meaning::Lists,
        _ => return None,
    })
}

#[cfg(not(target_arch = "x86_64"))]
fn older_meaning(_: c_long) -> Option<Meaning> {
    None
}

/// These touch only the process itself, its family, and files that are already open.
#[rustfmt::skip]
pub const HARMLESS: &[c_long] = &[
    SYS_read, SYS_write, SYS_futex, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_brk, SYS_close, SYS_lseek,
    SYS_pread64, SYS_pwrite64, SYS_readv, SYS_writev, SYS_preadv, SYS_pwritev, SYS_preadv2, SYS_pwritev2,
    SYS_fstat, SYS_fstatfs, SYS_fcntl, SYS_ioctl, SYS_flock, SYS_fsync, SYS_fdatasync, SYS_ftruncate,
    SYS_fallocate, SYS_fchmod, SYS_fchown, SYS_fchdir, SYS_getcwd, SYS_umask, SYS_dup, SYS_dup3,
    SYS_pipe2, SYS_splice, SYS_copy_file_range, SYS_close_range, SYS_memfd_create, SYS_readahead,
    SYS_sendfile, SYS_fadvise64,
    SYS_mremap, SYS_madvise, SYS_msync, SYS_mincore, SYS_mlock, SYS_munlock, SYS_membarrier,
    SYS_get_mempolicy, SYS_mbind, SYS_pkey_alloc, SYS_pkey_free, SYS_pkey_mprotect,
    SYS_clone, SYS_clone3, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_kill, SYS_tkill, SYS_tgkill,
    SYS_pidfd_send_signal, SYS_set_tid_address, SYS_set_robust_list, SYS_rseq,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigsuspend, SYS_rt_sigtimedwait,
    SYS_sigaltstack, SYS_restart_syscall, SYS_prctl, SYS_prlimit64, SYS_getrusage, SYS_times,
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getgroups,
    SYS_getresuid, SYS_getresgid, SYS_capget, SYS_getpgid, SYS_setpgid, SYS_getsid, SYS_setsid,
    SYS_personality, SYS_uname, SYS_sysinfo, SYS_getcpu, SYS_getrandom, SYS_getpriority, SYS_setpriority,
    SYS_sched_yield, SYS_sched_getaffinity, SYS_sched_setaffinity, SYS_sched_getparam, SYS_sched_getscheduler,
    SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_nanosleep, SYS_clock_nanosleep,
    SYS_getitimer, SYS_setitimer, SYS_timer_create, SYS_timer_settime, SYS_timer_delete,
    SYS_timerfd_create, SYS_timerfd_settime, SYS_eventfd2, SYS_ppoll, SYS_pselect6,
    SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait,
    // With `socket` left out, these can only reach the other end of a pair.
    SYS_socketpair, SYS_sendto, SYS_recvfrom, SYS_sendmsg, SYS_recvmsg, SYS_shutdown,
    SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_setsockopt,
];

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
pub const OLDER_HARMLESS: &[c_long] = &[
    SYS_arch_prctl, SYS_fork, SYS_vfork, SYS_pipe, SYS_dup2, SYS_poll, SYS_select, SYS_epoll_create,
    SYS_epoll_wait, SYS_eventfd, SYS_alarm, SYS_pause, SYS_time, SYS_getpgrp, SYS_getrlimit, SYS_setrlimit,
];

#[cfg(not(target_arch = "x86_64"))]
pub const OLDER_HARMLESS: &[c_long] = &[];
