//! Processes, git, files and the host.
//!
//! System calls go through rustix. `libc` is for what that lacks, such as ptrace, `fork` and `wait4`.

pub mod descendants;
pub mod disk;
pub mod dwarf;
pub mod elf;
pub mod files;
pub mod git;
pub mod host;
pub mod page_cache;
pub mod process;
pub mod secrets;
pub mod text;
pub mod trace;
pub mod version;
