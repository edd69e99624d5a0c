//! Builds both sides on equal terms, and notes what each build touched. A commit's build is kept.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::checkouts::Checkouts;
use super::furnishing::Furnisher;
use crate::build::workspace::{self, Site, Workspace};
use crate::config::Suite;
use crate::diagnostic::{Diagnostic, ErrorKind, Result, some_of};
use crate::lang::{self as harness, Pins, Target};
use crate::model::{
    Builds, Built, CommandLine, Event, Footprint, Pair, Progress, Side, Sides, Use, WorkloadFile,
};
use crate::sys::files;

#[derive(Clone, Serialize, Deserialize)]
pub struct Products {
    pub targets: Sides<Vec<Target>>,
    pub builds: Builds,
    /// When the first build began.
    #[serde(skip, default = "SystemTime::now")]
    pub started: SystemTime,
}

/// What earlier tries have shown that the builds must do without.
#[derive(Clone, Copy, Default)]
pub struct Without {
    pub cached_builds: bool,
    pub trace: bool,
}

/// A failure of base is part of the result, and one of head is an error. `check_head` is given head's
/// products before base is built, unless the cache makes that quick.
pub fn both(
    checkouts: &Checkouts,
    without: Without,
    progress: Progress<'_>,
    check_head: &dyn Fn(&Products) -> Result<()>,
) -> Result<Products> {
    let Checkouts { workspace, rules, versions, .. } = checkouts;
    let pins = if versions.pair.base.is_some() { workspace.changed_pins() } else { Pins::new() };
    let in_repository = |path: &PathBuf| files::normalize(&workspace.project.join(path));
    let links = Vec::from_iter(rules.recipe.links.base.iter().map(in_repository));
    let builder =
        Builder { checkouts, workspace, pair: &versions.pair, links: &links, without, progress };
    let mut builds = Builds {
        changed: versions.changed.clone(),
        workload: versions.workload.clone(),
        moved_packages: workspace::moved_packages(&pins),
        pins: pins.keys().cloned().collect(),
        links: links.clone(),
        ..Builds::default()
    };
    builder.link()?;
    builder.install_pins(&pins, &mut builds)?;
    let (head_prepared, base_prepare) = builder.prepare_shared(&mut builds)?;
    let mut products = Products { targets: Sides::default(), builds, started: SystemTime::now() };
    // Head first: it is the likelier to be broken, and it resolves ignored lock files for both.
    let (built, head) = builder.side(Side::Head, &mut || Ok(()))?;
    products.targets.head = built;
    products.builds.sides.head =
        Some(Built { footprint: head_prepared.then(head.footprint), ..head });
    if versions.pair.base.is_some() && products.builds.base_failure.is_none() {
        builder.add_base(&mut products, base_prepare, check_head)?;
    }
    harness::tell_apart(&mut products.targets);
    builder.note_compilers(&products.targets, &mut products.builds.sides)?;
    Ok(products)
}

/// Passes on, as an error, a problem that is no fault of what was being built.
pub fn of_its_own(problem: Diagnostic) -> Result<Diagnostic> {
    let restarts = matches!(problem.kind, ErrorKind::StaleBuild | ErrorKind::UnwatchableBuild);
    if restarts || problem.ends_run() { Err(problem) } else { Ok(problem) }
}

fn blame_copies(problem: Diagnostic, copied: &[PathBuf]) -> Diagnostic {
    if copied.is_empty() {
        return problem;
    }
    problem
        .during(format_args!("the benchmark changed ({}), and with head's version", some_of(copied.iter().map(|it| it.display()))))
        .help("change the benchmark so that it builds on both sides, or land the code that it needs first")
}

/// What a kept build holds. It serves any filters that ask for no more.
#[derive(Serialize, Deserialize)]
struct Made {
    targets: Vec<Target>,
    suites: Vec<usize>,
    /// The targets of those that were not built.
    left_out: BTreeSet<String>,
}

struct Builder<'a> {
    checkouts: &'a Checkouts,
    workspace: &'a Workspace,
    pair: &'a Pair,
    links: &'a [PathBuf],
    without: Without,
    progress: Progress<'a>,
}

/// Whether the change touches anything that a command with this footprint may have read.
fn reads_change(footprint: &Footprint, builds: &Builds) -> bool {
    builds.changed.iter().any(|(path, is_on)| {
        let used = |path: &Path| footprint.own.get(path).copied();
        // That a file is there at all can matter.
        let is_noticed = used(path).is_some() || path.parent().and_then(used) == Some(Use::Listed);
        footprint.is_unwatched
            || used(path) > Some(Use::LookedAt)
            || (is_on.base != is_on.head && is_noticed)
    })
}

impl<'a> Builder<'a> {
    fn link(&self) -> Result<()> {
        let (recipe, workspace) = (&self.checkouts.rules.recipe, self.workspace);
        if self.pair.base.is_some() {
            let folder = workspace.repository.root.join(&workspace.project);
            let former = recipe.former_links.iter().filter(|path| folder.join(path).exists());
            recipe
                .links
                .base
                .iter()
                .chain(former)
                .try_for_each(|path| workspace.link(Side::Base, path))?;
            workspace.share_lock_files(&workspace.repository.root, Side::Base)?;
        }
        recipe.links.head.iter().try_for_each(|path| workspace.link(Side::Head, path))?;
        workspace.share_lock_files(&workspace.repository.root, Side::Head)
    }

    fn furnisher<'b>(&'b self, side: Side, site: &'b Site) -> Furnisher<'b> {
        let (checkouts, links) = (self.checkouts, self.links);
        Furnisher { checkouts, side, site, links, uses_cache: !self.without.cached_builds }
    }

