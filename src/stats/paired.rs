//! Intervals for the change between two sides that were measured in pairs.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::{Interval, change, mean, median, sorted, standard_error, student_multiplier};

/// The fewest pairs whose extremes bound the median with this risk.
pub fn pairs_needed(risk: f64) -> usize {
    (-risk.log2()).ceil() as usize
}

/// The median change of the pairs, and the sign test's interval if there are enough of them.
///
/// It assumes nothing about the shape of the noise, which on a shared runner is anything.
pub fn median_ratio(base: &[f64], head: &[f64], risk: f64) -> (f64, Option<Interval>) {
    let logs = sorted(base.iter().zip(head).map(|(&base, &head)| change(base, head).ln_1p()));
    let interval = Binomial::new(0.5, logs.len() as u64).ok().and_then(|signs| {
        let outside =
            (0..logs.len() / 2).take_while(|&rank| signs.cdf(rank as u64) <= risk).last()?;
        Some(Interval {
            low: logs[outside].exp_m1(),
            high: logs[logs.len() - 1 - outside].exp_m1(),
        })
    });
    (median(&logs).exp_m1(), interval)
}

/// The interval for the change in mean cost, by the delta method on paired draws.
///
/// The mean of the pairs' ratios would be biased upwards whenever the cost varies.
pub fn ratio_of_means(base: &[f64], head: &[f64], risk: f64) -> Interval {
    let (base_mean, head_mean) = (mean(base), mean(head));
    let multiplier = student_multiplier(risk, base.len());
    let pairs = base.iter().zip(head);
    if base_mean == 0.0 || head_mean == 0.0 {
        let changes: Vec<f64> =
            pairs.map(|(base, head)| (head - base) / base_mean.max(1.0)).collect();
        return Interval::around(mean(&changes), multiplier * standard_error(&changes));
    }
    let residuals: Vec<f64> =
        pairs.map(|(base, head)| head / head_mean - base / base_mean).collect();
    let log =
        Interval::around((head_mean / base_mean).ln(), multiplier * standard_error(&residuals));
    Interval { low: log.low.exp_m1(), high: log.high.exp_m1() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::gaussian;

    #[test]
    fn too_few_pairs_give_no_interval() {
        assert_eq!(pairs_needed(0.005), 8);
        assert_eq!(median_ratio(&[1.0; 7], &[2.0; 7], 0.005).1, None);
        let (change, interval) = median_ratio(&[1.0; 8], &[2.0; 8], 0.005);
        assert!((change - 1.0).abs() < 1e-12 && (interval.unwrap().low - 1.0).abs() < 1e-12);
    }

    #[test]
    fn the_sign_interval_uses_the_textbook_ranks() {
        // With 20 values, ranks 6 and 15 give 95.9%.
        let head: Vec<f64> = (1..=20).map(|rank| 1.0 + f64::from(rank)).collect();
        let interval = median_ratio(&[1.0; 20], &head, 0.025).1.unwrap();
        assert_eq!((interval.low.round(), interval.high.round()), (6.0, 15.0));
    }

    #[test]
    fn the_sign_interval_covers_under_bursts() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut run = |scale: f64| {
            scale
                * (1.0 + 0.02 * gaussian(&mut random))
                * if random.f64() < 0.3 { 2.0 } else { 1.0 }
        };
        let misses = (0..2000).filter(|_| {
            let (base, head): (Vec<f64>, Vec<f64>) = (0..20).map(|_| (run(1.0), run(1.1))).unzip();
            median_ratio(&base, &head, 0.005).1.unwrap().low > 0.1
        });
        assert!(misses.count() <= 10);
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
