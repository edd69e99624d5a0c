//! Checks both sides out, and reads what the plan needs of them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::setup::{Setup, project_in};
use crate::build::workspace::{Slot, Source, Workspace};
use crate::config::{self, Config};
use crate::diagnostic::{Result, some_of};
use crate::model::{
    Caveat, CaveatKind, Event, Pair, PairId, Progress, Side, Sides, Workload, is_source,
};
use crate::plan::{self, Narrowing, Options, Project, Rules, TRAILER, Versions};
use crate::sys::files;

pub struct Checkouts {
    pub workspace: Workspace,
    pub project: Project,
    pub rules: Rules,
    pub versions: Versions,
    pub narrowing: Narrowing,
    /// The changed `bench_files`, which base has taken from head.
    pub copied: Vec<PathBuf>,
    /// The files of a loan that git does not know, since `prepare` makes them.
    pub lent_once_made: Vec<PathBuf>,
    pub caveats: Vec<Caveat>,
}

/// How a pair other than the change's is checked out.
#[derive(Clone, Copy, Default)]
pub struct Terms<'a> {
    /// The config by which older commits are compared.
    pub in_force: Option<&'a Config>,
    /// The files that the pair's loan is about.
    pub lent: Option<&'a BTreeSet<PathBuf>>,
    /// It gets folders of its own, which the next pair leaves alone.
    pub kept_as: Option<PairId>,
}

impl Checkouts {
    /// The pair that was asked for.
    pub fn of_change(
        setup: &Setup,
        options: &Options,
        pair: &Pair,
        progress: Progress<'_>,
    ) -> Result<Self> {
        progress(Event::CheckingOut);
        let workspace = check_out(setup, setup.slot.clone(), options, pair)?;
        let (project, moved) = governing_project(setup, options, &workspace)?;
        let mut checkouts = Self::read(workspace, project, Terms::default(), options, pair)?;
        checkouts.caveats.extend(moved);
        Ok(checkouts)
    }

    /// Any other pair, beside the change's.
    pub fn of_other(
        setup: &Setup,
        project: &Project,
        terms: Terms<'_>,
        options: &Options,
        pair: &Pair,
    ) -> Result<Self> {
        let workspace = check_out(setup, setup.slot.other(terms.kept_as).into(), options, pair)?;
        Self::read(workspace, project.clone(), terms, options, pair)
    }

    fn read(
        mut workspace: Workspace,
        project: Project,
        Terms { in_force, lent, .. }: Terms<'_>,
        options: &Options,
        pair: &Pair,
    ) -> Result<Self> {
        let mut caveats = workspace.checkouts.base.caveats.clone();
        caveats.extend(
            workspace
                .checkouts
                .head
                .caveats
                .iter()
                .filter(|it| !workspace.checkouts.base.caveats.contains(it))
                .cloned(),
        );
        // An earlier step may well have left a log in the checkout.
        let is_stray =
            |path: &Path| workspace.checkouts.head.untracked.contains(path) && !is_source(path);
        if pair.base_revision().is_some_and(|base| base.commit == pair.head.revision.commit)
            && workspace.changed_paths().into_iter().all(is_stray)
        {
            let caveat = Caveat::new(
                CaveatKind::SameCommit,
                "base and head are the same commit, so no change was tested",
            );
            caveats.push(caveat.remedy(match options.measure_all {
                true => {
                    "this run shows only the noise; to test a change, edit the code and check again"
                }
                false => {
                    "edit the code and check again, or test the last commit with `--baseline HEAD^`"
                }
            }));
        }
        workspace.project.clone_from(&project.folder);
        let base_config =
            config_of(Side::Base, &workspace, &project, options).unwrap_or_else(|problem| {
                let message = format!(
                    "base's config cannot be read, so head's is used for both sides ({problem})"
                );
                caveats.push(Caveat::new(CaveatKind::BaseConfig, message));
                None
            });
        let rules = Rules::settle(
            head_config(&workspace, &project, options, pair),
            base_config,
            in_force,
            options,
        );
        caveats.extend(rules.caveats.iter().cloned());

        let mut versions = Versions {
            trees: Sides::from_fn(|side| workspace.tree_digest(side)),
            untracked: workspace.untracked_files(),
            pair: pair.clone(),
            ..Versions::default()
        };
        let (mut copied, mut lent_once_made) = (Vec::new(), Vec::new());
        if let Some(variant) = &pair.base {
            let (base, head) = (&variant.revision.commit, &pair.head.revision.commit);
            if rules.governing.accept_trailers && pair.head.is_working_tree && in_force.is_none() {
                versions.trailers = workspace.repository.trailers(TRAILER, base, head)?;
            }
            versions.renamed = workspace.renamed_files(base);
            let patterns: Vec<&Path> =
                rules.recipe.bench_files.iter().map(PathBuf::as_path).collect();
            if variant.workload == Workload::Head {
                copied = workspace.changed_under(&patterns, "bench_files")?;
            }
            let toolchain = if rules.recipe.shares_toolchain {
                workspace.changed_toolchain_files()
            } else {
                Vec::new()
            };
            workspace.copy_onto_base(&[&copied[..], &toolchain].concat())?;
            if let Some((loan, files)) = pair.loan.zip(lent) {
                lent_once_made = workspace.lend(loan.to, files, &versions.renamed)?;
            }
            caveats.extend(taken_from_head("the benchmark", &copied));
            caveats.extend(taken_from_head("the toolchain", &toolchain));
        }
        let presence =
            |path: &Path| Sides::from_fn(|side| workspace.checkouts[side].files.contains_key(path));
        versions.changed = workspace
            .changed_paths()
            .into_iter()
            .map(|path| (path.to_owned(), presence(path)))
            .collect();
        if pair.base.is_some() {
            versions.workload = workspace.workload_files(&versions.renamed);
        }
        let narrowing = narrowing(&workspace, &rules, &versions, options);
        Ok(Self { workspace, project, rules, versions, narrowing, copied, lent_once_made, caveats })
    }
}

