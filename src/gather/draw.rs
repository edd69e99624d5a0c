//! Takes one simulated draw of a group on the active side.

use super::draw_cache::Entry;
use super::draw_request::{instrument_of, shape_for};
use super::groups::{self, Share};
use super::host_runner::HostRunner;
use super::inspect::Inspection;
use super::launcher::Member;
use crate::diagnostic::{Diagnostic, Result};
use crate::instrument::{self, Count, Counter, Counting, Regions, Run, callgrind, native};
use crate::lang::Order;
use crate::model::{Draw, Marks, Measurement, Metric, Region, Request, Side, Task};

/// One for each member.
pub fn take(
    runner: &HostRunner<'_>,
    members: &[Member<'_>],
    request: Request,
) -> Vec<Result<Draw>> {
    let entries: Vec<_> =
        members.iter().map(|&member| Entry::of(runner, member, request)).collect();
    // Head is always measured, so that a run which is repeated is also a second opinion.
    let may_reuse = request.side == Side::Base && !matches!(request.task, Task::Recount { .. });
    let load = |entry: &Option<Entry<'_>>| if may_reuse { entry.as_ref()?.load() } else { None };
    let kept: Vec<Option<Draw>> = entries.iter().map(load).collect();
    let lacking: Vec<Member<'_>> = members
        .iter()
        .zip(&kept)
        .filter(|(_, kept)| kept.is_none())
        .map(|(member, _)| {
            let calls = member.log.iterations_of(request).1;
            Member { calls: Some(calls), ..*member }
        })
        .collect();
    let mut fresh = match instrument::counter(instrument_of(request.task).0) {
        Ok(_) if lacking.is_empty() => Vec::new(),
        Ok(counter) => simulate(runner, &lacking, request, counter),
        Err(problem) => vec![Err(problem); lacking.len()],
    }
    .into_iter();
    let complete = |(kept, entry): (Option<Draw>, Option<Entry<'_>>)| {
        let keep = |draw: &Draw| entry.iter().for_each(|entry| entry.save(draw.clone()));
        kept.map(Ok).or_else(|| Some(fresh.next()?.inspect(keep)))
    };
    kept.into_iter().zip(entries).filter_map(complete).collect()
}

fn simulate(
    runner: &HostRunner<'_>,
    members: &[Member<'_>],
    request: Request,
    counter: &dyn Counter,
) -> Vec<Result<Draw>> {
    let (launcher, first, toolbox) = (runner.launcher, members[0], runner.launcher.toolbox);
    let (seed, detailed) =
        (runner.plan.seed_of_draw(request.number), instrument_of(request.task).1);
    let inspection = |member| Inspection { runner, member, request };
    let protocol = launcher.protocol(first.benchmark);
    let marks = match (&first.benchmark.region, protocol, request.task) {
        (_, Some(protocol), _) if counter.facts().gates.contains(&Metric::ALLOCATIONS) => {
            let own_file = protocol.facts().own_allocations;
            return members
                .iter()
                .map(|&it| allocations(inspection(it), counter, own_file))
                .collect();
        }
        (_, Some(protocol), _) => protocol.facts().marks,
        (Region::Requests(_, Some(_)), ..) => Marks::Requests,
        (Region::Function(pattern), _, Task::Survey(_)) => {
            let surveyed =
                launcher.run(first, seed, true, |run| counter.survey(toolbox, run, pattern));
            return vec![surveyed.map(|(whole, shape)| Draw {
                totals: whole.totals,
                clock: whole.profile.clock_use(),
                time_in_calls: whole.profile.time_in_calls(),
                region: Some(shape),
                ..Draw::default()
            })];
        }
        _ => {
            let settings = Counting {
                detailed,
                inside: shape_for(first, request),
                programs: first.programs(request.side),
            };
            let count =
                launcher.run(first, seed, true, |run| counter.count(toolbox, run, settings));
            return vec![count.map(|count| inspection(first).draw(count, 1))];
        }
    };
    let shares = groups::run(launcher, members, Order::Count, seed, |run| {
        counter.regions(toolbox, run, detailed, marks)
    });
    let own_region = |(&member, share): (&Member<'_>, Result<Share<Regions>>)| {
        let share = share?;
        let (label, (cause, help)) = match (&member.benchmark.region, protocol) {
            (_, Some(protocol)) => (protocol.label(share.place), protocol.facts().if_uncounted),
            (Region::Requests(_, label), None) => (
                label.clone().unwrap_or_default(),
                ("it did not dump that label", "have it dump the same labels in every run"),
            ),
            _ => Default::default(),
        };
        let (file, gaps) =
            share.whole.get(&label).ok_or_else(|| Diagnostic::new(cause).help(help))?.clone();
        let files = vec![file];
        let count = Count { gaps, ..callgrind::counted(counter.read(&files)?, files)? };
        Ok(Inspection { runner, member, request }
            .draw(count, share.batch.map_or(1, |batch| batch.iterations)))
    };
    members.iter().zip(shares).map(own_region).collect()
}

/// Of one routine. Its harness may write them to its `own_file`.
fn allocations(
    inspection: Inspection<'_, '_>,
    counter: &dyn Counter,
    own_file: Option<&str>,
) -> Result<Draw> {
    let Inspection { runner, member, request } = inspection;
    let (launcher, seed) = (runner.launcher, runner.plan.seed_of_draw(request.number));
    let settings = Counting { programs: member.programs(request.side), ..Counting::default() };
    let count = |run: &Run<'_>| {
        let Some(name) = own_file else { return counter.count(launcher.toolbox, run, settings) };
        native::execute(launcher.toolbox, run, &[], 1)?;
        let files = vec![run.folder.join(name)];
        let profile = counter.read(&files)?;
        Ok(Count { totals: Measurement::of_profile(&profile), profile, files, gaps: Vec::new() })
    };
    // Where its allocator cannot be seen, nothing is run.
    let unseen = std::cell::OnceCell::new();
    let mut shares = groups::run(launcher, &[member], Order::CountAllocations, seed, |run| {
        let count = count(run)?;
        if count.files.is_empty() {
            unseen.get_or_init(|| count.clone());
        }
        Ok(count)
    });
    match unseen.into_inner() {
        Some(count) => Ok(inspection.draw(count, 1)),
        None => shares.remove(0).map(|share| {
            let iterations = share.batch.map_or(1, |it| it.iterations);
            let counted_by = own_file.map(|_| "its harness".into());
            Draw { counted_by, ..inspection.draw(Count::clone(&share.whole), iterations) }
        }),
    }
}
