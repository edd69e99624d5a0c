//! Benchmarks that one process can run together, so that its set-up is paid once.

use std::sync::Arc;

use super::case::Case;
use super::lab::Lab;
use crate::diagnostic::{Diagnostic, Result};
use crate::harness::driver::{self, Outcome};
use crate::harness::{Batch, Item, Protocol, Task, google};
use crate::instrument::Run;
use crate::model::Region;
use crate::sys::descendants;

/// One member's part in a run.
pub struct Share<T> {
    /// What the instrument made of the whole process.
    pub whole: Arc<T>,
    /// The member's place in that process's order.
    pub place: usize,
    /// What a harness says of the member.
    pub batch: Option<Batch>,
}

pub fn can_share(lab: &Lab<'_>, one: &Case, other: &Case) -> bool {
    let (a, b) = (&one.benchmark, &other.benchmark);
    let is_one_process = match (&a.region, &b.region) {
        (Region::Harness { target, .. }, Region::Harness { target: other, .. }) => {
            target == other && lab.protocol(one) == Some(Protocol::Driver)
        }
        (Region::Requests(one, Some(_)), Region::Requests(other, Some(_))) => {
            (one, &a.command, &a.cwd, &a.stdin, &a.setup, a.exit_code, a.timeout)
                == (other, &b.command, &b.cwd, &b.stdin, &b.setup, b.exit_code, b.timeout)
        }
        _ => false,
    };
    is_one_process
        && (&a.env, &a.pass_env, a.simulation, a.conditions, one.is_paired())
            == (&b.env, &b.pass_env, b.simulation, b.conditions, other.is_paired())
}

/// Sorts `members`, which index `cases`, into parties. `most` gives the size for each kind of process.
pub fn form(
    lab: &Lab<'_>,
    cases: &[Case],
    members: impl IntoIterator<Item = usize>,
    most: impl Fn(&[usize]) -> usize,
) -> Vec<Vec<usize>> {
    let mut kinds: Vec<Vec<usize>> = Vec::new();
    for member in members {
        match kinds.iter_mut().rev().find(|kind| can_share(lab, &cases[kind[0]], &cases[member])) {
            Some(kind) => kind.push(member),
            None => kinds.push(vec![member]),
        }
    }
    kinds
        .iter()
        .flat_map(|kind| kind.chunks(most(kind).clamp(1, driver::MOST_ITEMS)))
        .map(<[usize]>::to_vec)
        .collect()
}

pub fn members<'a>(cases: &'a [Case], party: &[usize]) -> Vec<&'a Case> {
    party.iter().map(|&index| &cases[index]).collect()
}

/// Runs a party on the shown side, in as few processes as it can. Gives one result for each member.
pub fn run<T>(
    lab: &Lab<'_>,
    party: &[&Case],
    task: Task,
    seed: u32,
    instrument: impl Fn(&Run<'_>) -> Result<T>,
) -> Vec<Result<Share<T>>> {
    let is_simulated = task == Task::Count;
    let Some(protocol) = lab.protocol(party[0]) else {
        let whole = lab.run(party[0], seed, is_simulated, instrument).map(Arc::new);
        return (0..party.len())
            .map(|place| Ok(Share { whole: whole.clone()?, place, batch: None }))
            .collect();
    };
    let mut shares: Vec<Option<Result<Share<T>>>> = party.iter().map(|_| None).collect();
    loop {
        let pending: Vec<usize> =
            (0..party.len()).filter(|&member| shares[member].is_none()).collect();
        if pending.is_empty() {
            return shares.into_iter().flatten().collect();
        }
        let item = |&member: &usize| {
            let case = party[member];
            Item {
                id: case.benchmark.region.harness().unwrap_or_default().1,
                iterations: case.iterations(task),
                timeout: case.timeout(is_simulated),
            }
        };
        let items: Vec<Item<'_>> = pending.iter().map(item).collect();
        let mut outcomes = Vec::new();
        let whole = lab
            .run(party[pending[0]], seed, is_simulated, |run| {
                let mut process = lab.instructed(run, protocol, task, &items)?;
                if protocol == Protocol::Driver {
                    // The driver holds each to its own timeout, which leaves one more for set-up.
                    process.timeout += items.iter().map(|item| item.timeout).sum();
                }
                let whole = instrument(&Run { process, ..*run });
                outcomes = match protocol {
                    Protocol::Driver => driver::outcomes(&items, run.folder),
                    Protocol::Google => vec![google::outcome(run.folder)],
                };
                whole
            })
            .map(Arc::new);
        let has_culprit = outcomes
            .iter()
            .any(|outcome| matches!(outcome, Outcome::Failed(_) | Outcome::Unfinished))
            && descendants::ensure_not_interrupted().is_ok();
        let has_progress = has_culprit
            || (whole.is_ok()
                && outcomes.iter().any(|outcome| matches!(outcome, Outcome::Done(_))));
        outcomes.resize_with(pending.len(), || Outcome::NotReached);
        for (place, (member, outcome)) in pending.into_iter().zip(outcomes).enumerate() {
            shares[member] = match (outcome, &whole) {
                (Outcome::Done(batch), Ok(whole)) => {
                    Some(Ok(Share { whole: whole.clone(), place, batch: Some(batch) }))
                }
                (Outcome::Failed(problem), Err(process))
                    if protocol == Protocol::Driver && process.message.contains("exited") =>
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