    fn install_pins(&self, pins: &Pins, builds: &mut Builds) -> Result<()> {
        if builds.moved_packages.is_empty() {
            return Ok(());
        }
        (self.progress)(Event::Step { verb: "Installing", subject: "what each side pins" });
        for side in Side::BOTH {
            self.workspace.slot.activate(side)?;
            self.furnisher(side, &self.site(side, None, &[])?).install_pins(pins, builds)?;
        }
        Ok(())
    }

    fn add_base(
        &self,
        products: &mut Products,
        prepare: Option<&CommandLine>,
        check_head: &dyn Fn(&Products) -> Result<()>,
    ) -> Result<()> {
        let (workspace, mut of_head) = (self.workspace, Ok(()));
        workspace.share_lock_files(&workspace.root_of(Side::Head), Side::Base)?;
        let mut check_head = || {
            let mut head = products.clone();
            harness::tell_apart(&mut head.targets);
            of_head = check_head(&head);
            of_head.clone()
        };
        let prepared = prepare.map(|it| self.prepare(Side::Base, it)).transpose();
        let built = prepared.and_then(|own| Ok((own, self.side(Side::Base, &mut check_head)?)));
        of_head?;
        let builds = &mut products.builds;
        match built {
            Ok((own, (targets, base))) => {
                let (made, prepared) = own.unwrap_or_default();
                let unlike = workspace.unlike_data(made).into_iter();
                builds.workload.extend(unlike.map(|path| (path, WorkloadFile::Data)));
                builds.sides.base =
                    Some(Built { footprint: prepared.then(base.footprint), ..base });
                products.targets.base = targets;
            }
            Err(problem) => {
                builds.base_failure =
                    Some(blame_copies(of_its_own(problem)?, &self.checkouts.copied))
            }
        }
        let Some(loan) = self.pair.loan else { return Ok(()) };
        self.checkouts.lent_once_made.iter().try_for_each(|path| {
            let [to, from] =
                [loan.to, loan.to.other()].map(|side| workspace.root_of(side).join(path));
            if from.exists() { files::copy_entry(&from, &to) } else { files::remove(&to) }
        })
    }

    /// Gives both sides the files of one `prepare`, unless the change edits what that reads. Returns
    /// what head has prepared for itself alone, and the command with which base is to do the same.
    fn prepare_shared(&self, builds: &mut Builds) -> Result<(Footprint, Option<&'a CommandLine>)> {
        let recipe = &self.checkouts.rules.recipe;
        let Sides { base: of_base, head: of_head } = recipe.own_prepare.map(Option::as_ref);
        let own = of_head.map(|it| self.prepare(Side::Head, it)).transpose()?.unwrap_or_default().1;
        let Some((side, command)) = &recipe.shared_prepare else { return Ok((own, of_base)) };
        let of_other = if *side == Side::Head { recipe.base_prepare.as_ref() } else { of_head };
        match self.prepare(*side, command) {
            Ok((_, footprint)) if self.pair.base.is_none() => builds.prepared = Some(footprint),
            Ok((_, footprint)) if of_other.is_some() && reads_change(&footprint, builds) => {
                if *side == Side::Head {
                    return Ok((own.then(footprint), of_other));
                }
                builds.prepared = Some(footprint);
            }
            Ok((made, footprint)) => {
                self.workspace.share_prepared(*side, &made)?;
                builds.prepared = Some(footprint);
            }
            Err(problem) if *side == Side::Base => builds.base_failure = Some(of_its_own(problem)?),
            // Head has replaced it, and perhaps its script. What then lacks its input fails by itself.
            Err(problem) if of_head.is_some() => drop(of_its_own(problem)?),
            Err(problem) => return Err(problem),
        }
        Ok((own, of_base))
    }

    /// Does `work` on `side`. It is given the wrapper that traces a command.
    fn watched<T>(
        &self,
        side: Side,
        work: impl FnOnce(Vec<OsString>) -> Result<T>,
    ) -> Result<(T, Footprint)> {
        let watch = (!self.without.trace).then(|| self.workspace.watch()).transpose()?;
        let outcome = work(watch.iter().flat_map(|watch| watch.wrapper()).collect());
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

    fn site(&self, side: Side, suite: Option<&Suite>, wrapper: &[OsString]) -> Result<Site> {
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

    fn prepare(&self, side: Side, command: &CommandLine) -> Result<(Vec<PathBuf>, Footprint)> {
        (self.progress)(Event::Preparing);
        self.workspace.slot.activate(side)?;
        let prepare = |wrapper: Vec<OsString>| {
            self.workspace.prepare(self.site(side, None, &wrapper)?, command)
        };
        self.watched(side, prepare)
    }

    /// The project's own command, then its suites and its extensions. `before` comes first, unless
    /// the cache has it all.
    fn side(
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

    fn note_compilers(
        &self,
        targets: &Sides<Vec<Target>>,
        sides: &mut Sides<Option<Built>>,
    ) -> Result<()> {
        let benchmarks = self.checkouts.rules.configs.head.benchmarks(&Default::default());
        // A program that only head has says nothing about a difference between the sides.
        let mut programs: Option<Vec<PathBuf>> = None;
        for side in Side::BOTH {
            let Some(built) = &mut sides[side] else { continue };
            self.workspace.slot.activate(side)?;
            let programs = programs.get_or_insert_with(|| {
                let of_targets = targets[side]
                    .iter()
                    .filter_map(|target| Some(Path::new(target.command.first()?).to_owned()));
                let of_commands =
                    benchmarks.iter().filter_map(|benchmark| self.workspace.program_of(benchmark));
                of_commands.chain(of_targets).collect::<BTreeSet<_>>().into_iter().collect()
            });
            built.compilers = self.workspace.compilers(side, programs);
        }
        Ok(())
    }
}
