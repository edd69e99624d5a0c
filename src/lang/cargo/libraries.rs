//! What Cargo leaves in a profile's folder, and which of it the next build may use.
//!
//! A local package is always built again if it has a build script or if any of its files changed,
//! read by the compiler or not.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::diagnostic::Result;
use crate::sys::files;

const FINGERPRINTS: &str = ".fingerprint";
/// A profile's folder holds one of these, in whichever layout.
const PROFILE_MARKS: [&str; 3] = [FINGERPRINTS, ".cargo-lock", ".cargo-build-lock"];

fn stale_packages<'a>(
    packages: &'a BTreeMap<PathBuf, String>,
    changed: &[PathBuf],
) -> BTreeSet<&'a str> {
    let mut stale = BTreeSet::new();
    for path in changed {
        match path.ancestors().find_map(|folder| packages.get(folder)) {
            Some(owner) => drop(stale.insert(owner.as_str())),
            // Cargo itself notices a new lock file, or a change to a document that is included.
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
    files::entries(folder)
        .map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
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

/// Has Cargo build again whatever the `changed` paths may affect.
pub fn forget(
    root: &Path,
    changed: &[PathBuf],
    packages: &BTreeMap<PathBuf, String>,
) -> Result<()> {
    let stale = stale_packages(packages, changed);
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

pub fn is_target_folder(folder: &Path) -> bool {
    files::read_text(&folder.join("CACHEDIR.TAG")).contains("created by cargo")
}

pub fn is_profile_mark(name: &OsStr) -> bool {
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
    let marks = all.iter().filter(|(path, _)| path.file_name().is_some_and(is_profile_mark));
    Ok(marks.filter_map(|(path, _)| path.parent().map(Path::to_owned)).collect())
}

/// No program is among them, so one that the next build does not make cannot be run by mistake.
pub fn reusable(root: &Path) -> Result<Vec<PathBuf>> {
    let is_program = |path: &Path, metadata: &Metadata| {
        let is_executable = metadata.permissions().mode() & 0o111 != 0;
        metadata.is_file() && is_executable && path.extension().is_none()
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
            let all = all.map(|(path, metadata)| (folder.join(path), metadata));
            let kept = all.filter(|(path, it)| !is_program(path, it) || is_scripts(path));
            paths.extend(kept.map(|(path, _)| path));
        }
        // These mark the restored folder as a profile's.
        let locks = PROFILE_MARKS.iter().map(|mark| profile.join(mark));
        paths.extend(locks.filter(|lock| root.join(lock).is_file()));
    }
    Ok(paths)
}

/// Cargo needs these to build, and nothing needs them to run.
pub fn is_intermediate(path: &Path) -> bool {
    let is_in_profile = |depth: usize| {
        let mut folders = path.ancestors().skip(1).take(depth);
        folders.any(|folder| PROFILE_MARKS.iter().any(|mark| folder.join(mark).exists()))
    };
    if path.extension().is_some_and(|it| it == "rlib" || it == "rmeta") {
        // The newer layout has them in `build/PACKAGE/HASH/out`.
        return is_in_profile(5);
    }
    (path.ends_with("incremental") || path.ends_with(FINGERPRINTS)) && is_in_profile(2)
}

/// One of the large folders in a profile's, which are not worth checking after every run.
pub fn is_work_folder(path: &Path) -> bool {
    ["deps", "build", "incremental", FINGERPRINTS].iter().any(|name| path.ends_with(name))
        && path.with_file_name(".cargo-lock").exists()
}

/// Rust's compiler keeps notes here for its next run, which nothing else reads.
pub fn is_compilers_own(root: &Path, path: &Path) -> bool {
    path.ends_with("incremental") && root.join(path).with_file_name(FINGERPRINTS).exists()
}

/// Libraries and build scripts are only ever replaced whole, so the cache may link to them.
pub fn is_shareable(name: &Path) -> bool {
    let file = name.file_name().unwrap_or_default().to_string_lossy();
    let is_macro = file.ends_with(".so") && name.parent().is_some_and(|it| it.ends_with("deps"));
    let is_script = ["build_script_", "build-script-"].iter().any(|it| file.starts_with(it))
        && !file.contains('.');
    is_macro || is_script || file.ends_with(".rlib") || file.ends_with(".rmeta")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_are_intermediate_in_both_layouts() {
        let root = tempfile::tempdir().unwrap();
        files::write(&root.path().join("release/.cargo-lock"), "").unwrap();
        for (path, expected) in [
            ("release/deps/liba-1.rlib", true),
            ("release/build/a/1/out/liba-1.rlib", true),
            ("release/build/a/1/out/liba-1.rmeta", true),
            ("release/build/a/1/out/a-1", false),
            ("release/build/a/1/out/incremental", false),
            ("inputs/liba.rlib", false),
        ] {
            assert_eq!(is_intermediate(&root.path().join(path)), expected, "{path}");
        }
    }
}
