//! Installs a side's own `node_modules` in place of a linked one, where the change moves a package.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Context, Result};
use crate::lang::support::Moved;
use crate::lang::{Furnishing, Pins, named};
use crate::model::Supply;
use crate::sys::files;
use crate::sys::process::Process;

const MODULES: &str = "node_modules";
/// Each lock file, with the manager that writes it and the words with which that installs from it.
pub const MANAGERS: [(&str, &str, &str); 3] = [
    ("pnpm-lock.yaml", "pnpm", "install --frozen-lockfile"),
    ("yarn.lock", "yarn", "install --frozen-lockfile"),
    ("package-lock.json", "npm", "ci"),
];
pub const UNLOCKED: (&str, &str, &str) = ("package.json", "npm", "install");

pub fn install(side: &Furnishing<'_>, pins: &Pins, moved: &mut Moved) -> Result<()> {
    let root = &side.folders.live;
    // A workspace's members are installed from its top.
    let owner_of = |pin: &Path| {
        MANAGERS.iter().chain([&UNLOCKED]).find(|it| pin.ends_with(it.0))?;
        let locked = pin.ancestors().skip(1).find_map(|folder| {
            Some((folder, *MANAGERS.iter().find(|it| root.join(folder).join(it.0).exists())?))
        });
        let (folder, manager) = locked.unwrap_or((pin.parent()?, UNLOCKED));
        root.join(folder).join(MODULES).is_dir().then(|| (folder.to_owned(), manager))
    };
    let owners = Vec::from_iter(pins.keys().filter_map(|pin| Some((pin, owner_of(pin)?))));
    for owner in BTreeSet::from_iter(owners.iter().map(|it| &it.1)) {
        let supply = match replace_modules(side, &owner.0, owner.1) {
            Ok(()) => Supply::AtHand,
            Err(problem) if problem.ends_run() => return Err(problem),
            Err(problem) => Supply::Lacking(Some(problem)),
        };
        let is_settled = |pin: &PathBuf| owners.iter().any(|it| (it.0, &it.1) == (pin, owner));
        for package in moved.values_mut().filter(|it| is_settled(&it.pin)) {
            package.supply[side.side] = supply.clone();
        }
    }
    Ok(())
}

/// If that fails, the linked copy is put back, since what has moved may be used by nothing.
fn replace_modules(
    side: &Furnishing<'_>,
    folder: &Path,
    (lock, manager, words): (&str, &str, &str),
) -> Result<()> {
    let (root, cwd) = (&side.folders.live, side.folders.live.join(folder));
    let run = |words: &str| {
        let mut process = (side.process)(manager).args(words.split(' '));
        // Under it, pnpm refuses to bring a lock file up to date.
        process.env.remove(std::ffi::OsStr::new("CI"));
        Process { cwd: cwd.clone(), ..process }.succeed(&format!("{manager} {words}"))
    };
    // Resolved afresh, the sides could differ in more than the change moves.
    if lock == UNLOCKED.0 || !side.tracked.contains_key(&folder.join(lock)) {
        return run(UNLOCKED.2);
    }
    files::create_folder(&side.home)?;
    let aside = tempfile::tempdir_in(&side.home).cannot("write", &side.home)?;
    files::rename(&cwd.join(MODULES), &aside.path().join(MODULES))?;
    let install = || {
        run(words)?;
        let all = files::walk(root, |path| !path.ends_with(".git"))?.into_iter().map(|it| it.0);
        Ok(all
            .filter(|path| path.starts_with(folder) && path.iter().any(|it| it == MODULES))
            .collect())
    };
    let outcome = match cache_key(side, &folder.join(lock)) {
        Some(key) => (side.cached)(&key, &install),
        None => install().map(drop),
    };
    outcome.or_else(|problem| {
        files::remove(&cwd.join(MODULES))?;
        files::rename(&aside.path().join(MODULES), &cwd.join(MODULES)).and(Err(problem))
    })
}

/// `None` where an install also runs or copies the project's own files.
fn cache_key(side: &Furnishing<'_>, lock: &Path) -> Option<String> {
    const OWN: [&str; 5] =
        ["\"preinstall\"", "\"install\"", "\"postinstall\"", "\"prepare\"", "\"file:"];
    const SETTINGS: [&str; 5] =
        [UNLOCKED.0, ".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml"];
    let is_read = |path: &Path| path == lock || SETTINGS.iter().any(|name| path.ends_with(name));
    let read = Vec::from_iter(side.tracked.iter().filter(|(path, _)| is_read(path)));
    let mut manifests =
        named(side.tracked, UNLOCKED.0).map(|it| files::read_text(&side.folders.live.join(it)));
    let node = (side.process)("node").args(["--version"]).read().ok()?;
    (!manifests.any(|text| OWN.iter().any(|it| text.contains(it))))
        .then(|| files::digest_of_value((lock, read, node)))
}
