//! What a search for the commit behind a regression found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Revision;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Commit {
    pub commit: String,
    pub subject: String,
    /// When it was committed, in RFC 3339 form.
    pub date: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Bisection {
    pub good: Revision,
    pub bad: Revision,
    /// Null where a budget was broken, and no metric's limit.
    pub metric: Option<String>,
    /// From good to bad.
    pub change: Option<f64>,
    /// The first-parent commits after good, up to bad.
    pub commits: usize,
    /// How many of them were compared with good.
    pub tried: usize,
    /// No one commit holds most of the rise.
    pub is_spread: bool,
    /// The largest first. The rest of the report explains that one.
    pub rises: Vec<Rise>,
    pub skipped: Vec<Skipped>,
}

/// A part of the regression.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rise {
    /// The last commit that was measured without it.
    pub since: String,
    /// The commits that may hold it, oldest first: one, unless they could not be told apart.
    pub suspects: Vec<Commit>,
    pub change: Option<f64>,
    /// Its part of the whole rise, from 0 to 1.
    pub share: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Skipped {
    pub commit: String,
    pub reason: String,
}
