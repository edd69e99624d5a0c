//! Draws simulated counts, in rounds, until each benchmark is decided or out of budget.

use super::case::Case;
use super::draw::{Draw, Tool};
use super::lab::Lab;
use super::{Event, conclude, round};
use crate::compare::counts::{self, Assessment};
use crate::diagnostic::Result;
use crate::instrument::{Count, cachegrind, callgrind, dhat};
use crate::model::units::counted;
use crate::model::{Measurement, Metric, Profile, Region, Side, Sides, Status};
use crate::stats;

/// A few cache misses, which the place of the code alone can cause, are no regression in a region.
const CYCLES_FLOOR: f64 = 500.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Counter {
    Callgrind,
    Dhat,
}

impl Counter {
    pub const ALL: [Counter; 2] = [Counter::Callgrind, Counter::Dhat];

    pub fn name(self, case: &Case) -> &'static str {
        match self {
            Self::Callgrind if case.is_screened => cachegrind::NAME,
            Self::Callgrind => callgrind::NAME,
            Self::Dhat => dhat::NAME,
        }
    }

    pub fn gated_metrics(self) -> &'static [Metric] {
        match self {
            Self::Callgrind => &[Metric::INSTRUCTIONS, Metric::CYCLES, Metric::BRANCH_MISSES],
            Self::Dhat => &[Metric::ALLOCATIONS, Metric::ALLOCATED_BYTES],
        }
    }

    pub fn draws(self, case: &Case) -> &Sides<Vec<Count>> {
        match self {
            Self::Callgrind => &case.counts,
            Self::Dhat => &case.heap_counts,
        }
    }

    pub fn totals(self, case: &Case) -> Sides<Vec<Measurement>> {
        self.draws(case).map(|counts| counts.iter().map(|count| count.totals.clone()).collect())
    }

    pub fn profile(self, counts: &[Count]) -> Result<Profile> {
        match self {
            Self::Callgrind => callgrind::profile(counts),
            Self::Dhat => dhat::profile(counts),
        }
    }

    /// How each gated metric stands, once both sides have had their screening draws.
    pub fn assess(self, case: &Case, risk: f64) -> Vec<(Metric, Assessment)> {
        let totals = self.totals(case);
        if totals.base.len() < counts::SCREENING || totals.base.len() != totals.head.len() {
            return Vec::new();
        }
        let floor = |metric: Metric| {
            let first = self
                .draws(case)
                .base
                .first()
                .filter(|_| metric == Metric::CYCLES && case.benchmark.region != Region::Whole);
            first
                .and_then(|count| {
                    Some(CYCLES_FLOOR / (count.totals.get(metric)? * count.iterations as f64))
                })
                .unwrap_or(0.0)
        };
        let assess = |&metric: &Metric| {
            Some((
                metric,
                counts::assess(
                    totals.map(Vec::as_slice),
                    metric,
                    case.benchmark.limits.get(metric)?.max(floor(metric)),
                    risk,
                ),
            ))
        };
        self.gated_metrics().iter().filter_map(assess).collect()
    }
}

pub fn run(lab: &Lab<'_>, cases: &mut [Case]) -> Result<()> {
    loop {
        let alive = || cases.iter().enumerate().filter(|(_, case)| case.is_alive());
        let wanted: Vec<(usize, Draw)> = alive()
            .flat_map(|(index, case)| {
                next_draws(lab, case).into_iter().map(move |draw| (index, draw))
            })
            .collect();
        if wanted.is_empty() {
            break;
        }
        let again = wanted.iter().all(|&(index, _)| cases[index].is_inspected);
        round::run(lab, cases, &wanted, again)?;
        for case in cases.iter_mut().filter(|case| case.is_alive() && !case.counts.head.is_empty())
        {
            if case.is_screened && !can_trust_screen(case)? {
                case.give_up_screen();
            } else if !std::mem::replace(&mut case.is_inspected, true) && !case.is_identical {
                conclude::inspect_first_draws(lab, case)?;
            } else {
                conclude::inspect_later_draws(case)?;
            }
        }
    }
    if let reused @ 1.. = lab.reused_draws() {
        (lab.progress)(Event::Step {
            verb: "Reused",
            subject: &format!("{} of base from the cache", counted(reused, "run")),
        });
    }
    Ok(())
}

fn can_trust_screen(case: &Case) -> Result<bool> {
    if !case.is_paired()
        || Side::BOTH.iter().flat_map(|&side| &case.counts[side]).any(|count| count.doubt.is_some())
    {
        return Ok(false);
    }
    let spread =
        counts::spread(Counter::Callgrind.totals(case).map(Vec::as_slice), Metric::INSTRUCTIONS);
    let agrees = |&side: &Side| {
        let Some((draw, own)) = &case.profiled[side] else { return true };
        let totals = [own, &case.counts[side][*draw]]
            .map(|count| count.totals.get(Metric::INSTRUCTIONS).unwrap_or(0.0));
        stats::change(totals[0], totals[1]).abs() <= 0.001 + 3.0 * spread
    };
    let is_clock_bound = (!case.is_inspected || spread > 0.02)
        && crate::compare::traps::may_be_bounded_by_clock(
            &callgrind::profile(&case.counts.head[..1])?,
            case.native(Metric::USER_TIME),
            spread,
        );
    Ok(!is_clock_bound && Side::BOTH.iter().all(agrees))
}

