//! What one run yields.

use std::collections::BTreeMap;

use super::{Metric, Profile};

/// The totals of one run. A metric that was not measured is absent, never zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measurement(BTreeMap<Metric, f64>);

impl Measurement {
    pub fn of_profile(profile: &Profile) -> Self {
        let total = |metric| Some((metric, profile.total(&profile.weights(metric)?) as f64));
        Self(Metric::all().filter_map(total).collect())
    }

    pub fn divided(self, count: u64) -> Self {
        Self(self.0.into_iter().map(|(metric, value)| (metric, value / count as f64)).collect())
    }

    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.0.get(&metric).copied()
    }

    pub fn set(&mut self, metric: Metric, value: impl Into<Option<f64>>) {
        if let Some(value) = value.into() {
            self.0.insert(metric, value);
        }
    }
}

/// The values of `metric` in those `runs` that have it.
pub fn series(runs: &[Measurement], metric: Metric) -> Vec<f64> {
    runs.iter().filter_map(|run| run.get(metric)).collect()
}

/// The samples taken over `repeats` runs of a benchmark.
#[derive(Clone, Debug)]
pub struct Recording {
    pub profile: Profile,
    pub period_ns: f64,
    pub repeats: u32,
}

impl Recording {
    /// A saved profile, whose samples may stand for unequal periods, as so many equal ones.
    pub fn weighted(profile: &Profile) -> Self {
        let weights =
            profile.event_weights(profile.sampled_event().0).zip(profile.weights(Metric::SAMPLES));
        let mut equal = Profile { stacks: Vec::new(), ..profile.clone() };
        let Some((periods, samples)) = weights else {
            return Self { profile: equal, period_ns: 1.0, repeats: 1 };
        };
        let period_ns =
            (profile.total(&periods) as f64 / (profile.total(&samples) as f64).max(1.0)).max(1.0);
        equal.functions.iter_mut().for_each(|function| {
            function.costs[0] = (periods.of(&function.costs) as f64 / period_ns).round() as i64
        });
        Self { profile: equal, period_ns, repeats: 1 }
    }
    /// The time in one run that `samples` stand for.
    pub fn nanoseconds(&self, samples: u64) -> f64 {
        samples as f64 * self.period_ns / f64::from(self.repeats)
    }
}
