//! What a simulated run leaves for the judge.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Caveat, ClockUse, ForeignFile, Measurement};
use crate::diagnostic::Diagnostic;

/// One simulated run, with all that a verdict needs of its profile.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Draw {
    /// For one of the iterations.
    pub totals: Measurement,
    pub iterations: u64,
    /// What counted, if the harness did that in its instrument's place.
    pub counted_by: Option<String>,
    /// The instructions in the project's own programs, in all iterations.
    pub own_instructions: i64,
    /// The profile. It is read again only to explain, so that memory stays flat.
    pub files: Vec<PathBuf>,
    pub gaps: Vec<Gap>,
    /// Known traps that it shows.
    pub caveats: Vec<Caveat>,
    pub clock: ClockUse,
    /// The nanoseconds that an iteration spent in system calls.
    pub time_in_calls: f64,
    pub budgets: BTreeMap<String, BudgetedCost>,
    /// From a survey.
    pub region: Option<RegionShape>,
    pub foreign: Vec<ForeignFile>,
    #[serde(skip)]
    pub is_cached: bool,
}

/// Work that a counter did not see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub kind: GapKind,
    pub problem: Diagnostic,
    /// How often its cause came up, where that is known.
    pub times: Option<i64>,
}

/// The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum GapKind {
    /// The counter was meant to see it.
    Lost,
    /// A process ended otherwise than it does natively.
    Unlike,
    /// No benchmark of this kind can be counted whole.
    OutOfReach,
    /// A region's threads. What was seen can still be compared, if both sides start them.
    Threads,
    /// All was seen, but in an arithmetic that is not the processor's, and that may take another path.
    Arithmetic,
}

impl Draw {
    pub fn gap(&self, kind: GapKind) -> Option<&Gap> {
        self.gaps.iter().find(|gap| gap.kind == kind)
    }
}

pub const TIME_ALONE: &str =
    "to gate it by time alone, give it `thresholds = { instructions = \"off\", cycles = \"off\" }`";

impl Gap {
    pub fn new(kind: GapKind, message: impl Into<String>, help: &str) -> Self {
        Self { kind, problem: Diagnostic::new(message).help(help), times: None }
    }
}

/// The instructions in the functions that a budget's glob matches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BudgetedCost {
    pub functions: Vec<(String, f64)>,
    /// If the glob matches no symbol at all, the nearest names.
    pub nearest: Option<Vec<String>>,
}

/// How a run enters the functions that a `function` matches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RegionShape {
    /// The outermost matches, as the instrument spells them.
    pub symbols: Vec<String>,
    /// One also runs inside another.
    pub is_nested: bool,
    /// For each by its readable name: the calls from outside, and all their instructions.
    pub entries: BTreeMap<String, (u64, f64)>,
    /// Under those calls. A draw cannot tell, since Callgrind times system calls even while it is not collecting.
    pub time_in_calls: f64,
}
