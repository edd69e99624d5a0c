//! Where to look.

use super::cause::{Cause, cause};
use crate::model::units::{amount, signed};
use crate::model::{
    BenchmarkResult, Effect, EffectKind, Explanation, FunctionChange, Growth, Metric, MetricResult,
    SourceLine, Unit,
};
use crate::report::document::{Line, code, prose, text};
use crate::report::drift_figures;

/// The project's own function, what happened there, and which line did it.
pub fn place(benchmark: &BenchmarkResult) -> Line {
    let lead = || own_function(benchmark).or_else(|| self_cost(benchmark));
    let lead = match cause(benchmark) {
        Cause::Metric(..) => lead(),
        Cause::Budget(budget) => {
            Some(text("in the functions that match ").code(&budget.pattern).text("."))
        }
        Cause::Drift(_) => lead().map(|lead| text("in this change, ").then(lead)),
        Cause::Unknown => None,
    };
    let lines = benchmark.explanation.as_deref().map(culprit).unwrap_or_default();
    lead.unwrap_or_else(|| text("unknown.")).then(lines)
}

fn own_function(benchmark: &BenchmarkResult) -> Option<Line> {
    let explanation = benchmark.explanation.as_ref()?;
    Some(what_happened(code(explanation.owner.as_ref()?), explanation.effect.as_ref()?).text("."))
}

fn what_happened(owner: Line, effect: &Effect) -> Line {
    let callee = || code(as_written(effect.callee.as_deref().unwrap_or_default()));
    let count = |calls: u64| amount(calls as f64, Unit::Count);
    let how_often = match effect.calls {
        Some(calls) if effect.kind == EffectKind::Allocates => {
            match calls.head.saturating_sub(calls.base) {
                1 => " (once more)".into(),
                more => format!(" ({} more times)", count(more)),
            }
        }
        Some(calls) if effect.kind == EffectKind::Kernel => {
            format!(" (system calls {} → {})", count(calls.base), count(calls.head))
        }
        Some(calls) if calls.base == 0 => format!(" ({})", times(calls.head as f64)),
        Some(calls) => format!(" ({} → {})", count(calls.base), count(calls.head)),
        None => String::new(),
    };
    match effect.kind {
        EffectKind::Allocates => owner.text(" allocates more").text(how_often),
        EffectKind::ReallocCopies => text("in ")
            .then(owner)
            .text(", ")
            .code("realloc")
            .text(" now copies a block that it grew in place"),
        EffectKind::NotInlined => callee()
            .text(" is no longer inlined into ")
            .then(owner)
            .text(", which now calls it")
            .text(how_often),
        EffectKind::NewCalls => owner.text(" now calls ").then(callee()).text(how_often),
        EffectKind::MoreCalls => {
            owner.text(" calls ").then(callee()).text(" more often").text(how_often)
        }
        EffectKind::CostlierCalls => owner.text(" spends more in ").then(callee()),
        EffectKind::Waits => owner.text(" waits longer, in sleeps, locks or I/O"),
        EffectKind::Kernel => owner.text(" spends longer in the kernel").text(how_often),
        EffectKind::CacheMisses => owner.text(" misses the cache more often"),
        EffectKind::BranchMisses => owner.text(" has more mispredicted branches"),
        EffectKind::SlowerInstructions => owner.text(" takes longer over as many instructions"),
        EffectKind::MoreMemory => owner.text(" needs more memory"),
        EffectKind::MoreWork => owner.text(" does more work"),
    }
}

fn times(calls: f64) -> String {
    if calls == 1.0 { "once".into() } else { format!("{} times", amount(calls, Unit::Count)) }
}

/// `strlen` for `__strlen_avx2`, the variant that the C library picked for the processor.
fn as_written(function: &str) -> &str {
    let parts = function.strip_prefix("__").and_then(|rest| rest.split_once('_'));
    let is_routine =
        |name: &&str| ["mem", "str", "stp", "wcs"].iter().any(|it| name.starts_with(it));
    parts.map(|(name, _)| name).filter(is_routine).unwrap_or(function)
}

