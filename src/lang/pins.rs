//! The files that choose the version of a dependency or a runtime.

use std::path::Path;

use serde_json::Value;

use super::{is_lock_file, is_toolchain_file, python};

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

/// It holds nothing else.
pub fn is_list(path: &Path) -> bool {
    let text = path.to_string_lossy().to_lowercase();
    is_lock_file(path)
        || is_toolchain_file(path)
        || LISTS.iter().any(|name| path.ends_with(name))
        || ((text.ends_with(".txt") || text.ends_with(".in"))
            && (text.contains("requirements") || text.contains("constraints")))
}

/// What a file says of versions. `None` for one that is not of a kind that does.
pub fn part_of(path: &Path, text: &dyn Fn() -> String) -> Option<String> {
    let manifest: Option<Value> = match path.file_name()?.to_str()? {
        "package.json" => serde_json::from_str(&text()).ok(),
        "pyproject.toml" => toml::from_str(&text()).ok(),
        "setup.py" | "setup.cfg" => return Some(python::requirements::among(&text()).join("\n")),
        _ => return is_list(path).then(text),
    };
    let Some(manifest) = manifest else { return Some(text()) };
    let tables = TABLES.iter().filter_map(|table| manifest.pointer(table));
    // One entry on a line, and none under another, as in a list of pins.
    let lines = Vec::from_iter(tables.map(|table| format!("{table:#}"))).join("\n");
    Some(Vec::from_iter(lines.lines().map(|it| it.strip_prefix("  ").unwrap_or(it))).join("\n"))
}
