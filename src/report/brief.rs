//! What the terminal shows below the opening without `--verbose`: what moved, and what needs a look.

use std::collections::BTreeMap;

use super::detail::{self, Depth};
use super::document::{Block, Tone, prose, text};
use super::names::Names;
use super::summary::{self, Summary};
use super::{causes, digest, drift, status, tables};
use crate::model::units::grouped;
use crate::model::{BenchmarkResult, DriftStatus, Report, Status, Verdict};

const MOST_ROWS: usize = 8;
/// The causes of each status that get a section: more where each of them fails the check.
const MOST_CAUSES: usize = 3;
const MOST_FAILING_CAUSES: usize = 10;

pub fn sections(report: &Report, summary: &Summary) -> Vec<Vec<Block>> {
    let names = Names::of(report);
    let mut sections = of_causes(report, summary, &names);
    // What the opening tells of goes on right below it.
    let place = usize::from(report.verdict != Verdict::Pass).min(sections.len());
    let mut tables = moved(report, &names);
    tables
        .extend(tables::notable_budgets(report, summary::blamed_budget(report)).map(Block::Table));
    sections.insert(place, tables);
    sections.extend([drift::without_table(report), notes(report)]);
    sections
}

fn of_causes(report: &Report, summary: &Summary, names: &Names<'_>) -> Vec<Vec<Block>> {
    let (mut sections, mut told) = (Vec::new(), BTreeMap::<Status, usize>::new());
    for (index, cause) in causes::of(report).iter().enumerate() {
        let (first, count) = (cause[0], told.entry(cause[0].status).or_default());
        let is_regressed = first.status == Status::Regressed;
        let fails = is_regressed || first.is_an_error();
        if *count >= if fails { MOST_FAILING_CAUSES } else { MOST_CAUSES } {
            continue;
        }
        let depth =
            if is_regressed && *count < MOST_CAUSES { Depth::OneTable } else { Depth::Words };
        let mut section = detail::section_after(summary, first, index == 0, depth);
        let is_in_opening = is_regressed && index == 0;
        if !is_in_opening {
            section.extend(causes::likewise(cause, names));
        }
        // A heading alone says no more than its row.
        if is_in_opening || section.len() == 1 {
            section.retain(|block| !matches!(block, Block::Heading(_)));
        }
        if is_in_opening || !section.is_empty() {
            *count += 1;
            sections.push(section);
        }
    }
    sections
}

/// Worst first, and then those that moved furthest within their limits.
fn moved(report: &Report, names: &Names<'_>) -> Vec<Block> {
    let is_notable = |it: &&BenchmarkResult| {
        (it.status != Status::Unchanged && !it.is_unclear_by_noise())
            || it.drift.iter().any(|drift| drift.status < DriftStatus::Within)
    };
    let size = |benchmark: &BenchmarkResult| {
        let moved = benchmark.gated().filter(|(_, it)| status::has_moved(it));
        moved.filter_map(|(_, it)| it.change).map(f64::abs).fold(0.0, f64::max)
    };
    let (notable, mut slight): (Vec<_>, Vec<_>) = report.benchmarks.iter().partition(is_notable);
    slight.retain(|it| status::is_within_limit(it));
    slight.sort_by(|a, b| size(b).total_cmp(&size(a)));
    let rows = digest::families(notable.into_iter().chain(slight));
    let (shown, rest) = rows.split_at(rows.len().min(MOST_ROWS));
    let mut table = digest::table(shown, names);
    if !rest.is_empty() {
        let mut cells = vec![text(""); table.columns.len()];
        cells[0] = text(format!("{} more", grouped(rest.iter().flatten().count() as i64)));
        table.rows.push((Tone::Faint, cells));
    }
    // A table of names alone would say less than the errors beside it.
    let has_figures =
        table.columns.len() > 2 || report.verdict == Verdict::Pass || !rest.is_empty();
    Vec::from_iter((!shown.is_empty() && has_figures).then_some(Block::Table(table)))
}

fn notes(report: &Report) -> Vec<Block> {
    let mut notes = detail::caveats(report, detail::bears_on_the_verdict);
    let has_advice = notes != detail::caveats(report, |_, _| true);
    if has_advice || report.benchmarks.iter().any(|it| it.leading().is_some()) {
        let advice = if has_advice { ", and advice on some that passed" } else { "" };
        let hint = format!("`--verbose` shows every metric of every benchmark{advice}.");
        notes.push(Block::Labelled("note", Tone::Plain, prose(&hint)));
    }
    notes
}
