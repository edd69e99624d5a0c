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
    /// The time in one run that `samples` stand for.
    pub fn nanoseconds(&self, samples: u64) -> f64 {
        samples as f64 * self.period_ns / f64::from(self.repeats)
    }
}
