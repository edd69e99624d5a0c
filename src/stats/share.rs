//! A function's share of the samples, and the error of that share.

use super::{Interval, normal_multiplier, standard_error, student_multiplier};

/// `hits` of `samples`: n of N.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Share {
    pub hits: u64,
    pub samples: u64,
}

impl Share {
    pub fn q(self) -> f64 {
        self.hits as f64 / self.samples.max(1) as f64
    }

    /// The binomial sampling error, √(q(1−q)/N).
    pub fn sigma(self) -> f64 {
        (self.q() * (1.0 - self.q()) / self.samples.max(1) as f64).sqrt()
    }

    /// q ± zσ, or Wilson's interval near 0 and 1, where σ shrinks to nothing.
    pub fn interval(self, z: f64) -> Interval {
        let (q, count) = (self.q(), self.samples as f64);
        let interval = if self.samples == 0 {
            Interval { low: 0.0, high: 1.0 }
        } else if self.hits.min(self.samples.saturating_sub(self.hits)) < 5 {
            let weight = z * z / count;
            let half_width = z * (self.sigma().powi(2) + weight / (4.0 * count)).sqrt();
            Interval::around((q + weight / 2.0) / (1.0 + weight), half_width / (1.0 + weight))
        } else {
            Interval::around(q, z * self.sigma())
        };
        Interval { low: interval.low.max(0.0), high: interval.high.min(1.0) }
    }
}

/// One share seen in several runs. Runs differ by more than sampling alone explains, so the
/// binomial error is only a floor.
#[derive(Clone, Copy, Debug)]
pub struct PooledShare {
    pub total: Share,
    pub between_runs: f64,
    pub runs: usize,
}

impl PooledShare {
    pub fn of(runs: &[Share]) -> Self {
        let total = Share {
            hits: runs.iter().map(|run| run.hits).sum(),
            samples: runs.iter().map(|run| run.samples).sum(),
        };
        // Residuals of the ratio estimator, so that a run with few samples has little say.
        let typical = (total.samples as f64 / runs.len().max(1) as f64).max(1.0);
        let residual = |run: &Share| (run.hits as f64 - total.q() * run.samples as f64) / typical;
        let residuals: Vec<f64> = runs.iter().map(residual).collect();
        Self { total, between_runs: standard_error(&residuals), runs: runs.len() }
    }

    /// The larger of the binomial and the between-run error.
    pub fn error(&self) -> f64 {
        self.total.sigma().max(self.between_runs)
    }

    /// The interval that reports show: q ± 2 errors.
    pub fn shown(&self) -> Interval {
        self.widest(2.0, 2.0)
    }

    /// The interval that a verdict rests on.
    pub fn interval(&self, risk: f64) -> Interval {
        self.widest(normal_multiplier(risk), student_multiplier(risk, self.runs))
    }

    fn widest(&self, z: f64, t: f64) -> Interval {
        let binomial = self.total.interval(z);
        let observed = Interval::around(self.total.q(), t * self.between_runs);
        Interval {
            low: binomial.low.min(observed.low).max(0.0),
            high: binomial.high.max(observed.high).min(1.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::gaussian;

    fn sample(random: &mut fastrand::Rng, q: f64, samples: u64) -> Share {
        Share { hits: (0..samples).filter(|_| random.f64() < q).count() as u64, samples }
    }

    #[test]
    fn forty_of_four_hundred() {
        let share = Share { hits: 40, samples: 400 };
        let interval = share.interval(2.0);
        assert!((share.q() - 0.10).abs() < 1e-12 && (share.sigma() - 0.015).abs() < 1e-12);
        assert!((interval.low - 0.07).abs() < 1e-12 && (interval.high - 0.13).abs() < 1e-12);
    }

    #[test]
    fn no_hits_is_not_certainty() {
        let interval = Share { hits: 0, samples: 100 }.interval(2.0);
        assert!(interval.low < 1e-12 && (interval.high - 4.0 / 104.0).abs() < 1e-12);
    }

    #[test]
    fn two_sigma_covers_about_95_percent() {
        let mut random = fastrand::Rng::with_seed(3);
        for q in [0.005, 0.1, 0.5] {
            let covered = (0..1000)
                .map(|_| sample(&mut random, q, 400).interval(2.0))
                .filter(|interval| interval.low <= q && q <= interval.high)
                .count();
            assert!(covered >= 925, "q = {q}: {covered} of 1000");
        }
    }

    #[test]
    fn pooling_covers_when_runs_differ_and_sigma_alone_does_not() {
        let mut random = fastrand::Rng::with_seed(4);
        let (mut pooled, mut binomial) = (0, 0);
        for _ in 0..500 {
            let runs: Vec<Share> = (0..6)
                .map(|_| {
                    let q = 0.3 + 0.05 * gaussian(&mut random);
                    sample(&mut random, q, 400)
                })
                .collect();
            let share = PooledShare::of(&runs);
            let covers =
                |interval: Interval| u32::from(interval.low <= 0.3 && 0.3 <= interval.high);
            pooled += covers(share.interval(0.005));
            binomial += covers(share.total.interval(normal_multiplier(0.005)));
        }
        assert!(pooled >= 490 && binomial < 400, "{pooled} and {binomial} of 500");
    }
}
