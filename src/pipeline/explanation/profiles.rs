//! Picks the draws that explain a result, and reads their profiles.

use std::path::PathBuf;

use crate::diagnostic::Result;
use crate::instrument::{self};
use crate::judge::{self, Figure};
use crate::model::{BenchmarkResult, Draw, Log, Metric, Profile, Request, Sides, Status, Task};

/// The sum of the draws' profiles, each for one iteration.
pub fn profile_of(instrument: &str, draws: &[&Draw]) -> Result<Profile> {
    let files: Vec<PathBuf> = draws.iter().flat_map(|draw| draw.files.clone()).collect();
    let iterations =
        draws.iter().map(|draw| draw.iterations).sum::<u64>() / draws.len().max(1) as u64;
    Ok(instrument::counter(instrument)?.read(&files)?.divided(iterations))
}

/// Of the draws that record calls, the one whose change is nearest to the verdict's.
pub fn with_calls<'a>(
    log: &'a Log,
    figures: &[Figure<'a>],
    result: &BenchmarkResult,
) -> Sides<Option<&'a Draw>> {
    let of = |metric| figures.iter().find(|figure| figure.metric == metric);
    let repeats = log
        .observations()
        .iter()
        .map(|it| it.request)
        .filter(|it| matches!(it.task, Task::Repeat { .. }));
    let repeated =
        repeats.rev().map(|request| Sides::from_fn(|side| log.draw(Request { side, ..request })));
    let counts = of(Metric::INSTRUCTIONS);
    let leading = result
        .leading()
        .filter(|(_, it)| it.status != Some(Status::Unchanged))
        .and_then(|(metric, _)| of(metric));
    let figure = leading
        .filter(|it| counts.is_some_and(|counts| counts.instrument == it.instrument))
        .or(counts);
    let telling = |figure: &Figure<'a>| {
        let number =
            judge::telling_draw(figure.draws.map(Vec::as_slice), figure.metric).unwrap_or(0);
        figure.draws.map(|draws| draws.get(number).copied())
    };
    repeated
        .filter(|draws| draws.both().is_some())
        .chain(figure.map(telling))
        .next()
        .unwrap_or_default()
}
