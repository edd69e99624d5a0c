//! When Cachegrind may take a benchmark's draws, and what Callgrind adds to them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::case::{self, Case};
use super::draw::{Draw, Tool};
use super::lab::Lab;
use crate::compare::counts;
use crate::instrument::{Count, cachegrind, callgrind};
use crate::model::{Measurement, Metric, MetricResult, Region, Sampler, Side, Sides};
use crate::stats;

/// Under this much CPU time, Valgrind's start is most of a run, and the screen saves nothing.
const WORTH_SCREENING_NS: f64 = 20e6;

pub fn choose(lab: &Lab<'_>, cases: &mut [Case]) {
    let mut known: BTreeMap<PathBuf, bool> = BTreeMap::new();
    let mut makes_requests = |program: &PathBuf| {
        *known.entry(program.clone()).or_insert_with(|| {
            Side::BOTH
                .iter()
                .any(|&side| cachegrind::would_miss_requests(&lab.on_side(side, program)))
        })
    };
    for case in cases {
        let benchmark = &case.benchmark;
        case.is_screened = benchmark.simulation.screen
            && case.is_paired()
            && benchmark.region == Region::Whole
            && benchmark.budgets.is_empty()
            && benchmark.sampler == Sampler::Perf
            && case.native(Metric::USER_TIME) >= WORTH_SCREENING_NS
            && case.traces_show(|trace| !trace.has_more_programs && !trace.has_children)
            && !case.programs.iter().any(&mut makes_requests);
    }
}

/// Whether Cachegrind saw every draw whole, and Callgrind agrees on the one that it repeated.
pub fn holds(case: &Case) -> bool {
    let agrees = |side: Side| {
        let Some((draw, own)) = &case.profiled[side] else { return true };
        let totals = [own, &case.counts[side][*draw]]
            .map(|count| count.totals.get(Metric::INSTRUCTIONS).unwrap_or(0.0));
        stats::change(totals[0], totals[1]).abs() <= 0.001 + 3.0 * case.spread()
    };
    let is_whole = |side: Side| case.counts[side].iter().all(|count| count.doubt.is_none());
    case.is_paired() && Side::BOTH.into_iter().all(|side| is_whole(side) && agrees(side))
}

/// Callgrind's run of a screened benchmark, once that has moved or is as good as sure to.
pub fn explaining_draw(lab: &Lab<'_>, case: &Case, coming: &[Draw]) -> Option<Draw> {
    let drawn = Some(case.counts.head.len()).filter(|&drawn| case.is_screened && drawn > 0)?;
    if case.has_moved() {
        let detailed =
            case.result.leading().is_some_and(|(metric, _)| metric != Metric::INSTRUCTIONS);
        let is_done = case.profiled.head.as_ref().is_some_and(|(_, count)| {
            !detailed
                || !case.benchmark.simulation.cache
                || count.totals.get(Metric::CYCLES).is_some()
        });
        return (!is_done).then(|| Draw::new(case.telling_draw(), Tool::Callgrind, detailed));
    }
    // Beside the draws that confirm it, it fills a core that would be idle.
    let totals = case::totals(&case.counts);
    let limit = case.benchmark.limits.get(Metric::INSTRUCTIONS)?;
    let is_over = |(base, head): (&Measurement, &Measurement)| {
        base.get(Metric::INSTRUCTIONS)
            .zip(head.get(Metric::INSTRUCTIONS))
            .is_some_and(|(base, head)| stats::change(base, head) > limit)
    };
    let is_sure = drawn == counts::SCREENING
        && counts::is_steady(case.spread(), limit)
        && totals.base.iter().zip(&totals.head).all(is_over);
    (is_sure && lab.jobs > 1 && coming.iter().any(|draw| draw.tool == Tool::Cachegrind))
        .then_some(Draw::new(drawn, Tool::Callgrind, false))
}

/// Callgrind's figures for a screened benchmark, unless its counts vary too much for one run to tell.
pub fn callgrinds_own<'a>(
    case: &'a Case,
    metric: Metric,
    screened: Option<&MetricResult>,
) -> Option<(Sides<&'a [Count]>, MetricResult)> {
    let own = case
        .profiled
        .map(|own| own.as_ref().map(|(_, count)| std::slice::from_ref(count)))
        .both()?;
    let limit = case.benchmark.limits.get(metric).unwrap_or(f64::INFINITY);
    let summary = counts::summarise(
        own.map(|counts| std::slice::from_ref(&counts[0].totals)),
        metric,
        0..1,
        callgrind::NAME,
    )?;
    match screened {
        None => Some((own, summary)),
        Some(screened) => counts::is_steady(screened.spread.unwrap_or(0.0), limit).then_some((
            own,
            MetricResult {
                runs: screened.runs,
                spread: screened.spread,
                confirmed_by: Some(screened.instrument.clone()),
                ..summary
            },
        )),
    }
}
