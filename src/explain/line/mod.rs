//! From the function that grew to the line that caused it.

mod allocator;
mod blame;
mod costs;
mod edits;
mod effect;
mod excerpts;
mod outside;
mod rise;
mod sources;

use std::collections::{BTreeMap, BTreeSet};

pub use sources::Sources;

use super::functions::Aliases;
use super::graph::{self, Direction, Graph};
use crate::model::{
    BenchmarkResult, CallTrees, Explanation, FunctionChange, Metric, MetricResult, Profile, Side,
    Sides, SpeedUp, Status, TreeNode, Weights,
};
use crate::stats::{self, amdahl};

/// Trees leave out what has less than this share on both sides.
const TREE_DETAIL: f64 = 0.004;

/// `profiles` are Callgrind's, or else the samples of an interpreted language.
pub fn explain(
    result: &BenchmarkResult,
    profiles: Sides<&Profile>,
    sources: Option<Sources<'_>>,
) -> Option<Box<Explanation>> {
    let (metric, leading) = result.leading()?;
    let interpreted = result.metric(Metric::TIME).filter(|time| time.language.is_some());
    let (counted, weights) = basis(result, profiles)?;
    // The metric whose table of functions says where to start.
    let listed = match counted {
        _ if interpreted.is_some() => Metric::TIME,
        Metric::SYSTEM_CALLS => counted,
        _ => metric,
    };
    let graphs = Sides::from_fn(|side| Graph::new(profiles[side], weights[side].clone()));
    let aliases = Aliases::between(profiles);
    let renamed: BTreeMap<&str, &str> =
        aliases.renamed.iter().map(|(old, new)| (old.as_str(), new.as_str())).collect();

    let mut explanation = Explanation::default();
    let has_regressed = result.worst_gated() == Some(Status::Regressed);
    if leading.status == Some(Status::Improved) && !has_regressed {
        let whole = interpreted.unwrap_or(leading);
        let best = whole.functions.iter().filter(|row| !row.noise && row.delta < 0.0);
        let best = best.min_by(|a, b| a.delta.total_cmp(&b.delta));
        explanation.function = best.map(|row| row.name.clone()).unwrap_or_default();
        explanation.speed_up =
            best.and_then(|row| speed_up(row, whole, result.metric(Metric::TIME)));
    } else {
        explanation.function =
            suspect(result, listed).map(|row| row.name.clone()).unwrap_or_default();
    }
    let mut own: BTreeSet<&str> = BTreeSet::new();
    if let Some(sources) = sources {
        let costs =
            Sides::from_fn(|side| costs::Costs::new(&graphs[side], &weights[side], sources.change));
        if has_regressed {
            let rise = rise::Rise::new(&costs, &renamed);
            let seen = stats::change(graphs.base.whole, graphs.head.whole);
            let is_visible = leading.status == Some(Status::Regressed)
                && (counted == listed || Some(3.0 * seen) > leading.change);
            let edits = edits::Edits::new(&rise, sources);
            blame::Inquiry { rise: &rise, edits: &edits, sources, is_visible }
                .blame(result, &mut explanation);
        }
        explanation.sources = excerpts::excerpts(&costs, &explanation, sources);
        own.extend(Side::BOTH.into_iter().flat_map(|side| {
            let (graph, is_own) = (&graphs[side], &costs[side].is_own);
            (0..is_own.len()).filter(|&it| is_own[it]).map(|it| graph.name(it))
        }));
    }
    let tree = |direction| {
        let nodes = graph::tree(graphs.map(Some), direction, TREE_DETAIL, &renamed).into_iter();
        nodes.map(|node| TreeNode { is_own: own.contains(&*node.name), ..node }).collect()
    };
    explanation.graph = Some(CallTrees {
        metric: counted.label.into(),
        unit: result.metric(counted).map_or(counted.unit, |it| it.unit),
        inferred: graphs.head.is_inferred(),
        top_down: tree(Direction::TopDown),
        bottom_up: tree(Direction::BottomUp),
    });
    Some(explanation.into())
}

/// Of what both profiles record, the cost that best shows the change.
fn basis(result: &BenchmarkResult, profiles: Sides<&Profile>) -> Option<(Metric, Sides<Weights>)> {
    let ((metric, leading), time) = (result.leading()?, result.metric(Metric::TIME));
    if time.is_some_and(|time| time.language.is_some()) {
        return Some((Metric::TIME, profiles.map(|it| it.event_weights("time")).both()?));
    }
    let has_risen = |it: Metric| result.metric(it).and_then(|own| own.real_increase(it)).is_some();
    let is_outside = metric == Metric::TIME
        && leading.real_increase(metric).is_none_or(|top| top.name.starts_with('('))
        && has_risen(Metric::SYSTEM_CALLS);
    let wanted = is_outside.then_some(Metric::SYSTEM_CALLS).into_iter();
    wanted
        .chain([metric, Metric::INSTRUCTIONS, Metric::SAMPLES])
        .find_map(|metric| Some((metric, profiles.map(|it| it.weights(metric)).both()?)))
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
