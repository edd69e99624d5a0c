//! Where a series changed, and in which functions. Only values measured alike are compared.

use std::collections::BTreeMap;

use super::records::Details;
use crate::model::{Metric, Series, StepFunction};
use crate::stats::change_points::{change_points, scatter};
use crate::stats::{self, median};

/// The smallest step in a simulated count, and in what native runs measure.
const SMALLEST_COUNTED: f64 = 0.005;
const SMALLEST_NATIVE: f64 = 0.05;
const NAMED_FUNCTIONS: usize = 3;

/// A change of level between two of the history's commits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Jump {
    pub from: usize,
    pub to: usize,
    pub before: f64,
    pub after: f64,
}

impl Jump {
    pub fn change(&self) -> f64 {
        stats::change(self.before, self.after)
    }

    fn could_be(&self, other: &Self) -> bool {
        self.from < other.to && other.from < self.to && self.change() * other.change() > 0.0
    }
}

/// The jumps, oldest first, and whether the series is noisy.
pub fn find(series: &Series, metric: Metric, smallest: Option<f64>) -> (Vec<Jump>, bool) {
    let is_native = metric.events.is_empty() && !series.figure.is_some_and(|it| it.exact);
    let smallest = smallest.unwrap_or(if is_native { SMALLEST_NATIVE } else { SMALLEST_COUNTED });
    let (mut jumps, mut is_noisy) = (Vec::new(), false);
    for (places, values) in by_environment(series).into_values() {
        // A figure's unit may be so large that adding one to it would hide every change.
        let one = values.iter().copied().filter(|&it| it > 0.0).fold(1e3, f64::min) / 1e3;
        let one = if metric.is_figure() { one } else { 1.0 };
        let logs: Vec<f64> = values.iter().map(|value| (value / one).ln_1p()).collect();
        // A count is noisy too if, say, it depends on the order of a hash table.
        let starts = if is_native || 6.0 * scatter(&logs) > smallest {
            is_noisy = true;
            change_points(&logs)
        } else {
            (1..values.len()).collect()
        };
        let edges = [&[0], &starts[..], &[values.len()]].concat();
        let level = |edges: &[usize]| match &values[edges[0]..edges[1]] {
            [only] => *only,
            many => median(many),
        };
        let levels: Vec<f64> = edges.windows(2).map(level).collect();
        let found = starts.iter().zip(levels.windows(2)).map(|(&start, levels)| Jump {
            from: places[start - 1],
            to: places[start],
            before: levels[0],
            after: levels[1],
        });
        jumps.extend(
            found.filter(|jump| jump.before != jump.after && jump.change().abs() >= smallest),
        );
    }
    (narrowest(jumps), is_noisy)
}

/// The places and values of each environment. Runners often take turns, so these may interleave.
fn by_environment(series: &Series) -> BTreeMap<usize, (Vec<usize>, Vec<f64>)> {
    let mut lanes: BTreeMap<usize, (Vec<usize>, Vec<f64>)> = BTreeMap::new();
    let ends = series.stretches.iter().skip(1).map(|next| next.index).chain([series.values.len()]);
    for (stretch, end) in series.stretches.iter().zip(ends) {
        let points = (stretch.index..end).filter_map(|place| Some((place, series.values[place]?)));
        lanes.entry(stretch.environment).or_default().extend(points);
    }
    lanes
}

/// Two environments that take turns both see one change. The one that saw it closer is kept.
fn narrowest(mut jumps: Vec<Jump>) -> Vec<Jump> {
    jumps.sort_by_key(|jump| (jump.to - jump.from, jump.to));
    let mut kept: Vec<Jump> = Vec::new();
    for jump in jumps {
        if jump.to - jump.from == 1 || !kept.iter().any(|other| other.could_be(&jump)) {
            kept.push(jump);
        }
    }
    kept.sort_by_key(|jump| jump.to);
    kept
}

/// The functions whose instructions moved most in the direction of `change`.
pub fn functions(before: &Details, after: &Details, change: f64) -> Vec<StepFunction> {
    let (larger, smaller) = if change > 0.0 { (after, before) } else { (before, after) };
    if smaller.functions.is_empty() {
        return Vec::new();
    }
    let costs = || smaller.functions.iter().map(|(_, cost)| *cost);
    // A function that was not recorded cost no more than the least of those that were.
    let unlisted = if smaller.others == 0 { 0.0 } else { costs().fold(f64::INFINITY, f64::min) };
    let moved = |(name, cost): &(String, f64)| {
        let other = smaller.functions.iter().find(|(other, _)| other == name);
        let size = cost - other.map_or(unlisted, |(_, cost)| *cost);
        // A few stray instructions do not explain a step, least of all one in time.
        (size > 0.0 && size >= costs().sum::<f64>() * change.abs() / 20.0).then(|| StepFunction {
            name: name.clone(),
            delta: size.copysign(change),
            at_least: other.is_none() && smaller.others > 0,
        })
    };
    let mut rows: Vec<StepFunction> = larger.functions.iter().filter_map(moved).collect();
    rows.sort_by(|a, b| b.delta.abs().total_cmp(&a.delta.abs()));
    rows.truncate(NAMED_FUNCTIONS);
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Stretch;

    fn jumps(points: &[(usize, f64)]) -> Vec<(usize, usize)> {
        let stretch = |(index, &(environment, _))| Stretch { index, environment };
        let series = Series {
            values: points.iter().map(|&(_, value)| Some(value)).collect(),
            stretches: points.iter().enumerate().map(stretch).collect(),
            ..Series::default()
        };
        let (found, _) = find(&series, Metric::INSTRUCTIONS, None);
        found.iter().map(|jump| (jump.from, jump.to)).collect()
    }

    #[test]
    fn hosts_that_take_turns_make_no_step_and_hide_none() {
        assert_eq!(jumps(&[(0, 100.0), (1, 150.0), (0, 100.0), (1, 150.0)]), []);
        let slower_from_3 = [(0, 100.0), (1, 150.0), (0, 100.0), (0, 110.0), (1, 165.0)];
        assert_eq!(jumps(&slower_from_3), [(2, 3)]);
        assert_eq!(jumps(&[(0, 100.0), (1, 165.0), (0, 110.0)]), [(0, 2)]);
    }

    #[test]
    fn a_count_that_scatters_is_treated_as_noisy() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut value = |level: f64| (0, level * (1.0 + 0.01 * stats::gaussian(&mut random)));
        let points: Vec<_> = (0..80).map(|at| value(if at < 50 { 1e6 } else { 1.1e6 })).collect();
        assert_eq!(jumps(&points), [(49, 50)]);
    }

    #[test]
    fn an_unrecorded_function_is_not_taken_to_cost_nothing() {
        let details = |functions: &[(&str, f64)]| Details {
            definition: None,
            command: None,
            functions: functions.iter().map(|&(name, cost)| (name.into(), cost)).collect(),
            others: 9,
        };
        let before = details(&[("main", 900.0), ("scan", 50.0)]);
        let rows = functions(&before, &details(&[("main", 900.0), ("log", 150.0)]), 0.1);
        assert_eq!((&*rows[0].name, rows[0].delta, rows[0].at_least), ("log", 100.0, true));
        assert_eq!(rows.len(), 1);
    }
}
