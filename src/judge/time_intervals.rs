//! Judges what native runs measure, from pairs that ran back to back in random order.

use super::rule::{judge, rounded};
use crate::model::{Measurement, Metric, MetricResult, Sides, Status, series};
use crate::stats::{self, Interval};

/// An unclear result gets this many pairs, unless `time_budget` says otherwise.
pub const ENOUGH_PAIRS: usize = 40;
const LATER_LOOKS: [usize; 4] = [20, ENOUGH_PAIRS, 80, 160];

/// One look comes before the fixed ones, and one more when the budget runs out.
fn risk_per_look(risk: f64) -> f64 {
    risk / (LATER_LOOKS.len() + 2) as f64
}

/// Each side of the 99% interval that clears a benchmark. Clearing raises no alarm, so it need not
/// share the false-alarm rate.
pub const CLEARING_RISK: f64 = 0.005;
/// The risk that gives that same interval in both directions.
pub const PLAIN_RISK: f64 = CLEARING_RISK * (LATER_LOOKS.len() + 2) as f64;
/// The numbers of pairs at which that interval can leave out more of the outliers.
const CLEARING_LOOKS: [usize; 11] = [8, 12, 15, 18, 21, 24, 26, 29, 32, 34, 37];

/// A number of pairs at which the result may be looked at.
pub struct Look {
    pub pairs: usize,
    pub may_fail: bool,
}

pub fn looks(risk: f64) -> Vec<Look> {
    let first = stats::pairs_needed(risk_per_look(risk));
    let failing: Vec<usize> =
        [first].into_iter().chain(LATER_LOOKS.into_iter().filter(|&look| look > first)).collect();
    let all: std::collections::BTreeSet<usize> =
        failing.iter().copied().chain(CLEARING_LOOKS).collect();
    all.into_iter().map(|pairs| Look { pairs, may_fail: failing.contains(&pairs) }).collect()
}

/// The medians, and a verdict if the metric has a limit. A side that was not run has no runs.
/// Only a metric with a `floor` is judged by its pairs.
pub fn assess(
    runs: Sides<&[Measurement]>,
    metric: Metric,
    limit: Option<f64>,
    floor: Option<f64>,
    risk: f64,
) -> Option<MetricResult> {
    let values = runs.map(|runs| series(runs, metric));
    let medians = values.map(|values| (!values.is_empty()).then(|| stats::median(values)));
    medians.head?;
    let mut result = MetricResult {
        base: medians.base,
        head: medians.head,
        runs: values.head.len(),
        unit: metric.unit,
        ..MetricResult::default()
    };
    let Some(Sides { base, head }) = medians.both() else { return Some(result) };
    let Some(floor) = floor.filter(|_| values.base.len() == values.head.len()) else {
        result.change = (base > 0.0 || head == 0.0).then(|| stats::change(base, head));
        return Some(result);
    };
    let (change, interval) = stats::median_ratio(&values.base, &values.head, risk_per_look(risk));
    let clears = |interval: &Interval| {
        limit.is_some_and(|limit| judge(*interval, limit.max(floor / base)) > Status::Inconclusive)
    };
    let interval = stats::median_ratio(&values.base, &values.head, CLEARING_RISK)
        .1
        .filter(clears)
        .or(interval);
    (result.change, result.interval, result.limit) = (Some(change), interval, limit);
    // Under bursts, head's own median can contradict the pairs that the verdict rests on.
    result.head = Some(rounded(base * (1.0 + change)));
    result.status = result.limit.map(|limit| {
        interval.map_or(Status::Inconclusive, |interval| judge(interval, limit.max(floor / base)))
    });
    result.note_floor(floor);
    if metric == Metric::TIME {
        result.pairs = values
            .base
            .iter()
            .zip(&values.head)
            .map(|(&base, &head)| Sides { base, head })
            .collect();
    }
    Some(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of 2,000 runs in which a change of `effect` is cleared at some look.
    fn cleared(effect: f64) -> f64 {
        let mut random = fastrand::Rng::with_seed(7);
        let mut is_cleared = || {
            let head: Vec<f64> = (0..160)
                .map(|_| (1.0 + effect) * (0.1 * stats::gaussian(&mut random)).exp())
                .collect();
            let clears = |look: &Look| {
                let interval =
                    stats::median_ratio(&vec![1.0; look.pairs], &head[..look.pairs], CLEARING_RISK)
                        .1;
                interval.is_some_and(|interval| judge(interval, 0.1) > Status::Inconclusive)
            };
            looks(0.01 / 3.0).iter().any(clears)
        };
        (0..2000).filter(|_| is_cleared()).count() as f64 / 2000.0
    }

    #[test]
    fn the_many_looks_seldom_clear_a_change_over_the_limit() {
        assert!(cleared(0.1001) < 0.03);
        assert!(cleared(0.25) == 0.0);
    }
}
