//! `check`: build both sides, measure, judge.

use std::time::Instant;

use super::assignment::Assignment;
use super::drift::Drift;
use super::measure::{self, Case, Lab, conclude};
use super::plan::{Project, Request};
use super::policy::{self, Acceptance, Definitions};
use super::stage::Stage;
use super::{Progress, blank_report, discover, prebuilt};
use crate::diagnostic::{Diagnostic, Result};
use crate::instrument::Toolbox;
use crate::model::units::counted;
use crate::model::{Benchmark, BenchmarkResult, Report, Sides, Status, shell_words};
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
    let mut pending = Pending::default();
    let outcome = attempt(request, &mut report, &mut pending, progress);
    let Pending { cases, drift, .. } = pending;
    let problem =
        outcome.err().map(|problem| descendants::ensure_not_interrupted().err().unwrap_or(problem));
    let is_late = problem.is_some() && descendants::is_past_deadline();
    descendants::set_deadline(None);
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
        self.drift = Drift::plan(stage, request, &self.acceptances)?;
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
        case.result.reproduce = Some(reproduction(
            &project,
            request,
            &stage.revisions.base.commit,
            &case.benchmark.name,
        ));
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

/// A command, for the repository's root, that repeats one benchmark's comparison.
fn reproduction(project: &Project, request: &Request, base: &str, name: &str) -> String {
    let mut words: Vec<String> =
        ["perfgate", "check", "--baseline", base.get(..12).unwrap_or(base)]
            .map(String::from)
            .into();
    if request.config.is_some() {
        words.extend(["--config".into(), project.file_name.display().to_string()]);
    }
    words.extend(request.limits.as_flags());
    words.extend(request.build.iter().flat_map(|build| ["--build".into(), build.clone()]));
    if request.program.is_empty() {
        // As a glob, so that it is not taken for a flag.
        words.push(name.strip_prefix('-').map_or(name.into(), |rest| format!("?{rest}")));
    } else {
        words.extend(["--".into()].into_iter().chain(request.program.iter().cloned()));
    }
    match project.folder.to_string_lossy() {
        root if root.is_empty() => shell_words(words),
        folder => format!("cd {} && {}", shell_words([folder]), shell_words(words)),
    }
}
