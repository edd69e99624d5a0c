//! The report as one page that needs no network.

mod blocks;
mod figures;
mod folding;
pub mod history;

use maud::{Markup, Render, html};

use super::document::{self, Block, Tone, code, tidy};
use super::{bisection, detail, drift, status, summary, tables};
use crate::model::units::{self, amount};
use crate::model::{BenchmarkResult, Metric, Report, Status};
use blocks::figure;

pub fn render(report: &Report) -> String {
    let summary = summary::summarise(report);
    let body = html! {
        header class=(summary.tone) {
            h1 { span.badge { (report.verdict.name()) } " " (summary.headline) }
            dl { @for (label, fact) in &summary.facts { dt { (label) } dd { (fact) } } }
        }
        (blocks::all(summary.sequel.iter().cloned()))
        (blocks::all(report.errors.iter().flat_map(document::diagnostic)))
        (blocks::all(report.bisection.iter().flat_map(bisection::section)))
        @if !report.benchmarks.is_empty() { (overview(report)) }
        (blocks::all(tables::unlisted(&report.benchmarks)))
        (blocks::all(drift::section(report)))
        (blocks::all(detail::caveats(report, |_, _| true)))
        @for (index, benchmark) in report.benchmarks.iter().take(tables::MOST_LISTED).enumerate() {
            (section(index, benchmark))
        }
        footer { (summary::revisions(report).text(format!(" · {}", about(report).join(" · ")))) }
    };
    blocks::page(&format!("perfgate: {}", summary.headline.plain()), body)
}

fn about(report: &Report) -> Vec<String> {
    let tools = report.tools.iter();
    let tools = tools.filter_map(|(name, version)| Some(format!("{name} {}", version.as_ref()?)));
    let host =
        report.host.iter().flat_map(|host| [Some(host.os.clone()), host.cpu.clone()]).flatten();
    tools.chain(report.compilers.head.clone()).chain(host).chain(report.started.clone()).collect()
}

fn overview(report: &Report) -> Markup {
    let row = |(index, benchmark): (usize, &BenchmarkResult)| {
        let name = html! { a href={ "#b" (index) } { (code(&benchmark.name)) } };
        let size = |metric: Metric| {
            figure(benchmark.metric(metric).and_then(|it| it.head), |it| amount(it, metric.unit))
        };
        let change =
            |metric| figure(benchmark.metric(metric).and_then(|it| it.change), units::change);
        let cells = vec![
            (name, tidy(&benchmark.name, 200)),
            size(Metric::INSTRUCTIONS),
            change(Metric::INSTRUCTIONS),
            change(Metric::CYCLES),
            size(Metric::TIME),
            change(Metric::TIME),
            (status::of_benchmark(benchmark).render(), (benchmark.status as u8).to_string()),
        ];
        (Tone::of(benchmark.status), cells)
    };
    let columns = [
        "benchmark",
        ">instructions",
        ">Δ instructions",
        ">Δ cycles",
        ">time",
        ">Δ time",
        "status",
    ];
    blocks::sortable(
        &columns,
        report.benchmarks.iter().take(tables::MOST_LISTED).enumerate().map(row),
    )
}

fn section(index: usize, benchmark: &BenchmarkResult) -> Markup {
    let told = detail::section(benchmark).into_iter().filter(|block| match block {
        // The annotated source follows.
        Block::Quote(_) => benchmark.error.is_some(),
        other => !matches!(other, Block::Heading(_)),
    });
    let is_open = benchmark.status < Status::Unchanged && index < 5;
    html! {
        details class={ "benchmark " (Tone::of(benchmark.status)) } id={ "b" (index) } open[is_open] {
            summary { h2 { (summary::headline(benchmark)) } }
            (tables::overview([benchmark]))
            (blocks::all(told))
            @if let Some(explanation) = &benchmark.explanation {
                @let unit = explanation.graph.as_ref().map(|graph| graph.unit).unwrap_or_default();
                @if let Some(graph) = &explanation.graph { (figures::flame_graph(graph)) }
                @for excerpt in &explanation.sources { (figures::source(excerpt, explanation.line.as_ref(), unit)) }
                @if let Some(graph) = &explanation.graph { (figures::trees(graph)) }
            }
            (benchmark.metric(Metric::TIME).and_then(figures::timings).unwrap_or_default())
            @if let Some(others) = tables::other_metrics(benchmark) {
                details { summary { "Every other metric" } (others) }
            }
        }
    }
}
