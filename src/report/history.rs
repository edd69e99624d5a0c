//! The history in a terminal, and the wording that its page shares.

use std::collections::{BTreeMap, BTreeSet};

use super::document::{self, Block, Line, Table, Tone, code, text, tidy};
use super::terminal::{self, Style};
use crate::model::units::{self, amount, counted, signed};
use crate::model::{
    BenchmarkHistory, Commit, History, Metric, Series, Step, Stretch, Unit, short_commit,
};
use crate::stats::change_points::FEWEST_POINTS;
use crate::stats::{self, Interval};

const SPARK_WIDTH: usize = 40;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const BREAK: char = '┊';
const LATEST_STEPS: usize = 5;

/// Without `chosen` metrics or `verbose`, it shows instructions and time.
pub fn render(history: &History, style: Style, chosen: &[Metric]) -> String {
    let is_shown = |(metric, _): &(Metric, &Series)| {
        style.verbose || !chosen.is_empty() || [Metric::INSTRUCTIONS, Metric::TIME].contains(metric)
    };
    let most = if style.verbose { usize::MAX } else { LATEST_STEPS };
    let mut table = Table::new(&["benchmark", "metric", "trend", ">latest", ">change", ">steps"]);
    let mut sections = Vec::new();
    for benchmark in &history.benchmarks {
        let mut name = code(&benchmark.name);
        for (metric, series) in benchmark.series().filter(is_shown) {
            let cells = [
                metric.label.into(),
                sparkline(series, SPARK_WIDTH),
                latest(series).map(|value| amount(value, series.unit)).unwrap_or_default(),
                overall_change(series).map(units::change).unwrap_or_default(),
                if is_too_short(series) { "?".into() } else { series.steps.len().to_string() },
            ];
            let cells = [std::mem::take(&mut name)].into_iter().chain(cells.map(text)).collect();
            table.rows.push((Tone::Plain, cells));
            sections.push(steps(history, benchmark, metric, series, most));
        }
    }
    let mut opening = vec![Block::Heading(span(history)), Block::Table(table)];
    opening.extend(has_breaks(history).then(|| Block::Paragraph(text(LIKE_FOR_LIKE))));
    let sections =
        [opening].into_iter().chain(sections).chain([breaks(history, most), caveats(history)]);
    let sections = sections.filter(|section| !section.is_empty());
    sections.map(|section| terminal::blocks(&section, style)).collect::<Vec<_>>().join("\n")
}

pub const LIKE_FOR_LIKE: &str =
    "Each change is since the first result with the latest one's toolchain and host.";

pub fn has_breaks(history: &History) -> bool {
    let mut all = history.benchmarks.iter().flat_map(BenchmarkHistory::series);
    all.any(|(_, series)| series.stretches.len() > 1)
}

pub fn day(commit: &Commit) -> &str {
    commit.date.get(..10).unwrap_or_default()
}

/// "120 recorded commits, from 3f9c2ab (2026-01-05) to 8d41e07 (2026-03-01)"
pub fn span(history: &History) -> Line {
    let dated =
        |commit: &Commit| code(short_commit(&commit.commit)).text(format!(" ({})", day(commit)));
    let count = text(counted(history.commits.len(), "recorded commit"));
    match &history.commits[..] {
        [first, .., last] => {
            count.text(", from ").then(dated(first)).text(" to ").then(dated(last))
        }
        [only] => count.text(": ").then(dated(only)),
        [] => count,
    }
}

pub fn caveats(history: &History) -> Vec<Block> {
    const MOST: usize = 20;
    let shown =
        history.caveats.iter().take(MOST).map(|each| document::caveat(Line::default(), each));
    let more =
        history.caveats.len().checked_sub(MOST + 1).map(|more| counted(more + 1, "more warning"));
    shown.chain(more.map(|more| Block::Paragraph(text(format!("The JSON has {more}."))))).collect()
}

/// It is noisy, and has too few values to show a step or to rule one out.
pub fn is_too_short(series: &Series) -> bool {
    series.noisy && series.points().nth(FEWEST_POINTS - 1).is_none()
}

pub fn latest(series: &Series) -> Option<f64> {
    series.points().next_back().map(|(_, value)| value)
}

/// Since the first value that was measured like the latest. In a noisy series, the steps alone.
pub fn overall_change(series: &Series) -> Option<f64> {
    let [(first, before), (_, after)] = series.comparable_ends().filter(|[a, b]| a.0 < b.0)?;
    if !series.noisy {
        return Some(stats::change(before, after));
    }
    let steps = series.steps.iter().filter(|step| step.index > first);
    steps.map(|step| 1.0 + step.change).reduce(|all, next| all * next).map(|factor| factor - 1.0)
}

/// The values that a chart spans. It has a least height, so that nothing is made of a trifle.
pub fn range(series: &Series) -> Interval {
    let Interval { low, high } = Interval::spanning(series.points().map(|(_, value)| value));
    let high = high.max(low * if series.noisy { 1.2 } else { 1.02 });
    Interval { low, high: if high > low { high } else { low + 1.0 } }
}

