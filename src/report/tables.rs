//! The tables that every format shares.

use super::document::{Block, Line, Table, Tone, code, text};
use super::summary::{budget_basis, growth, holds_still};
use super::{drift_figures, status};
use crate::model::units::{self, amount, counted, percent, signed};
use crate::model::{
    BenchmarkResult, BudgetResult, DriftResult, DriftStatus, FunctionChange, Metric, MetricResult,
    Report, Status, Unit, WHOLE_PROCESS,
};

const SHOWN_FUNCTIONS: usize = 5;
const SHOWN_BUDGETS: usize = 8;
/// A row takes far more memory than its benchmark does in a report.
pub const MOST_LISTED: usize = 10_000;

/// For after a list of the first [`MOST_LISTED`], which are the worst.
pub fn unlisted(benchmarks: &[BenchmarkResult]) -> Vec<Block> {
    let more = benchmarks.len().checked_sub(MOST_LISTED).filter(|&more| more > 0);
    let note = |more| format!("The JSON report has {}.", counted(more, "more benchmark"));
    more.map(|more| Block::Paragraph(text(note(more)))).into_iter().collect()
}

pub fn overview<'a>(benchmarks: impl IntoIterator<Item = &'a BenchmarkResult>) -> Table {
    let mut table =
        Table::new(&["benchmark", "metric", ">base", ">head", ">change", ">limit", "status"]);
    for benchmark in benchmarks.into_iter().take(MOST_LISTED) {
        let is_shown = |(metric, result): &(Metric, &MetricResult)| is_in_overview(*metric, result);
        let metrics = benchmark.with_figures(Metric::gated()).filter(is_shown);
        let mut rows: Vec<(Tone, Vec<Line>)> =
            metrics.map(|(metric, result)| metric_row(benchmark, metric, result)).collect();
        rows.extend(benchmark.budgets.iter().map(|budget| budget_row(benchmark, budget)));
        if rows.is_empty() || (benchmark.error.is_some() && benchmark.status != Status::Regressed) {
            let is_skipped = !benchmark.measured && benchmark.status > Status::Failed;
            let is_plain = benchmark.error.is_none() && benchmark.status != Status::Removed;
            let note = if is_skipped && is_plain { status::NOT_MEASURED } else { "" };
            rows = vec![(
                Tone::of(benchmark.status),
                ["", note, "", "", "", "", status::of_benchmark(benchmark)].map(text).into(),
            )];
        }
        let notable = benchmark.drift.as_deref().filter(|drift| drift.status < DriftStatus::Within);
        rows.extend(notable.map(drift_row));
        rows[0].1[0] = code(&benchmark.name);
        table.rows.extend(rows);
    }
    table.without_empty_columns()
}

fn is_in_overview(metric: Metric, result: &MetricResult) -> bool {
    result.limit.is_some()
        || metric.is_figure()
        || [Metric::INSTRUCTIONS, Metric::TIME].contains(&metric)
}

/// The budgets that are not plainly kept, but for the one that is `told` already.
pub fn notable_budgets(report: &Report, told: Option<&BudgetResult>) -> Option<Table> {
    let mut table =
        Table::new(&["benchmark", "budget", ">base", ">head", ">change", ">limit", "status"]);
    let all =
        report.benchmarks.iter().flat_map(|each| each.budgets.iter().map(move |it| (each, it)));
    let notable = all.filter(|(_, it)| {
        (it.status <= Status::Inconclusive || it.broken_on_base) && Some(*it) != told
    });
    for (benchmark, budget) in notable.take(SHOWN_BUDGETS) {
        let (tone, mut cells) = budget_row(benchmark, budget);
        cells[0] = code(&benchmark.name);
        table.rows.push((tone, cells));
    }
    (!table.rows.is_empty()).then(|| table.without_empty_columns())
}

fn shown_status(benchmark: &BenchmarkResult, status: Status) -> Status {
    if benchmark.status == Status::Accepted && status == Status::Regressed {
        Status::Accepted
    } else {
        status
    }
}

fn metric_row(
    benchmark: &BenchmarkResult,
    metric: Metric,
    result: &MetricResult,
) -> (Tone, Vec<Line>) {
    let status = result
        .status
        .or_else(|| result.base.is_none().then_some(benchmark.status))
        .map(|status| shown_status(benchmark, status));
    let limit =
        result.limit.map_or(if result.base.is_some() { "off" } else { "" }.into(), units::limit);
    let cells = [
        String::new(),
        if result.instrument.ends_with(WHOLE_PROCESS) {
            format!("{}, {WHOLE_PROCESS}", metric.label)
        } else {
            metric.label.into()
        },
        value(result, result.base),
        value(result, result.head),
        change(metric, result),
        limit,
        status.map(|it| status::of_metric(result, it)).unwrap_or_default(),
    ];
    (status.map_or(Tone::Plain, Tone::of), cells.map(text).into())
}

fn drift_row(drift: &DriftResult) -> (Tone, Vec<Line>) {
    let (metric, total) = (drift_figures::metric(drift), &drift.total);
    let cells = [
        String::new(),
        format!("{} since the anchor", metric.label),
        value(total, total.base),
        value(total, total.head),
        change(metric, total),
        drift_figures::allowance(drift),
        drift.status.name().into(),
    ];
    (drift_figures::tone(drift.status), cells.map(text).into())
}

fn value(result: &MetricResult, value: Option<f64>) -> String {
    value.map(|value| amount(value, result.unit)).unwrap_or_default()
}

