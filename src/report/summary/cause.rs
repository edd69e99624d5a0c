//! Which of a benchmark's results its summary is about.

use crate::model::{
    BenchmarkResult, BudgetResult, DriftResult, DriftStatus, Metric, MetricResult, Report, Status,
};

pub enum Cause<'a> {
    Metric(Metric, &'a MetricResult),
    Budget(&'a BudgetResult),
    /// It is within its own limits, but not the anchor's.
    Drift(&'a DriftResult),
    Unknown,
}

/// Its drift, where that alone failed or was accepted.
pub fn blamed_drift(benchmark: &BenchmarkResult) -> Option<&DriftResult> {
    let drift = benchmark.drift.as_deref().filter(|drift| drift.status <= DriftStatus::Accepted);
    if benchmark.worst_gated() == Some(Status::Regressed) { None } else { drift }
}

/// The budget that a failure's opening is about, if it is about one.
pub fn blamed_budget(report: &Report) -> Option<&BudgetResult> {
    match cause(report.benchmarks.iter().find(|it| it.status == Status::Regressed)?) {
        Cause::Budget(budget) => Some(budget),
        _ => None,
    }
}

pub fn cause(benchmark: &BenchmarkResult) -> Cause<'_> {
    let budget = benchmark.budgets.iter().find(|budget| budget.status == Status::Regressed);
    if let Some(drift) = blamed_drift(benchmark) {
        return Cause::Drift(drift);
    }
    match (benchmark.leading(), budget) {
        (Some((metric, result)), budget)
            if result.status == Some(Status::Regressed) || budget.is_none() =>
        {
            Cause::Metric(metric, result)
        }
        (_, Some(budget)) => Cause::Budget(budget),
        _ => Cause::Unknown,
    }
}
