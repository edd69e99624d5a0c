//! Clears a harness's benchmark on time from many short batches, which resident processes take.
//!
//! A round has one layout of heap and stack a side, so rounds can clear a benchmark and never fail it.

use super::longer_batches::{self, Longer};
use super::subject::Subject;
use super::time_intervals as timing;
use crate::model::{
    Benchmark, Finding, InstrumentFacts, Log, Measurement, Metric, MetricResult, Request,
    ShortBatches, Side, Sides, Status, Task,
};
use crate::stats;

/// Each has new processes and a new seed.
const MOST_ROUNDS: usize = 6;
/// One layout can favour a side, so a rise must last for this many to be worth fresh processes.
const ROUNDS_FOR_A_RISE: usize = 2;
/// No fresh process confirms a fall, so this many must each show it.
const ROUNDS_FOR_A_FALL: usize = 3;
/// The fewest whose interval leaves out an outlier.
const PAIRS_IF_LEVEL: usize = 12;

pub enum Screening {
    Needs(Vec<Request>),
    Settled(Box<MetricResult>),
    /// It is a suspect, or cannot be timed this way.
    Open,
}

/// With `is_decided`, time can no longer change the verdict, and one round gives its figure.
pub fn screen(subject: Subject<'_>, timer: &InstrumentFacts, is_decided: bool) -> Screening {
    let (log, task) = (subject.log, Task::TimeResident(timer.name));
    let Some(size) = log.round_size().filter(|_| subject.is_paired) else { return Screening::Open };
    let (all, _) = subject.series(task, Finding::short_batches);
    for count in 1..=MOST_ROUNDS {
        if count > all.head.len() {
            // After a failure nothing is missing. The sides may just not bear each other's company.
            let needs = subject.missing(task, [count - 1]);
            return if needs.is_empty() { Screening::Open } else { Screening::Needs(needs) };
        }
        let taken = all.map(|all| all[..count].to_vec());
        let rounds = Rounds { benchmark: subject.benchmark(), log, taken };
        let Some(Pairs { result, allowed }) = rounds.pairs() else { break };
        let longer = size.longer.map_or(Longer::Level, |_| rounds.longer_batches(allowed));
        let is_settled = match (result.status, longer) {
            _ if is_decided => true,
            (None, _) | (Some(Status::Unchanged), Longer::Level) => true,
            (Some(Status::Improved), Longer::Level) => rounds.falls(allowed) >= ROUNDS_FOR_A_FALL,
            (Some(Status::Regressed), _) if count >= ROUNDS_FOR_A_RISE => break,
            (Some(Status::Unchanged | Status::Improved), Longer::Suspect) => break,
            _ => false,
        };
        if is_settled {
            return Screening::Settled(Box::new(MetricResult {
                instrument: "a timer around the routine, in resident processes".into(),
                iterations: Some(all.head[0].iterations),
                seeds: (0..count).map(|round| subject.plan.seed_of_pair(round)).collect(),
                ..result
            }));
        }
    }
    Screening::Open
}

/// One benchmark's rounds so far. The last may be under way, and then asks how to go on.
pub struct Rounds<'a> {
    benchmark: &'a Benchmark,
    log: &'a Log,
    taken: Sides<Vec<&'a ShortBatches>>,
}

/// What the short batches show.
struct Pairs {
    result: MetricResult,
    /// The largest rise that passes.
    allowed: f64,
}

impl<'a> Rounds<'a> {
    pub fn up_to(
        latest: &'a Sides<ShortBatches>,
        benchmark: &'a Benchmark,
        log: &'a Log,
        task: Task,
    ) -> Self {
        let taken = Sides::from_fn(|side| {
            let earlier = log.series(task, side).into_iter().filter_map(|it| it.0.short_batches());
            earlier.chain([&latest[side]]).collect()
        });
        Self { benchmark, log, taken }
    }

    /// Whether the pairs are so level that the rest of the last round's can be spared.
    pub fn have_enough_pairs(&self) -> bool {
        let is_level = |Pairs { result, allowed }| {
            matches!(result.status, None | Some(Status::Unchanged))
                && result.change.is_some_and(|change| change.abs() < allowed / 2.0)
        };
        self.taken.head.last().is_some_and(|it| it.nanoseconds.len() == PAIRS_IF_LEVEL)
            && self.pairs().is_some_and(is_level)
    }

    /// The side that is to take a longer batch. They are of use only once the pairs would clear it.
    pub fn next_longer_batch(&self) -> Option<Side> {
        let pairs = self.pairs().filter(|it| it.result.status > Some(Status::Inconclusive))?;
        if let Longer::Wanted(side) = self.longer_batches(pairs.allowed) {
            Some(side)
        } else {
            None
        }
    }

    /// The number of rounds in which head was faster by more than `allowed`.
    fn falls(&self, allowed: f64) -> usize {
        let change = |(base, head): (&&ShortBatches, &&ShortBatches)| {
            stats::median_ratio(&base.nanoseconds, &head.nanoseconds, timing::CLEARING_RISK).0
        };
        self.taken.base.iter().zip(&self.taken.head).map(change).filter(|&it| it < -allowed).count()
    }

    fn longer_batches(&self, allowed: f64) -> Longer {
        longer_batches::assess(self.taken.map(|all| all[all.len() - 1]), allowed)
    }

    fn pairs(&self) -> Option<Pairs> {
        let times: Sides<Vec<f64>> =
            self.taken.map(|rounds| rounds.iter().flat_map(|it| it.per_iteration()).collect());
        let as_run = |&time: &f64| Measurement::from_iter([(Metric::TIME, time)]);
        let runs: Sides<Vec<Measurement>> = times.map(|times| times.iter().map(as_run).collect());
        // That of a long batch, so that both ways of timing pass the same changes.
        let floor = self.benchmark.effort.time_floor.as_nanos() as f64
            / self.log.timed_iterations()? as f64;
        let limit = self.benchmark.limits.get(Metric::TIME);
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
        Some(Pairs { result, allowed })
    }
}
