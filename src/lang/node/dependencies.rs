//! Installs a side's own `node_modules` in place of a linked one, where the change moves a package.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Context, Result};
use crate::lang::support::Moved;
use crate::lang::{Furnishing, Pins};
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
    files::create_folder(&side.home)?;
    let aside = tempfile::tempdir_in(&side.home).cannot("write", &side.home)?;
    files::rename(&cwd.join(MODULES), &aside.path().join(MODULES))?;
    let install = || {
        let process = (side.process)(manager).args(words.split(' '));
        let finished = Process { cwd: cwd.clone(), merge_output: true, ..process }.run()?;
        if !finished.succeeded() {
            return Err(finished.failure(&format!("{manager} {words}")));
        }
        let all = files::walk(root, |path| !path.ends_with(".git"))?.into_iter().map(|it| it.0);
        Ok(all
            .filter(|path| path.starts_with(folder) && path.iter().any(|it| it == MODULES))
            .collect())
    };
    let manifests = Vec::from_iter(side.tracked.iter().filter(|it| it.0.ends_with(UNLOCKED.0)));
    let node = (side.process)("node").args(["--version"]).read().unwrap_or_default();
    let key = files::digest_of_value((folder, files::read_text(&cwd.join(lock)), manifests, node));
    (side.cached)(&key, &install).or_else(|problem| {
        files::remove(&cwd.join(MODULES))?;
        files::rename(&aside.path().join(MODULES), &cwd.join(MODULES)).and(Err(problem))
    })
}
