//! Installs a side's own versions of the packages that a change moves, with the project's installer.
//!
//! They go in front of the shared virtualenv, which still serves for all that did not move.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::environment::{self, Distribution, Python};
use super::requirements::{self, Installer, Requirement, Requirements};
use super::virtualenv::OWN_PACKAGES;
use crate::diagnostic::{Context, Result};
use crate::lang::installed::{is_tool, normal, owners_in};
use crate::lang::support::Moved;
use crate::lang::{Furnishing, Pins};
use crate::model::{MovedPackage, Sides, Supply};
use crate::sys::files;
use crate::sys::process::Process;

pub fn install(side: &Furnishing<'_>, pins: &Pins, moved: &mut Moved) -> Result<()> {
    let mut lists =
        Vec::from_iter(pins.keys().filter_map(|it| Some((requirements::installer_of(it)?, it))));
    if lists.is_empty()
        || ![side.words, side.build_words].iter().any(|it| environment::is_used(side, it))
    {
        return Ok(());
    }
    // Without a Python, nothing can use its packages.
    let Ok(python) = Python::find(side) else { return Ok(()) };
    // An exact list outranks the ranges from which it was compiled.
    lists.sort_by_key(|(installer, path)| {
        (*installer, path.extension().is_none_or(|it| it != "txt"))
    });
    let shared =
        Shared { side, pins, installed: python.distributions(), lists: lists_of_head(side, pins) };
    let [mut named, mut moving, mut supplied] = [const { BTreeSet::new() }; 3];
    for (installer, path) in lists {
        let both: Sides<_> = pins[path].map(|text| requirements::read(installer, path, text));
        let job = Job { side, python: &python, installer, path, own: &both[side.side] };
        let mut wanted = Vec::new();
        for name in BTreeSet::from_iter(both.base.packages.keys().chain(both.head.packages.keys()))
        {
            named.insert(name.clone());
            let is_same = both.base.packages.get(name) == both.head.packages.get(name);
            if is_same
                || supplied.contains(name)
                || shared.comes_from_elsewhere(name, path, &both.head)
            {
                continue;
            }
            moving.insert(name.clone());
            // If not, a later list may pin it, as when the change moves it from one to another.
            let is_pinned = job.own.packages.contains_key(name);
            supplied.extend(is_pinned.then(|| name.clone()));
            // Head runs without it, unless it has a copy that no installer knows of.
            let is_unused =
                !shared.installed.contains_key(name) && both.head.packages.contains_key(name);
            if !is_pinned || shared.is_as_in(job.own, name) {
                note(moved, side, name, path, Supply::AtHand);
            } else if !is_unused && !is_tool(name) {
                wanted.push(name.as_str());
            }
        }
        for (name, supply) in job.supplies(&wanted)? {
            note(moved, side, name, path, supply);
        }
    }
    // These only stand near what has moved, or have moved only for other work.
    moved.retain(|name, _| moving.contains(name) || !named.contains(name));
    Ok(())
}

/// The packages that both sides share, and the lists from which they may have been installed.
struct Shared<'a> {
    side: &'a Furnishing<'a>,
    pins: &'a Pins,
    installed: BTreeMap<String, Distribution>,
    lists: Vec<(&'a PathBuf, Requirements)>,
}

impl Shared<'_> {
    /// Whether `list` asks for exactly the version that is installed.
    fn is_as_in(&self, list: &Requirements, name: &str) -> bool {
        let version = self.installed.get(name).filter(|it| it.url.is_none()).map(|it| &it.version);
        let is_it = |it: &Requirement| version.is_some() && it.version.as_ref() == version;
        list.packages.get(name).is_some_and(|all| all.iter().all(is_it))
    }

    /// Whether the list at `path`, which is `on_head` there, says nothing of the copy that benchmarks use.
    fn comes_from_elsewhere(&self, name: &str, path: &Path, on_head: &Requirements) -> bool {
        let is_aside = |list: &Path| {
            is_for_other_work(list.strip_prefix(self.side.folders.project).unwrap_or(list))
        };
        let mut main = self.lists.iter().filter(|(other, _)| !is_aside(other));
        if is_aside(path) {
            return !self.is_as_in(on_head, name)
                || main.any(|it| it.1.packages.contains_key(name));
        }
        let has_left = !on_head.packages.contains_key(name);
        !self.is_as_in(on_head, name)
            && main.any(|(other, list)| {
                self.is_as_in(list, name) && !(has_left && self.pins.contains_key(*other))
            })
    }
}

