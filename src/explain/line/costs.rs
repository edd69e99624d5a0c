//! What each of the project's own functions and lines costs on one side.

use std::collections::{BTreeMap, BTreeSet};

use crate::explain::graph::Graph;
use crate::model::{Change, Function, FunctionId, Position, Sides, Weights};

/// One line, as part of one function.
pub struct Entry<'a> {
    pub function: FunctionId,
    pub file: &'a str,
    pub line: u32,
    pub cost: f64,
    /// Set where `cost` is that of calls.
    pub callee: Option<FunctionId>,
    /// Zero where they are not counted.
    pub calls: u64,
}

pub struct Costs<'a> {
    pub graph: &'a Graph<'a>,
    pub entries: Vec<Entry<'a>>,
    /// For each function, whether it is the project's.
    pub is_own: Vec<bool>,
    /// For each of the others, the share of its cost that is in the project's code again.
    called_back: Vec<f64>,
    /// Empty where debug information does not tell.
    pub lines_with_code: BTreeSet<(&'a str, u32)>,
}

impl<'a> Costs<'a> {
    pub fn new(graph: &'a Graph<'a>, weights: &Weights, change: &'a Change) -> Self {
        let profile = graph.profile;
        let files: Vec<Option<&str>> =
            profile.files.iter().map(|path| change.own_file(path)).collect();
        let entry = |function, position: Position, costs: &[i64]| {
            let (file, cost) = (files[position.file]?, weights.of(costs) as f64);
            Some(Entry { function, file, line: position.line, cost, callee: None, calls: 0 })
        };
        let lines =
            profile.lines.iter().filter_map(|it| entry(it.function, it.position, &it.costs));
        let calls = profile.calls.iter().filter(|call| !call.site.recursive).filter_map(|call| {
            let line = entry(call.site.caller, call.site.position?, &call.costs)?;
            Some(Entry { callee: Some(call.site.callee), calls: call.count, ..line })
        });
        let mut entries: Vec<Entry<'_>> = lines.chain(calls).collect();
        let seems_own = |function: &Function| match graph.is_inferred() {
            // Without debug information, the executable that a function is in has to do.
            true => entries.is_empty() && is_built_here(function, change),
            false => function.file.is_some_and(|file| files[file].is_some()),
        };
        let mut is_own: Vec<bool> = profile.functions.iter().map(seems_own).collect();
        entries.iter().for_each(|entry| is_own[entry.function] = true);
        // Compilers give line 0 to code that is of no line in particular.
        entries.retain(|entry| entry.line > 0);
        let compiled = profile.lines_with_code.iter();
        Self {
            graph,
            entries,
            called_back: called_back(graph, &is_own),
            is_own,
            lines_with_code: compiled.filter_map(|it| Some((files[it.file]?, it.line))).collect(),
        }
    }

    /// The share of a call's cost that is spent in libraries, before any of the project's code.
    fn library_share(&self, callee: FunctionId) -> f64 {
        if self.is_own[callee] { 0.0 } else { 1.0 - self.called_back[callee] }
    }

    /// The part of an entry's cost that no other line of the project answers for.
    pub fn direct(&self, entry: &Entry<'_>) -> f64 {
        entry.cost * entry.callee.map_or(1.0, |callee| self.library_share(callee))
    }

    /// A function's own cost, with that of the library code that it calls.
    pub fn owned(&self, function: FunctionId) -> f64 {
        let calls = self.graph.callees[function].iter();
        self.graph.own[function]
            + calls.map(|(&callee, edge)| edge.cost * self.library_share(callee)).sum::<f64>()
    }

    pub fn entries_of(&self, function: Option<FunctionId>) -> impl Iterator<Item = &Entry<'a>> {
        self.entries.iter().filter(move |entry| Some(entry.function) == function)
    }
}

fn is_built_here(function: &Function, change: &Change) -> bool {
    let name = function.name.trim_start_matches('<');
    function.object.as_deref().is_some_and(|path| path.starts_with(&change.root))
        && !["std::", "core::", "alloc::", "__", "("].iter().any(|start| name.starts_with(start))
}

/// A sort calls the project's comparison, and a harness its routine.
fn called_back(graph: &Graph<'_>, is_own: &[bool]) -> Vec<f64> {
    const DEEPEST_LIBRARY: usize = 30;
    let mut shares: Vec<f64> = is_own.iter().map(|&own| f64::from(u8::from(own))).collect();
    for _ in 0..DEEPEST_LIBRARY {
        for function in (0..shares.len()).filter(|&it| !is_own[it]) {
            let edges = || graph.callees[function].iter();
            let all = graph.own[function] + edges().map(|(_, edge)| edge.cost).sum::<f64>();
            let back: f64 = edges().map(|(&callee, edge)| edge.cost * shares[callee]).sum();
            shares[function] = if all > 0.0 { back / all } else { 0.0 };
        }
    }
    shares
}

/// Both sides' direct costs by head's line numbers, in one function or in all.
pub fn aligned<'a>(
    costs: &Sides<Costs<'a>>,
    change: &Change,
    function: Option<Sides<Option<FunctionId>>>,
) -> BTreeMap<(&'a str, u32), Sides<f64>> {
    let mut lines: BTreeMap<(&str, u32), Sides<f64>> = BTreeMap::new();
    let is_in = |id: Option<Option<FunctionId>>, entry: &Entry<'_>| {
        id.is_none_or(|id| id == Some(entry.function))
    };
    for entry in costs.base.entries.iter().filter(|it| is_in(function.map(|ids| ids.base), it)) {
        let line = change.line_on_head(entry.file, entry.line);
        lines.entry((entry.file, line)).or_default().base += costs.base.direct(entry);
    }
    for entry in costs.head.entries.iter().filter(|it| is_in(function.map(|ids| ids.head), it)) {
        lines.entry((entry.file, entry.line)).or_default().head += costs.head.direct(entry);
    }
    lines
}
