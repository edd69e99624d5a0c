//! Makes one verdict of the reports of a run's shards.

use std::collections::BTreeSet;

use crate::diagnostic::{Diagnostic, quoted};
use crate::model::{Report, Shard};

/// Whatever is wrong with the set becomes an error in the result, beside all that was measured.
pub fn merge(mut reports: Vec<Report>) -> Report {
    // A shard that stopped early knows less about the run.
    reports.sort_by_key(|report| (report.base.is_none(), report.shard.map(|shard| shard.index)));
    let mut problems: Vec<Diagnostic> = incomplete(&reports).into_iter().collect();
    let mut reports = reports.into_iter();
    let mut merged = reports.next().unwrap_or_default();
    for report in reports {
        let commits = |report: &Report| {
            [&report.base, &report.head]
                .map(|revision| revision.as_ref().map(|revision| revision.commit.clone()))
        };
        if report.base.is_some()
            && (commits(&report) != commits(&merged) || report.dirty != merged.dirty)
        {
            let describe = |report: &Report| {
                [&report.base, &report.head]
                    .map(|side| side.as_ref().map_or("?", |revision| revision.short()))
                    .join(" → ")
            };
            let message = format!(
                "the reports are from different commits: {} and {}",
                describe(&merged),
                describe(&report)
            );
            problems.push(Diagnostic::new(message).help("run every shard again, on one commit"));
            continue;
        }
        merged.started = merged.started.max(report.started);
        match (&merged.anchor, report.anchor) {
            (Some(one), Some(other)) if one.commit != other.commit => {
                let (one, other) = (one.label(), other.label());
                let message = format!("the reports have different anchors: {one} and {other}");
                problems.push(Diagnostic::new(message).help("run every shard again"));
            }
            (None, anchor) => merged.anchor = anchor,
            _ => {}
        }
        merged.policy.strict |= report.policy.strict;
        merged.policy.allow_empty &= report.policy.allow_empty;
        merged.policy.report_only &= report.policy.report_only;
        merged.benchmarks.extend(report.benchmarks);
        extend_distinct(&mut merged.errors, report.errors);
        extend_distinct(&mut merged.caveats, report.caveats);
    }
    let mut names = BTreeSet::new();
    if let Some(twice) = merged.benchmarks.iter().find(|benchmark| !names.insert(&benchmark.name)) {
        problems.push(
            Diagnostic::new(format!("the benchmark `{}` is reported twice", twice.name))
                .help("give each report once, and every shard the same arguments"),
        );
    }
    let planned = merged.shard.take().and_then(|shard| shard.benchmarks);
    if let Some(planned) = planned.filter(|&planned| {
        planned != merged.benchmarks.len() && problems.is_empty() && merged.errors.is_empty()
    }) {
        let message = format!(
            "the shards report {} benchmarks of the {planned} that were planned",
            merged.benchmarks.len()
        );
        problems.push(Diagnostic::new(message).help("give every shard the same arguments"));
    }
    merged.errors.splice(0..0, problems);
    merged.conclude();
    merged
}

fn extend_distinct<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !list.iter().take(100).any(|known| *known == item) {
            list.push(item);
        }
    }
}

fn incomplete(reports: &[Report]) -> Option<Diagnostic> {
    let shards: Vec<Shard> = reports.iter().filter_map(|report| report.shard).collect();
    let count = shards.first()?.count;
    if shards.len() != reports.len() || shards.iter().any(|shard| shard.count != count) {
        return Some(
            Diagnostic::new("the reports are not shards of one run")
                .help("give every job the same N in `--shard I/N`"),
        );
    }
    let missing =
        (1..=count).filter(|index| !shards.iter().any(|shard| shard.index == *index)).take(20);
    let missing: Vec<String> = missing.map(|index| format!("{index}/{count}")).collect();
    (!missing.is_empty()).then(|| {
        Diagnostic::new(format!("the report of shard {} is missing", quoted(missing)))
            .help("give all of the shards' reports together, and see why that job left none")
    })
}
