//! Processes, git, files and the host.

pub mod descendants;
pub mod dwarf;
pub mod elf;
pub mod files;
pub mod git;
pub mod host;
pub mod process;
pub mod secrets;
pub mod trace;
pub mod version;
