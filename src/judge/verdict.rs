//! From the ends of a report's claims to its verdict. Every command gets its verdict here.

use std::collections::BTreeSet;

use crate::model::{BenchmarkResult, EditedCode, Excuse, Report, Status, Verdict};

/// Puts the worst benchmark first and sets the verdict.
pub fn conclude(mut report: Report) -> Report {
    let size = |benchmark: &BenchmarkResult| match benchmark.status {
        Status::Unchanged => 0.0,
        _ => benchmark.leading().and_then(|(_, result)| result.change).unwrap_or(0.0).abs(),
    };
    // A regression decides the verdict even beside a failure, so it leads.
    let rank =
        |benchmark: &BenchmarkResult| (benchmark.status != Status::Regressed, benchmark.status);
    report.benchmarks.sort_by(|a, b| {
        rank(a).cmp(&rank(b)).then(size(b).total_cmp(&size(a))).then(a.name.cmp(&b.name))
    });
    Report { verdict: verdict(&report), ..report }
}

pub fn is_part(report: &Report) -> bool {
    report.shard.is_some_and(|shard| shard.count > 1)
}

/// A report that was stored without a plan has only its statuses to go by.
fn verdict(report: &Report) -> Verdict {
    let ends = || report.obligations.iter().map(|each| &each.end);
    if report.count(Status::Regressed) > 0 || ends().any(|end| *end == Status::Regressed.into()) {
        return Verdict::Fail;
    }
    let obliged: BTreeSet<&String> =
        report.obligations.iter().map(|each| &each.benchmark).collect();
    let is_unaccounted =
        report.plan.is_some() && report.benchmarks.iter().any(|each| !obliged.contains(&each.name));
    // Someone has said that these may pass without a comparison.
    let mut limits = report.obligations.iter().filter(|each| each.limit.is_some());
    let has_leave =
        limits.any(|each| matches!(each.end.excuse(), Some(Excuse::BrokenBase | Excuse::Accepted)));
    // One shard of several may well be empty; the merged report may not.
    let may_be_empty = report.policy.allow_empty || has_leave || is_part(report);
    let is_unjudged = !report.errors.is_empty()
        || ends().any(|end| end.is_unmet())
        || is_unaccounted
        || (!is_part(report) && report.edits.iter().any(EditedCode::breaks_its_rule))
        || report.benchmarks.iter().any(BenchmarkResult::is_an_error)
        || (report.policy.strict && report.count(Status::Inconclusive) > 0)
        || (report.compared_nothing() && !may_be_empty);
    if is_unjudged { Verdict::Error } else { Verdict::Pass }
}
