//! What follows the summary: one section for each benchmark that needs a look, then the caveats.

use super::document::{self, Block, Line, Table, Tone, code, prose, text};
use super::{causes, drift_figures, status, summary, tables};
use crate::diagnostic::some_of;
use crate::model::units::{amount, counted, factor, percent};
use crate::model::{
    BenchmarkResult, Caveat, CaveatKind, Excuse, Explanation, MORE_WORK, Metric, ObligationResult,
    Report, Status,
};

const WHERE: &str = "Where: ";

/// How much a section tells of why its benchmark moved.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Words,
    /// And the source, and the functions of the metric that shows most.
    OneTable,
    Whole,
}

/// Empty for a benchmark about which there is nothing more to say.
pub fn section(benchmark: &BenchmarkResult) -> Vec<Block> {
    section_to(Depth::Whole, benchmark)
}

fn section_to(depth: Depth, benchmark: &BenchmarkResult) -> Vec<Block> {
    let reason = || {
        benchmark.reason.as_deref().map(|reason| {
            code(&benchmark.name)
                .text(format!(" is {}: ", status::of_benchmark(benchmark)))
                .prose(reason)
                .text(".")
        })
    };
    let mut blocks = Vec::new();
    if benchmark.is_an_error() {
        blocks.extend(benchmark.error.iter().flat_map(document::diagnostic));
    }
    if (benchmark.is_an_error() && benchmark.status != Status::Regressed)
        || benchmark.status == Status::Unchanged
        || benchmark.is_unclear_by_noise()
    {
        return blocks;
    }
    blocks.extend(reason().map(Block::Paragraph));
    let leading = benchmark.leading().filter(|(_, result)| result.change.is_some());
    if benchmark.status == Status::Inconclusive {
        let unclear =
            benchmark.gated().filter(|(_, result)| result.status == Some(Status::Inconclusive));
        let explain = |(metric, result): (Metric, _)| {
            let what = match metric.is_figure() && benchmark.name.ends_with(metric.label) {
                true => String::new(),
                false => format!(": {}", metric.label),
            };
            let line = code(&benchmark.name).text(format!(
                "{what} could be on either side of the limit ({}).",
                summary::evidence(metric, result)
            ));
            Block::Labelled("warning", Tone::Warning, line)
        };
        blocks.extend(unclear.map(explain));
    } else if leading.is_some_and(|(_, result)| {
        matches!(result.status, Some(Status::Regressed | Status::Improved))
    }) || benchmark.status == Status::Regressed
    {
        blocks.insert(0, Block::Heading(summary::headline(benchmark)));
        let explanation = benchmark.explanation.as_deref();
        let has_owner = explanation.is_some_and(|it| it.owner.is_some());
        let has_place = has_owner || explanation.is_some_and(|it| it.line.is_some());
        if has_place {
            blocks.push(Block::Paragraph(text(WHERE).then(summary::place(benchmark))));
            blocks.extend(explanation.filter(|_| depth != Depth::Words).and_then(causes::excerpt));
        }
        let mut tables = function_tables(benchmark, depth);
        // A sentence tells of the first function.
        tables.retain(|it| depth == Depth::Whole || !has_place || it.rows.len() > 1);
        // The heading has then said that there is more work.
        let leads_by_instructions = leading.is_some_and(|(it, _)| it == Metric::INSTRUCTIONS);
        let diagnosis = benchmark.diagnosis.as_deref().filter(|it| {
            depth == Depth::Whole || !(it.starts_with(MORE_WORK) && leads_by_instructions)
        });
        let diagnosis = diagnosis.map(prose);
        // A table says as much, unless the function's caller or inlined part is known.
        let adds_to_table =
            explanation.is_some_and(|it| it.caller.is_some() || it.inlined.is_some());
        let is_wanted = has_owner
            && (depth == Depth::Whole
                || adds_to_table
                || (depth == Depth::OneTable && tables.is_empty()));
        let self_cost =
            summary::self_cost(benchmark).filter(|it| is_wanted && Some(it) != diagnosis.as_ref());
        let self_cost = self_cost.map(|line| text("By self cost, ").then(line));
        let remarks = [diagnosis, self_cost, explanation.and_then(amdahl)];
        blocks.extend(remarks.into_iter().flatten().map(Block::Paragraph));
        blocks.extend(tables.into_iter().map(Block::Table));
        let native = native_figures(benchmark).filter(|_| depth == Depth::Whole);
        blocks.extend(native.map(Block::Paragraph));
    }
    blocks
}

