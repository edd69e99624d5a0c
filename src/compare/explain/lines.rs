//! What each of the project's own lines costs.

use std::collections::{BTreeMap, BTreeSet};

use super::Sources;
use crate::compare::graph::Graph;
use crate::model::{Change, Excerpt, ExcerptLine, FunctionId, Metric, Position, Sides, SourceLine};

const EXCERPTS: usize = 4;
const CONTEXT_LINES: u32 = 5;

/// One line, as part of one compiled function.
pub struct Entry<'a> {
    pub function: FunctionId,
    pub file: &'a str,
    pub line: u32,
    /// The function that the line is written in.
    pub written_in: Option<&'a str>,
    pub cost: f64,
    /// Set where `cost` is that of a call.
    pub callee: Option<FunctionId>,
}

pub struct Costs<'a> {
    pub entries: Vec<Entry<'a>>,
    /// For each function, whether any of its code is the project's.
    pub is_own: Vec<bool>,
}

impl<'a> Costs<'a> {
    pub fn new(graph: &Graph<'a>, metric: Metric, change: &'a Change) -> Self {
        let (profile, weights) = (graph.profile, graph.profile.weights(metric));
        let files: Vec<Option<&str>> =
            profile.files.iter().map(|path| change.own_file(path)).collect();
        let entry = |function, position: Position, costs: &[i64], callee| {
            let written_in = profile.written_in.get(&position).map(|name| &**name);
            Some(Entry {
                function,
                file: files[position.file]?,
                line: position.line,
                written_in,
                cost: weights.as_ref()?.of(costs) as f64,
                callee,
            })
        };
        let lines = profile
            .lines
            .iter()
            .filter_map(|line| entry(line.function, line.position, &line.costs, None));
        let calls = profile.calls.iter().filter(|call| !call.site.recursive);
        let entries: Vec<Entry<'_>> = lines
            .chain(calls.filter_map(|call| {
                entry(call.site.caller, call.site.position?, &call.costs, Some(call.site.callee))
            }))
            .collect();
        // Without debug information, the executable that a function is in has to do.
        let is_library = |name: &str| {
            ["std::", "core::", "alloc::", "__", "("]
                .iter()
                .any(|prefix| name.trim_start_matches('<').starts_with(prefix))
        };
        let by_object = |function: &crate::model::Function| {
            function.object.as_deref().is_some_and(|path| path.starts_with(&change.root))
                && !is_library(&function.name)
        };
        let mut is_own: Vec<bool> = profile
            .functions
            .iter()
            .map(|function| entries.is_empty() && by_object(function))
            .collect();
        entries.iter().for_each(|entry| is_own[entry.function] = true);
        Self { entries, is_own }
    }

    /// Each line's own cost, with that of the library code that it calls.
    fn by_line(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.entries.iter().filter(|entry| entry.callee.is_none_or(|callee| !self.is_own[callee]))
    }
}

/// Both sides' costs by head's line numbers.
pub fn aligned<'a>(
    costs: &Sides<Costs<'a>>,
    change: &Change,
) -> BTreeMap<(&'a str, u32), Sides<f64>> {
    let mut lines: BTreeMap<(&str, u32), Sides<f64>> = BTreeMap::new();
    costs.base.by_line().for_each(|entry| {
        lines.entry((entry.file, change.line_on_head(entry.file, entry.line))).or_default().base +=
            entry.cost
    });
    costs
        .head
        .by_line()
        .for_each(|entry| lines.entry((entry.file, entry.line)).or_default().head += entry.cost);
    lines
}

pub fn clipped(line: &str) -> String {
    line.trim_end().replace('\t', "    ").chars().take(200).collect()
}

/// The source around the blamed line, and around those whose cost moved most.
pub fn excerpts(
    costs: &Sides<Costs<'_>>,
    blamed: Option<&SourceLine>,
    sources: Sources<'_>,
) -> Vec<Excerpt> {
    let lines = aligned(costs, sources.change);
    let mut moved: Vec<(f64, (&str, u32))> =
        lines.iter().map(|(&place, costs)| ((costs.head - costs.base).abs(), place)).collect();
    moved.sort_by(|a, b| b.0.total_cmp(&a.0));
    let largest = moved.first().map_or(0.0, |first| first.0);
    let centres = moved
        .into_iter()
        .take(EXCERPTS)
        .filter(|(size, _)| *size > largest / 20.0)
        .map(|(_, place)| place);
    let mut shown: Vec<(&str, BTreeSet<u32>)> = Vec::new();
    for (file, line) in
        blamed.map(|line| (line.file.as_str(), line.line)).into_iter().chain(centres)
    {
        let around = line.saturating_sub(CONTEXT_LINES).max(1)..=line.saturating_add(CONTEXT_LINES);
        match shown.iter_mut().find(|(each, _)| *each == file) {
            Some((_, numbers)) => numbers.extend(around),
            None => shown.push((file, around.collect())),
        }
    }
    let excerpt = |(file, numbers): (&str, BTreeSet<u32>)| {
        let text = (sources.read)(file)?;
        let line = |(line, text): (u32, &str)| {
            let Sides { base, head } = lines.get(&(file, line)).copied().unwrap_or_default();
            let changed = sources
                .change
                .hunks
                .get(file)
                .is_some_and(|hunks| hunks.iter().any(|hunk| hunk.lines.head.contains(&line)));
            ExcerptLine { line, text: clipped(text), changed, base, head }
        };
        Some(Excerpt {
            file: file.into(),
            lines: (1..)
                .zip(text.lines())
                .filter(|(number, _)| numbers.contains(number))
                .map(line)
                .collect(),
        })
    };
    shown.into_iter().filter_map(excerpt).collect()
}
