//! Judges the figures that a benchmark reports itself. Each process is one observation, whatever
//! interval its harness claims: that knows nothing of the next process's luck.

use std::collections::BTreeSet;

use super::conclusions::{Conclusion, Gauge};
use super::paired_runs::{Goal, Test};
use super::rule::status_of;
use super::subject::Subject;
use crate::diagnostic::{Diagnostic, some_of};
use crate::model::{Better, Measurement, Metric, MetricResult, Side, Sides, Status, series};
use crate::stats::{self, Interval};

const INSTRUMENT: &str = "its own figures";

/// For each figure that all of head's `runs` have.
pub fn results(
    subject: Subject<'_>,
    runs: &Sides<Vec<Measurement>>,
) -> Vec<(Metric, MetricResult)> {
    let result = |metric: Metric| {
        let in_all = |runs: &Vec<Measurement>| {
            Some(series(runs, metric)).filter(|it| it.len() == runs.len()).unwrap_or_default()
        };
        Some((metric, assess(subject, metric, &runs.map(in_all))?))
    };
    runs.head.first().into_iter().flat_map(Measurement::figures).filter_map(result).collect()
}

/// A unit may be of any size, so all that comes from nothing is taken for a doubling at least.
fn change(base: f64, head: f64) -> f64 {
    if base == 0.0 && head > 0.0 { head.max(1.0) } else { stats::change(base, head) }
}

fn assess(subject: Subject<'_>, metric: Metric, values: &Sides<Vec<f64>>) -> Option<MetricResult> {
    let (kind, limit) = (subject.benchmark().kind_of(metric), subject.limit(metric));
    let mut result = Test::summarise(metric, values)?;
    (result.figure, result.instrument) = (Some(kind), INSTRUMENT.into());
    result.seeds = (0..result.runs).map(|number| subject.plan.seed_of_pair(number)).collect();
    let Some(base) = result.base else { return Some(result) };
    let pairs = values.base.iter().zip(&values.head);
    let losses = Vec::from_iter(pairs.map(|(&base, &head)| kind.better.loss(change(base, head))));
    // One that varies after all is judged like any other.
    let holds_still =
        |values: &[f64]| matches!(values, [first, _, ..] if values.iter().all(|it| it == first));
    let interval = match kind.exact && holds_still(&values.base) && holds_still(&values.head) {
        true => Some(Interval::around(losses[0], 0.0)),
        false => {
            Test::of(subject, metric, Goal::Gate).interval(&losses, limit.unwrap_or(f64::INFINITY))
        }
    };
    let status = |limit| interval.map_or(Status::Inconclusive, |it| status_of(it, limit));
    let change = kind.better.loss(stats::median(&losses)) + 0.0;
    let interval = interval.map(|it| match kind.better {
        Better::Lower => it,
        Better::Higher => Interval { low: 0.0 - it.high, high: 0.0 - it.low },
    });
    // Under bursts, head's own median can contradict the pairs that the verdict rests on.
    let is_noisy = base > 0.0 && !holds_still(&values.head);
    let head = if is_noisy { Some(base * (1.0 + change)) } else { result.head };
    Some(MetricResult {
        head,
        change: Some(change),
        interval,
        limit,
        status: limit.map(status),
        ..result
    })
}

/// For each limit on a figure that some side does not report in all of its `runs`.
pub fn lacking(subject: Subject<'_>, runs: &Sides<Vec<Measurement>>) -> Vec<(Gauge, Conclusion)> {
    let conclusion = |metric: Metric| {
        let has_it = runs.map(|runs| !runs.is_empty() && series(runs, metric).len() == runs.len());
        let known =
            BTreeSet::from_iter(runs.head.iter().flat_map(Measurement::figures).map(|it| it.label));
        let help = match known.is_empty() {
            true => "have it report that, or remove it from `figures`".into(),
            false => format!("it reports {}", some_of(known)),
        };
        let problem = Diagnostic::new(format!("it does not report `{}`", metric.label)).help(help);
        let conclusion = match (has_it.base, has_it.head) {
            (true, true) => return None,
            (false, true) => Conclusion::New,
            (true, false) => Conclusion::Unseen(Side::Head, problem),
            (false, false) => Conclusion::Unmeasurable(problem),
        };
        Some((Gauge::Metric(metric), conclusion))
    };
    subject.benchmark().limits.figures().filter_map(conclusion).collect()
}
