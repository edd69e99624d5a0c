//! Draws simulated counts, in rounds, until each benchmark is decided or out of budget.

use std::collections::BTreeSet;

use super::case::{self, Case};
use super::draw::{Draw, Tool};
use super::lab::Lab;
use super::{inspect, recall, round, screen};
use crate::compare::counts::{self, Assessment};
use crate::diagnostic::Result;
use crate::instrument::{Count, cachegrind, callgrind, dhat};
use crate::model::units::counted;
use crate::model::{Metric, Profile, Region, Sides, Status};
use crate::pipeline::Event;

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

    pub fn profile(self, counts: &[Count]) -> Result<Profile> {
        match self {
            Self::Callgrind => callgrind::profile(counts),
            Self::Dhat => dhat::profile(counts),
        }
    }

    /// How each gated metric stands, once both sides have had their screening draws.
    pub fn assess(self, case: &Case, risk: f64) -> Vec<(Metric, Assessment)> {
        let totals = case::totals(self.draws(case));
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

/// Gives the indices of the cases that it drew for.
pub fn run(lab: &Lab<'_>, cases: &mut [Case]) -> Result<BTreeSet<usize>> {
    let mut drawn = BTreeSet::new();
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
        for index in wanted.iter().map(|&(index, _)| index).collect::<BTreeSet<usize>>() {
            drawn.insert(index);
            if cases[index].is_alive() && !cases[index].is_identical {
                inspect::after_round(lab, &mut cases[index])?;
            }
        }
    }
    if let reused @ 1.. = lab.reused_draws() {
        (lab.progress)(Event::Step {
            verb: "Reused",
            subject: &format!("{} of base from the cache", counted(reused, "run")),
        });
    }
    Ok(drawn)
}

fn next_draws(lab: &Lab<'_>, case: &Case) -> Vec<Draw> {
    if case.is_identical {
        let has_use = !case.benchmark.budgets.is_empty() && case.counts.head.is_empty();
        return has_use.then_some(Draw::new(0, Tool::Callgrind, false)).into_iter().collect();
    }
    let mut draws: Vec<Draw> =
        Counter::ALL.into_iter().flat_map(|counter| more_of(lab, case, counter)).collect();
    draws.extend(screen::explaining_draw(lab, case, &draws));
    draws.extend(recall::test(case));
    draws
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
            .map(|number| Draw::new(number, tool, number == 0))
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
    (taken..wanted).map(|number| Draw::new(number, tool, detailed)).collect()
}
