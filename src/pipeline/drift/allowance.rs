//! Raises a benchmark's allowance by each regression that was accepted since the anchor.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Gate;
use super::comparer::{Comparer, failure};
use super::gate::Finding;
use crate::compare;
use crate::diagnostic::{Diagnostic, Result};
use crate::history::accepted::{self, Known};
use crate::model::{
    AcceptedRise, Caveat, DriftStatus, Metric, Report, Revision, Status, glob_matches, short_commit,
};
use crate::pipeline::policy::{Acceptance, TRAILER};
use crate::stats::Interval;
use crate::sys::git::Landing;

/// Each costs two builds, in every run until the anchor moves.
const MOST_COMPARISONS: usize = 20;

/// A span whose start is broken begins up to this many commits earlier.
const MOST_STEPS_BACK: usize = 5;

/// The commits before and after one or more accepted landings in a row.
type Span = (String, String);

/// Gives a caveat if more may have been accepted than is known here.
pub fn raise(gate: &Gate, comparer: &Comparer<'_>, findings: &mut [Finding]) -> Option<Caveat> {
    let may_be_over = |finding: &&mut Finding| {
        let total = &finding.result.total;
        // Counts that are in doubt stay inconclusive, whatever their interval says.
        let judged = total.interval.map(|interval| compare::judge(interval, finding.limit));
        total.status == Some(Status::Regressed)
            || (total.status == Some(Status::Inconclusive) && judged == total.status)
    };
    let mut suspects: Vec<&mut Finding> = findings.iter_mut().filter(may_be_over).collect();
    suspects.first()?;
    let looked_up = accepted::load(&gate.repository)
        .and_then(|known| Ok((accepted_spans(gate, &known, &suspects)?, known.unreached)));
    let (spans, unreached) = match looked_up {
        Ok(found) => found,
        Err(problem) => {
            let help = problem.help.as_deref().map(|help| format!("; {help}")).unwrap_or_default();
            let reason =
                format!("what was accepted since the anchor is not known: {problem}{help}");
            suspects.iter_mut().for_each(|finding| finding.leave_open(&reason));
            return None;
        }
    };
    let measured: Vec<_> = spans
        .into_iter()
        .map(|(span, names)| (measure(gate, comparer, span, &names), names))
        .collect();
    for finding in suspects {
        let own = measured.iter().filter(|(_, names)| names.contains(&finding.name));
        let own: Vec<(&Span, &Report)> = own.map(|((span, report), _)| (span, report)).collect();
        if !own.is_empty() {
            judge_again(finding, &own);
        }
    }
    unreached.map(|problem| {
        Caveat::new(
            "local-acceptances",
            format!("only the local copy of what was accepted was used, because {problem}"),
        )
    })
}

/// An acceptance is also how a broken base gets mended, so a span may start where nothing runs.
fn measure(
    gate: &Gate,
    comparer: &Comparer<'_>,
    (mut since, commit): Span,
    names: &BTreeSet<String>,
) -> (Span, Report) {
    comparer.announce(&format!("{}, which was accepted", short_commit(&commit)));
    let mut steps_back = 0;
    loop {
        let base = Revision { name: None, commit: since.clone() };
        let report = comparer.compare(
            &base,
            Some(&commit),
            names.iter().map(String::as_str).collect(),
            &gate.limits,
        );
        let is_compared = |name: &String| {
            report
                .benchmark(name)
                .is_some_and(|each| each.change_in(Metric::INSTRUCTIONS).is_some())
        };
        let may_go_back = since != gate.anchor.commit
            && steps_back < MOST_STEPS_BACK
            && !names.iter().all(is_compared);
        match gate.repository.parents(&since).into_iter().next().filter(|_| may_go_back) {
            Some(parent) => (since, steps_back) = (parent, steps_back + 1),
            None => return ((since, commit), report),
        }
    }
}

fn judge_again(finding: &mut Finding, accepted: &[(&Span, &Report)]) {
    let compound = |one: f64, other: f64| one + other + one * other;
    // A red verdict must hold even if every accepted rise was as large as it may have been.
    let mut most = finding.limit;
    for ((since, commit), report) in accepted {
        let benchmark = report.benchmark(&finding.name).filter(|each| each.error.is_none());
        let Some(change) = benchmark.and_then(|each| each.change_in(finding.metric)) else {
            let (commit, cause) = (short_commit(commit), failure(report, &finding.name));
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

/// The benchmarks to measure over each span. What was accepted twice is in one span only.
fn accepted_spans(
    gate: &Gate,
    known: &Known,
    suspects: &[&mut Finding],
) -> Result<BTreeMap<Span, BTreeSet<String>>> {
    let (anchor, base) = (&gate.anchor.commit, &gate.base.commit);
    let landings = gate.repository.landings(anchor, base, TRAILER)?;
    let names: Vec<&str> = suspects.iter().flat_map(|finding| finding.names()).collect();
    let grants = grants(gate, known, &landings, &names)?;
    let mut spans: BTreeMap<Span, BTreeSet<String>> = BTreeMap::new();
    for finding in suspects {
        let covering = grants
            .iter()
            .filter(|(pattern, _)| finding.names().any(|name| glob_matches(pattern, name)));
        let covered: BTreeSet<usize> = covering.flat_map(|(_, range)| range.clone()).collect();
        for run in Vec::from_iter(covered).chunk_by(|one, next| one + 1 == *next) {
            let since = run[0].checked_sub(1).map_or(anchor, |before| &landings[before].commit);
            let span = (since.clone(), landings[run[run.len() - 1]].commit.clone());
            spans.entry(span).or_default().insert(finding.name.clone());
        }
    }
    if spans.len() > MOST_COMPARISONS {
        let message =
            format!("there are more than {MOST_COMPARISONS} regressions to measure again");
        return Err(Diagnostic::new(message).help("move the anchor"));
    }
    Ok(spans)
}

/// Each accepted pattern, with the landings that it covers.
fn grants(
    gate: &Gate,
    known: &Known,
    landings: &[Landing],
    names: &[&str],
) -> Result<Vec<(String, Range<usize>)>> {
    let mut grants = Vec::new();
    for (index, landing) in landings.iter().enumerate().filter(|_| gate.terms.rules.accept_trailers)
    {
        let given = landing.trailers.iter().map(|value| Acceptance::from_trailer(value, names));
        grants.extend(given.map(|acceptance| (acceptance.pattern, index..index + 1)));
    }
    let landed_at: BTreeMap<&String, usize> = (0..)
        .zip(landings)
        .flat_map(|(index, landing)| landing.brought.iter().map(move |commit| (commit, index)))
        .collect();
    if let Some(commit) = known.damaged.iter().find(|commit| landed_at.contains_key(commit)) {
        let commit = short_commit(commit);
        return Err(Diagnostic::new(format!("the acceptance of `{commit}` is damaged"))
            .help(format!("give it again: `perfgate record {commit} --accept BENCH --push`")));
    }
    for each in &known.accepted {
        let Some(&last) = landed_at.get(&each.commit) else { continue };
        // On a branch that was merged, it says nothing about what else landed meanwhile.
        let is_merged = landings[last].commit != each.commit;
        let after = landed_at.get(&each.since).map_or(0, |since| since + 1);
        grants
            .push((each.pattern.clone(), if is_merged { last } else { after.min(last) }..last + 1));
    }
    Ok(grants)
}
