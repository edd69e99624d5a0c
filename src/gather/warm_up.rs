//! The first native run of each benchmark: does it work, and what does it print and write?

use std::sync::Arc;
use std::time::Instant;

use super::groups::{self, Share};
use super::host_runner::{Found, HostRunner};
use super::launcher::{Launcher, Member};
use super::{Wanted, draw_cache, traced_run};
use crate::diagnostic::{ErrorKind, Result};
use crate::instrument::Run;
use crate::instrument::native::{self, NativeRun};
use crate::lang::Order;
use crate::model::{Event, Finding, Log, Observation, Printed, Request, Side, Task, WarmUp};
use crate::sys::process::Process;

/// Enough to quote the first difference in most outputs. The digest covers all of it.
const COMPARED_BYTES: usize = 256 << 10;

type Shares = Vec<Result<Share<NativeRun>>>;

/// One side's at a time, so that head's groups are whole when their turn comes.
pub fn run(
    runner: &mut HostRunner<'_>,
    logs: &[Log],
    wanted: &[Wanted],
    found: &mut Found,
) -> Result<()> {
    let launcher = runner.launcher;
    let Some(request @ Request { side, number, task }) = wanted.iter().map(|(_, it)| *it).min()
    else {
        return Ok(());
    };
    let benchmarks = wanted
        .iter()
        .filter(|(_, it)| *it == request)
        .map(|&(index, _)| (index, runner.benchmarks[index].on(side)));
    // A repeat is to tell whose process it was that ended differently.
    let groups =
        groups::form(launcher, benchmarks, |kind| if number == 0 { kind.len() } else { 1 });
    (launcher.progress)(Event::WarmingUp { side });
    launcher.activate(side)?;
    for (done, group) in groups.iter().enumerate() {
        (launcher.progress)(Event::Advanced { done, of: groups.len() });
        let (members, start) = (runner.members(logs, group, side), Instant::now());
        let (shares, writes_files) = first_run(launcher, &members, side, task == Task::WarmUp)
            .unwrap_or_else(|problem| {
                (group.iter().map(|_| Err(problem.clone())).collect(), false)
            });
        let mut processes: Vec<&Arc<NativeRun>> =
            shares.iter().flatten().map(|share| &share.whole).collect();
        processes.dedup_by(|one, other| Arc::ptr_eq(one, other));
        let trace = processes
            .iter()
            .map(|it| it.trace.clone())
            .reduce(|all, more| Some(all?.with(more?)))
            .flatten();
        let servers = processes.first().and_then(|it| it.servers.clone());
        let traced = traced_run::describe(runner, members[0], side, trace.as_ref(), servers);
        // Tripwires would not reach a server.
        let trace = trace.filter(|_| traced.servers.is_none());
        let traced = Arc::new(traced);
        let (trace, took) = (trace.map(Arc::new), start.elapsed() / group.len() as u32);
        let id = |member: &Member<'_>| {
            member.benchmark.region.harness().unwrap_or_default().1.to_owned()
        };
        let pace = |(member, share): (&Member<'_>, &Result<Share<NativeRun>>)| {
            let batch = share.as_ref().ok()?.batch?;
            Some((id(member), batch.whole_nanoseconds / batch.iterations as f64))
        };
        let paces = members.iter().zip(&shares).filter_map(pace).collect();
        let first_paces = draw_cache::first_paces(launcher, traced.inputs.as_ref(), paces);
        for ((&index, member), share) in group.iter().zip(members).zip(shares) {
            let finding = |Share { whole, batch, .. }: Share<NativeRun>| {
                let output = &whole.finished.stdout;
                let digest = if member.benchmark.same_output { output.digest() } else { None };
                let printed = digest.map(|digest| Printed {
                    digest,
                    length: output.length,
                    start: output.start.clone(),
                });
                let measurement = whole.measurement.clone();
                let protocol = launcher.protocol(member.benchmark).map(|it| it.facts());
                Finding::WarmedUp(Arc::new(WarmUp {
                    measurement,
                    pace: batch,
                    first_pace: first_paces.get(&id(&member)).copied(),
                    counted_lengths: protocol.and_then(|it| it.counted),
                    can_stay: protocol.is_some_and(|it| it.can_stay)
                        && batch.is_none_or(|it| it.routine.most_iterations.is_none()),
                    writes_files,
                    printed,
                    traced: traced.clone(),
                }))
            };
            let is_missing = || {
                member.benchmark.region.harness().is_none()
                    && launcher.workspace.lacks_program(member.benchmark)
            };
            let outcome = share.map(finding).map_err(|it| {
                if !it.ends_run() && is_missing() { it.kind(ErrorKind::MissingProgram) } else { it }
            });
            if number == 0 {
                runner.traces[index][side].clone_from(&trace);
            }
            found.push((index, Observation::new(request, outcome, took)));
        }
        launcher.workspace.repository.deadline.check()?;
    }
    Ok(())
}

/// Also says whether the group writes files.
fn first_run(
    launcher: &Launcher<'_>,
    members: &[Member<'_>],
    side: Side,
    is_traced: bool,
) -> Result<(Shares, bool)> {
    let (shares, wrote) = once(launcher, members, side, is_traced)?;
    // A first run may only be filling a cache that is allowed to stay, such as bytecode.
    if wrote && !members[0].is_exclusive && shares.iter().any(Result::is_ok) {
        let (second, wrote) = once(launcher, members, side, is_traced)?;
        return Ok((
            shares.into_iter().zip(second).map(|(first, second)| first.and(second)).collect(),
            wrote,
        ));
    }
    Ok((shares, wrote))
}

fn once(
    launcher: &Launcher<'_>,
    members: &[Member<'_>],
    side: Side,
    is_traced: bool,
) -> Result<(Shares, bool)> {
    let is_compared = members.iter().any(|member| member.benchmark.same_output);
    let shares = groups::run(launcher, members, Order::Pace, 1, |run| {
        let process = Process {
            hash_output: is_compared,
            keep_bytes: if is_compared { COMPARED_BYTES } else { 0 },
            ..run.process.clone()
        };
        let run = Run { process, ..*run };
        if is_traced {
            native::trace(launcher.toolbox, &run, Default::default())
        } else {
            native::execute(launcher.toolbox, &run, &[], 1)
        }
    });
    Ok((shares, launcher.reset(side)?))
}
