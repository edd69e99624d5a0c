//! How a benchmark, a metric or a budget came out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
