//! One profile, worked out for showing. Costs are for one run.

use super::{TreeNode, Unit};

pub struct ProfileView {
    pub instrument: String,
    /// What the costs measure.
    pub label: String,
    pub unit: Unit,
    pub whole: f64,
    pub samples: Option<u64>,
    /// The share of the whole that the filters left.
    pub shown: Option<f64>,
    /// Stacks were worked out from calls, not recorded.
    pub inferred: bool,
    /// Without calls, total cost is not known.
    pub has_calls: bool,
    pub rates: Vec<(&'static str, f64)>,
    /// Largest self cost first.
    pub functions: Vec<FunctionRow>,
    /// Each line of a sampled profile as `file:line`, with its function and self cost. Largest first.
    pub lines: Vec<(String, String, f64)>,
    /// Each with whether it is top-down.
    pub trees: Vec<(bool, Vec<TreeNode>)>,
    pub neighbours: Vec<Neighbours>,
    pub what_if: Vec<WhatIf>,
    pub folded: String,
}

pub struct FunctionRow {
    pub name: String,
    pub own: f64,
    pub total: f64,
    pub calls: Option<f64>,
    /// The margin of its share of self cost, where that is sampled.
    pub two_sigma: Option<f64>,
    /// The whole's speed-up if its self cost were nothing.
    pub ceiling: f64,
}

/// Callers and callees, each with its calls and their cost.
pub struct Neighbours {
    pub function: FunctionRow,
    pub callers: Vec<(String, f64, f64)>,
    pub callees: Vec<(String, f64, f64)>,
}

pub struct WhatIf {
    pub pattern: String,
    pub share: f64,
    pub factor: f64,
    pub speed_up: f64,
}
