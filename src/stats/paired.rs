//! Intervals for the change between two sides that were measured in pairs.

use statrs::function::beta::{beta_reg, ln_beta};

use super::{Interval, change, mean, median, sorted, standard_error, student_multiplier};

/// The only numbers of runs at which Student's interval is looked at. Unlike the sequential test, it
/// would find a false alarm sooner or later if it were looked at after every run.
pub const LOOKS: [usize; 4] = [8, 16, 32, 64];

/// The logarithm of what a bettor has made of 1, who bets against a fair coin and has seen it fall
/// `with` times the bettor's way and `against` times the other. The stakes follow Jeffreys' prior.
fn log_winnings(with: usize, against: usize) -> f64 {
    let (with, against) = (with as f64 + 0.5, against as f64 + 0.5);
    let favoured = beta_reg(against, with, 0.5);
    (with + against) * std::f64::consts::LN_2 + ln_beta(with, against) - ln_beta(0.5, 0.5)
        + favoured.ln()
}

/// The sequential sign test's interval for the median of `values`, if there are enough of them.
///
/// Each value falls on either side of the true median like a fair coin, whatever the noise is. By
/// Ville's inequality, the bettor ever makes 1/`risk` with a chance of `risk` at most. So the interval
/// may be looked at after every value.
pub fn median_interval(values: &[f64], risk: f64) -> Option<Interval> {
    let (values, count) = (sorted(values.iter().copied()), values.len());
    let is_rejected = |&outside: &usize| log_winnings(count - outside, outside) >= -risk.ln();
    let outside = (0..count / 2).take_while(is_rejected).last()?;
    Some(Interval { low: values[outside], high: values[count - 1 - outside] })
}

/// Each pair's change.
pub fn changes(base: &[f64], head: &[f64]) -> Vec<f64> {
    base.iter().zip(head).map(|(&base, &head)| change(base, head)).collect()
}

/// Taken among logarithms, so that it does not matter which side is called base.
pub fn median_change(base: &[f64], head: &[f64]) -> f64 {
    median(&Vec::from_iter(changes(base, head).into_iter().map(f64::ln_1p))).exp_m1()
}

/// Student's.
pub fn mean_interval(values: &[f64], risk: f64) -> Interval {
    Interval::around(mean(values), student_multiplier(risk, values.len()) * standard_error(values))
}

/// The interval for the change in mean cost, by the delta method on paired draws.
///
/// The mean of the pairs' ratios would be biased upwards whenever the cost varies.
pub fn ratio_of_means(base: &[f64], head: &[f64], risk: f64) -> Interval {
    let (base_mean, head_mean) = (mean(base), mean(head));
    let pairs = base.iter().zip(head);
    if base_mean == 0.0 || head_mean == 0.0 {
        let changes: Vec<f64> =
            pairs.map(|(base, head)| (head - base) / base_mean.max(1.0)).collect();
        return mean_interval(&changes, risk);
    }
    let residuals: Vec<f64> =
        pairs.map(|(base, head)| head / head_mean - base / base_mean).collect();
    let log = Interval::around(
        (head_mean / base_mean).ln(),
        student_multiplier(risk, base.len()) * standard_error(&residuals),
    );
    Interval { low: log.low.exp_m1(), high: log.high.exp_m1() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::gaussian;

    #[test]
    fn more_values_leave_out_more_outliers() {
        let outside = |count: u32, risk| {
            median_interval(&Vec::from_iter((0..count).map(f64::from)), risk).map(|it| it.low)
        };
        assert_eq!(
            [6, 7, 11, 12, 16].map(|count| outside(count, 0.02)),
            [None, Some(0.0), Some(0.0), Some(1.0), Some(2.0)]
        );
        assert_eq!([9, 10].map(|count| outside(count, 0.01 / 3.0)), [None, Some(0.0)]);
    }

    #[test]
    fn a_look_after_every_pair_keeps_to_the_risk_under_bursts() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut run = |scale: f64| {
            scale
                * (1.0 + 0.02 * gaussian(&mut random))
                * if random.f64() < 0.3 { 2.0 } else { 1.0 }
        };
        let misses = (0..2000).filter(|_| {
            let (base, head): (Vec<f64>, Vec<f64>) = (0..60).map(|_| (run(1.0), run(1.1))).unzip();
            let changes = changes(&base, &head);
            (1..=60).any(|count| {
                median_interval(&changes[..count], 0.02).is_some_and(|it| it.low > 0.1)
            })
        });
        assert!((10..=40).contains(&misses.count()));
    }

    #[test]
    fn a_cost_that_the_seed_decides_is_not_a_change() {
        let mut random = fastrand::Rng::with_seed(2);
        let alarms = (0..4000).filter(|_| {
            let (base, head): (Vec<f64>, Vec<f64>) =
                (0..8).map(|_| (f64::from(random.u8(1..25)), f64::from(random.u8(1..25)))).unzip();
            ratio_of_means(&base, &head, 0.001).low > 0.02
        });
        assert!(alarms.count() <= 8);
    }

    #[test]
    fn a_rise_from_zero_is_finite() {
        assert_eq!(ratio_of_means(&[0.0; 8], &[5.0; 8], 0.001), Interval { low: 5.0, high: 5.0 });
    }
}
