//! Tells a full disk from a fault of whatever was writing to it.
//!
//! Another program's words for it cannot be relied on, so the disk itself is asked.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::{StatVfs, StatVfsMountFlags};

use crate::diagnostic::{Diagnostic, ErrorKind, MAKE_ROOM, Result};

/// A compiler that runs out of space removes what it has written, so this much may be free again.
const LITTLE_BYTES: u64 = 128 << 20;
const FEW_FILES: u64 = 100;
/// A small disk is not full for being small: it has little left only below this part of its size.
const PARTS: u64 = 20;
/// Some file systems never hand out their last blocks.
const LAST_BYTES: u64 = 64 << 10;

static WORK_FOLDER: OnceLock<PathBuf> = OnceLock::new();
static FAULT: OnceLock<Diagnostic> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    None,
    Little,
    Enough,
}

/// Names the folder in which processes work from now on.
pub fn watch(folder: &Path) {
    WORK_FOLDER.get_or_init(|| folder.to_owned());
}

pub fn room_to_work() -> Room {
    WORK_FOLDER.get().map_or(Room::Enough, |folder| room(folder))
}

/// With its free bytes. `None` if nothing is written there.
fn disk_of(folder: &Path) -> Option<(StatVfs, u64)> {
    let disk = folder.ancestors().find_map(|it| rustix::fs::statvfs(it).ok())?;
    let blocks = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
    let free = blocks.saturating_mul(disk.f_frsize);
    (!disk.f_flag.contains(StatVfsMountFlags::RDONLY)).then_some((disk, free))
}

fn room(folder: &Path) -> Room {
    let Some((disk, free)) = disk_of(folder) else { return Room::Enough };
    let level = |free: u64, all: u64, last: u64, little: u64| match all {
        // It does not keep count.
        0 => Room::Enough,
        _ if free <= last => Room::None,
        _ if free < little.min(all / PARTS) => Room::Little,
        _ => Room::Enough,
    };
    let for_bytes =
        level(free, disk.f_blocks.saturating_mul(disk.f_frsize), LAST_BYTES, LITTLE_BYTES);
    for_bytes.min(level(disk.f_favail, disk.f_files, 0, FEW_FILES))
}

/// Ends the run, since a failure may now be nobody's fault and a file may be cut short.
fn fault(folder: &Path, evidence: Vec<String>) -> Diagnostic {
    let message = format!("this host's disk is full at {}", folder.display());
    let problem = Diagnostic::new(message).kind(ErrorKind::DiskFull).evidence(evidence);
    FAULT.get_or_init(|| problem.help(MAKE_ROOM)).clone()
}

/// For a process that has ended, and had `least` room meanwhile. Its `last_words` are given if it failed.
pub fn ensure_it_had_room(least: Room, last_words: Option<Vec<String>>) -> Result<()> {
    let is_full = if last_words.is_some() { least < Room::Enough } else { least == Room::None };
    match WORK_FOLDER.get().filter(|_| is_full) {
        Some(folder) => Err(fault(folder, last_words.unwrap_or_default())),
        None => Ok(()),
    }
}

/// The disk's fault in place of `problem`, if work that writes to one of `folders` had little room there.
pub fn blame(problem: Diagnostic, folders: impl IntoIterator<Item = PathBuf>) -> Diagnostic {
    match folders.into_iter().find(|it| !problem.ends_run() && room(it) < Room::Enough) {
        Some(folder) => fault(&folder, [vec![problem.message], problem.evidence].concat()),
        None => problem,
    }
}

/// Likewise, for work that had `bytes` more to write in `folder`.
pub fn blame_if_short_of(bytes: u64, folder: &Path, problem: Diagnostic) -> Diagnostic {
    let is_short = disk_of(folder).is_some_and(|(disk, free)| disk.f_blocks > 0 && free < bytes);
    if is_short && !problem.ends_run() { fault(folder, problem.evidence) } else { problem }
}

/// An error once a disk has been found full.
pub fn ensure_none_was_full() -> Result<()> {
    FAULT.get().cloned().map_or(Ok(()), Err)
}