/// As [`section`], less what the summary above it has just said.
pub fn section_after(
    summary: &summary::Summary,
    benchmark: &BenchmarkResult,
    is_worst: bool,
    depth: Depth,
) -> Vec<Block> {
    let said = summary.facts.iter().find(|(label, _)| is_worst && *label == "Where");
    let repeats = |block: &Block| match (block, said) {
        (Block::Paragraph(line), Some((_, place))) => {
            place.plain().starts_with(line.plain().trim_start_matches(WHERE))
        }
        _ => false,
    };
    // The opening of a failure gives its reason.
    let is_told = said.is_some()
        && benchmark.reason.as_deref().is_some_and(|it| summary.has_said(&prose(it)));
    let untold = is_told.then(|| BenchmarkResult { reason: None, ..benchmark.clone() });
    section_to(depth, untold.as_ref().unwrap_or(benchmark))
        .into_iter()
        .filter(|block| !repeats(block))
        .collect()
}

fn amdahl(explanation: &Explanation) -> Option<Line> {
    let gain = explanation.speed_up?;
    let own =
        gain.function.map_or("is gone".into(), |own| format!("is now {} as fast", factor(own)));
    let timed =
        gain.timed.map(|timed| format!(", and {} in time", factor(timed))).unwrap_or_default();
    let rest = format!(
        " was {} of the cost and {own}. Amdahl's law predicts {} for the whole; {} was measured{timed}.",
        percent(gain.share),
        factor(gain.predicted),
        factor(gain.measured)
    );
    Some(code(&explanation.function).text(rest))
}

fn function_tables(benchmark: &BenchmarkResult, depth: Depth) -> Vec<Table> {
    let leading = summary::blamed_drift(benchmark).map(drift_figures::metric);
    let leading = leading.or(benchmark.leading().map(|(metric, _)| metric));
    let failed = |metric: Metric| {
        benchmark.metric(metric).is_some_and(|result| result.status == Some(Status::Regressed))
    };
    let unsampled = benchmark.metric(Metric::TIME).is_none_or(|time| time.functions.is_empty());
    let change = |metric: Metric| benchmark.metric(metric).and_then(|it| it.change).unwrap_or(0.0);
    let is_wanted = |&metric: &Metric| match metric {
        _ if Some(metric) == leading => true,
        Metric::TIME => true,
        Metric::INSTRUCTIONS => unsampled || !benchmark.budgets.is_empty(),
        // When instructions failed too, cycles usually repeat their story.
        Metric::CYCLES => failed(metric) && change(metric) > 2.0 * change(Metric::INSTRUCTIONS),
        Metric::SYSTEM_CALLS => failed(Metric::TIME) && change(metric) > 0.05,
        _ => failed(metric),
    };
    let mut metrics: Vec<Metric> = Metric::all().filter(is_wanted).collect();
    if depth != Depth::Whole {
        metrics.sort_by_key(|&metric| Some(metric) != leading);
    }
    // The others list the interpreter's own functions.
    metrics.sort_by_key(|&metric| benchmark.is_interpreted() && metric != Metric::TIME);
    metrics
        .into_iter()
        .filter_map(|metric| tables::functions(metric, benchmark.metric(metric)?))
        .take(match depth {
            Depth::Words => 0,
            Depth::OneTable => 1,
            Depth::Whole => usize::MAX,
        })
        .collect()
}

fn native_figures(benchmark: &BenchmarkResult) -> Option<Line> {
    const SHOWN: [Metric; 9] = [
        Metric::USER_TIME,
        Metric::SYSTEM_TIME,
        Metric::PEAK_MEMORY,
        Metric::PAGE_FAULTS,
        Metric::CONTEXT_SWITCHES,
        Metric::CPU_CYCLES,
        Metric::IPC,
        Metric::CACHE_MISS_RATE,
        Metric::BRANCH_MISS_RATE,
    ];
    let describe = |metric: Metric| {
        let result = benchmark.metric(metric)?;
        Some(format!(
            "{} {} → {}",
            metric.label,
            amount(result.base?, result.unit),
            amount(result.head?, result.unit)
        ))
    };
    let figures: Vec<String> = SHOWN.into_iter().filter_map(describe).collect();
    (!figures.is_empty()).then(|| text(format!("Native runs: {}.", figures.join("; "))))
}

