//! The figures that `perfgate profile` shows for one profile.

use std::collections::BTreeMap;

use super::graph::{self, Direction, Graph};
use crate::diagnostic::{Diagnostic, Result, nearest, quoted};
use crate::model::{
    FunctionId, FunctionRow, LineCost, Metric, Neighbours, Profile, ProfileView, Sides, SmallMap,
    Unit, Weights, WhatIf, function_matches,
};
use crate::stats::{Share, amdahl};

#[derive(Default)]
pub struct Query {
    /// A metric's key or an event's name.
    pub metric: Option<String>,
    pub focus: Vec<String>,
    pub exclude: Vec<String>,
    pub trees: Vec<Direction>,
    pub functions: Vec<String>,
    pub what_if: Vec<(String, f64)>,
    pub folded: bool,
    /// The number of runs that the profile adds up.
    pub repeats: u32,
}

/// Trees leave out what has less than this share.
const TREE_DETAIL: f64 = 0.01;

fn basis(profile: &Profile, wanted: Option<&str>) -> Result<(String, Unit, Weights)> {
    let of_metric =
        |metric: Metric| Some((metric.label.to_owned(), metric.unit, profile.weights(metric)?));
    let of_event = |(name, unit): (&str, Unit)| {
        if let Some(weights) = profile.time_weights(name) {
            return Some((Metric::TIME.label.to_owned(), Unit::Nanoseconds, weights));
        }
        Some((
            if unit == Unit::Nanoseconds { "CPU time" } else { name }.to_owned(),
            unit,
            profile.event_weights(name)?,
        ))
    };
    let found = match wanted {
        Some(name) => Metric::named(&name.to_lowercase())
            .and_then(of_metric)
            .or_else(|| of_event((name, Unit::Count))),
        None => of_metric(Metric::INSTRUCTIONS).or_else(|| of_event(profile.sampled_event())),
    };
    found.ok_or_else(|| {
        let metrics = Metric::all()
            .filter(|&metric| profile.weights(metric).is_some())
            .map(|metric| metric.key);
        let known = quoted(metrics.chain(profile.events.iter().map(String::as_str)));
        Diagnostic::new(format!("this profile has no `{}`", wanted.unwrap_or("costs")))
            .help(format!("it has {known}"))
    })
}

fn matching(graph: &Graph<'_>, pattern: &str) -> Result<Vec<FunctionId>> {
    let found: Vec<FunctionId> = (0..graph.own.len())
        .filter(|&function| function_matches(pattern, graph.name(function)))
        .collect();
    if found.is_empty() {
        let names = (0..graph.own.len()).map(|function| graph.name(function));
        return Err(Diagnostic::new(format!("no function matches `{pattern}`"))
            .help(format!("the nearest are {}", quoted(nearest(pattern, names, 3)))));
    }
    Ok(found)
}

