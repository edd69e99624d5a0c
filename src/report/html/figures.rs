//! The page's pictures: the flame graph, the trees, the source and the timings.

use maud::{Markup, html};

use super::folding;
use crate::model::units::{self, amount, signed};
use crate::model::{CallTrees, Excerpt, MetricResult, SourceLine, TreeNode, Unit};
use crate::report::document::tidy;
use crate::stats::{self, Interval};

/// A stored report may claim any depth.
const MOST_DEPTH: usize = 200;

fn name_of(node: &TreeNode) -> String {
    tidy(&node.name, 300)
}

fn costs_of(node: &TreeNode, unit: Unit) -> String {
    format!(
        "{} → {} ({})",
        amount(node.base, unit),
        amount(node.head, unit),
        signed(node.head - node.base, unit)
    )
}

/// It starts at the project's own code. A switch unfolds the runtime's frames.
pub fn flame_graph(graph: &CallTrees) -> Markup {
    html! { section {
        h3 { "Flame graph of " (tidy(&graph.metric, 50)) }
        p.faint {
            "Width is cost on head. Red frames grew and blue ones shrank."
            @if graph.inferred {
                " The stacks are inferred from call edges, so a shared function's cost is split by its callers' shares."
            }
            " Arrow keys move, Enter zooms, Escape resets."
        }
        @if let Some(folded) = folding::folded(&graph.top_down) {
            label.unfold { input type="checkbox"; " Unfold the runtime's frames" }
            (flame(&folded, graph.unit))
        }
        (flame(&graph.top_down, graph.unit))
    } }
}

/// Widths are head's cost and colours the change. The script only zooms and searches.
fn flame(nodes: &[TreeNode], unit: Unit) -> Markup {
    let nodes: Vec<&TreeNode> =
        nodes.iter().filter(|node| node.head > 0.0 && (node.depth as usize) < MOST_DEPTH).collect();
    let whole: f64 = nodes.iter().filter(|node| node.depth == 0).map(|node| node.head).sum();
    // A parent's colour is its own change, so that only the frames at fault stand out.
    let own_change = |index: usize| {
        let (node, below) = (
            nodes[index],
            nodes[index + 1..].iter().take_while(|each| each.depth > nodes[index].depth),
        );
        node.head
            - node.base
            - below
                .filter(|each| each.depth == node.depth + 1)
                .map(|each| each.head - each.base)
                .sum::<f64>()
    };
    let changes: Vec<f64> = (0..nodes.len()).map(own_change).collect();
    let largest = changes.iter().fold(0.005 * whole, |largest, change| largest.max(change.abs()));
    let mut next_start = [0.0; MOST_DEPTH + 1];
    let mut frame = |node: &TreeNode, change: f64| {
        let (depth, width) = (node.depth as usize, node.head / whole);
        let start = next_start[depth];
        (next_start[depth], next_start[depth + 1]) = (start + width, start);
        let heat = 85.0 * (change.abs() / largest).sqrt();
        let style = format!(
            "left:{:.4}%;width:{:.4}%;--depth:{depth};--heat:{heat:.0}%",
            100.0 * start,
            100.0 * width
        );
        html! {
            button class=(if change > 0.0 { "up" } else { "down" }) tabindex="-1"
                data-start=(format!("{start:.6}")) data-width=(format!("{width:.6}")) data-depth=(depth)
                title={ (name_of(node)) ": " (costs_of(node, unit)) } style=(style) { (name_of(node)) }
        }
    };
    let rows = nodes.iter().map(|node| node.depth + 1).max().unwrap_or(0);
    html! { div.flame {
        p {
            input type="search" placeholder="Search functions" aria-label="Search functions";
            " " button.reset { "Reset zoom" } " " output {}
        }
        div.frames style={ "--rows:" (rows) } {
            @for (node, change) in nodes.iter().zip(changes) { (frame(node, change)) }
        }
    } }
}

pub fn trees(graph: &CallTrees) -> Markup {
    html! { @for (title, nodes) in [("Top-down tree", &graph.top_down), ("Bottom-up tree", &graph.bottom_up)] {
        details { summary { (title) } div.tree.scroll { (branches(nodes, 0, true, graph.unit)) } }
    } }
}

