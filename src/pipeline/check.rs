//! One check: plan, gather, judge, explain. `record` and `bisect` make one for each commit.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::other_pairs::{self, OtherPairs};
use super::stopwatch::Stopwatch;
use super::{anchor, blank_report, explanation, sides};
use crate::build::checkouts::Checkouts;
use crate::build::prebuilt;
use crate::build::setup::Setup;
use crate::build::sides::{Without, of_its_own};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::gather::launcher::Launcher;
use crate::gather::{self, HostRunner, listing};
use crate::judge;
use crate::lang::file_kinds;
use crate::model::{CHANGE, Event, Evidence, Plan, PlanView, Progress, Report, Side, Stage};
use crate::plan::{self, Inputs, Listing, Options, Target};
use crate::sys::{descendants, disk, files};

/// Always gives a report, whatever goes wrong.
pub fn run(options: &Options, target: &Target, progress: Progress<'_>) -> Report {
    run_with_interim(options, target, progress, None)
}

/// Is given, now and then, the report that would stand if the run were interrupted.
pub type Interim<'a> = Option<&'a dyn Fn(Report)>;

pub fn run_with_interim(
    options: &Options,
    target: &Target,
    progress: Progress<'_>,
    interim: Interim<'_>,
) -> Report {
    let stopwatch = Stopwatch::start();
    let report =
        untimed(options, target, &|event| (stopwatch.note(event), progress(event)).1, interim);
    Report { seconds: stopwatch.stop(), ..report }
}

fn untimed(
    options: &Options,
    target: &Target,
    progress: Progress<'_>,
    interim: Interim<'_>,
) -> Report {
    let (known, outcome) = attempts(options, target, true, progress, interim);
    let stopped = match outcome {
        Ok(Some(report)) => return report,
        Ok(None) => None,
        Err(problem) => Some(descendants::ensure_not_interrupted().err().unwrap_or(problem)),
    };
    match (known.plan, stopped) {
        (Some(plan), stopped) => {
            judge::judge(&plan, &Evidence { stopped, ..known.evidence }, known.header)
        }
        (None, stopped) => judge::unplanned(known.header, stopped.unwrap_or_default()),
    }
}

/// For a command that goes on to other commits: an error if the report tells nothing about this one.
pub fn ensure_not_cut_short(report: &Report) -> Result<()> {
    descendants::ensure_not_interrupted()?;
    disk::ensure_none_was_full()?;
    report.errors.iter().find(|it| it.kind == ErrorKind::DiskFull).cloned().map_or(Ok(()), Err)
}

/// What [`run`] would set out to show. It builds only if names depend on that.
pub fn plan(options: &Options, target: &Target, progress: Progress<'_>) -> Result<PlanView> {
    let (known, outcome) = attempts(options, target, false, progress, None);
    let plan = outcome.and(known.plan.ok_or_else(|| Diagnostic::new("there is no plan")))?;
    Ok(PlanView::of(&plan, &known.header.caveats))
}

/// All that a check has learnt, however far it got.
struct Known {
    /// What tells of the host and the commits.
    header: Report,
    plan: Option<Plan>,
    evidence: Evidence,
}

fn attempts(
    options: &Options,
    target: &Target,
    measures: bool,
    progress: Progress<'_>,
    interim: Interim<'_>,
) -> (Known, Result<Option<Report>>) {
    let (options, started) = (&prebuilt::with_its_flags(options), Instant::now());
    let nothing = || Known {
        header: Report { policy: options.policy, shard: options.shard, ..blank_report() },
        plan: None,
        evidence: Evidence::default(),
    };
    let mut known = nothing();
    let outcome = sides::with_restarts(progress, |without| {
        known = nothing();
        interim.inspect(|tell| {
            tell(judge::unplanned(known.header.clone(), descendants::interruption()))
        });
        let setup = Setup::open(options, Some(started))?;
        let checkouts = known.check_out(&setup, options, target, progress)?;
        known.attempt((&setup, &checkouts), options, (without, measures), (progress, interim))
    });
    (known, outcome)
}

impl Known {
    fn check_out(
        &mut self,
        setup: &Setup,
        options: &Options,
        target: &Target,
        progress: Progress<'_>,
    ) -> Result<Checkouts> {
        let (header, repository) = (&mut self.header, &setup.start.repository);
        header.tools = setup.toolbox.versions();
        setup.toolbox.valgrind()?;
        header.caveats = setup.toolbox.caveats(setup.start.project.config.conditions);
        options.profiles.as_deref().map(files::create_folder).transpose()?;
        let head = setup.head(target)?;
        header.head = Some(head.revision.clone());
        header.proposed = repository.parents(&head.revision.commit).into_iter().nth(1);
        let pair = setup.pair(target, head, progress)?;
        header.base = pair.base_revision().cloned();
        let checkouts = Checkouts::of_change(setup, options, &pair, progress)?;
        header.dirty = checkouts.workspace.checkouts.head.dirty;
        header.caveats.extend(checkouts.caveats.iter().cloned());
        Ok(checkouts)
    }