fn is_for_other_work(list: &Path) -> bool {
    const OTHERS: &str = "doc docs lint linting typing mypy release example examples";
    let path = list.to_string_lossy().to_lowercase();
    path.split(['/', '-', '_', '.']).any(|word| OTHERS.split(' ').any(|it| it == word))
}

/// Those that the change edits, and those that it leaves alone.
fn lists_of_head<'a>(side: &Furnishing<'a>, changed: &'a Pins) -> Vec<(&'a PathBuf, Requirements)> {
    let read = |path: &'a PathBuf| {
        let installer = requirements::installer_of(path)?;
        let text = (side.pinned_on_head)(path)?;
        Some((path, requirements::read(installer, path, &text)))
    };
    let paths = BTreeSet::from_iter(side.tracked.keys().chain(changed.keys()));
    paths.into_iter().filter_map(read).collect()
}

fn note(moved: &mut Moved, side: &Furnishing<'_>, name: &str, pin: &Path, supply: Supply) {
    let unknown = || MovedPackage { pin: pin.into(), supply: Sides::from_fn(|_| Supply::AtHand) };
    let package = moved.entry(name.into()).or_insert_with(unknown);
    (package.pin, package.supply[side.side]) = (pin.into(), supply);
}

/// One file of pins, on one side.
struct Job<'a> {
    side: &'a Furnishing<'a>,
    python: &'a Python,
    installer: Installer,
    path: &'a Path,
    own: &'a Requirements,
}

