//! The one shape that every tool's output is given at the edge.

use std::sync::Arc;

use super::{Metric, Unit};

pub type FunctionId = usize;
pub type FileId = usize;
/// One count for each of the profile's events.
pub type Costs = Vec<i64>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub events: Vec<String>,
    pub functions: Vec<Function>,
    pub files: Vec<Arc<str>>,
    /// Every executable and library that ran.
    pub objects: Vec<Arc<str>>,
    pub calls: Vec<Call>,
    pub lines: Vec<LineCost>,
    /// The project's lines that have instructions, run or not, where debug information was asked.
    pub lines_with_code: Vec<Position>,
    /// Empty unless the tool recorded whole stacks.
    pub stacks: Vec<Stack>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: Arc<str>,
    pub object: Option<Arc<str>>,
    pub file: Option<FileId>,
    /// Self cost.
    pub costs: Costs,
    /// Calls to it, for a tool that counts them without saying who made them.
    pub entries: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: FileId,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallSite {
    pub caller: FunctionId,
    pub callee: FunctionId,
    pub position: Option<Position>,
    /// The callee was already on the stack, so this cost is part of an outer call's.
    pub recursive: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub site: CallSite,
    /// Zero when the tool does not count calls.
    pub count: u64,
    /// The cost of the callee and of all that it called.
    pub costs: Costs,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LineCost {
    pub function: FunctionId,
    pub position: Position,
    pub costs: Costs,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stack {
    /// Outermost first.
    pub frames: Vec<FunctionId>,
    pub costs: Costs,
}

/// How to read one metric out of a profile's costs.
#[derive(Clone, Debug)]
pub struct Weights(Vec<(usize, i64)>);

impl Weights {
    pub fn of(&self, costs: &[i64]) -> i64 {
        self.0.iter().fold(0, |sum, &(event, weight)| {
            sum.saturating_add(costs[event].saturating_mul(weight))
        })
    }
}

/// How the name of code without a symbol starts.
pub const UNNAMED: &str = "(unnamed code";

impl Profile {
    /// `None` if an event that `metric` needs was not recorded.
    pub fn weights(&self, metric: Metric) -> Option<Weights> {
        let term = |&(name, weight): &(&str, i64)| {
            Some((self.events.iter().position(|event| event == name)?, weight))
        };
        let terms: Vec<(usize, i64)> = metric.events.iter().map(term).collect::<Option<_>>()?;
        (!terms.is_empty()).then_some(Weights(terms))
    }

    pub fn event_weights(&self, name: &str) -> Option<Weights> {
        Some(Weights(vec![(self.events.iter().position(|event| event == name)?, 1)]))
    }

    /// For an event whose name gives a unit of time, so that its costs read as nanoseconds.
    pub fn time_weights(&self, name: &str) -> Option<Weights> {
        // `ns` alone, or in brackets: Xdebug's `Time_(10ns)` and pprof's `cpu(ms)`.
        let nanoseconds = match name.trim_end_matches(')').rsplit('(').next()? {
            "ns" => 1,
            "10ns" => 10,
            "us" | "µs" => 1_000,
            "ms" => 1_000_000,
            _ => return None,
        };
        Some(Weights(vec![(self.events.iter().position(|event| event == name)?, nanoseconds)]))
    }

    /// What samples stand for: the first event that was sampled, or else just their number.
    pub fn sampled_event(&self) -> (&str, Unit) {
        let index = usize::from(self.events.len() > 1 && self.events[0] == "samples");
        let name = self.events.get(index).map_or("samples", String::as_str);
        (
            name,
            if ["time", "cpu-clock", "task-clock"].contains(&name) {
                Unit::Nanoseconds
            } else {
                Unit::Count
            },
        )
    }

    /// The costs and calls of one of `count` equal parts, to the nearest whole number.
    pub fn divided(mut self, count: u64) -> Self {
        let part = |whole: f64| (whole / count as f64).round();
        if count > 1 {
            self.all_costs().flatten().for_each(|cost| *cost = part(*cost as f64) as i64);
            self.calls.iter_mut().for_each(|call| call.count = part(call.count as f64) as u64);
        }
        self
    }

    pub fn all_costs(&mut self) -> impl Iterator<Item = &mut Costs> {
        let own = self.functions.iter_mut().map(|each| &mut each.costs);
        own.chain(self.lines.iter_mut().map(|each| &mut each.costs))
            .chain(self.calls.iter_mut().map(|each| &mut each.costs))
            .chain(self.stacks.iter_mut().map(|each| &mut each.costs))
    }

    /// How often each function was called.
    pub fn call_counts(&self) -> Vec<u64> {
        let mut counts = vec![0_u64; self.functions.len()];
        self.calls.iter().for_each(|call| {
            counts[call.site.callee] = counts[call.site.callee].saturating_add(call.count)
        });
        counts
            .into_iter()
            .zip(&self.functions)
            .map(|(count, function)| count.max(function.entries))
            .collect()
    }

    pub fn total(&self, weights: &Weights) -> i64 {
        self.self_cost(weights, |_| true)
    }

    pub fn self_cost(&self, weights: &Weights, include: impl Fn(&Function) -> bool) -> i64 {
        let included = self.functions.iter().filter(|function| include(function));
        included.fold(0, |sum, function| sum.saturating_add(weights.of(&function.costs)))
    }

    pub fn calls_to(&self, include: impl Fn(&str) -> bool) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(move |call| include(&self.functions[call.site.callee].name))
    }
}
