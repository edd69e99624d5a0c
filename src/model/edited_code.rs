//! Whether the code that a change edits ran in a benchmark.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EditedCode {
    pub file: String,
    /// The first that is edited, on head.
    pub line: u32,
    /// Null for a whole file.
    pub function: Option<String>,
    /// Null where nothing can tell.
    pub ran: Option<bool>,
    /// What `ran` rests on.
    pub basis: Sighting,
    /// The config's `must_cover` holds it.
    pub must_run: bool,
}

impl EditedCode {
    pub fn breaks_its_rule(&self) -> bool {
        self.must_run && self.ran == Some(false)
    }
}

/// What some benchmarks showed of a piece of code. Among shards, each overrules those after it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Sighting {
    Ran,
    /// Debug information or a record of entered functions is missing.
    Unrecorded,
    /// It may have run and left no trace.
    #[default]
    Unsure,
    Idle,
    /// No program that ran holds it, but it is too small for that to tell.
    Absent,
    /// No benchmark runs its language, though one may use something that was made of it.
    Indirect,
    /// No benchmark read it, or anything that was made of it.
    Unused,
}

impl Sighting {
    pub fn ran(self) -> Option<bool> {
        match self {
            Self::Ran => Some(true),
            Self::Idle | Self::Unused => Some(false),
            Self::Unrecorded | Self::Unsure | Self::Absent | Self::Indirect => None,
        }
    }
}
