//! The report as GitHub workflow commands, which show up beside the changed lines.

use super::document::tidy;
use super::{summary, terminal};
use crate::model::{DriftStatus, Report, Status};

/// GitHub shows ten of each level for one step.
const MOST: usize = 10;

pub fn render(report: &Report) -> String {
    let blocking = if report.policy.report_only { "warning" } else { "error" };
    let mut commands: Vec<(&str, String)> = report
        .errors
        .iter()
        .map(|problem| (blocking, command(blocking, "", &problem.message)))
        .collect();
    for benchmark in &report.benchmarks {
        let headline = terminal::line(&summary::headline(benchmark));
        let is_inherited = benchmark.drift.iter().any(|it| it.status == DriftStatus::Inherited);
        let (level, message) = match (benchmark.status, &benchmark.error) {
            (Status::Accepted, _) => ("notice", format!("accepted: {headline}")),
            (Status::Regressed, _) => {
                (blocking, format!("{headline}: {}", terminal::line(&summary::place(benchmark))))
            }
            (_, Some(problem)) => (blocking, problem.message.clone()),
            (Status::Inconclusive, _) if !benchmark.is_unclear_by_noise() => {
                ("warning", format!("`{}` is inconclusive", benchmark.name))
            }
            _ if is_inherited => (
                "warning",
                format!("`{}` is too far from the anchor, but not by this change", benchmark.name),
            ),
            _ => continue,
        };
        let line = benchmark.explanation.as_ref().and_then(|explanation| explanation.line.as_ref());
        let position = line
            .map(|line| format!("file={},line={},", property(&line.file), line.line))
            .unwrap_or_default();
        if commands.iter().filter(|(each, _)| *each == level).count() < MOST {
            commands.push((level, command(level, &position, &message)));
        }
    }
    commands.into_iter().take(3 * MOST).map(|(_, command)| command).collect()
}

pub fn command(level: &str, position: &str, message: &str) -> String {
    format!("::{level} {position}title=perfgate::{}\n", data(message))
}

/// `tidy` has already replaced line ends.
fn data(text: &str) -> String {
    tidy(text, 2000).replace('%', "%25").replace("##[", "## [")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
