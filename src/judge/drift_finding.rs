//! One metric's change since the anchor, while it is being judged.

use crate::diagnostic::Diagnostic;
use crate::model::{DriftResult, DriftStatus, End, Excuse, Metric, Planned, Status};

/// A change answers for an excess when it adds more than this part of the anchor's limit.
pub const NEGLIGIBLE: f64 = 0.02;

/// One metric of one benchmark, on its way to a status.
pub struct Finding<'a> {
    pub planned: &'a Planned,
    pub metric: Metric,
    pub limit: f64,
    pub result: DriftResult,
    /// Its end, where its status does not give that.
    pub end: Option<End>,
    pub problem: Option<Diagnostic>,
}

impl Finding<'_> {
    pub fn name(&self) -> &str {
        &self.planned.benchmark.name
    }

    pub fn leave_open(&mut self, reason: impl Into<String>) {
        (self.result.status, self.result.reason) = (DriftStatus::Inconclusive, Some(reason.into()));
    }

    pub fn may_add(&self) -> bool {
        self.result.own.is_none_or(|own| own > self.limit * NEGLIGIBLE)
    }

    pub fn end(&self) -> End {
        self.end.clone().unwrap_or(match self.result.status {
            DriftStatus::Regressed => Status::Regressed.into(),
            DriftStatus::Accepted => Status::Accepted.into(),
            DriftStatus::Inconclusive => Status::Inconclusive.into(),
            DriftStatus::Inherited | DriftStatus::Within => Status::Unchanged.into(),
            DriftStatus::New => Excuse::New.into(),
        })
    }
}
