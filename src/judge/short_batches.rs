//! Clears a harness's benchmark on time from many short batches, which resident processes take.
//!
//! A round has one layout of heap and stack a side, so rounds can clear a benchmark and never fail it.

use super::subject::Subject;
use crate::compare::timing;
use crate::model::{
    Finding, InstrumentFacts, Measurement, Metric, MetricResult, Request, ShortBatches, Sides,
    Status, Task,
};
use crate::stats;

/// Each has new processes and a new seed.
const MOST_ROUNDS: usize = 6;
/// One layout can favour a side, so a difference must show in this many.
const ROUNDS_FOR_A_DIFFERENCE: usize = 2;

pub enum Screening {
    Needs(Vec<Request>),
    Settled(Box<MetricResult>),
    /// It is a suspect, or cannot be timed this way.
    Open,
}

/// With `is_decided`, time can no longer change the verdict, and one round gives its figure.
pub fn screen(subject: Subject<'_>, timer: &InstrumentFacts, is_decided: bool) -> Screening {
    let (log, task) = (subject.log, Task::TimeResident(timer.name));
    if !subject.is_paired || log.short_batches().is_none() {
        return Screening::Open;
    }
    let (rounds, _) = subject.series(task, Finding::short_batches);
    for count in 1..=MOST_ROUNDS {
        if count > rounds.head.len() {
            // After a failure nothing is missing. The sides may just not bear each other's company.
            let needs = subject.missing(task, [count - 1]);
            return if needs.is_empty() { Screening::Open } else { Screening::Needs(needs) };
        }
        let Some(result) = assess(subject, rounds.map(|all| &all[..count])) else { break };
        let is_repeated = count >= ROUNDS_FOR_A_DIFFERENCE;
        match result.status {
            _ if is_decided => return Screening::Settled(result.into()),
            None | Some(Status::Unchanged) => return Screening::Settled(result.into()),
            Some(Status::Improved) if is_repeated => return Screening::Settled(result.into()),
            Some(Status::Regressed) if is_repeated => break,
            Some(_) => {}
        }
    }
    Screening::Open
}

fn assess(subject: Subject<'_>, rounds: Sides<&[&ShortBatches]>) -> Option<MetricResult> {
    let times: Sides<Vec<f64>> =
        rounds.map(|rounds| rounds.iter().flat_map(|it| it.per_iteration()).collect());
    let as_run = |&time: &f64| Measurement::from_iter([(Metric::TIME, time)]);
    let runs: Sides<Vec<Measurement>> = times.map(|times| times.iter().map(as_run).collect());
    let benchmark = subject.benchmark();
    // That of a long batch, so that both ways of timing pass the same changes.
    let floor =
        benchmark.effort.time_floor.as_nanos() as f64 / subject.log.timed_iterations()? as f64;
    let limit = benchmark.limits.get(Metric::TIME);
    let mut result = timing::assess(
        runs.map(Vec::as_slice),
        Metric::TIME,
        limit,
        Some(floor),
        timing::PLAIN_RISK,
    )?;
    // A median does not see a cost that comes rarely, such as a flush.
    let Sides { base, head } = times.map(|times| stats::mean(times));
    let hides_a_rise =
        limit.is_some_and(|limit| stats::change(base, head) > limit.max(floor / base));
    if hides_a_rise && result.status > Some(Status::Inconclusive) {
        result.status = Some(Status::Inconclusive);
    }
    Some(MetricResult {
        instrument: "a timer around the routine, in resident processes".into(),
        iterations: Some(rounds.head[0].iterations),
        seeds: (0..rounds.head.len()).map(|round| subject.plan.seed_of_pair(round)).collect(),
        ..result
    })
}
