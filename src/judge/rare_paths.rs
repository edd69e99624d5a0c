//! Judges the mean count of a command whose runs take a dear path only under some seeds.
//!
//! Native runs tell which seeds take which path, so a few draws on each path stand for all of those runs.

use std::collections::BTreeMap;

use super::conclusions::{Conclusion, Conclusions, Figure, Gauge};
use super::count_intervals::steady_draws;
use super::rule::{rounded, status_of};
use super::subject::Subject;
use crate::model::{
    Draw, InstrumentFacts, Metric, MetricResult, RarePaths, Request, Side, Sides, Status, Task,
};
use crate::stats::{self, Interval};

/// Seeds that take more different paths than this are told apart only by the paths of most takers.
const MOST_PATHS: usize = 6;

struct Question<'a> {
    subject: Subject<'a>,
    counter: &'a InstrumentFacts,
    metric: Metric,
    limit: f64,
}

/// Amends what the usual draws have shown, unless those fail it already.
pub fn weigh<'a>(subject: Subject<'a>, counter: &'a InstrumentFacts, usual: &mut Conclusions<'a>) {
    let metric = counter.gates[0];
    let is_open = usual.needs.is_empty() && usual.status(metric) > Some(Status::Regressed);
    let (Some(reach), Some(limit), true) = (subject.log.reach(), subject.limit(metric), is_open)
    else {
        return;
    };
    match (Question { subject, counter, metric, limit }).answer(&reach.paths) {
        Ok(None) => {}
        Ok(Some((status, figure))) => {
            usual.by_gauge.retain(|it| it.0 != Gauge::Metric(metric));
            usual.by_gauge.insert(0, (Gauge::Metric(metric), Conclusion::Judged(status)));
            usual.figures.retain(|it| it.metric != metric);
            usual.figures.insert(0, figure);
        }
        Err(needs) => {
            usual.by_gauge.retain(|it| it.0 != Gauge::Metric(metric));
            usual.needs.extend(needs);
        }
    }
}

impl<'a> Question<'a> {
    /// Fails with what is needed, which is nothing after a failed run.
    fn answer(&self, first: &RarePaths) -> Result<Option<(Status, Figure<'a>)>, Vec<Request>> {
        if !self.may_matter(first)? {
            return Ok(None);
        }
        let request = Request { task: Task::Search, number: 0, side: Side::Head };
        let searched =
            self.subject.log.finding(request).and_then(|it| it.reach()).ok_or(vec![request])?;
        // A search that broke off knows less than the first look.
        let is_whole = searched.paths.runs >= first.runs;
        let paths = if is_whole { &searched.paths } else { first };
        let groups = self.by_path(paths)?;
        let wanted = steady_draws(self.subject.risk);
        let draws = self.draws(groups.iter().flat_map(|it| it.iter().take(wanted)).copied())?;
        // Each path's mean is estimated, and then that of all.
        let risk = self.subject.risk / (groups.len() + 1) as f64;
        let value = |number: &usize, side: Side| Some(self.count(draws.get(number)?[side]));
        let (mut totals, mut bounds) = (Sides::<f64>::default(), [Vec::new(), Vec::new()]);
        for numbers in &groups {
            let values = Sides::from_fn(|side| {
                Vec::from_iter(numbers.iter().filter_map(|it| value(it, side)))
            });
            let rises = Vec::from_iter(
                values.head.iter().zip(&values.base).map(|(head, base)| head - base),
            );
            let unmeasured = numbers.len() - rises.len();
            let mean = if unmeasured > 0 {
                stats::mean_interval(&rises, risk)
            } else {
                Interval::around(0.0, 0.0)
            };
            for (bound, end) in bounds.iter_mut().zip([mean.low, mean.high]) {
                bound.extend(rises.iter().copied().chain(std::iter::repeat_n(end, unmeasured)));
            }
            for side in Side::BOTH {
                totals[side] +=
                    stats::mean(&values[side]) * numbers.len() as f64 / paths.runs as f64;
            }
        }
        let [low, high] = bounds.map(|rises| stats::mean_interval(&rises, risk));
        let interval =
            Interval { low: (low.low / totals.base).max(-1.0), high: high.high / totals.base };
        let change = stats::change(totals.base, totals.head);
        let status = match status_of(interval, self.limit) {
            _ if change <= self.limit => return Ok(None),
            Status::Regressed if is_whole => Status::Regressed,
            _ => Status::Inconclusive,
        };
        let result = MetricResult {
            base: Some(rounded(totals.base)),
            head: Some(rounded(totals.head)),
            change: Some(change),
            status: Some(status),
            limit: Some(self.limit),
            interval: Some(interval),
            runs: draws.len(),
            seeds: draws.keys().map(|&it| self.subject.plan.seed_of_draw(it)).collect(),
            instrument: self.counter.label.into(),
            unit: self.metric.unit,
            weighted_by: Some(paths.runs),
            ..MetricResult::default()
        };
        // About as many of each as there are seeds for it, so that their mean explains the change.
        let shown = groups.iter().flat_map(|it| {
            std::iter::repeat_n(draws[&it[0]], (64 * it.len()).div_ceil(paths.runs))
        });
        let draws = Sides::from_fn(|side| shown.clone().map(|it| it[side]).collect());
        Ok(Some((
            status,
            Figure {
                metric: self.metric,
                result,
                instrument: self.counter.name,
                draws,
                is_long: false,
            },
        )))
    }

