//! A plan as `check --plan` shows it.

use serde::Serialize;

use super::{CHANGE, Caveat, Claim, Plan, PlanStamp, Planned, Revision, Role, Shard};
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
    pub fn of(plan: &Plan, caveats: &[Caveat]) -> Self {
        let view = |planned: &Planned, claim: &Claim| ObligationView {
            benchmark: planned.benchmark.name.clone(),
            renamed_from: planned.renamed_from.clone(),
            metric: claim.metric().map(|metric| metric.key),
            budget: claim.budget().cloned(),
            limit: claim.limit(),
            since_anchor: claim.is_drift(),
            role: planned.role,
            is_measurable: claim.metric().is_none_or(|it| planned.benchmark.region.can_have(it)),
            accepted: planned.accepted.clone(),
        };
        let claims = plan
            .benchmarks
            .iter()
            .flat_map(|it| it.claims.iter().map(move |claim| view(it, claim)));
        Self {
            plan: plan.stamp.clone(),
            base: plan.pairs[CHANGE].base_revision().cloned(),
            head: Some(plan.pairs[CHANGE].head.revision.clone()),
            anchor: plan.anchor_revision().cloned(),
            shard: plan.shard,
            errors: plan.errors.clone(),
            caveats: [caveats, &plan.caveats].concat(),
            obligations: claims.collect(),
        }
    }
}
