//! The sampled recordings of both sides that an explanation rests on.

use crate::diagnostic::Result;
use crate::gather::{HostRunner, Runner, Wanted};
use crate::model::{Log, Recording, Request, Side, Sides, Task};

/// Those that the judge asked for, and that both sides have.
pub fn recordings_in(log: &Log, task: Task) -> Sides<Vec<Recording>> {
    let series = Sides::from_fn(|side| log.series(task, side));
    let length = series.base.len().min(series.head.len());
    series
        .map(|series| series[..length].iter().filter_map(|it| it.0.recording().cloned()).collect())
}

/// Adds one recording to each side's.
pub fn record(
    runner: &mut HostRunner<'_>,
    logs: &[Log],
    index: usize,
    (task, number): (Task, usize),
    recordings: &mut Sides<Vec<Recording>>,
) -> Result<()> {
    let (wanted, mut found): ([Wanted; 2], _) =
        (Side::BOTH.map(|side| (index, Request { task, number, side })), Vec::new());
    runner.run(logs, &wanted, &mut found)?;
    for (_, observation) in found {
        recordings[observation.request.side].extend(observation.outcome?.recording().cloned());
    }
    Ok(())
}
