//! Recorded results along one line of commits: everything that any view of the history shows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

use super::number::{number, optional_number};
use super::{Caveat, Commit, FigureKind, Host, Metric, Unit};

/// The version of `history --json`. Adding a field does not change it.
pub const HISTORY_SCHEMA: u32 = 1;

#[derive(Debug, Default, Serialize)]
pub struct History {
    pub schema: u32,
    /// A commit's id is added to this to give its page on the web.
    pub commit_url: Option<String>,
    /// Those that have a record, oldest first.
    pub commits: Vec<Commit>,
    pub environments: Vec<Environment>,
    pub benchmarks: Vec<BenchmarkHistory>,
    pub caveats: Vec<Caveat>,
}

/// What a result depends on, apart from the code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    pub compilers: Vec<String>,
    pub tools: BTreeMap<String, Option<String>>,
    pub host: Host,
}

impl Environment {
    /// Each thing that `metric` depends on. A simulated count does not see the kernel or perf.
    pub fn traits(&self, metric: Metric) -> Vec<(&str, String)> {
        let (host, is_native) = (&self.host, metric.events.is_empty());
        let mut traits = vec![
            ("compiler", self.compilers.join(", ")),
            ("system", format!("{} on {}", host.os, host.arch)),
            ("CPU", host.cpu.clone().unwrap_or_default()),
            ("cores", host.cores.to_string()),
        ];
        traits.extend(is_native.then(|| ("kernel", host.kernel.clone().unwrap_or_default())));
        let unused = if is_native { "valgrind" } else { "perf" };
        let tools = self.tools.iter().filter(|(name, _)| *name != unused);
        traits.extend(tools.filter_map(|(name, version)| Some((name.as_str(), version.clone()?))));
        traits
    }
}

#[derive(Debug, Default, Serialize)]
pub struct BenchmarkHistory {
    pub name: String,
    pub metrics: BTreeMap<&'static str, Series>,
}

#[derive(Debug, Default, Serialize)]
pub struct Series {
    pub unit: Unit,
    /// Set for a figure that the benchmark reports itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub figure: Option<FigureKind>,
    /// One for each of the history's commits; null where it was not measured.
    #[serde(serialize_with = "numbers")]
    pub values: Vec<Option<f64>>,
    /// The first starts at the first value, and each other where the toolchain or host changed.
    pub stretches: Vec<Stretch>,
    /// Its steps come from change-point detection.
    pub noisy: bool,
    /// Oldest first.
    pub steps: Vec<Step>,
}

/// Values that were measured alike, from the commit at `index` up to the next stretch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Stretch {
    pub index: usize,
    /// Stretches with the same number can be compared.
    pub environment: usize,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Step {
    pub commit: String,
    /// The place of `commit` among the history's commits.
    pub index: usize,
    /// The last commit that was measured alike before it.
    pub since: String,
    /// How many first-parent commits may hold the change.
    pub suspects: usize,
    #[serde(serialize_with = "number")]
    pub before: f64,
    #[serde(serialize_with = "number")]
    pub after: f64,
    pub change: f64,
    #[serde(skip)]
    pub is_worse: bool,
    /// The benchmark's command is not the same on both commits.
    pub redefined: bool,
    /// By instructions, the largest change in the step's direction first.
    pub functions: Vec<StepFunction>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StepFunction {
    pub name: String,
    #[serde(serialize_with = "number")]
    pub delta: f64,
    /// On one commit it was not among the recorded functions, so it moved by at least `delta`.
    pub at_least: bool,
}

impl BenchmarkHistory {
    /// In the order in which reports list metrics.
    pub fn series(&self) -> impl Iterator<Item = (Metric, &Series)> {
        let figures = self.metrics.keys().filter_map(|key| Metric::figure_of_key(key));
        Metric::gated()
            .chain(figures)
            .filter_map(|metric| Some((metric, self.metrics.get(metric.key)?)))
    }
}

impl Series {
    pub fn points(&self) -> impl DoubleEndedIterator<Item = (usize, f64)> {
        self.values.iter().enumerate().filter_map(|(index, value)| Some((index, (*value)?)))
    }

    /// The earliest point that can be compared with the latest, and the latest.
    pub fn comparable_ends(&self) -> Option<[(usize, f64); 2]> {
        let latest = self.stretches.last()?.environment;
        let first = self.stretches.iter().find(|stretch| stretch.environment == latest)?.index;
        Some([(first, (*self.values.get(first)?)?), self.points().next_back()?])
    }
}

/// Whole numbers are written without a fraction.
pub fn numbers<S: Serializer>(values: &[Option<f64>], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Value(#[serde(serialize_with = "optional_number")] Option<f64>);
    serializer.collect_seq(values.iter().copied().map(Value))
}
