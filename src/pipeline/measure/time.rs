//! Times both sides in pairs, with nothing else of ours running.

use std::time::{Duration, Instant};

use super::case::Case;
use super::lab::Lab;
use super::party;
use crate::compare::timing::{self, Look};
use crate::diagnostic::Result;
use crate::harness::{Protocol, Task};
use crate::instrument::Run;
use crate::instrument::perf::stat;
use crate::model::units::percent;
use crate::model::{Caveat, Measurement, Metric, MetricResult, Side, Sides, Status, WHOLE_PROCESS};
use crate::pipeline::Event;
use crate::sys::process::Process;
use crate::sys::{files, host};

/// Without a `time_budget`, pairs past the guaranteed ones stop after this long.
const PATIENCE: Duration = Duration::from_secs(60);
/// Where there is nothing to decide, only a figure to report.
const UNJUDGED_RUNS: usize = 3;

/// Both sides in random order, so that drift is charged to neither.
pub fn shuffled_sides() -> [Side; 2] {
    let mut sides = Side::BOTH;
    fastrand::shuffle(&mut sides);
    sides
}

pub fn run(lab: &Lab<'_>, cases: &mut [Case]) -> Result<()> {
    host::release_memory();
    // The smaller a party, the closer in time are the two halves of each pair. So it is only as
    // large as it must be for set-up not to take most of the time.
    let size = |kind: &[usize]| {
        let pacing: f64 = kind
            .iter()
            .filter_map(|&index| cases[index].pace.head)
            .map(|batch| 2.0 * batch.whole_nanoseconds)
            .sum();
        let set_up = cases[kind[0]].native(Metric::TIME) - pacing;
        if cases[kind[0]].pace.head.is_some() {
            (4.0 * set_up / super::case::BATCH_NS).ceil() as usize
        } else {
            kind.len()
        }
    };
    let timed =
        (0..cases.len()).filter(|&index| cases[index].is_alive() && !cases[index].is_identical);
    for party in party::form(lab, cases, timed, size) {
        let more =
            if party.len() > 1 { format!(" and {} more", party.len() - 1) } else { String::new() };
        (lab.progress)(Event::Timing {
            benchmark: &format!("{}{more}", cases[party[0]].benchmark.name),
        });
        time_party(lab, cases, party)?;
        lab.reset(Side::Base).and(lab.reset(Side::Head))?;
    }
    Ok(())
}

fn time_party(lab: &Lab<'_>, cases: &mut [Case], mut party: Vec<usize>) -> Result<()> {
    let (start, looks, size) = (Instant::now(), timing::looks(lab.risk), party.len() as u32);
    let mut runs: Vec<Sides<Vec<Measurement>>> = cases.iter().map(|_| Sides::default()).collect();
    for pairs in 1.. {
        let next_look = looks.iter().find(|look| look.pairs >= pairs);
        (lab.progress)(Event::Advanced {
            done: pairs - 1,
            of: next_look.map_or(pairs, |look| look.pairs),
        });
        time_pair(lab, cases, &party, &mut runs)?;
        let look = next_look.filter(|look| look.pairs == pairs);
        party.retain(|&index| {
            let is_done = !cases[index].is_alive()
                || next_look.is_none()
                || has_enough(lab, &cases[index], &runs[index], look, start.elapsed() / size);
            if is_done {
                record(lab, &mut cases[index], &mut runs[index]);
            }
            !is_done
        });
        if party.is_empty() {
            break;
        }
    }
    Ok(())
}

fn assess(
    lab: &Lab<'_>,
    case: &Case,
    runs: &Sides<Vec<Measurement>>,
    metric: Metric,
) -> Option<MetricResult> {
    // Once a count has failed, no time can raise an alarm, so it needs no share of that rate.
    let risk = if has_failed_on_counts(case) { timing::PLAIN_RISK } else { lab.risk };
    timing::assess(
        runs.map(Vec::as_slice),
        metric,
        &case.benchmark,
        case.iterations(Task::Time),
        risk,
    )
}

fn has_failed_on_counts(case: &Case) -> bool {
    case.result.gated().any(|(metric, result)| {
        !timing::GATED.contains(&metric) && result.status == Some(Status::Regressed)
    })
}

