//! Files kept between runs, by key. It may forget anything, and never gives back what is damaged.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cache;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::lang::cargo::libraries::is_shareable;
use crate::sys::files;

const MANIFEST: &str = "manifest";
const FILES: &str = "files";

pub struct Store {
    root: PathBuf,
    /// No entry may be larger.
    most_bytes: u64,
    /// Of the files that are links into the store, so that hundreds of megabytes are not read again.
    checksums: Mutex<BTreeMap<Identity, u32>>,
}

/// A file's inode, length and date.
type Identity = (u64, u64, Option<SystemTime>);

fn identity(metadata: &Metadata) -> Identity {
    (metadata.ino(), metadata.len(), metadata.modified().ok())
}

#[derive(Serialize, Deserialize)]
struct Manifest<T> {
    key: String,
    note: T,
    items: Vec<Item>,
}

#[derive(Serialize, Deserialize)]
struct Item {
    path: PathBuf,
    kind: Kind,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    Folder {
        mode: u32,
        modified: SystemTime,
    },
    Pipe {
        mode: u32,
    },
    /// Another name for the file of an earlier item.
    SameAs(usize),
    Link(PathBuf),
    File {
        checksum: u32,
        length: u64,
        mode: u32,
        modified: SystemTime,
    },
}

impl Store {
    pub fn new(root: PathBuf, most_bytes: u64) -> Self {
        Self { root, most_bytes, checksums: Mutex::default() }
    }

    /// The one in the cache, which may fill half of it.
    pub fn open() -> Result<Self> {
        Ok(Self::new(cache::folder()?.join("store"), cache::most_bytes()? / 2))
    }

    fn checksums(&self) -> MutexGuard<'_, BTreeMap<Identity, u32>> {
        self.checksums.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn folder(&self, key: &str) -> PathBuf {
        self.root.join(&files::digest(key)[..32])
    }

    /// Keeps `paths`, which are under `root`, with a note. False if they cannot all be kept, which only costs time.
    pub fn save(&self, key: &str, note: &impl Serialize, root: &Path, paths: &[PathBuf]) -> bool {
        self.try_save(key, note, root, paths).is_ok()
    }

    pub fn forget(&self, key: &str) {
        files::remove(&self.folder(key)).ok();
    }

    fn try_save(
        &self,
        key: &str,
        note: &impl Serialize,
        root: &Path,
        paths: &[PathBuf],
    ) -> Result<()> {
        let present = paths.iter().filter_map(|path| root.join(path).symlink_metadata().ok());
        let size: u64 = present.map(|metadata| metadata.len()).sum();
        if size > self.most_bytes {
            return Err(Diagnostic::new("it is too large to keep"));
        }
        files::create_folder(&self.root)?;
        let draft = tempfile::tempdir_in(&self.root).cannot("write", &self.root)?;
        let (mut items, mut inodes) = (Vec::new(), BTreeMap::new());
        for path in paths {
            let source = root.join(path);
            let metadata = source.symlink_metadata().cannot("read", &source)?;
            let (mode, first) = (
                metadata.permissions().mode(),
                *inodes.entry(metadata.ino()).or_insert(items.len()),
            );
            let modified = metadata.modified().cannot("read", &source)?;
            let kind = if metadata.is_symlink() {
                Kind::Link(source.read_link().cannot("read", &source)?)
            } else if metadata.is_file() && first < items.len() {
                Kind::SameAs(first)
            } else if metadata.is_file() {
                transfer(&source, &draft.path().join(FILES).join(items.len().to_string()), path)?;
                let known = self.checksums().get(&identity(&metadata)).copied();
                Kind::File {
                    checksum: known.map_or_else(|| files::checksum(&source), Ok)?,
                    length: metadata.len(),
                    mode,
                    modified,
                }
            } else if metadata.is_dir() {
                Kind::Folder { mode, modified }
            } else if metadata.file_type().is_fifo() {
                Kind::Pipe { mode }
            } else {
                return Err(Diagnostic::new("a socket or a device cannot be kept"));
            };
            items.push(Item { path: path.clone(), kind });
        }
        let json = serde_json::to_string(&Manifest { key: files::digest(key), note, items })
            .context("cannot describe it")?;
        files::write(&draft.path().join(MANIFEST), format!("{}\n{json}", files::digest(&json)))?;
        files::write(&draft.path().join(cache::SIZE), (size + json.len() as u64).to_string())?;
        files::remove(&self.folder(key))?;
        files::rename(draft.path(), &self.folder(key))
    }

