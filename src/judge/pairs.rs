//! Judges one timer's metrics, and says whether another pair is needed.

use std::time::Duration;

use super::short_batches::{self, Screening};
use super::subject::{Figure, Showing, Standing, Subject};
use super::time_intervals as timing;
use crate::model::units::percent;
use crate::model::{
    Caveat, CaveatKind, Floor, Gauge, InstrumentFacts, Measurement, Metric, MetricResult, Sides,
    Status, Task, WHOLE_PROCESS,
};

/// Without a `time_budget`, pairs past the guaranteed ones stop after this long.
const PATIENCE: Duration = Duration::from_secs(60);
/// Where there is nothing to decide, only a figure to report.
const UNJUDGED_RUNS: usize = 3;

struct Pairs<'a> {
    subject: Subject<'a>,
    timer: &'a InstrumentFacts,
    runs: Sides<Vec<Measurement>>,
    spent: Duration,
    /// No time can then raise an alarm, so it needs no share of that rate.
    has_failed_on_counts: bool,
}

pub fn weigh<'a>(
    subject: Subject<'a>,
    timer: &'a InstrumentFacts,
    has_failed_on_counts: bool,
) -> Showing<'a> {
    let task = Task::Time(timer.name);
    let (runs, spent) = subject.series(task, |finding| finding.timed().cloned());
    let pairs = Pairs { subject, timer, runs, spent, has_failed_on_counts };
    let figure =
        |metric, result| Figure { metric, result, instrument: timer.name, draws: Sides::default() };
    let figures: Vec<Figure<'_>> = match short_batches::screen(subject, timer, has_failed_on_counts)
    {
        Screening::Needs(needs) => return Showing::needing(needs),
        Screening::Settled(result) => vec![figure(Metric::TIME, *result)],
        Screening::Open if pairs.are_enough() => {
            let metrics = timer.gates.iter().chain(timer.details);
            metrics.filter_map(|&metric| Some(figure(metric, pairs.assess(metric)?))).collect()
        }
        Screening::Open => return Showing::needing(subject.missing(task, [pairs.runs.head.len()])),
    };
    let standing =
        |it: &Figure<'_>| Some((Gauge::Metric(it.metric), Standing::Judged(it.result.status?)));
    Showing {
        standings: figures.iter().filter_map(standing).collect(),
        caveats: figures
            .iter()
            .filter_map(|figure| {
                short_batch(subject, figure)
                    .or(under_floor(figure).filter(|_| !has_failed_on_counts))
            })
            .collect(),
        figures,
        ..Showing::default()
    }
}

impl Pairs<'_> {
    fn assess(&self, metric: Metric) -> Option<MetricResult> {
        let (benchmark, plan) = (self.subject.benchmark(), self.subject.plan);
        let iterations = self.subject.log.timed_iterations();
        let floor = match metric.floor {
            Floor::Configured => benchmark.effort.time_floor.as_nanos() as f64,
            Floor::Absolute(floor) | Floor::InRegion(floor) => floor as f64,
            Floor::None => 0.0,
        };
        let is_gate = self.timer.gates.contains(&metric);
        let floor = is_gate.then_some(floor / iterations.unwrap_or(1) as f64);
        let risk = if self.has_failed_on_counts { timing::PLAIN_RISK } else { plan.risk };
        let result = timing::assess(
            self.runs.map(Vec::as_slice),
            metric,
            benchmark.limits.get(metric),
            floor,
            risk,
        )?;
        let instrument = match (benchmark.region.harness(), benchmark.region.can_have(Metric::TIME))
        {
            (Some(_), _) => "a timer around the routine".into(),
            (None, true) => self.timer.label.into(),
            (None, false) => format!("{}, {WHOLE_PROCESS}", self.timer.label),
        };
        let seeds =
            (0..result.runs).filter(|_| is_gate).map(|number| plan.seed_of_pair(number)).collect();
        Some(MetricResult { instrument, iterations, seeds, ..result })
    }

    fn are_enough(&self) -> bool {
        let (benchmark, plan) = (self.subject.benchmark(), self.subject.plan);
        let (pairs, budget, looks) =
            (self.runs.head.len(), benchmark.effort.time_budget, timing::looks(plan.risk));
        let is_spent = budget
            .map_or(pairs >= timing::ENOUGH_PAIRS && self.spent > PATIENCE, |budget| {
                self.spent > budget
            });
        if is_spent || looks.iter().all(|look| look.pairs <= pairs) {
            return true;
        } else if !self.subject.is_paired
            || self.timer.gates.iter().all(|&metric| benchmark.limits.get(metric).is_none())
        {
            return pairs >= UNJUDGED_RUNS;
        }
        let Some(look) = looks.iter().find(|look| look.pairs == pairs) else { return false };
        let mut open =
            self.timer.gates.iter().filter_map(|&metric| self.assess(metric)).filter(|result| {
                result.status == Some(Status::Inconclusive)
                    || (result.status == Some(Status::Regressed) && !look.may_fail)
            });
        // More pairs are for a result that may yet fail, or that `--strict` needs cleared.
        let is_far_under = |result: MetricResult| {
            result.change.zip(result.limit).is_some_and(|(change, limit)| change < limit / 2.0)
        };
        let is_spared = pairs >= timing::ENOUGH_PAIRS && !plan.policy.strict && budget.is_none();
        self.has_failed_on_counts || open.all(|result| is_spared && is_far_under(result))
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

fn under_floor(Figure { metric, result, .. }: &Figure<'_>) -> Option<Caveat> {
    (result.status == Some(Status::Unchanged) && result.interval?.low > result.limit?)
        .then_some(())?;
    let (label, rise) = (metric.label, percent(result.change?));
    let caveat = Caveat::new(
        CaveatKind::UnderFloor,
        format!("its {label} rose by {rise}, but by too little in all to fail"),
    );
    Some(caveat.remedy("give it more work, or for time, lower `time_floor`"))
}
