//! Raises a benchmark's allowance by each regression that was accepted since the anchor.

use std::collections::BTreeSet;

use super::drift_finding::Finding;
use super::rule as compare;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{AcceptedRise, DriftStatus, Report, Status, short_commit};
use crate::stats::Interval;

/// What was accepted since the anchor, measured again.
pub struct Accepted {
    pub spans: Vec<Span>,
    /// Why more may have been accepted than is known here.
    pub unreached: Option<Diagnostic>,
}

/// One or more accepted landings in a row, with the comparison of the commits before and after.
pub struct Span {
    pub since: String,
    pub commit: String,
    pub names: BTreeSet<String>,
    pub report: Report,
}

/// Fails with the benchmarks for which it is needed, if `accepted` is not known yet.
pub(super) fn raise(
    findings: &mut [Finding<'_>],
    accepted: Option<&Result<Accepted>>,
) -> std::result::Result<(), BTreeSet<String>> {
    let may_be_over = |finding: &&mut Finding<'_>| {
        let total = &finding.result.total;
        // Counts that are in doubt stay inconclusive, whatever their interval says.
        let judged = total.interval.map(|interval| compare::judge(interval, finding.limit));
        total.status == Some(Status::Regressed)
            || (total.status == Some(Status::Inconclusive) && judged == total.status)
    };
    let suspects: Vec<&mut Finding<'_>> = findings.iter_mut().filter(may_be_over).collect();
    if suspects.is_empty() {
        return Ok(());
    }
    let accepted = accepted.ok_or_else(|| {
        suspects.iter().map(|each| each.name().to_owned()).collect::<BTreeSet<_>>()
    })?;
    for finding in suspects {
        match accepted {
            Ok(accepted) => {
                let own: Vec<&Span> = accepted
                    .spans
                    .iter()
                    .filter(|span| span.names.contains(finding.name()))
                    .collect();
                if !own.is_empty() {
                    judge_again(finding, &own);
                }
            }
            Err(problem) => {
                let help =
                    problem.help.as_deref().map(|help| format!("; {help}")).unwrap_or_default();
                finding.leave_open(format!(
                    "what was accepted since the anchor is not known: {problem}{help}"
                ));
            }
        }
    }
    Ok(())
}

fn judge_again(finding: &mut Finding<'_>, accepted: &[&Span]) {
    let compound = |one: f64, other: f64| one + other + one * other;
    // A red verdict must hold even if every accepted rise was as large as it may have been.
    let mut most = finding.limit;
    for Span { since, commit, report, .. } in accepted {
        let benchmark = report.benchmark(finding.name()).filter(|each| each.error.is_none());
        let Some(change) = benchmark.and_then(|each| each.change_in(finding.metric)) else {
            let (commit, cause) = (short_commit(commit), report.failure_of(finding.name()));
            let cause = cause.map(|problem| format!(" ({problem})")).unwrap_or_default();
            return finding.leave_open(format!(
                "the regression that was accepted in `{commit}` cannot be measured{cause}; move the anchor past it"
            ));
        };
        let interval = benchmark.and_then(|each| each.metric(finding.metric)?.interval);
        most = compound(most, interval.map_or(change, |interval| interval.high).max(0.0));
        if change > 0.0 {
            finding.result.allowance = compound(finding.result.allowance, change);
            let (since, commit) = (since.clone(), commit.clone());
            finding.result.accepted.push(AcceptedRise { since, commit, change });
        }
    }
    let status = |total: Interval| match compare::judge(total, finding.result.allowance) {
        Status::Improved | Status::Unchanged => DriftStatus::Within,
        _ if compare::judge(total, most) == Status::Regressed => finding.result.status,
        _ => DriftStatus::Inconclusive,
    };
    finding.result.status = finding.result.total.interval.map_or(DriftStatus::Inconclusive, status);
}
