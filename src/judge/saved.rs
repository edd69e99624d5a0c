//! Judges two saved profiles, each of one run.

use super::count_intervals::summarise;
use super::rule::status_of;
use crate::model::{
    BenchmarkResult, Caveat, CaveatKind, Limits, Measurement, Metric, MetricResult, Sides, Status,
};
use crate::stats::{self, Interval};

/// The counts of one metric, against the limit on `limited_as`.
pub fn counted(
    totals: Sides<&Measurement>,
    metric: Metric,
    limited_as: Metric,
    limits: &Limits,
) -> Option<MetricResult> {
    let result = summarise(totals.map(|it| std::slice::from_ref(*it)), metric, 0..1, "")?;
    let (limit, change) = (limits.get(limited_as), Interval::around(result.change?, 0.0));
    Some(MetricResult { limit, status: limit.map(|limit| status_of(change, limit)), ..result })
}

/// The `totals` that so many `samples` stand for, against the limit on time.
pub fn sampled(totals: Sides<f64>, samples: Sides<f64>, limits: &Limits) -> MetricResult {
    // A count of N samples is uncertain by √N.
    let margin = stats::normal_multiplier(0.005) * (1.0 / samples.base + 1.0 / samples.head).sqrt();
    let (change, limit) = (stats::change(totals.base, totals.head), limits.get(Metric::TIME));
    let log = Interval::around(change.ln_1p(), margin);
    let interval = Interval { low: log.low.exp_m1(), high: log.high.exp_m1() };
    MetricResult {
        base: Some(totals.base),
        head: Some(totals.head),
        change: Some(change),
        limit,
        interval: Some(interval),
        runs: 1,
        status: limit.map(|limit| status_of(interval, limit)),
        ..MetricResult::default()
    }
}

pub fn result(name: &str, metrics: Vec<(Metric, MetricResult)>) -> BenchmarkResult {
    let metrics = metrics.into_iter().map(|(metric, result)| (metric.key.into(), result)).collect();
    let mut result = BenchmarkResult {
        name: name.into(),
        measured: true,
        metrics,
        ..BenchmarkResult::default()
    };
    result.status = result.worst_gated().unwrap_or(Status::Unchanged);
    if result.status == Status::Regressed {
        let message = "each profile is one run, so a program that varies between runs can fail here by chance";
        let remedy = "use `perfgate check`, which confirms before it fails";
        result.caveats.push(Caveat::new(CaveatKind::SingleRun, message).remedy(remedy));
    }
    result
}
