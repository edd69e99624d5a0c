//! `check`: build both sides, measure, judge.

use std::path::PathBuf;
use std::time::SystemTime;

use super::case::Case;
use super::lab::Lab;
use super::plan::{Project, Selection};
use super::stage::Stage;
use super::{Progress, conclude, count, sample, time, warm_up};
use crate::compare;
use crate::config::BrokenBase;
use crate::diagnostic::{Diagnostic, Result, quoted};
use crate::instrument::Toolbox;
use crate::model::{
    Benchmark, BenchmarkResult, Caveat, Metric, Report, SCHEMA, Side, Status, shell_words, units,
};
use crate::sys::{descendants, host};
use crate::workspace::Slot;

pub use super::plan::Request;

/// Always gives a report, whatever goes wrong.
pub fn run(request: &Request, progress: Progress<'_>) -> Report {
    let mut report = Report {
        schema: SCHEMA,
        started: Some(humantime::format_rfc3339_seconds(SystemTime::now()).to_string()),
        host: Some(host::describe()),
        policy: request.policy,
        ..Report::default()
    };
    let mut cases = Vec::new();
    if let Err(problem) = attempt(request, &mut report, &mut cases, progress) {
        report.errors.push(descendants::ensure_not_interrupted().err().unwrap_or(problem));
    }
    descendants::end_strays();
    for case in cases {
        report.benchmarks.push(BenchmarkResult {
            name: case.benchmark.name,
            reason: Some("the run ended before it was judged".into()),
            ..case.result
        });
    }
    report.conclude();
    report
}

/// Leaves in `cases` those that it did not get to.
fn attempt(
    request: &Request,
    report: &mut Report,
    cases: &mut Vec<Case>,
    progress: Progress<'_>,
) -> Result<()> {
    let project = Project::find(request)?;
    let benchmarks = project.config.benchmarks(&request.limits);
    let names: Vec<&str> = benchmarks.iter().map(|benchmark| benchmark.name.as_str()).collect();
    let selection = Selection::new(&request.filters, &names, request.policy.allow_empty)?;
    let forgives_base = project.config.broken_base == BrokenBase::Warn;
    cases.extend(
        benchmarks
            .iter()
            .filter(|each| selection.includes(&each.name))
            .map(|each| Case::new(each.clone(), forgives_base)),
    );

    let slot = Slot::take(&project.repository)?;
    let toolbox = Toolbox::open(&slot.keeping("tools"))?;
    report.tools = toolbox.versions();
    toolbox.valgrind()?;
    report.caveats.extend(toolbox.caveats(project.config.conditions));

    let mut stage = Stage::check_out(&project, request, slot, report, progress)?;
    let listed_on_base =
        stage.base_config.iter().flat_map(|config| &config.bench).map(|entry| &entry.name.0);
    for name in
        listed_on_base.filter(|name| !names.contains(&name.as_str()) && selection.includes(name))
    {
        report.benchmarks.push(BenchmarkResult {
            name: name.clone(),
            status: Status::Removed,
            reason: Some("only base has it".into()),
            ..BenchmarkResult::default()
        });
    }
    if cases.is_empty() {
        return Ok(());
    }
    stage.build(&project, request, report, progress)?;
    note_compilers(&stage, cases.iter().map(|case| &case.benchmark), report)?;
    for case in cases.iter_mut() {
        case.result.reproduce = Some(reproduction(
            &project,
            request,
            &stage.revisions.base.commit,
            &case.benchmark.name,
        ));
        if !stage.base_is_built {
            case.go_on_without_base(Status::Inconclusive, "base did not build");
        }
    }

    let risk = compare::risk_for(cases.iter().map(|case| &case.benchmark));
    let lab =
        Lab::open(&stage, &toolbox, progress, risk, request.jobs.unwrap_or_else(host::cores))?;
    warm_up::run(&lab, cases)?;
    count::run(&lab, cases)?;
    cases.reverse();
    while let Some(case) = cases.last_mut() {
        let steps: [fn(&Lab<'_>, &mut Case) -> Result<()>; 3] =
            [conclude::record_counts, time::run, sample::run];
        for step in steps {
            if let Some(problem) = case.is_alive().then(|| step(&lab, case).err()).flatten() {
                descendants::ensure_not_interrupted()?;
                case.result.error = Some(Diagnostic::during(
                    problem,
                    format_args!("`{}` could not be judged", case.benchmark.name),
                ));
            }
        }
        report.benchmarks.extend(cases.pop().map(conclude::result));
    }
    Ok(())
}

fn note_compilers<'a>(
    stage: &Stage,
    benchmarks: impl Iterator<Item = &'a Benchmark> + Clone,
    report: &mut Report,
) -> Result<()> {
    let workspace = &stage.workspace;
    let mut shared: Option<Vec<PathBuf>> = None;
    // A program that only one side has says nothing about a difference between them.
    for side in Side::BOTH.into_iter().filter(|&side| side == Side::Head || stage.base_is_built) {
        workspace.slot.show(side)?;
        let programs = benchmarks.clone().filter_map(|benchmark| workspace.program_of(benchmark));
        let programs: std::collections::BTreeSet<PathBuf> = programs
            .filter(|program| shared.as_ref().is_none_or(|shared| shared.contains(program)))
            .collect();
        report.compilers[side] =
            workspace.compilers(side, shared.insert(programs.into_iter().collect()));
    }
    let only = |side: Side, other: Side| {
        quoted(
            report.compilers[side]
                .iter()
                .filter(|compiler| !report.compilers[other].contains(compiler)),
        )
    };
    let (base, head) = (only(Side::Base, Side::Head), only(Side::Head, Side::Base));
    if !report.compilers.base.is_empty()
        && !report.compilers.head.is_empty()
        && report.compilers.base != report.compilers.head
    {
        let or_nothing =
            |list: String| if list.is_empty() { "nothing else".to_owned() } else { list };
        let message = format!(
            "the two sides use different compilers: {} on base, {} on head",
            or_nothing(base),
            or_nothing(head)
        );
        report.caveats.insert(
            0,
            Caveat::new("different-compilers", message)
                .remedy("to compare the code alone, set `toolchain = \"head\"`"),
        );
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
    for (&metric, limit) in &request.limits.0 {
        let key =
            if metric == Metric::INSTRUCTIONS { String::new() } else { format!("{}=", metric.key) };
        words.extend([
            "--threshold".into(),
            format!("{key}{}", limit.map_or("off".into(), units::limit)),
        ]);
    }
    words.extend(request.build.iter().flat_map(|build| ["--build".into(), build.clone()]));
    if request.program.is_empty() {
        words.push(if name.starts_with('-') { format!("?{}", &name[1..]) } else { name.into() });
    } else {
        words.extend(["--".into()].into_iter().chain(request.program.iter().cloned()));
    }
    match project.folder.to_string_lossy() {
        root if root.is_empty() => shell_words(words),
        folder => format!("cd {} && {}", shell_words([folder]), shell_words(words)),
    }
}
