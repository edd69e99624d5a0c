//! `perfgate.toml`: finding it, reading it, and turning it into benchmarks.

mod anchor;
mod entry;
pub use anchor::Anchor;
pub use entry::BenchEntry;
mod figures;
mod file;
mod matrix;
mod parse;
mod resolve;
mod results;
mod room;
mod suite;
mod values;

use std::path::{Path, PathBuf};

pub use file::{BrokenBase, Config, Toolchain};
pub use matrix::ITEM;
pub use parse::load;
#[cfg(test)]
pub use parse::parse;
pub use room::Room;
pub use suite::Suite;
pub use values::{Command, parse_duration, parse_threshold_flag};

pub const FILE_NAME: &str = "perfgate.toml";

/// The config file in `folder`, in any letter case.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    let exact = folder.join(FILE_NAME);
    if exact.exists() {
        return Some(exact);
    }
    let entries = folder.read_dir().ok()?.flatten();
    entries
        .filter(|entry| entry.file_name().eq_ignore_ascii_case(FILE_NAME))
        .map(|entry| entry.path())
        .min()
}

/// The nearest config file, from `start` up to the repository's `root`.
pub fn find(start: &Path, root: &Path) -> Option<PathBuf> {
    start.ancestors().take_while(|folder| folder.starts_with(root)).find_map(file_in)
}
