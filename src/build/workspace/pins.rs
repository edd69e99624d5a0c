//! The changed files that choose another version of a dependency or a runtime.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Workspace;
use crate::lang::{file_kinds, installed, pins};
use crate::model::{MovedPackage, Side, Sides, Supply};
use crate::sys::files;

impl Workspace {
    /// What a file says of versions, if it is of a kind that does.
    pub fn pinned(&self, side: Side, path: &Path) -> Option<String> {
        // Lock files can be larger than any source.
        pins::part_of(path, &|| files::read_text(&self.root_of(side).join(path)))
    }

    /// Each with what the sides' versions of it pin.
    pub fn changed_pins(&self) -> BTreeMap<PathBuf, Sides<String>> {
        let is_ours = |path: &&Path| {
            path.starts_with(&self.project)
                || path.parent().is_some_and(|folder| self.project.starts_with(folder))
        };
        let describe = |path: &Path| {
            let parts = Sides::from_fn(|side| self.pinned(side, path)).both()?;
            (parts.base != parts.head).then(|| (path.to_owned(), parts))
        };
        self.changed_paths().into_iter().filter(is_ours).filter_map(describe).collect()
    }
}

/// The names in the entries of `pins` that differ. What is installed is taken for head's, until an
/// installer knows better.
pub fn moved_packages(pins: &BTreeMap<PathBuf, Sides<String>>) -> BTreeMap<String, MovedPackage> {
    let mut moved = BTreeMap::new();
    for (pin, texts) in pins.iter().filter(|(pin, _)| !file_kinds::is_resolved_by_build(pin)) {
        let supply = Sides { base: Supply::Lacking(None), head: Supply::AtHand };
        let package = MovedPackage { pin: pin.clone(), supply };
        let names = installed::moved([&texts.base, &texts.head]);
        moved.extend(names.into_iter().map(|name| (name, package.clone())));
    }
    moved
}
