//! The report as one page that needs no network.

mod figures;
mod folding;
pub mod history;

use super::document::{self, Block, Line, Span, Table, Tone, text, tidy};
use super::junit::escape;
use super::{bisection, detail, drift, status, summary, tables};
use crate::model::units::{self, amount};
use crate::model::{BenchmarkResult, Metric, Report, Status};

/// Wraps `body` in a whole page. The policy lets it load nothing from anywhere.
pub fn page(title: &str, body: &str) -> String {
    const POLICY: &str =
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n<title>{}</title>\n<style>\n{}</style>\n</head>\n\
         <body>\n<main>\n{body}</main>\n<script>\n{}</script>\n</body>\n</html>\n",
        escape(title),
        include_str!("page.css"),
        include_str!("page.js"),
    )
}

pub fn render(report: &Report) -> String {
    let summary = summary::summarise(report);
    let facts: String = summary
        .facts
        .iter()
        .map(|(label, fact)| format!("<dt>{label}</dt><dd>{}</dd>", line(fact)))
        .collect();
    let verdict = report.verdict.name();
    let mut body = format!(
        "<header class=\"{}\"><h1><span class=\"badge\">{verdict}</span> {}</h1><dl>{facts}</dl></header>\n",
        class(summary.tone),
        line(&summary.headline)
    );
    body += &blocks(&report.errors.iter().flat_map(document::diagnostic).collect::<Vec<_>>());
    body.extend(report.bisection.iter().map(|found| blocks(&bisection::section(found))));
    if !report.benchmarks.is_empty() {
        body += &overview(report);
    }
    body += &blocks(&drift::section(report));
    body += &blocks(&detail::caveats(report, |_, _| true));
    body.extend(
        report.benchmarks.iter().enumerate().map(|(index, benchmark)| section(index, benchmark)),
    );
    let tools: Vec<String> = report
        .tools
        .iter()
        .filter_map(|(name, version)| Some(format!("{name} {}", version.as_ref()?)))
        .collect();
    let host =
        report.host.iter().flat_map(|host| [Some(host.os.clone()), host.cpu.clone()]).flatten();
    let about: Vec<String> = tools
        .into_iter()
        .chain(report.compilers.head.iter().cloned())
        .chain(host)
        .chain(report.started.clone())
        .collect();
    body += &format!(
        "<footer>{}</footer>\n",
        line(&summary::revisions(report).text(format!(" · {}", about.join(" · "))))
    );
    page(&format!("perfgate: {}", summary.headline.plain()), &body)
}

/// A sortable table. Each cell is its HTML and the value to sort by.
pub fn sortable(
    columns: &[&str],
    rows: impl Iterator<Item = (Tone, Vec<(String, String)>)>,
) -> String {
    let titles = Table::new(columns);
    let align = |right: bool| if right { " class=\"figure\"" } else { "" };
    let head: String = titles
        .titles()
        .map(|(title, right)| {
            format!("<th{} scope=\"col\"><button>{}</button></th>", align(right), escape(title))
        })
        .collect();
    let row = |(tone, cells): (Tone, Vec<(String, String)>)| {
        let cells: String = cells
            .iter()
            .zip(titles.titles())
            .map(|((html, key), (_, right))| {
                format!("<td{} data-key=\"{}\">{html}</td>", align(right), escape(key))
            })
            .collect();
        format!("<tr class=\"{}\">{cells}</tr>\n", class(tone))
    };
    format!(
        "<div class=\"scroll\"><table class=\"sortable\"><thead><tr>{head}</tr></thead><tbody>\n{}</tbody></table></div>\n",
        rows.map(row).collect::<String>()
    )
}

