//! The report: everything that any output shows.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    BenchmarkResult, Bisection, Caveat, EditedCode, ObligationResult, PlanStamp, Policy, Revision,
    Shard, Sides, Status,
};
use crate::diagnostic::Diagnostic;

/// The version of the report's format. Adding a field does not change it.
pub const SCHEMA: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    #[default]
    Error,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Error => "error",
        }
    }
}

/// The result of a perfgate run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub schema: u32,
    pub verdict: Verdict,
    /// When the run started, in RFC 3339 form.
    #[serde(default)]
    pub started: Option<String>,
    #[serde(default)]
    pub base: Option<Revision>,
    #[serde(default)]
    pub head: Option<Revision>,
    /// The commit that drift is measured from.
    #[serde(default)]
    pub anchor: Option<Revision>,
    /// What `perfgate bisect` found.
    #[serde(default)]
    pub bisection: Option<Bisection>,
    /// Where head is a merge, such as CI's trial merge of a pull request: the commit merged in.
    #[serde(default)]
    pub proposed: Option<String>,
    /// Head had uncommitted or untracked files.
    #[serde(default)]
    pub dirty: bool,
    /// The version of perfgate and of each instrument; null where one is unavailable.
    #[serde(default)]
    pub tools: BTreeMap<String, Option<String>>,
    #[serde(default)]
    pub compilers: Sides<Vec<String>>,
    #[serde(default)]
    pub host: Option<Host>,
    #[serde(default)]
    pub shard: Option<Shard>,
    #[serde(default)]
    pub policy: Policy,
    /// Problems that belong to no single benchmark.
    #[serde(default)]
    pub errors: Vec<Diagnostic>,
    #[serde(default)]
    pub caveats: Vec<Caveat>,
    pub benchmarks: Vec<BenchmarkResult>,
    /// Null if the run ended before it had one, and for a comparison of saved profiles.
    #[serde(default)]
    pub plan: Option<PlanStamp>,
    /// All that the plan set out to show, and how each ended.
    #[serde(default)]
    pub obligations: Vec<ObligationResult>,
    /// The functions that the change edits, and whether a benchmark ran them.
    #[serde(default)]
    pub edits: Vec<EditedCode>,
    /// How long each stage of the run took. Those of shards are added up.
    #[serde(default)]
    pub seconds: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Host {
    pub os: String,
    pub arch: String,
    pub kernel: Option<String>,
    pub cpu: Option<String>,
    pub cores: usize,
}

impl Report {
    pub fn count(&self, status: Status) -> usize {
        self.benchmarks.iter().filter(|benchmark| benchmark.status == status).count()
    }

    pub fn benchmark(&self, name: &str) -> Option<&BenchmarkResult> {
        self.benchmarks.iter().find(|benchmark| benchmark.name == name)
    }

    pub fn compared_nothing(&self) -> bool {
        match self.plan {
            Some(_) => !self.obligations.iter().any(|it| it.file.is_none() && it.end.is_settled()),
            None => !self.benchmarks.iter().any(BenchmarkResult::was_compared),
        }
    }

    /// The run's own, and then every benchmark's.
    pub fn all_caveats(&self) -> impl Iterator<Item = &Caveat> {
        self.caveats.iter().chain(self.benchmarks.iter().flat_map(|each| &each.caveats))
    }
}
