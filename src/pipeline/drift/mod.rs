//! Makes the further comparisons that the judge needs to gate the total change since the anchor.
//!
//! Every figure comes from a comparison made now, on this host. Stored results are never used.

mod accepted;
mod comparer;

use std::time::Instant;

use super::comparison::Comparison;
use crate::judge::drift::{DriftEvidence, DriftPlan, DriftRequest};
use crate::model::{Progress, Report};
use crate::plan::{Commands, Options};
use comparer::Comparer;

/// `None` if the rules have no anchor, or the comparison got no plan.
pub fn plan<'a>(comparison: &'a Comparison, options: &Options) -> Option<DriftPlan<'a>> {
    let (project, rules) = comparison.governing.as_ref()?;
    Some(DriftPlan {
        plan: comparison.plan.as_ref()?,
        anchor: comparison.anchor.clone()?,
        limits: rules.anchor.as_ref()?.limits(),
        commands: Commands::new(project, options),
    })
}

pub fn hold_to_anchor(
    comparison: Comparison,
    options: &Options,
    started: Instant,
    progress: Progress<'_>,
) -> Report {
    let (Some(drift), Some((_, rules))) = (plan(&comparison, options), &comparison.governing)
    else {
        return comparison.report;
    };
    let report = &comparison.report;
    let comparer =
        Comparer { options, first: &comparison, plan: drift.plan, rules, started, progress };
    let (anchor, base) =
        (drift.anchor.clone().unwrap_or_default(), report.base.clone().unwrap_or_default());
    let mut evidence = DriftEvidence::default();
    while let Some(request) =
        drift.next_request(report, &evidence).filter(|_| evidence.stopped.is_none())
    {
        match request {
            DriftRequest::Total(names) => {
                comparer.announce(&format!("head with the anchor ({})", anchor.label()));
                evidence.total = Some(comparer.compare(&anchor, None, &names, &drift.limits));
            }
            DriftRequest::Accepted(names) => {
                evidence.accepted =
                    Some(accepted::measure(&comparer, [&anchor, &base], &names, &drift.limits));
            }
            DriftRequest::Confirmation(names, limits) => {
                comparer.announce("head with base, to confirm that this change adds to the drift");
                evidence.confirmation = Some(comparer.compare(&base, None, &names, &limits));
            }
        }
        let spans = evidence.accepted.iter().flatten().flat_map(|accepted| &accepted.spans);
        let reports = evidence
            .total
            .iter()
            .chain(&evidence.confirmation)
            .chain(spans.map(|span| &span.report));
        let mut problems = reports
            .flat_map(|report| &report.errors)
            .chain(evidence.accepted.iter().filter_map(|it| it.as_ref().err()));
        evidence.stopped = problems.find(|problem| problem.ends_run()).cloned();
    }
    drift.judge(report.clone(), &evidence)
}