pub fn sparkline(series: &Series, most: usize) -> String {
    let (count, Interval { low, high }) = (series.values.len(), range(series));
    let width = count.min(most);
    let breaks = series.stretches.get(1..).unwrap_or_default();
    let cell = |column: usize| {
        let places = column * count / width..(column + 1) * count / width;
        let values: Vec<f64> = series.values[places.clone()].iter().flatten().copied().collect();
        let height = (stats::median(&values) - low) / (high - low) * (BARS.len() - 1) as f64;
        let bar = if values.is_empty() { ' ' } else { BARS[(height.round() as usize).min(7)] };
        let is_broken = breaks.iter().any(|stretch| places.contains(&stretch.index));
        is_broken.then_some(BREAK).into_iter().chain([bar])
    };
    (0..width).flat_map(cell).collect()
}

pub fn tone(step: &Step) -> Tone {
    if step.is_worse { Tone::Bad } else { Tone::Good }
}

/// The commit's subject, or that there are several commits.
pub fn subject(history: &History, step: &Step) -> String {
    let subject = tidy(&history.commits[step.index].subject, 50);
    match step.suspects {
        0 | 1 => subject,
        count => format!("{subject} (or one of the {} before)", count - 1),
    }
}

/// "`fold` +350k, `scan` +12k"
pub fn functions(step: &Step, metric: Metric) -> Line {
    let rows = step.functions.iter().map(|row| {
        let more = if row.at_least { " or more" } else { "" };
        let unit = if metric == Metric::INSTRUCTIONS { "" } else { " instructions" };
        code(&tidy(&row.name, 60)).text(format!(" {}{unit}{more}", signed(row.delta, Unit::Count)))
    });
    let redefined = step.redefined.then(|| text("its definition changed"));
    redefined
        .into_iter()
        .chain(rows)
        .reduce(|all, next| all.text(", ").then(next))
        .unwrap_or_default()
}

fn steps(
    history: &History,
    benchmark: &BenchmarkHistory,
    metric: Metric,
    series: &Series,
    most: usize,
) -> Vec<Block> {
    let mut table = Table::new(&["commit", "date", "subject", ">change", "top functions"]);
    for step in series.steps.iter().rev().take(most) {
        let cells = vec![
            code(short_commit(&step.commit)),
            text(day(&history.commits[step.index])),
            text(subject(history, step)),
            text(units::change(step.change)),
            functions(step, metric),
        ];
        table.rows.push((tone(step), cells));
    }
    let count = counted(series.steps.len(), "step");
    let rest =
        if series.steps.len() > most { format!("; the latest {most}") } else { String::new() };
    let title = code(&benchmark.name).text(format!(": {count} in {}{rest}", metric.label));
    let blocks = [Block::Heading(title), Block::Table(table.without_empty_columns())];
    if series.steps.is_empty() { Vec::new() } else { blocks.into() }
}

/// What differs between two stretches in a row: "compiler GCC 12 → GCC 13".
pub fn environment_change(history: &History, metric: Metric, pair: &[Stretch]) -> String {
    let [old, new] = [0, 1].map(|at| {
        let traits = history.environments[pair[at].environment].traits(metric).into_iter();
        traits.filter(|(_, value)| !value.is_empty()).collect::<BTreeMap<_, _>>()
    });
    let names: BTreeSet<&str> = old.keys().chain(new.keys()).copied().collect();
    let change = |name: &str| {
        let [old, new] = [&old, &new].map(|traits| traits.get(name).map_or("none", String::as_str));
        (old != new).then(|| format!("{name} {old} → {new}"))
    };
    tidy(&names.into_iter().filter_map(change).collect::<Vec<_>>().join("; "), 300)
}

/// The latest `most` changes of toolchain or host, over all benchmarks, and how many there are.
pub fn latest_breaks(history: &History, most: usize) -> (Vec<(&Commit, String)>, usize) {
    let mut all = BTreeMap::new();
    for (metric, series) in history.benchmarks.iter().flat_map(BenchmarkHistory::series) {
        for pair in series.stretches.windows(2) {
            all.entry(pair[1].index).or_insert((metric, pair));
        }
    }
    let latest = all.iter().rev().take(most).map(|(&index, &(metric, pair))| {
        (&history.commits[index], environment_change(history, metric, pair))
    });
    (latest.collect(), all.len())
}

fn breaks(history: &History, most: usize) -> Vec<Block> {
    let (latest, count) = latest_breaks(history, most);
    let rest = if count > most { format!("; the latest {most}") } else { String::new() };
    let title = format!(
        "{BREAK} {} of toolchain or host{rest}. Only like is compared with like.",
        counted(count, "change")
    );
    let heading = [Block::Heading(text(title))];
    let rows = latest.iter().map(|(commit, how)| {
        Block::Paragraph(text("  ").code(short_commit(&commit.commit)).text(format!(": {how}")))
    });
    if count == 0 { Vec::new() } else { heading.into_iter().chain(rows).collect() }
}