/// Each first child along the hot path starts unfolded.
fn branches(mut nodes: &[TreeNode], level: usize, is_hot: bool, unit: Unit) -> Markup {
    let subtrees = std::iter::from_fn(|| {
        let (node, rest) = nodes.split_first()?;
        let below =
            rest.iter().take_while(|it| it.depth > node.depth && level < MOST_DEPTH).count();
        nodes = &rest[below..];
        Some((node, &rest[..below]))
    });
    html! { @for (index, (node, below)) in subtrees.enumerate() {
        @let label = html! { code { (name_of(node)) } " " span.faint { (costs_of(node, unit)) } };
        @let is_hot = is_hot && index == 0;
        @if below.is_empty() {
            div { (label) }
        } @else {
            details open[is_hot] { summary { (label) } (branches(below, level + 1, is_hot, unit)) }
        }
    } }
}

pub fn source(excerpt: &Excerpt, blamed: Option<&SourceLine>, unit: Unit) -> Markup {
    let blamed = blamed.filter(|it| it.file == excerpt.file).map(|it| it.line);
    let cell = |cost: f64, show: fn(f64, Unit) -> String| {
        html! { td.figure { @if cost != 0.0 { (show(cost, unit)) } } }
    };
    html! {
        h3 { code { (tidy(&excerpt.file, 300)) } }
        div.scroll { table.source {
            thead { tr { @for title in ["base", "head", "change", "line"] { th.figure { (title) } } th {} } }
            tbody { @for (index, line) in excerpt.lines.iter().enumerate() {
                @if index > 0 && excerpt.lines[index - 1].line.saturating_add(1) != line.line {
                    tr.faint { td colspan="5" { "⋯" } }
                }
                @let is_blamed = blamed == Some(line.line);
                tr.blamed[is_blamed].changed[line.changed && !is_blamed] {
                    (cell(line.base, amount)) (cell(line.head, amount)) (cell(line.head - line.base, signed))
                    td.figure.faint { @if line.changed { "+ " } (line.line) }
                    td { code { (tidy(&line.text, 200)) } }
                }
            } }
        } }
    }
}

/// Each pair's change as a dot, over the interval and against the limit.
pub fn timings(time: &MetricResult) -> Option<Markup> {
    let changes: Vec<f64> =
        time.pairs.iter().map(|pair| stats::change(pair.base, pair.head)).collect();
    let median = if changes.is_empty() { return None } else { time.change? };
    let range = Interval::spanning(changes.iter().copied().chain([0.0, 0.01]).chain(time.limit));
    let y = |change: f64| (150.0 - 135.0 * (change - range.low) / (range.high - range.low)).round();
    let x = |index: usize| (60.0 + 560.0 * (index as f64 + 0.5) / changes.len() as f64).round();
    let rule = |class: &str, change: f64, x: u32, anchor: &str, label: &str| {
        html! {
            line class=(class) x1="60" x2="620" y1=(y(change)) y2=(y(change)) {}
            text x=(x) y=(y(change) + 4.0) text-anchor=(anchor) { (label) }
        }
    };
    let interval = time
        .interval
        .map(|band| {
            format!(
                " The band is the interval, {} to {}, and the dashed line the limit.",
                units::change(band.low),
                units::change(band.high)
            )
        })
        .unwrap_or_default();
    let caption = format!(
        "The change in time in each of {}, in the order of running.{interval}",
        units::counted(changes.len(), "pair")
    );
    Some(html! {
        h3 { "Paired timings" }
        p.faint { (caption) }
        svg.chart viewBox="0 0 740 165" role="img" aria-label=(caption) {
            @if let Some(band) = time.interval {
                rect.band x="60" width="560" y=(y(band.high)) height=(y(band.low) - y(band.high)) {}
            }
            (rule("zero", 0.0, 55, "end", "0%"))
            (rule("median", median, 625, "start", &format!("median {}", units::change(median))))
            @if let Some(limit) = time.limit {
                (rule("limit", limit, 55, "end", if y(0.0) - y(limit) > 12.0 { "limit" } else { "" }))
            }
            @for (index, (pair, &change)) in time.pairs.iter().zip(&changes).enumerate() {
                circle cx=(x(index)) cy=(y(change)) r="3.5" {
                    title { (amount(pair.base, time.unit)) " → " (amount(pair.head, time.unit)) }
                }
            }
        }
    })
}
