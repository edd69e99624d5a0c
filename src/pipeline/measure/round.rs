//! One round of draws: all of base's over the cores, and then all of head's.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::case::Case;
use super::draw::{self, Draw};
use super::lab::Lab;
use super::{party, schedule, warm_up};
use crate::diagnostic::Result;
use crate::instrument::Count;
use crate::model::{Metric, Side, Status};
use crate::pipeline::Event;
use crate::sys::host;

#[derive(Clone)]
struct Job {
    party: Vec<usize>,
    draw: Draw,
}

type Outcome = (usize, Draw, Result<Count>, Duration);

/// `wanted` has the draws for each case, by its index.
pub fn run(lab: &Lab<'_>, cases: &mut [Case], wanted: &[(usize, Draw)], again: bool) -> Result<()> {
    let runs = wanted
        .iter()
        .map(|&(index, draw)| {
            Side::BOTH.iter().filter(|&&side| cases[index].takes(draw, side)).count()
        })
        .sum();
    let benchmarks =
        wanted.iter().map(|(index, _)| index).collect::<std::collections::BTreeSet<_>>().len();
    (lab.progress)(Event::Counting { benchmarks, runs, again });
    let done = AtomicUsize::new(0);
    let advance = |count: usize| {
        (lab.progress)(Event::Advanced {
            done: done.fetch_add(count, Ordering::Relaxed) + count,
            of: runs,
        })
    };
    for side in Side::BOTH {
        lab.show(side)?;
        let mut outcomes = run_side(lab, cases, side, jobs(lab, cases, wanted, side), &advance)?;
        outcomes.sort_by_key(|(_, draw, ..)| *draw);
        for (index, draw, outcome, took) in outcomes {
            let case = &mut cases[index];
            case.counting_time += took;
            match outcome {
                _ if !case.runs_on(side) => {}
                Ok(count) => case.add(side, draw, count),
                Err(_)
                    if side == Side::Base
                        && case.is_unlisted_on_base
                        && case.counts.base.is_empty() =>
                {
                    case.go_on_without_base(Status::New, warm_up::UNLISTED)
                }
                Err(problem) => lab.blame(case, side, problem)?,
            }
        }
    }
    Ok(())
}

fn jobs(lab: &Lab<'_>, cases: &[Case], wanted: &[(usize, Draw)], side: Side) -> Vec<Job> {
    let mut by_draw: BTreeMap<Draw, Vec<usize>> = BTreeMap::new();
    for &(index, draw) in wanted.iter().filter(|(index, draw)| cases[*index].takes(*draw, side)) {
        by_draw.entry(draw).or_default().push(index);
    }
    // Labels come all at once, however they are split.
    let size = |kind: &[usize]| {
        if lab.protocol(&cases[kind[0]]).is_some() {
            kind.len().div_ceil(lab.jobs).max(4)
        } else {
            kind.len()
        }
    };
    by_draw
        .into_iter()
        .flat_map(|(draw, members)| {
            party::form(lab, cases, members, size).into_iter().map(move |party| Job { party, draw })
        })
        .collect()
}

fn run_side(
    lab: &Lab<'_>,
    cases: &mut [Case],
    side: Side,
    jobs: Vec<Job>,
    advance: &(dyn Fn(usize) + Sync),
) -> Result<Vec<Outcome>> {
    let attempt = |cases: &[Case], job: &Job| -> Vec<Outcome> {
        let start = Instant::now();
        let counts = draw::take(lab, &party::members(cases, &job.party), side, job.draw);
        advance(job.party.len());
        let took = start.elapsed() / job.party.len() as u32;
        job.party.iter().zip(counts).map(|(&index, count)| (index, job.draw, count, took)).collect()
    };
    let (mut alone, together): (Vec<Job>, Vec<Job>) =
        jobs.into_iter().partition(|job| job.party.iter().any(|&index| cases[index].exclusive));
    let workers = workers(lab, together.iter().map(|job| &cases[job.party[0]]));
    let length = |Job { party, draw }: &Job| {
        cases[party[0]].length_ns.load(Ordering::Relaxed) * party.len() as u64 * draw.slowness()
    };
    let mut outcomes =
        schedule::in_parallel(&together, workers, length, |job| attempt(cases, job)).concat();
    lab.reset(side)?;
    // It may have failed for sharing a port or a file with another run, so it gets a try alone.
    let may_have_collided = |(index, _, outcome, took): &mut Outcome| {
        workers > 1 && outcome.is_err() && *took < cases[*index].timeout(true)
    };
    alone.extend(
        outcomes
            .extract_if(.., may_have_collided)
            .map(|(index, draw, ..)| Job { party: vec![index], draw }),
    );
    for mut job in alone {
        job.party.retain(|member| {
            !outcomes.iter().any(|(index, _, outcome, _)| index == member && outcome.is_err())
        });
        if !job.party.is_empty() {
            job.party.iter().for_each(|&index| cases[index].exclusive = true);
            outcomes.extend(attempt(cases, &job));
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
