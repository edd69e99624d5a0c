//! Hands Cargo's compiled libraries from one build to the next, on either side and between runs.
//!
//! Cargo trusts file dates, which a fresh checkout does not have. So an unchanged file gets the date
//! that it had, and a changed one is dated now. Beyond that, a local package is always built again
//! if it has a build script or if any of its files changed, read by the compiler or not.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Workspace;
use super::products::Sources;
use crate::diagnostic::Result;
use crate::model::Side;
use crate::sys::{files, host};

const FINGERPRINTS: &str = ".fingerprint";

impl Workspace {
    /// Runs `build` on the active side, whose files before the build are `sources`.
    pub fn build_incrementally<T>(
        &self,
        side: Side,
        sources: &mut Sources,
        build: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (root, packages) = (self.live_root(), self.cargo_packages(side));
        // What `prepare` has compiled is not ours to mix with.
        if packages.is_empty()
            || sources.keys().any(|path| path.iter().any(|part| part == FINGERPRINTS))
        {
            return build();
        }
        // Cargo does not notice another C library, or what `target-cpu=native` now means.
        let system = std::fs::read_to_string("/etc/os-release").ok();
        let key = format!("cargo {:?}", (&root, self.toolchains(side), host::processor(), system));
        let restored = [&self.passing_store]
            .into_iter()
            .chain(&self.store)
            .find_map(|store| store.restore::<Sources>(&key, &root).transpose());
        if let Some(earlier) = restored.transpose()? {
            let changed = redate(&root, sources, &earlier)?;
            forget(&root, &stale_packages(&packages, &changed), &packages)?;
        }
        let built = build()?;
        if self.stand_ins.is_some() {
            return Ok(built);
        }
        let libraries = reusable(&root)?;
        if !self.store.as_ref().is_some_and(|store| store.save(&key, sources, &root, &libraries)) {
            // It has outgrown the cache, with libraries of older lock files. The next run starts anew.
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

fn stale_packages<'a>(
    packages: &'a BTreeMap<PathBuf, String>,
    changed: &[PathBuf],
) -> BTreeSet<&'a str> {
    let mut stale = BTreeSet::new();
    for path in changed {
        match path.ancestors().find_map(|folder| packages.get(folder)) {
            Some(owner) => drop(stale.insert(owner.as_str())),
            // Cargo weighs its own files, and tracks a document that is included.
            None if path.ends_with("Cargo.lock")
                || path.starts_with(".github")
                || path.extension().is_some_and(|extension| extension == "md") => {}
            // A macro may read a file that belongs to no package.
            None => stale.extend(packages.values().map(String::as_str)),
        }
    }
    stale
}

fn forget(root: &Path, stale: &BTreeSet<&str>, packages: &BTreeMap<PathBuf, String>) -> Result<()> {
    for profile in profile_folders(root)? {
        for unit in root.join(profile).join(FINGERPRINTS).read_dir().into_iter().flatten().flatten()
        {
            let name = unit.file_name().to_string_lossy().into_owned();
            let package = name.rsplit_once('-').map_or("", |(package, _)| package);
            let is_script =
                || {
                    unit.path().read_dir().into_iter().flatten().flatten().any(|file| {
                        file.file_name().to_string_lossy().starts_with("run-build-script")
                    })
                };
            let is_local_script = packages.values().any(|local| local == package) && is_script();
            if stale.contains(package) || is_local_script {
                files::remove(&unit.path())?;
            }
            // What a script wrote for another commit must not be found by this one's.
            if is_local_script {
                files::remove(
                    &unit.path().ancestors().nth(2).unwrap_or(root).join("build").join(name),
                )?;
            }
        }
    }
    Ok(())
}

/// Such as `target/release`.
fn profile_folders(root: &Path) -> Result<Vec<PathBuf>> {
    let is_inside_one = |path: &Path| {
        path.ancestors().nth(2).is_some_and(|folder| root.join(folder).join(FINGERPRINTS).is_dir())
    };
    let all = files::walk(root, |path| !path.ends_with(".git") && !is_inside_one(path))?;
    Ok(all
        .into_iter()
        .filter(|(path, _)| path.ends_with(FINGERPRINTS))
        .filter_map(|(path, _)| path.parent().map(Path::to_owned))
        .collect())
}

/// No program is among them, so one that the next build does not make cannot be run by mistake.
fn reusable(root: &Path) -> Result<Vec<PathBuf>> {
    let is_program = |path: &Path, metadata: &Metadata| {
        metadata.permissions().mode() & 0o111 != 0 && path.extension().is_none()
    };
    let mut paths = Vec::new();
    for profile in profile_folders(root)? {
        for name in [FINGERPRINTS, "build", "deps"]
            .into_iter()
            .filter(|name| root.join(&profile).join(name).is_dir())
        {
            let all = files::walk(&root.join(&profile).join(name), |_| true)?.into_iter();
            paths.extend(
                all.filter(|(path, metadata)| name != "deps" || !is_program(path, metadata))
                    .map(|(path, _)| profile.join(name).join(path)),
            );
        }
    }
    Ok(paths)
}
