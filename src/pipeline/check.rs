//! `check`: build both sides, measure, judge.

use std::time::Instant;

use super::assignment::Assignment;
use super::case::Case;
use super::drift::Drift;
use super::lab::Lab;
use super::plan::{Project, Request};
use super::policy::{self, Definitions};
use super::stage::Stage;
use super::{
    Progress, blank_report, conclude, count, discover, explain, prebuilt, sameness, sample, time,
    warm_up,
};
use crate::diagnostic::{Diagnostic, Result};
use crate::instrument::Toolbox;
use crate::model::units::counted;
use crate::model::{BenchmarkResult, Policy, Report, Status, shell_words};
use crate::sys::descendants;
use crate::workspace::Slot;

/// So many benchmarks are taken to their verdicts before the next are begun, which bounds memory.
const WAVE: usize = 64;
/// Under a deadline, less is lost with smaller ones.
const WAVE_UNDER_DEADLINE: usize = 8;

/// Always gives a report, whatever goes wrong.
pub fn run(request: &Request, progress: Progress<'_>) -> Report {
    let mut report = Report { policy: request.policy, shard: request.shard, ..blank_report() };
    let (mut cases, mut drift) = (Vec::new(), None);
    let started = request.started.unwrap_or_else(Instant::now);
    let outcome = attempt(request, &mut report, &mut cases, &mut drift, progress);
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
        drift.judge(&Request { started: Some(started), ..request.clone() }, &mut report, progress);
    }
    report.conclude();
    report
}

/// Leaves in `cases` those that it did not get to.
fn attempt(
    request: &Request,
    report: &mut Report,
    cases: &mut Vec<Case>,
    drift: &mut Option<Drift>,
    progress: Progress<'_>,
) -> Result<()> {
    let project = Project::find(request)?;
    let deadline = request.deadline.or(project.config.deadline.as_ref().map(|span| span.0));
    descendants::set_deadline(
        deadline.map(|length| request.started.unwrap_or_else(Instant::now) + length),
    );
    let slot = Slot::take(&project.repository)?;
    let toolbox = Toolbox::open(&slot.keeping("tools"))?;
    report.tools = toolbox.versions();
    toolbox.valgrind()?;
    report.caveats.extend(toolbox.caveats(project.config.conditions));

    let mut stage = Stage::check_out(&project, request, slot, report, progress)?;
    // Where the names are known, a bad filter or an empty shard costs no build.
    let mut early = (!stage.lists_late())
        .then(|| Assignment::make(&stage, &stage.benchmarks(&request.limits), request))
        .transpose()?;
    if let Some(assignment) = &mut early {
        assignment.adopt(report, cases);
        *drift = Drift::plan(&stage, request, &assignment.acceptances)?;
        if cases.is_empty() {
            return Ok(());
        }
    }
    match &request.prebuilt {
        Some(folder) => prebuilt::load(&mut stage, folder, report)?,
        None => stage.build(request, report, progress)?,
    }
    let mut lab = Lab::open(&stage, &toolbox, request, progress)?;
    let mut assignment = early.map_or_else(
        || {
            let listed = discover::benchmarks(&lab, request, report)?;
            // A filter may be for a target whose failure has just been reported.
            let policy = Policy {
                allow_empty: request.policy.allow_empty || !report.errors.is_empty(),
                ..request.policy
            };
            Assignment::make(&stage, &listed, &Request { policy, ..request.clone() })
        },
        Ok,
    )?;
    assignment.adopt(report, cases);
    if stage.lists_late() {
        *drift = Drift::plan(&stage, request, &assignment.acceptances)?;
    }
    lab.risk = assignment.risk;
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
        let outcome = measure(&lab, &mut cases[..size], request);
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
            policy::apply(&mut result, is_dropped, is_excusable, &assignment.acceptances);
            report.benchmarks.push(result);
        }
        outcome?;
    }
    Ok(())
}

fn measure(lab: &Lab<'_>, cases: &mut [Case], request: &Request) -> Result<()> {
    let record_counts = |case: &mut Case| {
        if case.is_identical { Ok(()) } else { conclude::record_counts(lab, case) }
    };
    warm_up::run(lab, cases)?;
    sameness::weigh(lab, cases)?;
    count::run(lab, cases)?;
    each(cases, record_counts)?;
    time::run(lab, cases)?;
    // The screen's benchmarks that turn out to have moved now get their Callgrind run.
    let late: Vec<String> = cases
        .iter()
        .filter(|case| case.is_screened && case.has_moved())
        .map(|case| case.benchmark.name.clone())
        .collect();
    count::run(lab, cases)?;
    each(
        cases,
        |case| if late.contains(&case.benchmark.name) { record_counts(case) } else { Ok(()) },
    )?;
    each(cases, |case| {
        sample::run(lab, case)
            .and_then(|()| if case.is_alive() { explain::run(lab, case) } else { Ok(()) })
    })?;
    for (folder, case) in request.profiles.iter().flat_map(|folder| {
        cases.iter().filter(|case| case.is_alive()).map(move |case| (folder, case))
    }) {
        explain::keep_profiles(case, folder)?;
    }
    Ok(())
}

/// A step that fails for one benchmark does not stop the others.
fn each(cases: &mut [Case], step: impl Fn(&mut Case) -> Result<()>) -> Result<()> {
    for case in cases.iter_mut().filter(|case| case.is_alive()) {
        if let Err(problem) = step(case) {
            descendants::ensure_not_interrupted()?;
            case.result.error =
                Some(problem.during(format_args!("`{}` could not be judged", case.benchmark.name)));
        }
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
