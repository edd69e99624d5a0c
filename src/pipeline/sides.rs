//! The steps from a project to its built sides, which every command that runs a benchmark shares.

use crate::build::checkouts::Checkouts;
use crate::build::setup::Setup;
use crate::build::sides::{self as build, Products};
use crate::diagnostic::{ErrorKind, Result};
use crate::gather::launcher::Launcher;
use crate::gather::{listing, stale_build};
use crate::judge;
use crate::model::{Event, Progress, Revision, Sides};
use crate::plan::{Listed, Listing, Options, Project};
use crate::sys::descendants;

/// Starts again, without the cache's builds or without tracing them, where `attempt` ends in the need.
pub fn with_restarts<T>(
    options: &Options,
    progress: Progress<'_>,
    mut attempt: impl FnMut(&Options) -> Result<T>,
) -> Result<T> {
    let mut options = options.clone();
    loop {
        let outcome = attempt(&options);
        descendants::end_strays();
        let Err(problem) = &outcome else { return outcome };
        let remedy = match problem.kind {
            ErrorKind::StaleBuild => &mut options.builds_afresh,
            ErrorKind::UnwatchableBuild => &mut options.builds_unwatched,
            _ => return outcome,
        };
        if std::mem::replace(remedy, true) {
            return outcome;
        }
        progress(Event::Step { verb: "Restarting", subject: &format!("because {problem}") });
    }
}

/// Builds one commit, or the working tree, by itself, and hands it to `work` with its benchmarks.
pub fn alone<T>(
    setup: &Setup,
    project: &Project,
    options: &Options,
    progress: Progress<'_>,
    work: impl FnOnce(&Checkouts, &Launcher<'_>, Listing) -> Result<T>,
) -> Result<T> {
    let revisions = Sides { base: Revision::default(), head: setup.head(options)? };
    let checkouts = Checkouts::make(setup, project, options, revisions, progress)?;
    let products = build::both(&checkouts, options, progress)?;
    let launcher = Launcher::open(&checkouts, &products, &setup.toolbox, progress)?;
    work(&checkouts, &launcher, listing::of_sides(&launcher, &checkouts.rules, &options.limits)?)
}

/// Builds both sides. Where base takes head's `bench_files`, it is first asked what it has without
/// them, since a benchmark that those drop or break would otherwise just be gone.
pub fn build(
    setup: &Setup,
    mut checkouts: Checkouts,
    options: &Options,
    progress: Progress<'_>,
) -> Result<(Checkouts, Products, Vec<Listed>)> {
    let mut base_by_itself = Vec::new();
    if !checkouts.copied.is_empty() && checkouts.rules.lists_late() && options.terms.is_none() {
        let revisions = checkouts.versions.revisions.clone();
        let project =
            Project { config: checkouts.rules.configs.base.clone(), ..checkouts.project.clone() };
        let by_itself = Options {
            head: Some(revisions.base.commit.clone()),
            head_only: true,
            ..options.nested()
        };
        progress(Event::Step {
            verb: "Listing",
            subject: "what base has without head's `bench_files`",
        });
        let listed = alone(setup, &project, &by_itself, &|_| {}, |_, _, listing| {
            Ok(listing.benchmarks.head)
        });
        // One that works only with head's files had nothing to lose.
        let listed = listed.or_else(|problem| build::of_its_own(problem).map(|_| Vec::new()))?;
        base_by_itself = listed.iter().filter(|each| each.is_found).map(Listed::of).collect();
        checkouts = Checkouts::make(setup, &setup.start.project, options, revisions, &|_| {})?;
    }
    let products = build::both(&checkouts, options, progress)?;
    Ok((checkouts, products, base_by_itself))
}

/// Asks the judge whether anything can be measured on these builds.
pub fn ensure_usable(checkouts: &Checkouts, products: &Products, options: &Options) -> Result<()> {
    if judge::needs_fresh_builds(&products.builds) {
        return Err(stale_build());
    }
    judge::objection_to(&products.builds, checkouts.rules.forgives_base, options.holds_to_base())
        .map_or(Ok(()), Err)
}
