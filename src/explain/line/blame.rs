//! Follows the extra cost from where it is spent to the edit that caused it.

use std::collections::BTreeMap;

use super::edits::{Edit, Edits};
use super::rise::{Rise, gain};
use super::{Sources, costs, effect, excerpts, outside};
use crate::model::source::words;
use crate::model::{BenchmarkResult, EffectKind, Explanation, FunctionId, SourceLine};

/// Edited lines that add this much of the increase need no other evidence.
const CONVINCING_SHARE: f64 = 0.3;
/// Another edit is named if it has this much.
const NOTABLE_SHARE: f64 = 0.15;
const MOST_OTHERS: usize = 2;
/// Changes here can cost something although no instruction is attributed to them.
const HEADERS: [&str; 5] = [".h", ".hpp", ".hh", ".inc", ".inl"];

pub struct Inquiry<'a> {
    pub rise: &'a Rise<'a>,
    pub edits: &'a Edits<'a>,
    pub sources: Sources<'a>,
    /// The graph shows the rise. If not, only the samples' top function says where it is.
    pub is_visible: bool,
}

/// An edited function, and the part of the increase that leads to it.
#[derive(Clone, Copy)]
struct Cause {
    function: FunctionId,
    part: f64,
}

impl Inquiry<'_> {
    pub fn blame(&self, result: &BenchmarkResult, explanation: &mut Explanation) {
        let rise = self.rise;
        let top = rise.named(&explanation.function);
        let chain = top.map(|top| rise.chain(top)).unwrap_or_default();
        let name = |function| rise.head.name(function).to_owned();
        let spenders = self.spenders(top, &chain);
        let inlined = top.and_then(|top| self.inlined_culprit(top));
        let first_own = chain.iter().position(|&function| rise.is_own(function));
        explanation.inlined = inlined.map(name);
        explanation.caller = first_own.filter(|&at| at > 0).map(|at| name(chain[at]));

        let causes = self.causes(&spenders);
        let is_proved = causes.first().is_some_and(|it| self.is_convincing(it.function, 0.0));
        let library = &chain[..first_own.unwrap_or(chain.len())];
        // A moved dependency outweighs an edit that merely lies on the way to it.
        let moved = || outside::moved_dependency(rise, self.sources.change, library);
        let dependency = if is_proved { None } else { moved() };
        let uninlined = if is_proved { None } else { effect::lost_inlining(rise, self.edits) };
        let cause = if dependency.is_some() { None } else { causes.first().copied() };
        let owner = uninlined.map(|(caller, _)| caller).or(cause.map(|it| it.function));
        let owner = owner.or(spenders.first().map(|it| it.0)).or(first_own.map(|at| chain[at]));
        explanation.owner = owner.map(|it| without_closures(rise.head.name(it)).into());
        explanation.effect =
            owner.map(|owner| effect::of(result, rise, (owner, &chain), uninlined.map(|it| it.1)));

        explanation.line = cause.and_then(|cause| self.line_of(cause)).or_else(|| {
            let edit = if dependency.is_some() { return None } else { self.edit_elsewhere(owner)? };
            self.changed_line(edit, false)
        });
        let hottest = spenders.first().and_then(|it| self.hottest_line(it.0));
        let Some(line) = &explanation.line else {
            explanation.outside_diff =
                dependency.or_else(|| outside::other_changes(rise, self.edits, self.sources));
            explanation.line = hottest;
            return;
        };
        let is_apart = |other: &SourceLine| (&other.file, other.line) != (&line.file, line.line);
        let is_told =
            explanation.effect.as_ref().is_some_and(|it| it.kind == EffectKind::MoreCalls);
        explanation.shows_at = hottest.filter(|it| is_apart(it) && !is_told);
        let others = self.others(&causes).into_iter().filter_map(|cause| self.line_of(cause));
        explanation.other_lines = others.filter(is_apart).take(MOST_OTHERS).collect();
    }

    fn spenders(&self, top: Option<FunctionId>, chain: &[FunctionId]) -> Vec<(FunctionId, f64)> {
        if self.is_visible {
            return self.rise.spenders();
        }
        let inside = top.into_iter().flat_map(|top| self.rise.with_inlined(top));
        let mut own: Vec<FunctionId> = inside.filter(|&it| self.rise.is_own(it)).collect();
        own.sort_by(|&a, &b| self.rise.head.own[b].total_cmp(&self.rise.head.own[a]));
        let edited = own.iter().find(|&&it| !self.edits.of(it).is_empty());
        let chosen = edited.or(own.first()).or(chain.iter().find(|&&it| self.rise.is_own(it)));
        Vec::from_iter(chosen.map(|&function| (function, self.rise.size)))
    }

    /// The function inlined into `function` that has most of the rise in its self cost.
    fn inlined_culprit(&self, function: FunctionId) -> Option<FunctionId> {
        let gains =
            self.rise.with_inlined(function).into_iter().map(|it| (it, gain(self.rise.own(it))));
        let risen: f64 = gains.clone().map(|(_, gain)| gain.max(0.0)).sum();
        gains.skip(1).find(|(_, gain)| *gain > risen / 2.0).map(|it| it.0)
    }

    fn is_convincing(&self, function: FunctionId, part: f64) -> bool {
        self.edits.all.iter().any(|edit| edit.functions.contains(&function))
            && self.edits.added_in(function) >= (CONVINCING_SHARE * self.rise.size).max(part / 2.0)
    }

    /// Largest first. Each spender's cost goes to the nearest caller whose edits can explain it.
    fn causes(&self, spenders: &[(FunctionId, f64)]) -> Vec<Cause> {
        let (mut parts, mut may_explain) = (BTreeMap::new(), BTreeMap::new());
        for &(spender, part) in spenders {
            let chain = self.rise.chain(spender);
            let own = || chain.iter().copied().filter(|&it| self.rise.is_own(it));
            let cause = own().find(|&it| self.is_convincing(it, part)).or_else(|| {
                own().find(|&it| {
                    *may_explain.entry(it).or_insert_with(|| {
                        !self.edits.of(it).is_empty() && !self.edits.is_only_run_more(it)
                    })
                })
            });
            cause.into_iter().for_each(|cause| *parts.entry(cause).or_default() += part);
        }
        let spent: f64 = spenders.iter().map(|(_, part)| part).sum();
        let causes = parts.into_iter().map(|(function, part)| Cause { function, part });
        let mut causes: Vec<Cause> = causes.filter(|it| it.part >= NOTABLE_SHARE * spent).collect();
        causes.sort_by(|a, b| b.part.total_cmp(&a.part));
        causes
    }

    /// The lesser causes, and the edits that newly call the first.
    fn others(&self, causes: &[Cause]) -> Vec<Cause> {
        let Some((first, rest)) = causes.split_first() else { return Vec::new() };
        let callers = self.rise.chain(first.function).into_iter().skip(1).filter(|&function| {
            self.is_convincing(function, first.part)
                && rest.iter().all(|it| it.function != function)
        });
        let callers = callers.map(|function| Cause { function, part: first.part });
        callers.chain(rest.iter().copied()).collect()
    }

    fn line_of(&self, cause: Cause) -> Option<SourceLine> {
        self.changed_line(self.edits.likeliest(cause.function, cause.part)?, true)
    }

    /// An edit off the path can still cause the cost: a worse hash, a smaller buffer, a constant.
    fn edit_elsewhere(&self, owner: Option<FunctionId>) -> Option<&Edit<'_>> {
        let entries = &self.rise.costs.head.entries;
        let has_ending =
            |file: &str, endings: &[&str]| endings.iter().any(|ending| file.ends_with(ending));
        let ranked = self.edits.all.iter().filter_map(|edit| {
            let in_file = || entries.iter().filter(move |entry| entry.file == edit.file);
            let could_matter = in_file().next().is_some()
                || has_ending(edit.file, &HEADERS)
                || outside::may_have_run_unseen(self.rise, self.sources, edit.file);
            let rank = (
                !edit.functions.is_empty(),
                in_file().any(|entry| owner == Some(entry.function)),
                in_file().next().is_some(),
            );
            // A harmless edit leaves its function's cost as it was.
            let moved =
                edit.functions.iter().map(|&it| self.edits.gain(edit, it).abs()).sum::<f64>();
            could_matter.then_some((rank, moved, edit))
        });
        let ranked: Vec<_> = ranked.collect();
        // With no line costs to go by, only a lone edit is worth naming.
        if entries.is_empty() && ranked.len() != 1 {
            return None;
        }
        ranked.iter().max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|it| it.2)
    }

    /// The one of an edit's lines that adds the most cost.
    fn changed_line(&self, edit: &Edit<'_>, on_path: bool) -> Option<SourceLine> {
        let (text, edited) = ((self.sources.read)(edit.file)?, &edit.hunk.lines.head);
        let worded =
            self.edits.added_by_line(edit).into_iter().filter(|(line, _)| has_words(&text, *line));
        let removed = words(&edit.hunk.code.head).next().is_none();
        let later = if removed { 0..0 } else { edit.first_code..edited.end };
        let line =
            worded.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(line, _)| line).or_else(|| {
                later.chain((1..=edit.first_code).rev()).find(|&it| has_words(&text, it))
            })?;
        let function = edit.functions.iter().copied().min_by_key(|&function| {
            let entries = self.rise.costs.head.entries_of(Some(function));
            entries.filter(|it| it.file == edit.file).map(|it| it.line.abs_diff(line)).min()
        });
        Some(SourceLine {
            changed: true,
            on_path,
            removed,
            ..self.line(edit.file, line, function)?
        })
    }

    /// The line of `function` whose cost rose most, if that is much of the increase.
    fn hottest_line(&self, function: FunctionId) -> Option<SourceLine> {
        let ids = Some(self.rise.ids(function));
        let lines = costs::aligned(self.rise.costs, self.sources.change, ids).into_iter();
        let ((file, line), _) = lines
            .filter(|(_, costs)| self.is_visible && gain(*costs) > NOTABLE_SHARE * self.rise.size)
            .max_by(|a, b| gain(a.1).total_cmp(&gain(b.1)))?;
        self.line(file, line, Some(function)).filter(|it| words(&it.text).next().is_some())
    }

    fn line(&self, file: &str, line: u32, function: Option<FunctionId>) -> Option<SourceLine> {
        let text = (self.sources.read)(file)?;
        Some(SourceLine {
            file: file.into(),
            line,
            text: excerpts::clipped(text.lines().nth(line as usize - 1)?.trim()),
            function: function.map(|it| without_closures(self.rise.head.name(it)).into()),
            on_path: true,
            ..SourceLine::default()
        })
    }
}

/// A Rust closure goes by the function that it is written in.
fn without_closures(name: &str) -> &str {
    ["::{{closure}}", "::{closure#"].iter().fold(name, |name, mark| {
        name.split(mark)
            .next()
            .filter(|it| it.matches('<').count() == it.matches('>').count())
            .unwrap_or(name)
    })
}

/// A lone bracket may run destructors, but tells a reader nothing.
fn has_words(text: &str, line: u32) -> bool {
    text.lines().nth(line as usize - 1).is_some_and(|line| words(line).next().is_some())
}
