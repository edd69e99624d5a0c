//! Moves programs' code to other physical memory, and leaves their files as they are.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::num::NonZeroU64;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rustix::fs::{Advice, fadvise};

use super::elf;

/// The kernel keeps a file in blocks of up to this size, and drops only whole ones.
const LARGEST_BLOCK: u64 = 2 << 20;
/// More code than this takes too long to read again and again.
const MOST_CODE: u64 = 32 << 20;
const PIECES: u64 = 64;
const PAGE: u64 = 4096;

/// Code stays where it is if its file is in use, or has no disk behind it.
pub fn reload_code(programs: impl IntoIterator<Item = PathBuf>) {
    let dropped = Vec::from_iter(programs.into_iter().filter_map(|path| drop_code(&path)));
    // The kernel hands the freed pages straight back, so only the order of asking mixes them.
    let mut pieces = Vec::new();
    for (file, Range { start, end }) in &dropped {
        let size = (end - start).div_ceil(PIECES).next_multiple_of(PAGE);
        pieces.extend((*start..*end).step_by(size as usize).map(|at| (file, at, size)));
    }
    fastrand::shuffle(&mut pieces);
    for (file, start, size) in pieces {
        fadvise(file, start, NonZeroU64::new(size), Advice::WillNeed).ok();
    }
    // Or a timed run would wait for the disk.
    for (file, Range { start, end }) in dropped {
        let read = |_| io::copy(&mut (&file).take(end - start), &mut io::sink());
        (&file).seek(SeekFrom::Start(start)).and_then(read).ok();
    }
}

/// Gives the part of the file that was dropped, which is never empty.
fn drop_code(program: &Path) -> Option<(File, Range<u64>)> {
    let code = elf::code_in_file(program).filter(|it| it.end - it.start <= MOST_CODE)?;
    let file = File::open(program).ok()?;
    let start = code.start - code.start % LARGEST_BLOCK;
    let end = code.end.checked_next_multiple_of(LARGEST_BLOCK)?;
    // Pages that are not yet written cannot be dropped.
    file.sync_data().ok()?;
    fadvise(&file, start, NonZeroU64::new(end - start), Advice::DontNeed).ok()?;
    let part = start..end.min(file.metadata().ok()?.len());
    (!part.is_empty()).then_some((file, part))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    fn bytes_from_disk(work: impl FnOnce()) -> u64 {
        let so_far = || -> u64 {
            let counts = std::fs::read_to_string("/proc/thread-self/io").unwrap();
            counts.lines().find_map(|it| it.strip_prefix("read_bytes: ")).unwrap().parse().unwrap()
        };
        let before = so_far();
        work();
        so_far() - before
    }

    #[test]
    fn code_is_read_again_before_it_is_needed_and_its_file_is_untouched() {
        // The usual folder may be in memory.
        let folder = tempfile::tempdir_in(std::env::current_exe().unwrap().parent().unwrap());
        let program = folder.as_ref().unwrap().path().join("sh");
        let size = std::fs::copy("/bin/sh", &program).unwrap();
        let stamp =
            || program.metadata().map(|it| (it.ino(), it.ctime(), it.ctime_nsec())).unwrap();
        let (before, content) = (stamp(), std::fs::read(&program).unwrap());
        for _ in 0..2 {
            assert!(bytes_from_disk(|| reload_code([program.clone()])) >= size / 2);
        }
        assert_eq!(bytes_from_disk(|| assert!(std::fs::read(&program).unwrap() == content)), 0);
        assert_eq!(stamp(), before);
    }
}
