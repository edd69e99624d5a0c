//! From measurements to statuses and explanations. Nothing here touches a process or a clock.

pub mod budget;
pub mod counts;
pub mod diagnosis;
pub mod explain;
pub mod functions;
pub mod graph;
pub mod merge;
pub mod saved;
pub mod self_time;
pub mod timing;
pub mod traps;
pub mod view;

use crate::model::{Benchmark, Status};
use crate::stats::Interval;

/// The chance that a whole run fails although nothing is over its limit.
const FALSE_ALARM_RATE: f64 = 0.01;

/// Each gated metric's and budget's part of the false-alarm rate. Its looks share it again.
pub fn risk_for<'a>(benchmarks: impl IntoIterator<Item = &'a Benchmark>) -> f64 {
    let tests: usize = benchmarks
        .into_iter()
        .map(|benchmark| benchmark.limits.gated_count() + benchmark.budgets.len())
        .sum();
    FALSE_ALARM_RATE / tests.max(1) as f64
}

/// To a whole number, unless that would hide a change.
fn rounded(value: f64) -> f64 {
    if value >= 1e4 { value.round() } else { (value * 100.0).round() / 100.0 }
}

/// The rule behind every verdict.
pub fn judge(interval: Interval, limit: f64) -> Status {
    // A change of exactly the limit passes, however the division rounded.
    let limit = limit + 1e-12;
    match interval {
        Interval { low, .. } if low > limit => Status::Regressed,
        Interval { high, .. } if high < -limit => Status::Improved,
        Interval { high, .. } if high <= limit => Status::Unchanged,
        _ => Status::Inconclusive,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_whole_interval_must_clear_the_limit() {
        let status = |low, high| judge(Interval { low, high }, 0.02);
        assert_eq!(status(0.021, 0.5), Status::Regressed);
        assert_eq!(status(0.019, 0.5), Status::Inconclusive);
        assert_eq!(status(-0.5, 0.02), Status::Unchanged);
        assert_eq!(status(-0.5, -0.021), Status::Improved);
    }
}