    /// `None` if there is nothing to measure.
    fn attempt(
        &mut self,
        (setup, checkouts): (&Setup, &Checkouts),
        options: &Options,
        (without, measures): (Without, bool),
        (progress, interim): (Progress<'_>, Interim<'_>),
    ) -> Result<Option<Report>> {
        let (anchor, must_cover) =
            (anchor::find(setup, checkouts, options)?, must_cover(checkouts)?);
        let make_plan = |listing: &Listing| {
            let inputs = sides::inputs(setup, checkouts, options, listing);
            plan::make(Inputs { anchor: anchor.as_ref(), must_cover: &must_cover, ..inputs })
        };
        // Where the names are known, a bad filter or an empty shard costs no build.
        if !checkouts.rules.lists_late() {
            let plan = self
                .plan
                .insert(make_plan(&Listing::of_configs(&checkouts.rules, &options.limits))?);
            let has_work = plan.benchmarks.iter().any(|each| each.role.is_run())
                || !plan.must_cover.is_empty();
            if !measures || !has_work {
                return Ok(None);
            }
        }
        progress(Event::Began(Stage::Build));
        let (products, base_by_itself) = match &options.prebuilt {
            Some(folder) => prebuilt::load(checkouts, folder)?,
            None => sides::build(setup, checkouts, options, without, progress)?,
        };
        self.evidence.pairs.entry(CHANGE).or_default().builds = products.builds.clone();
        sides::ensure_usable(&products, checkouts.rules.forgives_base, options)?;
        let launcher = Launcher::open(checkouts, &products, &setup.toolbox, progress)?;
        let plan = match &mut self.plan {
            Some(plan) => plan,
            none => {
                let listing = listing::of_sides(&launcher, &checkouts.rules, &options.limits)?;
                none.insert(make_plan(&Listing { base_by_itself, ..listing })?)
            }
        };
        if !measures {
            return Ok(None);
        }
        sides::settle_definitions(&launcher, &mut plan.benchmarks)?;
        let mut runner = HostRunner::new(&launcher, plan, &plan.benchmarks, options.jobs);
        let kept = Default::default();
        let mut others =
            OtherPairs { setup, change: checkouts, plan, options, without, progress, kept };
        let so_far = |evidence: &Evidence| {
            let Some(tell) = interim else { return };
            let stopped = Some(descendants::interruption());
            tell(judge::judge(plan, &Evidence { stopped, ..evidence.clone() }, self.header.clone()))
        };
        self.evidence =
            gather::gather(plan, products.builds.clone(), &mut runner, &mut others, &so_far);
        self.evidence
            .stopped
            .clone()
            .filter(|problem| !problem.ends_run())
            .map(of_its_own)
            .transpose()?;
        progress(Event::Began(Stage::Explain));
        let report = judge::judge(plan, &self.evidence, self.header.clone());
        interim.inspect(|tell| tell(report.clone()));
        let (evidence, profiles) = (&self.evidence, options.profiles.as_deref());
        let mut report = explanation::add(&mut runner, (evidence, CHANGE), report, profiles);
        for (pair, (checkouts, products)) in &others.kept {
            // Losing an explanation changes no verdict.
            let Ok(launcher) = Launcher::open(checkouts, products, &setup.toolbox, progress) else {
                continue;
            };
            let benchmarks = other_pairs::as_listed(plan, &evidence.pairs[pair].counterparts);
            let mut runner = HostRunner::new(&launcher, plan, &benchmarks, options.jobs);
            report = explanation::add(&mut runner, (evidence, *pair), report, profiles);
        }
        // Tidying up takes a while in a large repository.
        interim.inspect(|tell| tell(report.clone()));
        Ok(Some(report))
    }
}

/// The changed code that a benchmark must run.
fn must_cover(Checkouts { workspace, rules, versions, .. }: &Checkouts) -> Result<Vec<PathBuf>> {
    if !versions.pair.is_a_change() {
        return Ok(Vec::new());
    }
    let patterns = Vec::from_iter(rules.governing.must_cover.iter().map(|it| &*it.0));
    let mut files = workspace.changed_under(&patterns, "must_cover")?;
    let read = |path: &Path| workspace.source(Side::Head, path);
    files.retain(|it| {
        versions.changed.get(it).is_some_and(|is_on| is_on.head)
            && file_kinds::may_be_code(it, &read)
    });
    Ok(files)
}
