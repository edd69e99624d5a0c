//! What a run owes, and how each debt ended.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Metric, Status};

/// One thing that must be shown of one benchmark.
#[derive(Clone, Debug, PartialEq)]
pub struct Obligation {
    pub gauge: Gauge,
    pub limit: Option<f64>,
    /// The limit was written for this benchmark, so that it cannot be had is no excuse.
    pub is_own: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Gauge {
    Metric(Metric),
    /// A glob of functions.
    Budget(String),
    /// The benchmark as a whole, where no limit speaks for it.
    Whole,
}

impl Gauge {
    pub fn metric(&self) -> Option<Metric> {
        if let Self::Metric(metric) = self { Some(*metric) } else { None }
    }

    pub fn budget(&self) -> Option<&String> {
        if let Self::Budget(pattern) = self { Some(pattern) } else { None }
    }
}

impl Obligation {
    pub const WHOLE: Self = Self { gauge: Gauge::Whole, limit: None, is_own: false };

    pub fn ended(&self, benchmark: &str, end: End) -> ObligationResult {
        let (metric, budget) =
            (self.gauge.metric().map(|it| it.key.into()), self.gauge.budget().cloned());
        let (benchmark, limit) = (benchmark.into(), self.limit);
        ObligationResult { benchmark, metric, budget, limit, since_anchor: false, end }
    }
}

/// An obligation and its end. With neither a metric nor a budget, it is about the whole benchmark.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ObligationResult {
    /// For an undriven target, the target's name.
    pub benchmark: String,
    pub metric: Option<String>,
    pub budget: Option<String>,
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
    /// Base could have been judged, and the change took the means away.
    MeansLost,
    /// A benchmark's own limit cannot be had.
    NotMeasurable,
    RemovedWithoutLeave,
    /// The run ended first.
    #[serde(other)]
    NotMeasured,
}
