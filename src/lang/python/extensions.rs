//! Builds a package's compiled modules for one side, through the package's own build backend.
//!
//! Without them, many packages quietly fall back to Python, and a change to their C would pass unseen.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::environment::{self, Distribution, Python};
use super::virtualenv::OWN_PACKAGES;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::lang::{Furnishing, named};
use crate::sys::files;
use crate::sys::process::Process;

const MANIFESTS: [&str; 2] = ["pyproject.toml", "setup.py"];
const BACKENDS: [&str; 3] = ["maturin", "scikit_build", "mesonpy"];
const SIGNS: [&str; 7] = [
    "Extension(",
    "ext_modules",
    "ext-modules",
    "cythonize",
    "cffi_modules",
    "setuptools-rust",
    "skbuild",
];
/// Where a project keeps the packages that it installs, as `sitecustomize.py` has it.
const SOURCE_FOLDERS: [&str; 4] = ["src", "", "python", "lib"];
const WITHOUT: &str =
    "to build them yourself, or to measure without them, set `build_extensions = false`";

/// `paths` and `read` are of the package's folder.
pub fn has_extensions<'a>(
    mut paths: impl Iterator<Item = &'a Path>,
    read: &dyn Fn(&str) -> String,
) -> bool {
    let manifest: serde_json::Value = toml::from_str(&read("pyproject.toml")).unwrap_or_default();
    let backend = manifest["build-system"]["build-backend"].as_str().unwrap_or_default();
    let is_declared = BACKENDS.iter().any(|it| backend.starts_with(it))
        || !manifest["tool"]["poetry"]["build"].is_null()
        || MANIFESTS.map(read).iter().any(|text| SIGNS.iter().any(|sign| text.contains(sign)));
    let is_compiled =
        |ending: &OsStr| ["c", "cc", "cpp", "cxx", "rs", "f90"].iter().any(|it| ending == *it);
    paths.any(|path| {
        path.extension().is_some_and(|it| it == "pyx" || (is_declared && is_compiled(it)))
    })
}

pub fn find(side: &Furnishing<'_>) -> Vec<PathBuf> {
    let manifests = MANIFESTS.iter().flat_map(|name| named(side.tracked, name));
    let mut folders = Vec::from_iter(manifests.filter_map(|it| it.parent()).filter(|folder| {
        let root = side.folders.live.join(folder);
        // A binding's compiled sources may be in a folder beside its own.
        let is_near =
            |it: &&Path| it.starts_with(folder) || it.extension().is_none_or(|it| it != "pyx");
        let paths = side.tracked.keys().map(PathBuf::as_path).filter(is_near);
        let read = |name: &str| files::read_text(&root.join(name));
        let is_package =
            root.join("setup.py").exists() || read("pyproject.toml").contains("build-system");
        is_package && has_extensions(paths, &read)
    }));
    if folders.is_empty() || !environment::is_used(side, side.words) {
        return Vec::new();
    }
    let python = Python::find(side).ok();
    let is_installed_from =
        |folder: &Path| python.as_ref().is_some_and(|it| users_copy(side, it, folder).is_some());
    let places = || side.suites.iter().map(PathBuf::as_path).chain([side.folders.project]);
    folders.retain(|folder| places().any(|it| it.starts_with(folder)) || is_installed_from(folder));
    folders.sort();
    folders.dedup();
    folders.into_iter().map(Path::to_owned).collect()
}

pub fn build(side: &Furnishing<'_>, folder: &Path) -> Result<()> {
    let is_linked = |path: &PathBuf| side.links.iter().any(|link| path.starts_with(link));
    if !modules_in_place(side, &side.folders.live, folder).iter().all(is_linked) {
        return Ok(());
    }
    let (python, root) = (Python::find(side)?, side.folders.live.join(folder));
    let pip = environment::pip_install(side, &python.with_pip(side)?);
    let built = tempfile::tempdir_in(&side.home).cannot("write", &side.home)?;
    let pip = with_debug_information(pip, &python)
        .args(["--no-deps", "--target"])
        .args([built.path(), &root]);
    pip.succeed("pip install .")
        .map_err(|problem| problem.during("its extensions did not build").help(WITHOUT))?;
    let is_code = |path: &Path| {
        !path.starts_with("bin") && path.extension().is_none_or(|it| it != "dist-info")
    };
    let mut made = files::walk(built.path(), is_code)?;
    made.retain(|(_, metadata)| !metadata.is_dir());
    let record = users_copy(side, &python, folder)
        .map(|it| files::read_text(&it.record))
        .unwrap_or_default();
    let installed = record.lines().filter_map(|line| line.split(',').next()).map(PathBuf::from);
    // Many builds hide the failure of an optional extension.
    if let Some(users) =
        installed.chain(modules_in_place(side, side.folders.users, folder)).find(|it| is_module(it))
        && !made.iter().any(|(path, _)| is_module(path))
    {
        let message = format!(
            "`pip install .` made no extension, though your own copy has `{}`",
            users.display()
        );
        return Err(Diagnostic::new(message)
            .help(format!("`pip install --verbose .` shows why; {WITHOUT}")));
    }
    for (path, _) in made {
        // Beside its package's sources, since those are what a side imports.
        let top = path.iter().next().unwrap_or_default();
        let has_package = |it: &PathBuf| {
            let package = it.join(top);
            side.tracked
                .range(package.clone()..)
                .take_while(|(own, _)| own.starts_with(&package))
                .any(|(own, _)| own.extension().is_some_and(|it| it == "py"))
        };
        let home = SOURCE_FOLDERS.map(|it| folder.join(it)).into_iter().find(has_package);
        let place = home.unwrap_or(OWN_PACKAGES.into()).join(&path);
        if !side.tracked.contains_key(&place) {
            files::copy_entry(&built.path().join(path), &side.folders.live.join(place))?;
        }
    }
    Ok(())
}

/// What the user has installed from `folder` of their own checkout.
fn users_copy(side: &Furnishing<'_>, python: &Python, folder: &Path) -> Option<Distribution> {
    let own = files::normalize(&side.folders.users.join(folder));
    let url = format!("file://{}", own.display()).replace(' ', "%20");
    python.distributions().into_values().find(|it| it.url.as_ref() == Some(&url))
}

fn is_module(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".so") && [".cpython-", ".abi3.", ".pypy"].iter().any(|tag| name.contains(tag))
}

/// The compiled modules that lie among the sources in `folder` of the checkout at `root`.
fn modules_in_place(side: &Furnishing<'_>, root: &Path, folder: &Path) -> Vec<PathBuf> {
    let sources =
        side.tracked.keys().filter(|it| it.starts_with(folder)).filter_map(|it| it.parent());
    let in_folder = |it: &Path| {
        Vec::from_iter(files::entries(&root.join(it)).map(|entry| it.join(entry.file_name())))
    };
    let all = std::collections::BTreeSet::from_iter(sources).into_iter().flat_map(in_folder);
    all.filter(|path| is_module(path) && !side.tracked.contains_key(path)).collect()
}

/// Newer versions of setuptools put `CFLAGS` in the place of Python's own, which turn optimisation on.
fn with_debug_information(mut pip: Process, python: &Python) -> Process {
    for name in ["CFLAGS", "CXXFLAGS"] {
        let own = pip.env.get(OsStr::new(name)).map(|it| it.to_string_lossy()).unwrap_or_default();
        let flags = format!("-O2 {} {own} -g", python.flags);
        pip = pip.var(name, flags);
    }
    pip.var("SKBUILD_INSTALL_STRIP", "false").var("MATURIN_STRIP", "false")
}
