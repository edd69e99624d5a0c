//! A plan as `check --plan` shows it.

use serde::Serialize;

use super::{Caveat, Gauge, Metric, Plan, PlanStamp, Planned, Revision, Role, Shard};
use crate::diagnostic::Diagnostic;

#[derive(Serialize)]
pub struct PlanView {
    pub plan: PlanStamp,
    pub base: Option<Revision>,
    pub head: Option<Revision>,
    pub anchor: Option<Revision>,
    pub shard: Option<Shard>,
    pub errors: Vec<Diagnostic>,
    pub caveats: Vec<Caveat>,
    pub obligations: Vec<ObligationView>,
}

#[derive(Serialize)]
pub struct ObligationView {
    pub benchmark: String,
    pub renamed_from: Option<String>,
    pub metric: Option<&'static str>,
    pub budget: Option<String>,
    pub limit: Option<f64>,
    pub since_anchor: bool,
    pub role: Role,
    /// False for a limit that this kind of benchmark cannot have.
    pub is_measurable: bool,
    pub accepted: Option<String>,
}

impl PlanView {
    /// `since_anchor` has each benchmark's name, a metric and its limit.
    pub fn of(
        plan: &Plan,
        since_anchor: &[(String, Metric, f64)],
        [base, head, anchor]: [Option<Revision>; 3],
        caveats: Vec<Caveat>,
    ) -> Self {
        let of_benchmark = |planned: &Planned| {
            let own =
                planned.obligations.iter().map(|each| (each.gauge.clone(), each.limit, false));
            let drift = since_anchor.iter().filter(|(name, ..)| *name == planned.benchmark.name);
            let drift = drift.map(|&(_, metric, limit)| (Gauge::Metric(metric), Some(limit), true));
            own.chain(drift)
                .map(|(gauge, limit, since_anchor)| ObligationView {
                    benchmark: planned.benchmark.name.clone(),
                    renamed_from: planned.renamed_from.clone(),
                    metric: gauge.metric().map(|metric| metric.key),
                    budget: gauge.budget().cloned(),
                    limit,
                    since_anchor,
                    role: planned.role,
                    is_measurable: gauge
                        .metric()
                        .is_none_or(|metric| planned.benchmark.region.can_have(metric)),
                    accepted: planned.accepted.clone(),
                })
                .collect::<Vec<_>>()
        };
        Self {
            plan: plan.stamp.clone(),
            base,
            head,
            anchor,
            shard: plan.shard,
            errors: plan.errors.clone(),
            caveats: caveats.into_iter().chain(plan.caveats.iter().cloned()).collect(),
            obligations: plan.benchmarks.iter().flat_map(of_benchmark).collect(),
        }
    }
}
