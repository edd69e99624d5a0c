//! Judges simulated counts. They repeat exactly for one seed, but one seed is only one draw.
//!
//! Two screening draws can clear a benchmark, fresh ones confirm a steady rise, and a noisy count
//! is looked at only after fixed numbers of draws. The screen assumes that counts which agree twice
//! hold still. If half of all seeds cost 10% more, a smaller rise hides from it one time in
//! sixteen.

use std::ops::Range;

use super::rule::{rounded, status_of};
use crate::model::{
    Measurement, Metric, MetricResult, SCREENING_DRAWS as SCREENING, Sides, Status, series,
};
use crate::stats::{self, Interval, LOOKS};

/// The draws a side, with the screen's, that confirm a rise in counts which hold still.
///
/// This assumes that a side's count has at most a few levels, and that the seed does not set the sides
/// against each other. Base then stays low and head high by chance in a quarter of the draws at most.
/// That gets half of the `risk`, and the later looks the other half.
pub fn steady_draws(risk: f64) -> usize {
    ((2.0 / risk).log(4.0).ceil() as usize).max(SCREENING + 3)
}

/// Draws up to here are taken whatever they cost, so that there is an interval to report.
pub fn always_affordable(risk: f64) -> usize {
    (SCREENING + LOOKS[0]).max(steady_draws(risk) + 1)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assessment {
    pub status: Status,
    pub interval: Option<Interval>,
    /// The draws that the status rests on.
    pub draws: Range<usize>,
    /// The number of draws, in all, that would allow the next look.
    pub wanted: Option<usize>,
}

/// The larger of the two sides' relative ranges.
pub fn spread(runs: Sides<&[Measurement]>, metric: Metric) -> f64 {
    let spreads = runs.map(|runs| stats::relative_range(&series(runs, metric)));
    spreads.base.max(spreads.head)
}

/// Counts hold still when they move by less than a tenth of the limit.
pub fn is_steady(spread: f64, limit: f64) -> bool {
    spread <= limit / 10.0
}

/// Beside a rise that every draw shows, a spread of a twentieth of it is no noise either.
pub fn is_steady_beside_rise(runs: Sides<&[Measurement]>, metric: Metric, limit: f64) -> bool {
    let rise = changes(&runs.map(|runs| series(runs, metric))).low - limit;
    is_steady(spread(runs, metric), limit.max(rise / 2.0))
}

fn changes(values: &Sides<Vec<f64>>) -> Interval {
    Interval::spanning(stats::changes(&values.base, &values.head))
}

/// The first decisive look, or the last one and what it would take to look again.
pub fn assess(runs: Sides<&[Measurement]>, metric: Metric, limit: f64, risk: f64) -> Assessment {
    let screened = screen(runs.map(|runs| &runs[..SCREENING]), metric, limit);
    if screened.status != Status::Inconclusive {
        return screened;
    }
    // The screening draws raised the suspicion, so they are no part of the estimate. They still
    // count as evidence that the benchmark varies. Some draws lack the detail that this metric needs.
    let fresh = Vec::from_iter(
        (SCREENING..runs.head.len()).filter(|&it| runs.head[it].get(metric).is_some()),
    );
    let confirming = steady_draws(risk) - screened.draws.len();
    let early = fresh[..fresh.len().min(confirming)].last().map_or(SCREENING, |last| last + 1);
    let is_steady = is_steady_beside_rise(runs.map(|runs| &runs[..early]), metric, limit);
    let mut assessment = screened;
    let by_range = is_steady.then_some((confirming, true));
    for (count, is_by_range) in by_range.into_iter().chain(LOOKS.map(|count| (count, false))) {
        let Some(last) = fresh.get(count - 1) else {
            return Assessment {
                wanted: Some(runs.head.len() + count - fresh.len()),
                ..assessment
            };
        };
        let draws = fresh[0]..last + 1;
        let values = runs.map(|runs| series(&runs[draws.clone()], metric));
        let student = |risk| stats::ratio_of_means(&values.base, &values.head, risk);
        let interval = match is_by_range {
            // Student's allows for noise that is smooth, and the range for noise that has levels.
            true => Interval::spanning(
                [student(risk / 2.0), changes(&values)]
                    .into_iter()
                    .flat_map(|it| [it.low, it.high]),
            ),
            false => student(risk / 2.0 / LOOKS.len() as f64),
        };
        let status = status_of(interval, limit);
        assessment = Assessment { status, interval: Some(interval), draws, wanted: None };
        if assessment.status != Status::Inconclusive {
            break;
        }
    }
    assessment
}

/// For screening draws that are known to show no change.
pub fn level(runs: Sides<&[Measurement]>, metric: Metric) -> Assessment {
    let values = runs.map(|runs| series(&runs[..runs.len().min(SCREENING)], metric));
    let interval = (values.head.len() > 1).then(|| changes(&values));
    Assessment { status: Status::Unchanged, interval, draws: 0..values.head.len(), wanted: None }
}

/// For a metric that only the first draw has, where it can raise no alarm.
pub fn at_face_value(runs: Sides<&[Measurement]>, metric: Metric, limit: f64) -> Assessment {
    let seen = changes(&runs.map(|runs| series(&runs[..1], metric)));
    Assessment { status: status_of(seen, limit), interval: None, draws: 0..1, wanted: None }
}

/// Clears a benchmark only if no effect over the limit could hide in what the draws show.
fn screen(runs: Sides<&[Measurement]>, metric: Metric, limit: f64) -> Assessment {
    let values = runs.map(|runs| series(runs, metric));
    let seen = changes(&values);
    // The second draw counts instructions alone. Their spread stands in, with room for the caches.
    let is_single = values.head.len() < SCREENING;
    let witness = if is_single { Metric::INSTRUCTIONS } else { metric };
    let (spread, paired) =
        (spread(runs, witness), changes(&runs.map(|runs| series(runs, witness))));
    // Noise that moves both sides alike, to a thousandth, is no noise in their ratio.
    let noise =
        if paired.high - paired.low <= spread / 1000.0 { paired.high - paired.low } else { spread };
    // Two draws say little about the true spread, so the margins are wide.
    let margin = noise * if is_steady(noise, limit) { 4.0 } else { 30.0 };
    let interval = Interval { low: (seen.low - margin).max(-1.0), high: seen.high + margin };
    let room = if is_single { limit / 2.0 } else { 0.0 };
    let status = match status_of(interval, limit) {
        cleared @ (Status::Improved | Status::Unchanged) if interval.high + room <= limit => {
            cleared
        }
        _ => Status::Inconclusive,
    };
    let interval = (status != Status::Inconclusive && !is_single).then_some(interval);
    Assessment { status, interval, draws: 0..values.head.len(), wanted: None }
}

/// The means of `draws`, without a verdict. A side that was not run has no draws.
pub fn summarise(
    runs: Sides<&[Measurement]>,
    metric: Metric,
    draws: Range<usize>,
    instrument: &str,
) -> Option<MetricResult> {
    let values = runs.map(|runs| series(runs.get(draws.clone()).unwrap_or_default(), metric));
    let means = values.map(|values| (!values.is_empty()).then(|| rounded(stats::mean(values))));
    means.head?;
    Some(MetricResult {
        base: means.base,
        head: means.head,
        change: means.both().map(|means| stats::change(means.base, means.head)),
        runs: values.head.len(),
        spread: (series(runs.head, metric).len() > 1).then(|| spread(runs, metric)),
        instrument: instrument.into(),
        unit: metric.unit,
        ..MetricResult::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::gaussian;

    /// Draws as the pipeline would, until the assessment wants no more.
    fn settle(mut draw: impl FnMut() -> (f64, f64)) -> Assessment {
        let mut runs: Sides<Vec<Measurement>> = Sides::default();
        let mut wanted = SCREENING;
        loop {
            while runs.head.len() < wanted {
                let (base, head) = draw();
                for (runs, value) in [(&mut runs.base, base), (&mut runs.head, head)] {
                    runs.push(Measurement::default());
                    runs.last_mut().unwrap().set(Metric::INSTRUCTIONS, value);
                }
            }
            let assessment =
                assess(runs.map(Vec::as_slice), Metric::INSTRUCTIONS, 0.02, 0.01 / 3.0);
            let Some(more) = assessment.wanted else { return assessment };
            wanted = more;
        }
    }

    fn statuses(trials: usize, spread: f64, effect: f64) -> Vec<Status> {
        let mut random = fastrand::Rng::with_seed(5);
        let mut draw = || {
            (
                1e6 * (1.0 + spread * gaussian(&mut random)),
                1e6 * (1.0 + effect + spread * gaussian(&mut random)),
            )
        };
        (0..trials).map(|_| settle(&mut draw).status).collect()
    }

    #[test]
    fn steady_counts_are_cleared_in_two_draws_and_failed_on_three_fresh_ones() {
        let outcome = |head| {
            let assessment = settle(|| (1000.0, head));
            (assessment.status, assessment.draws)
        };
        assert_eq!(outcome(1010.0), (Status::Unchanged, 0..2));
        assert_eq!(outcome(900.0), (Status::Improved, 0..2));
        assert_eq!(outcome(1020.0).0, Status::Unchanged);
        assert_eq!(outcome(1021.0), (Status::Regressed, 2..5));
    }

    #[test]
    fn more_claims_take_more_draws_to_confirm() {
        assert_eq!([3.0, 90.0, 3000.0].map(|claims| steady_draws(0.01 / claims)), [5, 8, 10]);
    }

    #[test]
    fn draws_that_lack_a_metric_are_made_up_for() {
        let draw = |cycles: Option<f64>| {
            Measurement::from_iter(
                cycles
                    .map(|it| (Metric::CYCLES, it))
                    .into_iter()
                    .chain([(Metric::INSTRUCTIONS, 9.0)]),
            )
        };
        let side = |cycles: f64| {
            [
                Some(cycles),
                None,
                None,
                None,
                None,
                Some(cycles),
                Some(cycles),
                Some(cycles),
                Some(cycles),
            ]
            .map(draw)
        };
        let runs = Sides { base: side(100.0), head: side(200.0) };
        let after = |count: usize| assess(runs.map(|it| &it[..count]), Metric::CYCLES, 0.1, 0.01);
        assert_eq!(after(5).wanted, Some(9));
        assert_eq!((after(9).status, after(9).draws), (Status::Regressed, 5..9));
    }

    #[test]
    fn a_rise_that_dwarfs_the_spread_needs_no_more_draws() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut noisy = |cost: f64| cost * (1.0 + 0.02 * random.f64());
        let assessment = settle(|| (noisy(1000.0), noisy(4000.0)));
        assert_eq!((assessment.status, assessment.draws), (Status::Regressed, 2..5));
        assert_eq!(settle(|| (noisy(1000.0), noisy(1100.0))).draws, 2..10);
    }

    #[test]
    fn one_unlucky_draw_does_not_fail_and_one_lucky_draw_does_not_pass() {
        let mut unlucky = [1500.0].into_iter().chain(std::iter::repeat(1000.0));
        assert_eq!(settle(|| (1000.0, unlucky.next().unwrap())).status, Status::Unchanged);
        let mut lucky = [1000.0].into_iter().chain(std::iter::repeat(1100.0));
        assert_eq!(settle(|| (1000.0, lucky.next().unwrap())).status, Status::Regressed);
    }

    #[test]
    fn three_percent_is_caught_under_small_noise_and_never_cleared_under_large() {
        assert!(statuses(500, 0.003, 0.03).iter().all(|status| *status == Status::Regressed));
        for spread in [0.01, 0.05, 0.2] {
            let cleared = statuses(500, spread, 0.03)
                .into_iter()
                .filter(|status| *status > Status::Inconclusive)
                .count();
            assert!(cleared <= 3, "{cleared} of 500 at {spread}");
        }
    }

    #[test]
    fn neutral_changes_stay_inside_the_false_alarm_rate() {
        let mut random = fastrand::Rng::with_seed(6);
        for outcomes in [2, 3, 24] {
            let mut cost = || 1000.0 * f64::from(random.u8(1..=outcomes));
            let alarms = (0..1500)
                .filter(|_| settle(|| (cost(), cost())).status == Status::Regressed)
                .count();
            assert!(alarms <= 5, "{alarms} of 1500 with {outcomes} outcomes");
        }
    }
}
