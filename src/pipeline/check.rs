//! `check`: build both sides, measure, judge.

use std::time::Instant;

use super::assignment::Assignment;
use super::drift::Drift;
use super::measure::{self, Case, Lab, conclude};
use super::plan::{Project, Request};
use super::policy::{self, Acceptance, Definitions};
use super::stage::{STALE_BUILD, Stage};
use super::{Event, Progress, blank_report, discover, prebuilt};
use crate::diagnostic::{Diagnostic, Result};
use crate::instrument::Toolbox;
use crate::model::units::counted;
use crate::model::{Benchmark, BenchmarkResult, Report, Side, Sides, Status};
use crate::sys::descendants;
use crate::workspace::Slot;

/// So many benchmarks are taken to their verdicts before the next are begun, which bounds memory.
const WAVE: usize = 64;
/// Under a deadline, less is lost with smaller ones.
const WAVE_UNDER_DEADLINE: usize = 8;

/// Always gives a report, whatever goes wrong.
pub fn run(request: &Request, progress: Progress<'_>) -> Report {
    let mut report = Report { policy: request.policy, shard: request.shard, ..blank_report() };
    let request = &Request { started: request.started.or(Some(Instant::now())), ..request.clone() };
    let (mut pending, outer_deadline) = (Pending::default(), descendants::deadline());
    let outcome = attempt(request, &mut report, &mut pending, progress);
    if outcome.as_ref().is_err_and(|problem| problem.message == STALE_BUILD) {
        progress(Event::Step { verb: "Restarting", subject: &format!("because {STALE_BUILD}") });
        descendants::set_deadline(outer_deadline);
        return run(&Request { builds_afresh: true, ..request.clone() }, progress);
    }
    let Pending { cases, drift, .. } = pending;
    let problem =
        outcome.err().map(|problem| descendants::ensure_not_interrupted().err().unwrap_or(problem));
    let is_late = problem.is_some() && descendants::is_past_deadline();
    descendants::end_strays();
    report.errors.extend(problem.map(|problem| match cases.len() {
        left @ 1.. if is_late => Diagnostic {
            message: format!("{problem}, with {} left unmeasured", counted(left, "benchmark")),
            ..problem
        },
        _ => problem,
    }));
    let reason =
        if is_late { "the deadline came first" } else { "the run ended before it was judged" };
    report.benchmarks.extend(cases.into_iter().map(|case| BenchmarkResult {
        reason: Some(reason.into()),
        measured: false,
        ..case.result
    }));
    if let Some(drift) = drift {
        drift.judge(request, &mut report, progress);
    }
    descendants::set_deadline(outer_deadline);
    report.conclude();
    report
}

/// What a run has yet to judge.
#[derive(Default)]
struct Pending {
    cases: Vec<Case>,
    drift: Option<Drift>,
    risk: f64,
    acceptances: Vec<Acceptance>,
}

impl Pending {
    /// Takes on this run's part of `listed`, and reports what needs no measuring.
    fn assign(
        &mut self,
        stage: &Stage,
        listed: &Sides<Vec<Benchmark>>,
        request: &Request,
        report: &mut Report,
    ) -> Result<()> {
        // A filter may be for a target whose failure has just been reported.
        let may_be_empty = request.policy.allow_empty || !report.errors.is_empty();
        let assignment = Assignment::make(stage, listed, request, may_be_empty)?;
        if let Some(shard) = &mut report.shard {
            shard.benchmarks = Some(assignment.total);
        }
        report.caveats.extend(assignment.caveats);
        report.benchmarks.extend(assignment.removed);
        (self.cases, self.risk, self.acceptances) =
            (assignment.cases, assignment.risk, assignment.acceptances);
        self.drift = Drift::plan(stage, request, &self.cases, &self.acceptances)?;
        Ok(())
    }
}

fn attempt(
    request: &Request,
    report: &mut Report,
    pending: &mut Pending,
    progress: Progress<'_>,
) -> Result<()> {
    let project = Project::find(request)?;
    let deadline = request.deadline.or(project.config.deadline.as_ref().map(|span| span.0));
    descendants::set_deadline(request.started.zip(deadline).map(|(start, length)| start + length));
    let slot = Slot::take(&project.repository)?;
    let toolbox = Toolbox::open(&slot.keeping("tools"))?;
    report.tools = toolbox.versions();
    toolbox.valgrind()?;
    report.caveats.extend(toolbox.caveats(project.config.conditions));

    let mut stage = Stage::check_out(&project, request, slot, report, progress)?;
    // Where the names are known, a bad filter or an empty shard costs no build.
    if !stage.lists_late() {
        pending.assign(&stage, &stage.benchmarks(&request.limits), request, report)?;
        if pending.cases.is_empty() {
            return Ok(());
        }
    }
    match &request.prebuilt {
        Some(folder) => prebuilt::load(&mut stage, folder, report)?,
        None => stage.build(request, report, progress)?,
    }
    if report.caveats.iter().any(|caveat| caveat.kind == "different-compilers") {
        Side::BOTH.into_iter().try_for_each(|side| stage.doubt_build(side))?;
    }
    let mut lab = Lab::open(&stage, &toolbox, request, progress)?;
    if stage.lists_late() {
        pending.assign(&stage, &discover::benchmarks(&lab, request, report)?, request, report)?;
    }
    let Pending { cases, risk, acceptances, .. } = pending;
    lab.risk = *risk;
    report.caveats.extend(policy::changed_sources(
        &stage,
        &cases.iter().map(|case| &case.benchmark).collect::<Vec<_>>(),
    ));
    for case in cases.iter_mut() {
        let (name, base) = (&case.benchmark.name, &stage.revisions.base.commit);
        case.result.reproduce = Some(match &request.head {
            Some(head) => stage.commands.bisect(name, base, Some(head), &request.limits),
            None => stage.commands.check(name, base, &request.limits),
        });
        case.forgives_base = stage.forgives_base;
        if request.head_only {
            case.go_on_without_base(Status::New, "it was measured by itself");
        } else if !stage.base_is_built {
            case.go_on_without_base(Status::Inconclusive, "base did not build");
        }
    }

    while !cases.is_empty() {
        let size = cases.len().min(if deadline.is_some() { WAVE_UNDER_DEADLINE } else { WAVE });
        let outcome = measure::run(&lab, &mut cases[..size], request.profiles.as_deref());
        // A proven regression stands, however the run ends.
        let is_judged = |case: &mut Case| {
            outcome.is_ok()
                || case.has_regressed()
                || case.is_timed
                || (case.is_identical && case.benchmark.budgets.is_empty())
        };
        for case in cases.extract_if(..size, is_judged) {
            let (is_dropped, is_excusable) =
                (case.is_dropped, case.is_redefined && request.definitions == Definitions::Base);
            let mut result = conclude::result(case);
            policy::apply(&mut result, is_dropped, is_excusable, acceptances);
            report.benchmarks.push(result);
        }
        outcome?;
    }
    Ok(())
}
