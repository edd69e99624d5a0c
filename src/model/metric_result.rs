//! What was found out about one metric of a benchmark.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::number::{number, optional_number};
use super::{Better, FigureKind, Metric, Sides, Status, Unit};
use crate::stats::Interval;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MetricResult {
    #[serde(serialize_with = "optional_number")]
    pub base: Option<f64>,
    #[serde(serialize_with = "optional_number")]
    pub head: Option<f64>,
    /// As a fraction of base: 0.124 is 12.4% more.
    pub change: Option<f64>,
    /// Null when the metric is not gated or only one side was measured.
    pub status: Option<Status>,
    pub limit: Option<f64>,
    /// The smallest rise that can fail, in `unit`. It is set where only that let the change pass.
    pub floor: Option<f64>,
    /// Where the true change lies.
    pub interval: Option<Interval>,
    /// The runs of each side that the figures rest on.
    pub runs: usize,
    /// The seed of each of those runs.
    pub seeds: Vec<u32>,
    /// How far runs of one side lay apart, as a fraction of their mean.
    pub spread: Option<f64>,
    pub instrument: String,
    /// The faster tool that took the `runs`, where `instrument` took only the one whose figures these are.
    pub confirmed_by: Option<String>,
    /// The figures are means over so many seeds, for which the `runs` stand by the paths that they take.
    pub weighted_by: Option<usize>,
    /// For time: the figures are means over enough runs or calls to hold a rare cost.
    pub is_mean: bool,
    /// For a harness's benchmark: the iterations in each run. The figures are for one.
    pub iterations: Option<u64>,
    pub unit: Unit,
    /// Set for a figure that the benchmark reports itself.
    pub figure: Option<FigureKind>,
    /// Self cost by function, the largest real increase first.
    pub functions: Vec<FunctionChange>,
    /// Set where `functions` are those of an interpreted language, and not its interpreter's.
    pub language: Option<String>,
    /// The functions that are not listed.
    pub remainder: Option<Remainder>,
    /// Each timed pair, in the order of running.
    pub pairs: Vec<Sides<f64>>,
}

/// Ends the `instrument` of a metric that covers more than its benchmark's region.
pub const WHOLE_PROCESS: &str = "whole process";

impl MetricResult {
    pub fn delta(&self) -> f64 {
        self.head.unwrap_or(0.0) - self.base.unwrap_or(0.0)
    }

    pub fn better(&self) -> Better {
        self.figure.unwrap_or_default().better
    }

    /// The change, as it is held against the limit: positive for the worse.
    pub fn loss(&self) -> Option<f64> {
        self.change.map(|change| self.better().loss(change))
    }

    /// Records a `floor` if the change passed although it is over the limit.
    pub fn note_floor(&mut self, floor: f64) {
        let is_over =
            self.change.zip(self.limit).is_some_and(|(change, limit)| change > limit + 1e-9);
        self.floor =
            (is_over && self.status == Some(Status::Unchanged) && floor > 0.0).then_some(floor);
    }

    /// The function that grew most, unless that is noise or says little about the whole.
    pub fn real_increase(&self, metric: Metric) -> Option<&FunctionChange> {
        self.functions.first().filter(|top| {
            !top.noise
                && top.delta > 0.0
                && (![Metric::TIME, Metric::SAMPLES].contains(&metric)
                    || top.delta > self.delta() / 4.0)
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FunctionChange {
    pub name: String,
    #[serde(serialize_with = "number")]
    pub base: f64,
    #[serde(serialize_with = "number")]
    pub head: f64,
    #[serde(serialize_with = "number")]
    pub delta: f64,
    /// Its name on base, if that was another.
    pub was: Option<String>,
    /// Functions that were inlined into it or split out of it. `base` is adjusted for their cost.
    pub moved: Vec<String>,
    pub calls: Option<Sides<u64>>,
    pub growth: Option<Growth>,
    /// For sampled self time: the margin of `delta`, at two standard errors.
    pub error: Option<f64>,
    /// The delta is inside its error.
    pub noise: bool,
    pub samples: Option<Sides<SampledShare>>,
}

/// Why a function's cost rose.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Growth {
    MoreCalls,
    MorePerCall,
    NewlyCalled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Remainder {
    pub functions: usize,
    #[serde(serialize_with = "number")]
    pub delta: f64,
}

/// A share of the samples: q = n/N, with σ = √(q(1−q)/N).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SampledShare {
    pub n: u64,
    #[serde(rename = "N")]
    pub total: u64,
    pub q: f64,
    pub sigma: f64,
    /// The larger of σ and the error between runs.
    pub error: f64,
    /// q ± 2 errors.
    pub interval: Interval,
}
