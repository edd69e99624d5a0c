//! Times both sides in pairs, with nothing else of ours running.

use std::time::{Duration, Instant};

use super::Event;
use super::case::Case;
use super::lab::Lab;
use crate::compare::timing;
use crate::diagnostic::Result;
use crate::instrument::perf::stat;
use crate::model::{Measurement, Metric, Side, Sides, Status};

/// Without a `time_budget`, pairs past the guaranteed ones stop after this long.
const PATIENCE: Duration = Duration::from_secs(60);
/// With one side there is nothing to decide, only a figure to report.
const UNPAIRED_RUNS: usize = 3;

/// Both sides in random order, so that drift is charged to neither.
pub fn shuffled_sides() -> [Side; 2] {
    let mut sides = Side::BOTH;
    fastrand::shuffle(&mut sides);
    sides
}

pub fn run(lab: &Lab<'_>, case: &mut Case) -> Result<()> {
    (lab.progress)(Event::Timing { benchmark: &case.benchmark.name });
    let (start, budget) = (Instant::now(), case.benchmark.effort.time_budget);
    let out_of_time = |pairs: usize| match budget {
        Some(budget) => pairs > 0 && start.elapsed() > budget,
        None => pairs >= timing::ENOUGH_PAIRS && start.elapsed() > PATIENCE,
    };
    let mut runs: Sides<Vec<Measurement>> = Sides::default();
    for look in if case.is_paired() { timing::looks(lab.risk) } else { vec![UNPAIRED_RUNS] } {
        while runs.head.len() < look && !out_of_time(runs.head.len()) && case.is_alive() {
            (lab.progress)(Event::Advanced { done: runs.head.len(), of: look });
            time_pair(lab, case, &mut runs)?;
        }
        if !case.is_paired() {
            runs.base.clear();
        }
        let is_unclear = |metric| {
            timing::assess(runs.map(Vec::as_slice), metric, &case.benchmark, lab.risk)
                .is_some_and(|result| result.status == Some(Status::Inconclusive))
        };
        if case.has_regressed()
            || runs.head.len() < look
            || !timing::GATED.into_iter().any(is_unclear)
        {
            break;
        }
    }
    for metric in timing::GATED.into_iter().chain(Metric::NATIVE_DETAILS) {
        if let Some(mut result) =
            timing::assess(runs.map(Vec::as_slice), metric, &case.benchmark, lab.risk)
        {
            result.instrument = stat::instrument(lab.toolbox).into();
            case.result.metrics.insert(metric.key.into(), result);
        }
    }
    lab.reset(Side::Base).and(lab.reset(Side::Head)).map(drop)
}

fn time_pair(lab: &Lab<'_>, case: &mut Case, runs: &mut Sides<Vec<Measurement>>) -> Result<()> {
    let seed = fastrand::u32(1..);
    for side in shuffled_sides() {
        if case.runs_on(side) {
            match lab.run_alone(case, side, seed, |run| stat::time(lab.toolbox, run)) {
                Ok(measurement) => runs[side].push(measurement),
                Err(problem) => lab.blame(case, side, problem)?,
            }
        }
    }
    Ok(())
}
