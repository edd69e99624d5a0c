//! All that the evidence shows of one benchmark, on every pair that its claims need.

use super::conclusions::{Conclusion, Gauge};
use super::drift::{Drift, Question};
use super::subject::{Need, OnlyLimit, Subject};
use super::weighing::Weighing;
use super::workload;
use crate::model::{CHANGE, Claim, Evidence, Metric, PairId, Plan};

#[derive(Default)]
pub struct Case<'a> {
    /// From base to head.
    pub change: Weighing<'a>,
    /// Where that was measured: on the change's own pair, or on one workload.
    pub pair: PairId,
    /// For each claim on drift that the change's own pair leaves open.
    pub drifts: Vec<(Metric, Drift<'a>)>,
}

impl<'a> Case<'a> {
    pub fn of(plan: &'a Plan, evidence: &'a Evidence, index: usize) -> Self {
        let Some(subject) = Subject::of(plan, evidence, CHANGE, index) else {
            return Self::default();
        };
        let claims = &subject.planned.claims;
        let (subject, change) = workload::weigh(subject, evidence, index);
        let is_compared = change.is_finished && change.fault.is_none() && change.absence.is_none();
        let drift = |claim: &'a Claim| {
            let &Claim::Drift { metric, limit, is_default, ref search } = claim else {
                return None;
            };
            // What cannot be compared with base has the same reason not to be compared with the anchor.
            let own = change.conclusions.of(&Gauge::Metric(metric));
            let limit = OnlyLimit { metric, limit, is_default };
            (is_compared && own.is_none_or(|it| matches!(it, Conclusion::Judged(_)))).then(|| {
                (
                    metric,
                    Question { evidence, index, change: (subject, &change), limit, search }
                        .answer(),
                )
            })
        };
        Self { drifts: claims.iter().filter_map(drift).collect(), change, pair: subject.pair }
    }

    pub fn need(&self) -> Option<&Need> {
        self.change.need.as_ref().or(self.drifts.iter().find_map(|(_, drift)| drift.need.as_ref()))
    }

    /// The one that a report shows.
    pub fn worst_drift(&self) -> Option<&Drift<'a>> {
        let drifts = self.drifts.iter().map(|(_, drift)| drift).filter(|it| it.result.is_some());
        drifts.min_by_key(|drift| drift.result.as_ref().map(|result| result.status))
    }
}
