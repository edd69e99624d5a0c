//! Where to look.

use super::{Cause, cause};
use crate::model::units::{amount, signed};
use crate::model::{
    BenchmarkResult, Explanation, FunctionChange, Growth, Metric, MetricResult, Unit,
};
use crate::report::document::{Line, prose, text};
use crate::report::drift;

/// Where the extra cost is, and which line put it there.
pub fn place(benchmark: &BenchmarkResult) -> Line {
    let lead = match cause(benchmark) {
        Cause::Metric(metric, result) => top_function(benchmark, metric, result),
        Cause::Budget(budget) => {
            text("in the functions that match ").code(&budget.pattern).text(".")
        }
        Cause::Drift(drift) => match benchmark.metric(drift::metric(drift)) {
            Some(own) => {
                text("in this change, ").then(top_function(benchmark, drift::metric(drift), own))
            }
            None => text("unknown."),
        },
        Cause::Unknown => text("unknown."),
    };
    lead.then(benchmark.explanation.as_ref().map(culprit).unwrap_or_default())
}

fn top_function(benchmark: &BenchmarkResult, metric: Metric, result: &MetricResult) -> Line {
    let Some(top) = result.real_increase(metric) else {
        return benchmark
            .diagnosis
            .as_deref()
            .map_or_else(|| text("no function stands out."), prose);
    };
    let opening = match top.delta / result.delta() {
        share if share >= 0.995 => text("all of the increase is in "),
        share if share >= 0.3 => text(format!("{:.0}% of the increase is in ", share * 100.0)),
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
        Growth::NewlyCalled => format!("newly called, {}×", count(calls.head)),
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
    let opening = match (line.changed, line.on_path) {
        (true, true) => " Changed line: ",
        (true, false) => " Likeliest changed line: ",
        (false, _) => " It shows at ",
    };
    let is_named = |name: &&str| {
        *name == explanation.function
            || [&explanation.caller, &explanation.inlined]
                .iter()
                .any(|known| known.as_deref() == Some(*name))
    };
    let function = line
        .function
        .as_deref()
        .filter(|name| !is_named(name))
        .map(|name| text(" in ").code(name))
        .unwrap_or_default();
    outside.text(opening).source(&line.file, line.line).then(function).text(".")
}
