//! Draws simulated counts, in rounds, until each benchmark is decided or out of budget.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::case::Case;
use super::lab::Lab;
use super::{Event, schedule};
use crate::compare::counts::{self, Assessment};
use crate::diagnostic::Result;
use crate::instrument::{Count, callgrind, dhat};
use crate::model::{Measurement, Metric, Profile, Side, Sides, Status};
use crate::sys::host;

#[derive(Clone, Copy, PartialEq)]
pub enum Counter {
    Callgrind,
    Dhat,
}

impl Counter {
    pub const ALL: [Counter; 2] = [Counter::Callgrind, Counter::Dhat];

    pub fn name(self) -> &'static str {
        match self {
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

    fn draws_mut(self, case: &mut Case) -> &mut Sides<Vec<Count>> {
        match self {
            Self::Callgrind => &mut case.counts,
            Self::Dhat => &mut case.heap_counts,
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
        let assess = |&metric: &Metric| {
            Some((
                metric,
                counts::assess(
                    totals.map(Vec::as_slice),
                    metric,
                    case.benchmark.limits.get(metric)?,
                    risk,
                ),
            ))
        };
        self.gated_metrics().iter().filter_map(assess).collect()
    }
}

#[derive(Clone, Copy)]
struct Job {
    case: usize,
    counter: Counter,
    draw: usize,
    /// With cache and branch simulation, which takes about three times as long.
    detailed: bool,
}

pub fn run(lab: &Lab<'_>, cases: &mut [Case]) -> Result<()> {
    let mut spent = vec![Duration::ZERO; cases.len()];
    for round in 0.. {
        let mut jobs: Vec<Job> = Vec::new();
        for (index, case) in cases.iter().enumerate().filter(|(_, case)| case.is_alive()) {
            jobs.extend(
                Counter::ALL
                    .into_iter()
                    .flat_map(|counter| next_jobs(lab, case, index, counter, spent[index])),
            );
        }
        if jobs.is_empty() {
            break;
        }
        let expected_time = |job: &Job| {
            cases[job.case].native(Metric::USER_TIME) * if job.detailed { 3.0 } else { 1.0 }
        };
        jobs.sort_by(|a, b| expected_time(b).total_cmp(&expected_time(a)));
        let runs = jobs.iter().map(|job| 1 + usize::from(cases[job.case].is_paired())).sum();
        let benchmarks =
            jobs.iter().map(|job| job.case).collect::<std::collections::BTreeSet<_>>().len();
        (lab.progress)(Event::Counting { benchmarks, runs, again: round > 0 });
        let done = AtomicUsize::new(0);
        let advance = || {
            (lab.progress)(Event::Advanced {
                done: done.fetch_add(1, Ordering::Relaxed) + 1,
                of: runs,
            })
        };
        for side in Side::BOTH {
            let jobs: Vec<Job> =
                jobs.iter().filter(|job| cases[job.case].runs_on(side)).copied().collect();
            let mut outcomes = run_side(lab, cases, side, &jobs, &advance)?;
            outcomes.sort_by_key(|(job, ..)| job.draw);
            for (job, outcome, took) in outcomes {
                spent[job.case] += took;
                match outcome {
                    _ if !cases[job.case].runs_on(side) => {}
                    Ok(count) => job.counter.draws_mut(&mut cases[job.case])[side].push(count),
                    Err(problem) => lab.blame(&mut cases[job.case], side, problem)?,
                }
            }
        }
        if round == 0 {
            super::conclude::inspect_first_draws(lab, cases)?;
        }
    }
    Ok(())
}

fn next_jobs(
    lab: &Lab<'_>,
    case: &Case,
    index: usize,
    counter: Counter,
    spent: Duration,
) -> Vec<Job> {
    let job = |draw, detailed| Job { case: index, counter, draw, detailed };
    let taken = counter.draws(case).head.len();
    if counter == Counter::Dhat
        && !counter.gated_metrics().iter().any(|&metric| case.benchmark.limits.mentions(metric))
    {
        return Vec::new();
    }
    if taken == 0 {
        return (0..if case.is_paired() { counts::SCREENING } else { 1 })
            .map(|draw| job(draw, draw == 0))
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
        || spent.mul_f64(wanted as f64 / taken as f64) <= case.benchmark.effort.count_budget;
    if is_decided || !is_affordable || case.counts_are_doubtful {
        return Vec::new();
    }
    let detailed = assessments
        .iter()
        .any(|(metric, assessment)| *metric != Metric::INSTRUCTIONS && assessment.wanted.is_some());
    (taken..wanted).map(|draw| job(draw, detailed)).collect()
}

type Outcome = (Job, Result<Count>, Duration);

fn run_side(
    lab: &Lab<'_>,
    cases: &mut [Case],
    side: Side,
    jobs: &[Job],
    advance: &(dyn Fn() + Sync),
) -> Result<Vec<Outcome>> {
    lab.show(side)?;
    let attempt = |case: &Case, job: Job| {
        let start = Instant::now();
        let outcome = lab.run(case, job.draw as u32 + 1, true, |run| match job.counter {
            Counter::Callgrind => callgrind::count(lab.toolbox, run, job.detailed),
            Counter::Dhat => dhat::count(lab.toolbox, run),
        });
        advance();
        (job, outcome, start.elapsed())
    };
    let (mut alone, together): (Vec<Job>, Vec<Job>) =
        jobs.iter().partition(|job| cases[job.case].exclusive);
    let workers = workers(lab, together.iter().map(|job| &cases[job.case]));
    let mut outcomes =
        schedule::in_parallel(&together, workers, |job| attempt(&cases[job.case], *job));
    lab.reset(side)?;
    // It may have failed for sharing a port or a file with another run, so it gets a try alone.
    let may_have_collided = |(job, outcome, took): &mut Outcome| {
        workers > 1 && outcome.is_err() && *took < cases[job.case].timeout(true)
    };
    alone.extend(outcomes.extract_if(.., may_have_collided).map(|(job, ..)| job));
    for job in alone {
        if !outcomes.iter().any(|(other, outcome, _)| other.case == job.case && outcome.is_err()) {
            cases[job.case].exclusive = true;
            outcomes.push(attempt(&cases[job.case], job));
            lab.reset(side)?;
        }
    }
    Ok(outcomes)
}

/// As many as there are cores, and as fit in memory.
fn workers<'a>(lab: &Lab<'_>, cases: impl Iterator<Item = &'a Case>) -> usize {
    const VALGRIND_BYTES: f64 = 400e6;
    let largest = cases
        .map(|case| 1.5 * case.native(Metric::PEAK_MEMORY) + VALGRIND_BYTES)
        .fold(VALGRIND_BYTES, f64::max);
    host::available_memory()
        .map_or(lab.jobs, |available| lab.jobs.min((available as f64 / largest) as usize))
}
