//! The steps from a project to its built sides, which every command that runs a benchmark shares.

use crate::build::checkouts::{Checkouts, Terms};
use crate::build::setup::Setup;
use crate::build::sides::{self as build, Products, Without};
use crate::diagnostic::{ErrorKind, Result};
use crate::gather::launcher::Launcher;
use crate::gather::{definitions, listing, stale_build};
use crate::judge;
use crate::model::{Event, Pair, Plan, Planned, Progress, Variant, Workload};
use crate::plan::{self, Inputs, Listed, Listing, Options, Project, Target};
use crate::sys::{descendants, disk};

/// Starts again, without the cache's builds or without tracing them, where `attempt` ends in the need.
pub fn with_restarts<T>(
    progress: Progress<'_>,
    attempt: impl FnMut(Without) -> Result<T>,
) -> Result<T> {
    restarting(Without::default(), progress, attempt)
}

/// The same, where earlier builds have shown what to do `without`.
pub fn restarting<T>(
    mut without: Without,
    progress: Progress<'_>,
    mut attempt: impl FnMut(Without) -> Result<T>,
) -> Result<T> {
    loop {
        let outcome = attempt(without);
        descendants::end_strays();
        let Err(problem) = &outcome else { return outcome };
        // Whatever was made of it on the way here.
        disk::ensure_none_was_full()?;
        let remedy = match problem.kind {
            ErrorKind::StaleBuild => &mut without.cached_builds,
            ErrorKind::UnwatchableBuild => &mut without.trace,
            _ => return outcome,
        };
        if std::mem::replace(remedy, true) {
            return outcome;
        }
        progress(Event::Step { verb: "Restarting", subject: &format!("because {problem}") });
    }
}

/// For a plan with no anchor and nothing that must be covered.
pub fn inputs<'a>(
    setup: &Setup,
    checkouts: &'a Checkouts,
    options: &'a Options,
    listing: &'a Listing,
) -> Inputs<'a> {
    let Checkouts { project, rules, versions, .. } = checkouts;
    let instruments = setup.toolbox.instruments();
    Inputs {
        options,
        project,
        rules,
        versions,
        listing,
        instruments,
        anchor: None,
        must_cover: &[],
    }
}

/// Builds the working tree by itself, and hands it to `work` with its plan and its benchmarks.
pub fn alone<T>(
    options: &Options,
    progress: Progress<'_>,
    work: impl Fn(&Launcher<'_>, Plan, &Listing) -> Result<T>,
) -> Result<T> {
    with_restarts(progress, |without| {
        let setup = Setup::open(options, None)?;
        let pair = Pair::alone(setup.head(&Target::Alone(None))?);
        let checkouts = Checkouts::of_change(&setup, options, &pair, progress)?;
        let products = build::both(&checkouts, without, progress, &|_| Ok(()))?;
        let launcher = Launcher::open(&checkouts, &products, &setup.toolbox, progress)?;
        let listing = listing::of_sides(&launcher, &checkouts.rules, &options.limits)?;
        work(&launcher, plan::make(inputs(&setup, &checkouts, options, &listing))?, &listing)
    })
}

/// Builds both sides. Where base takes head's `bench_files`, it is first asked what it has without
/// them, since a benchmark that those drop or break would otherwise just be gone.
pub fn build(
    setup: &Setup,
    checkouts: &Checkouts,
    options: &Options,
    without: Without,
    progress: Progress<'_>,
) -> Result<(Products, Vec<Listed>)> {
    let mut base_by_itself = Vec::new();
    if let Some(base) = &checkouts.versions.pair.base
        && !checkouts.copied.is_empty()
        && checkouts.rules.lists_late()
    {
        progress(Event::Step {
            verb: "Listing",
            subject: "what base has without head's `bench_files`",
        });
        let list = || {
            let project = Project {
                config: checkouts.rules.configs.base.clone(),
                ..checkouts.project.clone()
            };
            let pair = Pair::alone(Variant { workload: Workload::Own, ..base.clone() });
            let own = Checkouts::of_other(setup, &project, Terms::default(), options, &pair)?;
            let products = build::both(&own, without, &|_| {}, &|_| Ok(()))?;
            let launcher = Launcher::open(&own, &products, &setup.toolbox, &|_| {})?;
            Ok(listing::of_sides(&launcher, &own.rules, &options.limits)?.benchmarks.head)
        };
        // One that works only with head's files had nothing to lose.
        let listed = list().or_else(|problem| build::of_its_own(problem).map(|_| Vec::new()))?;
        base_by_itself = listed.iter().filter(|each| each.is_found).map(Listed::of).collect();
    }
    // A mistake that head alone shows should not have to wait for base's build.
    let list_head = |head: &Products| {
        if !checkouts.rules.lists_late() {
            return Ok(());
        }
        progress(Event::Began(crate::model::Stage::List));
        progress(Event::Step { verb: "Looking for", subject: "head's benchmarks" });
        let launcher = Launcher::open(checkouts, head, &setup.toolbox, &|_| {})?;
        listing::of_sides(&launcher, &checkouts.rules, &options.limits)?
            .ensure_head_runs(options, &checkouts.versions)
    };
    Ok((build::both(checkouts, without, progress, &list_head)?, base_by_itself))
}

/// Finds, for each benchmark whose definition the change edits, one that its sides can run.
pub fn settle_definitions<'a>(
    launcher: &Launcher<'_>,
    benchmarks: impl IntoIterator<Item = &'a mut Planned>,
) -> Result<()> {
    for planned in benchmarks.into_iter().filter(|it| it.role.is_run()) {
        let refusals = definitions::refusals(launcher, planned)?;
        plan::falling_back(planned, refusals);
    }
    Ok(())
}

/// Asks the judge whether anything can be measured on these builds.
pub fn ensure_usable(products: &Products, forgives_base: bool, options: &Options) -> Result<()> {
    if judge::needs_fresh_builds(&products.builds) {
        return Err(stale_build());
    }
    judge::objection_to(&products.builds, forgives_base, options.holds_to_base())
        .map_or(Ok(()), Err)
}
