//! What a verdict does not speak for, because no benchmark ran it or nothing could watch it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::diagnostic::some_of;
use crate::model::{
    Caveat, CaveatKind, Footprint, PairEvidence, Side, TracedRun, UntrackedFile, Use, is_source,
};

fn runs(built: &PairEvidence, side: Side) -> impl Iterator<Item = &TracedRun> {
    built.logs.iter().filter_map(move |log| Some(&*log.warm_up(side)?.traced))
}

fn footprints(built: &PairEvidence, side: Side) -> impl Iterator<Item = &Footprint> {
    built.builds.sides[side].iter().map(|it| &it.footprint).chain(&built.builds.prepared)
}

fn is_unwatched(built: &PairEvidence, side: Side) -> bool {
    footprints(built, side).any(|it| it.is_unwatched) || runs(built, side).any(|run| !run.is_traced)
}

pub fn of_change(built: &PairEvidence) -> Vec<Caveat> {
    if built.builds.sides.base.is_none() {
        return Vec::new();
    }
    let unwatched = Side::BOTH.into_iter().any(|side| is_unwatched(built, side)).then(|| {
        let message = "a build or a run could not be traced, so nothing shows which files it read, and it is not cached";
        Caveat::new(CaveatKind::Unwatched, message)
            .remedy("move `sudo` and debuggers out of it; in Docker, add `--cap-add SYS_PTRACE`")
    });
    [unread(built), unwatched].into_iter().flatten().collect()
}

/// Changed code and pins that no build and no benchmark read, for whatever reason.
fn unread(built: &PairEvidence) -> Option<Caveat> {
    let has_servers = runs(built, Side::Head).any(|it| it.servers.is_some());
    if runs(built, Side::Head).next().is_none() || is_unwatched(built, Side::Head) || has_servers {
        return None;
    }
    let (builds, read) = (&built.builds, read_on_head(built));
    let matters = |path: &&PathBuf| {
        builds.changed[*path].head
            && !builds.auxiliary.contains(*path)
            && (is_source(path) || builds.pins.contains(path))
    };
    let unread = builds.changed.keys().filter(matters).filter(|path| !read.contains(path));
    unread_change(unread.map(|path| path.display().to_string()).collect())
}

pub fn unread_change(paths: Vec<String>) -> Option<Caveat> {
    let message =
        format!("this change edits {}, which no build or benchmark read", some_of(&paths));
    (!paths.is_empty()).then(|| Caveat::new(CaveatKind::UnreadChange, message).about(paths))
}

fn built_from(built: &PairEvidence) -> impl Iterator<Item = &PathBuf> {
    let own = footprints(built, Side::Head).flat_map(|it| &it.own);
    let opened = own.filter(|(_, how)| **how > Use::LookedAt).map(|(path, _)| path);
    opened.chain(footprints(built, Side::Head).flat_map(|it| &it.reused))
}

/// Holds each changed or untracked file that a build or a run was seen to read.
pub fn read_on_head(built: &PairEvidence) -> BTreeSet<&PathBuf> {
    built_from(built).chain(runs(built, Side::Head).flat_map(|run| &run.read)).collect()
}

/// Less those that a run only looked at, as a test runner does at every file in its folder.
pub fn opened_on_head(built: &PairEvidence) -> impl Iterator<Item = &PathBuf> {
    built_from(built).chain(runs(built, Side::Head).flat_map(|run| &run.opened))
}

/// Marks those of head's untracked files that a build or a run may have read.
pub fn mark_used(files: &mut BTreeMap<String, UntrackedFile>, built: &PairEvidence) {
    if files.is_empty() {
        return;
    }
    let (is_blind, read) = (is_unwatched(built, Side::Head), read_on_head(built));
    for (path, file) in files {
        file.is_used = is_blind || read.contains(&PathBuf::from(path));
    }
}