/// The function whose self cost rose most, whoever's it is.
pub fn self_cost(benchmark: &BenchmarkResult) -> Option<Line> {
    let metric = match cause(benchmark) {
        _ if benchmark.is_interpreted() => Metric::TIME,
        Cause::Metric(metric, _) => metric,
        Cause::Drift(drift) => drift_figures::metric(drift),
        Cause::Budget(_) | Cause::Unknown => return None,
    };
    Some(top_function(benchmark, metric, benchmark.metric(metric)?))
}

fn top_function(benchmark: &BenchmarkResult, metric: Metric, result: &MetricResult) -> Line {
    let Some(top) = result.real_increase(metric) else {
        let unknown = match result.functions.is_empty() && result.remainder.is_none() {
            true if benchmark.error.is_some() => "unknown, since a later run did not finish.",
            true => "it was not profiled by function.",
            false => "no function stands out.",
        };
        return benchmark.diagnosis.as_deref().map_or_else(|| text(unknown), prose);
    };
    // Sampled runs are not the timed ones, so their table has a total of its own.
    let rows = result
        .functions
        .iter()
        .map(|it| it.delta)
        .chain(result.remainder.iter().map(|it| it.delta));
    let whole = if metric == Metric::TIME { rows.sum() } else { result.delta() };
    let increase = if metric == Metric::TIME { "increase in sampled time" } else { "increase" };
    let opening = match top.delta / whole {
        share if share >= 0.995 => text(format!("all of the {increase} is in ")),
        share if share >= 0.3 => text(format!("{:.0}% of the {increase} is in ", share * 100.0)),
        _ => text("the increase is spread out; its largest part is in "),
    };
    let growth = growth(top, result.unit).map(|growth| format!("; {growth}")).unwrap_or_default();
    let explanation =
        benchmark.explanation.as_ref().filter(|explanation| explanation.function == top.name);
    let aside = |words: &str, name: Option<&String>| {
        name.map(|name| text(words).code(name)).unwrap_or_default()
    };
    let inlined = aside(
        ", mostly in the inlined ",
        explanation.and_then(|explanation| explanation.inlined.as_ref()),
    );
    let caller =
        aside(", reached from ", explanation.and_then(|explanation| explanation.caller.as_ref()));
    opening
        .code(&top.name)
        .text(format!(" ({}{growth})", signed(top.delta, result.unit)))
        .then(inlined)
        .then(caller)
        .text(".")
}

/// "called more often, 1,200 → 9,600"
pub fn growth(row: &FunctionChange, unit: Unit) -> Option<String> {
    let calls = row.calls?.map(|&calls| calls as f64);
    let count = |calls: f64| amount(calls, Unit::Count);
    Some(match row.growth? {
        Growth::NewlyCalled => format!("newly called, {}", times(calls.head)),
        Growth::MoreCalls => {
            format!("called more often, {} → {}", count(calls.base), count(calls.head))
        }
        Growth::MorePerCall => format!(
            "costs more per call, {} → {}",
            amount(row.base / calls.base.max(1.0), unit),
            amount(row.head / calls.head.max(1.0), unit)
        ),
    })
}

fn culprit(explanation: &Explanation) -> Line {
    let outside = explanation
        .outside_diff
        .as_deref()
        .map(|why| text(" The cost arose outside the diff: ").prose(why).text("."))
        .unwrap_or_default();
    let Some(line) = &explanation.line else { return outside };
    let opening = match (line.changed, line.on_path, line.removed) {
        (true, true, false) => " Changed line: ",
        (true, true, true) => " Code was removed at ",
        (true, false, _) => " Likeliest changed line: ",
        (false, ..) => " It shows at ",
    };
    let named = match &explanation.owner {
        Some(owner) => vec![owner],
        None => [&explanation.function]
            .into_iter()
            .chain(&explanation.caller)
            .chain(&explanation.inlined)
            .collect(),
    };
    let at = |opening: &str, line: &SourceLine| {
        let function = line.function.as_ref().filter(|name| !named.contains(name));
        let function = function.map(|name| text(" in ").code(name)).unwrap_or_default();
        text(opening).source(&line.file, line.line).then(function)
    };
    let shown = explanation.shows_at.iter().map(|line| at("; the cost shows at ", line));
    let others = explanation.other_lines.iter().take(3).map(|line| at(". Also ", line));
    shown.chain(others).fold(outside.then(at(opening, line)), Line::then).text(".")
}