fn overview(report: &Report) -> String {
    let row = |(index, benchmark): (usize, &BenchmarkResult)| {
        let name = (
            format!("<a href=\"#b{index}\">{}</a>", line(&document::code(&benchmark.name))),
            tidy(&benchmark.name, 200),
        );
        let cell = |value: Option<f64>, show: &dyn Fn(f64) -> String| {
            (
                value.map(show).unwrap_or_default(),
                value.map(|value| value.to_string()).unwrap_or_default(),
            )
        };
        let size = |metric: Metric| {
            cell(benchmark.metric(metric).and_then(|result| result.head), &|value| {
                amount(value, metric.unit)
            })
        };
        let change = |metric| {
            cell(benchmark.metric(metric).and_then(|result| result.change), &units::change)
        };
        let status =
            (status::of_benchmark(benchmark).to_owned(), (benchmark.status as u8).to_string());
        (
            Tone::of(benchmark.status),
            vec![
                name,
                size(Metric::INSTRUCTIONS),
                change(Metric::INSTRUCTIONS),
                change(Metric::CYCLES),
                size(Metric::TIME),
                change(Metric::TIME),
                status,
            ],
        )
    };
    sortable(
        &[
            "benchmark",
            ">instructions",
            ">Δ instructions",
            ">Δ cycles",
            ">time",
            ">Δ time",
            "status",
        ],
        report.benchmarks.iter().enumerate().map(row),
    )
}

fn section(index: usize, benchmark: &BenchmarkResult) -> String {
    let told = detail::section(benchmark).into_iter().filter(|block| match block {
        // The annotated source follows.
        Block::Quote(_) => benchmark.error.is_some(),
        other => !matches!(other, Block::Heading(_)),
    });
    let mut body = blocks(
        &[Block::Table(tables::overview([benchmark]))].into_iter().chain(told).collect::<Vec<_>>(),
    );
    if let Some(explanation) = &benchmark.explanation {
        let unit = explanation.graph.as_ref().map(|graph| graph.unit).unwrap_or_default();
        body.extend(explanation.graph.iter().map(figures::flame_graph));
        body.extend(
            explanation
                .sources
                .iter()
                .map(|excerpt| figures::source(excerpt, explanation.line.as_ref(), unit)),
        );
        body.extend(explanation.graph.iter().map(figures::trees));
    }
    body.extend(benchmark.metric(Metric::TIME).and_then(figures::timings));
    body.extend(tables::other_metrics(benchmark).map(|others| {
        format!("<details><summary>Every other metric</summary>{}</details>\n", table(&others))
    }));
    let open = if benchmark.status < Status::Unchanged && index < 5 { " open" } else { "" };
    let (tone, title) = (class(Tone::of(benchmark.status)), line(&summary::headline(benchmark)));
    format!(
        "<details class=\"benchmark {tone}\" id=\"b{index}\"{open}><summary><h2>{title}</h2></summary>\n{body}</details>\n"
    )
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Bad => "bad",
        Tone::Warning => "warning",
        Tone::Good => "good",
        Tone::Faint => "faint",
    }
}

pub fn line(line: &Line) -> String {
    let spell = |span: &Span| match span {
        Span::Text(text) => escape(text),
        Span::Code(code) => format!("<code>{}</code>", escape(code)),
        Span::Source(file, line) => format!("<code>{}:{line}</code>", escape(file)),
    };
    line.0.iter().map(spell).collect()
}

pub fn blocks(blocks: &[Block]) -> String {
    let spell = |block: &Block| match block {
        Block::Heading(title) => format!("<h3>{}</h3>\n", line(title)),
        Block::Paragraph(paragraph) => format!("<p>{}</p>\n", line(paragraph)),
        Block::Labelled(label, tone, message) => format!(
            "<p class=\"{}\"><b class=\"label\">{label}:</b> {}</p>\n",
            class(*tone),
            line(message)
        ),
        Block::Quote(lines) => format!("<pre>{}</pre>\n", escape(&lines.join("\n"))),
        Block::Table(content) => table(content),
    };
    blocks.iter().map(spell).collect()
}

fn table(table: &Table) -> String {
    let row = |tag: &str, cells: &[Line]| -> String {
        let cell = |(cell, (_, right)): (&Line, (&str, bool))| {
            format!("<{tag}{}>{}</{tag}>", if right { " class=\"figure\"" } else { "" }, line(cell))
        };
        cells.iter().zip(table.titles()).map(cell).collect()
    };
    let titles: Vec<Line> = table.titles().map(|(title, _)| text(title)).collect();
    let rows: String = table
        .rows
        .iter()
        .map(|(tone, cells)| format!("<tr class=\"{}\">{}</tr>\n", class(*tone), row("td", cells)))
        .collect();
    format!(
        "<div class=\"scroll\"><table><thead><tr>{}</tr></thead><tbody>\n{rows}</tbody></table></div>\n",
        row("th", &titles)
    )
}
