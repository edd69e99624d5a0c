//! A locked folder in the user's cache, holding both sides.
//!
//! A longer path changes instruction counts, so the side in use is renamed to `live`.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use super::cache::{self, MOVE_CACHE};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::Side;
use crate::sys::git::Repository;
use crate::sys::{descendants, files, secrets};

pub const CHECKOUT: &str = "checkout";
const LIVE: &str = "live";
const SCRATCH: &str = "scratch";
pub const HOME: &str = "home";
pub const TEMPORARY: &str = "tmp";

/// Starts the names of the sides of any pair but the change's.
const OTHER: &str = "other-";

pub struct Slot {
    root: PathBuf,
    /// Of its sides' folders.
    prefix: String,
    shared: Arc<Shared>,
}

/// What all pairs in one slot have in common.
struct Shared {
    root: PathBuf,
    /// Where the side that is live rests.
    active: Mutex<Option<PathBuf>>,
    removals: Mutex<Vec<JoinHandle<()>>>,
    runs: AtomicUsize,
    _lock: File,
}

fn lock_file(path: &Path) -> Result<File> {
    File::options().create(true).append(true).open(path).cannot("create", path)
}

fn lock<T>(value: &Mutex<T>) -> MutexGuard<'_, T> {
    value.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A run that was killed leaves its side live, and may leave a build that is still writing there.
fn has_survivor(slot: &Path) -> bool {
    slot.join(LIVE).exists() && descendants::is_anyone_in(&slot.join(LIVE))
}

impl Slot {
    /// Takes the first slot that no other run holds.
    pub fn take(repository: &Repository) -> Result<Self> {
        let cache = cache::folder()?;
        let existing = cache.ancestors().find_map(|folder| folder.canonicalize().ok());
        if existing.is_some_and(|folder| folder.starts_with(&repository.root)) {
            return Err(Diagnostic::new(format!(
                "the cache folder {} is inside the repository",
                cache.display()
            ))
            .help(MOVE_CACHE));
        }
        // By its remote, so that a CI job finds its cache wherever the runner has put the clone.
        let remote = repository
            .remotes()
            .first()
            .and_then(|name| repository.setting(&format!("remote.{name}.url")));
        let identity = remote.map_or_else(
            || repository.common_dir.display().to_string(),
            |url| secrets::without_url_credentials(&url),
        );
        let folder = cache.join("work").join(&files::digest(identity)[..12]);
        files::create_folder(&folder).map_err(|problem| problem.help(MOVE_CACHE))?;
        let folder = folder.canonicalize().cannot("find", &folder)?;
        let mut number = 0;
        loop {
            let path = folder.join(format!("{number}.lock"));
            let lock = lock_file(&path)?;
            match lock.try_lock() {
                Ok(()) if has_survivor(&folder.join(number.to_string())) => number += 1,
                Ok(()) => return Self::open(folder.join(number.to_string()), lock),
                Err(TryLockError::WouldBlock) => number += 1,
                Err(TryLockError::Error(error)) => return Err(error).cannot("lock", &path),
            }
        }
    }