pub fn view(profile: &Profile, instrument: &str, query: &Query) -> Result<ProfileView> {
    let (label, unit, weights) = basis(profile, query.metric.as_deref())?;
    let unfiltered = Graph::new(profile, weights.clone());
    let all = |patterns: &[String]| {
        patterns
            .iter()
            .map(|pattern| matching(&unfiltered, pattern))
            .collect::<Result<Vec<_>>>()
            .map(|lists| lists.concat())
    };
    let (focus, exclude) = (all(&query.focus)?, all(&query.exclude)?);
    let keep = |path: &[FunctionId]| {
        (focus.is_empty() || path.iter().any(|each| focus.contains(each)))
            && !path.iter().any(|each| exclude.contains(each))
    };
    let narrowed =
        (!focus.is_empty() || !exclude.is_empty()).then(|| unfiltered.filtered("cost", keep));
    let narrowed_graph = narrowed
        .as_ref()
        .and_then(|narrowed| Some(Graph::new(narrowed, narrowed.event_weights("cost")?)));
    let graph = narrowed_graph.as_ref().unwrap_or(&unfiltered);

    let (whole, repeats) = (unfiltered.whole, f64::from(query.repeats.max(1)));
    // Such large numbers in folded stacks are weights, not counts of samples.
    let is_weighted = instrument == "folded stacks" && whole >= 1e7;
    let sampled = if is_weighted { None } else { profile.weights(Metric::SAMPLES) };
    let samples = sampled.map(|weights| profile.total(&weights) as u64);
    let calls = graph.profile.call_counts();
    let share = |cost: f64| if whole > 0.0 { cost / whole } else { 0.0 };
    let row = |function: FunctionId| FunctionRow {
        name: graph.name(function).into(),
        own: graph.own[function] / repeats,
        total: graph.total[function] / repeats,
        calls: (calls[function] > 0).then(|| calls[function] as f64 / repeats),
        two_sigma: samples.map(|samples| {
            let interval = Share {
                hits: (share(graph.own[function]) * samples as f64).round() as u64,
                samples,
            }
            .interval(2.0);
            (interval.high - interval.low) / 2.0
        }),
        ceiling: amdahl::ceiling(share(graph.own[function])),
    };
    let mut functions: Vec<FunctionRow> =
        (0..graph.own.len()).map(row).filter(|row| row.own != 0.0 || row.calls.is_some()).collect();
    functions.sort_by(|a, b| {
        b.own
            .total_cmp(&a.own)
            .then(b.calls.unwrap_or(0.0).total_cmp(&a.calls.unwrap_or(0.0)))
            .then(a.name.cmp(&b.name))
    });

    let line = |it: &LineCost| {
        let place = format!("{}:{}", profile.files[it.position.file], it.position.line);
        (place, unfiltered.name(it.function).to_owned(), weights.of(&it.costs) as f64 / repeats)
    };
    let has_lines = samples.is_some() && narrowed.is_none();
    let mut lines = if has_lines { profile.lines.iter().map(line).collect() } else { Vec::new() };
    lines.sort_by(|a, b| b.2.total_cmp(&a.2).then(a.0.cmp(&b.0)));

    let edges = |edges: &SmallMap<FunctionId, graph::Edge>| {
        let mut rows: Vec<(String, f64, f64)> = edges
            .iter()
            .map(|(&other, edge)| {
                (graph.name(other).into(), edge.calls as f64 / repeats, edge.cost / repeats)
            })
            .collect();
        rows.sort_by(|a, b| b.2.total_cmp(&a.2));
        rows
    };
    let chosen = query
        .functions
        .iter()
        .map(|pattern| matching(graph, pattern))
        .collect::<Result<Vec<_>>>()?
        .concat();
    let what_if = |(pattern, factor): &(String, f64)| {
        let share =
            share(matching(graph, pattern)?.iter().map(|&function| graph.own[function]).sum());
        Ok(WhatIf {
            pattern: pattern.clone(),
            share,
            factor: *factor,
            speed_up: amdahl::speed_up(share, *factor),
        })
    };
    let tree = |&direction: &Direction| {
        let mut nodes = graph::tree(
            Sides { base: None, head: Some(graph) },
            direction,
            TREE_DETAIL,
            &BTreeMap::new(),
        );
        nodes.iter_mut().for_each(|node| node.head /= repeats);
        (direction == Direction::TopDown, nodes)
    };
    Ok(ProfileView {
        instrument: instrument.into(),
        label,
        unit,
        samples,
        functions,
        lines,
        whole: whole / repeats,
        shown: narrowed.is_some().then(|| share(graph.whole)),
        inferred: unfiltered.is_inferred(),
        has_calls: !profile.calls.is_empty(),
        rates: rates(profile),
        trees: query.trees.iter().map(tree).collect(),
        neighbours: chosen
            .into_iter()
            .take(10)
            .map(|function| Neighbours {
                function: row(function),
                callers: edges(&graph.callers[function]),
                callees: edges(&graph.callees[function]),
            })
            .collect(),
        what_if: query.what_if.iter().map(what_if).collect::<Result<_>>()?,
        folded: if query.folded { graph.folded() } else { String::new() },
    })
}

fn rates(profile: &Profile) -> Vec<(&'static str, f64)> {
    const RATES: [(&str, &[&str], &[&str]); 4] = [
        ("I1 miss rate", &["I1mr"], &["Ir"]),
        ("D1 miss rate", &["D1mr", "D1mw"], &["Dr", "Dw"]),
        ("LL data miss rate", &["DLmr", "DLmw"], &["Dr", "Dw"]),
        ("misprediction rate", &["Bcm", "Bim"], &["Bc", "Bi"]),
    ];
    let sum = |events: &[&str]| {
        events
            .iter()
            .map(|event| Some(profile.total(&profile.event_weights(event)?) as f64))
            .sum::<Option<f64>>()
    };
    RATES
        .iter()
        .filter_map(|(name, part, whole)| {
            Some((*name, sum(part)? / sum(whole).filter(|&whole| whole > 0.0)?))
        })
        .collect()
}
