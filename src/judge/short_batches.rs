//! Clears a harness's benchmark on time from many short batches, which resident processes take.
//!
//! A round has one layout of heap and stack a side, so rounds can clear a benchmark and never fail it.

use super::subject::Subject;
use crate::compare::timing;
use crate::model::{
    Benchmark, Finding, InstrumentFacts, Log, Measurement, Metric, MetricResult, Request,
    ShortBatches, Side, Sides, Status, Task,
};
use crate::stats;

/// Each has new processes and a new seed.
const MOST_ROUNDS: usize = 6;
/// One layout can favour a side, so a difference must show in this many.
const ROUNDS_FOR_A_DIFFERENCE: usize = 2;
/// The fewest whose interval leaves out an outlier.
const PAIRS_IF_LEVEL: usize = 12;

pub(super) enum Screening {
    Needs(Vec<Request>),
    Settled(Box<MetricResult>),
    /// It is a suspect, or cannot be timed this way.
    Open,
}

/// With `is_decided`, time can no longer change the verdict, and one round gives its figure.
pub(super) fn screen(subject: Subject<'_>, timer: &InstrumentFacts, is_decided: bool) -> Screening {
    let (log, task) = (subject.log, Task::TimeResident(timer.name));
    let Some(size) = log.round_size().filter(|_| subject.is_paired) else { return Screening::Open };
    let (rounds, _) = subject.series(task, Finding::short_batches);
    for count in 1..=MOST_ROUNDS {
        if count > rounds.head.len() {
            // After a failure nothing is missing. The sides may just not bear each other's company.
            let needs = subject.missing(task, [count - 1]);
            return if needs.is_empty() { Screening::Open } else { Screening::Needs(needs) };
        }
        let rounds = rounds.map(|all| &all[..count]);
        let Some((result, allowed)) = assess(subject.benchmark(), log, rounds) else { break };
        let is_repeated = count >= ROUNDS_FOR_A_DIFFERENCE;
        let lasts = size.longer.is_none()
            || rise_in_longer_batches(rounds).is_some_and(|rise| rise <= allowed);
        let is_settled = match result.status {
            _ if is_decided => true,
            None => true,
            Some(Status::Unchanged) => lasts,
            Some(Status::Improved) => lasts && is_repeated,
            Some(Status::Regressed) if is_repeated => break,
            Some(_) => false,
        };
        if is_settled {
            return Screening::Settled(Box::new(MetricResult {
                instrument: "a timer around the routine, in resident processes".into(),
                iterations: Some(rounds.head[0].iterations),
                seeds: (0..count).map(|round| subject.plan.seed_of_pair(round)).collect(),
                ..result
            }));
        }
    }
    Screening::Open
}

/// Whether a round's pairs so far are so level that the rest can be spared.
pub fn are_enough(benchmark: &Benchmark, log: &Log, batches: &Sides<ShortBatches>) -> bool {
    let is_level = |(result, allowed): (MetricResult, f64)| {
        matches!(result.status, None | Some(Status::Unchanged))
            && result.change.is_some_and(|change| change.abs() < allowed / 2.0)
    };
    batches.head.nanoseconds.len() == PAIRS_IF_LEVEL
        && assess(benchmark, log, Sides { base: &[&batches.base], head: &[&batches.head] })
            .is_some_and(is_level)
}

/// Base's is needed only to excuse head's, so the first round goes without it.
pub fn takes_longer_batch(side: Side, round: usize) -> bool {
    side == Side::Head || round > 0
}

/// Also gives the largest rise that passes.
fn assess(
    benchmark: &Benchmark,
    log: &Log,
    rounds: Sides<&[&ShortBatches]>,
) -> Option<(MetricResult, f64)> {
    let times: Sides<Vec<f64>> =
        rounds.map(|rounds| rounds.iter().flat_map(|it| it.per_iteration()).collect());
    let as_run = |&time: &f64| Measurement::from_iter([(Metric::TIME, time)]);
    let runs: Sides<Vec<Measurement>> = times.map(|times| times.iter().map(as_run).collect());
    // That of a long batch, so that both ways of timing pass the same changes.
    let floor = benchmark.effort.time_floor.as_nanos() as f64 / log.timed_iterations()? as f64;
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
    let allowed = limit.map_or(f64::INFINITY, |limit| limit.max(floor / base));
    if stats::change(base, head) > allowed && result.status > Some(Status::Inconclusive) {
        result.status = Some(Status::Inconclusive);
    }
    Some((result, allowed))
}

/// A harness may repeat the set-up for each batch, so short ones never fill a buffer or a heap.
///
/// One longer batch is noisy, so each is set against the median of base's short ones just before it.
fn rise_in_longer_batches(rounds: Sides<&[&ShortBatches]>) -> Option<f64> {
    let usual = |round: &&ShortBatches| stats::median(&Vec::from_iter(round.per_iteration()));
    let Sides { mut base, head } = rounds.map(|own| {
        let beside_usual = own.iter().zip(rounds.base.iter().map(usual));
        Vec::from_iter(beside_usual.filter_map(|(round, usual)| Some(round.longer? / usual)))
    });
    // Base may have such a cost too. It takes two batches to show that, as one may have been disturbed.
    base.sort_by(f64::total_cmp);
    let excused = if base.len() < 2 { 1.0 } else { base[(base.len() - 1) / 2].max(1.0) };
    (head.len() == rounds.head.len()).then(|| stats::change(excused, stats::median(&head)))
}
