//! The hunks that change code: whose they are, whether they ran, and what they cost.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Sources;
use super::allocator::is_free;
use super::costs::{self, Entry};
use super::rise::{Rise, gain};
use crate::explain::functions::last_segment;
use crate::model::source::{self, Definition, words};
use crate::model::{FunctionId, Hunk, Side, Sides};

pub struct Edit<'a> {
    pub file: &'a str,
    pub hunk: &'a Hunk,
    pub first_code: u32,
    /// Those that it is written in.
    pub functions: BTreeSet<FunctionId>,
    /// `None` for lines that have no instructions of their own, or no samples.
    pub ran: Option<bool>,
    /// The name of the constant that it sets, if it is in no function.
    constant: Option<&'a str>,
}

pub struct Edits<'a> {
    rise: &'a Rise<'a>,
    sources: Sources<'a>,
    /// Without those that are known not to have run.
    pub all: Vec<Edit<'a>>,
    pub has_unrun: bool,
}

impl<'a> Edits<'a> {
    pub fn new(rise: &'a Rise<'a>, sources: Sources<'a>) -> Self {
        let (mut all, moved) = (Vec::new(), moved_functions(sources));
        for (file, hunks) in sources.change.hunks.iter().filter(|(_, it)| !it.is_empty()) {
            let definitions = definitions_in(sources, file);
            let bodies = bodies(rise, file, &definitions);
            let edit = |hunk: &'a Hunk| {
                let first_code =
                    if changes_work(rise, hunk) { hunk.first_code? } else { return None };
                let (mut functions, ran) = executed(rise, file, hunk);
                let holders = bodies.iter().filter(|(_, body)| body.contains(&first_code));
                let innermost = holders.clone().map(|(_, body)| body.len()).min();
                functions.extend(
                    holders.filter(|(_, body)| Some(body.len()) == innermost).map(|it| it.0),
                );
                functions.retain(|&it| !moved.contains(&last_segment(rise.head.name(it))));
                let is_loose = !definitions.iter().any(|it| it.lines.contains(&first_code));
                let constant = if is_loose { defined_name(&hunk.code.head) } else { None };
                Some(Edit { file, hunk, first_code, functions, ran, constant })
            };
            all.extend(hunks.iter().filter_map(edit));
        }
        let count = all.len();
        all.retain(|edit| edit.ran != Some(false));
        Self { rise, sources, has_unrun: all.len() < count, all }
    }

    /// The edits in a function, and those of the constants that it names.
    pub fn of(&self, function: FunctionId) -> Vec<&Edit<'a>> {
        let text = std::cell::LazyCell::new(|| self.text_of(function).unwrap_or_default());
        let is_its = |edit: &&Edit<'_>| {
            edit.functions.contains(&function)
                || edit.constant.is_some_and(|name| words(&text).any(|word| word == name))
        };
        self.all.iter().filter(is_its).collect()
    }

    fn text_of(&self, function: FunctionId) -> Option<String> {
        let file = self.rise.costs.head.entries_of(Some(function)).next()?.file;
        let bodies = bodies(self.rise, file, &definitions_in(self.sources, file));
        let (_, body) = bodies.into_iter().find(|(id, _)| *id == function)?;
        let text = (self.sources.read)(file)?;
        Some(Vec::from_iter(text.lines().skip(body.start as usize - 1).take(body.len())).join("\n"))
    }

    /// How many times as often a function runs. Without a count, its steadiest other line or
    /// its callers tell.
    fn factor(&self, function: FunctionId) -> f64 {
        self.rise.call_factor(function).unwrap_or_else(|| {
            let lines =
                costs::aligned(self.rise.costs, self.sources.change, Some(self.rise.ids(function)));
            let least =
                if self.rise.is_sampled() { self.rise.owned(function).base / 10.0 } else { 0.0 };
            let is_edited = |(file, line): (&str, u32)| {
                self.all.iter().any(|it| it.file == file && it.hunk.lines.head.contains(&line))
            };
            let ratios = lines
                .into_iter()
                .filter(|(place, it)| it.base > least && it.head > 0.0 && !is_edited(*place))
                .map(|(_, it)| it.head / it.base);
            // An inlined function runs with the one that it is compiled into.
            let host =
                self.rise.chain(function).into_iter().find_map(|it| self.rise.call_factor(it));
            let by_callers = host.unwrap_or(1.0) * self.factor_by_call_sites(function);
            ratios.reduce(f64::min).unwrap_or(1.0).max(by_callers).max(1.0)
        })
    }

    /// Likewise, by how much of its cost comes through the calls that the change adds or removes.
    fn factor_by_call_sites(&self, function: FunctionId) -> f64 {
        let calls = |side: Side| {
            let callee = self.rise.ids(function)[side];
            self.rise.costs[side]
                .entries
                .iter()
                .filter(move |it| callee.is_some() && it.callee == callee)
        };
        let holds = |edit: &Edit<'_>, side: Side, call: &Entry<'_>| {
            call.file == edit.file && edit.hunk.lines[side].contains(&call.line)
        };
        let kept_share = |side: Side| {
            let is_one_sided =
                |edit: &&Edit<'_>| !calls(side.other()).any(|it| holds(edit, side.other(), it));
            let one_sided: Vec<_> = self.all.iter().filter(is_one_sided).collect();
            let kept = calls(side).filter(|call| !one_sided.iter().any(|it| holds(it, side, call)));
            let kept: f64 = kept.map(|it| it.cost).sum();
            (kept > 0.0).then(|| kept / calls(side).map(|it| it.cost).sum::<f64>())
        };
        Sides::from_fn(kept_share).both().map_or(1.0, |kept| kept.base / kept.head)
    }

    /// Then the cause is in a caller.
    pub fn is_only_run_more(&self, function: FunctionId) -> bool {
        let (factor, total) = (self.factor(function), self.rise.total(function));
        let is_more = factor > 1.05 && factor.powi(2) * total.base >= total.head;
        self.rise.ids(function).base.is_none() || (is_more && !self.rise.is_sampled())
    }

    fn entries<'e>(
        &'e self,
        edit: &'e Edit<'a>,
        function: FunctionId,
        side: Side,
    ) -> impl Iterator<Item = &'e Entry<'a>> {
        let all = self.rise.costs[side].entries_of(self.rise.ids(function)[side]);
        all.filter(move |it| it.file == edit.file && edit.hunk.lines[side].contains(&it.line))
    }

    /// What an edit's lines and all their calls cost, over what those that it replaced would have.
    pub fn gain(&self, edit: &Edit<'a>, function: FunctionId) -> f64 {
        let cost = |side| self.entries(edit, function, side).map(|it| it.cost).sum::<f64>();
        cost(Side::Head) - cost(Side::Base) * self.factor(function)
    }

    /// The cost that a function's edited lines add themselves, or by calling more than they did.
    /// It leaves out what a call that was there before now costs more.
    pub fn added_in(&self, function: FunctionId) -> f64 {
        let (mut direct, mut calls) =
            (Sides::default(), BTreeMap::<&str, Sides<(f64, f64)>>::new());
        for edit in self.all.iter().filter(|edit| edit.functions.contains(&function)) {
            for side in Side::BOTH {
                let costs = &self.rise.costs[side];
                for entry in self.entries(edit, function, side) {
                    direct[side] += costs.direct(entry);
                    let Some(name) = entry.callee.map(|it| costs.graph.name(it)) else { continue };
                    let name = self.rise.renamed.get(name).copied().unwrap_or(name);
                    let (cost, count) = &mut calls.entry(name).or_default()[side];
                    *cost += entry.cost - costs.direct(entry);
                    *count += entry.calls as f64;
                }
            }
        }
        let factor = self.factor(function);
        let by_calls = calls.values().map(|it| match (it.base, it.head) {
            ((before, _), (after, _)) if before == 0.0 || after == 0.0 => after - before * factor,
            ((_, 0.0), _) | (_, (_, 0.0)) => 0.0,
            ((_, before), (cost, after)) => (after - before * factor) * cost / after,
        });
        let Sides::<f64> { base, head } = direct;
        let added = head - base * factor + by_calls.sum::<f64>();
        added.min(gain(self.rise.total(function))) * self.rise.new_share(function)
    }

    /// What each of an edit's lines costs, less the calls that the replaced lines made too.
    pub fn added_by_line(&self, edit: &Edit<'a>) -> BTreeMap<u32, f64> {
        let entries = |side: Side| {
            let costs = &self.rise.costs[side];
            let inside = costs.entries.iter();
            let inside = inside
                .filter(move |it| it.file == edit.file && edit.hunk.lines[side].contains(&it.line));
            inside.map(move |it| (it, it.callee.map(|callee| costs.graph.name(callee))))
        };
        let mut before: BTreeMap<&str, f64> = BTreeMap::new();
        for (entry, callee) in entries(Side::Base) {
            callee.into_iter().for_each(|it| *before.entry(it).or_default() += entry.cost);
        }
        let mut lines: BTreeMap<u32, f64> = BTreeMap::new();
        // Freeing only follows from the line that allocates.
        for (entry, callee) in entries(Side::Head).filter(|it| !it.1.is_some_and(is_free)) {
            let old = callee.and_then(|it| before.get_mut(it));
            let kept = old.map_or(0.0, |old| {
                let kept = old.min(entry.cost);
                *old -= kept;
                kept
            });
            *lines.entry(entry.line).or_default() += entry.cost - kept;
        }
        lines
    }

    /// Of a function's edits, the one that most likely cost it `part`.
    pub fn likeliest(&self, function: FunctionId, part: f64) -> Option<&Edit<'a>> {
        let ranked = self.of(function).into_iter().map(|edit| {
            let gain = self.gain(edit, function);
            ((gain > part / 4.0, edit.constant.is_some(), edit.ran), gain, edit)
        });
        // Of equals, the first sets up what the others use.
        ranked.rev().max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|it| it.2)
    }
}

