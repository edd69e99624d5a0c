//! Tells the changed files that define a benchmark's work from the code, and lends them to a side.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Workspace;
use crate::diagnostic::Result;
use crate::lang::workload_files;
use crate::model::{Side, Sides, WorkloadFile, is_compiled, is_source};

/// A file's path on each side.
fn names_of<'a>(path: &'a PathBuf, renamed: &'a [Sides<PathBuf>]) -> Sides<&'a PathBuf> {
    let pair = renamed.iter().find(|it| it.base == *path || it.head == *path);
    pair.map_or(Sides::from_fn(|_| path), Sides::as_ref)
}

impl Workspace {
    pub fn workload_files(&self, renamed: &[Sides<PathBuf>]) -> BTreeMap<PathBuf, WorkloadFile> {
        let describe = |path: &Path| {
            let path = path.to_owned();
            let names = names_of(&path, renamed);
            let blobs = Sides::from_fn(|side| self.checkouts[side].files.get(names[side]));
            let side = if blobs.base.is_some() { Side::Base } else { Side::Head };
            let kind = workload_files::kind_of(names[side], &|it| self.source(side, it))?;
            let texts = || Sides::from_fn(|side| self.source(side, names[side])).both();
            let is_same_work = blobs.base == blobs.head
                // One that is gone defined no benchmark that is still there.
                || (blobs.head.is_none() && kind == WorkloadFile::HarnessSource)
                || (kind == WorkloadFile::HarnessSource
                    && texts().is_some_and(|it| workload_files::do_the_same(&path, it)));
            (!is_same_work).then_some((path, kind))
        };
        let mut files = BTreeMap::from_iter(self.changed_paths().into_iter().filter_map(describe));
        let has_code = [false, true]
            .map(|only_compiled| LazyCell::new(move || self.has_other_code(only_compiled)));
        files.retain(|path, kind| {
            *kind != WorkloadFile::HarnessSource || *has_code[usize::from(is_compiled(path))]
        });
        files
    }

    /// Where a project is nothing but its benchmarks, those are the code that is to be gated. No script
    /// is what a compiled benchmark measures.
    fn has_other_code(&self, only_compiled: bool) -> bool {
        let read = |path: &Path| self.source(Side::Head, path);
        self.checkouts
            .head
            .files
            .keys()
            .filter(|path| if only_compiled { is_compiled(path) } else { is_source(path) })
            .any(|path| {
                workload_files::kind_of(path, &read) != Some(WorkloadFile::HarnessSource)
                    && read(path).is_none_or(|text| !text.trim().is_empty())
            })
    }

    /// Gives `side` the other's version of `files`. Returns those that git knows on neither side.
    pub fn lend(
        &mut self,
        side: Side,
        files: &BTreeSet<PathBuf>,
        renamed: &[Sides<PathBuf>],
    ) -> Result<Vec<PathBuf>> {
        let mut unknown = Vec::new();
        for path in files {
            let names = names_of(path, renamed);
            let has = |side: Side| self.checkouts[side].files.contains_key(names[side]);
            if !has(side) && !has(side.other()) {
                unknown.push(path.clone());
            // A source stays, since the side's own manifest may name it.
            } else if has(side.other()) || !is_source(path) {
                self.copy_onto(side, names)?;
            }
        }
        Ok(unknown)
    }
}
