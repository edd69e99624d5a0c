//! What a Cargo build needs so that it can be measured: symbols, lines, and its own target folder.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Workspace;
use crate::model::Side;

#[derive(Deserialize)]
struct Layout {
    workspace_root: PathBuf,
    target_directory: PathBuf,
    build_directory: Option<PathBuf>,
}

impl Workspace {
    pub(super) fn tracked_named<'a>(
        &'a self,
        side: Side,
        name: &'a str,
    ) -> impl Iterator<Item = &'a PathBuf> {
        self.checkouts[side].files.keys().filter(move |path| path.ends_with(name))
    }

    /// The name of the package in each folder that has one, vendored ones too.
    pub fn cargo_packages(&self, side: Side) -> BTreeMap<PathBuf, String> {
        let package = |manifest: &PathBuf| {
            let text = std::fs::read_to_string(self.root_of(side).join(manifest)).ok()?;
            let table: toml::Table = text.parse().ok()?;
            Some((
                manifest.parent()?.to_owned(),
                table.get("package")?.get("name")?.as_str()?.to_owned(),
            ))
        };
        self.tracked_named(side, "Cargo.toml").filter_map(package).collect()
    }

    /// Variables for a build in `folder` on the active side.
    pub fn cargo_settings(&self, side: Side, folder: &Path) -> Vec<(String, OsString)> {
        if self.tracked_named(side, "Cargo.toml").next().is_none() {
            return Vec::new();
        }
        let mut settings = self.own_output_folders(folder);
        for profile in self.optimised_profiles(side) {
            let prefix = format!("CARGO_PROFILE_{}", profile.to_uppercase().replace('-', "_"));
            settings.push((format!("{prefix}_STRIP"), "none".into()));
            // Cargo knows this level as `limited` only from 1.71.
            settings.push((format!("{prefix}_DEBUG"), "1".into()));
        }
        settings.push(("CARGO_PROFILE_DEV_STRIP".into(), "none".into()));
        settings
    }

    fn optimised_profiles(&self, side: Side) -> BTreeSet<String> {
        let manifests = self
            .tracked_named(side, "Cargo.toml")
            .chain(self.tracked_named(side, ".cargo/config.toml"));
        let tables = manifests.filter_map(|path| {
            std::fs::read_to_string(self.live_root().join(path)).ok()?.parse::<toml::Table>().ok()
        });
        let declared = tables
            .filter_map(|table| {
                Some(table.get("profile")?.as_table()?.keys().cloned().collect::<Vec<_>>())
            })
            .flatten();
        declared
            .chain(["release".into(), "bench".into()])
            .filter(|name| name != "dev" && name != "test")
            .collect()
    }

    /// A `target-dir` in the user's own Cargo configuration would be shared by both sides.
    fn own_output_folders(&self, folder: &Path) -> Vec<(String, OsString)> {
        let mut metadata =
            self.build_process("cargo").args(["metadata", "--no-deps", "--format-version=1"]);
        metadata.cwd = folder.to_owned();
        // If this fails, so will the build, with a better message.
        let Some(layout) =
            metadata.read().ok().and_then(|json| serde_json::from_str::<Layout>(&json).ok())
        else {
            return Vec::new();
        };
        let folders = [
            ("CARGO_TARGET_DIR", Some(layout.target_directory)),
            ("CARGO_BUILD_BUILD_DIR", layout.build_directory),
        ];
        let is_shared =
            |folder: &PathBuf| !crate::sys::files::normalize(folder).starts_with(self.live_root());
        let shared =
            folders.into_iter().filter(|(_, folder)| folder.as_ref().is_some_and(is_shared));
        shared
            .map(|(name, _)| (name.to_owned(), layout.workspace_root.join("target").into()))
            .collect()
    }
}
