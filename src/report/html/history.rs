//! The history as one page that needs no network.

use std::fmt::Write;

use super::{blocks, class, line, page, sortable};
use crate::model::units::{self, amount, counted};
use crate::model::{BenchmarkHistory, Commit, History, Metric, Series, short_commit};
use crate::report::document::{Tone, code, tidy};
use crate::report::history::{self as words, day};
use crate::report::junit::escape;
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
    let mut body = format!(
        "<style>\n{}</style>\n<header><h1>Performance history</h1><p>{}, for {}.</p></header>\n",
        include_str!("history.css"),
        line(&words::span(history)),
        counted(history.benchmarks.len(), "benchmark")
    );
    body += &blocks(&words::caveats(history));
    body += &overview(history);
    let note = || format!("<p class=\"faint\">{}</p>\n", escape(words::LIKE_FOR_LIKE));
    body.extend(words::has_breaks(history).then(note));
    body.extend(
        history.benchmarks.iter().enumerate().map(|(index, each)| section(history, index, each)),
    );
    body += &breaks(history);
    // The charts' script looks commits up here, by their place.
    let entry = |commit: &Commit| {
        escape(&format!("{} {} {}\n", commit.commit, day(commit), tidy(&commit.subject, 100)))
    };
    let url = escape(history.commit_url.as_deref().unwrap_or_default());
    write!(
        body,
        "<footer>Written by perfgate. Point at a chart, or focus it and use the arrow keys, to see a commit.</footer>\n\
         <div id=\"commits\" data-url=\"{url}\" hidden>{}</div>\n<script>\n{}</script>\n",
        history.commits.iter().map(entry).collect::<String>(),
        include_str!("history.js")
    )
    .ok();
    page("perfgate: performance history", &body)
}

fn link(history: &History, commit: &str, content: &str) -> String {
    match &history.commit_url {
        Some(url) => format!("<a href=\"{}{}\">{content}</a>", escape(url), escape(commit)),
        None => content.into(),
    }
}

fn commit_link(history: &History, commit: &str) -> String {
    link(history, commit, &line(&code(short_commit(commit))))
}

fn overview(history: &History) -> String {
    let row = |(index, benchmark): (usize, &BenchmarkHistory)| {
        let (metric, series) = benchmark.series().next()?;
        let figure = |value: Option<f64>, show: &dyn Fn(f64) -> String| {
            value.map(|value| (show(value), value.to_string())).unwrap_or_default()
        };
        let name = format!("<a href=\"#b{index}\">{}</a>", line(&code(&benchmark.name)));
        let trend = format!(
            "<svg class=\"trend\" viewBox=\"{PLOT_LEFT} 0 {PLOT_WIDTH} {}\" preserveAspectRatio=\"none\" aria-hidden=\"true\"><use href=\"#t{index}{}\"/></svg>",
            PLOT_HEIGHT + 2.0 * PLOT_TOP,
            metric.key
        );
        let last = series.steps.last().map(|step| {
            let (commit, change) = (commit_link(history, &step.commit), units::change(step.change));
            (format!("{change} in {commit}"), step.index.to_string())
        });
        let cells = vec![
            (name, tidy(&benchmark.name, 200)),
            (metric.label.into(), metric.label.into()),
            (trend, String::new()),
            figure(words::latest(series), &|value| amount(value, series.unit)),
            figure(words::overall_change(series), &units::change),
            figure(Some(series.steps.len() as f64), &|count| count.to_string()),
            last.unwrap_or_default(),
        ];
        Some((series.steps.last().map_or(Tone::Plain, words::tone), cells))
    };
    sortable(
        &["benchmark", "metric", "trend", ">latest", ">change", ">steps", ">last step"],
        history.benchmarks.iter().enumerate().filter_map(row),
    )
}