fn check_out(setup: &Setup, slot: Arc<Slot>, options: &Options, pair: &Pair) -> Result<Workspace> {
    let _fetching = slot.lock_repository()?;
    let mut workspace = Workspace::new(slot, &setup.start.repository, !options.without_cache)?;
    match pair.base_revision() {
        Some(base) => workspace.check_out(Side::Base, Source::Commit(&base.commit))?,
        None => workspace.slot.clear(Side::Base)?,
    }
    pair.head.layout.map(|number| workspace.use_layout(number)).transpose()?;
    let source = match pair.head.is_working_tree {
        true => Source::WorkingTree { without: &options.own_paths() },
        false => Source::Commit(&pair.head.revision.commit),
    };
    workspace.check_out(Side::Head, source)?;
    Ok(workspace)
}

/// A change that adds a nearer config, or deletes the nearest, must not put another gate in its place.
fn governing_project(
    setup: &Setup,
    options: &Options,
    workspace: &Workspace,
) -> Result<(Project, Option<Caveat>)> {
    let found = &setup.start.project;
    let (files, has_bare_gate) =
        (&workspace.checkouts.base.files, workspace.runs_perfgate(Side::Base));
    let Some(folder) =
        plan::folder_on_base(found, &setup.start.here, options, files, has_bare_gate)
    else {
        return Ok((found.clone(), None));
    };
    let [before, now] =
        [&folder, &found.folder].map(|folder| Path::new(".").join(folder).display().to_string());
    let used = if options.holds_to_base() {
        "base's was used, and the other applies once this is merged"
    } else {
        "base's was not run"
    };
    let message = format!(
        "from here, base finds the project in `{before}` and head the one in `{now}`; {used}"
    );
    let caveat =
        Caveat::new(CaveatKind::ConfigMoved, message).remedy("name the config with `--config`");
    let root = &workspace.repository.root;
    let project = match options.holds_to_base() {
        true => project_in(root, folder.clone(), config::file_in(&root.join(folder)), options)?,
        false => found.clone(),
    };
    Ok((project, Some(caveat)))
}

/// An old commit runs today's benchmarks, but knows best how it is built.
fn head_config(workspace: &Workspace, project: &Project, options: &Options, pair: &Pair) -> Config {
    let mut config = project.config.clone();
    if !pair.head.is_working_tree
        && let Ok(Some(own)) = config_of(Side::Head, workspace, project, options)
    {
        for suite in &mut config.suite {
            if let Some(then) = own.suite.iter().find(|then| then.is_same_as(suite)) {
                suite.build.clone_from(&then.build);
            }
        }
        if options.build.is_none() {
            config.build = own.build;
        }
    }
    config
}

fn config_of(
    side: Side,
    workspace: &Workspace,
    project: &Project,
    options: &Options,
) -> Result<Option<Config>> {
    if !options.program.is_empty() {
        return Ok(None);
    }
    let folder = files::normalize(&workspace.root_of(side).join(&project.folder));
    let file = Some(folder.join(&project.file_name))
        .filter(|file| file.exists())
        .or_else(|| options.config.is_none().then(|| config::file_in(&folder))?);
    // A gate that ran without a config must not be switched off by the first one.
    let is_bare_gate = side == Side::Base
        && options.holds_to_base()
        && project.has_file
        && folder.join("Cargo.toml").is_file()
        && workspace.runs_perfgate(side);
    let bare =
        is_bare_gate.then(|| Config { build: project.config.build.clone(), ..Config::default() });
    let mut config = file.map(|file| config::load(&file)).transpose()?.or(bare);
    config.iter_mut().for_each(|config| config.adopt_cargo_in(&folder));
    Ok(config)
}

fn taken_from_head(what: &str, paths: &[PathBuf]) -> Option<Caveat> {
    let paths: Vec<_> = paths.iter().map(|path| path.display()).collect();
    let message = format!("{what} changed ({}), so both sides ran head's version", some_of(&paths));
    (!paths.is_empty()).then(|| Caveat::new(CaveatKind::BenchFiles, message).about(paths))
}

fn narrowing(
    workspace: &Workspace,
    rules: &Rules,
    versions: &Versions,
    options: &Options,
) -> Narrowing {
    // A target that a filter names may go by another name on the other side.
    if options.filters.is_empty() || !versions.renamed.is_empty() {
        return Narrowing::default();
    }
    let (config, suites) = (&rules.configs.head, &rules.recipe.suites.head);
    let packages = workspace.cargo_packages(Side::Head).into_values();
    let entries = config.bench.iter().map(|entry| entry.name.0.clone());
    let roots: Vec<String> =
        packages.chain(suites.iter().filter_map(|suite| suite.prefix())).chain(entries).collect();
    Narrowing::new(
        &options.filters,
        &roots,
        &config.entries().map(|entry| entry.name.0).collect::<Vec<_>>(),
    )
}