fn change(metric: Metric, result: &MetricResult) -> String {
    let is_estimate = metric.events.is_empty() || !holds_still(result);
    let interval = result.interval.filter(|interval| is_estimate && interval.high > interval.low);
    let range = interval.map(|interval| {
        format!(" [{}, {}]", units::change(interval.low), units::change(interval.high))
    });
    result.change.map(units::change).unwrap_or_default() + &range.unwrap_or_default()
}

fn budget_row(benchmark: &BenchmarkResult, budget: &BudgetResult) -> (Tone, Vec<Line>) {
    let margin = budget
        .samples
        .head
        .map(|share| format!(" ± {}", percent(2.0 * share.error)))
        .unwrap_or_default();
    let status = shown_status(benchmark, budget.status);
    let word = match status {
        Status::Regressed => "over budget",
        Status::Unchanged if budget.broken_on_base => "over on base too",
        Status::Unchanged => "within budget",
        other => other.name(),
    };
    let figures = [
        budget.base.map(percent).unwrap_or_default(),
        percent(budget.head) + &margin,
        String::new(),
        units::limit(budget.budget),
        word.into(),
    ];
    let subject = text(format!("{} in ", budget_basis(budget))).code(&budget.pattern);
    (Tone::of(status), [Line::default(), subject].into_iter().chain(figures.map(text)).collect())
}

/// The largest changes, and a remainder that makes the rows add up to the total.
pub fn functions(metric: Metric, result: &MetricResult) -> Option<Table> {
    let mut shown: Vec<&FunctionChange> = result.functions.iter().collect();
    shown.sort_by(|a, b| a.noise.cmp(&b.noise).then(b.delta.abs().total_cmp(&a.delta.abs())));
    let largest = shown.iter().map(|row| row.delta.abs()).fold(0.0, f64::max);
    // Noise is worth a row only in a function that is hot.
    let is_hot = |row: &FunctionChange| {
        row.samples.is_some_and(|samples| samples.head.q.max(samples.base.q) >= 0.1)
    };
    shown.retain(|row| {
        if row.noise {
            is_hot(row)
        } else {
            row.delta.abs() >= largest / if row.samples.is_some() { 10.0 } else { 200.0 }
        }
    });
    shown.truncate(SHOWN_FUNCTIONS);
    if shown.iter().all(|row| row.noise) {
        return None;
    }
    let listed: f64 = result.functions.iter().map(|row| row.delta).sum();
    let total = listed + result.remainder.map_or(0.0, |rest| rest.delta);
    let title = match (metric, &result.language) {
        (Metric::TIME, Some(language)) => format!("self time in {language} (sampled)"),
        (Metric::TIME, None) => "self time (sampled)".into(),
        _ => format!("{} by function", metric.label),
    };
    let mut table = Table::new(&[&title, ">base", ">head", ">change", ">share of samples", ""]);
    for row in &shown {
        let margin =
            row.error.map(|error| format!(" ± {}", amount(error, result.unit))).unwrap_or_default();
        let share = row
            .samples
            .filter(|samples| samples.head.n > 0)
            .map(|samples| {
                format!("{} ± {}", percent(samples.head.q), percent(2.0 * samples.head.error))
            })
            .unwrap_or_default();
        let figures = [
            amount(row.base, result.unit),
            amount(row.head, result.unit),
            signed(row.delta, result.unit) + &margin,
            share,
        ];
        let cells = [code(&row.name)]
            .into_iter()
            .chain(figures.map(text))
            .chain([note(row, result.unit)])
            .collect();
        table.rows.push((if row.noise { Tone::Faint } else { Tone::Plain }, cells));
    }
    let sum_row = |label: &str, delta: f64| {
        [label, "", "", &signed(delta, result.unit), "", ""].map(text).into()
    };
    let others = (result.functions.len() - shown.len())
        .saturating_add(result.remainder.map_or(0, |rest| rest.functions));
    if others > 0 {
        table.rows.push((
            Tone::Faint,
            sum_row(
                &counted(others, "other"),
                total - shown.iter().map(|row| row.delta).sum::<f64>(),
            ),
        ));
    }
    if table.rows.len() > 1 {
        table.rows.push((Tone::Plain, sum_row("total", total)));
    }
    Some(table.without_empty_columns())
}

fn note(row: &FunctionChange, unit: Unit) -> Line {
    let was = row.was.as_deref().map(|name| text("was ").code(name));
    let moved = row.moved.first().map(|name| text("some work only moved to or from ").code(name));
    let remarks = [row.noise.then(|| text("noise")), growth(row, unit).map(text), was, moved];
    remarks
        .into_iter()
        .flatten()
        .reduce(|first, second| first.text("; ").then(second))
        .unwrap_or_default()
}

/// Everything measured that the overview leaves out.
pub fn other_metrics(benchmark: &BenchmarkResult) -> Option<Table> {
    let mut table = Table::new(&["also measured", ">base", ">head", ">change"]);
    for (metric, result) in
        Metric::all().filter_map(|metric| Some((metric, benchmark.metric(metric)?)))
    {
        if !is_in_overview(metric, result) {
            let cells = [
                metric.label.into(),
                value(result, result.base),
                value(result, result.head),
                result.change.map(units::change).unwrap_or_default(),
            ];
            table.rows.push((Tone::Plain, cells.map(text).into()));
        }
    }
    (!table.rows.is_empty()).then(|| table.without_empty_columns())
}
