//! Judges one timer's metrics, and says whether another pair of processes is needed.

use std::time::Duration;

use super::conclusions::{Conclusion, Conclusions, Figure, Gauge};
use super::paired_runs::{Goal, Test};
use super::region_time;
use super::rounds::{self, Screening};
use super::subject::Subject;
use super::{figures, mean_time};
use crate::model::units::percent;
use crate::model::{
    Caveat, CaveatKind, Floor, InstrumentFacts, Metric, MetricResult, Region, Sides, Status, Task,
    WHOLE_PROCESS, series,
};

/// An unclear result gets this many pairs, unless `time_budget` says otherwise.
const ENOUGH_PAIRS: usize = 40;
const MOST_PAIRS: usize = 160;
/// Without a `time_budget`, pairs past the guaranteed ones stop after this long.
const PATIENCE: Duration = Duration::from_secs(60);
/// Where there is nothing to decide, only a figure to report.
const UNJUDGED_RUNS: usize = 3;

pub fn weigh<'a>(subject: Subject<'a>, timer: &'a InstrumentFacts, goal: Goal) -> Conclusions<'a> {
    let figure = |metric, result| Figure {
        metric,
        result,
        instrument: timer.name,
        draws: Sides::default(),
        is_long: false,
    };
    let mut lacking = Vec::new();
    let mut figures: Vec<Figure<'_>> = match rounds::screen(subject, timer, goal) {
        Screening::Needs(needs) => return Conclusions::needing(needs),
        Screening::Settled(result) => vec![figure(Metric::TIME, *result)],
        Screening::Open => match in_fresh_processes(subject, timer, goal) {
            Ok(results) => {
                let (runs, _) = subject.series(Task::Time(timer.name), |it| it.timed().cloned());
                lacking = figures::lacking(subject, &runs);
                results.into_iter().map(|(metric, it)| figure(metric, it)).collect()
            }
            Err(next) => {
                return Conclusions::needing(subject.missing(Task::Time(timer.name), [next]));
            }
        },
    };
    let conclusion = |it: &mut Figure<'_>| {
        let conclusion =
            match it.metric == Metric::TIME && it.result.instrument.ends_with(WHOLE_PROCESS) {
                true => region_time::by_stand_in(subject, &mut it.result),
                false => it.result.status.map(Conclusion::Judged),
            };
        Some((Gauge::Metric(it.metric), conclusion?))
    };
    let floors = |it: &Figure<'_>| short_batch(subject, it).or(under_floor(subject, it));
    Conclusions {
        by_gauge: figures.iter_mut().filter_map(conclusion).chain(lacking).collect(),
        caveats: if goal != Goal::LookForFall {
            figures.iter().filter_map(floors).collect()
        } else {
            Vec::new()
        },
        figures,
        ..Conclusions::default()
    }
}

/// Fails with the number of the pair that is needed next.
fn in_fresh_processes(
    subject: Subject<'_>,
    timer: &InstrumentFacts,
    goal: Goal,
) -> Result<Vec<(Metric, MetricResult)>, usize> {
    let (benchmark, plan) = (subject.benchmark(), subject.plan);
    let (mut runs, spent) =
        subject.series(Task::Time(timer.name), |finding| finding.timed().cloned());
    let (pairs, budget) = (runs.head.len(), benchmark.effort.time_budget);
    let is_narrowed =
        benchmark.region.is_part_of_command() && region_time::narrow(subject, &mut runs);
    let instrument = |metric: Metric| match &benchmark.region {
        Region::Whole => timer.label.into(),
        Region::Harness { .. } => "a timer around the routine".into(),
        _ if is_narrowed && metric == Metric::TIME => "breakpoints around the region".into(),
        _ => format!("{}, {WHOLE_PROCESS}", timer.label),
    };
    let result = |&metric: &Metric| {
        let values = runs.map(|runs| series(runs, metric));
        let result = match timer.gates.contains(&metric) {
            true => MetricResult {
                seeds: (0..pairs).map(|number| plan.seed_of_pair(number)).collect(),
                ..Test::of(subject, metric, goal).assess(&values)?
            },
            false => Test::summarise(metric, &values)?,
        };
        let iterations = subject.log.timed_iterations();
        let is_mean = subject.log.reach().is_some_and(|it| it.rare_calls.is_some());
        Some((
            metric,
            MetricResult { instrument: instrument(metric), iterations, is_mean, ..result },
        ))
    };
    let mut gates: Vec<_> = timer.gates.iter().filter_map(result).collect();
    gates.extend(figures::results(subject, &runs));
    let time = gates.iter_mut().find(|it| it.0 == Metric::TIME && goal == Goal::Gate);
    let awaits_mean = time.is_some_and(|(metric, it)| {
        let allowed = Test::of(subject, *metric, goal).allowed(it.base.unwrap_or(0.0));
        mean_time::weigh(subject, &runs.map(|runs| series(runs, *metric)), allowed, it)
    });
    // More pairs are for a result that may yet fail, or that `--strict` needs cleared.
    let is_spared = |it: &MetricResult| {
        let is_far_under = it.loss().zip(it.limit).is_some_and(|(loss, limit)| loss < limit / 2.0);
        is_far_under && pairs >= ENOUGH_PAIRS && !plan.policy.strict && budget.is_none()
    };
    let is_open = |(metric, it): &(Metric, MetricResult)| {
        Test::of(subject, *metric, goal).is_open(it) && !is_spared(it)
    };
    let is_spent =
        budget.map_or(pairs >= ENOUGH_PAIRS && spent > PATIENCE, |budget| spent > budget);
    let is_done = pairs >= MOST_PAIRS || (pairs >= UNJUDGED_RUNS && !gates.iter().any(is_open));
    match is_spent || (is_done && !awaits_mean) {
        true => Ok(gates.into_iter().chain(timer.details.iter().filter_map(result)).collect()),
        false => Err(pairs),
    }
}

fn short_batch(subject: Subject<'_>, figure: &Figure<'_>) -> Option<Caveat> {
    let result = Some(&figure.result).filter(|it| {
        figure.metric.floor == Floor::Configured && it.status != Some(Status::Regressed)
    })?;
    let smallest = subject.benchmark().effort.time_floor.as_nanos() as f64
        / (result.base? * subject.log.timed_iterations()? as f64);
    (smallest > 2.0 * result.limit?.max(0.05)).then(|| {
        let message = format!("its timed batches are so short beside their set-up that a rise in time under {} would pass", percent(smallest));
        Caveat::new(CaveatKind::ShortBatch, message).remedy("make each iteration's set-up cheaper, or lower `time_floor`")
    })
}

fn under_floor(subject: Subject<'_>, Figure { metric, result, .. }: &Figure<'_>) -> Option<Caveat> {
    // Nobody has asked about a few pages.
    let is_idle = *metric == Metric::PEAK_MEMORY && subject.benchmark().limits.is_default(*metric);
    if is_idle
        || metric.is_figure()
        || result.status != Some(Status::Unchanged)
        || result.interval?.low <= result.limit?
    {
        return None;
    }
    let (label, rise) = (metric.label, percent(result.change?));
    let caveat = Caveat::new(
        CaveatKind::UnderFloor,
        format!("its {label} rose by {rise}, but by too little in all to fail"),
    );
    Some(caveat.remedy("give it more work, or for time, lower `time_floor`"))
}
