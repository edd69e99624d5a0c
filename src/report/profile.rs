//! One profile, as text.

use super::document::{Block, Line, Table, Tone, code, text};
use crate::model::units::{amount, counted, factor, grouped, percent};
use crate::model::{FunctionRow, Neighbours, ProfileView, TreeNode, Unit};

pub fn blocks(view: &ProfileView, most_rows: usize) -> Vec<Block> {
    let whole = if view.unit == Unit::Count {
        grouped(view.whole.round() as i64)
    } else {
        amount(view.whole, view.unit) + " of"
    };
    let samples = match view.samples {
        Some(count) if view.label != "samples" => {
            format!(", {}", counted(count as usize, "sample"))
        }
        _ => String::new(),
    };
    let mut blocks = vec![Block::Heading(text(format!(
        "{whole} {} ({}{samples})",
        view.label, view.instrument
    )))];
    let rates: Vec<String> =
        view.rates.iter().map(|(name, rate)| format!("{name} {}", percent(*rate))).collect();
    blocks.extend((!rates.is_empty()).then(|| Block::Paragraph(text(rates.join(", ")))));
    blocks.extend(view.shown.map(|shown| {
        Block::Paragraph(text(format!("The filters leave {} of it.", percent(shown))))
    }));
    if view.functions.is_empty() {
        blocks.push(Block::Paragraph(text("No cost was recorded.")));
    } else if view.trees.is_empty() && view.neighbours.is_empty() {
        blocks.push(Block::Table(flat(view, &view.functions, most_rows)));
        blocks.extend((!view.lines.is_empty()).then(|| Block::Table(lines(view, most_rows))));
    }
    blocks.extend(
        view.trees.iter().map(|(top_down, nodes)| Block::Table(tree(view, *top_down, nodes))),
    );
    blocks.extend(view.neighbours.iter().flat_map(|each| neighbours(view, each, most_rows)));
    if view.inferred && (!view.trees.is_empty() || view.shown.is_some()) {
        blocks.push(Block::Labelled("note", Tone::Faint, text("this tool records calls and not stacks, so a function's cost is split among its callers by their shares.")));
    }
    for each in &view.what_if {
        let outcome = format!(
            " ({} of self cost) were {} as fast, the whole would be {} as fast.",
            percent(each.share),
            factor(each.factor),
            factor(each.speed_up)
        );
        blocks.push(Block::Paragraph(text("If ").code(&each.pattern).text(outcome)));
    }
    blocks
}

fn share(view: &ProfileView, cost: f64) -> String {
    percent(if view.whole > 0.0 { cost / view.whole } else { 0.0 })
}

fn flat(view: &ProfileView, rows: &[FunctionRow], most_rows: usize) -> Table {
    let mut table =
        Table::new(&[">self", ">share", ">total", ">calls", ">self/call", ">ceiling", "function"]);
    let has_totals = view.has_calls;
    for row in rows.iter().take(most_rows) {
        let figures = [
            amount(row.own, view.unit),
            share(view, row.own)
                + &row
                    .two_sigma
                    .map(|margin| format!(" ± {}", percent(margin)))
                    .unwrap_or_default(),
            if has_totals { amount(row.total, view.unit) } else { String::new() },
            row.calls.map(|calls| amount(calls, Unit::Count)).unwrap_or_default(),
            row.calls.map(|calls| amount(row.own / calls, view.unit)).unwrap_or_default(),
            if row.ceiling >= 1.01 { factor(row.ceiling) } else { String::new() },
        ];
        table
            .rows
            .push((Tone::Plain, figures.map(text).into_iter().chain([code(&row.name)]).collect()));
    }
    if let Some(rest) = rows.get(most_rows..).filter(|rest| !rest.is_empty()) {
        let cost = rest.iter().map(|row| row.own).sum();
        table.rows.push((
            Tone::Faint,
            [
                &amount(cost, view.unit),
                &share(view, cost),
                "",
                "",
                "",
                "",
                &counted(rest.len(), "other"),
            ]
            .map(text)
            .into(),
        ));
    }
    table.without_empty_columns()
}

fn lines(view: &ProfileView, most_rows: usize) -> Table {
    let row = |(place, function, cost): &(String, String, f64)| {
        let figures = [amount(*cost, view.unit), share(view, *cost), place.clone()];
        (Tone::Plain, figures.map(text).into_iter().chain([code(function)]).collect())
    };
    Table {
        rows: view.lines.iter().take(most_rows).map(row).collect(),
        ..Table::new(&[">self", ">share", "line", "function"])
    }
}

fn tree(view: &ProfileView, top_down: bool, nodes: &[TreeNode]) -> Table {
    let mut table = Table::new(&[
        ">cost",
        ">share",
        if top_down { "top-down (* is the hot path)" } else { "bottom-up (* is the hot path)" },
    ]);
    for (index, node) in nodes.iter().enumerate() {
        // Siblings come costliest first, so the hot path is the first descent.
        let is_hot = node.depth as usize == index;
        let label = text(format!(
            "{} {}",
            if is_hot { '*' } else { ' ' },
            "  ".repeat(node.depth.min(40) as usize)
        ))
        .code(&node.name);
        table.rows.push((
            if is_hot { Tone::Warning } else { Tone::Plain },
            vec![text(amount(node.head, view.unit)), text(share(view, node.head)), label],
        ));
    }
    table
}

fn neighbours(view: &ProfileView, neighbours: &Neighbours, most_rows: usize) -> Vec<Block> {
    let list = |title: &str, rows: &[(String, f64, f64)]| {
        let row = |(name, calls, cost): &(String, f64, f64)| -> (Tone, Vec<Line>) {
            (
                Tone::Plain,
                vec![
                    text(amount(*cost, view.unit)),
                    text(share(view, *cost)),
                    text(if *calls > 0.0 { amount(*calls, Unit::Count) } else { String::new() }),
                    code(name),
                ],
            )
        };
        let table = Table {
            rows: rows.iter().take(most_rows).map(row).collect(),
            ..Table::new(&[">cost", ">share", ">calls", title])
        };
        (!rows.is_empty()).then(|| Block::Table(table.without_empty_columns()))
    };
    let own = Block::Table(flat(view, std::slice::from_ref(&neighbours.function), 1));
    [Some(own), list("caller", &neighbours.callers), list("callee", &neighbours.callees)]
        .into_iter()
        .flatten()
        .collect()
}
