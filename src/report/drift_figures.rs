//! The figures of a change since the anchor, as every part of a report words them.

use super::document::Tone;
use crate::model::{DriftResult, DriftStatus, Metric, Report, units};

pub fn tone(status: DriftStatus) -> Tone {
    match status {
        DriftStatus::Regressed => Tone::Bad,
        DriftStatus::Accepted | DriftStatus::Inherited | DriftStatus::Inconclusive => Tone::Warning,
        DriftStatus::Within | DriftStatus::New => Tone::Plain,
    }
}

pub fn metric(drift: &DriftResult) -> Metric {
    Metric::named(&drift.metric).unwrap_or(Metric::INSTRUCTIONS)
}

/// The anchor's limit as it was written, or what acceptances have made of it.
pub fn allowance(drift: &DriftResult) -> String {
    if drift.accepted.is_empty() {
        units::limit(drift.allowance)
    } else {
        units::percent(drift.allowance)
    }
}

pub fn figure(change: Option<f64>) -> String {
    change.map_or("?".into(), units::change)
}

/// "+1.00% from this change and +4.1% inherited"
pub fn parts(drift: &DriftResult) -> String {
    format!("{} from this change and {} inherited", figure(drift.own), figure(drift.inherited))
}

pub fn count(report: &Report, status: DriftStatus) -> usize {
    let all = report.benchmarks.iter().filter_map(|benchmark| benchmark.drift.as_ref());
    all.filter(|drift| drift.status == status).count()
}
