//! The claims on drift, and the older commits that they may need.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{Acceptance, Commands, Listing, Rules, Versions, pairing, pattern_covers};
use crate::config;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{
    AcceptedSpan, AnchorPlan, CHANGE, Claim, Limits, Metric, Pair, Plan, Planned, Revision, Role,
    Sides, Variant,
};

/// Each costs two builds, in every run until the anchor moves.
const MOST_SPANS: usize = 20;
/// A span whose start is broken begins up to this many commits earlier.
const MOST_STEPS_BACK: usize = 5;

/// What git says of the anchor.
pub struct Anchor {
    pub revision: Revision,
    pub since: Result<Landings>,
}

/// What has landed between the anchor and base, and what was accepted.
#[derive(Default)]
pub struct Landings {
    /// The first-parent commits, oldest first.
    pub commits: Vec<String>,
    /// The value of each trailer that accepts a regression, with its place among them.
    pub trailers: Vec<(String, usize)>,
    /// Each stored acceptance's pattern, with the places that it covers.
    pub grants: Vec<(String, Range<usize>)>,
    /// Why the remote could not be asked for its acceptances.
    pub unreached: Option<Diagnostic>,
}

/// One for each of the anchor's limits, less those that the benchmark turns off or cannot have.
pub fn add_claims(
    planned: &mut Planned,
    config: &config::Anchor,
    found: Option<&Anchor>,
    commands: &Commands,
) {
    let benchmark = &mut planned.benchmark;
    let mut limits = config.limits();
    limits.0.retain(|metric, _| {
        !benchmark.exemptions.contains(metric) && benchmark.region.can_have(*metric)
    });
    let claim = |metric: Metric| {
        let limit = limits.get(metric)?;
        let only = Limits([(metric, Some(limit))].into());
        let commit = found.map_or("", |anchor| &anchor.revision.commit);
        let is_default = (metric, limit) == (Metric::INSTRUCTIONS, config::Anchor::DEFAULT_LIMIT);
        Some(Claim::Drift {
            metric,
            limit,
            is_default,
            search: commands.bisect(&benchmark.name, commit, None, &only),
        })
    };
    planned.claims.extend(Metric::gated().filter_map(claim));
    benchmark.simulation = benchmark.clone().with_limits(limits).simulation;
}

impl Anchor {
    /// Adds the pairs that it needs to `pairs`.
    pub fn plan(&self, benchmarks: &[Planned], rules: &Rules, pairs: &mut Vec<Pair>) -> AnchorPlan {
        let anchor = Variant { revision: self.revision.clone(), ..Variant::default() };
        // Never the change's own pair, whose base has other rules even if it is the same commit.
        pairs.push(Pair::new(anchor, pairs[CHANGE].head.clone()));
        let (pair, since) = (pairs.len() - 1, self.since.as_ref().map_err(Clone::clone));
        let accepted = since.clone().and_then(|since| {
            let spans = since.spans(benchmarks, rules.governing.accept_trailers)?;
            let before = |index: usize| match index {
                0 => Variant::of_commit(&self.revision.commit),
                _ => Variant::of_commit(&since.commits[index - 1]),
            };
            let span = |((first, last), benchmarks): ((usize, usize), _)| {
                let starts = (first.saturating_sub(MOST_STEPS_BACK)..=first).rev();
                let from = |start| Pair::new(before(start), before(last + 1)).add_to(pairs);
                AcceptedSpan { benchmarks, pairs: starts.map(from).collect() }
            };
            Ok(spans.into_iter().map(span).collect())
        });
        AnchorPlan { pair, accepted, unreached: since.ok().and_then(|it| it.unreached.clone()) }
    }
}

/// An acceptance may have been given under a former name.
fn names_of(planned: &Planned) -> impl Iterator<Item = &str> {
    let former = planned.benchmark.renamed_from.iter().chain(&planned.renamed_from);
    [&planned.benchmark.name].into_iter().chain(former).map(String::as_str)
}

impl Landings {
    /// The benchmarks for each first and last landing. What was accepted twice is in one span only.
    fn spans(
        &self,
        benchmarks: &[Planned],
        has_trailers: bool,
    ) -> Result<BTreeMap<(usize, usize), BTreeSet<String>>> {
        let names: Vec<&str> = benchmarks.iter().flat_map(names_of).collect();
        let mut grants = self.grants.clone();
        if has_trailers {
            let grant = |(value, at): &(String, usize)| {
                (Acceptance::from_trailer(value, &names).pattern, *at..at + 1)
            };
            grants.extend(self.trailers.iter().map(grant));
        }
        let mut spans: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
        for planned in benchmarks {
            let covering = grants.iter().filter(|(pattern, _)| {
                names_of(planned).any(|name| pattern_covers(pattern, name, &names))
            });
            let covered: BTreeSet<usize> = covering.flat_map(|(_, range)| range.clone()).collect();
            for run in Vec::from_iter(covered).chunk_by(|one, next| one + 1 == *next) {
                let ends = (run[0], run[run.len() - 1]);
                spans.entry(ends).or_default().insert(planned.benchmark.name.clone());
            }
        }
        if spans.len() > MOST_SPANS {
            let message = format!("there are more than {MOST_SPANS} regressions to measure again");
            return Err(Diagnostic::new(message).help("move the anchor"));
        }
        Ok(spans)
    }
}

/// The `wanted` of the plan's benchmarks, as a pair of older commits has them.
pub fn counterparts(
    plan: &Plan,
    wanted: &[usize],
    (rules, versions, listing): (&Rules, &Versions, &Listing),
) -> BTreeMap<usize, Planned> {
    let head = Vec::from_iter(wanted.iter().map(|&index| plan.benchmarks[index].benchmark.clone()));
    let base = listing.of_base(&rules.configs.base);
    let paired = pairing::pair(Sides { base: &base, head: &head }, &versions.renamed, false);
    let undriven: Vec<_> = listing.undriven().into_iter().filter_map(|it| it.told.ok()).collect();
    let describe = |(&index, mut planned): (&usize, Planned)| {
        let benchmark = &planned.benchmark;
        if benchmark.is_found && !listing.benchmarks.head.iter().any(|it| it.name == benchmark.name)
        {
            planned.role = Role::Removed;
        }
        let target = benchmark.region.harness().map(|(target, _)| target);
        let of_target =
            undriven.iter().filter(|it| it.subjects.first().map(String::as_str) == target);
        (index, Planned { caveats: of_target.cloned().collect(), ..planned })
    };
    wanted.iter().zip(paired).map(describe).collect()
}
