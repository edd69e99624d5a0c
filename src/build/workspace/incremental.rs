//! Hands Cargo's compiled libraries from one build to the next, on either side and between runs.
//!
//! Cargo trusts file dates, which a fresh checkout does not have. So an unchanged file gets the date
//! that it had, and a changed one is dated now.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Workspace;
use super::products::Sources;
use crate::diagnostic::Result;
use crate::lang::cargo::{self, libraries};
use crate::model::Side;
use crate::sys::{files, host};

impl Workspace {
    pub fn cargo_packages(&self, side: Side) -> BTreeMap<PathBuf, String> {
        cargo::packages(&self.root_of(side), &self.checkouts[side].files)
    }

    /// Runs `build` on the active side, whose files before the build are `sources`.
    pub fn build_incrementally<T>(
        &self,
        side: Side,
        sources: &mut Sources,
        build: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (root, packages) = (self.live_root(), self.cargo_packages(side));
        // Restored libraries would overwrite any that `prepare` has compiled.
        if packages.is_empty() || sources.keys().flatten().any(libraries::is_profile_mark) {
            return build();
        }
        // Cargo does not notice another C library, or what `target-cpu=native` now means.
        let system = std::fs::read_to_string("/etc/os-release").ok();
        let key = files::digest_of_value((&root, self.toolchains(side), host::processor(), system));
        let restored = [&self.passing_store]
            .into_iter()
            .chain(&self.store)
            .find_map(|store| store.restore::<Sources>(&key, &root).transpose());
        if let Some(earlier) = restored.transpose()? {
            libraries::forget(&root, &redate(&root, sources, &earlier)?, &packages)?;
        }
        let built = build()?;
        if self.stand_ins.is_some() {
            return Ok(built);
        }
        let libraries = libraries::reusable(&root)?;
        if !self.store.as_ref().is_some_and(|store| store.save(&key, sources, &root, &libraries)) {
            // Libraries of older lock files pile up until it no longer fits. The next run starts anew.
            self.store.iter().for_each(|store| store.forget(&key));
            self.passing_store.save(&key, sources, &root, &libraries);
        }
        Ok(built)
    }
}

/// Gives the paths that are new, changed or gone.
fn redate(root: &Path, sources: &mut Sources, earlier: &Sources) -> Result<Vec<PathBuf>> {
    let mut changed: Vec<PathBuf> =
        earlier.keys().filter(|path| !sources.contains_key(*path)).cloned().collect();
    let now = SystemTime::now();
    for (path, source) in sources {
        let same = earlier.get(path).filter(|old| old.content == source.content);
        source.modified = same.map_or(now, |old| old.modified);
        changed.extend(same.is_none().then(|| path.clone()));
        source.date(&root.join(path))?;
    }
    Ok(changed)
}