fn definitions_in(sources: Sources<'_>, file: &str) -> Vec<Definition> {
    source::definitions(file, &(sources.read)(file).unwrap_or_default())
}

/// The names of the functions that the change takes from one file to another, with their bodies as they were.
fn moved_functions(sources: Sources<'_>) -> BTreeSet<String> {
    let bodies = |read: &dyn Fn(&str) -> Option<String>| {
        let mut found = BTreeMap::new();
        for file in sources.change.hunks.keys() {
            let text = read(file).unwrap_or_default();
            for Definition { name, lines, .. } in source::definitions(file, &text) {
                let own = text.lines().skip(lines.start as usize - 1).take(lines.len());
                let code = String::from_iter(own.flat_map(str::split_whitespace));
                // Its linkage has to change.
                let body = code.split_once('{').map_or(&*code, |it| it.1).to_owned();
                found.insert((name.trim_matches('_').to_owned(), body), file);
            }
        }
        found
    };
    let (base, head) = (bodies(sources.read_base), bodies(sources.read));
    let moved =
        head.into_iter().filter(|(function, file)| base.get(function).is_some_and(|it| it != file));
    moved.map(|((name, _), _)| name).collect()
}

/// The lines of each function that ran in `file`.
fn bodies(rise: &Rise<'_>, file: &str, all: &[Definition]) -> Vec<(FunctionId, Range<u32>)> {
    let mut seen: BTreeMap<FunctionId, BTreeSet<u32>> = BTreeMap::new();
    for entry in rise.costs.head.entries.iter().filter(|entry| entry.file == file) {
        seen.entry(entry.function).or_default().insert(entry.line);
    }
    let of_function = |(function, lines): (FunctionId, BTreeSet<u32>)| {
        let name = last_segment(rise.head.name(function));
        let is_its = |it: &&Definition| {
            it.name.trim_matches('_') == name && lines.range(it.lines.clone()).next().is_some()
        };
        let mut own: Vec<Range<u32>> =
            all.iter().filter(is_its).map(|it| it.lines.clone()).collect();
        if own.is_empty() && !rise.is_sampled() {
            own.extend(lines.first().zip(lines.last()).map(|(&first, &last)| first..last + 1));
        }
        own.into_iter().map(move |lines| (function, lines))
    };
    seen.into_iter().flat_map(of_function).collect()
}

