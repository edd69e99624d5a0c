//! Gives a side what its language's own tools would: the packages that it pins, and its extensions.

use std::path::{Path, PathBuf};

use super::checkouts::Checkouts;
use super::workspace::Site;
use crate::diagnostic::Result;
use crate::lang::{Furnishing, LANGUAGES, Pins};
use crate::model::{Builds, Side, Supply};
use crate::sys::files;

/// A side that is active, and where its commands run.
pub struct Furnisher<'a> {
    pub checkouts: &'a Checkouts,
    pub side: Side,
    pub site: &'a Site,
    pub links: &'a [PathBuf],
    pub uses_cache: bool,
}

impl Furnisher<'_> {
    pub fn install_pins(&self, pins: &Pins, builds: &mut Builds) -> Result<()> {
        let mut installers = LANGUAGES.iter().filter_map(|language| language.install_pins);
        self.with(|it| {
            installers.try_for_each(|install| install(it, pins, &mut builds.moved_packages))
        })?;
        // Such a change is measured, though no build or benchmark reads the file.
        let installed =
            builds.moved_packages.values().filter(|it| it.supply[self.side] == Supply::InFront);
        let installed = Vec::from_iter(installed.map(|it| it.pin.clone()));
        builds.pins.retain(|pin| !installed.contains(pin));
        self.checkouts.workspace.repository.deadline.check()
    }

    /// The folders of the packages whose extensions are to be built.
    pub fn extensions(&self) -> Vec<PathBuf> {
        let languages = LANGUAGES.iter().filter_map(|language| language.extensions.as_ref());
        let wanted = languages.filter(|_| self.checkouts.rules.recipe.builds_extensions);
        self.with(|it| wanted.flat_map(|extensions| (extensions.find)(it)).collect())
    }

    pub fn build_extensions(&self, folder: &Path) -> Result<()> {
        let mut languages = LANGUAGES.iter().filter_map(|language| language.extensions.as_ref());
        self.with(|it| languages.try_for_each(|extensions| (extensions.build)(it, folder)))
    }

    fn with<T>(&self, work: impl FnOnce(&Furnishing<'_>) -> T) -> T {
        let (Checkouts { workspace, rules, .. }, side) = (self.checkouts, self.side);
        // Both sides' words, so that they come to the same conclusions.
        let (configs, suites) =
            ([&rules.configs.base, &rules.configs.head], &rules.recipe.suites[side]);
        let commands =
            configs.iter().flat_map(|it| &it.bench).map(|entry| entry.command.0.display());
        let words = words_of(commands.chain(suites.iter().map(|it| it.harness.0.name.into())));
        let of_suites = configs.iter().flat_map(|it| &it.suite).map(|it| &it.build);
        let builds = configs.iter().map(|it| &it.build).chain(of_suites).flatten();
        let build_words = words_of(builds.map(|it| it.0.display()));
        let root = workspace.live_root();
        let cached = |key: &str, install: &dyn Fn() -> Result<Vec<PathBuf>>| {
            let (key, store) = (format!("pins {} {key}", root.display()), workspace.store.as_ref());
            let kept = store.filter(|_| self.uses_cache).map(|it| it.restore::<()>(&key, &root));
            if kept.transpose()?.flatten().is_none() {
                let made = install()?;
                store.map(|store| store.save(&key, &(), &root, &made));
            }
            Ok(())
        };
        work(&Furnishing {
            side,
            folders: workspace.folders(),
            tracked: &workspace.checkouts[side].files,
            pinned_on_head: &|path| workspace.pinned(Side::Head, path),
            links: self.links,
            words: &words,
            build_words: &build_words,
            suites: &Vec::from_iter(
                suites.iter().map(|it| files::normalize(&workspace.project.join(it.folder()))),
            ),
            process: &|program| workspace.process_at(self.site, program),
            home: workspace.slot.keeping("installers"),
            cached: &cached,
        })
    }
}

fn words_of(lines: impl Iterator<Item = String>) -> Vec<String> {
    Vec::from_iter(lines).join(" ").split_whitespace().map(String::from).collect()
}
