//! Puts a side back as it was built, so that every run starts from the same state.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use git2::{ObjectType, Odb, OdbLookupFlags, Oid};
use rustc_hash::FxHashMap;

use super::checkout::Checkout;
use super::slot::CHECKOUT;
use crate::diagnostic::{Context, Diagnostic, Result};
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

/// In the order in which they are found, so each folder comes before what is in it.
type Stamps = Vec<(PathBuf, Stamp)>;

pub struct Pristine {
    backup: PathBuf,
    stamps: Stamps,
    /// The files that git can give back as they are, and that therefore need no copy.
    blobs: FxHashMap<PathBuf, Oid>,
}

impl Pristine {
    /// For a side's whole `folder`.
    pub fn capture(folder: &Path, checkout: &Checkout, backup: PathBuf) -> Result<Self> {
        let stamps = survey(folder)?;
        let blobs = blobs(folder, checkout, &stamps).unwrap_or_default();
        let others = stamps.iter().filter(|(path, _)| !blobs.contains_key(path));
        let mut sizes =
            Vec::from_iter(others.filter_map(|(path, stamp)| Some((stamp.content?.0, path))));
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
        Ok(Self { backup, stamps, blobs })
    }

    /// Undoes whatever was written under `folder`, and says whether anything was.
    pub fn restore(&mut self, folder: &Path) -> Result<bool> {
        let found = survey(folder)?;
        if found == self.stamps {
            return Ok(false);
        }
        let [before, now] = [&self.stamps, &found]
            .map(|all| FxHashMap::from_iter(all.iter().map(|(path, it)| (path, it))));
        if before == now {
            return Ok(false);
        }
        let same_kind = |path: &PathBuf, stamp: &Stamp| {
            before.get(path).is_some_and(|old| old.content.is_some() == stamp.content.is_some())
        };
        for (path, _) in found.iter().filter(|(path, stamp)| !same_kind(path, stamp)) {
            files::remove(&folder.join(path))?;
        }
        let changed = self.stamps.iter().filter(|(path, stamp)| now.get(path) != Some(&stamp));
        // Git's own files are among those that are copied, so those come first.
        let (in_git, copied): (Vec<_>, Vec<_>) =
            changed.partition(|(path, _)| self.blobs.contains_key(path));
        for (path, stamp) in copied {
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
        self.restore_from_git(folder, &in_git)?;
        self.stamps = survey(folder)?;
        Ok(true)
    }

    fn restore_from_git(&self, folder: &Path, wanted: &[&(PathBuf, Stamp)]) -> Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        let objects = objects_in(folder).context("cannot put back a file that it changed")?;
        for (path, stamp) in wanted {
            let target = folder.join(path);
            let blob =
                objects.read(self.blobs[path]).context("cannot put back a file that it changed")?;
            files::remove(&target)?;
            files::write(&target, blob.data())?;
            stamp.modified.map_or(Ok(()), |time| files::set_modified(&target, time))?;
            files::set_mode(&target, stamp.mode)?;
        }
        Ok(())
    }
}

fn objects_in(folder: &Path) -> std::result::Result<Odb<'static>, git2::Error> {
    let objects = Odb::new()?;
    objects.add_disk_alternate(&folder.join(CHECKOUT).join(".git/objects").to_string_lossy())?;
    Ok(objects)
}

/// Reading a file is much cheaper than copying it, and most of a large checkout is never written to.
fn blobs(folder: &Path, checkout: &Checkout, stamps: &Stamps) -> Option<FxHashMap<PathBuf, Oid>> {
    let objects = objects_in(folder).ok()?;
    let blob = |(path, stamp): &(PathBuf, Stamp)| {
        let (_, id) = checkout.files.get(path.strip_prefix(CHECKOUT).ok()?)?.split_once(' ')?;
        (stamp.mode & libc::S_IFMT == libc::S_IFREG).then_some(())?;
        let own = Oid::hash_file(ObjectType::Blob, folder.join(path)).ok()?;
        (own.to_string() == id && objects.exists_ext(own, OdbLookupFlags::NO_REFRESH))
            .then(|| (path.clone(), own))
    };
    Some(stamps.iter().filter_map(blob).collect())
}

fn survey(folder: &Path) -> Result<Stamps> {
    let is_watched = |path: &Path| {
        !path.file_name().is_some_and(is_derived) && !is_work_folder(&folder.join(path))
    };
    let entries = files::walk(folder, is_watched)?.into_iter();
    Ok(entries.map(|(path, metadata)| (path, Stamp::of(&metadata))).collect())
}
