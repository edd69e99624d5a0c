//! Benchmarks that one process can run together, so that its set-up is paid once.

use std::sync::Arc;

use super::launcher::{Launcher, Member};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::instrument::Run;
use crate::lang::{Item, Order, Outcome};
use crate::model::{Batch, Benchmark, Planned, Region, Side};

/// One member's part in a run.
pub struct Share<T> {
    /// What the instrument made of the whole process.
    pub whole: Arc<T>,
    /// The member's place in that process's order.
    pub place: usize,
    /// What a harness says of the member.
    pub batch: Option<Batch>,
}

/// The most benchmarks of this one's kind that a process can run.
fn capacity(launcher: &Launcher<'_>, benchmark: &Benchmark) -> usize {
    match (&benchmark.region, launcher.protocol(benchmark)) {
        (_, Some(protocol)) => protocol.facts().most_items,
        (Region::Requests(_, Some(_)) | Region::Figure { .. }, None) => usize::MAX,
        _ => 1,
    }
}

pub fn can_share(a: &Benchmark, b: &Benchmark) -> bool {
    let is_one_command = || {
        (&a.command, &a.cwd, &a.stdin, &a.setup, a.exit_code, a.timeout)
            == (&b.command, &b.cwd, &b.stdin, &b.setup, b.exit_code, b.timeout)
    };
    let is_one_process = match (&a.region, &b.region) {
        (Region::Harness { target, .. }, Region::Harness { target: other, .. }) => target == other,
        (Region::Requests(one, Some(_)), Region::Requests(other, Some(_))) => {
            one == other && is_one_command()
        }
        (Region::Figure { results, .. }, Region::Figure { results: other, .. }) => {
            results == other && is_one_command()
        }
        _ => false,
    };
    is_one_process
        && (&a.env, &a.pass_env, a.simulation, a.conditions)
            == (&b.env, &b.pass_env, b.simulation, b.conditions)
}

/// Sorts the indices of `benchmarks` into groups. `most` gives the size for each kind of process.
pub fn form<'a>(
    launcher: &Launcher<'_>,
    benchmarks: impl IntoIterator<Item = (usize, &'a Benchmark)>,
    most: impl Fn(&[usize]) -> usize,
) -> Vec<Vec<usize>> {
    let mut kinds: Vec<(&Benchmark, Vec<usize>)> = Vec::new();
    for (index, benchmark) in benchmarks {
        match kinds.iter_mut().rev().find(|(first, _)| can_share(first, benchmark)) {
            Some((_, kind)) => kind.push(index),
            None => kinds.push((benchmark, vec![index])),
        }
    }
    let split = |(first, kind): &(&Benchmark, Vec<usize>)| {
        kind.chunks(most(kind).clamp(1, capacity(launcher, first)))
            .map(<[usize]>::to_vec)
            .collect::<Vec<_>>()
    };
    kinds.iter().flat_map(split).collect()
}

/// The largest groups that one process can run on base, and one on head.
pub fn of_pairs(
    launcher: &Launcher<'_>,
    benchmarks: &[Planned],
    indices: &[usize],
) -> Vec<Vec<usize>> {
    let on = |side: Side, indices: &[usize]| {
        form(launcher, indices.iter().map(|&index| (index, benchmarks[index].on(side))), <[_]>::len)
    };
    on(Side::Head, indices).iter().flat_map(|group| on(Side::Base, group)).collect()
}

pub fn item<'a>(member: &Member<'a>, order: Order) -> Item<'a> {
    let (warm_up, iterations) = match order {
        Order::Time => (0, member.calls.or(member.log.timed_iterations()).unwrap_or(1)),
        Order::Count | Order::CountAllocations => {
            let (warm_up, usual) = member.log.counted_iterations(false);
            (warm_up, member.calls.unwrap_or(usual))
        }
        Order::List | Order::Pace | Order::Stay => (0, 1),
    };
    let id = member.benchmark.region.harness().unwrap_or_default().1;
    Item { id, iterations, warm_up, timeout: member.timeout(order.is_simulated()) }
}

/// Runs a group on the active side, in as few processes as it can. Gives one result for each member.
pub fn run<T>(
    launcher: &Launcher<'_>,
    members: &[Member<'_>],
    order: Order,
    seed: u32,
    instrument: impl Fn(&Run<'_>) -> Result<T>,
) -> Vec<Result<Share<T>>> {
    let is_simulated = order.is_simulated();
    let Some(protocol) = launcher.protocol(members[0].benchmark) else {
        let whole = launcher.run(members[0], seed, is_simulated, instrument).map(Arc::new);
        return (0..members.len())
            .map(|place| Ok(Share { whole: whole.clone()?, place, batch: None }))
            .collect();
    };
    let mut shares: Vec<Option<Result<Share<T>>>> = members.iter().map(|_| None).collect();
    loop {
        let pending: Vec<usize> =
            (0..members.len()).filter(|&member| shares[member].is_none()).collect();
        if pending.is_empty() {
            return shares.into_iter().flatten().collect();
        }
        let items: Vec<Item<'_>> =
            pending.iter().map(|&index| item(&members[index], order)).collect();
        let mut outcomes = Vec::new();
        let whole = launcher.run(members[pending[0]], seed, is_simulated, |run| {
            let whole = instrument(&Run {
                process: launcher.instructed(run, protocol, order, &items)?,
                ..*run
            });
            outcomes = protocol.outcomes(&items, run.folder);
            whole
        });
        let whole = whole.map(Arc::new);
        if whole.as_ref().is_err_and(Diagnostic::ends_run) {
            outcomes.clear();
        }
        let has_progress = outcomes.iter().any(|outcome| match outcome {
            Outcome::Failed(_) | Outcome::Unfinished => true,
            Outcome::Done(_) => whole.is_ok(),
            Outcome::NotReached => false,
        });
        outcomes.resize_with(pending.len(), || Outcome::NotReached);
        for (place, (member, outcome)) in pending.into_iter().zip(outcomes).enumerate() {
            shares[member] = match (outcome, &whole) {
                (Outcome::Done(batch), Ok(whole)) => {
                    Some(Ok(Share { whole: whole.clone(), place, batch: Some(batch) }))
                }
                // The process only passes on the end of the fork that ran it.
                (Outcome::Failed(problem), Err(process))
                    if protocol.facts().most_items > 1 && process.kind == ErrorKind::ExitCode =>
                {
                    Some(Err(problem.evidence(process.evidence.clone())))
                }
                (Outcome::Failed(problem), Ok(_)) => Some(Err(problem)),
                (Outcome::Failed(_) | Outcome::Unfinished, Err(problem)) => {
                    Some(Err(problem.clone()))
                }
                (Outcome::Unfinished, Ok(_)) => {
                    Some(Err(Diagnostic::new("it ended the process before it was measured")))
                }
                // A process with threads runs one benchmark, and one that fails stops there.
                _ if has_progress => None,
                (_, Err(problem)) => Some(Err(problem.clone())),
                (_, Ok(_)) => {
                    Some(Err(Diagnostic::new("its harness listed it, but did not run it")
                        .help("give it the same name in every run")))
                }
            };
        }
    }
}
