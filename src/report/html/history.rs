//! The history as one page that needs no network.

use std::fmt::Write;

use maud::{Markup, PreEscaped, Render, html};

use super::blocks::{self, figure, sortable};
use crate::model::units::{self, amount, counted};
use crate::model::{BenchmarkHistory, History, Metric, Series, Unit, short_commit};
use crate::report::document::{Tone, code, tidy};
use crate::report::history::{self as words, day};
use crate::stats::Interval;

const PLOT_LEFT: f64 = 76.0;
const PLOT_WIDTH: f64 = 910.0;
const PLOT_TOP: f64 = 12.0;
const PLOT_HEIGHT: f64 = 140.0;
/// A longer series is drawn by the extremes of each of this many columns.
const COLUMNS: usize = 200;
const MOST_STEPS: usize = 100;
const MOST_BREAKS: usize = 50;
/// Only so many benchmarks start unfolded.
const MOST_OPEN: usize = 8;

pub fn render(history: &History) -> String {
    let body = html! {
        style { (PreEscaped(include_str!("history.css"))) }
        header {
            h1 { "Performance history" }
            p { (words::span(history)) ", for " (counted(history.benchmarks.len(), "benchmark")) "." }
        }
        (blocks::all(words::caveats(history)))
        (overview(history))
        @if words::has_breaks(history) { p.faint { (words::LIKE_FOR_LIKE) } }
        @for (index, each) in history.benchmarks.iter().enumerate() { (section(history, index, each)) }
        (breaks(history))
        footer { "Written by perfgate. Point at a chart, or focus it and use the arrow keys, to see a commit." }
        // The charts' script looks commits up here, by their place.
        div id="commits" data-url=(history.commit_url.as_deref().unwrap_or_default()) hidden {
            @for it in &history.commits { (it.commit) " " (day(it)) " " (tidy(&it.subject, 100)) "\n" }
        }
        script { (PreEscaped(include_str!("history.js"))) }
    };
    blocks::page("perfgate: performance history", body)
}

fn link(history: &History, commit: &str, content: Markup) -> Markup {
    match &history.commit_url {
        Some(url) => html! { a href={ (url) (commit) } { (content) } },
        None => content,
    }
}

fn commit_link(history: &History, commit: &str) -> Markup {
    link(history, commit, code(short_commit(commit)).render())
}

fn overview(history: &History) -> Markup {
    let view = format!("{PLOT_LEFT} 0 {PLOT_WIDTH} {}", PLOT_HEIGHT + 2.0 * PLOT_TOP);
    let row = |(index, benchmark): (usize, &BenchmarkHistory)| {
        let (metric, series) = benchmark.series().next()?;
        let name = html! { a href={ "#b" (index) } { (code(&benchmark.name)) } };
        let trend = html! {
            svg.trend viewBox=(view) preserveAspectRatio="none" aria-hidden="true" {
                use href={ "#t" (index) "-0" } {}
            }
        };
        let last = series.steps.last().map(|step| {
            let commit = commit_link(history, &step.commit);
            (html! { (units::change(step.change)) " in " (commit) }, step.index.to_string())
        });
        let cells = vec![
            (name, tidy(&benchmark.name, 200)),
            (metric.label.render(), metric.label.into()),
            (trend, String::new()),
            figure(words::latest(series), |value| amount(value, series.unit)),
            figure(words::overall_change(series), units::change),
            figure(Some(series.steps.len() as f64), |count| count.to_string()),
            last.unwrap_or_default(),
        ];
        Some((series.steps.last().map_or(Tone::Plain, words::tone), cells))
    };
    sortable(
        &["benchmark", "metric", "trend", ">latest", ">change", ">steps", ">last step"],
        history.benchmarks.iter().enumerate().filter_map(row),
    )
}

fn section(history: &History, index: usize, benchmark: &BenchmarkHistory) -> Markup {
    let found = |series: &Series| match (
        words::is_too_short(series),
        counted(series.steps.len(), "step"),
    ) {
        (true, _) => "too few results to find steps".into(),
        (_, steps) if series.noisy => format!("{steps}, by change-point detection"),
        (_, steps) => steps,
    };
    html! { details.benchmark.plain id={ "b" (index) } open[history.benchmarks.len() <= MOST_OPEN] {
        summary { h2 { (code(&benchmark.name)) } }
        @for (number, (metric, series)) in benchmark.series().enumerate() {
            details open[number == 0 || (metric == Metric::TIME && !series.steps.is_empty())] {
                summary { (metric.label) " " span.faint { "· " (found(series)) } }
                (chart(history, &format!("t{index}-{number}"), metric, series))
                @if !series.steps.is_empty() { (steps(history, metric, series)) }
            }
        }
    } }
}

/// To a whole number, or to three digits if it has fewer.
fn shortened(value: f64) -> f64 {
    if value >= 100.0 { value.round() } else { format!("{value:.2e}").parse().unwrap_or(value) }
}

/// From commits and values to the chart's coordinates.
struct Scale {
    commits: usize,
    values: Interval,
}

impl Scale {
    fn x(&self, index: f64) -> i64 {
        (PLOT_LEFT + PLOT_WIDTH * (index + 0.5) / self.commits as f64).round() as i64
    }

    fn y(&self, value: f64) -> i64 {
        let Interval { low, high } = self.values;
        (PLOT_TOP + PLOT_HEIGHT * (high - value) / (high - low)).round() as i64
    }
}

