//! Keeps what a commit's build made, so that the next run need not build it.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Workspace;
use super::surroundings::{self, Surroundings};
use crate::diagnostic::{Context, Result};
use crate::lang::cargo::libraries::{is_compilers_own, is_shareable};
use crate::model::{Footprint, Side};
use crate::sys::{files, host};

const TRIFLE: Duration = Duration::from_millis(500);

/// Every file that a side has before its build, whether git knows it or not.
pub type Sources = BTreeMap<PathBuf, Source>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub content: String,
    pub modified: SystemTime,
}

impl Source {
    pub(super) fn date(&self, path: &Path) -> Result<()> {
        if path.is_symlink() { Ok(()) } else { files::set_modified(path, self.modified) }
    }
}

#[derive(Serialize, Deserialize)]
struct Note<T> {
    built: T,
    footprint: Footprint,
    surroundings: Surroundings,
    /// The sources that the build left alone.
    kept: Sources,
    removed: Vec<PathBuf>,
}

/// What a build is kept under.
pub struct BuildKey {
    text: String,
    recipe: String,
}

/// Not git's id, since filters and `prepare` can change a file that it knows.
fn content_of(path: &Path, metadata: &Metadata) -> Result<String> {
    if metadata.is_symlink() {
        return Ok(files::digest_of_value(path.read_link().ok().map(PathBuf::into_os_string)));
    }
    let digest = if metadata.is_file() { files::digest_of(path)? } else { String::new() };
    Ok(format!("{digest} {:o}", metadata.mode()))
}

impl Workspace {
    pub fn sources(&self, side: Side) -> Result<Sources> {
        let root = self.root_of(side);
        let describe = |(path, metadata): (PathBuf, Metadata)| {
            let full = root.join(&path);
            let content = content_of(&full, &metadata)?;
            Ok((path, Source { content, modified: metadata.modified().cannot("read", &full)? }))
        };
        files::walk(&root, |path| {
            !self.is_own_git_folder(side, path) && !is_compilers_own(&root, path)
        })?
        .into_iter()
        .filter(|(_, metadata)| metadata.is_file() || metadata.is_symlink())
        .map(describe)
        .collect()
    }

    /// Stands for what is known beforehand of the active side's build. `recipe` is its commands and
    /// settings. The files that it reads elsewhere are checked when it is restored.
    pub fn build_key(&self, side: Side, sources: &Sources, recipe: String) -> BuildKey {
        let env = surroundings::split_variables(self.build_environment()).0;
        let history = ["HEAD", "packed-refs"]
            .map(|name| std::fs::read_to_string(self.live_root().join(".git").join(name)).ok());
        let contents: Vec<(&PathBuf, &String)> =
            sources.iter().map(|(path, source)| (path, &source.content)).collect();
        // Versions are in the key, since the trace misses a compiler that a daemon runs.
        let machine = (host::own_identity(), host::processor(), self.toolchains(side));
        let known = (self.live_project(), &recipe, env, machine, history, contents);
        BuildKey { text: files::digest_of_value(known), recipe }
    }

    /// Makes the active side as an earlier build left it, and gives what that build returned.
    pub fn restore_build<T: DeserializeOwned>(
        &self,
        key: &BuildKey,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<Option<(T, Footprint)>> {
        let (root, Some(store)) = (self.live_root(), &self.store) else { return Ok(None) };
        let holds = |note: &Note<T>| {
            let Note { built, surroundings, footprint, .. } = note;
            is_enough(built)
                && surroundings.still_hold(footprint, self.build_environment(), &root, &key.recipe)
        };
        let Some(note) = store.restore_if(&key.text, &root, holds)? else { return Ok(None) };
        note.removed.iter().try_for_each(|path| files::remove(&root.join(path)))?;
        // Sources get their old dates back, or a benchmark that runs `make` would build again.
        note.kept.iter().try_for_each(|(path, source)| source.date(&root.join(path)))?;
        Ok(Some((note.built, note.footprint)))
    }

    /// Keeps all that the active side's build has made since it `started`, unless building is quicker.
    pub fn save_build(
        &self,
        side: Side,
        key: &BuildKey,
        (mut sources, started): (Sources, SystemTime),
        (built, footprint): (&impl Serialize, &Footprint),
    ) -> Result<()> {
        let (root, Some(store)) = (self.live_root(), &self.store) else { return Ok(()) };
        let (mut made, mut kept, mut bytes) = (Vec::new(), Sources::new(), 0);
        let took = started.elapsed().unwrap_or_default();
        for (path, metadata) in files::walk(&root, |path| !is_compilers_own(&root, path))? {
            if path.ancestors().any(|folder| self.is_own_git_folder(side, folder))
                && metadata.modified().is_ok_and(|time| time < started)
            {
                continue;
            }
            // A build can set a file's date back, but not the time at which it did so.
            let touched = SystemTime::UNIX_EPOCH + Duration::from_secs(metadata.ctime() as u64 + 2);
            let is_same = |source: &Source| {
                let has_content = || {
                    content_of(&root.join(&path), &metadata).is_ok_and(|it| it == source.content)
                };
                metadata.modified().ok() == Some(source.modified)
                    && (touched < started || has_content())
            };
            match sources.remove(&path).filter(is_same) {
                Some(source) => drop(kept.insert(path, source)),
                None => {
                    bytes += if is_shareable(&path) { 0 } else { metadata.len() };
                    made.push(path)
                }
            }
        }
        let files = made.len() + kept.len() + footprint.read_outside.len();
        if restoring_time(files, bytes) > took + TRIFLE {
            return Ok(());
        }
        let surroundings = Surroundings::of(footprint, self.build_environment());
        let (footprint, removed) = (
            footprint.clone(),
            sources.into_keys().filter_map(|it| outermost_gone(&root, &it)).collect(),
        );
        let note = Note { built, footprint, surroundings, kept, removed };
        store.save(&key.text, &note, &root, &made);
        Ok(())
    }
}

/// Roughly. Each file is dated or checked, and what was made is copied and read.
fn restoring_time(files: usize, bytes: u64) -> Duration {
    Duration::from_micros(40 * files as u64) + Duration::from_nanos(2 * bytes)
}

/// A removed file, or the outermost folder that was removed with it. `None` where a link or a file has
/// taken a folder's place: restoring that removes the folder, and a link must not be followed.
fn outermost_gone(root: &Path, file: &Path) -> Option<PathBuf> {
    let kind = |path: &Path| root.join(path).symlink_metadata();
    let mut from_the_top = Vec::from_iter(file.ancestors()).into_iter().rev();
    let first = from_the_top.find(|it| !kind(it).is_ok_and(|it| it.is_dir()))?;
    kind(first).is_err().then(|| first.to_owned())
}
