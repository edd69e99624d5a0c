//! A table with one row for each benchmark, or for each family of them.

use super::document::{Line, Table, Tone, code, text};
use super::groups::grouped;
use super::names::{Names, family};
use super::status;
use crate::model::units::{self, amount};
use crate::model::{BenchmarkResult, DriftStatus, Metric, Status};

pub type Row<'a> = Vec<&'a BenchmarkResult>;

/// Benchmarks share a row if they differ only by a parameter, and ended alike.
pub fn families<'a>(benchmarks: impl IntoIterator<Item = &'a BenchmarkResult>) -> Vec<Row<'a>> {
    grouped(benchmarks, |it| Some((family(&it.name)?, outcome(it))))
}

/// "+3.1% to +12.0%"
pub fn range(changes: impl Iterator<Item = f64> + Clone) -> String {
    let ends = [f64::min, f64::max].map(|pick| changes.clone().reduce(pick).map(units::change));
    match ends.map(Option::unwrap_or_default) {
        [low, high] if low == high => low,
        [low, high] => format!("{low} to {high}"),
    }
}

pub fn table(rows: &[Row<'_>], names: &Names<'_>) -> Table {
    let is_shown = |metric: &Metric| {
        let mut results = rows.iter().flatten().filter_map(|it| it.metric(*metric));
        [Metric::INSTRUCTIONS, Metric::TIME].contains(metric)
            || results.any(|it| it.limit.is_some())
    };
    let metrics: Vec<Metric> = Metric::gated().filter(is_shown).collect();
    // Each unit would be a column that few rows fill.
    let titles =
        metrics.iter().map(|metric| format!(">{}", metric.label)).chain([">own figure".into()]);
    let columns = ["benchmark".into()]
        .into_iter()
        .chain(titles)
        .chain([">since the anchor".into(), "status".into()]);
    let row = |members: &Row<'_>| {
        let first = members[0];
        let name = match family(&first.name) {
            Some((stem, rest)) if members.len() > 1 => {
                code(&format!("{}{rest}", names.short(stem))).text(format!(" ({})", members.len()))
            }
            _ => code(names.short(&first.name)),
        };
        let drifts =
            members.iter().flat_map(|it| &it.drift).filter(|it| it.status < DriftStatus::Within);
        let figure = first
            .with_figures([].into_iter())
            .min_by_key(|(_, it)| (it.status.is_none(), it.status));
        let figure = figure.map_or(String::new(), |(metric, _)| match metric.label {
            unit if first.name.ends_with(unit) => cell(members, metric),
            unit => format!("{} {unit}", cell(members, metric)),
        });
        let cells = metrics.iter().map(|&metric| cell(members, metric)).chain([figure]);
        let last = [range(drifts.filter_map(|it| it.total.change)), outcome(first)];
        let cells: Vec<Line> = [name].into_iter().chain(cells.chain(last).map(text)).collect();
        (Tone::of(first.status), cells)
    };
    Table { columns: columns.collect(), rows: rows.iter().map(row).collect() }
        .without_empty_columns()
}

/// The change, or head's figure where there is nothing to compare it with.
fn cell(members: &Row<'_>, metric: Metric) -> String {
    let results = members.iter().filter_map(|it| it.metric(metric));
    match members[0].metric(metric).filter(|it| members.len() == 1 && it.base.is_none()) {
        Some(alone) => alone.head.map(|head| amount(head, alone.unit)).unwrap_or_default(),
        None => range(results.filter_map(|it| it.change)),
    }
}

/// The status, and what decided it if instructions did not.
fn outcome(benchmark: &BenchmarkResult) -> String {
    let word = status::of_benchmark(benchmark);
    let is_over = benchmark.budgets.iter().any(|it| it.status == Status::Regressed);
    let floored = benchmark.gated().find(|(_, it)| it.floor.is_some());
    let leading = benchmark.leading().filter(|(_, it)| it.status == Some(benchmark.status));
    match (benchmark.status, leading, floored) {
        (Status::Unchanged, _, Some((metric, result))) => {
            format!("{} {}", metric.label, status::of_metric(result, Status::Unchanged))
        }
        (Status::Regressed, None, _) if is_over => "over budget".into(),
        (Status::Unchanged, ..) | (_, None | Some((Metric::INSTRUCTIONS, _)), _) => word.into(),
        (_, Some((metric, _)), _)
            if metric.is_figure() && benchmark.name.ends_with(metric.label) =>
        {
            word.into()
        }
        (_, Some((metric, _)), _) => format!("{word} in {}", metric.label),
    }
}
