//! Joins the path of the extra cost with the diff.

use std::collections::BTreeMap;

use super::Sources;
use super::lines::{self, Costs, Entry};
use crate::compare::functions::last_segment;
use crate::compare::graph::Graph;
use crate::diagnostic::quoted;
use crate::model::{Explanation, FunctionId, Hunk, Sides, SourceLine};

/// A hunk that carries this much of the increase needs no other evidence.
const CONVINCING_SHARE: f64 = 0.3;
/// Lines that open or close a function often cost nothing, so its extent is taken a little wider.
const SLACK_LINES: u32 = 2;
/// Changes here can cost something although no instruction is attributed to them.
const HEADERS: [&str; 5] = [".h", ".hpp", ".hh", ".inc", ".inl"];
const SOURCES: [&str; 14] = [
    ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".lua", ".sh", ".rs", ".c", ".cc", ".cpp",
    ".go",
];

pub struct Inquiry<'a> {
    pub graphs: &'a Sides<Graph<'a>>,
    pub costs: &'a Sides<Costs<'a>>,
    /// From base's names to head's.
    pub renamed: &'a BTreeMap<&'a str, &'a str>,
    pub sources: Sources<'a>,
}

/// A hunk that changes code.
#[derive(Clone, Copy)]
struct Edit<'a> {
    file: &'a str,
    hunk: &'a Hunk,
    first_code: u32,
}

impl<'a> Inquiry<'a> {
    pub fn blame(&self, explanation: &mut Explanation) {
        let head = &self.graphs.head;
        let chain = self.chain(&explanation.function);
        let first_own = chain.iter().position(|&function| self.costs.head.is_own[function]);
        explanation.caller =
            first_own.filter(|&depth| depth > 0).map(|depth| head.name(chain[depth]).to_owned());

        explanation.inlined = chain.first().and_then(|&function| self.inlined_culprit(function));

        let edits = self.edits();
        let on_chain = chain.iter().find_map(|&function| self.edit_within(function, &edits));
        let dependency = self.moved_dependency(&chain[..first_own.unwrap_or(chain.len())]);
        // A moved dependency outweighs an edit that merely lies on the way to it.
        let found = on_chain
            .filter(|(_, gain)| dependency.is_none() || *gain >= self.convincing())
            .map(|(edit, _)| (edit, true));
        match found.or_else(|| self.edit_elsewhere(&edits, &chain).filter(|_| dependency.is_none()))
        {
            Some((edit, on_path)) => {
                explanation.line =
                    self.source_line(edit.file, self.costliest_line(edit), true, on_path)
            }
            None => {
                explanation.outside_diff = dependency.or_else(|| self.other_changes());
                let lines = lines::aligned(self.costs, self.sources.change)
                    .into_iter()
                    .filter(|(_, costs)| costs.head > costs.base);
                let hottest =
                    lines.max_by(|a, b| (a.1.head - a.1.base).total_cmp(&(b.1.head - b.1.base)));
                explanation.line =
                    hottest.and_then(|((file, line), _)| self.source_line(file, line, false, true));
            }
        }
    }

    fn inlined_culprit(&self, function: FunctionId) -> Option<String> {
        let mut gains: BTreeMap<&str, f64> = BTreeMap::new();
        for (costs, id, sign) in [
            (&self.costs.base, self.on_base(function), -1.0),
            (&self.costs.head, Some(function), 1.0),
        ] {
            for entry in costs
                .entries
                .iter()
                .filter(|entry| Some(entry.function) == id && entry.callee.is_none())
            {
                *gains.entry(entry.written_in.unwrap_or_default()).or_default() +=
                    sign * entry.cost;
            }
        }
        let risen: f64 = gains.values().filter(|gain| **gain > 0.0).sum();
        let (name, _) = gains.into_iter().find(|(_, gain)| *gain > risen / 2.0)?;
        (!name.is_empty() && last_segment(name) != last_segment(self.graphs.head.name(function)))
            .then(|| name.to_owned())
    }

    fn convincing(&self) -> f64 {
        CONVINCING_SHARE
            * (self.graphs.head.whole - self.graphs.base.whole).max(0.01 * self.graphs.head.whole)
    }

    fn on_base(&self, function: FunctionId) -> Option<FunctionId> {
        let (name, base) = (self.graphs.head.name(function), &self.graphs.base);
        (0..base.own.len()).find(|&each| {
            self.renamed.get(base.name(each)).copied().unwrap_or(base.name(each)) == name
        })
    }