/// About the host or the benchmark's design, so the same on every pull request.
pub fn is_advice(caveat: &Caveat) -> bool {
    use CaveatKind::*;
    [NoPerf, Aslr, NoPreload, CallEdges, StartUp, Noisy, NoSampling, NoSymbols, DebugBuild]
        .contains(&caveat.kind)
}

/// Advice does not, on a benchmark that has passed.
pub fn bears_on_the_verdict(benchmark: &BenchmarkResult, caveat: &Caveat) -> bool {
    let has_passed = benchmark.status > Status::Inconclusive || benchmark.is_unclear_by_noise();
    !(is_advice(caveat) && has_passed)
}

/// A caveat that many benchmarks share is given once. Of theirs, only those that `is_wanted` are.
pub fn caveats(report: &Report, is_wanted: fn(&BenchmarkResult, &Caveat) -> bool) -> Vec<Block> {
    let mut kinds: Vec<Vec<(&str, &Caveat)>> = Vec::new();
    for (name, caveat) in report.benchmarks.iter().flat_map(|benchmark| {
        let wanted = benchmark.caveats.iter().filter(move |caveat| is_wanted(benchmark, caveat));
        wanted.map(|caveat| (benchmark.name.as_str(), caveat))
    }) {
        match kinds.iter_mut().take(100).find(|kind| kind[0].1.kind == caveat.kind) {
            Some(kind) => kind.push((name, caveat)),
            None => kinds.push(vec![(name, caveat)]),
        }
    }
    // The opening has said all of that one.
    let of_run = report.caveats.iter().filter(|caveat| caveat.kind != CaveatKind::UnreadChange);
    let mut blocks: Vec<Block> = unmeasured(report).into_iter().chain(excused(report)).collect();
    blocks.extend(of_run.map(|caveat| document::caveat(Line::default(), caveat)));
    for kind in kinds {
        let (shown, others) = if kind.len() > 3 {
            (&kind[..1], format!(" (likewise {})", counted(kind.len() - 1, "other")))
        } else {
            (&kind[..], String::new())
        };
        blocks.extend(shown.iter().map(|(name, caveat)| {
            document::caveat(code(name).text(format!("{others}: ")), caveat)
        }));
    }
    blocks
}

/// Why benchmarks were left unmeasured, once for each reason.
fn unmeasured(report: &Report) -> Vec<Block> {
    let mut reasons: std::collections::BTreeMap<(bool, &str), Vec<&str>> = Default::default();
    let has_no_section = |each: &&BenchmarkResult| {
        each.error.is_none()
            && (each.status == Status::Unchanged
                || each.is_unclear_by_noise()
                || (each.status == Status::Failed && !each.measured))
    };
    for (benchmark, reason) in report
        .benchmarks
        .iter()
        .filter(has_no_section)
        .filter_map(|each| Some((each, each.reason.as_deref()?)))
    {
        reasons.entry((benchmark.measured, reason)).or_default().push(&benchmark.name);
    }
    let explain = |((is_measured, reason), names): ((bool, &str), Vec<&str>)| {
        let subject = if names.len() == 1 {
            code(names[0]).text(" was")
        } else {
            text(format!("{} were", counted(names.len(), "benchmark")))
        };
        Block::Labelled(
            "note",
            Tone::Plain,
            subject
                .text(if is_measured { " compared on one workload: " } else { " not measured: " })
                .prose(reason)
                .text("."),
        )
    };
    reasons.into_iter().take(10).map(explain).collect()
}

/// Names the checks that were excused, where no row and no caveat does.
fn excused(report: &Report) -> Vec<Block> {
    let note = |excuse: Excuse| {
        let own = report.obligations.iter().filter(|each| each.end.excuse() == Some(excuse));
        let describe = |each: &ObligationResult| match &each.metric {
            Some(metric) if excuse == Excuse::NotMeasurable => {
                format!("{} ({metric})", each.benchmark)
            }
            _ => each.benchmark.clone(),
        };
        let names: std::collections::BTreeSet<String> = own.map(describe).collect();
        let line = text(format!("{}: ", summary::coverage::excuse_in_words(excuse)))
            .prose(&some_of(&names))
            .text(".");
        (!names.is_empty()).then_some(Block::Labelled("note", Tone::Plain, line))
    };
    [Excuse::NotGated, Excuse::Skipped, Excuse::NotMeasurable]
        .into_iter()
        .filter_map(note)
        .collect()
}
