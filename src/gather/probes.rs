//! Single questions about one side of a benchmark, which tell the judge what its figures mean.

use super::host_runner::HostRunner;
use super::{Wanted, groups};
use crate::diagnostic::{Diagnostic, Result};
use crate::instrument::{Run, callgrind, clock};
use crate::lang::{Item, Order, Outcome};
use crate::model::{Finding, Log, NativeClockUse, Request, Side, Task};

/// The outer error means that nothing more can run.
pub fn clock_reads(
    runner: &HostRunner<'_>,
    logs: &[Log],
    (index, request): Wanted,
) -> Result<Result<Finding>> {
    let (launcher, member) = (runner.launcher, runner.member(logs, index, request.side));
    let count = |run: &Run<'_>| {
        let Some(protocol) = launcher.protocol(member.benchmark) else {
            return Ok(NativeClockUse {
                reads: clock::count_reads(launcher.toolbox, run)?,
                iterations: 1,
            });
        };
        let timed = groups::item(&member, Order::Time);
        let items = [Item { iterations: timed.iterations << request.number, ..timed }];
        let process = launcher.instructed(run, protocol, Order::Time, &items)?;
        let reads = clock::count_reads(launcher.toolbox, &Run { process, ..*run })?;
        match protocol.outcomes(&items, run.folder).pop() {
            Some(Outcome::Done(batch)) => {
                Ok(NativeClockUse { reads, iterations: batch.iterations })
            }
            Some(Outcome::Failed(problem)) => Err(problem),
            _ => Err(Diagnostic::new("its harness did not run it")),
        }
    };
    launcher.alone(&[member], request.side, || {
        launcher.run(member, 1, false, count).map(Finding::ClockReads)
    })
}

/// From Callgrind's last repeat of a screen's draw, or else from its first draw.
pub fn machine_code(runner: &HostRunner<'_>, log: &Log, side: Side) -> Result<Finding> {
    let workspace = runner.launcher.workspace;
    workspace.repository.deadline.check()?;
    let requests = log.observations().iter().rev().map(|it| it.request);
    let first = Request { task: Task::count(callgrind::NAME, true), number: 0, side };
    let repeat =
        requests.filter(|it| it.side == side).find(|it| matches!(it.task, Task::Repeat { .. }));
    let draw = log.draw(repeat.unwrap_or(first));
    Ok(Finding::MachineCode(draw.and_then(|it| {
        callgrind::executed(&it.files, &workspace.live_root(), &workspace.root_of(side))
    })))
}
