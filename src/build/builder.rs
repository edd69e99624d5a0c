//! Builds one side, and notes what the build touched. A commit's build is kept.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::checkouts::Checkouts;
use super::furnishing::Furnisher;
use crate::build::workspace::{Site, Workspace};
use crate::config::Suite;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::lang::{self as harness, Target};
use crate::model::{Built, CommandLine, Event, Footprint, Pair, Progress, Side, Sides};
use crate::sys::{disk, files};

/// What earlier tries have shown that the builds must do without.
#[derive(Clone, Copy, Default)]
pub struct Without {
    pub cached_builds: bool,
    pub trace: bool,
}

/// Passes on, as an error, a problem that is no fault of what was being built.
pub fn of_its_own(problem: Diagnostic) -> Result<Diagnostic> {
    let restarts = matches!(problem.kind, ErrorKind::StaleBuild | ErrorKind::UnwatchableBuild);
    if restarts || problem.ends_run() { Err(problem) } else { Ok(problem) }
}

/// What a kept build holds. It serves any filters that ask for no more.
#[derive(Serialize, Deserialize)]
struct Made {
    targets: Vec<Target>,
    suites: Vec<usize>,
    /// The targets of those that were not built.
    left_out: BTreeSet<String>,
}

pub struct Builder<'a> {
    pub checkouts: &'a Checkouts,
    pub workspace: &'a Workspace,
    pub pair: &'a Pair,
    pub links: &'a [PathBuf],
    pub without: Without,
    pub progress: Progress<'a>,
}

