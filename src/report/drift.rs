//! The change since the anchor: what this change inherited, and what it adds.

use super::document::{Block, Line, Table, Tone, code, prose, text};
use super::drift_figures::{allowance, figure, metric, parts, tone};
use super::{summary, tables};
use crate::model::units::{self, counted};
use crate::model::{BenchmarkResult, DriftResult, DriftStatus, Report, Verdict, short_commit};

const MOST_ROWS: usize = 15;
const MOST_NOTES: usize = 5;

/// Worst first, and then the nearest to its allowance.
fn ranked(report: &Report) -> Vec<(&BenchmarkResult, &DriftResult)> {
    let mut all: Vec<_> =
        report.benchmarks.iter().filter_map(|each| Some((each, each.drift.as_deref()?))).collect();
    let room = |drift: &DriftResult| drift.allowance - drift.total.change.unwrap_or(0.0);
    all.sort_by(|(_, a), (_, b)| a.status.cmp(&b.status).then(room(a).total_cmp(&room(b))));
    all
}

/// For a pass that is told in one line.
pub fn in_brief(report: &Report) -> Option<Line> {
    let (benchmark, drift) = *ranked(report).first()?;
    let total = units::change(drift.total.change?);
    let figures = format!(" is at {total} of the {} allowed ({})", allowance(drift), parts(drift));
    Some(
        text("since ")
            .code(&report.anchor.as_ref()?.label())
            .text(", ")
            .code(&benchmark.name)
            .text(figures),
    )
}

/// Empty without an anchor.
pub fn section(report: &Report) -> Vec<Block> {
    let all = ranked(report);
    let (Some(anchor), [_, ..]) = (&report.anchor, &all[..]) else {
        return Vec::new();
    };
    let mut table = Table::new(&[
        "benchmark",
        "metric",
        ">inherited",
        ">this change",
        ">total",
        ">allowed",
        "status",
    ]);
    for (benchmark, drift) in all.iter().take(MOST_ROWS) {
        let change = |change: Option<f64>| change.map(units::change).unwrap_or_default();
        let cells = [
            metric(drift).label.into(),
            change(drift.inherited),
            change(drift.own),
            change(drift.total.change),
            allowance(drift),
            drift.status.name().into(),
        ];
        let cells = [code(&benchmark.name)].into_iter().chain(cells.map(text)).collect();
        table.rows.push((tone(drift.status), cells));
    }
    let mut blocks =
        vec![Block::Heading(text("Since the anchor, ").code(&anchor.label())), Block::Table(table)];
    if all.len() > MOST_ROWS {
        let others = counted(all.len() - MOST_ROWS, "more benchmark");
        blocks.push(Block::Paragraph(text(format!("The JSON report has {others}."))));
    }
    blocks.extend(first_notes(&all));
    blocks
}

/// The notes, after a line on the benchmark that is nearest to its allowance if all passed.
pub fn without_table(report: &Report) -> Vec<Block> {
    let nearest = in_brief(report).filter(|_| report.verdict == Verdict::Pass);
    let nearest = nearest.map(|line| Block::Labelled("note", Tone::Plain, line.text(".")));
    nearest.into_iter().chain(first_notes(&ranked(report))).collect()
}

fn first_notes(all: &[(&BenchmarkResult, &DriftResult)]) -> Vec<Block> {
    let notes = all.iter().map(|(benchmark, drift)| notes(&benchmark.name, drift));
    notes.filter(|notes| !notes.is_empty()).take(MOST_NOTES).flatten().collect()
}

fn notes(name: &str, drift: &DriftResult) -> Vec<Block> {
    let warning = |line: Line| Block::Labelled("warning", Tone::Warning, code(name).then(line));
    let search = || {
        let advice =
            |command| text(" To find the commits behind it, run ").command(command).text(".");
        drift.search.as_deref().map(advice).unwrap_or_default()
    };
    let mut blocks = Vec::new();
    match drift.status {
        DriftStatus::Inherited => blocks.push(warning(
            text(format!(
                " is over its allowance, but this change adds nothing that counts ({}), so it passes. One that adds to it will fail.",
                figure(drift.own)
            ))
            .then(search()),
        )),
        DriftStatus::Inconclusive => {
            let evidence = || text(summary::evidence(metric(drift), &drift.total));
            let why = drift.reason.as_deref().map_or_else(evidence, prose);
            blocks.push(warning(text(" could be on either side of its allowance: ").then(why).text(".")));
        }
        DriftStatus::Regressed => {
            let opening = code(name).text(" is over its allowance, and this change adds to it.");
            blocks.push(Block::Paragraph(opening.then(search())));
            blocks.extend(tables::functions(metric(drift), &drift.total).map(|mut table| {
                table.columns[1] = ">anchor".into();
                Block::Table(table)
            }));
        }
        _ => {}
    }
    let rises = drift.accepted.iter().take(MOST_ROWS).map(|rise| {
        text(format!("{} in ", units::change(rise.change))).code(short_commit(&rise.commit))
    });
    if let Some(rises) = rises.reduce(|all, next| all.text(", ").then(next)) {
        let line = text("The allowance of ").code(name).text(" includes what was accepted: ");
        blocks.push(Block::Paragraph(line.then(rises).text(".")));
    }
    blocks
}