    /// The function, then at each step the caller through which most of the extra cost came.
    fn chain(&self, name: &str) -> Vec<FunctionId> {
        let Sides { base, head } = self.graphs;
        let mut chain: Vec<FunctionId> =
            (0..head.own.len()).find(|&function| head.name(function) == name).into_iter().collect();
        while let Some(&callee) = chain.last().filter(|_| chain.len() < 100) {
            let before = self.on_base(callee);
            let gain = |caller: FunctionId, cost: f64| {
                cost - before
                    .and_then(|before| base.callers[before].get(&self.on_base(caller)?))
                    .map_or(0.0, |edge| edge.cost)
            };
            let callers = head.callers[callee].iter().filter(|(caller, _)| !chain.contains(caller));
            let best = callers
                .map(|(&caller, edge)| (gain(caller, edge.cost), edge.cost, caller))
                .max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
            let Some((.., caller)) = best else { break };
            chain.push(caller);
        }
        chain
    }

    fn edits(&self) -> Vec<Edit<'a>> {
        let hunks = self
            .sources
            .change
            .hunks
            .iter()
            .flat_map(|(file, hunks)| hunks.iter().map(move |hunk| (file, hunk)));
        hunks
            .filter(|(_, hunk)| !self.only_renames(hunk))
            .filter_map(|(file, hunk)| Some(Edit { file, hunk, first_code: hunk.first_code? }))
            .collect()
    }

    fn only_renames(&self, hunk: &Hunk) -> bool {
        let words = hunk.code.map(|code| {
            code.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_').collect::<Vec<_>>()
        });
        let is_rename = |old: &str, new: &str| {
            self.renamed
                .iter()
                .any(|(from, to)| old.replacen(&last_segment(from), &last_segment(to), 1) == new)
        };
        words.base.len() == words.head.len()
            && words
                .base
                .iter()
                .zip(&words.head)
                .all(|(old, new)| old == new || is_rename(old, new))
    }

    /// What an edit's lines cost on head over what those it replaced did, in `function` or anywhere.
    fn gain(&self, edit: Edit<'_>, function: Option<Sides<Option<FunctionId>>>) -> f64 {
        let cost = |side| -> f64 {
            let is_counted = |entry: &&Entry<'_>| {
                edit.hunk.lines[side].contains(&entry.line)
                    && entry.file == edit.file
                    && function.is_none_or(|ids| ids[side] == Some(entry.function))
            };
            self.costs[side].entries.iter().filter(is_counted).map(|entry| entry.cost).sum()
        };
        let costs = Sides::from_fn(cost);
        costs.head - costs.base
    }

    /// The stretches of source that `function` ran, one for each function inlined into it.
    fn extents(&self, function: Option<FunctionId>) -> Vec<(&'a str, u32, u32)> {
        let mut extents: BTreeMap<_, (u32, u32)> = BTreeMap::new();
        for entry in self
            .costs
            .head
            .entries
            .iter()
            .filter(|entry| function.is_none_or(|function| function == entry.function))
        {
            let extent = extents
                .entry((
                    entry.file,
                    entry.written_in,
                    entry.written_in.is_none().then_some(entry.function),
                ))
                .or_insert((entry.line, entry.line));
            *extent = (extent.0.min(entry.line), extent.1.max(entry.line));
        }
        extents.into_iter().map(|((file, ..), (first, last))| (file, first, last)).collect()
    }

    fn overlaps(edit: Edit<'_>, extents: &[(&str, u32, u32)], slack: u32) -> bool {
        let lines = &edit.hunk.lines.head;
        extents.iter().any(|&(file, first, last)| {
            file == edit.file
                && lines.start <= last + slack
                && first < lines.end.max(lines.start + 1) + slack
        })
    }

    fn edit_within(&self, function: FunctionId, edits: &[Edit<'a>]) -> Option<(Edit<'a>, f64)> {
        let (extents, before) = (self.extents(Some(function)), self.on_base(function));
        let ids = Some(Sides { base: before, head: Some(function) });
        let inside = edits
            .iter()
            .filter(|&&edit| Self::overlaps(edit, &extents, 0))
            .map(|&edit| (edit, self.gain(edit, ids)));
        let (edit, gain) = inside.max_by(|a, b| a.1.total_cmp(&b.1))?;
        // Where each call costs what it did, or the function is new, the cause is in a caller.
        let per_call = |graph: &Graph<'_>, id: FunctionId| {
            let calls = graph.callers[id]
                .iter()
                .filter(|(caller, _)| **caller != id)
                .map(|(_, edge)| edge.calls)
                .sum::<u64>()
                .max(1) as f64;
            (calls, graph.total[id] / calls)
        };
        let (calls, cost) = per_call(&self.graphs.head, function);
        let is_only_called_more = before.map(|id| per_call(&self.graphs.base, id)).is_some_and(
            |(old_calls, old_cost)| calls > 1.05 * old_calls && cost < 1.05 * old_cost,
        );
        (!is_only_called_more).then_some((edit, gain))
    }

    /// An edit off the path can still cause the cost: a worse hash, a smaller buffer, a constant.
    fn edit_elsewhere(&self, edits: &[Edit<'a>], chain: &[FunctionId]) -> Option<(Edit<'a>, bool)> {
        let (extents, entries) = (self.extents(None), &self.costs.head.entries);
        let has_ending =
            |file: &str, endings: &[&str]| endings.iter().any(|ending| file.ends_with(ending));
        let ranked = edits.iter().filter_map(|&edit| {
            let in_file = || entries.iter().filter(move |entry| entry.file == edit.file);
            let could_matter = in_file().next().is_some()
                || has_ending(edit.file, &HEADERS)
                || (entries.is_empty() && has_ending(edit.file, &SOURCES));
            let gain = self.gain(edit, None);
            let rank = (
                gain >= self.convincing(),
                Self::overlaps(edit, &extents, SLACK_LINES),
                in_file().any(|entry| chain.first() == Some(&entry.function)),
                in_file().next().is_some(),
            );
            could_matter.then_some((rank, gain, edit))
        });
        let ranked: Vec<_> = ranked.collect();
        // With no line costs to go by, only a lone edit is worth naming.
        let best = ranked
            .iter()
            .filter(|_| !entries.is_empty() || ranked.len() == 1)
            .max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))?;
        Some((best.2, best.0.0))
    }

    fn costliest_line(&self, edit: Edit<'_>) -> u32 {
        let mut costs: BTreeMap<u32, f64> = BTreeMap::new();
        for entry in
            self.costs.head.entries.iter().filter(|entry| {
                entry.file == edit.file && edit.hunk.lines.head.contains(&entry.line)
            })
        {
            *costs.entry(entry.line).or_default() += entry.cost;
        }
        costs
            .into_iter()
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map_or(edit.first_code, |(line, _)| line)
    }

    fn source_line(
        &self,
        file: &str,
        line: u32,
        changed: bool,
        on_path: bool,
    ) -> Option<SourceLine> {
        let text = (self.sources.read)(file)?
            .lines()
            .nth(line as usize - 1)
            .map(|text| lines::clipped(text.trim()))?;
        let nearby = self
            .costs
            .head
            .entries
            .iter()
            .filter(|entry| entry.file == file && entry.line.abs_diff(line) <= SLACK_LINES);
        let function = nearby.min_by_key(|entry| entry.line.abs_diff(line)).map(|entry| {
            entry.written_in.unwrap_or(self.graphs.head.name(entry.function)).to_owned()
        });
        Some(SourceLine { file: file.into(), line, text, function, changed, on_path })
    }

    /// `library` is the part of the chain below the project's own code.
    fn moved_dependency(&self, library: &[FunctionId]) -> Option<String> {
        let (profile, moved) = (self.graphs.head.profile, &self.sources.change.dependencies);
        let owns = |name: &str, version: &str, function: &FunctionId| {
            let function = &profile.functions[*function];
            let in_folder = function
                .file
                .is_some_and(|file| profile.files[file].contains(&format!("/{name}-{version}/")));
            in_folder
                || function
                    .name
                    .trim_start_matches('<')
                    .starts_with(&format!("{}::", name.replace('-', "_")))
        };
        let culprit = moved.iter().find(|each| {
            library.iter().any(|function| {
                owns(&each.name, each.versions.head.as_deref().unwrap_or_default(), function)
            })
        })?;
        let (lock, name, new) = (
            &culprit.lock_file,
            &culprit.name,
            culprit.versions.head.as_deref().unwrap_or_default(),
        );
        Some(match &culprit.versions.base {
            Some(old) => format!("`{lock}` moves `{name}` from {old} to {new}"),
            None => format!("`{lock}` adds `{name}` {new}"),
        })
    }

    /// Only claimed where there are line costs to show it.
    fn other_changes(&self) -> Option<String> {
        let others = self.sources.change.hunks.keys().filter(|file| !file.ends_with(".md"));
        let listed = Some(quoted(others.take(4))).filter(|list| !list.is_empty()).map(|list| format!("; an input, a setting or a dependency may be the cause, and the change touches {list}"));
        (!self.costs.head.entries.is_empty())
            .then(|| format!("none of the code that ran was edited{}", listed.unwrap_or_default()))
    }
}
