//! What one run yields.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Metric, Profile};

/// The totals of one run. A metric that was not measured is absent, never zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(String, f64)>", into = "Vec<(String, f64)>")]
pub struct Measurement(BTreeMap<&'static str, f64>);

impl From<Vec<(String, f64)>> for Measurement {
    fn from(values: Vec<(String, f64)>) -> Self {
        values.iter().filter_map(|(key, value)| Some((Metric::named(key)?, *value))).collect()
    }
}

impl From<Measurement> for Vec<(String, f64)> {
    fn from(measurement: Measurement) -> Self {
        measurement.0.into_iter().map(|(key, value)| (key.into(), value)).collect()
    }
}

impl FromIterator<(Metric, f64)> for Measurement {
    fn from_iter<I: IntoIterator<Item = (Metric, f64)>>(values: I) -> Self {
        Self(values.into_iter().map(|(metric, value)| (metric.key, value)).collect())
    }
}

impl Measurement {
    pub fn of_profile(profile: &Profile) -> Self {
        let total = |metric| Some((metric, profile.total(&profile.weights(metric)?) as f64));
        Metric::all().filter_map(total).collect()
    }

    pub fn divided(self, count: u64) -> Self {
        Self(self.0.into_iter().map(|(metric, value)| (metric, value / count as f64)).collect())
    }

    pub fn times(self, factor: f64) -> Self {
        Self(self.0.into_iter().map(|(metric, value)| (metric, value * factor)).collect())
    }

    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.0.get(metric.key).copied()
    }

    /// Those that the benchmark reported itself.
    pub fn figures(&self) -> impl Iterator<Item = Metric> {
        self.0.keys().filter_map(|key| Metric::figure_of_key(key))
    }

    pub fn set(&mut self, metric: Metric, value: impl Into<Option<f64>>) {
        if let Some(value) = value.into() {
            self.0.insert(metric.key, value);
        }
    }
}

/// The values of `metric` in those `runs` that have it.
pub fn series(runs: &[Measurement], metric: Metric) -> Vec<f64> {
    runs.iter().filter_map(|run| run.get(metric)).collect()
}

/// The iterations of a harness's routine that were measured together.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub iterations: u64,
    /// Inside the measured routine.
    pub nanoseconds: f64,
    /// With the set-up that each iteration has.
    pub whole_nanoseconds: f64,
    pub routine: Routine,
}

/// What a harness's routine asks for, and what it was seen to do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Routine {
    /// In one process. It may use up its input.
    pub most_iterations: Option<u64>,
    pub timer: Timekeeper,
    /// It returns work for its caller to run, such as a coroutine, and nothing does.
    pub defers_work: bool,
    /// In a shorter batch, the set-up that its timer covers would be much of the time.
    pub fewest_iterations: u64,
    /// It was written to be called once in a process, so later calls may find their work done.
    pub counts_first_call: bool,
    /// It reports figures of its own.
    pub has_figures: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Timekeeper {
    #[default]
    Harness,
    /// The routine times itself, and all that it does.
    OwnForAll,
    /// It leaves some of what it does out of that.
    OwnForPart,
}

impl Batch {
    pub fn per_iteration(&self) -> f64 {
        self.nanoseconds / self.iterations as f64
    }
}

/// One side's part of a round: the nanoseconds of an iteration in each of its batches.
#[derive(Clone, Debug, Default)]
pub struct Round {
    pub short: Vec<f64>,
    pub medium: Option<f64>,
}

/// The project's own machine code that one run went through.
#[derive(Clone, Copy, Debug)]
pub struct ExecutedCode {
    /// A digest of its instructions and their counts, without any address.
    pub content: u64,
    /// A digest of their addresses.
    pub places: u64,
    /// The count of those instructions, and of all others.
    pub own: f64,
    pub elsewhere: f64,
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
