//! What was found out about one benchmark.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::{Caveat, DriftResult, Explanation, Metric, Sides, SmallMap, Unit};
use crate::diagnostic::Diagnostic;
use crate::stats::Interval;

/// Worst first.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Failed,
    Regressed,
    Accepted,
    Inconclusive,
    Improved,
    Unchanged,
    New,
    Removed,
}

impl Status {
    pub const ALL: [Status; 8] = [
        Self::Regressed,
        Self::Failed,
        Self::Accepted,
        Self::Inconclusive,
        Self::Improved,
        Self::Unchanged,
        Self::New,
        Self::Removed,
    ];
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Regressed => "regressed",
            Self::Accepted => "accepted",
            Self::Inconclusive => "inconclusive",
            Self::Improved => "improved",
            Self::Unchanged => "unchanged",
            Self::New => "new",
            Self::Removed => "removed",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BenchmarkResult {
    pub name: String,
    pub status: Status,
    #[serde(default)]
    pub renamed_from: Option<String>,
    /// False when nothing was measured for it.
    #[serde(default = "yes")]
    pub measured: bool,
    #[serde(default)]
    pub command: Option<String>,
    /// The work that it was given, for the history.
    #[serde(skip)]
    pub definition: Option<String>,
    /// A command that repeats this comparison.
    #[serde(default)]
    pub reproduce: Option<String>,
    /// Why the status is what it is, where the metrics do not say.
    #[serde(default)]
    pub reason: Option<String>,
    #[serde(default)]
    pub metrics: SmallMap<String, MetricResult>,
    #[serde(default)]
    pub budgets: Vec<BudgetResult>,
    /// The change since the anchor.
    #[serde(default)]
    pub drift: Option<Box<DriftResult>>,
    /// What kind of cost changed, in one sentence.
    #[serde(default)]
    pub diagnosis: Option<String>,
    #[serde(default)]
    pub explanation: Option<Box<Explanation>>,
    #[serde(default)]
    pub caveats: Vec<Caveat>,
    #[serde(default)]
    pub error: Option<Diagnostic>,
}

fn yes() -> bool {
    true
}

impl BenchmarkResult {
    pub fn metric(&self, metric: Metric) -> Option<&MetricResult> {
        self.metrics.get(metric.key)
    }

    /// The metrics that have a limit, in the order in which to blame them.
    pub fn gated(&self) -> impl Iterator<Item = (Metric, &MetricResult)> {
        let present = Metric::gated().filter_map(|metric| Some((metric, self.metric(metric)?)));
        present.filter(|(_, result)| result.limit.is_some())
    }

    /// The worst status among the gated metrics and the budgets.
    pub fn worst_gated(&self) -> Option<Status> {
        let metrics = self.gated().filter_map(|(_, result)| result.status);
        metrics.chain(self.budgets.iter().map(|budget| budget.status)).min()
    }

    /// The metric that best tells this benchmark's story.
    pub fn leading(&self) -> Option<(Metric, &MetricResult)> {
        let worst = self
            .gated()
            .filter(|(_, result)| result.status.is_some())
            .min_by_key(|(_, result)| result.status);
        worst.or_else(|| Metric::all().find_map(|metric| Some((metric, self.metric(metric)?))))
    }

    /// Its sampled functions are those of an interpreted language.
    pub fn is_interpreted(&self) -> bool {
        self.metric(Metric::TIME).is_some_and(|time| time.language.is_some())
    }

    pub fn has_moved(&self) -> bool {
        self.gated()
            .any(|(_, result)| matches!(result.status, Some(Status::Regressed | Status::Improved)))
    }

    /// Only its time is unclear, and nothing speaks of a rise: its counts and system calls are level,
    /// and the time's median is under the limit. That says more of the host than of the change.
    pub fn is_unclear_by_noise(&self) -> bool {
        let is_level = |(metric, it): (Metric, &MetricResult)| match metric {
            Metric::TIME => {
                it.status == Some(Status::Inconclusive)
                    && it.interval.is_some()
                    && it.change <= it.limit
            }
            _ => it.status == Some(Status::Unchanged),
        };
        let calls = self.metric(Metric::SYSTEM_CALLS);
        self.status == Status::Inconclusive
            && [Metric::INSTRUCTIONS, Metric::TIME]
                .iter()
                .all(|it| self.gated().any(|(own, _)| own == *it))
            && self.gated().all(is_level)
            && calls.is_none_or(|it| it.delta() <= 0.02 * it.base.unwrap_or(0.0))
            && self.budgets.iter().all(|it| it.status > Status::Inconclusive)
            && self.drift.iter().all(|it| it.status != super::DriftStatus::Inconclusive)
    }

    /// From base to head. One that needed no measuring did not change at all.
    pub fn change_in(&self, metric: Metric) -> Option<f64> {
        let is_identical = !self.measured && self.status == Status::Unchanged;
        if is_identical { Some(0.0) } else { self.metric(metric)?.change }
    }

    /// It failed, even if only after a regression was proved, or was removed without leave.
    pub fn is_an_error(&self) -> bool {
        self.status == Status::Failed
            || (matches!(self.status, Status::Removed | Status::Regressed) && self.error.is_some())
    }

    /// Whether it counts towards having compared something, in a report that has no plan.
    pub fn was_compared(&self) -> bool {
        // An inconclusive one was compared, or had its broken base excused by the config.
        !matches!(self.status, Status::Failed | Status::New | Status::Removed)
    }
}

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
    /// For a harness's benchmark: the iterations in each run. The figures are for one.
    pub iterations: Option<u64>,
    pub unit: Unit,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BudgetResult {
    pub pattern: String,
    /// The largest share allowed, from 0 to 1.
    pub budget: f64,
    pub status: Status,
    /// The matching functions' share of self time, or of instructions where nothing can sample.
    pub base: Option<f64>,
    pub head: f64,
    /// The interval for head's share that the status rests on.
    pub interval: Option<Interval>,
    pub samples: Sides<Option<SampledShare>>,
    pub runs: usize,
    pub instrument: String,
    /// Base is over the budget too, so only a real rise fails.
    pub broken_on_base: bool,
}

/// Whole numbers are written without a fraction, so that counts stay integers for typed readers.
pub(super) fn number<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if value.fract() == 0.0 && value.abs() < 9e18 {
        serializer.serialize_i64(*value as i64)
    } else {
        serializer.serialize_f64(*value)
    }
}

pub(super) fn optional_number<S: Serializer>(
    value: &Option<f64>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match value {
        Some(value) => number(value, serializer),
        None => serializer.serialize_none(),
    }
}