    fn open(root: PathBuf, lock: File) -> Result<Self> {
        let (active, removals, runs) = Default::default();
        let shared = Arc::new(Shared { root: root.clone(), active, removals, runs, _lock: lock });
        let slot = Self { root, prefix: String::new(), shared };
        files::entries(&slot.root)
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(OTHER.as_bytes()))
            .try_for_each(|entry| files::remove(&entry.path()))?;
        // Left by a run that was killed, so there is no telling which side it is.
        files::remove(&slot.live())?;
        files::empty_folder(&slot.scratch())?;
        Ok(slot)
    }

    /// For one more pair at the same live path, beside the change's. Those without a `number` take
    /// each other's place.
    pub fn other(&self, number: Option<usize>) -> Self {
        let prefix = number.map_or(OTHER.into(), |number| format!("{OTHER}{number}-"));
        Self { root: self.root.clone(), prefix, shared: self.shared.clone() }
    }

    /// All have names of one length, since some reach the benchmark's environment.
    pub fn new_run_folder(&self) -> Result<PathBuf> {
        let number = self.shared.runs.fetch_add(1, Ordering::Relaxed);
        let folder = self.scratch().join(format!("run-{number:07}"));
        files::empty_folder(&folder).map(|()| folder)
    }

    /// For the copy from which a side is put back between runs.
    pub fn backup_folder(&self, side: Side) -> PathBuf {
        self.scratch().join(format!("{}{side}", self.prefix))
    }

    /// Held while fetching, because git lets only one process deepen a clone.
    pub fn lock_repository(&self) -> Result<File> {
        let path = self.root.with_file_name("repository.lock");
        let lock = lock_file(&path)?;
        lock.lock().cannot("lock", &path)?;
        Ok(lock)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A folder that outlives the run.
    pub fn keeping(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// A folder for this run alone.
    pub fn scratch(&self) -> PathBuf {
        self.root.join(SCRATCH)
    }

    pub fn live(&self) -> PathBuf {
        self.root.join(LIVE)
    }

    /// Where a side is when it is not in use, and after the run.
    pub fn resting_folder(&self, side: Side) -> PathBuf {
        self.root.join(format!("{}{side}", self.prefix))
    }

    pub fn folder_of(&self, side: Side) -> PathBuf {
        if self.active_side() == Some(side) { self.live() } else { self.resting_folder(side) }
    }

    pub fn active_side(&self) -> Option<Side> {
        let active = lock(&self.shared.active);
        Side::BOTH.into_iter().find(|&side| *active == Some(self.resting_folder(side)))
    }

    /// Brings `side` to the live path. Nothing may be running.
    pub fn activate(&self, side: Side) -> Result<()> {
        if self.active_side() != Some(side) {
            self.deactivate()?;
        }
        self.switch_to(side)
    }

    pub fn deactivate(&self) -> Result<()> {
        if lock(&self.shared.active).is_some() {
            // A daemon that one side left behind must not serve the other.
            descendants::end_strays();
        }
        self.shared.put_to_rest()
    }

    /// Brings `side` to the live path, while the other side's processes wait for their turn.
    pub fn switch_to(&self, side: Side) -> Result<()> {
        if self.active_side() != Some(side) {
            self.shared.put_to_rest()?;
            files::rename(&self.resting_folder(side), &self.live())?;
            *lock(&self.shared.active) = Some(self.resting_folder(side));
        }
        Ok(())
    }

    /// Waits until nothing of ours is going on in the background.
    pub fn settle(&self) {
        self.shared.settle();
    }

    pub fn clear(&self, side: Side) -> Result<()> {
        self.deactivate()?;
        // Removing a built side takes long enough to be worth doing beside the next build.
        let trash = tempfile::tempdir_in(self.scratch()).cannot("write", &self.scratch())?.keep();
        match std::fs::rename(self.resting_folder(side), trash.join("side")) {
            Ok(()) => lock(&self.shared.removals)
                .push(std::thread::spawn(move || drop(files::remove(&trash)))),
            Err(_) => files::remove(&self.resting_folder(side))?,
        }
        [CHECKOUT, HOME, TEMPORARY]
            .iter()
            .try_for_each(|name| files::create_folder(&self.resting_folder(side).join(name)))
    }
}

impl Shared {
    fn put_to_rest(&self) -> Result<()> {
        let mut active = lock(&self.active);
        if let Some(resting) = &*active {
            files::rename(&self.root.join(LIVE), resting)?;
            *active = None;
        }
        Ok(())
    }

    fn settle(&self) {
        lock(&self.removals).drain(..).for_each(|removal| drop(removal.join()));
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // The next run clears up whatever is left.
        self.settle();
        descendants::end_strays();
        self.put_to_rest().ok();
        files::remove(&self.root.join(SCRATCH)).ok();
        files::write(&self.root.join(cache::SIZE), files::size_of_folder(&self.root).to_string())
            .ok();
        cache::most_bytes().and_then(cache::prune).ok();
    }
}