/// Head's functions that have a cost on a hunk's lines, and whether those lines ran.
fn executed(rise: &Rise<'_>, file: &str, hunk: &Hunk) -> (BTreeSet<FunctionId>, Option<bool>) {
    let on_lines = |side: Side| {
        let entries = rise.costs[side].entries.iter();
        entries.filter(move |it| it.file == file && hunk.lines[side].contains(&it.line))
    };
    let has_code = |side: Side| {
        let mut lines = hunk.lines[side].clone();
        lines.any(|line| rise.costs[side].lines_with_code.contains(&(file, line)))
    };
    let ran = Side::BOTH.into_iter().any(|side| on_lines(side).next().is_some());
    let is_known = ran || Side::BOTH.into_iter().any(has_code);
    (on_lines(Side::Head).map(|it| it.function).collect(), is_known.then_some(ran))
}

/// It does more than move brackets, or follow a function's new name.
fn changes_work(rise: &Rise<'_>, hunk: &Hunk) -> bool {
    let parts = hunk.code.map(|code| {
        code.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_').collect::<Vec<_>>()
    });
    let is_rename = |old: &str, new: &str| {
        let mut renames = rise.renamed.iter();
        renames.any(|(from, to)| old.replacen(&last_segment(from), &last_segment(to), 1) == new)
    };
    let mut pairs = parts.base.iter().zip(&parts.head);
    let only_renames = parts.base.len() == parts.head.len()
        && pairs.all(|(old, new)| old == new || is_rename(old, new));
    !only_renames && words(&hunk.code.base).chain(words(&hunk.code.head)).next().is_some()
}

/// `SIZE` of `#define SIZE 8`, `const SIZE: usize = 8` or `int SIZE[] = {`.
fn defined_name(code: &str) -> Option<&str> {
    match code.strip_prefix("#define") {
        Some(rest) => words(rest).next(),
        None => words(code.split_once('=')?.0.split([':', '[']).next()?).last(),
    }
}
