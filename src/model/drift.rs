//! How far a benchmark has moved since the anchor, and whose doing that is.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MetricResult;

/// Worst first.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum DriftStatus {
    /// Over the allowance, and this change adds to it.
    Regressed,
    Accepted,
    /// Over the allowance, but this change adds nothing that counts.
    Inherited,
    #[default]
    Inconclusive,
    Within,
    /// The anchor does not have the benchmark.
    New,
}

impl DriftStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Regressed => "regressed",
            Self::Accepted => "accepted",
            Self::Inherited => "inherited",
            Self::Inconclusive => "inconclusive",
            Self::Within => "within",
            Self::New => "new",
        }
    }
}

/// The change since the anchor, in the metric where it is worst.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DriftResult {
    pub status: DriftStatus,
    pub metric: String,
    /// From the anchor, as its `base`, to head.
    pub total: MetricResult,
    /// From the anchor to base.
    pub inherited: Option<f64>,
    /// From base to head.
    pub own: Option<f64>,
    /// The anchor's limit, raised by each accepted regression.
    pub allowance: f64,
    pub accepted: Vec<AcceptedRise>,
    pub reason: Option<String>,
    /// A command that looks for the commits behind it.
    pub search: Option<String>,
}

/// A regression that was accepted between the anchor and base.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AcceptedRise {
    pub since: String,
    pub commit: String,
    pub change: f64,
}

impl DriftResult {
    pub fn set_own(&mut self, own: Option<f64>) {
        self.own = own;
        let inherited = self.total.change.zip(own).map(|(total, own)| (total - own) / (1.0 + own));
        self.inherited = inherited.filter(|inherited| inherited.is_finite());
    }
}
