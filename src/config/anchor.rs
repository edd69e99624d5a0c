//! The `[anchor]` table.

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{Limit, Name, Thresholds};
use crate::model::{Limits, Metric};

/// An earlier commit, and the most that a benchmark may grow since then.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, such as `{ ref = \"v*\", limit = \"5%\" }`")]
pub struct Anchor {
    /// A tag, a commit, or a pattern such as "v*" for the nearest tag that fits it.
    #[serde(rename = "ref")]
    reference: Name,
    /// The largest total rise in instructions. Default: 5%.
    limit: Option<Limit>,
    /// The largest total rise in other metrics, which are otherwise not held to the anchor.
    #[serde(default)]
    thresholds: Thresholds,
}

impl Anchor {
    pub const DEFAULT_LIMIT: f64 = 0.05;

    pub fn reference(&self) -> &str {
        &self.reference.0
    }

    /// Git allows neither character in a name.
    pub fn is_pattern(&self) -> bool {
        self.reference().contains(['*', '?'])
    }

    /// Only the metrics that are gated.
    pub fn limits(&self) -> Limits {
        let instructions = self.limit.as_ref().map_or(Some(Self::DEFAULT_LIMIT), |limit| limit.0);
        let mut limits = Limits([(Metric::INSTRUCTIONS, instructions)].into());
        limits.overlay(&self.thresholds.limits());
        limits.0.retain(|_, limit| limit.is_some());
        limits
    }
}
