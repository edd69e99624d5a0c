//! Tells a loop until a deadline from fixed work.

use crate::model::{Caveat, CaveatKind, Draw, Metric};
use crate::stats::relative_range;

/// Draws of a loop with a deadline usually differ by more than this.
const ROUNDS_VARY: f64 = 0.02;

/// Whether one side's draws, which have no calls, leave [`bounded_by_clock`] open.
pub fn may_be_bounded_by_clock(draws: &[&Draw], native_cpu_ns: f64, spread: f64) -> bool {
    let Some(first) = draws.first().filter(|first| watches_clock(first) > 0) else { return false };
    let reading: Vec<f64> = draws.iter().map(|draw| draw.clock.instructions as f64).collect();
    let rounds_may_vary = first.clock.timers > 0 || relative_range(&reading) > ROUNDS_VARY;
    (rounds_may_vary && spread > ROUNDS_VARY) || did_far_less(first, native_cpu_ns)
}

pub fn watches_clock(draw: &Draw) -> u64 {
    draw.clock.reads + 2 * draw.clock.timers
}

fn did_far_less(draw: &Draw, native_cpu_ns: f64) -> bool {
    let cost = draw.totals.get(Metric::CYCLES).or(draw.totals.get(Metric::INSTRUCTIONS));
    native_cpu_ns > 1e7 && cost.is_some_and(|cost| cost < 0.25 * native_cpu_ns)
}

/// A loop that runs until a deadline does far fewer rounds under simulation, and a different
/// number each time.
pub fn bounded_by_clock(draws: &[&Draw], native_cpu_ns: f64, spread: f64) -> Option<Caveat> {
    let first = draws.first()?;
    // A busy machine shrinks the native time too. But fixed work reads the clock equally often in
    // every draw, however fast that draw is simulated.
    let reads: Vec<f64> = draws.iter().map(|draw| draw.clock.reads as f64).collect();
    let rounds_vary =
        first.clock.reads >= 50 && relative_range(&reads) > ROUNDS_VARY && spread > ROUNDS_VARY;
    (rounds_vary || (watches_clock(first) >= 2 && did_far_less(first, native_cpu_ns) && (spread > 1e-4 || first.clock.reads >= 50))).then(|| {
        Caveat::new(CaveatKind::ClockBound, "it seems to loop until a deadline, so slower code just does fewer rounds and no metric can show a regression")
            .remedy("make it do a fixed amount of work")
    })
}
