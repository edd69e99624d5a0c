//! From the function that grew to the line that caused it.

mod blame;
mod lines;

use std::collections::BTreeMap;

use super::functions::Aliases;
use super::graph::{self, Direction, Graph};
use crate::model::{
    BenchmarkResult, CallTrees, Change, Explanation, FunctionChange, Metric, MetricResult, Profile,
    Sides, SpeedUp, Status,
};
use crate::stats::amdahl;

/// Trees leave out what has less than this share on both sides.
const TREE_DETAIL: f64 = 0.004;

/// The sources behind a comparison. `read` gives a file's text on head.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub change: &'a Change,
    pub read: &'a dyn Fn(&str) -> Option<String>,
}

pub fn explain(
    result: &BenchmarkResult,
    profiles: Sides<&Profile>,
    sources: Option<Sources<'_>>,
) -> Option<Explanation> {
    let (metric, leading) = result.leading()?;
    let is_recorded = |metric: &Metric| {
        profiles.base.weights(*metric).is_some() && profiles.head.weights(*metric).is_some()
    };
    let outside = (metric == Metric::TIME
        && leading.real_increase(metric).is_none_or(|top| top.name.starts_with('(')))
    .then_some(Metric::SYSTEM_CALLS);
    let outside = outside.filter(|calls| {
        result.metric(*calls).is_some_and(|result| result.real_increase(*calls).is_some())
    });
    let counted = outside
        .into_iter()
        .chain([metric, Metric::INSTRUCTIONS, Metric::SAMPLES])
        .find(is_recorded)?;
    let graphs =
        Sides::from_fn(|side| Some(Graph::new(profiles[side], profiles[side].weights(counted)?)))
            .both()?;
    let aliases = Aliases::between(profiles);
    let renamed: BTreeMap<&str, &str> =
        aliases.renamed.iter().map(|(old, new)| (old.as_str(), new.as_str())).collect();

    let mut explanation = Explanation::default();
    if leading.status == Some(Status::Improved) && result.worst_gated() != Some(Status::Regressed) {
        let best = leading
            .functions
            .iter()
            .filter(|row| !row.noise && row.delta < 0.0)
            .min_by(|a, b| a.delta.total_cmp(&b.delta));
        explanation.function = best.map(|row| row.name.clone()).unwrap_or_default();
        explanation.speed_up =
            best.and_then(|row| speed_up(row, leading, result.metric(Metric::TIME)));
    } else {
        explanation.function = suspect(result, outside.unwrap_or(metric))
            .map(|row| row.name.clone())
            .unwrap_or_default();
    }
    if let Some(sources) = sources {
        let costs = graphs.map(|graph| lines::Costs::new(graph, counted, sources.change));
        if explanation.speed_up.is_none() && result.worst_gated() == Some(Status::Regressed) {
            blame::Inquiry { graphs: &graphs, costs: &costs, renamed: &renamed, sources }
                .blame(&mut explanation);
        }
        explanation.sources = lines::excerpts(&costs, explanation.line.as_ref(), sources);
    }
    let tree = |direction| graph::tree(graphs.map(Some), direction, TREE_DETAIL, &renamed);
    explanation.graph = Some(CallTrees {
        metric: counted.label.into(),
        unit: counted.unit,
        inferred: graphs.head.is_inferred(),
        top_down: tree(Direction::TopDown),
        bottom_up: tree(Direction::BottomUp),
    });
    Some(explanation)
}

fn suspect(result: &BenchmarkResult, metric: Metric) -> Option<&FunctionChange> {
    let failed = result.gated().any(|(_, result)| result.status == Some(Status::Regressed));
    match result.budgets.iter().find(|budget| budget.status == Status::Regressed && !failed) {
        Some(broken) => [Metric::INSTRUCTIONS, Metric::TIME].iter().find_map(|&metric| {
            result
                .metric(metric)?
                .functions
                .iter()
                .find(|row| crate::model::function_matches(&broken.pattern, &row.name))
        }),
        None => result.metric(metric)?.real_increase(metric),
    }
}

fn speed_up(
    row: &FunctionChange,
    whole: &MetricResult,
    time: Option<&MetricResult>,
) -> Option<SpeedUp> {
    let share = (row.base / whole.base?).min(1.0);
    let function = (row.head > 0.0).then(|| row.base / row.head);
    let predicted = Some(amdahl::speed_up(share, function.unwrap_or(f64::INFINITY)))
        .filter(|factor| factor.is_finite())?;
    let measured = |result: &MetricResult| {
        Some(1.0 / (1.0 + result.change?)).filter(|factor| factor.is_finite())
    };
    Some(SpeedUp {
        share,
        function,
        predicted,
        measured: measured(whole)?,
        timed: time.and_then(measured),
    })
}