    /// Whether the rise on some path could put the mean over the limit, were that path twice as common.
    fn may_matter(&self, paths: &RarePaths) -> Result<bool, Vec<Request>> {
        let mut tried: Vec<usize> = Vec::new();
        for takers in by_size(paths) {
            if tried.len() < 2 * MOST_PATHS && !takers.iter().any(|it| tried.contains(it)) {
                tried.push(takers[0]);
            }
        }
        let draws = self.draws(tried.into_iter())?;
        let usual = draws.values().map(|it| self.count(it.base)).fold(f64::INFINITY, f64::min);
        Ok(paths.takers.iter().any(|takers| {
            let share = 2.0 * (takers.len() + 1) as f64 / paths.runs as f64;
            takers
                .iter()
                .filter_map(|it| draws.get(it))
                .any(|it| share * (self.count(it.head) - self.count(it.base)) > self.limit * usual)
        }))
    }

    /// All runs' numbers, sorted by which of the weightiest paths they take.
    fn by_path(&self, paths: &RarePaths) -> Result<Vec<Vec<usize>>, Vec<Request>> {
        let mut all = by_size(paths);
        all.truncate(4 * MOST_PATHS);
        let draws = self.draws(all.iter().map(|it| it[0]))?;
        let weight = |takers: &[usize]| {
            let draw = draws[&takers[0]];
            (self.count(draw.head) - self.count(draw.base)).abs() * takers.len() as f64
        };
        all.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        let mut groups: BTreeMap<Option<usize>, Vec<usize>> = BTreeMap::new();
        for number in 0..paths.runs {
            let path = all.iter().take(MOST_PATHS).position(|it| it.binary_search(&number).is_ok());
            groups.entry(path).or_default().push(number);
        }
        Ok(groups.into_values().collect())
    }

    fn draws(
        &self,
        numbers: impl Iterator<Item = usize>,
    ) -> Result<BTreeMap<usize, Sides<&'a Draw>>, Vec<Request>> {
        // Only the first draw of a series is ever asked for the caches' figures.
        let task = |number| Task::count(self.counter.name, number == 0);
        let numbers = std::collections::BTreeSet::from_iter(numbers);
        let of = |&number: &usize| {
            let draw = |side| self.subject.log.draw(Request { task: task(number), number, side });
            Some((number, Sides::from_fn(draw).both()?))
        };
        let missing =
            || numbers.iter().flat_map(|&it| self.subject.missing(task(it), [it])).collect();
        numbers.iter().map(of).collect::<Option<_>>().ok_or_else(missing)
    }

    fn count(&self, draw: &Draw) -> f64 {
        draw.totals.get(self.metric).unwrap_or(f64::NAN)
    }
}

fn by_size(paths: &RarePaths) -> Vec<&[usize]> {
    let mut all = Vec::from_iter(paths.takers.iter().map(Vec::as_slice));
    all.sort_by_key(|it| std::cmp::Reverse(it.len()));
    all
}