/// Every point of a short series. Of a long one, each column's lowest and highest.
fn drawn_points(series: &Series) -> Vec<(usize, f64)> {
    let points: Vec<(usize, f64)> = series.points().collect();
    let by_value = |a: &&(usize, f64), b: &&(usize, f64)| a.1.total_cmp(&b.1);
    let columns = points.chunks(points.len().div_ceil(COLUMNS).max(1));
    let extremes =
        columns.flat_map(|column| [column.iter().min_by(by_value), column.iter().max_by(by_value)]);
    let steps = series.steps.iter().rev().take(MOST_STEPS);
    let steps = steps.filter_map(|step| Some((step.index, series.values[step.index]?)));
    let mut drawn: Vec<(usize, f64)> =
        extremes.flatten().chain(points.last()).copied().chain(steps).collect();
    drawn.sort_by_key(|(index, _)| *index);
    drawn.dedup_by_key(|(index, _)| *index);
    drawn
}

/// A level is held until the next point, and the line is lifted where the environment changed.
fn path(series: &Series, points: &[(usize, f64)], scale: &Scale) -> String {
    let (mut path, mut last) = (String::new(), None);
    for &(index, value) in points {
        let stretch = series.stretches.partition_point(|stretch| stretch.index <= index);
        let (start, end, y) =
            (scale.x(index as f64 - 0.5), scale.x(index as f64 + 0.5), scale.y(value));
        match last.replace(stretch) {
            Some(previous) if previous == stretch => write!(path, "H{start}V{y}H{end}"),
            _ => write!(path, "M{start} {y}H{end}"),
        }
        .ok();
    }
    path
}

fn chart(history: &History, id: &str, metric: Metric, series: &Series) -> Markup {
    let scale = Scale { commits: history.commits.len(), values: words::range(series) };
    let (right, bottom) = (PLOT_LEFT + PLOT_WIDTH, PLOT_TOP + PLOT_HEIGHT);
    let Interval { low, high } = scale.values;
    let ends =
        [(history.commits.first(), PLOT_LEFT, "start"), (history.commits.last(), right, "end")];
    let mut breaks: Vec<_> = series.stretches.windows(2).collect();
    // Runners that take turns would otherwise paint the chart over.
    breaks.dedup_by_key(|pair| pair[1].index * MOST_BREAKS / scale.commits.max(MOST_BREAKS));
    let points = drawn_points(series);
    let data = points.iter().map(|(index, value)| format!("{index}:{}", shortened(*value)));
    let unit = match series.unit {
        Unit::Nanoseconds => " ns",
        Unit::Bytes => " bytes",
        _ => "",
    };
    html! { figure.history {
        div.scroll {
            svg viewBox=(format!("0 0 {} {}", right + 14.0, bottom + 28.0)) tabindex="0"
                aria-label={ (metric.label) " by commit" } data-left=(PLOT_LEFT) data-width=(PLOT_WIDTH)
                data-unit=(unit) data-points=(Vec::from_iter(data).join(" ")) {
                path.cursor {}
                @for value in [low, low.midpoint(high), high] {
                    path.grid d=(format!("M{PLOT_LEFT} {}H{right}", scale.y(value))) {}
                    text x=(PLOT_LEFT - 8.0) y=(scale.y(value) + 4) text-anchor="end" { (amount(shortened(value), series.unit)) }
                }
                @for (commit, x, anchor) in ends {
                    text x=(x) y=(bottom + 20.0) text-anchor=(anchor) { (commit.map(day).unwrap_or_default()) }
                }
                @for pair in breaks {
                    path class="break" d=(format!("M{} 2V{}", scale.x(pair[1].index as f64 - 0.5), bottom + 6.0)) {
                        title { (words::environment_change(history, metric, pair)) }
                    }
                }
                g.level { path id=(id) vector-effect="non-scaling-stroke" d=(path(series, &points, &scale)) {} }
                @for step in series.steps.iter().rev().take(MOST_STEPS) {
                    (link(history, &step.commit, html! {
                        circle class=(words::tone(step)) cx=(scale.x(step.index as f64 - 0.5)) cy=(scale.y(step.after)) r="4" {
                            title { (units::change(step.change)) " in " (short_commit(&step.commit)) }
                        }
                    }))
                }
            }
        }
        output {}
    } }
}

fn steps(history: &History, metric: Metric, series: &Series) -> Markup {
    let rows = series.steps.iter().rev().take(MOST_STEPS).map(|step| {
        let plain = |text: &str| (text.render(), text.to_owned());
        let values = [step.before, step.after].map(|value| amount(value, series.unit)).join(" → ");
        let cells = vec![
            (commit_link(history, &step.commit), step.index.to_string()),
            plain(day(&history.commits[step.index])),
            plain(&words::subject(history, step)),
            (words::functions(step, metric).render(), String::new()),
            (values.render(), step.after.to_string()),
            figure(Some(step.change), units::change),
        ];
        (words::tone(step), cells)
    });
    html! {
        (sortable(&["commit", "date", "subject", "top functions", ">value", ">change"], rows))
        (left_out(series.steps.len(), MOST_STEPS))
    }
}

fn left_out(count: usize, most: usize) -> Markup {
    html! { @if count > most { p.faint { "The latest " (most) " of " (count) ". The JSON has all." } } }
}

fn breaks(history: &History) -> Markup {
    let (latest, count) = words::latest_breaks(history, MOST_BREAKS);
    html! { @if count > 0 {
        h3 { "Changes of toolchain or host" }
        p { "A dashed line marks each. A value is compared only with others that were measured alike." }
        ul { @for (commit, how) in &latest {
            li { (commit_link(history, &commit.commit)) " " (day(commit)) ": " (how) }
        } }
        (left_out(count, MOST_BREAKS))
    } }
}
