//! How many of a routine's iterations are measured together: in a short, a medium or a long batch.

use std::time::Duration;

use super::{Log, Metric, Request, SCREENING_DRAWS, Side, Sides, WarmUp};

/// A fresh process times a routine for this long.
pub const LONG_BATCH_NS: f64 = 55e6;
/// Unless the slower side, or each iteration's set-up, would take longer than this.
const BATCH_LIMIT_NS: f64 = 300e6;
/// So short that a disturbance spoils few pairs.
const SHORT_BATCH_NS: f64 = 0.5e6;
/// A medium batch has this time and these calls at least, or else is a whole long one.
const MEDIUM_BATCH_NS: f64 = 10e6;
const MEDIUM_BATCH_CALLS: u64 = 20_000;
/// A long draw has so many calls, unless they would take longer than this.
const LONG_DRAW_CALLS: u64 = 1 << 10;
const LONG_DRAW_NS: u64 = 1 << 24;
/// Threads take turns at each system call, and a turn is slow to simulate. A draw has about so many at most.
const DRAW_TURNS: u64 = 1 << 12;
const LONG_DRAW_TURNS: u64 = 1 << 14;
/// For the sake of a set-up that its timer covers, it may take this long.
const LONGEST_DRAW_NS: u64 = 1 << 27;

/// What a round in resident processes asks of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RoundSize {
    /// The iterations of a short batch.
    pub short: u64,
    /// Of short batches.
    pub pairs: usize,
    /// The iterations of a medium batch, unless a short one has as many.
    pub medium: Option<u64>,
}

impl Log {
    /// The least time that an iteration takes on either side, and the most with its set-up.
    fn pace(&self) -> Option<(f64, f64)> {
        let batches = Side::BOTH.into_iter().filter_map(|side| self.warm_up(side)?.pace);
        batches
            .map(|it| (it.per_iteration(), it.whole_nanoseconds / it.iterations as f64))
            .reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)))
    }

    /// How many of a harness's iterations are timed together, on both sides alike.
    pub fn timed_iterations(&self) -> Option<u64> {
        let (fastest, slowest) = self.pace()?;
        let wanted = (LONG_BATCH_NS / fastest).ceil().min(BATCH_LIMIT_NS / slowest).clamp(1.0, 1e9);
        Some(self.allowed((wanted as u64).max(self.rare_calls().unwrap_or(0)).max(self.fewest())))
    }

    fn fewest(&self) -> u64 {
        Side::BOTH.into_iter().map(|side| self.routine(side).fewest_iterations).fold(0, u64::max)
    }

    fn allowed(&self, wanted: u64) -> u64 {
        let allowed = Side::BOTH.into_iter().filter_map(|side| self.routine(side).most_iterations);
        allowed.fold(wanted, u64::min)
    }

    fn rare_calls(&self) -> Option<u64> {
        self.reach()?.rare_calls
    }

    /// As many as a process would take to clear it. The first run of a proof has its longest batch too.
    pub fn proving_iterations(&self, is_first: bool) -> Option<u64> {
        let Some(RoundSize { short, pairs, medium }) = self.round_size() else {
            return self.timed_iterations();
        };
        let longest = medium.filter(|_| is_first).unwrap_or(0);
        Some((short * (pairs as u64 + 1)).max(longest).max(self.counted_iterations(true).1))
    }

    /// For a routine that was last seen to take so many `nanoseconds`.
    pub fn iterations_within(&self, time: Duration, nanoseconds: f64) -> Option<u64> {
        Some(self.allowed((time.as_nanos() as f64 / self.pace()?.1.max(nanoseconds)).min(1e9) as u64))
    }

    /// If both sides can stay resident, and short batches would see all that it does.
    pub fn round_size(&self) -> Option<RoundSize> {
        (self.rare_calls().is_none() && self.fewest() == 0).then_some(())?;
        // A socket or a daemon may be one that the two processes would have to share.
        let can_stay = |it: &WarmUp| it.can_stay && it.traced.inputs.is_some();
        Side::BOTH.into_iter().all(|side| self.warm_up(side).is_some_and(can_stay)).then_some(())?;
        let (fastest, slowest) = self.pace()?;
        let iterations =
            (SHORT_BATCH_NS / fastest).ceil().min(4.0 * SHORT_BATCH_NS / slowest).max(1.0);
        // Odd, so that their median is one of them.
        let pairs = match iterations * slowest {
            ..5e6 => 5,
            ..25e6 => 3,
            _ => 1,
        };
        let wanted = ((MEDIUM_BATCH_NS / fastest) as u64).max(MEDIUM_BATCH_CALLS);
        let (short, medium) = (iterations as u64, wanted.min(self.timed_iterations()?));
        Some(RoundSize { short, pairs, medium: (medium > short).then_some(medium) })
    }

    pub fn has_threads(&self) -> bool {
        Side::BOTH.into_iter().filter_map(|side| self.warm_up(side)).any(|it| it.traced.has_threads)
    }

    /// The iterations that take so many turns. There is no bound until the first draws have shown one.
    fn fitting_turns(&self, turns: u64) -> u64 {
        let calls = |side| self.first_draw(side)?.totals.get(Metric::SYSTEM_CALLS);
        let sides = Side::BOTH.into_iter().filter(|_| self.has_threads());
        match sides.filter_map(calls).fold(0.0, f64::max) as u64 {
            0 => u64::MAX,
            most => (turns / most.next_power_of_two()).max(1),
        }
    }

    /// As [`Self::counted_iterations`]. The screening draws keep their length, since base's may be taken again.
    pub fn iterations_of(&self, request: Request) -> (u64, u64) {
        let (warm_up, calls) = self.counted_iterations(request.task.is_long());
        let is_kept = request.task.is_long() || request.number < SCREENING_DRAWS;
        (warm_up, if is_kept { calls } else { calls.min(self.fitting_turns(DRAW_TURNS)) })
    }

    /// The iterations of a JIT's warm-up, and those that are counted: enough that the loop around a short
    /// routine hardly shows. Base decides, for the sake of its cached counts, unless head is far slower.
    pub fn counted_iterations(&self, is_long: bool) -> (u64, u64) {
        let Sides { base, head } = Sides::from_fn(|side| self.warm_up(side)?.first_pace);
        let lengths = Side::BOTH.into_iter().find_map(|side| self.warm_up(side)?.counted_lengths);
        let pace = base.map(|base| base.max(head.unwrap_or(0.0) / 100.0)).or(head);
        let is_once = Side::BOTH.into_iter().any(|side| self.routine(side).counts_first_call);
        let (Some(pace), false) = (pace, is_once) else {
            return (0, 1);
        };
        let fitting =
            |nanoseconds: u64| (nanoseconds / (pace as u64).max(8).next_power_of_two()).max(1);
        let (warm_up, usual) = match (pace, lengths) {
            (_, Some(it)) => (fitting(it.warm_up_ns), fitting(it.batch_ns)),
            (..2e3, None) => (0, 100),
            (..2e6, None) => (0, 10),
            _ => (0, 1),
        };
        let long = fitting(LONG_DRAW_NS)
            .min(LONG_DRAW_CALLS)
            .min(self.fitting_turns(LONG_DRAW_TURNS))
            .max(fitting(LONGEST_DRAW_NS).min(self.fewest()));
        (warm_up, if is_long { self.allowed(long).max(usual) } else { usual })
    }
}
