//! A median does not see a cost that few runs have. So where it passes, the mean time must too.

use super::rule::{rounded, status_of};
use super::subject::Subject;
use crate::model::{MetricResult, Sides, Status};
use crate::stats::{self, Interval};

/// The mean's part of the chance of a false alarm in time.
pub const SHARE_OF_RISK: f64 = 0.1;
/// The numbers of pairs at which the mean is judged.
const LOOKS: [usize; 4] = [40, 80, 160, 320];
/// A slow path that native runs have shown is given so many pairs to turn up in.
const PAIRS_FOR_SLOW_PATH: usize = 80;

/// Amends the median's `result`, and says whether more pairs could change it.
pub fn weigh(
    subject: Subject<'_>,
    values: &Sides<Vec<f64>>,
    allowed: f64,
    result: &mut MetricResult,
) -> bool {
    let pairs = values.head.len();
    if result.status <= Some(Status::Inconclusive) || values.base.len() != pairs {
        return false;
    }
    let rises =
        Vec::from_iter(values.head.iter().zip(&values.base).map(|(head, base)| head - base));
    let interval = |count: usize| {
        let risk = subject.risk * SHARE_OF_RISK / LOOKS.len() as f64;
        let (Interval { low, high }, base) =
            (stats::mean_interval(&rises[..count], risk), stats::mean(&values.base[..count]));
        Interval { low: (low / base).max(-1.0), high: high / base }
    };
    let mut looks = LOOKS.into_iter().filter(|&count| count <= pairs);
    let failed_at = looks.find(|&count| status_of(interval(count), allowed) == Status::Regressed);
    // One slow run is what any busy host has.
    let largest = rises.iter().copied().fold(0.0, f64::max);
    let is_heavy = rises.iter().sum::<f64>() - largest > allowed * values.base.iter().sum::<f64>();
    if failed_at.is_some() || is_heavy {
        let count = failed_at.unwrap_or(pairs);
        let means = values.map(|it| stats::mean(&it[..count]));
        (result.base, result.head) = (Some(rounded(means.base)), Some(rounded(means.head)));
        (result.change, result.interval) =
            (Some(stats::change(means.base, means.head)), Some(interval(count)));
        result.status =
            Some(if failed_at.is_some() { Status::Regressed } else { Status::Inconclusive });
        (result.is_mean, result.floor) = (true, None);
    }
    let is_awaited =
        pairs < PAIRS_FOR_SLOW_PATH && subject.log.reach().is_some_and(|it| it.paths.has_slow_one);
    failed_at.is_none() && (is_heavy || is_awaited) && pairs < LOOKS[LOOKS.len() - 1]
}
