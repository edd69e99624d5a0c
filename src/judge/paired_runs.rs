//! The one test for all that native runs measure. Its unit is a pair of processes, one of each side.

use super::mean_time;
use super::rule::{rounded, status_of};
use super::subject::Subject;
use crate::model::{Floor, Metric, MetricResult, Sides, Status};
use crate::stats::{self, Interval};

/// The chance of clearing a change that is just over its limit. Clearing raises no alarm, so it needs
/// no share of the false-alarm rate.
const CLEARING_RISK: f64 = 0.02;
/// A collector grows a small heap in steps of some megabytes, which only a chosen limit is meant to catch.
const DEFAULT_MEMORY_FLOOR: f64 = (4 << 20) as f64;

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Gate,
    /// A count has failed. Time can then raise no alarm of its own, but it can show that head is faster.
    LookForFall,
    /// As `Gate`, and to tell whether time rose by less than half of this doubted rise in counts.
    Doubt(f64),
}

pub struct Test {
    metric: Metric,
    limit: Option<f64>,
    /// The smallest rise that can fail, in one iteration.
    floor: f64,
    alarm_risk: f64,
    goal: Goal,
}

impl Test {
    pub fn of(subject: Subject<'_>, metric: Metric, goal: Goal) -> Self {
        let benchmark = subject.benchmark();
        let floor = match metric.floor {
            Floor::Configured => benchmark.effort.time_floor.as_nanos() as f64,
            Floor::Absolute(_) if benchmark.limits.is_default(metric) => DEFAULT_MEMORY_FLOOR,
            Floor::Absolute(floor) | Floor::InRegion(floor) => floor as f64,
            Floor::None => 0.0,
        };
        // That of a long batch, so that both ways of timing a routine pass the same changes.
        let floor = floor / subject.log.timed_iterations().unwrap_or(1) as f64;
        match (metric, goal) {
            (Metric::TIME, Goal::LookForFall) => Self {
                metric,
                limit: benchmark.limits.get(metric),
                floor,
                alarm_risk: CLEARING_RISK,
                goal,
            },
            _ => Self {
                metric,
                limit: subject.limit(metric),
                floor,
                alarm_risk: subject.risk * (1.0 - mean_time::SHARE_OF_RISK),
                goal: if metric == Metric::TIME { goal } else { Goal::Gate },
            },
        }
    }

    /// The largest rise from `base` that passes.
    pub fn allowed(&self, base: f64) -> f64 {
        self.limit.map_or(f64::INFINITY, |limit| limit.max(self.floor / base))
    }

    /// The medians, without a verdict. A side that was not run has no values.
    pub fn summarise(metric: Metric, values: &Sides<Vec<f64>>) -> Option<MetricResult> {
        let medians = values.map(|values| (!values.is_empty()).then(|| stats::median(values)));
        let change = medians.both().filter(|it| it.base > 0.0 || it.head == 0.0);
        Some(MetricResult {
            base: medians.base,
            head: Some(medians.head?),
            change: change.map(|it| stats::change(it.base, it.head)),
            runs: values.head.len(),
            unit: metric.unit,
            ..MetricResult::default()
        })
    }

    pub fn assess(&self, values: &Sides<Vec<f64>>) -> Option<MetricResult> {
        let changes = stats::changes(&values.base, &values.head);
        let allowed = self.allowed(stats::median(&values.base));
        self.by(values, self.interval(&changes, allowed))
    }

    /// For the median of `changes`, against the largest rise that passes.
    pub fn interval(&self, changes: &[f64], allowed: f64) -> Option<Interval> {
        let clears = |interval: &Interval| status_of(*interval, allowed) > Status::Inconclusive;
        let interval = stats::median_interval(changes, CLEARING_RISK).filter(clears);
        interval.or_else(|| stats::median_interval(changes, self.alarm_risk))
    }

    /// With the verdict that `interval` gives.
    pub fn by(&self, values: &Sides<Vec<f64>>, interval: Option<Interval>) -> Option<MetricResult> {
        let mut result = Self::summarise(self.metric, values)?;
        let (Some(base), true) = (result.base, values.base.len() == values.head.len()) else {
            return Some(result);
        };
        let change = stats::median_change(&values.base, &values.head);
        (result.change, result.interval, result.limit) = (Some(change), interval, self.limit);
        // Under bursts, head's own median can contradict the pairs that the verdict rests on.
        result.head = Some(rounded(base * (1.0 + change)));
        let status = interval.map_or(Status::Inconclusive, |it| status_of(it, self.allowed(base)));
        result.status = self.limit.and(Some(status));
        result.note_floor(self.floor);
        if self.metric == Metric::TIME {
            let pairs = values.base.iter().zip(&values.head);
            result.pairs = pairs.map(|(&base, &head)| Sides { base, head }).collect();
        }
        Some(result)
    }

    /// Whether more pairs could change the verdict.
    pub fn is_open(&self, result: &MetricResult) -> bool {
        let may_have_fallen = result
            .change
            .zip(result.base)
            .is_some_and(|(change, base)| change < -self.allowed(base));
        match (self.goal, result.status) {
            (_, None | Some(Status::Improved)) => false,
            (Goal::Gate, Some(status)) => status == Status::Inconclusive,
            (Goal::Doubt(rise), Some(status)) => {
                let is_open = result.interval.is_none_or(|it| it.high >= rise / 2.0);
                status == Status::Inconclusive || (is_open && result.change < Some(rise / 4.0))
            }
            (Goal::LookForFall, Some(_)) => result.interval.is_none() || may_have_fallen,
        }
    }
}
