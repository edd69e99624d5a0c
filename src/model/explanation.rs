//! Why a benchmark moved.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::number::number;
use super::{Sides, Unit};

/// Starts the diagnosis that adds nothing to a rise in instructions.
pub const MORE_WORK: &str = "More work";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Explanation {
    /// The function whose self cost changed most.
    pub function: String,
    /// The function inlined into it that most of the increase is written in.
    pub inlined: Option<String>,
    /// Where that is a library's: the project's own function that leads to it.
    pub caller: Option<String>,
    /// The project's own function to look at, and what happened there.
    pub owner: Option<String>,
    pub effect: Option<Effect>,
    /// The line to look at.
    pub line: Option<SourceLine>,
    /// The line whose cost rose most, if that is another.
    pub shows_at: Option<SourceLine>,
    /// The other edits that matter.
    pub other_lines: Vec<SourceLine>,
    /// Why no changed line is to blame, where none is.
    pub outside_diff: Option<String>,
    pub speed_up: Option<SpeedUp>,
    pub graph: Option<CallTrees>,
    /// The source around the lines whose cost changed most.
    pub sources: Vec<Excerpt>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SourceLine {
    /// Relative to the repository's root, on head.
    pub file: String,
    pub line: u32,
    pub text: String,
    /// The function that it is written in, which the compiler may have inlined elsewhere.
    pub function: Option<String>,
    /// The change edits this line.
    pub changed: bool,
    /// The extra cost is on it or in what it calls. Otherwise it is the likeliest of the changes.
    pub on_path: bool,
    /// The change only removes code here, and this is the nearest line that is left.
    pub removed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Effect {
    pub kind: EffectKind,
    /// The function that is called, for the kinds that are about calls.
    pub callee: Option<String>,
    /// Those calls, or else the allocations or the system calls, where they were counted.
    pub calls: Option<Sides<u64>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EffectKind {
    Allocates,
    ReallocCopies,
    NotInlined,
    NewCalls,
    MoreCalls,
    CostlierCalls,
    Waits,
    Kernel,
    CacheMisses,
    BranchMisses,
    SlowerInstructions,
    MoreMemory,
    #[default]
    #[serde(other)]
    MoreWork,
}

/// Amdahl's law, set against what happened. Each speed-up is base's cost over head's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SpeedUp {
    /// The function's share of base's cost.
    pub share: f64,
    /// Null when the function's cost is gone altogether.
    pub function: Option<f64>,
    pub predicted: f64,
    pub measured: f64,
    /// The speed-up in elapsed time.
    pub timed: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CallTrees {
    pub metric: String,
    pub unit: Unit,
    /// The tool recorded calls but not stacks, so a callee's cost is split by its callers' shares.
    pub inferred: bool,
    pub top_down: Vec<TreeNode>,
    pub bottom_up: Vec<TreeNode>,
}

/// A tree is a list in which each node is followed by its descendants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TreeNode {
    pub name: String,
    pub depth: u32,
    /// It is the project's, and not a library's or the runtime's.
    pub is_own: bool,
    #[serde(serialize_with = "number")]
    pub base: f64,
    #[serde(serialize_with = "number")]
    pub head: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Excerpt {
    pub file: String,
    pub lines: Vec<ExcerptLine>,
}

/// The costs are those of the line and of the library code that it calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExcerptLine {
    pub line: u32,
    pub text: String,
    pub changed: bool,
    #[serde(serialize_with = "number")]
    pub base: f64,
    #[serde(serialize_with = "number")]
    pub head: f64,
}
