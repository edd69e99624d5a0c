//! Statuses in words for people. The JSON report keeps its own.

use crate::model::units::amount;
use crate::model::{BenchmarkResult, MetricResult, Status};

/// A change under this share is not worth a reader's thought.
pub const SLIGHT: f64 = 0.001;
pub const NOT_MEASURED: &str = "not measured";
const WITHIN_LIMIT: &str = "within limit";

/// The run ended before it had a result, through no fault of its own.
pub fn is_cut_off(benchmark: &BenchmarkResult) -> bool {
    benchmark.status == Status::Failed && benchmark.error.is_none()
}

/// It passed, though its counts moved or its time is sure to have.
pub fn is_within_limit(benchmark: &BenchmarkResult) -> bool {
    benchmark.status == Status::Unchanged && benchmark.gated().any(|(_, it)| has_moved(it))
}

pub fn has_moved(result: &MetricResult) -> bool {
    let is_sure = result.interval.is_none_or(|it| it.low > 0.0 || it.high < 0.0);
    result.floor.is_some() || (is_sure && result.change.is_some_and(|it| it.abs() >= SLIGHT))
}

pub fn of_benchmark(benchmark: &BenchmarkResult) -> &'static str {
    match benchmark.status {
        _ if is_cut_off(benchmark) => NOT_MEASURED,
        _ if is_within_limit(benchmark) => WITHIN_LIMIT,
        status => status.name(),
    }
}

pub fn of_metric(result: &MetricResult, status: Status) -> String {
    match (status, result.floor) {
        (Status::Unchanged, Some(floor)) => {
            format!("under the floor of {}", amount(floor, result.unit))
        }
        (Status::Unchanged, None) if result.change.is_some_and(|it| it.abs() >= SLIGHT) => {
            WITHIN_LIMIT.into()
        }
        _ => status.name().into(),
    }
}
