//! Checks both sides out, and reads what the plan needs of them.

use std::path::{Path, PathBuf};

use super::setup::{Setup, project_in};
use crate::build::workspace::{Source, Workspace};
use crate::config::{self, Config};
use crate::diagnostic::{Result, some_of};
use crate::model::{Caveat, CaveatKind, Event, Plan, Progress, Revision, Side, Sides, is_source};
use crate::plan::{self, Inputs, Listing, Narrowing, Options, Project, Rules, TRAILER, Versions};
use crate::sys::files;

pub struct Checkouts {
    pub workspace: Workspace,
    pub project: Project,
    pub rules: Rules,
    pub versions: Versions,
    pub narrowing: Narrowing,
    /// The changed `bench_files`, which base has taken from head.
    pub copied: Vec<PathBuf>,
    pub caveats: Vec<Caveat>,
}

impl Checkouts {
    /// Base's revision is empty where head is measured by itself.
    pub fn make(
        setup: &Setup,
        project: &Project,
        options: &Options,
        revisions: Sides<Revision>,
        progress: Progress<'_>,
    ) -> Result<Self> {
        progress(Event::CheckingOut);
        let mut workspace = check_out(setup, options, &revisions)?;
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
        if revisions.base.commit == revisions.head.commit
            && workspace.changed_paths().into_iter().all(is_stray)
        {
            let caveat = Caveat::new(
                CaveatKind::SameCommit,
                "base and head are the same commit, so no change was tested",
            );
            caveats.push(caveat.remedy("to test the last commit, use `--baseline HEAD^`; with `--measure-all`, this run shows only the noise"));
        }
        let (project, moved) = governing_project(setup, project, options, &workspace)?;
        workspace.project.clone_from(&project.folder);
        let base_config =
            config_of(Side::Base, &workspace, &project, options).unwrap_or_else(|problem| {
                let message = format!(
                    "base's config cannot be read, so head's is used for both sides ({problem})"
                );
                caveats.push(Caveat::new(CaveatKind::BaseConfig, message));
                None
            });
        let rules = Rules::settle(head_config(&workspace, &project, options), base_config, options);
        caveats.extend(moved.into_iter().chain(rules.caveats.iter().cloned()));

        let mut versions = Versions {
            trees: Sides::from_fn(|side| workspace.tree_digest(side)),
            untracked: workspace.untracked_files(),
            revisions,
            ..Versions::default()
        };
        let mut copied = Vec::new();
        if !options.head_only {
            let Sides { base, head } = versions.revisions.map(|revision| &revision.commit);
            if rules.governing.accept_trailers && options.terms.is_none() {
                versions.trailers = workspace.repository.trailers(TRAILER, base, head)?;
            }
            versions.renamed = workspace.renamed_files(base);
            let patterns: Vec<&Path> =
                rules.recipe.bench_files.iter().map(PathBuf::as_path).collect();
            copied = workspace.changed_under(&patterns, "bench_files")?;
            let toolchain = if rules.recipe.shares_toolchain {
                workspace.changed_toolchain_files()
            } else {
                Vec::new()
            };
            workspace.copy_onto_base(&[&copied[..], &toolchain].concat())?;
            caveats.extend(taken_from_head(CaveatKind::BenchFiles, "the benchmark", &copied));
            caveats.extend(taken_from_head(CaveatKind::SharedChange, "the toolchain", &toolchain));
        }
        let presence =
            |path: &Path| Sides::from_fn(|side| workspace.checkouts[side].files.contains_key(path));
        versions.changed = workspace
            .changed_paths()
            .into_iter()
            .map(|path| (path.to_owned(), presence(path)))
            .collect();
        let narrowing = narrowing(&workspace, &rules, &versions, options);
        Ok(Self { workspace, project, rules, versions, narrowing, copied, caveats })
    }

    pub fn plan(&self, setup: &Setup, options: &Options, listing: &Listing) -> Result<Plan> {
        let Self { project, rules, versions, .. } = self;
        plan::make(Inputs {
            options,
            project,
            rules,
            versions,
            listing,
            instruments: setup.toolbox.instruments(),
        })
    }
}

fn check_out(setup: &Setup, options: &Options, revisions: &Sides<Revision>) -> Result<Workspace> {
    let _fetching = setup.slot.lock_repository()?;
    let mut workspace =
        Workspace::new(setup.slot.clone(), &setup.start.repository, !options.without_cache)?;
    if options.head_only {
        workspace.slot.clear(Side::Base)?;
    } else {
        workspace.check_out(Side::Base, Source::Commit(&revisions.base.commit))?;
    }
    options.layout.map(|number| workspace.use_layout(number)).transpose()?;
    let without = &options.own_paths();
    workspace.check_out(
        Side::Head,
        options.head.as_deref().map_or(Source::WorkingTree { without }, Source::Commit),
    )?;
    Ok(workspace)
}

/// A change that adds a nearer config, or deletes the nearest, must not put another gate in its place.
fn governing_project(
    setup: &Setup,
    found: &Project,
    options: &Options,
    workspace: &Workspace,
) -> Result<(Project, Option<Caveat>)> {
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
fn head_config(workspace: &Workspace, project: &Project, options: &Options) -> Config {
    let mut config = project.config.clone();
    if options.head.is_some()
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

fn taken_from_head(kind: CaveatKind, what: &str, paths: &[PathBuf]) -> Option<Caveat> {
    let paths: Vec<_> = paths.iter().map(|path| path.display()).collect();
    let message = format!("{what} changed ({}), so both sides ran head's version", some_of(&paths));
    (!paths.is_empty()).then(|| Caveat::new(kind, message).about(paths))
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
