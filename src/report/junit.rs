//! The report as JUnit XML: one test case for each benchmark.

use maud::{PreEscaped, html};

use super::document::{self, Block, tidy};
use super::terminal::{self, Style};
use super::{detail, summary, tables};
use crate::model::{BenchmarkResult, Report, Status, Verdict};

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
    let (tests, failures, errors, skipped) =
        (cases.len(), count("failure"), count("error"), count("skipped"));
    let xml = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites name="perfgate" tests=(tests) failures=(failures) errors=(errors) skipped=(skipped) {
            testsuite name="perfgate" tests=(tests) failures=(failures) errors=(errors) skipped=(skipped) {
                @for case in &cases {
                    @let details = terminal::blocks(&case.details, Style::default());
                    "\n" testcase classname="perfgate" name=(tidy(&case.name, 1000)) {
                        @match case.outcome.as_ref().map(|(kind, message)| (*kind, tidy(message, 1000))) {
                            Some(("failure", message)) => failure message=(message) { "\n" (details) },
                            Some(("error", message)) => error message=(message) { "\n" (details) },
                            Some((_, message)) => skipped message=(message) { "\n" (details) },
                            None => system-out { (details) },
                        }
                    }
                }
            }
        }
        "\n"
    };
    // XML has no way to hold these.
    xml.into_string().replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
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
