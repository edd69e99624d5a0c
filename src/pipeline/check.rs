//! `check`: build both sides, measure, judge.

use super::assignment::Assignment;
use super::case::Case;
use super::lab::Lab;
use super::plan::{Project, Request};
use super::policy::{self, Definitions};
use super::stage::Stage;
use super::{Progress, blank_report, conclude, count, explain, prebuilt, sample, time, warm_up};
use crate::diagnostic::Result;
use crate::instrument::Toolbox;
use crate::model::{BenchmarkResult, Report, Status, shell_words};
use crate::sys::{descendants, host};
use crate::workspace::Slot;

/// Always gives a report, whatever goes wrong.
pub fn run(request: &Request, progress: Progress<'_>) -> Report {
    let mut report = Report { policy: request.policy, shard: request.shard, ..blank_report() };
    let (mut cases, mut drift) = (Vec::new(), None);
    if let Err(problem) = attempt(request, &mut report, &mut cases, &mut drift, progress) {
        report.errors.push(descendants::ensure_not_interrupted().err().unwrap_or(problem));
    }
    descendants::end_strays();
    let unfinished = cases.into_iter().map(|case| BenchmarkResult {
        reason: Some("the run ended before it was judged".into()),
        ..case.result
    });
    report.benchmarks.extend(unfinished);
    if let Some(drift) = drift {
        drift.judge(request, &mut report, progress);
    }
    report.conclude();
    report
}

/// Leaves in `cases` those that it did not get to.
fn attempt(
    request: &Request,
    report: &mut Report,
    cases: &mut Vec<Case>,
    drift: &mut Option<super::drift::Drift>,
    progress: Progress<'_>,
) -> Result<()> {
    let project = Project::find(request)?;
    let slot = Slot::take(&project.repository)?;
    let toolbox = Toolbox::open(&slot.keeping("tools"))?;
    report.tools = toolbox.versions();
    toolbox.valgrind()?;
    report.caveats.extend(toolbox.caveats(project.config.conditions));

    let mut stage = Stage::check_out(&project, request, slot, report, progress)?;
    let mut assignment = Assignment::make(&stage, request)?;
    assignment.adopt(report, cases);
    *drift = super::drift::Drift::plan(&stage, request, &assignment.acceptances)?;
    if cases.is_empty() {
        return Ok(());
    }
    match &request.prebuilt {
        Some(folder) => prebuilt::load(&mut stage, folder, report)?,
        None => stage.build(request, report, progress)?,
    }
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

    let lab = Lab::open(
        &stage,
        &toolbox,
        progress,
        assignment.risk,
        request.jobs.unwrap_or_else(host::cores),
    )?;
    warm_up::run(&lab, cases)?;
    count::run(&lab, cases)?;
    cases.reverse();
    while let Some(case) = cases.last_mut() {
        for step in [conclude::record_counts, time::run, sample::run, explain::run] {
            if let Some(problem) = case.is_alive().then(|| step(&lab, case).err()).flatten() {
                descendants::ensure_not_interrupted()?;
                case.result.error = Some(
                    problem.during(format_args!("`{}` could not be judged", case.benchmark.name)),
                );
            }
        }
        request
            .profiles
            .iter()
            .filter(|_| case.is_alive())
            .try_for_each(|folder| explain::keep_profiles(case, folder))?;
        let (is_dropped, is_excusable) =
            (case.is_dropped, case.is_redefined && request.definitions == Definitions::Base);
        if let Some(mut result) = cases.pop().map(conclude::result) {
            policy::apply(&mut result, is_dropped, is_excusable, &assignment.acceptances);
            report.benchmarks.push(result);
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
