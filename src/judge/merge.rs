//! Makes one verdict of the reports of a run's shards.

use std::collections::BTreeSet;

use super::verdict::{conclude, is_part};
use super::{coverage, notes};
use crate::diagnostic::{Diagnostic, quoted};
use crate::model::{
    Caveat, CaveatKind, Excuse, Lack, ObligationResult, Report, Shard, untracked_difference,
};

/// Whatever is wrong with the set becomes an error in the result, beside all that was measured.
pub fn merge(mut reports: Vec<Report>) -> Report {
    // A shard that stopped early knows less about the run.
    reports.sort_by_key(|report| (report.base.is_none(), report.shard.map(|shard| shard.index)));
    let mut problems: Vec<Diagnostic> = incomplete(&reports).into_iter().collect();
    problems.extend(strangers(&reports));
    let unread = unread_by_all(&reports);
    let is_sharded = reports.iter().any(is_part);
    let mut reports = reports.into_iter();
    let mut merged = reports.next().unwrap_or_default();
    for report in reports {
        if let Some(problem) = other_commits(&merged, &report) {
            problems.push(problem);
            continue;
        }
        merged.dirty &= report.dirty || report.base.is_none();
        if report.plan.is_none() && report.errors.is_empty() {
            merged.plan = None;
        }
        merged.obligations.extend(report.obligations);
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
        merged.edits.extend(report.edits);
        for (stage, seconds) in report.seconds {
            *merged.seconds.entry(stage).or_default() += seconds;
        }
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
    merged.caveats.retain(|caveat| caveat.kind != CaveatKind::UnreadChange);
    merged.caveats.extend(unread);
    merged.edits = coverage::merge(merged.edits);
    if is_sharded {
        let is_left = |it: &mut ObligationResult| {
            it.file.is_some() && it.end.excuse() == Some(Excuse::OtherShard)
        };
        let claimed = merged.obligations.extract_if(.., is_left).filter_map(|it| it.file);
        // A report that was stored without such claims has only its edits.
        let required = merged.edits.iter().filter(|it| it.must_run).map(|it| it.file.clone());
        for file in BTreeSet::from_iter(claimed.chain(required)) {
            let (end, problem) = coverage::end(&file, Some(&merged.edits));
            merged.obligations.push(end);
            merged.errors.extend(problem);
        }
    }
    // No other shard is left to answer for anything.
    let (mut others, own): (Vec<_>, Vec<_>) = merged
        .obligations
        .into_iter()
        .partition(|each| each.end.excuse() == Some(Excuse::OtherShard));
    let answered: BTreeSet<&String> = own.iter().map(|each| &each.benchmark).collect();
    let mut seen = BTreeSet::new();
    others.retain_mut(|each| {
        each.end = Lack::NotMeasured.into();
        !answered.contains(&each.benchmark)
            && seen.insert((
                each.benchmark.clone(),
                each.metric.clone(),
                each.budget.clone(),
                each.since_anchor,
            ))
    });
    conclude(Report { obligations: own.into_iter().chain(others).collect(), ..merged })
}

fn other_commits(one: &Report, other: &Report) -> Option<Diagnostic> {
    let commits = |report: &Report| {
        [&report.base, &report.head].map(|it| it.as_ref().map(|it| it.commit.clone()))
    };
    // A plan says more than `dirty`, which a report that was saved in the checkout sets too.
    let has_other_files = match (&one.plan, &other.plan) {
        (Some(one), Some(other)) => one.trees != other.trees,
        _ => one.dirty != other.dirty,
    };
    let describe = |report: &Report| {
        [&report.base, &report.head]
            .map(|side| side.as_ref().map_or("?", |revision| revision.short()))
            .join(" → ")
    };
    let message = if commits(one) != commits(other) {
        format!("the reports are from different commits: {} and {}", describe(one), describe(other))
    } else if has_other_files {
        format!("the reports are from different uncommitted changes to {}", describe(one))
    } else {
        return None;
    };
    other
        .base
        .as_ref()
        .map(|_| Diagnostic::new(message).help("run every shard again, on one commit"))
}

/// Shards are parts of one run only if they come from one plan. One that has none has stopped early,
/// or was stored by a version that made none.
fn strangers(reports: &[Report]) -> Option<Diagnostic> {
    let shards = reports
        .iter()
        .filter(|it| it.shard.is_some() && (it.plan.is_some() || it.errors.is_empty()));
    let plans: Vec<_> = shards.map(|report| report.plan.as_ref()).collect();
    if plans.windows(2).any(|pair| pair[0].map(|plan| &plan.id) != pair[1].map(|plan| &plan.id)) {
        return Some(Diagnostic::new("the shards come from different plans: their projects, benchmarks, limits or builds differ")
            .help("give every shard the same config, arguments and perfgate; `perfgate check --plan` shows each one's plan"));
    }
    let files: Vec<_> = plans.iter().flatten().map(|plan| &plan.untracked).collect();
    let mut pairs = files.iter().flat_map(|one| files.iter().map(move |other| [*one, *other]));
    let path = pairs.find_map(untracked_difference)?;
    Some(
        Diagnostic::new(format!(
            "the shards had different versions of the untracked file `{path}`"
        ))
        .help("run every shard again, on one commit"),
    )
}

/// What one shard's benchmarks did not read, another's may have.
fn unread_by_all(reports: &[Report]) -> Option<Caveat> {
    let ran =
        reports.iter().filter(|report| report.benchmarks.iter().any(|each| each.command.is_some()));
    let unread = ran.map(|report| {
        let own = report.caveats.iter().filter(|caveat| caveat.kind == CaveatKind::UnreadChange);
        own.flat_map(|caveat| caveat.subjects.clone()).collect::<BTreeSet<String>>()
    });
    notes::unread_change(unread.reduce(|one, other| &one & &other)?.into_iter().collect())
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
