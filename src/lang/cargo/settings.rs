//! What a Cargo build needs so that it can be measured: symbols, lines, and its own target folder.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::lang::{Tracked, named};
use crate::sys::files;
use crate::sys::process::Process;

fn table(path: &Path) -> Option<toml::Table> {
    std::fs::read_to_string(path).ok()?.parse().ok()
}

/// The name of the package in each folder that has one, vendored ones too.
pub fn packages(root: &Path, tracked: &Tracked) -> BTreeMap<PathBuf, String> {
    let package = |manifest: &PathBuf| {
        let name = table(&root.join(manifest))?.get("package")?.get("name")?.as_str()?.to_owned();
        Some((manifest.parent()?.to_owned(), name))
    };
    named(tracked, "Cargo.toml").filter_map(package).collect()
}

pub fn build_variables(
    root: &Path,
    tracked: &Tracked,
    process: &dyn Fn(&str) -> Process,
) -> Vec<(String, OsString)> {
    if named(tracked, "Cargo.toml").next().is_none() {
        return Vec::new();
    }
    // If Cargo cannot tell, the build will fail too, with a better message.
    let mut settings = own_output_folders(root, process("cargo")).unwrap_or_default();
    for profile in optimised_profiles(root, tracked) {
        let prefix = format!("CARGO_PROFILE_{}", profile.to_uppercase().replace('-', "_"));
        settings.push((format!("{prefix}_STRIP"), "none".into()));
        // Cargo knows this level as `limited` only from 1.71.
        settings.push((format!("{prefix}_DEBUG"), "1".into()));
    }
    settings.push(("CARGO_PROFILE_DEV_STRIP".into(), "none".into()));
    settings
}

fn optimised_profiles(root: &Path, tracked: &Tracked) -> BTreeSet<String> {
    let manifests = named(tracked, "Cargo.toml").chain(named(tracked, ".cargo/config.toml"));
    let tables =
        manifests.filter_map(|it| table(&root.join(it))?.get("profile")?.as_table().cloned());
    let names = tables.flatten().map(|(name, _)| name).chain(["release".into(), "bench".into()]);
    names.filter(|name| name != "dev" && name != "test").collect()
}

/// A `target-dir` in the user's own Cargo configuration would be shared by both sides.
fn own_output_folders(root: &Path, cargo: Process) -> Option<Vec<(String, OsString)>> {
    let json = cargo.args(["metadata", "--no-deps", "--format-version=1"]).read().ok()?;
    let metadata: serde_json::Value = serde_json::from_str(&json).ok()?;
    let folder = |key: &str| metadata[key].as_str().map(Path::new);
    let own = folder("workspace_root")?.join("target");
    let is_shared = |key| folder(key).is_some_and(|it| !files::normalize(it).starts_with(root));
    let keys =
        [("CARGO_TARGET_DIR", "target_directory"), ("CARGO_BUILD_BUILD_DIR", "build_directory")];
    let shared = keys.into_iter().filter(|(_, key)| is_shared(key));
    Some(shared.map(|(name, _)| (name.into(), own.clone().into())).collect())
}
