//! Finds the regressions that were accepted since the anchor, and measures each again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Comparer;
use crate::diagnostic::{Diagnostic, Result};
use crate::history::accepted::{self, Known};
use crate::judge::allowance::{Accepted, Span};
use crate::model::{Limits, Metric, Planned, Revision, short_commit};
use crate::plan::{Acceptance, TRAILER, pattern_covers};
use crate::sys::git::{Landing, Repository};

/// Each costs two builds, in every run until the anchor moves.
const MOST_COMPARISONS: usize = 20;

/// A span whose start is broken begins up to this many commits earlier.
const MOST_STEPS_BACK: usize = 5;

/// The commits before and after one or more accepted landings in a row.
type Ends = (String, String);

pub fn measure(
    comparer: &Comparer<'_>,
    [anchor, base]: [&Revision; 2],
    suspects: &BTreeSet<String>,
    limits: &Limits,
) -> Result<Accepted> {
    let repository = Repository::current()?;
    let known = accepted::load(&repository)?;
    let landings = repository.landings(&anchor.commit, &base.commit, TRAILER)?;
    let compare = |((mut since, commit), names): (Ends, BTreeSet<String>)| {
        comparer.announce(&format!("{}, which was accepted", short_commit(&commit)));
        let mut steps_back = 0;
        loop {
            let start = Revision { name: None, commit: since.clone() };
            let report =
                comparer.compare(&start, Some(&commit), &Vec::from_iter(names.clone()), limits);
            let is_compared = |name: &String| {
                report
                    .benchmark(name)
                    .is_some_and(|each| each.change_in(Metric::INSTRUCTIONS).is_some())
            };
            // An acceptance is also how a broken base gets mended, so a span may start where nothing runs.
            let may_go_back = since != anchor.commit
                && steps_back < MOST_STEPS_BACK
                && !names.iter().all(is_compared);
            match repository.parents(&since).into_iter().next().filter(|_| may_go_back) {
                Some(parent) => (since, steps_back) = (parent, steps_back + 1),
                None => return Span { since, commit, names, report },
            }
        }
    };
    let spans = spans(comparer, &anchor.commit, &known, &landings, suspects)?;
    Ok(Accepted { spans: spans.into_iter().map(compare).collect(), unreached: known.unreached })
}

/// An acceptance may have been given under a former name.
fn names_of(planned: &Planned) -> impl Iterator<Item = &str> {
    let former = planned.benchmark.renamed_from.iter().chain(&planned.renamed_from);
    [&planned.benchmark.name].into_iter().chain(former).map(String::as_str)
}

/// The benchmarks to measure over each span. What was accepted twice is in one span only.
fn spans(
    comparer: &Comparer<'_>,
    anchor: &String,
    known: &Known,
    landings: &[Landing],
    suspects: &BTreeSet<String>,
) -> Result<BTreeMap<Ends, BTreeSet<String>>> {
    let benchmarks = &comparer.plan.benchmarks;
    let names: Vec<&str> = benchmarks.iter().flat_map(names_of).collect();
    let grants = grants(comparer.rules.accept_trailers, known, landings, &names)?;
    let mut spans: BTreeMap<Ends, BTreeSet<String>> = BTreeMap::new();
    for planned in benchmarks.iter().filter(|each| suspects.contains(&each.benchmark.name)) {
        let covering = grants.iter().filter(|(pattern, _)| {
            names_of(planned).any(|name| pattern_covers(pattern, name, &names))
        });
        let covered: BTreeSet<usize> = covering.flat_map(|(_, range)| range.clone()).collect();
        for run in Vec::from_iter(covered).chunk_by(|one, next| one + 1 == *next) {
            let since = run[0].checked_sub(1).map_or(anchor, |before| &landings[before].commit);
            let span = (since.clone(), landings[run[run.len() - 1]].commit.clone());
            spans.entry(span).or_default().insert(planned.benchmark.name.clone());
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
    has_trailers: bool,
    known: &Known,
    landings: &[Landing],
    names: &[&str],
) -> Result<Vec<(String, Range<usize>)>> {
    let mut grants = Vec::new();
    for (index, landing) in landings.iter().enumerate().filter(|_| has_trailers) {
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
