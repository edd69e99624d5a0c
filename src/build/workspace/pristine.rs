//! Puts a side back as it was built, so that every run starts from the same state.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::diagnostic::{Diagnostic, Result};
use crate::lang::cargo::libraries::is_work_folder;
use crate::lang::is_derived;
use crate::sys::files;

/// The smallest files are kept first, up to this much for each side.
const BACKUP_BYTES: u64 = 512 << 20;

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    mode: u32,
    modified: Option<SystemTime>,
    /// Length, inode and change time; a folder has none.
    content: Option<(u64, u64, i64, i64)>,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        let content = (!metadata.is_dir())
            .then(|| (metadata.len(), metadata.ino(), metadata.ctime(), metadata.ctime_nsec()));
        Self { mode: metadata.mode(), modified: metadata.modified().ok(), content }
    }
}

pub struct Pristine {
    backup: PathBuf,
    stamps: BTreeMap<PathBuf, Stamp>,
}

impl Pristine {
    pub fn capture(folder: &Path, backup: PathBuf) -> Result<Self> {
        let stamps = survey(folder)?;
        let mut sizes: Vec<(u64, &PathBuf)> =
            stamps.iter().filter_map(|(path, stamp)| Some((stamp.content?.0, path))).collect();
        sizes.sort();
        files::empty_folder(&backup)?;
        let mut total = 0;
        for (size, path) in sizes {
            total += size;
            if total > BACKUP_BYTES {
                break;
            }
            files::copy_entry(&folder.join(path), &backup.join(path))?;
        }
        Ok(Self { backup, stamps })
    }

    /// Undoes whatever was written under `folder`, and says whether anything was.
    pub fn restore(&mut self, folder: &Path) -> Result<bool> {
        let now = survey(folder)?;
        if now == self.stamps {
            return Ok(false);
        }
        let same_kind = |path: &PathBuf, stamp: &Stamp| {
            self.stamps
                .get(path)
                .is_some_and(|old| old.content.is_some() == stamp.content.is_some())
        };
        for (path, _) in now.iter().filter(|(path, stamp)| !same_kind(path, stamp)) {
            files::remove(&folder.join(path))?;
        }
        for (path, stamp) in
            self.stamps.iter().filter(|(path, stamp)| now.get(*path) != Some(stamp))
        {
            let (target, copy) = (folder.join(path), self.backup.join(path));
            if stamp.content.is_none() {
                files::create_folder(&target)?;
            } else if copy.symlink_metadata().is_ok() {
                files::copy_entry(&copy, &target)?;
            } else {
                return Err(Diagnostic::new(format!(
                    "it changed `{}`, which is past the 512 MiB that can be put back between runs",
                    path.display()
                ))
                .help("have `setup` copy the file, and let the benchmark change the copy"));
            }
        }
        self.stamps = survey(folder)?;
        Ok(true)
    }
}

fn survey(folder: &Path) -> Result<BTreeMap<PathBuf, Stamp>> {
    let is_watched = |path: &Path| {
        !path.file_name().is_some_and(is_derived) && !is_work_folder(&folder.join(path))
    };
    let entries = files::walk(folder, is_watched)?.into_iter();
    Ok(entries.map(|(path, metadata)| (path, Stamp::of(&metadata))).collect())
}
