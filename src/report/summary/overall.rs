//! What a change did to all benchmarks together, and whether real time agrees.

use crate::model::units::{self, counted};
use crate::model::{BenchmarkResult, Metric, MetricResult, Report, Status, WHOLE_PROCESS};
use crate::report::status;
use crate::stats;

/// "1 of 14 benchmarks regressed; 12 unchanged, 1 new"
pub fn tally(report: &Report) -> String {
    const LEVEL: &str = "level in counts";
    const UNGATED: &str = "not gated";
    // "1 of 29 within limit" would read as if the rest were over it.
    const MOVED: &str = "moved within limits";
    let ungated = super::coverage::ungated(report);
    let word = |benchmark: &BenchmarkResult| match status::of_benchmark(benchmark) {
        _ if ungated.contains(&*benchmark.name) => UNGATED,
        _ if benchmark.is_unclear_by_noise() => LEVEL,
        _ if status::is_within_limit(benchmark) => MOVED,
        word => word,
    };
    let words: Vec<&str> = report.benchmarks.iter().map(word).collect();
    let in_order = Status::ALL.into_iter().flat_map(|status| match status {
        Status::Failed => vec![status.name(), status::NOT_MEASURED],
        Status::Unchanged => vec![MOVED, status.name()],
        _ => vec![status.name()],
    });
    let mut present = in_order
        .chain([LEVEL, UNGATED])
        .map(|word| (words.iter().filter(|it| **it == word).count(), word))
        .filter(|(count, _)| *count > 0);
    let Some((count, status)) = present.next() else { return "no benchmark ran".into() };
    let others: Vec<String> = present.map(|(count, status)| format!("{count} {status}")).collect();
    let others = if others.is_empty() { String::new() } else { format!("; {}", others.join(", ")) };
    format!("{count} of {} {status}{others}", counted(report.benchmarks.len(), "benchmark"))
}

/// "+1.2% instructions (geometric mean; 5 up, 1 down)", if any benchmark's count moved.
pub fn figure(report: &Report) -> Option<String> {
    let counts = report.benchmarks.iter().filter_map(|it| it.metric(Metric::INSTRUCTIONS));
    let moved: Vec<f64> =
        counts.filter(|it| status::has_moved(it)).filter_map(|it| it.change).collect();
    let changes = report.benchmarks.iter().filter_map(|it| it.change_in(Metric::INSTRUCTIONS));
    let logs: Vec<f64> = changes.map(f64::ln_1p).filter(|it| it.is_finite()).collect();
    if moved.is_empty()
        || logs.is_empty()
        || (logs.len() == 1 && report.count(Status::Regressed) > 0)
    {
        return None;
    }
    let mean = units::change(stats::mean(&logs).exp_m1());
    let up = moved.iter().filter(|change| **change > 0.0).count();
    Some(match logs.len() {
        1 => format!("{mean} instructions"),
        _ => format!("{mean} instructions (geometric mean; {up} up, {} down)", moved.len() - up),
    })
}

/// For a rise in a simulated count: ", and time bears it out (+11.2%)".
pub fn corroboration(
    benchmark: &BenchmarkResult,
    metric: Metric,
    rise: &MetricResult,
) -> Option<String> {
    let is_work = [Metric::INSTRUCTIONS, Metric::CYCLES].contains(&metric);
    let time = benchmark
        .metric(Metric::TIME)
        .filter(|it| is_work && !it.instrument.ends_with(WHOLE_PROCESS))?;
    let verdict = match time.interval {
        // Where only the floor leaves it open, the interval would seem to contradict that.
        Some(interval)
            if time.status == Some(Status::Inconclusive) && Some(interval.low) <= time.limit =>
        {
            let (low, high) = (units::change(interval.low), units::change(interval.high));
            return Some(format!(", and time is inconclusive ({low} to {high})"));
        }
        _ if time.status == Some(Status::Inconclusive) => "and time is inconclusive",
        Some(interval) if interval.low > 0.0 => "and time bears it out",
        Some(interval) if interval.high < rise.change? / 2.0 => "but time does not bear it out",
        _ => "and time is too noisy to tell",
    };
    Some(format!(", {verdict} ({})", units::change(time.change?)))
}