    /// Puts an entry's files under `root`, and gives its note. `None` leaves `root` as it was.
    pub fn restore<T: DeserializeOwned>(&self, key: &str, root: &Path) -> Result<Option<T>> {
        self.restore_if(key, root, |_| true)
    }

    /// As [`Self::restore`], for an entry whose note still `holds`.
    pub fn restore_if<T: DeserializeOwned>(
        &self,
        key: &str,
        root: &Path,
        holds: impl FnOnce(&T) -> bool,
    ) -> Result<Option<T>> {
        let folder = self.folder(key);
        if !folder.exists() {
            return Ok(None);
        }
        let beside = root.ancestors().skip(1).find(|each| each.exists());
        let Some(Ok(staging)) = beside.map(tempfile::tempdir_in) else { return Ok(None) };
        // Copied out first, since another run may be pruning.
        let Ok(manifest) = fetch::<T>(&folder, key, staging.path(), holds) else {
            files::remove(&folder).ok();
            return Ok(None);
        };
        for (index, Item { path, kind }) in manifest.items.iter().enumerate() {
            let target = root.join(path);
            target.parent().map_or(Ok(()), files::create_folder)?;
            match kind {
                Kind::Folder { .. } if target.is_dir() && !target.is_symlink() => {}
                Kind::Folder { .. } => files::empty_folder(&target)?,
                Kind::Pipe { mode } => files::make_pipe(&target, *mode)?,
                Kind::SameAs(first) => {
                    files::remove(&target)?;
                    std::fs::hard_link(root.join(&manifest.items[*first].path), &target)
                        .cannot("create", &target)?;
                }
                Kind::Link(to) => files::symlink(to, &target)?,
                Kind::File { checksum, .. } => {
                    files::remove(&target)?;
                    files::rename(&staging.path().join(index.to_string()), &target)?;
                    let linked = target.metadata().ok().filter(|it| it.nlink() > 1);
                    self.checksums().extend(linked.map(|it| (identity(&it), *checksum)));
                }
            }
        }
        // Last, since filling a folder changes its date, and its mode may forbid that.
        for Item { path, kind } in manifest.items.iter().rev() {
            if let Kind::Folder { mode, modified } = *kind {
                files::set_modified(&root.join(path), modified)?;
                files::set_mode(&root.join(path), mode)?;
            }
        }
        files::set_modified(&folder.join(cache::SIZE), SystemTime::now()).ok();
        Ok(Some(manifest.note))
    }
}

fn fetch<T: DeserializeOwned>(
    folder: &Path,
    key: &str,
    staging: &Path,
    holds: impl FnOnce(&T) -> bool,
) -> Result<Manifest<T>> {
    let ensure =
        |is_sound: bool| if is_sound { Ok(()) } else { Err(Diagnostic::new("it is damaged")) };
    let text = std::fs::read_to_string(folder.join(MANIFEST)).cannot("read", folder)?;
    let (digest, json) = text.split_once('\n').unwrap_or_default();
    ensure(digest == files::digest(json))?;
    let manifest: Manifest<T> = serde_json::from_str(json).cannot("read", folder)?;
    ensure(manifest.key == files::digest(key) && holds(&manifest.note))?;
    for (index, item) in manifest.items.iter().enumerate() {
        ensure(item.path.components().all(|part| matches!(part, Component::Normal(_))))?;
        ensure(!matches!(item.kind, Kind::SameAs(first) if first >= index))?;
        if let Kind::File { checksum: expected, length, mode, modified } = item.kind {
            let copy = staging.join(index.to_string());
            transfer(&folder.join(FILES).join(index.to_string()), &copy, &item.path)?;
            let found = copy.symlink_metadata().cannot("read", &copy)?;
            // A link that nothing has written to since it was kept.
            let is_untouched = found.nlink() > 1
                && (found.len(), found.modified().ok()) == (length, Some(modified));
            ensure(found.is_file() && (is_untouched || files::checksum(&copy)? == expected))?;
            files::set_modified(&copy, modified)?;
            files::set_mode(&copy, mode)?;
        }
    }
    Ok(manifest)
}

fn transfer(from: &Path, to: &Path, name: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), files::create_folder)?;
    if is_shareable(name) && std::fs::hard_link(from, to).is_ok() {
        Ok(())
    } else {
        files::copy_entry(from, to)
    }
}
