//! Runs the two sides back to back, in random order, with nothing else of ours running.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::draw_request::instrument_of;
use super::groups::{self, Share};
use super::host_runner::{Found, HostRunner};
use super::launcher::{Launcher, Member};
use super::{Wanted, script_samples};
use crate::diagnostic::{Diagnostic, Result};
use crate::instrument::{self, Run, Sampling, stopwatch};
use crate::lang::{Counter, Order};
use crate::model::{
    Event, Finding, LONG_BATCH_NS, Log, Measurement, Metric, Observation, Recording, Region,
    Reported, Request, Results, Side, TracedRun,
};
use crate::sys::trace::Spans;
use crate::sys::{files, host, page_cache};

/// Of one routine.
const MOST_COUNTERS: usize = 100;

/// One process.
struct Timed {
    measurement: Measurement,
    figures: Vec<Counter>,
    folder: PathBuf,
}

/// Does `work` for those of `group` that want one side of the pair that `request` is part of.
fn both_sides(
    runner: &HostRunner<'_>,
    (logs, wanted): (&[Log], &[Wanted]),
    (group, request): (&[usize], Request),
    found: &mut Found,
    work: impl Fn(&[Member<'_>], Side) -> Vec<Result<Finding>>,
) -> Result<()> {
    move_code(runner, logs, group, request);
    let mut sides = Side::BOTH;
    // So that drift is charged to neither.
    fastrand::shuffle(&mut sides);
    for side in sides {
        let request = Request { side, ..request };
        let group: Vec<usize> =
            group.iter().copied().filter(|&index| wanted.contains(&(index, request))).collect();
        if group.is_empty() {
            continue;
        }
        let (members, start) = (runner.members(logs, &group, side), Instant::now());
        let outcomes = runner.launcher.alone(&members, side, || work(&members, side))?;
        // A command takes as long for one of its figures as for all, so each has waited for all of it.
        let is_shared = members[0].benchmark.region.results().is_none();
        let took = start.elapsed() / if is_shared { group.len() as u32 } else { 1 };
        found.extend(
            group
                .into_iter()
                .zip(outcomes)
                .map(|(index, outcome)| (index, Observation::new(request, outcome, took))),
        );
    }
    Ok(())
}

/// A routine can be half as slow again in one copy of a program as in another, for as long as that copy
/// keeps its physical pages. So each pair or round after the first gets its own.
pub fn move_code(runner: &HostRunner<'_>, logs: &[Log], group: &[usize], request: Request) {
    let workspace = runner.launcher.workspace;
    let programs = |side| {
        let members = runner.members(logs, group, side);
        let own: BTreeSet<&PathBuf> = members.iter().flat_map(|it| it.programs(side)).collect();
        own.into_iter().filter_map(move |path| {
            Some(workspace.root_of(side).join(path.strip_prefix(workspace.live_root()).ok()?))
        })
    };
    if request.number > 0 {
        page_cache::reload_code(Side::BOTH.into_iter().flat_map(programs));
    }
}

/// One pair for one group, which keeps its turn until it needs no more.
pub fn time(
    runner: &mut HostRunner<'_>,
    logs: &[Log],
    wanted: &[Wanted],
    found: &mut Found,
) -> Result<()> {
    let (launcher, plan) = (runner.launcher, runner.plan);
    let request = match wanted.iter().find(|(index, _)| runner.timed_together.contains(index)) {
        Some(&(_, request)) => request,
        None => start_group(runner, logs, wanted)?,
    };
    let (group, timer) =
        (&runner.timed_together, instrument::timer(instrument_of(request.task).0)?);
    let processor = processor(runner, logs, group);
    let seed = plan.seed_of_pair(request.number);
    both_sides(runner, (logs, wanted), (group, request), found, |members, side| {
        if let Some(results) = members[0].benchmark.region.results() {
            return own_figures(launcher, members, results, (seed, processor));
        }
        let protocol = launcher.protocol(members[0].benchmark);
        let shares = groups::run(launcher, members, Order::Time, seed, |run| {
            let process = run.process.clone().on(processor);
            let measurement = timer.time(launcher.toolbox, &Run { process, ..*run })?;
            let figures = protocol.map(|it| it.figures(run.folder)).unwrap_or_default();
            Ok(Timed { measurement, figures, folder: run.folder.to_owned() })
        });
        let spans = region_spans(launcher, members[0], (side, seed), processor);
        let finding = |(member, share): (&Member<'_>, Result<Share<Timed>>)| {
            let Share { whole, batch, place } = share?;
            let mut measurement = whole.measurement.clone();
            files::remove(&whole.folder)?;
            if let Some(batch) = batch {
                let own = whole.figures.iter().filter(|it| it.place == place && it.is_sound());
                let own = own.take(MOST_COUNTERS).map(|it| (Metric::figure(&it.unit), it.value));
                measurement = own.chain([(Metric::TIME, batch.per_iteration())]).collect();
            } else if let Some(spans) = &spans {
                let span = match &member.benchmark.region {
                    Region::Requests(_, Some(label)) => spans.labelled.get(label),
                    _ => Some(&spans.whole),
                };
                measurement.set(Metric::REGION_TIME, span.map(|it| it.as_nanos().max(1) as f64));
                measurement.set(Metric::REGION_ENTRIES, f64::from(spans.entries));
            }
            Ok(Finding::Timed(measurement))
        };
        members.iter().zip(shares).map(finding).collect()
    })
}

/// One run gives every member its figure.
fn own_figures(
    launcher: &Launcher<'_>,
    members: &[Member<'_>],
    results: &Results,
    (seed, processor): (u32, Option<usize>),
) -> Vec<Result<Finding>> {
    let all = launcher.run(members[0], seed, false, |run| {
        let process = run.process.clone().on(processor);
        let figures = launcher.figures(&Run { process, ..*run }, results)?;
        files::remove(run.folder).map(|()| figures)
    });
    let finding = |member: &Member<'_>| {
        let is_own = |it: &&Reported| {
            matches!(&member.benchmark.region,
                Region::Figure { name, unit, .. } if (name, unit) == (&it.name, &it.unit))
        };
        let own = all.as_ref().map_err(Clone::clone)?.iter().find(is_own).ok_or_else(|| {
            Diagnostic::new("its command reported it once, but not in a later run")
                .help("give each figure the same name and unit in every run")
        })?;
        Ok(Finding::Timed([(Metric::figure(&own.unit), own.value)].into_iter().collect()))
    };
    members.iter().map(finding).collect()
}

/// From a run of its own. Without them, the whole process's time stands in.
fn region_spans(
    launcher: &Launcher<'_>,
    member: Member<'_>,
    (side, seed): (Side, u32),
    processor: Option<usize>,
) -> Option<Spans> {
    let Member { benchmark, log, .. } = member;
    let lacks_them = |it: &Measurement| it.get(Metric::REGION_TIME).is_none();
    let mut earlier = log.observations().iter().filter_map(|it| it.outcome.as_ref().ok()?.timed());
    if !benchmark.region.is_part_of_command()
        || !log.both_show(TracedRun::is_watched)
        || earlier.any(lacks_them)
    {
        return None;
    }
    if member.is_exclusive {
        launcher.reset(side).ok()?;
    }
    let entries = log.survey(side).and_then(|it| it.region.as_ref()).map(|it| it.entries.keys());
    let time = |run: &Run<'_>| {
        let run = Run { process: run.process.clone().on(processor), ..*run };
        let entries = entries.into_iter().flatten().cloned().collect();
        let spans = stopwatch::time(launcher.toolbox, &run, member.programs(side), entries);
        files::remove(run.folder).and(spans)
    };
    launcher.run(member, seed, false, time).ok()?
}

/// The smaller a group, the closer in time are the two halves of each pair. So it is only as large
/// as it must be for set-up not to take most of the time.
fn start_group(runner: &mut HostRunner<'_>, logs: &[Log], wanted: &[Wanted]) -> Result<Request> {
    let (launcher, (_, request)) = (runner.launcher, wanted[0]);
    let left = wanted.iter().filter(|(_, it)| it.side == request.side).count();
    if runner.timed_together.is_empty() {
        host::release_memory();
        runner.to_be_timed = left;
        (launcher.progress)(Event::Timing { benchmarks: left });
    } else {
        launcher.reset(Side::Base).and(launcher.reset(Side::Head))?;
    }
    let pace = |index: usize| logs[index].warm_up(Side::Head).and_then(|it| it.pace);
    let size = |kind: &[usize]| {
        let traced =
            |index: usize| logs[index].warm_up(Side::Head).map(|it| Arc::as_ptr(&it.traced));
        let warmed_up_with_it = (0..logs.len()).filter(|&index| traced(index) == traced(kind[0]));
        let pacing: f64 =
            warmed_up_with_it.filter_map(pace).map(|it| 2.0 * it.whole_nanoseconds).sum();
        let set_up = logs[kind[0]].native(Metric::TIME) - pacing;
        if pace(kind[0]).is_some() {
            (4.0 * set_up / LONG_BATCH_NS).ceil() as usize
        } else {
            kind.len()
        }
    };
    let waiting: Vec<usize> =
        wanted.iter().filter(|(_, it)| *it == request).map(|it| it.0).collect();
    let mut group = groups::of_pairs(launcher, runner.benchmarks, &waiting).swap_remove(0);
    group.truncate(size(&group).max(1));
    let all = runner.to_be_timed.max(left);
    (launcher.progress)(Event::Advanced { done: all - left, of: all });
    runner.timed_together = group;
    Ok(request)
}

/// The one for both sides of a pair. On a shared host, each has its own speed at any moment.
pub fn processor(runner: &HostRunner<'_>, logs: &[Log], group: &[usize]) -> Option<usize> {
    let is_needed = group.iter().all(|&index| needs_one_processor(runner, logs, index));
    if is_needed { host::current_processor() } else { None }
}

fn needs_one_processor(runner: &HostRunner<'_>, logs: &[Log], index: usize) -> bool {
    let benchmark = &runner.benchmarks[index].benchmark;
    // A harness's forks run one at a time.
    let forks_in_turn =
        runner.launcher.protocol(benchmark).is_some_and(|it| it.facts().most_items > 1);
    benchmark.conditions.one_processor
        && logs[index].both_show(|it| !it.has_threads && (forks_in_turn || !it.has_children))
}

/// One recording of each side, for one benchmark.
pub fn sample(
    runner: &HostRunner<'_>,
    logs: &[Log],
    wanted: &[Wanted],
    found: &mut Found,
) -> Result<()> {
    let (launcher, (index, request)) = (runner.launcher, wanted[0]);
    let (benchmark, sampler) =
        (&runner.benchmarks[index].benchmark, instrument::sampler(instrument_of(request.task).0)?);
    if request.number == 0 {
        (launcher.progress)(Event::Sampling { benchmark: &benchmark.name });
    }
    let only_command =
        launcher.protocol(benchmark).and_then(|protocol| protocol.facts().timed_name);
    let processor = processor(runner, logs, &[index]);
    let record = |members: &[Member<'_>], side: Side| {
        let (member, seed) = (members[0], runner.plan.seed_of_pair(request.number));
        if sampler.facts().name == instrument::scripts::NAME {
            let recorder = script_samples::Recorder { launcher, member, seed, processor };
            return Ok(Finding::Sampled(recorder.take(Request { side, ..request })?.into()));
        }
        let settings = Sampling {
            repeats: member.repeats_for(sampler.recording_ns()),
            only_command,
            programs: member.programs(side),
            root: &launcher.workspace.live_root(),
        };
        let share = groups::run(launcher, members, Order::Time, seed, |run| {
            sampler.sample(launcher.toolbox, run, settings)
        })
        .remove(0)?;
        let mut recording = Recording::clone(&share.whole);
        if let Some(batch) = share.batch {
            recording.repeats = batch.iterations as u32;
            // Where the samples cover the warm-up too, they are scaled to the batch.
            let samples = recording
                .profile
                .weights(Metric::SAMPLES)
                .map(|weights| recording.profile.total(&weights));
            if let (Some(samples), None) = (samples, only_command) {
                recording.period_ns = batch.nanoseconds / samples.max(1) as f64;
            }
        }
        Ok(Finding::Sampled(recording.into()))
    };
    both_sides(runner, (logs, wanted), (&[index], request), found, |members, side| {
        vec![record(members, side)]
    })
}
