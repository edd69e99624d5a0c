//! `check`: compare head with base, and with the anchor if there is one.

use std::time::Instant;

use super::comparison::{self, Goal};
use super::drift;
use crate::build::prebuilt;
use crate::diagnostic::Result;
use crate::model::{Plan, PlanView, Progress, Report};
use crate::plan::Options;

/// Always gives a report, whatever goes wrong.
pub fn run(options: &Options, progress: Progress<'_>) -> Report {
    let (options, started) = (prebuilt::with_its_flags(options), Instant::now());
    let comparison = comparison::compare(&options, Goal::VerdictAndAnchor, started, progress);
    drift::hold_to_anchor(comparison, &options, started, progress)
}

/// What [`run`] would set out to show.
pub fn plan(options: &Options, progress: Progress<'_>) -> Result<PlanView> {
    let options = prebuilt::with_its_flags(options);
    let comparison = comparison::compare(&options, Goal::Plan, Instant::now(), progress);
    let report = &comparison.report;
    report.errors.first().cloned().map_or(Ok(()), Err)?;
    let since_anchor = drift::plan(&comparison, &options).map(|drift| {
        drift
            .obligations()
            .map(|(planned, metric, limit)| (planned.benchmark.name.clone(), metric, limit))
            .collect::<Vec<_>>()
    });
    let plan: Plan = comparison.plan.clone().unwrap_or_default();
    let anchor = comparison.anchor.clone().transpose();
    let caveats = report.caveats.iter().cloned().chain(anchor.clone().err()).collect();
    Ok(PlanView::of(
        &plan,
        &since_anchor.unwrap_or_default(),
        [report.base.clone(), report.head.clone(), anchor.ok().flatten()],
        caveats,
    ))
}
