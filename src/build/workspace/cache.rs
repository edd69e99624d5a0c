//! The cache folder as a whole: where it is, how large it may grow, and what goes first.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::diagnostic::{Context, Diagnostic, Result};
use crate::sys::files;

/// In each entry and slot: its size in bytes, dated at its last use.
pub(super) const SIZE: &str = "size";
pub const MOVE_CACHE: &str = "set PERFGATE_CACHE_DIR to a writable folder outside the repository";
const DEFAULT_BYTES: u64 = 10 << 30;

fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

pub fn folder() -> Result<PathBuf> {
    let xdg = variable("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let standard = xdg.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder = variable("PERFGATE_CACHE_DIR").map(PathBuf::from);
    let folder = folder.or_else(|| Some(standard?.join("perfgate")));
    let folder = folder.ok_or_else(|| {
        Diagnostic::new("there is no home folder to keep checkouts in").help(MOVE_CACHE)
    })?;
    Ok(files::normalize(&std::path::absolute(&folder).cannot("find", &folder)?))
}

pub fn most_bytes() -> Result<u64> {
    let Some(given) = variable("PERFGATE_CACHE_SIZE") else { return Ok(DEFAULT_BYTES) };
    let text = given.to_string_lossy().trim().to_lowercase();
    parse_size::Config::new().with_binary().parse_size(&text).map_err(|_| {
        Diagnostic::new(format!("PERFGATE_CACHE_SIZE is `{text}`, which is not a size"))
            .help("write it like `500M` or `4G`")
    })
}

struct Entry {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
    /// A slot's, which a run holds while it uses the slot.
    lock: Option<PathBuf>,
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let folders = files::entries(folder).filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
    folders.map(|entry| entry.path())
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// Only what perfgate made, since the folder may be one that holds other things too.
fn entries(root: &Path) -> Vec<Entry> {
    let describe = |path: PathBuf, lock: Option<PathBuf>| {
        let noted = files::read_text(&path.join(SIZE)).parse();
        let bytes = noted.unwrap_or_else(|_| files::size_of_folder(&path));
        let used = modified(&path.join(SIZE)).or_else(|| modified(&path));
        Entry { bytes, used: used.unwrap_or(SystemTime::UNIX_EPOCH), path, lock }
    };
    let is_entry = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // Another run may still be writing a recent draft.
        let is_old = |time| time + Duration::from_secs(3600) < SystemTime::now();
        (name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit()))
            || (name.starts_with(".tmp") && modified(path).is_some_and(is_old))
    };
    let slots = children(&root.join("work"))
        .flat_map(|repository| children(&repository))
        .map(|slot| (slot.with_extension("lock"), slot))
        .filter(|(lock, _)| lock.exists());
    let stored = children(&root.join("store")).filter(is_entry).map(|path| describe(path, None));
    stored.chain(slots.map(|(lock, slot)| describe(slot, Some(lock)))).collect()
}

pub fn size() -> Result<u64> {
    Ok(entries(&folder()?).iter().map(|entry| entry.bytes).sum())
}

/// Removes what was used longest ago until `most_bytes` are left, beside the slots that are in use.
pub fn prune(most_bytes: u64) -> Result<()> {
    let (mut entries, mut kept) = (entries(&folder()?), 0);
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
    for entry in entries {
        let take = |path: &PathBuf| File::open(path).ok().filter(|lock| lock.try_lock().is_ok());
        let lock = entry.lock.as_ref().map(take);
        if !matches!(lock, Some(None)) {
            kept += entry.bytes.max(1);
            if kept > most_bytes {
                files::remove(&entry.path)?;
            }
        }
    }
    Ok(())
}
