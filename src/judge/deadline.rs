//! Tells a loop until a deadline from fixed work.
//!
//! Under simulation the clock runs 20 times as fast or more, as the program sees it. A loop until a
//! deadline then does far fewer rounds, and reads the clock as much less often. Fixed work reads it
//! equally often, and a runtime's housekeeping more often.

use super::subject::Subject;
use crate::diagnostic::Diagnostic;
use crate::model::{Draw, Finding, Metric, Region, Request, Side, Task};
use crate::stats::relative_range;

/// A loop reads the clock this many times as often natively as under simulation, and `SLACK` times more.
const FEWER: f64 = 4.0;
const SLACK: f64 = 20.0;
/// Draws of such a loop differ by more than this.
const ROUNDS_VARY: f64 = 0.02;
/// No code is so slow that it needs less than this many estimated cycles for a nanosecond.
const FEWEST_CYCLES_PER_NS: f64 = 0.25;
/// The C library takes fewer instructions than this for one reading.
const INSTRUCTIONS_PER_READ: f64 = 40.0;

pub fn problem() -> Diagnostic {
    Diagnostic::new("it loops until a deadline, so slower code just does fewer rounds and no metric can show a regression")
        .help("make it do a fixed amount of work, or have it print its rate and gate that with `results`, as docs/figures.md shows")
}

fn is_routine(subject: Subject<'_>) -> bool {
    subject.benchmark().region.harness().is_some()
}

/// The native runs that it takes to tell, for a side with these draws.
pub fn needs(subject: Subject<'_>, side: Side, draws: &[&Draw]) -> Vec<Request> {
    let runs = match draws.first() {
        Some(first) if first.clock.reads == 0 => 0,
        Some(first) if is_routine(subject) => 2 * usize::from(did_far_less(subject, side, first)),
        first => usize::from(first.is_some()),
    };
    let requests = (0..runs).map(|number| Request { task: Task::CountClockReads, number, side });
    requests.filter(|&request| subject.log.find(request).is_none()).collect()
}

/// In one iteration. The difference between two batches leaves a harness's own readings out.
fn native_reads(subject: Subject<'_>, side: Side) -> Option<f64> {
    let run =
        |number| match subject.log.finding(Request { task: Task::CountClockReads, number, side }) {
            Some(Finding::ClockReads(run)) => Some(*run),
            _ => None,
        };
    let first = run(0).filter(|run| run.reads > 0)?;
    if !is_routine(subject) {
        return Some(first.reads as f64);
    }
    let second = run(1).filter(|second| second.iterations > first.iterations)?;
    Some(
        second.reads.saturating_sub(first.reads) as f64
            / (second.iterations - first.iterations) as f64,
    )
}

/// Whether the simulated work is too little to account for the native time.
fn did_far_less(subject: Subject<'_>, side: Side, draw: &Draw) -> bool {
    let first = subject.log.warm_up(side);
    let native = match subject.benchmark().region {
        Region::Harness { .. } => first.and_then(|it| Some(it.pace?.per_iteration())),
        // The kernel's account of a short run is coarse.
        Region::Whole => {
            first.and_then(|it| it.measurement.get(Metric::USER_TIME)).filter(|&it| it > 1e7)
        }
        Region::Function(_) | Region::Requests(..) | Region::Figure { .. } => None,
    };
    let cost = draw.totals.get(Metric::CYCLES).or(draw.totals.get(Metric::INSTRUCTIONS));
    native.zip(cost).is_some_and(|(native, cost)| cost < FEWEST_CYCLES_PER_NS * native)
}

fn varies(draws: &[&Draw], value: impl Fn(&Draw) -> f64) -> bool {
    relative_range(&Vec::from_iter(draws.iter().map(|draw| value(draw)))) > ROUNDS_VARY
}

/// For draws that count calls.
pub fn is_loop(subject: Subject<'_>, side: Side, draws: &[&Draw]) -> bool {
    let Some(first) = draws.first() else { return false };
    let did_less = did_far_less(subject, side, first);
    let reads_vary = varies(draws, |draw| draw.clock.reads as f64);
    let counts_vary = varies(draws, |draw| draw.totals.get(Metric::INSTRUCTIONS).unwrap_or(0.0));
    // The native count is of the whole process, and so is a survey's.
    let whole = subject.log.survey(side).unwrap_or(first);
    let simulated = whole.clock.reads as f64 / whole.iterations.max(1) as f64;
    let by_reads = match native_reads(subject, side) {
        Some(native) => {
            native >= FEWER * simulated + SLACK && (did_less || reads_vary || draws.len() == 1)
        }
        // It reads the clock without the C library.
        None => did_less && reads_vary && counts_vary,
    };
    by_reads || (first.clock.timers > 0 && did_less && counts_vary)
}

/// For a screen's draws, which have only the cost of the readings.
pub fn may_be_loop(subject: Subject<'_>, side: Side, draws: &[&Draw]) -> bool {
    let Some(first) = draws.first().filter(|it| it.clock.reads + it.clock.timers > 0) else {
        return false;
    };
    let fewest = first.clock.instructions as f64 / INSTRUCTIONS_PER_READ;
    did_far_less(subject, side, first)
        || native_reads(subject, side).is_some_and(|native| native >= FEWER * fewest + SLACK)
}
