//! The report as JUnit XML: one test case for each benchmark.

use super::document::{self, Block, tidy};
use super::terminal::{self, Style};
use super::{detail, summary, tables};
use crate::model::{BenchmarkResult, Report, Status, Verdict};

/// Safe in XML and HTML, in text and in quoted attributes.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\'' => escaped += "&#39;",
            '\u{fffe}' | '\u{ffff}' => escaped.push('\u{fffd}'),
            other => escaped.push(other),
        }
    }
    escaped
}

struct TestCase {
    name: String,
    /// `failure`, `error` or `skipped`, with its message.
    outcome: Option<(&'static str, String)>,
    details: Vec<Block>,
}

pub fn render(report: &Report) -> String {
    let ungated = summary::coverage::ungated(report);
    let describe = |benchmark: &BenchmarkResult| {
        let case = test_case(benchmark, report.policy.strict);
        let skipped = ungated.contains(&*benchmark.name).then(|| ("skipped", "not gated".into()));
        TestCase { outcome: case.outcome.or(skipped), ..case }
    };
    let mut cases: Vec<TestCase> = report.benchmarks.iter().map(describe).collect();
    let has_error = cases.iter().any(|case| matches!(case.outcome, Some(("error", _))));
    if !report.errors.is_empty() || (report.verdict == Verdict::Error && !has_error) {
        let message = report.errors.first().map_or_else(
            || summary::summarise(report).headline.plain(),
            |problem| problem.message.clone(),
        );
        cases.push(TestCase {
            name: "(the run)".into(),
            outcome: Some(("error", message)),
            details: report.errors.iter().flat_map(document::diagnostic).collect(),
        });
    }
    let count = |kind: &str| {
        cases
            .iter()
            .filter(|case| case.outcome.as_ref().is_some_and(|(each, _)| *each == kind))
            .count()
    };
    let totals = format!(
        r#"name="perfgate" tests="{}" failures="{}" errors="{}" skipped="{}""#,
        cases.len(),
        count("failure"),
        count("error"),
        count("skipped")
    );
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite {totals}>\n"
    );
    for case in cases {
        let details = escape(&terminal::blocks(&case.details, Style::default()));
        let content = match case.outcome {
            Some((kind, message)) => {
                let message = escape(&tidy(&message, 1000));
                format!("<{kind} message=\"{message}\">\n{details}</{kind}>")
            }
            None => format!("<system-out>{details}</system-out>"),
        };
        xml += &format!(
            "    <testcase classname=\"perfgate\" name=\"{}\">\n      {content}\n    </testcase>\n",
            escape(&tidy(&case.name, 1000))
        );
    }
    xml + "  </testsuite>\n</testsuites>\n"
}

fn test_case(benchmark: &BenchmarkResult, strict: bool) -> TestCase {
    let reason = || benchmark.reason.clone().unwrap_or_else(|| benchmark.status.name().into());
    let outcome = match benchmark.status {
        Status::Regressed => Some(("failure", summary::headline(benchmark).plain())),
        _ if benchmark.is_an_error() => Some((
            "error",
            benchmark.error.as_ref().map_or_else(reason, |problem| problem.message.clone()),
        )),
        Status::Inconclusive => Some((if strict { "error" } else { "skipped" }, reason())),
        Status::New | Status::Removed => Some(("skipped", reason())),
        _ => None,
    };
    let details = [Block::Table(tables::overview([benchmark]))]
        .into_iter()
        .chain(detail::section(benchmark))
        .collect();
    TestCase { name: benchmark.name.clone(), outcome, details }
}
