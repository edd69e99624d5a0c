//! One round of draws: all of base's over the cores, and then all of head's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use super::draw_request::instrument_of;
use super::host_runner::{Found, HostRunner};
use super::{Wanted, draw, groups, schedule};
use crate::diagnostic::Result;
use crate::model::units::counted;
use crate::model::{
    Draw, Event, Finding, Log, Method, Metric, Observation, Phase, Request, Side, Task,
};

struct Job {
    group: Vec<usize>,
    request: Request,
}

pub fn run(
    runner: &HostRunner<'_>,
    logs: &[Log],
    wanted: &[Wanted],
    found: &mut Found,
) -> Result<()> {
    let progress = runner.launcher.progress;
    let benchmarks: BTreeSet<usize> = wanted.iter().map(|(index, _)| *index).collect();
    let is_count = |it: &Observation| {
        it.request.task.phase() == Phase::Count && !matches!(it.request.task, Task::Survey(_))
    };
    let again = benchmarks.iter().all(|&index| logs[index].observations().iter().any(is_count));
    progress(Event::Counting { benchmarks: benchmarks.len(), runs: wanted.len(), again });
    let done = AtomicUsize::new(0);
    let advance = |count: usize| {
        progress(Event::Advanced {
            done: done.fetch_add(count, Ordering::Relaxed) + count,
            of: wanted.len(),
        })
    };
    for side in Side::BOTH {
        let jobs = jobs(runner, wanted, side);
        if !jobs.is_empty() {
            runner.launcher.activate(side)?;
            run_side(runner, logs, jobs, &advance, found)?;
        }
    }
    let is_cached = |(_, it): &&(usize, Observation)| {
        it.outcome.as_ref().is_ok_and(|it| it.draw().is_some_and(|draw| draw.is_cached))
    };
    if let reused @ 1.. = found.iter().filter(is_cached).count() {
        progress(Event::Step {
            verb: "Reused",
            subject: &format!("{} of base from the cache", counted(reused, "run")),
        });
    }
    Ok(())
}

fn jobs(runner: &HostRunner<'_>, wanted: &[Wanted], side: Side) -> Vec<Job> {
    let benchmark = |index: usize| runner.benchmarks[index].on(side);
    let mut by_request: BTreeMap<Request, Vec<usize>> = BTreeMap::new();
    for &(index, request) in wanted.iter().filter(|(_, request)| request.side == side) {
        by_request.entry(request).or_default().push(index);
    }
    // A process is dear, so a group is split only for a core that would be idle.
    let parts = runner.jobs.div_ceil(by_request.len().max(1));
    // Labels come all at once, however they are split.
    let size = |kind: &[usize]| match benchmark(kind[0]).region.harness() {
        Some(_) => kind.len().div_ceil(parts).max(8),
        None => kind.len(),
    };
    let split = |(request, indices): (Request, Vec<usize>)| {
        let groups = groups::form(
            runner.launcher,
            indices.into_iter().map(|index| (index, benchmark(index))),
            size,
        );
        groups.into_iter().map(move |group| Job { group, request })
    };
    by_request.into_iter().flat_map(split).collect()
}

/// Roughly how many times as long as a native run it takes.
fn slowness(runner: &HostRunner<'_>, task: Task) -> u64 {
    let (name, detailed) = instrument_of(task);
    let is_screen = runner
        .plan
        .instruments
        .iter()
        .any(|it| it.name == name && matches!(it.method, Method::Screen(_)));
    (if is_screen { 8 } else { 24 }) * if detailed { 2 } else { 1 }
}

fn attempt(runner: &HostRunner<'_>, logs: &[Log], &Job { ref group, request }: &Job) -> Found {
    let start = Instant::now();
    let draws = draw::take(runner, &runner.members(logs, group, request.side), request);
    let took = start.elapsed() / group.len() as u32;
    let observe = |(&index, draw): (&usize, Result<Draw>)| {
        if draw.as_ref().is_ok_and(|draw| !draw.is_cached) {
            runner.lengths_ns[index]
                .store(took.as_nanos() as u64 / slowness(runner, request.task), Ordering::Relaxed);
        }
        (index, Observation::new(request, draw.map(|draw| Finding::Counted(draw.into())), took))
    };
    group.iter().zip(draws).map(observe).collect()
}

/// The jobs are all of the active side.
fn run_side(
    runner: &HostRunner<'_>,
    logs: &[Log],
    jobs: Vec<Job>,
    advance: &(dyn Fn(usize) + Sync),
    found: &mut Found,
) -> Result<()> {
    let side = jobs[0].request.side;
    let (alone, together): (Vec<Job>, Vec<Job>) = jobs
        .into_iter()
        .partition(|job| runner.members(logs, &job.group, side).iter().any(|it| it.is_exclusive));
    let workers = schedule::workers(runner.jobs, together.iter().map(|job| &logs[job.group[0]]));
    let length = |Job { group, request }: &Job| {
        let learnt =
            Some(runner.lengths_ns[group[0]].load(Ordering::Relaxed)).filter(|&length| length > 0);
        learnt.unwrap_or_else(|| logs[group[0]].native(Metric::USER_TIME) as u64)
            * group.len() as u64
            * slowness(runner, request.task)
    };
    let work = |job: &Job| (attempt(runner, logs, job), advance(job.group.len())).0;
    let mut outcomes = schedule::in_parallel(&together, workers, length, work).concat();
    for (index, it) in &mut outcomes {
        it.may_have_collided = workers.min(together.len()) > 1
            && it.outcome.as_ref().is_err_and(|problem| !problem.ends_run())
            && it.took < runner.member(logs, *index, side).timeout(true);
    }
    found.extend(outcomes);
    runner.launcher.reset(side)?;
    for job in alone {
        found.extend(work(&job));
        runner.launcher.reset(side)?;
    }
    Ok(())
}
