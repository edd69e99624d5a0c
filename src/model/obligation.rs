//! What a run claims, and how each claim ended. The JSON report calls them obligations.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Metric, Status};

/// One thing that a pass says is so.
#[derive(Clone, Debug, PartialEq)]
pub enum Claim {
    /// From base to head. If it `is_own`, it was written for this benchmark, so it must be measured.
    Limit { metric: Metric, limit: f64, is_own: bool },
    /// From the anchor to head. `search` is a command that looks for the commits behind a rise.
    Drift { metric: Metric, limit: f64, is_default: bool, search: String },
    /// The largest share of self time for the functions that a glob matches.
    Budget { pattern: String, share: f64 },
    /// A benchmark ran what the change edits in this file.
    Covered { file: String },
    /// The benchmark works, where no limit speaks for it.
    Runs,
}

impl Claim {
    pub fn metric(&self) -> Option<Metric> {
        match self {
            Self::Limit { metric, .. } | Self::Drift { metric, .. } => Some(*metric),
            Self::Budget { .. } | Self::Covered { .. } | Self::Runs => None,
        }
    }

    pub fn limit(&self) -> Option<f64> {
        match self {
            Self::Limit { limit, .. } | Self::Drift { limit, .. } => Some(*limit),
            Self::Budget { share, .. } => Some(*share),
            Self::Covered { .. } | Self::Runs => None,
        }
    }

    pub fn budget(&self) -> Option<&String> {
        if let Self::Budget { pattern, .. } = self { Some(pattern) } else { None }
    }

    pub fn is_drift(&self) -> bool {
        matches!(self, Self::Drift { .. })
    }

    pub fn ended(&self, benchmark: &str, end: End) -> ObligationResult {
        ObligationResult {
            benchmark: benchmark.into(),
            metric: self.metric().map(|metric| metric.key.into()),
            budget: self.budget().cloned(),
            file: if let Self::Covered { file } = self { Some(file.clone()) } else { None },
            limit: self.limit(),
            since_anchor: self.is_drift(),
            end,
        }
    }
}

/// A claim and its end. With no metric, budget or file, it is about the whole benchmark.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ObligationResult {
    /// For an undriven target, the target's name. Empty for a file.
    pub benchmark: String,
    pub metric: Option<String>,
    pub budget: Option<String>,
    /// A changed file that `must_cover` holds.
    #[serde(default)]
    pub file: Option<String>,
    pub limit: Option<f64>,
    /// The limit is on the change since the anchor.
    #[serde(default)]
    pub since_anchor: bool,
    #[serde(flatten)]
    pub end: End,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "end", rename_all = "snake_case")]
pub enum End {
    /// It was measured until nothing more was needed, or a budget was spent.
    Judged {
        status: Status,
    },
    /// The skip rule of this name holds a proof that the sides are the same.
    Proved {
        proof: String,
    },
    Excused {
        reason: Excuse,
    },
    Unmet {
        reason: Lack,
    },
}

impl End {
    pub fn is_unmet(&self) -> bool {
        matches!(self, Self::Unmet { .. })
    }

    pub fn excuse(&self) -> Option<Excuse> {
        if let Self::Excused { reason } = self { Some(*reason) } else { None }
    }

    pub fn lack(&self) -> Option<Lack> {
        if let Self::Unmet { reason } = self { Some(*reason) } else { None }
    }

    /// Something was found out about the change.
    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Judged { .. } | Self::Proved { .. })
    }
}

impl From<Status> for End {
    fn from(status: Status) -> Self {
        Self::Judged { status }
    }
}

impl From<Excuse> for End {
    fn from(reason: Excuse) -> Self {
        Self::Excused { reason }
    }
}

impl From<Lack> for End {
    fn from(reason: Lack) -> Self {
        Self::Unmet { reason }
    }
}

/// The only reasons for which an obligation passes without having been judged or proved.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Excuse {
    NotGated,
    Skipped,
    Accepted,
    BrokenBase,
    Removed,
    New,
    UndrivenTarget,
    NoAnchor,
    /// A project-wide limit that this kind of benchmark cannot have.
    NotMeasurable,
    OtherShard,
}

/// Why an obligation is unmet.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Lack {
    HeadFailed,
    /// One side may have run what the other built.
    SharedCode,
    BaseFailed,
    /// The change, and not the benchmark, is why the sides cannot be compared.
    MeansLost,
    /// Neither side can be measured by this limit, and nothing excuses that.
    NotMeasurable,
    RemovedWithoutLeave,
    /// Edited code that `must_cover` holds was not seen to run.
    NotCovered,
    /// The run ended first.
    #[serde(other)]
    NotMeasured,
}