impl Builder<'_> {
    pub fn furnisher<'b>(&'b self, side: Side, site: &'b Site) -> Furnisher<'b> {
        let (checkouts, links) = (self.checkouts, self.links);
        Furnisher { checkouts, side, site, links, uses_cache: !self.without.cached_builds }
    }

    /// Does `work` on `side`. It is given the wrapper that traces a command.
    fn watched<T>(
        &self,
        side: Side,
        work: impl FnOnce(Vec<OsString>) -> Result<T>,
    ) -> Result<(T, Footprint)> {
        let watch = (!self.without.trace).then(|| self.workspace.watch()).transpose()?;
        let outcome = work(watch.iter().flat_map(|watch| watch.wrapper()).collect());
        // Compilers and package managers write there too.
        let elsewhere = std::env::home_dir().into_iter().chain([std::env::temp_dir()]);
        let outcome = outcome.map_err(|problem| disk::blame(problem, elsewhere));
        self.workspace.repository.deadline.check()?;
        // First, since a build that the trace hindered has failed for no fault of its own.
        let footprint = self.workspace.footprint(side, watch, self.links)?;
        match outcome {
            // The trace may be in the way of a build in more ways than it can see. But one failure may
            // be chance, so the trace is given up only once a fresh build has failed under it too.
            Err(problem) if problem.kind == ErrorKind::ExitCode && !footprint.is_unwatched => {
                let is_fresh = self.without.cached_builds;
                let kind =
                    if is_fresh { ErrorKind::UnwatchableBuild } else { ErrorKind::StaleBuild };
                Err(Diagnostic::new("a build failed while it was traced").kind(kind))
            }
            outcome => Ok((outcome?, footprint)),
        }
    }

    pub fn site(&self, side: Side, suite: Option<&Suite>, wrapper: &[OsString]) -> Result<Site> {
        let (folder, env) =
            suite.map(|suite| (suite.folder(), suite.build_env.clone())).unwrap_or_default();
        let mut site = self.workspace.site(
            side,
            &folder,
            &env,
            self.checkouts.rules.configs.head.build_timeout(),
        )?;
        site.wrapper = wrapper.to_vec();
        Ok(site)
    }

    pub fn prepare(&self, side: Side, command: &CommandLine) -> Result<(Vec<PathBuf>, Footprint)> {
        (self.progress)(Event::Preparing);
        self.workspace.slot.activate(side)?;
        let prepare = |wrapper: Vec<OsString>| {
            self.workspace.prepare(self.site(side, None, &wrapper)?, command)
        };
        self.watched(side, prepare)
    }

    /// The project's own command, then its suites and its extensions. `before` comes first, unless
    /// the cache has it all.
    pub fn side(
        &self,
        side: Side,
        before: &mut dyn FnMut() -> Result<()>,
    ) -> Result<(Vec<Target>, Built)> {
        let Checkouts { workspace, rules, narrowing, .. } = self.checkouts;
        let variant = match (side, &self.pair.base) {
            (Side::Base, Some(base)) => base,
            _ => &self.pair.head,
        };
        let (command, revision) = (&rules.recipe.builds[side], &variant.revision);
        workspace.slot.activate(side)?;
        let suites: Vec<(usize, &Suite)> = rules.recipe.suites[side]
            .iter()
            .enumerate()
            .filter(|(_, suite)| self.is_selected(side, suite))
            .collect();
        let untraced = self.site(side, None, &[])?;
        let extensions = self.furnisher(side, &untraced).extensions();
        if command.is_none() && suites.is_empty() && extensions.is_empty() {
            return Ok(Default::default());
        }
        let is_kept = workspace.store.is_some()
            && !workspace.checkouts[side].dirty
            && variant.layout.is_none();
        // Reading every file is only worth it for something that outlives this build.
        let has_use = is_kept || !workspace.cargo_packages(side).is_empty();
        let mut sources = if has_use { workspace.sources(side)? } else { Default::default() };
        let recipe =
            serde_json::json!([command, rules.recipe.suites[side], extensions.len()]).to_string();
        let key = is_kept.then(|| workspace.build_key(side, &sources, recipe));
        let is_selected = |index: usize| suites.iter().any(|(own, _)| *own == index);
        let has_all = |made: &Made| {
            suites.iter().all(|(index, _)| made.suites.contains(index))
                && !made.left_out.iter().any(|name| narrowing.may_select(name))
        };
        // The working tree is always built, so that what is under review is never taken on trust.
        if let Some(key) = &key
            && !variant.is_working_tree
            && !self.without.cached_builds
            && let Some((Made { mut targets, .. }, footprint)) =
                workspace.restore_build(key, has_all)?
        {
            // One that has a long name may be needed to tell that its namesake goes by its own.
            targets.retain(|it| {
                is_selected(it.suite) && (it.long_name.is_some() || narrowing.may_select(&it.name))
            });
            let subject = &format!("the build of {side} ({})", revision.label());
            (self.progress)(Event::Step { verb: "Reusing", subject });
            return Ok((targets, Built { is_cached: true, footprint, ..Built::default() }));
        }
        before()?;
        workspace.slot.activate(side)?;
        (self.progress)(Event::Building { side, revision });
        let (started, left_out) = (SystemTime::now(), RefCell::new(BTreeSet::new()));
        let is_wanted = |name: &str| {
            let is_wanted = narrowing.may_select(name);
            left_out.borrow_mut().extend((!is_wanted).then(|| name.to_owned()));
            is_wanted
        };
        let build = |wrapper: Vec<OsString>| {
            let mut site = untraced.clone();
            site.wrapper.clone_from(&wrapper);
            if let Some(command) = command {
                workspace.build(&site, command)?;
            }
            let mut targets = Vec::new();
            for &(index, suite) in &suites {
                let built =
                    self.suite(side, suite, &self.site(side, Some(suite), &wrapper)?, &is_wanted)?;
                targets.extend(built.into_iter().map(|target| Target { suite: index, ..target }));
            }
            extensions
                .iter()
                .try_for_each(|it| self.furnisher(side, &site).build_extensions(it))?;
            Ok(targets)
        };
        let built = workspace.build_incrementally(side, &mut sources, || self.watched(side, build));
        let (targets, footprint) = built.or_else(|problem| {
            Err(of_its_own(problem)?
                .during(format_args!("{side} ({}) did not build", revision.label())))
        })?;
        // A target's failure may have been the network's.
        let is_whole = targets
            .iter()
            .filter_map(|target| target.obstacle.as_ref())
            .all(|it| it.evidence.is_empty());
        if let Some(key) = key
            && is_whole
            && !footprint.is_unwatched
        {
            let suites = suites.iter().map(|(index, _)| *index).collect();
            let made = Made { targets: targets.clone(), suites, left_out: left_out.take() };
            workspace.save_build(side, &key, (sources, started), (&made, &footprint))?;
        }
        Ok((targets, Built { footprint, ..Built::default() }))
    }

    fn suite(
        &self,
        side: Side,
        suite: &Suite,
        site: &Site,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Target>> {
        let (workspace, heads) = (self.workspace, &self.checkouts.rules.configs.head.suite);
        let marker = suite.harness.0.marker.map_or(site.cwd.clone(), |name| site.cwd.join(name));
        if !marker.exists() {
            // It is new, or it is base's and head has removed it.
            let is_heads = side == Side::Head && heads.iter().any(|own| own.is_same_as(suite));
            let path = marker.strip_prefix(workspace.live_root()).unwrap_or(&marker).display();
            let missing = Diagnostic::new(format!("a suite needs `{path}`, which does not exist"))
                .help("correct its `folder`");
            return if is_heads { Err(missing) } else { Ok(Vec::new()) };
        }
        suite.build.iter().try_for_each(|command| workspace.build(site, &command.0))?;
        harness::of(suite).targets(&harness::Build {
            suite,
            process: &|program| workspace.process_at(site, program),
            home: &workspace.slot.keeping("harnesses"),
            is_wanted,
            is_own_suite: side == Side::Head && heads.contains(suite),
            layout: self.pair.head.layout,
        })
    }

    fn is_selected(&self, side: Side, suite: &Suite) -> bool {
        let narrowing = &self.checkouts.narrowing;
        let folder = files::normalize(&self.workspace.project.join(suite.folder()));
        let has_selected_package = || {
            let is_selected = |(path, name): (&PathBuf, &String)| {
                (path.starts_with(&folder) || !suite.packages.is_empty())
                    && narrowing.may_select(name)
            };
            self.workspace.cargo_packages(side).iter().any(is_selected)
        };
        narrowing.is_whole()
            || suite
                .prefix()
                .map_or_else(has_selected_package, |prefix| narrowing.may_select(&prefix))
    }

    pub fn note_compilers(
        &self,
        targets: &Sides<Vec<Target>>,
        sides: &mut Sides<Option<Built>>,
    ) -> Result<()> {
        let benchmarks = self.checkouts.rules.configs.head.benchmarks(&Default::default());
        // A program that only head has says nothing about a difference between the sides.
        let mut first: Option<(Side, Vec<PathBuf>)> = None;
        for side in Side::BOTH {
            let Some(built) = &mut sides[side] else { continue };
            self.workspace.slot.activate(side)?;
            let of_commands =
                || benchmarks.iter().filter_map(|it| self.workspace.program_of(it)).collect();
            let (first, of_commands) = first.get_or_insert_with(|| (side, of_commands()));
            // Cargo names a target's program anew for each version.
            let shared = targets[side]
                .iter()
                .filter(|own| targets[*first].iter().any(|it| it.name == own.name));
            let of_targets =
                shared.filter_map(|target| Some(Path::new(target.command.first()?).to_owned()));
            let programs = BTreeSet::from_iter(of_targets.chain(of_commands.clone()));
            built.compilers = self.workspace.compilers(side, &Vec::from_iter(programs));
        }
        Ok(())
    }
}
