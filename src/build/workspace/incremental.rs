//! Hands Cargo's compiled libraries from one build to the next, on either side and between runs.
//!
//! Cargo trusts file dates, which a fresh checkout does not have. So an unchanged file gets the date
//! that it had, and a changed one is dated now. Beyond that, a local package is always built again
//! if it has a build script or if any of its files changed, read by the compiler or not.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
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
/// A profile's folder holds one of these, in whichever layout.
const PROFILE_MARKS: [&str; 3] = [FINGERPRINTS, ".cargo-lock", ".cargo-build-lock"];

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
        if packages.is_empty() || sources.keys().any(|path| path.iter().any(is_profile_mark)) {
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

/// One library, program or run of a build script.
struct Unit {
    package: String,
    fingerprints: PathBuf,
    /// All that it makes, or in the older layout only what a build script does.
    outputs: PathBuf,
}

impl Unit {
    fn has_fingerprint(&self, prefix: &str) -> bool {
        entries(&self.fingerprints).any(|(name, _)| name.starts_with(prefix))
    }

    fn runs_script(&self) -> bool {
        self.has_fingerprint("run-build-script")
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
}

/// Cargo's older layout has `.fingerprint/PACKAGE-HASH`, and its newer `build/PACKAGE/HASH/fingerprint`.
fn units(profile: &Path) -> Vec<Unit> {
    let older = entries(&profile.join(FINGERPRINTS)).map(|(name, fingerprints)| Unit {
        package: name.rsplit_once('-').unwrap_or_default().0.into(),
        fingerprints,
        outputs: profile.join("build").join(name),
    });
    let newer = entries(&profile.join("build")).flat_map(|(package, folder)| {
        entries(&folder).map(move |(_, outputs)| Unit {
            package: package.clone(),
            fingerprints: outputs.join("fingerprint"),
            outputs,
        })
    });
    older
        .chain(newer.filter(|unit| unit.fingerprints.is_dir() && !unit.outputs.ends_with("out")))
        .collect()
}

fn forget(root: &Path, stale: &BTreeSet<&str>, packages: &BTreeMap<PathBuf, String>) -> Result<()> {
    for unit in profile_folders(root)?.iter().flat_map(|profile| units(&root.join(profile))) {
        // What a script wrote for another commit must not be found by this one's.
        let is_local_script =
            packages.values().any(|local| *local == unit.package) && unit.runs_script();
        if stale.contains(&*unit.package) || is_local_script {
            files::remove(&unit.fingerprints)?;
            files::remove(&unit.outputs)?;
        }
    }
    Ok(())
}

fn is_profile_mark(name: &OsStr) -> bool {
    PROFILE_MARKS.iter().any(|mark| name == *mark)
}

/// Such as `target/release`.
fn profile_folders(root: &Path) -> Result<BTreeSet<PathBuf>> {
    let is_inside_one = |path: &Path| {
        let is_one =
            |folder: &Path| PROFILE_MARKS.iter().any(|mark| root.join(folder).join(mark).exists());
        path.ancestors().nth(2).is_some_and(is_one)
    };
    let all = files::walk(root, |path| !path.ends_with(".git") && !is_inside_one(path))?;
    Ok(all
        .into_iter()
        .filter(|(path, _)| path.file_name().is_some_and(is_profile_mark))
        .filter_map(|(path, _)| path.parent().map(Path::to_owned))
        .collect())
}

/// No program is among them, so one that the next build does not make cannot be run by mistake.
fn reusable(root: &Path) -> Result<Vec<PathBuf>> {
    let is_program = |path: &Path, metadata: &Metadata| {
        metadata.is_file()
            && metadata.permissions().mode() & 0o111 != 0
            && path.extension().is_none()
    };
    let mut paths = Vec::new();
    for profile in profile_folders(root)? {
        let scripts: BTreeSet<PathBuf> = units(&root.join(&profile))
            .into_iter()
            .filter(|unit| unit.runs_script() || unit.has_fingerprint("build-script"))
            .map(|unit| unit.outputs)
            .collect();
        let is_scripts =
            |path: &Path| root.join(path).ancestors().any(|folder| scripts.contains(folder));
        let folders = [FINGERPRINTS, "build", "deps"].map(|name| profile.join(name));
        for folder in folders.iter().filter(|folder| root.join(folder).is_dir()) {
            let all = files::walk(&root.join(folder), |_| true)?.into_iter();
            paths.extend(
                all.map(|(path, metadata)| (folder.join(path), metadata))
                    .filter(|(path, metadata)| !is_program(path, metadata) || is_scripts(path))
                    .map(|(path, _)| path),
            );
        }
        // By these the folder is known again, once it has been restored.
        let locks = PROFILE_MARKS.iter().map(|mark| profile.join(mark));
        paths.extend(locks.filter(|lock| root.join(lock).is_file()));
    }
    Ok(paths)
}