fn next_draws(lab: &Lab<'_>, case: &Case) -> Vec<Draw> {
    if case.is_identical {
        let has_use = !case.benchmark.budgets.is_empty() && case.counts.head.is_empty();
        return has_use
            .then_some(Draw { number: 0, tool: Tool::Callgrind, detailed: false })
            .into_iter()
            .collect();
    }
    let mut draws: Vec<Draw> =
        Counter::ALL.into_iter().flat_map(|counter| more_of(lab, case, counter)).collect();
    draws.extend(explaining_draw(lab, case, &draws));
    draws
}

/// Callgrind's run of a screened benchmark, once that has moved or is as good as sure to.
fn explaining_draw(lab: &Lab<'_>, case: &Case, coming: &[Draw]) -> Option<Draw> {
    let drawn = Some(case.counts.head.len()).filter(|&drawn| case.is_screened && drawn > 0)?;
    if case.has_moved() {
        let detailed =
            case.result.leading().is_some_and(|(metric, _)| metric != Metric::INSTRUCTIONS);
        let is_done = case.profiled.head.as_ref().is_some_and(|(_, count)| {
            !detailed
                || !case.benchmark.simulation.cache
                || count.totals.get(Metric::CYCLES).is_some()
        });
        return (!is_done).then(|| Draw {
            number: case.telling_draw(),
            tool: Tool::Callgrind,
            detailed,
        });
    }
    // Beside the draws that confirm it, it fills a core that would be idle.
    let totals = Counter::Callgrind.totals(case);
    let limit = case.benchmark.limits.get(Metric::INSTRUCTIONS)?;
    let is_over = |(base, head): (&Measurement, &Measurement)| {
        base.get(Metric::INSTRUCTIONS)
            .zip(head.get(Metric::INSTRUCTIONS))
            .is_some_and(|(base, head)| stats::change(base, head) > limit)
    };
    let is_sure = drawn == counts::SCREENING
        && counts::is_steady(
            counts::spread(totals.map(Vec::as_slice), Metric::INSTRUCTIONS),
            limit,
        )
        && totals.base.iter().zip(&totals.head).all(is_over);
    (is_sure && lab.jobs > 1 && coming.iter().any(|draw| draw.tool == Tool::Cachegrind))
        .then_some(Draw { number: drawn, tool: Tool::Callgrind, detailed: false })
}

fn more_of(lab: &Lab<'_>, case: &Case, counter: Counter) -> Vec<Draw> {
    let tool = match counter {
        Counter::Dhat
            if !counter
                .gated_metrics()
                .iter()
                .any(|&metric| case.benchmark.limits.mentions(metric)) =>
        {
            return Vec::new();
        }
        Counter::Dhat => Tool::Dhat,
        Counter::Callgrind if case.is_screened => Tool::Cachegrind,
        Counter::Callgrind => Tool::Callgrind,
    };
    let taken = counter.draws(case).head.len();
    if taken == 0 {
        return (0..if case.is_paired() { counts::SCREENING } else { 1 })
            .map(|number| Draw { number, tool, detailed: number == 0 })
            .collect();
    }
    let assessments = counter.assess(case, lab.risk);
    let Some(wanted) = assessments.iter().filter_map(|(_, assessment)| assessment.wanted).min()
    else {
        return Vec::new();
    };
    // Once a metric fails, only those that a report would blame first are worth a few more draws.
    let failed_at =
        assessments.iter().position(|(_, assessment)| assessment.status == Status::Regressed);
    let is_worth_more = |(_, earlier): &(Metric, Assessment)| {
        earlier.wanted.is_some_and(|draws| draws <= counts::ALWAYS_AFFORDABLE)
    };
    let is_decided = failed_at.is_some_and(|index| !assessments[..index].iter().any(is_worth_more));
    let is_affordable = wanted <= counts::ALWAYS_AFFORDABLE
        || case.counting_time.mul_f64(wanted as f64 / taken as f64)
            <= case.benchmark.effort.count_budget;
    if is_decided || !is_affordable || case.counts_are_doubtful {
        return Vec::new();
    }
    let detailed = assessments
        .iter()
        .any(|(metric, assessment)| *metric != Metric::INSTRUCTIONS && assessment.wanted.is_some());
    (taken..wanted).map(|number| Draw { number, tool, detailed }).collect()
}
