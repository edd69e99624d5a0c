//! The page's pictures: the flame graph, the trees, the source and the timings.

use super::folding;
use crate::model::units::{self, amount, signed};
use crate::model::{CallTrees, Excerpt, MetricResult, SourceLine, TreeNode, Unit};
use crate::report::document::tidy;
use crate::report::junit::escape;
use crate::stats::{self, Interval};

fn name_of(node: &TreeNode) -> String {
    escape(&tidy(&node.name, 300))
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
pub fn flame_graph(graph: &CallTrees) -> String {
    let inferred = if graph.inferred {
        " The stacks are inferred from call edges, so a shared function's cost is split by its callers' shares."
    } else {
        ""
    };
    let whole = flame(&graph.top_down, graph.unit);
    let flames = folding::folded(&graph.top_down).map_or(whole.clone(), |folded| {
        let switch = "<label class=\"unfold\"><input type=\"checkbox\"> Unfold the runtime's frames</label>\n";
        format!("{switch}{}{whole}", flame(&folded, graph.unit))
    });
    format!(
        "<section><h3>Flame graph of {}</h3>\n<p class=\"faint\">Width is cost on head. Red frames grew and blue ones shrank.{inferred} \
         Arrow keys move, Enter zooms, Escape resets.</p>\n{flames}</section>\n",
        escape(&tidy(&graph.metric, 50))
    )
}

/// Widths are head's cost and colours the change. The script only zooms and searches.
fn flame(nodes: &[TreeNode], unit: Unit) -> String {
    let nodes: Vec<&TreeNode> =
        nodes.iter().filter(|node| node.head > 0.0 && node.depth < 200).collect();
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
    let (mut frames, mut next_start) = (String::new(), [0.0; 202]);
    for (node, change) in nodes.iter().zip(changes) {
        let (depth, width) = (node.depth as usize, node.head / whole);
        let start = next_start[depth];
        (next_start[depth], next_start[depth + 1]) = (start + width, start);
        let (tint, name) = (if change > 0.0 { "up" } else { "down" }, name_of(node));
        frames += &format!(
            "<button class=\"{tint}\" tabindex=\"-1\" data-start=\"{start:.6}\" data-width=\"{width:.6}\" data-depth=\"{depth}\" title=\"{name}: {}\" \
             style=\"left:{:.4}%;width:{:.4}%;--depth:{depth};--heat:{:.0}%\">{name}</button>\n",
            costs_of(node, unit),
            100.0 * start,
            100.0 * width,
            85.0 * (change.abs() / largest).sqrt()
        );
    }
    let rows = nodes.iter().map(|node| node.depth + 1).max().unwrap_or(0);
    format!(
        "<div class=\"flame\"><p><input type=\"search\" placeholder=\"Search functions\" aria-label=\"Search functions\"> \
         <button class=\"reset\">Reset zoom</button> <output></output></p>\n<div class=\"frames\" style=\"--rows:{rows}\">\n{frames}</div></div>\n"
    )
}

pub fn trees(graph: &CallTrees) -> String {
    let tree = |(title, nodes): (&str, &Vec<TreeNode>)| {
        let (mut html, mut open) = (String::new(), 0);
        for (index, node) in nodes.iter().enumerate() {
            let depth = node.depth.min(open);
            html += &"</details>".repeat((open - depth) as usize);
            let label = format!(
                "<code>{}</code> <span class=\"faint\">{}</span>",
                name_of(node),
                costs_of(node, graph.unit)
            );
            let has_children = nodes.get(index + 1).is_some_and(|next| next.depth > node.depth);
            open = depth + u32::from(has_children);
            let is_hot = if node.depth as usize == index { " open" } else { "" };
            html += &if has_children {
                format!("<details{is_hot}><summary>{label}</summary>\n")
            } else {
                format!("<div>{label}</div>\n")
            };
        }
        format!(
            "<details><summary>{title}</summary><div class=\"tree scroll\">\n{html}{}</div></details>\n",
            "</details>".repeat(open as usize)
        )
    };
    [("Top-down tree", &graph.top_down), ("Bottom-up tree", &graph.bottom_up)].map(tree).concat()
}

pub fn source(excerpt: &Excerpt, blamed: Option<&SourceLine>, unit: Unit) -> String {
    let mut rows = String::new();
    for (index, line) in excerpt.lines.iter().enumerate() {
        if index > 0 && excerpt.lines[index - 1].line.saturating_add(1) != line.line {
            rows += "<tr class=\"faint\"><td colspan=\"5\">⋯</td></tr>\n";
        }
        let is_blamed =
            blamed.is_some_and(|blamed| blamed.file == excerpt.file && blamed.line == line.line);
        let class = if is_blamed {
            "blamed"
        } else if line.changed {
            "changed"
        } else {
            ""
        };
        let cell = |cost: f64, show: fn(f64, Unit) -> String| {
            format!(
                "<td class=\"figure\">{}</td>",
                if cost == 0.0 { String::new() } else { show(cost, unit) }
            )
        };
        let costs =
            [cell(line.base, amount), cell(line.head, amount), cell(line.head - line.base, signed)]
                .concat();
        rows += &format!(
            "<tr class=\"{class}\">{costs}<td class=\"figure faint\">{}{}</td><td><code>{}</code></td></tr>\n",
            if line.changed { "+ " } else { "" },
            line.line,
            escape(&tidy(&line.text, 200))
        );
    }
    let head = ["base", "head", "change", "line"]
        .map(|title| format!("<th class=\"figure\">{title}</th>"))
        .concat();
    format!(
        "<h3><code>{}</code></h3><div class=\"scroll\"><table class=\"source\"><thead><tr>{head}<th></th></tr></thead><tbody>\n{rows}</tbody></table></div>\n",
        escape(&tidy(&excerpt.file, 300))
    )
}

/// Each pair's change as a dot, over the interval and against the limit.
pub fn timings(time: &MetricResult) -> Option<String> {
    let changes: Vec<f64> =
        time.pairs.iter().map(|pair| stats::change(pair.base, pair.head)).collect();
    let median = time.change.filter(|_| !changes.is_empty())?;
    let range = Interval::spanning(changes.iter().copied().chain([0.0, 0.01]).chain(time.limit));
    let y = |change: f64| 150.0 - 135.0 * (change - range.low) / (range.high - range.low);
    let rule = |class: &str, change: f64, x: u32, anchor: &str, label: String| {
        format!(
            "<line class=\"{class}\" x1=\"60\" x2=\"620\" y1=\"{0:.1}\" y2=\"{0:.1}\"/><text x=\"{x}\" y=\"{1:.1}\" text-anchor=\"{anchor}\">{label}</text>",
            y(change),
            y(change) + 4.0
        )
    };
    let mut svg: String = time
        .interval
        .iter()
        .map(|band| {
            format!(
                "<rect class=\"band\" x=\"60\" width=\"560\" y=\"{:.1}\" height=\"{:.1}\"/>",
                y(band.high),
                y(band.low) - y(band.high)
            )
        })
        .collect();
    svg += &rule("zero", 0.0, 55, "end", "0%".into());
    svg += &rule("median", median, 625, "start", format!("median {}", units::change(median)));
    svg.extend(time.limit.map(|limit| {
        rule(
            "limit",
            limit,
            55,
            "end",
            if y(0.0) - y(limit) > 12.0 { "limit".into() } else { String::new() },
        )
    }));
    for (index, (pair, &change)) in time.pairs.iter().zip(&changes).enumerate() {
        let x = 60.0 + 560.0 * (index as f64 + 0.5) / changes.len() as f64;
        svg += &format!(
            "<circle cx=\"{x:.1}\" cy=\"{:.1}\" r=\"3.5\"><title>{} → {}</title></circle>",
            y(change),
            amount(pair.base, time.unit),
            amount(pair.head, time.unit)
        );
    }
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
    Some(format!(
        "<h3>Paired timings</h3><p class=\"faint\">{caption}</p><svg class=\"chart\" viewBox=\"0 0 740 165\" role=\"img\" aria-label=\"{caption}\">{svg}</svg>\n"
    ))
}
