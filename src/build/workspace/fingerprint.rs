//! What a path holds on one side, as a program at the live path would find it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::DirEntry;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::Workspace;
use crate::lang::{is_derived, is_derived_file};
use crate::model::Side;
use crate::sys::files;

const MOST_LINKS: usize = 40;

/// Remembers digests, so nothing may change on its side while it lives.
pub struct Fingerprints {
    slot: PathBuf,
    live: PathBuf,
    side: PathBuf,
    /// The tracked files that differ, whatever they are named like.
    changed: BTreeSet<PathBuf>,
    digests: BTreeMap<PathBuf, String>,
}

impl Workspace {
    pub fn fingerprints(&self, side: Side) -> Fingerprints {
        Fingerprints {
            slot: self.slot.keeping(""),
            live: self.slot.live(),
            side: self.slot.folder_of(side),
            changed: self.changed_paths().iter().map(|it| self.live_root().join(it)).collect(),
            digests: BTreeMap::new(),
        }
    }
}

impl Fingerprints {
    /// For when the side has been made active, or put aside.
    pub fn at(&mut self, folder: PathBuf) -> &mut Self {
        self.side = folder;
        self
    }

    fn on_side(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.live)
            .map_or_else(|_| path.to_owned(), |inner| self.side.join(inner))
    }

    /// `None` for what is not a lasting input: the kernel's own files, and perfgate's.
    pub fn of(&mut self, path: &Path, is_listed: bool) -> Option<String> {
        let (end, mut route) = self.follow(path);
        let is_passing = (files::is_kernels(&end) || end.starts_with(&self.slot))
            && !end.starts_with(&self.live);
        let in_home = end.strip_prefix(self.live.join(super::slot::HOME));
        let is_compiled = in_home.is_ok_and(|it| it.iter().any(is_derived))
            || (is_derived_file(&end) && !self.changed.contains(&end));
        if (is_passing && route.is_empty()) || is_compiled {
            return None;
        }
        let real = self.on_side(&end);
        // A run makes it when it first needs it.
        if end.file_name().is_some_and(is_derived) && !real.is_file() {
            return is_listed.then(|| files::digest_of_value(listing(&real)));
        }
        route.push(match real.metadata() {
            _ if is_passing => String::new(),
            // Temporary names differ in every run, and the folder starts empty.
            Err(_) if end.starts_with(self.live.join(super::slot::TEMPORARY)) => return None,
            Err(error) => error.kind().to_string(),
            Ok(metadata) if metadata.is_dir() => {
                files::digest_of_value(is_listed.then(|| listing(&real)))
            }
            Ok(metadata) if metadata.is_file() && end.starts_with(&self.live) => {
                let digest = self.digests.entry(end.clone()).or_insert_with(|| {
                    files::digest_of(&real).unwrap_or_else(|problem| problem.message)
                });
                format!("{digest} {:o}", metadata.permissions().mode())
            }
            // Both sides share it, so all that matters is whether it has changed since another run.
            Ok(metadata) if metadata.is_file() => self
                .digests
                .entry(end.clone())
                .or_insert_with(|| files::stamp(&real, &metadata, 256 << 10))
                .clone(),
            Ok(metadata) => files::digest_of_value(metadata.file_type()),
        });
        Some(route.join("\n"))
    }

    /// Where a path ends, and the side's own links and dead ends on the way.
    fn follow(&self, path: &Path) -> (PathBuf, Vec<String>) {
        let reversed = |path: &Path| Vec::from_iter(path.iter().rev().map(OsString::from));
        let (mut end, mut ahead, mut route, mut links) =
            (PathBuf::new(), reversed(path), Vec::new(), 0);
        while let Some(part) = ahead.pop() {
            if part == Component::ParentDir.as_os_str() && !self.on_side(&end).is_dir() {
                route.push("dead end".into());
            }
            end = files::normalize(&end.join(part));
            // Links in /proc have changed since the run, and the tracer noted where they led then.
            let may_follow = links < MOST_LINKS && !end.starts_with("/proc");
            if may_follow && let Ok(target) = self.on_side(&end).read_link() {
                route.extend(end.starts_with(&self.live).then(|| target.display().to_string()));
                links += 1;
                end.pop();
                ahead.extend(reversed(&target));
            }
        }
        (end, route)
    }
}

fn listing(folder: &Path) -> BTreeMap<OsString, Option<(bool, bool)>> {
    let kind = |entry: &DirEntry| entry.file_type().ok().map(|it| (it.is_dir(), it.is_symlink()));
    let entries = files::entries(folder).map(|entry| (entry.file_name(), kind(&entry)));
    entries.filter(|(name, _)| !is_derived(name) && !is_derived_file(&folder.join(name))).collect()
}
