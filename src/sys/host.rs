//! Facts about this machine.

use std::time::Duration;

use rustix::thread::{CpuSet, sched_getcpu};

use super::files;
use crate::model::Host;

pub fn describe() -> Host {
    Host {
        os: field("/etc/os-release", "PRETTY_NAME", '=')
            .map_or(std::env::consts::OS.into(), |name| name.trim_matches('"').into()),
        arch: std::env::consts::ARCH.into(),
        kernel: std::fs::read_to_string("/proc/sys/kernel/osrelease")
            .ok()
            .map(|text| text.trim().into()),
        cpu: field("/proc/cpuinfo", "model name", ':'),
        cores: cores(),
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The bytes that new processes can use, within this container's limit if there is one.
pub fn available_memory() -> Option<u64> {
    let kibibytes: u64 =
        field("/proc/meminfo", "MemAvailable", ':')?.split(' ').next()?.parse().ok()?;
    let limit = std::fs::read_to_string("/sys/fs/cgroup/memory.max")
        .ok()
        .and_then(|text| text.trim().parse().ok());
    Some((kibibytes << 10).min(limit.unwrap_or(u64::MAX)))
}

/// The value after `key` in a file of `key: value` or `key=value` lines.
pub fn field(path: &str, key: &str, separator: char) -> Option<String> {
    let text = std::fs::read_to_string(path).ok()?;
    let mut pairs = text.lines().filter_map(|line| line.split_once(separator));
    pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().to_owned())
}

/// The features by which programs choose their code paths.
pub fn processor() -> Option<String> {
    field("/proc/cpuinfo", "flags", ':').or_else(|| field("/proc/cpuinfo", "Features", ':'))
}

/// Tells this build of perfgate from any other.
pub fn own_identity() -> String {
    let own = std::path::Path::new("/proc/self/exe");
    let stamp = own.metadata().ok().map(|metadata| (metadata.len(), metadata.modified().ok()));
    super::elf::build_id(own).map_or_else(|| files::digest_of_value(stamp), files::digest)
}

/// The processor that the scheduler has picked for this thread, which is likely the least busy.
pub fn current_processor() -> Option<usize> {
    Some(sched_getcpu()).filter(|&number| number < CpuSet::MAX_CPU)
}

/// Gives freed memory back. Starting a process takes longer for every page that we hold.
pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it touches only memory that has been freed.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// A static glibc must not load the host's modules for looking up names, which need the host's
/// glibc. It has these two built in.
pub fn keep_to_own_name_services() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        unsafe extern "C" {
            fn __nss_configure_lookup(_: *const libc::c_char, _: *const libc::c_char) -> i32;
        }
        // SAFETY: both strings end in a zero and live for ever.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

#[derive(Default)]
pub struct Schedule {
    pub ran: Duration,
    /// It could have run, but no core was free.
    pub waited: Duration,
}

/// `process` is its folder in /proc. `None` if the kernel keeps no such account.
pub fn schedule(process: &str) -> Option<Schedule> {
    let text = std::fs::read_to_string(format!("/proc/{process}/schedstat")).ok()?;
    let mut times = text.split(' ').map(|field| field.parse().ok().map(Duration::from_nanos));
    Some(Schedule { ran: times.next()??, waited: times.next()?? })
}