fn section(history: &History, index: usize, benchmark: &BenchmarkHistory) -> String {
    let mut body = String::new();
    for (number, (metric, series)) in benchmark.series().enumerate() {
        let is_main = number == 0 || (metric == Metric::TIME && !series.steps.is_empty());
        let found = match (words::is_too_short(series), counted(series.steps.len(), "step")) {
            (true, _) => "too few results to find steps".into(),
            (_, steps) if series.noisy => format!("{steps}, by change-point detection"),
            (_, steps) => steps,
        };
        write!(
            body,
            "<details{}><summary>{} <span class=\"faint\">· {found}</span></summary>\n{}{}</details>\n",
            if is_main { " open" } else { "" },
            metric.label,
            chart(history, &format!("t{index}{}", metric.key), metric, series),
            steps(history, metric, series)
        )
        .ok();
    }
    let open = if history.benchmarks.len() <= MOST_OPEN { " open" } else { "" };
    let title = line(&code(&benchmark.name));
    format!(
        "<details class=\"benchmark plain\" id=\"b{index}\"{open}><summary><h2>{title}</h2></summary>\n{body}</details>\n"
    )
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

fn chart(history: &History, id: &str, metric: Metric, series: &Series) -> String {
    let scale = Scale { commits: history.commits.len(), values: words::range(series) };
    let (right, bottom) = (PLOT_LEFT + PLOT_WIDTH, PLOT_TOP + PLOT_HEIGHT);
    let mut marks = String::new();
    let Interval { low, high } = scale.values;
    for value in [low, low.midpoint(high), high] {
        let (y, label) = (scale.y(value), amount(value.round(), series.unit));
        marks += &format!(
            "<path class=\"grid\" d=\"M{PLOT_LEFT} {y}H{right}\"/><text x=\"{}\" y=\"{}\" text-anchor=\"end\">{label}</text>",
            PLOT_LEFT - 8.0,
            y + 4
        );
    }
    let ends =
        [(history.commits.first(), PLOT_LEFT, "start"), (history.commits.last(), right, "end")];
    for (commit, x, anchor) in ends {
        let day = commit.map(day).unwrap_or_default();
        marks += &format!(
            "<text x=\"{x}\" y=\"{}\" text-anchor=\"{anchor}\">{day}</text>",
            bottom + 20.0
        );
    }
    let mut pairs: Vec<_> = series.stretches.windows(2).collect();
    // Runners that take turns would otherwise paint the chart over.
    pairs.dedup_by_key(|pair| pair[1].index * MOST_BREAKS / scale.commits.max(MOST_BREAKS));
    for pair in pairs {
        let how = escape(&words::environment_change(history, metric, pair));
        let x = scale.x(pair[1].index as f64 - 0.5);
        marks += &format!(
            "<path class=\"break\" d=\"M{x} 2V{}\"><title>{how}</title></path>",
            bottom + 6.0
        );
    }
    let points = drawn_points(series);
    marks += &format!(
        "<g class=\"level\"><path id=\"{id}\" vector-effect=\"non-scaling-stroke\" d=\"{}\"/></g>",
        path(series, &points, &scale)
    );
    for step in series.steps.iter().rev().take(MOST_STEPS) {
        let (x, y) = (scale.x(step.index as f64 - 0.5), scale.y(step.after));
        let title = format!("{} in {}", units::change(step.change), short_commit(&step.commit));
        let dot = format!(
            "<circle class=\"{}\" cx=\"{x}\" cy=\"{y}\" r=\"4\"><title>{}</title></circle>",
            class(words::tone(step)),
            escape(&title)
        );
        marks += &link(history, &step.commit, &dot);
    }
    let mut data = String::new();
    for (index, value) in points {
        write!(data, "{index}:{} ", value.round() as i64).ok();
    }
    format!(
        "<figure class=\"history\"><div class=\"scroll\"><svg viewBox=\"0 0 {} {}\" tabindex=\"0\" aria-label=\"{} by commit\" \
         data-left=\"{PLOT_LEFT}\" data-width=\"{PLOT_WIDTH}\" data-unit=\"{:?}\" data-points=\"{}\">\
         <path class=\"cursor\"/>{marks}</svg></div><output></output></figure>\n",
        right + 14.0,
        bottom + 28.0,
        metric.label,
        series.unit,
        data.trim_end()
    )
}

fn steps(history: &History, metric: Metric, series: &Series) -> String {
    if series.steps.is_empty() {
        return String::new();
    }
    let rows = series.steps.iter().rev().take(MOST_STEPS).map(|step| {
        let plain = |text: &str| (escape(text), text.to_owned());
        let values = [step.before, step.after].map(|value| amount(value, series.unit)).join(" → ");
        let cells = vec![
            (commit_link(history, &step.commit), step.index.to_string()),
            plain(day(&history.commits[step.index])),
            plain(&words::subject(history, step)),
            (line(&words::functions(step, metric)), String::new()),
            (values, step.after.to_string()),
            (units::change(step.change), step.change.to_string()),
        ];
        (words::tone(step), cells)
    });
    let table =
        sortable(&["commit", "date", "subject", "top functions", ">value", ">change"], rows);
    table + &left_out(series.steps.len(), MOST_STEPS)
}

fn left_out(count: usize, most: usize) -> String {
    let note = format!("<p class=\"faint\">The latest {most} of {count}. The JSON has all.</p>\n");
    if count > most { note } else { String::new() }
}

fn breaks(history: &History) -> String {
    let (latest, count) = words::latest_breaks(history, MOST_BREAKS);
    if count == 0 {
        return String::new();
    }
    let row = |(commit, how): &(&Commit, String)| {
        format!(
            "<li>{} {}: {}</li>\n",
            commit_link(history, &commit.commit),
            day(commit),
            escape(how)
        )
    };
    format!(
        "<h3>Changes of toolchain or host</h3>\n<p>A dashed line marks each. A value is compared only with others that were measured alike.</p>\n<ul>\n{}</ul>\n{}",
        latest.iter().map(row).collect::<String>(),
        left_out(count, MOST_BREAKS)
    )
}
