//! What was found out about one benchmark.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Caveat, DriftResult, Explanation, Metric, MetricResult, SampledShare, Sides, SmallMap, Status,
};
use crate::diagnostic::Diagnostic;
use crate::stats::Interval;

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

    /// Those of `metrics` that it has, and then the figures that it reported itself.
    pub fn with_figures(
        &self,
        metrics: impl Iterator<Item = Metric>,
    ) -> impl Iterator<Item = (Metric, &MetricResult)> {
        let figures = self.metrics.iter().filter_map(|(key, _)| Metric::figure_of_key(key));
        metrics.chain(figures).filter_map(|metric| Some((metric, self.metric(metric)?)))
    }

    /// The metrics that have a limit, in the order in which to blame them.
    pub fn gated(&self) -> impl Iterator<Item = (Metric, &MetricResult)> {
        self.with_figures(Metric::gated()).filter(|(_, result)| result.limit.is_some())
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
        worst.or_else(|| self.with_figures(Metric::all()).next())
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
