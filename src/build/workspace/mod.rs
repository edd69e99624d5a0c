//! The two checkouts: making them, building them, and keeping them as they were built.

mod bundle;
pub mod cache;
mod checkout;
mod compilers;
mod diff;
mod environment;
mod fingerprint;
mod footprint;
mod incremental;
mod inputs;
mod interpreters;
mod launch;
mod layout;
mod pins;
mod prepare;
mod pristine;
mod products;
mod shims;
mod site;
mod slot;
mod store;
mod submodule;
mod surroundings;
mod workload;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use checkout::{Checkout, Source};
pub use fingerprint::Fingerprints;
pub use footprint::{Outside, is_code};
pub use pins::moved_packages;
pub use pristine::Pristine;
pub use site::Site;
pub use slot::Slot;
use store::Store;

use crate::diagnostic::Result;
use crate::model::{Side, Sides};
use crate::sys::files;
use crate::sys::git::Repository;

pub struct Workspace {
    pub slot: Arc<Slot>,
    /// Its deadline is that of every process.
    pub repository: Repository,
    /// The project's folder, relative to the repository's root.
    pub project: PathBuf,
    pub checkouts: Sides<Checkout>,
    /// `None` when the cache is off.
    pub store: Option<Store>,
    /// Lasts for this run, cache or no cache.
    passing_store: Store,
    /// The folder of the compilers that lay code out differently, if builds are to use them.
    stand_ins: Option<PathBuf>,
    /// Those that head has sources for.
    interpreters: std::sync::OnceLock<Vec<&'static crate::lang::Interpreter>>,
    shims: shims::Shims,
}

impl Workspace {
    pub fn new(slot: Arc<Slot>, repository: &Repository, uses_cache: bool) -> Result<Self> {
        Ok(Self {
            store: uses_cache.then(Store::open).transpose()?,
            passing_store: Store::new(slot.scratch().join("store"), u64::MAX),
            slot,
            repository: repository.clone(),
            project: PathBuf::new(),
            checkouts: Sides::default(),
            stand_ins: None,
            interpreters: Default::default(),
            shims: Default::default(),
        })
    }

    /// Makes `side` afresh. Nothing of an earlier run is left in it.
    pub fn check_out(&mut self, side: Side, source: Source<'_>) -> Result<()> {
        self.slot.clear(side)?;
        self.checkouts[side] = checkout::create(&self.repository, source, &self.root_of(side))
            .map_err(|problem| {
                problem
                    .during(format_args!("cannot check out {side}"))
                    .or_help("run `git fsck`, and check that the remote can be reached")
            })?;
        Ok(())
    }

    /// Where a side's checkout is at this moment.
    pub fn root_of(&self, side: Side) -> PathBuf {
        self.slot.folder_of(side).join(slot::CHECKOUT)
    }

    /// The one path at which both sides are built and run.
    pub fn live_root(&self) -> PathBuf {
        self.slot.live().join(slot::CHECKOUT)
    }

    pub fn live_project(&self) -> PathBuf {
        files::normalize(&self.live_root().join(&self.project))
    }

    /// Whether one of a side's CI files names perfgate.
    pub fn runs_perfgate(&self, side: Side) -> bool {
        let is_ci = |path: &&PathBuf| {
            [".github/workflows", ".gitea/workflows", ".gitlab-ci.yml"]
                .iter()
                .any(|place| path.starts_with(place))
        };
        let mut ci_files = self.checkouts[side].files.keys().filter(is_ci);
        ci_files.any(|path| self.source(side, path).is_some_and(|text| text.contains("perfgate")))
    }

    /// Whether `path`, from a side's root, is a `.git` that checking out made.
    fn is_own_git_folder(&self, side: Side, path: &Path) -> bool {
        let repositories = &self.checkouts[side].repositories;
        path.ends_with(".git") && path.parent().is_some_and(|it| repositories.contains(it))
    }

    /// The paths whose content differs between the two sides.
    pub fn changed_paths(&self) -> Vec<&Path> {
        let Sides { base, head } = self.checkouts.map(|checkout| &checkout.files);
        let changed =
            head.iter().filter(|(path, blob)| base.get(*path) != Some(blob)).map(|(path, _)| path);
        changed
            .chain(base.keys().filter(|path| !head.contains_key(*path)))
            .map(PathBuf::as_path)
            .collect()
    }
}
