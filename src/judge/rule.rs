//! The rule behind every verdict.

use crate::model::Status;
use crate::stats::Interval;

/// To a whole number, unless that would hide a change.
pub fn rounded(value: f64) -> f64 {
    if value >= 1e4 { value.round() } else { (value * 100.0).round() / 100.0 }
}

/// The rule behind every verdict.
pub fn status_of(interval: Interval, limit: f64) -> Status {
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
        let status = |low, high| status_of(Interval { low, high }, 0.02);
        assert_eq!(status(0.021, 0.5), Status::Regressed);
        assert_eq!(status(0.019, 0.5), Status::Inconclusive);
        assert_eq!(status(-0.5, 0.02), Status::Unchanged);
        assert_eq!(status(-0.5, -0.021), Status::Improved);
    }
}
