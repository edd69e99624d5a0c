//! What both sides share: linked files, lock files and benchmark sources.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::Workspace;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::lang;
use crate::model::{Side, Sides, glob_matches};
use crate::sys::files;

/// Shared files are dated before any source, so that `make` never takes one for a fresh output.
pub(super) fn backdate(path: &Path) -> Result<()> {
    // An interpreter would compile a source again if its date changed.
    let mut interpreters = lang::LANGUAGES.iter().flat_map(|language| &language.interpreter);
    let is_script = interpreters.any(|it| path.extension() == Some(it.extension.as_ref()));
    if path.is_symlink() || !path.is_file() || is_script {
        return Ok(());
    }
    files::set_modified(path, SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000))
}

impl Workspace {
    /// Copies an ignored file or folder to `side`. A symbolic link would let a build write through.
    pub fn link(&self, side: Side, path: &Path) -> Result<()> {
        let path = self.in_repository(path, "link")?;
        let source = self.repository.root.join(&path).canonicalize().map_err(|_| {
            Diagnostic::new(format!("`link` names `{}`, which does not exist", path.display()))
                .help("create it first, or make it with `prepare`")
        })?;
        let inner = if source.is_dir() {
            files::walk(&source, |_| true)?
        } else {
            vec![(PathBuf::new(), source.metadata().cannot("read", &source)?)]
        };
        if self.root_of(side).join(&path).is_symlink() {
            files::remove(&self.root_of(side).join(&path))?;
        }
        if source.is_dir() {
            files::create_folder(&self.root_of(side).join(&path))?;
        }
        for (inner, metadata) in inner {
            let relative = files::normalize(&path.join(&inner));
            let (from, to) =
                (files::normalize(&source.join(&inner)), self.root_of(side).join(&relative));
            // A file that git knows on either side is part of the change.
            if Side::BOTH.iter().any(|&side| self.checkouts[side].files.contains_key(&relative))
                && !to.is_symlink()
                && !inner.as_os_str().is_empty()
            {
                continue;
            }
            let link = from.read_link().ok();
            match link.as_ref().map(|target| target.strip_prefix(&self.repository.root)) {
                Some(Ok(target)) => files::symlink(&self.live_root().join(target), &to)?,
                _ if metadata.is_dir() => files::create_folder(&to)?,
                _ if inner.as_os_str().is_empty() && to.exists() => {}
                _ => files::copy_entry(&from, &to).and_then(|()| backdate(&to))?,
            }
        }
        Ok(())
    }

    /// Gives `side` the lock files that git ignores, from the checkout at `from`.
    ///
    /// Resolved separately, the two sides could get different versions of a dependency.
    pub fn share_lock_files(&self, from: &Path, side: Side) -> Result<()> {
        let tracked = &self.checkouts[side].files;
        for manifest in tracked.keys() {
            let locks = lang::listed(|it| it.lock_files)
                .filter(|(name, _)| manifest.ends_with(name))
                .flat_map(|(_, locks)| *locks);
            for lock in locks.map(|name| manifest.with_file_name(name)) {
                if !tracked.contains_key(&lock) && from.join(&lock).is_file() {
                    let bytes = std::fs::read(from.join(&lock)).cannot("read", &lock)?;
                    files::write(&self.root_of(side).join(&lock), bytes)?;
                }
            }
        }
        Ok(())
    }

    /// The changed paths that the `patterns` of the config's `key` cover.
    pub fn changed_under(&self, patterns: &[&Path], key: &str) -> Result<Vec<PathBuf>> {
        let mut covered = BTreeSet::new();
        for pattern in patterns {
            let full = self.in_repository(pattern, key)?;
            // `*` already crosses folders, so `**/` must also match no folder at all.
            let globs =
                [full.to_string_lossy().into_owned(), full.to_string_lossy().replace("**/", "")];
            let matches = |path: &Path| {
                path.starts_with(&full)
                    || globs.iter().any(|glob| glob_matches(glob, &path.to_string_lossy()))
            };
            let mut all = Side::BOTH.iter().flat_map(|&side| self.checkouts[side].files.keys());
            if !all.any(|path| matches(path)) {
                return Err(Diagnostic::new(format!(
                    "`{key}` names `{}`, which matches no file",
                    pattern.display()
                ))
                .help("paths are relative to the config file, and must not be ignored by git"));
            }
            covered.extend(
                self.changed_paths().into_iter().filter(|path| matches(path)).map(Path::to_owned),
            );
        }
        Ok(covered.into_iter().collect())
    }

    pub fn changed_toolchain_files(&self) -> Vec<PathBuf> {
        let changed = self.changed_paths().into_iter();
        changed.filter(|path| lang::is_toolchain_file(path)).map(Path::to_owned).collect()
    }

    /// Makes `paths` on base what they are on head, which may be absent.
    pub fn copy_onto_base(&mut self, paths: &[PathBuf]) -> Result<()> {
        paths.iter().try_for_each(|path| self.copy_onto(Side::Base, Sides::from_fn(|_| path)))
    }

    /// Makes a file on `side` what it is on the other, where it may have another name or be absent.
    pub(super) fn copy_onto(&mut self, side: Side, names: Sides<&PathBuf>) -> Result<()> {
        let (from, to) = (names[side.other()], self.root_of(side).join(names[side]));
        if let Some(blob) = self.checkouts[side.other()].files.get(from).cloned() {
            files::copy_entry(&self.root_of(side.other()).join(from), &to)?;
            self.checkouts[side].files.insert(names[side].clone(), blob);
        } else {
            files::remove(&to)?;
            self.checkouts[side].files.remove(names[side]);
        }
        Ok(())
    }
}