fn has_enough(
    lab: &Lab<'_>,
    case: &Case,
    runs: &Sides<Vec<Measurement>>,
    look: Option<&Look>,
    spent: Duration,
) -> bool {
    let (pairs, budget) = (runs.head.len(), case.benchmark.effort.time_budget);
    if budget.map_or(pairs >= timing::ENOUGH_PAIRS && spent > PATIENCE, |budget| spent > budget) {
        return true;
    } else if !case.is_paired()
        || timing::GATED.iter().all(|&metric| case.benchmark.limits.get(metric).is_none())
    {
        return pairs >= UNJUDGED_RUNS;
    }
    let Some(look) = look else { return false };
    let results: Vec<MetricResult> =
        timing::GATED.into_iter().filter_map(|metric| assess(lab, case, runs, metric)).collect();
    let mut open = results.iter().filter(|result| {
        result.status == Some(Status::Inconclusive)
            || (result.status == Some(Status::Regressed) && !look.may_fail)
    });
    // More pairs are for a result that may yet fail, or that `--strict` needs cleared.
    let is_far_under = |result: &MetricResult| {
        result.change.zip(result.limit).is_some_and(|(change, limit)| change < limit / 2.0)
    };
    let is_spared = pairs >= timing::ENOUGH_PAIRS && !lab.is_strict && budget.is_none();
    has_failed_on_counts(case) || open.all(|result| is_spared && is_far_under(result))
}

fn record(lab: &Lab<'_>, case: &mut Case, runs: &mut Sides<Vec<Measurement>>) {
    if !case.is_paired() {
        runs.base.clear();
    }
    let scope = match (case.benchmark.region.harness(), case.benchmark.region.can_be_timed()) {
        (Some(_), _) => "a timer around the routine".into(),
        (None, true) => stat::instrument(lab.toolbox).into(),
        (None, false) => format!("{}, {WHOLE_PROCESS}", stat::instrument(lab.toolbox)),
    };
    for metric in timing::GATED.into_iter().chain(Metric::NATIVE_DETAILS) {
        if let Some(result) = assess(lab, case, runs, metric) {
            case.result.metrics.insert(
                metric.key.into(),
                MetricResult {
                    instrument: String::clone(&scope),
                    iterations: case.pace.head.map(|_| case.iterations(Task::Time)),
                    ..result
                },
            );
        }
    }
    let batch = case
        .result
        .metric(Metric::TIME)
        .and_then(|time| Some((time.base? * time.iterations? as f64, time.limit?)));
    let seen = batch.map(|(length, limit)| {
        (case.benchmark.effort.time_floor.as_nanos() as f64 / length, limit)
    });
    if let Some((smallest, _)) = seen.filter(|(smallest, limit)| *smallest > 2.0 * limit.max(0.05))
    {
        let message = format!(
            "its timed batches are so short beside their set-up that a rise in time under {} would pass",
            percent(smallest)
        );
        case.result.caveats.push(
            Caveat::new("short-batch", message)
                .remedy("make each iteration's set-up cheaper, or lower `time_floor`"),
        );
    }
    case.is_timed = true;
}

fn needs_one_processor(lab: &Lab<'_>, case: &Case) -> bool {
    // The driver's forks run one at a time.
    let is_driven = lab.protocol(case) == Some(Protocol::Driver);
    case.benchmark.conditions.one_processor
        && !case.counts_are_doubtful
        && case.traces_show(|trace| !trace.has_threads && (is_driven || !trace.has_children))
}

fn time_pair(
    lab: &Lab<'_>,
    cases: &mut [Case],
    party: &[usize],
    runs: &mut [Sides<Vec<Measurement>>],
) -> Result<()> {
    let seed = fastrand::u32(1..);
    // On a shared host, each processor has its own neighbours, and so its own speed at any moment.
    let processor = host::current_processor()
        .filter(|_| party.iter().all(|&index| needs_one_processor(lab, &cases[index])));
    for side in shuffled_sides() {
        let party: Vec<usize> =
            party.iter().copied().filter(|&index| cases[index].runs_on(side)).collect();
        if party.is_empty() {
            continue;
        }
        let members = party::members(cases, &party);
        let shares = lab.alone(&members, side, || {
            party::run(lab, &members, Task::Time, seed, |run| {
                let process = Process { processor, ..run.process.clone() };
                Ok((stat::time(lab.toolbox, &Run { process, ..*run })?, run.folder.to_owned()))
            })
        })?;
        for (index, share) in party.into_iter().zip(shares) {
            match share {
                Ok(share) => {
                    let mut own = Measurement::default();
                    own.set(Metric::TIME, share.batch.map(|batch| batch.per_iteration()));
                    runs[index][side].push(if share.batch.is_some() {
                        own
                    } else {
                        share.whole.0.clone()
                    });
                    files::remove(&share.whole.1)?;
                }
                Err(problem) => lab.blame(&mut cases[index], side, problem)?,
            }
        }
    }
    Ok(())
}
