//! Times short batches by turns, in one resident process a side. Only one of them runs at a time.

use std::path::Path;
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Instant;

use super::host_runner::{Found, HostRunner};
use super::launcher::{Launcher, Member};
use super::{Wanted, groups, pairs};
use crate::diagnostic::{Diagnostic, Result};
use crate::instrument::{Run, native};
use crate::lang::driver::Conversation;
use crate::lang::{Item, Order};
use crate::model::{
    Event, Finding, Log, Observation, Request, Round, RoundSize, Side, Sides, Task,
};

/// One round for each benchmark that wants the earliest.
pub fn time(
    runner: &HostRunner<'_>,
    logs: &[Log],
    wanted: &[Wanted],
    found: &mut Found,
) -> Result<()> {
    let launcher = runner.launcher;
    let Some(request) = wanted.iter().map(|(_, it)| *it).min_by_key(|it| it.number) else {
        return Ok(());
    };
    let mut indices: Vec<usize> =
        wanted.iter().filter(|(_, it)| it.number == request.number).map(|it| it.0).collect();
    indices.dedup();
    let (all, mut done) = (indices.len(), 0);
    (launcher.progress)(Event::TimingBriefly { benchmarks: all, again: request.number > 0 });
    for mut group in groups::of_pairs(launcher, runner.benchmarks, &indices) {
        while !group.is_empty() {
            let start = Instant::now();
            let advance =
                |more| (launcher.progress)(Event::Advanced { done: done + more, of: all });
            let timed = visit(runner, (logs, wanted), &group, request, &advance);
            launcher.workspace.repository.deadline.check()?;
            if group.iter().any(|&index| runner.member(logs, index, Side::Head).is_exclusive) {
                launcher.reset(Side::Base).and(launcher.reset(Side::Head))?;
            }
            // A process may end after one benchmark. Only a visit that times none has failed.
            let outcomes: Vec<(usize, Result<Sides<Round>>)> = match timed {
                Ok(timed) if !timed.is_empty() => {
                    timed.into_iter().map(|(place, it)| (group[place], Ok(it))).collect()
                }
                nothing => {
                    let problem =
                        nothing.err().unwrap_or(Diagnostic::new("it took no short batch"));
                    group.iter().map(|&index| (index, Err(problem.clone()))).collect()
                }
            };
            group.retain(|index| !outcomes.iter().any(|(own, _)| own == index));
            done += outcomes.len();
            let took = start.elapsed() / (2 * outcomes.len() as u32);
            for (index, batches) in outcomes {
                found.extend(Side::BOTH.map(|side| {
                    let outcome = batches.clone().map(|it| Finding::Round(it[side].clone()));
                    (index, Observation::new(Request { side, ..request }, outcome, took))
                }));
            }
        }
    }
    Ok(())
}

/// Starts a process on each side, and gives the batches of those members that both got to.
fn visit(
    runner: &HostRunner<'_>,
    (logs, wanted): (&[Log], &[Wanted]),
    group: &[usize],
    round: Request,
    advance: &dyn Fn(usize),
) -> Result<Vec<(usize, Sides<Round>)>> {
    let launcher = runner.launcher;
    let (seed, processor) =
        (runner.plan.seed_of_pair(round.number), pairs::processor(runner, logs, group));
    let folders = Sides::try_from_fn(|_| launcher.workspace.slot.new_run_folder())?;
    pairs::move_code(runner, logs, group, round);
    launcher.workspace.slot.deactivate()?;
    std::thread::scope(|scope| {
        let mut residents = Sides::try_from_fn(|side| {
            let members = runner.members(logs, group, side);
            Resident::start(scope, launcher, (side, &members), (seed, processor), &folders[side])
        })?;
        let mut timed: Vec<(usize, Sides<Round>)> = Vec::new();
        while let (Some(on_base), Some(place)) = (residents.base.at, residents.head.at) {
            // Where the sides differ in their order, what base passes over waits for another visit.
            if on_base == place {
                let asks_for_medium = |side| {
                    let mut own = wanted
                        .iter()
                        .filter(|(index, it)| (*index, it.side) == (group[place], side));
                    own.any(|(_, it)| {
                        matches!(it.task, Task::TimeInRound { with_medium_batch: true, .. })
                    })
                };
                let (log, medium) = (&logs[group[place]], Sides::from_fn(asks_for_medium));
                let Some(batches) = take_round(&mut residents, log, medium, round.number)? else {
                    break;
                };
                timed.push((place, batches));
                advance(timed.len());
                residents.head.move_on()?;
            }
            residents.base.move_on()?;
        }
        Ok(timed)
    })
}

