//! How many of a routine's iterations to count. The first few do not stand for a routine that takes
//! its inputs in turn, so one long draw checks that more of them would not change the result.

use super::subject::Subject;
use crate::model::{InstrumentFacts, Request, Sides, Task};
use crate::stats;

/// The change may differ by this much of the limit, or of its distance from the limit.
const TOLERANCE: f64 = 0.25;

/// Whether the benchmark is judged by long draws. Fails with the draws that it takes to tell.
pub fn is_long(subject: Subject<'_>, counter: &InstrumentFacts) -> Result<bool, Vec<Request>> {
    let log = subject.log;
    if log.counted_iterations(true) == log.counted_iterations(false) {
        return Ok(false);
    } else if !counter.is_routine {
        // Its runs are dear to start, and cheap to go on with.
        return Ok(true);
    }
    let metric = counter.gates[0];
    let (Some(limit), true) = (subject.limit_before_waiver(metric), subject.is_paired) else {
        return Ok(false);
    };
    // With threads, they tell how long a draw can be afforded.
    let first = subject.missing(Task::count(counter.name, true), [0]);
    if log.has_threads() && !first.is_empty() {
        return Err(first);
    }
    // The second, since only the first of a series needs the caches.
    let long = Task::Count { instrument: counter.name, detailed: false, long: true };
    let change = |task: Task, number: usize| {
        let count = |side| log.draw(Request { task, number, side })?.totals.get(metric);
        Sides::from_fn(count).both().map(|it| stats::change(it.base, it.head))
    };
    let Some((usual, longer)) = change(Task::count(counter.name, true), 0).zip(change(long, 1))
    else {
        return Err(subject.missing(long, [1]));
    };
    Ok((longer - usual).abs() > TOLERANCE * limit.max(usual.min(longer) - limit))
}
