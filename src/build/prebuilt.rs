//! Both built sides in a folder, so that one build serves many shards.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::checkouts::Checkouts;
use super::sides::Products;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::judge;
use crate::model::{Host, PairEvidence, Sides, UntrackedFile, short_commit, untracked_difference};
use crate::plan::{Definitions, Listed, Narrowing, Options};
use crate::sys::{files, host};

const STAMP: &str = "stamp.json";
const ARCHIVE: &str = "sides.tar";

#[derive(Serialize, Deserialize)]
struct Stamp {
    perfgate: String,
    commits: Sides<String>,
    /// These cover uncommitted files, which the commits do not.
    trees: Sides<String>,
    untracked: BTreeMap<String, UntrackedFile>,
    project: PathBuf,
    /// As the flags gave them.
    definitions: Option<Definitions>,
    build: Option<String>,
    /// A digest of all that the configs and flags said about building.
    recipe: String,
    narrowing: Narrowing,
    host: Host,
    /// Where the sides were when they were built.
    path: PathBuf,
    products: Products,
    base_by_itself: Vec<Listed>,
}

fn recipe(checkouts: &Checkouts) -> String {
    files::digest(serde_json::json!(checkouts.rules.recipe).to_string())
}

/// So that a stamp always means a whole archive.
pub fn forget(folder: &Path) -> Result<()> {
    files::create_folder(folder).and_then(|()| files::remove(&folder.join(STAMP)))
}

pub fn save(
    checkouts: &Checkouts,
    options: &Options,
    (products, base_by_itself): (Products, Vec<Listed>),
    folder: &Path,
) -> Result<()> {
    let Checkouts { workspace, versions, .. } = checkouts;
    workspace.pack(&folder.join(ARCHIVE))?;
    let mut untracked = versions.untracked.clone();
    judge::mark_used(
        &mut untracked,
        &PairEvidence { builds: products.builds.clone(), ..PairEvidence::default() },
    );
    let stamp = Stamp {
        perfgate: env!("CARGO_PKG_VERSION").into(),
        commits: versions.commits().map(|commit| commit.to_string()),
        trees: versions.trees.clone(),
        untracked,
        project: workspace.project.clone(),
        definitions: options.definitions,
        build: options.build.clone(),
        recipe: recipe(checkouts),
        narrowing: checkouts.narrowing.clone(),
        host: host::describe(),
        path: workspace.live_root(),
        products,
        base_by_itself,
    };
    files::write(&folder.join(STAMP), serde_json::to_vec(&stamp).context("cannot write the stamp")?)
}

fn build_again(problem: Diagnostic) -> Diagnostic {
    problem.help("run `perfgate build --out` again, from the same commit and with the same baseline and flags")
}

fn read(folder: &Path) -> Result<Stamp> {
    let path = folder.join(STAMP);
    let parsed = std::fs::read(&path)
        .cannot("read", &path)
        .and_then(|json| serde_json::from_slice(&json).cannot("read", &path));
    parsed.map_err(build_again)
}

/// A prebuilt folder remembers its `--definitions` and `--build`, where this run gives none.
pub fn with_its_flags(options: &Options) -> Options {
    // One that cannot be read is reported when it is loaded.
    let stamp = options.prebuilt.as_deref().and_then(|folder| read(folder).ok());
    let (definitions, build) =
        stamp.map(|stamp| (stamp.definitions, stamp.build)).unwrap_or_default();
    Options {
        definitions: options.definitions.or(definitions),
        build: options.build.clone().or(build),
        ..options.clone()
    }
}

/// Stands in for building.
pub fn load(checkouts: &Checkouts, folder: &Path) -> Result<(Products, Vec<Listed>)> {
    let Checkouts { workspace, versions, .. } = checkouts;
    let folder = std::path::absolute(folder).cannot("find", folder)?;
    let (stamp, host) = (read(&folder)?, host::describe());
    let commits = versions.commits().map(|commit| commit.to_string());
    let span = |commits: &Sides<String>| {
        format!("{} → {}", short_commit(&commits.base), short_commit(&commits.head))
    };
    let has_other_files = stamp.trees != versions.trees
        || untracked_difference([&stamp.untracked, &versions.untracked]).is_some();
    let mismatches = [
        (stamp.perfgate != env!("CARGO_PKG_VERSION"), format!("by perfgate {}", stamp.perfgate)),
        (
            stamp.commits != commits,
            format!("from {}, but this run compares {}", span(&stamp.commits), span(&commits)),
        ),
        (has_other_files, "from other uncommitted files".into()),
        (
            stamp.project != workspace.project,
            format!("for the project in `{}`", stamp.project.display()),
        ),
        (
            stamp.recipe != recipe(checkouts),
            "in another way than this run's config, `--definitions` and `--build` ask for".into(),
        ),
        (
            !stamp.narrowing.is_whole() && stamp.narrowing != checkouts.narrowing,
            "for other filters".into(),
        ),
        (stamp.host.arch != host.arch, format!("for {}", stamp.host.arch)),
    ];
    if let Some((_, how)) = mismatches.into_iter().find(|(differs, _)| *differs) {
        return Err(build_again(Diagnostic::new(format!("the prebuilt sides were built {how}"))));
    }
    let mut products = stamp.products;
    products.builds.built_at = Some(stamp.path.clone()).filter(|it| *it != workspace.live_root());
    // Nothing here can build them again.
    [&mut products.builds.sides.base, &mut products.builds.sides.head]
        .into_iter()
        .flatten()
        .for_each(|built| built.is_cached = false);
    let (old, new) =
        (stamp.path.to_string_lossy(), workspace.live_root().to_string_lossy().into_owned());
    products.targets = products
        .targets
        .map(|targets| targets.iter().map(|target| target.moved(&old, &new)).collect());
    workspace.unpack(&folder.join(ARCHIVE))?;
    Ok((products, stamp.base_by_itself))
}