/// `None` if a process ends first.
fn take_round(
    residents: &mut Sides<Resident<'_, '_>>,
    log: &Log,
    takes_medium: Sides<bool>,
    number: usize,
) -> Result<Option<Sides<Round>>> {
    let Some(RoundSize { short, pairs, medium }) = log.round_size() else { return Ok(None) };
    let mut round = Sides::<Round>::default();
    // Each batch follows one of the other side, so that both find the caches alike.
    let turns = [0, 1].map(|turn| Side::BOTH[(turn + number) % 2]);
    for pair in 0..=pairs {
        for side in turns {
            let Some(nanoseconds) = residents[side].time(short)? else { return Ok(None) };
            // The first is its warm-up.
            round[side].short.extend((pair > 0).then_some(nanoseconds));
        }
    }
    // Last, since it may leave a JIT or a heap in another state than the other side's.
    for side in turns {
        if let (Some(medium), true) = (medium, takes_medium[side]) {
            let Some(nanoseconds) = residents[side].time(medium)? else { return Ok(None) };
            round[side].medium = Some(nanoseconds);
        }
    }
    Ok(Some(round))
}

/// A harness's process, which waits for its turn. Dropping it ends it.
struct Resident<'scope, 'a> {
    launcher: &'a Launcher<'a>,
    side: Side,
    conversation: Conversation,
    /// The place of the member at which it waits. `None` once it has ended.
    at: Option<usize>,
    process: Option<ScopedJoinHandle<'scope, ()>>,
}

impl<'scope, 'a: 'scope> Resident<'scope, 'a> {
    fn start(
        scope: &'scope Scope<'scope, '_>,
        launcher: &'a Launcher<'a>,
        (side, members): (Side, &[Member<'a>]),
        (seed, processor): (u32, Option<usize>),
        folder: &'scope Path,
    ) -> Result<Self> {
        launcher.workspace.slot.switch_to(side)?;
        let (benchmark, process) = (members[0].benchmark, launcher.process_of(members[0])?);
        let protocol = launcher.protocol(benchmark).ok_or(Diagnostic::new("it has no harness"))?;
        let items: Vec<Item<'_>> = members.iter().map(|it| groups::item(it, Order::Stay)).collect();
        let run = Run::new(benchmark, process, seed, folder);
        let mut process = launcher.instructed(&run, protocol, Order::Stay, &items)?.on(processor);
        // Half of its life is spent waiting for the other.
        process.timeout *= 2;
        let mut conversation = Conversation::open(folder)?;
        let farewell = conversation.farewell()?;
        let process = Some(scope.spawn(move || {
            // Fresh processes take over from one that fails, and report why if they fail too.
            native::execute(launcher.toolbox, &Run { process, ..run }, &[], 1).ok();
            farewell();
        }));
        let at = conversation.hear()?.map(|place| place as usize);
        Ok(Self { launcher, side, conversation, at, process })
    }
}

impl Resident<'_, '_> {
    /// The nanoseconds of an iteration in one batch, unless the process ends first.
    fn time(&mut self, iterations: u64) -> Result<Option<f64>> {
        Ok(self.ask(iterations)?.map(|nanoseconds| nanoseconds.max(1) as f64 / iterations as f64))
    }

    fn ask(&mut self, iterations: u64) -> Result<Option<u64>> {
        self.launcher.workspace.slot.switch_to(self.side)?;
        self.conversation.say(iterations)?;
        self.conversation.hear()
    }

    fn move_on(&mut self) -> Result<()> {
        self.at = self.ask(0)?.map(|place| place as usize);
        Ok(())
    }
}

impl Drop for Resident<'_, '_> {
    fn drop(&mut self) {
        self.launcher.workspace.slot.switch_to(self.side).ok();
        self.conversation.hang_up();
        self.process.take().map(ScopedJoinHandle::join);
    }
}
