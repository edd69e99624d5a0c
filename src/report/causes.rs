//! Benchmarks that moved for one reason, so that it is told once.

use super::digest;
use super::document::{Block, Line, code, text, tidy};
use super::groups::grouped;
use super::names::Names;
use crate::model::units::counted;
use crate::model::{BenchmarkResult, Explanation, Report, Status};

const AROUND: u32 = 2;
const MOST_NAMES: usize = 3;

/// Worst first, and so is each cause's first benchmark. One with no cause stands alone.
pub fn of(report: &Report) -> Vec<Vec<&BenchmarkResult>> {
    grouped(&report.benchmarks, |benchmark| {
        let explanation = match (&benchmark.explanation, benchmark.leading()) {
            _ if benchmark.error.is_some() => return None,
            (Some(explanation), _) => explanation,
            // No profile lies behind a figure, so all that is known is the edited code that ran.
            (None, Some((metric, _))) if metric.is_figure() => {
                return Some((benchmark.status, None, Some(benchmark.diagnosis.as_ref()?)));
            }
            (None, _) => return None,
        };
        let line = explanation.line.as_ref().filter(|it| it.changed).map(|it| (&it.file, it.line));
        let function = explanation.owner.as_ref().unwrap_or(&explanation.function);
        let function = Some(function).filter(|it| line.is_none() && !it.is_empty());
        (line.is_some() || function.is_some()).then_some((benchmark.status, line, function))
    })
}

pub fn is_a_rise(cause: &[&BenchmarkResult]) -> bool {
    matches!(cause[0].status, Status::Regressed | Status::Accepted)
        && cause[0].explanation.is_some()
}

/// "+3.1% to +12.0%", each in the metric that leads it.
pub fn effect(benchmarks: &[&BenchmarkResult]) -> String {
    digest::range(benchmarks.iter().filter_map(|it| it.leading()?.1.change))
}

/// "`a`, `b`, `c` and 2 more benchmarks (+3.1% to +12.0%)"
pub fn members(benchmarks: &[&BenchmarkResult], names: &Names<'_>) -> Line {
    let named = benchmarks.iter().take(MOST_NAMES).map(|it| code(names.short(&it.name)));
    let more = benchmarks.len().checked_sub(MOST_NAMES).filter(|&more| more > 0);
    let more = more.map(|more| format!(" and {}", counted(more, "more benchmark")));
    let effect = Some(effect(benchmarks)).filter(|it| !it.is_empty()).map(|it| format!(" ({it})"));
    let list = named.reduce(|list, name| list.text(", ").then(name)).unwrap_or_default();
    list.text(more.unwrap_or_default()).text(effect.unwrap_or_default())
}

/// The line to look at among its neighbours. It is marked `>`, and the other edited ones `+`.
pub fn excerpt(explanation: &Explanation) -> Option<Block> {
    let blamed = explanation.line.as_ref()?;
    let in_file = explanation.sources.iter().filter(|it| it.file == blamed.file);
    let mut lines: Vec<(u32, &str, bool)> = in_file
        .flat_map(|it| &it.lines)
        .filter(|it| it.line.abs_diff(blamed.line) <= AROUND && !it.text.is_empty())
        .map(|it| (it.line, it.text.as_str(), it.changed))
        .take(2 * AROUND as usize + 1)
        .collect();
    if lines.is_empty() {
        lines.push((blamed.line, &blamed.text, blamed.changed));
    }
    let indent = |text: &str| text.len() - text.trim_start_matches(' ').len();
    let margin = lines.iter().map(|(_, text, _)| indent(text)).min()?;
    let width = lines.last()?.0.to_string().len();
    let spell = |&(number, text, changed): &(u32, &str, bool)| {
        let mark = if number == blamed.line {
            '>'
        } else if changed {
            '+'
        } else {
            ' '
        };
        format!("{mark} {number:>width$}  {}", tidy(&text[margin..], 140))
    };
    Some(Block::Quote(lines.iter().map(spell).collect()))
}

/// For the benchmarks after a cause's first.
pub fn likewise(cause: &[&BenchmarkResult], names: &Names<'_>) -> Option<Block> {
    let others = cause.get(1..).filter(|others| !others.is_empty())?;
    Some(Block::Paragraph(text("The same cause moves ").then(members(others, names)).text(".")))
}