impl Job<'_> {
    fn supplies<'b>(&self, names: &[&'b str]) -> Result<Vec<(&'b str, Supply)>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let (Self { side, python, own, .. }, root) = (self, &self.side.folders.live);
        let asked = Vec::from_iter(names.iter().map(|&name| (name, &own.packages[name])));
        // pip installs only what the shared packages lack.
        let shared =
            Vec::from_iter(python.distributions().into_iter().map(|(name, it)| (name, it.version)));
        let key =
            files::digest_of_value((self.installer, asked, &own.options, &python.version, shared));
        match (side.cached)(&key, &|| self.install(names)) {
            Err(problem) if problem.ends_run() => Err(problem),
            // One that nothing uses must not stand in the way of the others. Poetry takes no choice.
            Err(_) if names.len() > 1 && self.installer != Installer::Poetry => {
                let each = names.chunks(1).map(|name| self.supplies(name));
                Ok(each.collect::<Result<Vec<_>>>()?.concat())
            }
            Err(problem) => {
                Ok(names.iter().map(|&it| (it, Supply::Lacking(Some(problem.clone())))).collect())
            }
            Ok(()) => {
                let own = BTreeSet::from_iter(
                    owners_in(&root.join(OWN_PACKAGES)).values().map(|it| normal(it)),
                );
                let supply = |name: &str| match self.installer {
                    _ if own.contains(name) => Supply::InFront,
                    Installer::Pip => Supply::AtHand,
                    Installer::Uv | Installer::Poetry => Supply::Lacking(None),
                };
                Ok(names.iter().map(|&name| (name, supply(name))).collect())
            }
        }
    }

    /// Installs into a virtualenv that is thrown away, and keeps the packages. Gives their files.
    fn install(&self, names: &[&str]) -> Result<Vec<PathBuf>> {
        let Self { side, python, .. } = self;
        files::create_folder(&side.home)?;
        let scratch = tempfile::tempdir_in(&side.home).cannot("write", &side.home)?;
        let site = python.new_virtualenv(side, scratch.path(), &["--without-pip"])?;
        let manifest = files::read_text(&self.folder().join("pyproject.toml"));
        let tools = &toml::from_str::<serde_json::Value>(&manifest).unwrap_or_default()["tool"];
        match self.installer {
            Installer::Pip => self.with_pip(names, scratch.path(), &site)?,
            Installer::Uv => {
                let others = self.own.packages.keys().filter(|it| !names.contains(&it.as_str()));
                // uv refuses to take all of them where some exclude each other.
                let all = ["--all-extras", "--all-groups"]
                    .into_iter()
                    .filter(|_| tools["uv"]["conflicts"].is_null());
                let sync =
                    self.tool("uv").args(["sync", "--frozen", "--no-install-workspace"]).args(all);
                let sync = sync.args(others.map(|name| format!("--no-install-package={name}")));
                let sync = sync
                    .args(["--python", &python.program])
                    .var("UV_PROJECT_ENVIRONMENT", scratch.path());
                sync.succeed("uv sync")?
            }
            Installer::Poetry => {
                let install = self.tool("poetry").args([
                    "install",
                    "--no-root",
                    "--all-extras",
                    "--no-interaction",
                ]);
                let groups = tools["poetry"]["group"].as_object().into_iter().flatten();
                let install = install.args(groups.map(|(name, _)| format!("--with={name}")));
                install.var("VIRTUAL_ENV", scratch.path()).succeed("poetry install")?
            }
        }
        let owners = owners_in(&site);
        let is_kept = |path: &Path| {
            let owner = path.iter().next().and_then(|top| owners.get(top.to_str()?));
            // What pip adds is what the moved packages need. A lock file names all of that itself.
            owner
                .is_some_and(|it| self.installer == Installer::Pip || names.contains(&&*normal(it)))
        };
        let made =
            files::walk(&site, is_kept)?.into_iter().filter(|(_, metadata)| !metadata.is_dir());
        made.map(|(path, _)| {
            let own = Path::new(OWN_PACKAGES).join(&path);
            files::copy_entry(&site.join(path), &side.folders.live.join(&own)).map(|()| own)
        })
        .collect()
    }

    /// pip sees the shared packages, so it resolves against them, but it changes only its own virtualenv.
    fn with_pip(&self, names: &[&str], virtualenv: &Path, site: &Path) -> Result<()> {
        let Self { side, python, own, .. } = self;
        let pip = environment::site_of(&python.with_pip(side)?);
        let shared = python.sites.iter().chain([&pip]).map(|it| format!("{}\n", it.display()));
        files::write(&site.join("shared.pth"), String::from_iter(shared))?;
        // Beside the original, since its options may name files from there.
        let folder = self.folder();
        let list = tempfile::NamedTempFile::new_in(&folder).cannot("write", &folder)?;
        let lines = names.iter().flat_map(|&name| &own.packages[name]).map(|it| &it.text);
        files::write(
            list.path(),
            String::from_iter(own.options.iter().chain(lines).map(|it| format!("{it}\n"))),
        )?;
        let pip =
            environment::pip_install(side, virtualenv).args(["--requirement"]).args([list.path()]);
        pip.succeed("pip install")
    }

    fn folder(&self) -> PathBuf {
        self.side.folders.live.join(self.path.parent().unwrap_or(self.path))
    }

    /// A runner has pipx, with which the workflow of `perfgate init` starts these.
    fn tool(&self, name: &str) -> Process {
        let own = environment::process(self.side, name);
        let is_there = own.program.is_absolute();
        let tool = if is_there {
            own
        } else {
            environment::process(self.side, "pipx").args(["run", name])
        };
        Process { cwd: self.folder(), ..tool }
    }
}
