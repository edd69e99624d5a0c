//! The changed files that choose another version of a dependency or a runtime.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Workspace;
use crate::lang::{file_kinds, installed, is_lock_file, is_toolchain_file};
use crate::model::{Side, Sides};
use crate::sys::files;

const LISTS: [&str; 10] = [
    "Pipfile",
    "Gemfile",
    "go.mod",
    "environment.yml",
    "environment.yaml",
    "conanfile.txt",
    "conan.lock",
    "vcpkg.json",
    "pixi.lock",
    "flake.lock",
];
/// Where a manifest, which holds much else, has its dependencies.
const TABLES: [&str; 9] = [
    "/dependencies",
    "/devDependencies",
    "/optionalDependencies",
    "/overrides",
    "/project/dependencies",
    "/project/optional-dependencies",
    "/dependency-groups",
    "/tool/poetry/dependencies",
    "/tool/poetry/group",
];

impl Workspace {
    pub fn changed_pins(&self) -> Vec<PathBuf> {
        let is_ours = |path: &&Path| {
            path.starts_with(&self.project)
                || path.parent().is_some_and(|folder| self.project.starts_with(folder))
        };
        let changed = self.changed_paths().into_iter().filter(is_ours);
        changed
            .filter(|path| is_list(path) || self.moves_dependencies(path))
            .map(Path::to_owned)
            .collect()
    }

    /// The names in the entries of `pins` that differ, each with its file.
    pub fn moved_packages(&self, pins: &[PathBuf]) -> BTreeMap<String, PathBuf> {
        let moved = |pin: &PathBuf| {
            // Lock files can be larger than any source.
            let text = |side| files::read_text(&self.root_of(side).join(pin));
            let [base, head] = Side::BOTH.map(text);
            Vec::from_iter(
                installed::moved([&base, &head]).into_iter().map(|name| (name, pin.clone())),
            )
        };
        pins.iter().filter(|pin| !file_kinds::is_resolved_by_build(pin)).flat_map(moved).collect()
    }

    fn moves_dependencies(&self, path: &Path) -> bool {
        let parse: fn(&str) -> Option<Value> = match path.file_name().and_then(|name| name.to_str())
        {
            Some("package.json") => |text| serde_json::from_str(text).ok(),
            Some("pyproject.toml") => |text| toml::from_str(text).ok(),
            _ => return false,
        };
        let manifests = Sides::from_fn(|side| parse(&self.source(side, path)?));
        manifests.both().is_none_or(|it| {
            TABLES.iter().any(|table| it.base.pointer(table) != it.head.pointer(table))
        })
    }
}

fn is_list(path: &Path) -> bool {
    let text = path.to_string_lossy().to_lowercase();
    is_lock_file(path)
        || is_toolchain_file(path)
        || LISTS.iter().any(|name| path.ends_with(name))
        || ((text.ends_with(".txt") || text.ends_with(".in"))
            && (text.contains("requirements") || text.contains("constraints")))
}
