//! Finds out which of the functions that a change edits ran in a benchmark.

mod candidate;
mod compiled;
mod interpreted;

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::HostRunner;
use crate::judge;
use crate::lang::file_kinds;
use crate::model::{
    Change, EditedCode, Hunk, Language, PairEvidence, Side, Sighting, TracedRun, is_compiled,
    source,
};
use candidate::Candidate;
use interpreted::Reach;

pub fn edits(runner: &HostRunner<'_>, built: &PairEvidence) -> Vec<EditedCode> {
    let (plan, workspace) = (runner.plan, runner.launcher.workspace);
    let is_required = |file: &str| plan.must_cover.iter().any(|it| it == file);
    let read = |file: &str| workspace.source(Side::Head, Path::new(file));
    let mut change = workspace.change();
    change.hunks.retain(|file, hunks| {
        let (path, tests) =
            (Path::new(file), file_kinds::inline_tests(&read(file).unwrap_or_default()));
        hunks.retain(|hunk| {
            hunk.first_code.is_some_and(|line| tests.as_ref().is_none_or(|it| !it.contains(&line)))
        });
        !hunks.is_empty()
            && workspace.checkouts.head.files.contains_key(path)
            && !workspace.is_auxiliary(path, is_required(file))
    });
    let candidates = candidates(&change, &read);
    let seen = compiled::seen(runner, built, &change, &candidates);
    let (used, runs) = (judge::read_on_head(built), || traced_runs(runner, built));
    let is_watched = runs().all(|it| it.is_some_and(TracedRun::is_watched))
        && built.builds.sides.head.iter().all(|it| !it.footprint.is_unwatched);
    let is_unread = |file: &str| is_watched && !used.contains(&PathBuf::from(file));
    let edit = |file: &str, line, function, basis: Sighting| EditedCode {
        file: file.into(),
        line,
        function,
        ran: basis.ran(),
        basis,
        must_run: is_required(file) && !plan.accepts_all,
    };
    let in_compiled = |file: &str, sighting: &dyn Fn(&compiled::Seen<'_>) -> Sighting| match &seen {
        _ if is_unread(file) => Sighting::Unused,
        Some(seen) => sighting(seen),
        None if is_out_of_reach(runner, built, file) => Sighting::Unused,
        None => Sighting::Indirect,
    };
    let describe = |candidate: &Candidate<'_>| {
        let Candidate { file, definition } = candidate;
        let line = first_edit(&change.hunks[*file], &definition.lines)?;
        let basis = in_compiled(file, &|seen| seen.sighting(candidate, &read));
        Some(edit(file, line, Some(definition.name.clone()), basis))
    };
    let mut edits: Vec<EditedCode> = candidates.iter().filter_map(describe).collect();
    let scripts = interpreted::reach(runner, built, &change);
    for (file, hunks) in &change.hunks {
        let (language, functions) = (Language::of_source(file), scripts.get(file.as_str()));
        edits.extend(functions.into_iter().flat_map(|all| edited(all, hunks)).map(|(it, line)| {
            let basis = match (it.ran, &it.name) {
                (Some(true), _) => Sighting::Ran,
                (Some(false), Some(_)) => Sighting::Idle,
                (Some(false), None) => Sighting::Unused,
                (None, _) => Sighting::Unsure,
            };
            edit(file, line, it.name.clone(), basis)
        }));
        // Then it takes an entry for the whole file, or its claim would hold for want of any.
        let is_unaccounted = is_required(file) && !edits.iter().any(|it| it.file == *file);
        let basis = match (language, functions) {
            (_, Some(functions)) => {
                let is_loaded = runs().flatten().any(|it| it.opened.contains(Path::new(file)))
                    || functions.iter().any(|it| it.ran == Some(true));
                match is_loaded {
                    // Another shard may not load it.
                    true if is_unaccounted || plan.shard.is_some() => Sighting::Ran,
                    false if is_unaccounted && is_unread(file) => Sighting::Unused,
                    _ => continue,
                }
            }
            (None, _) if !is_unaccounted => continue,
            (None, _) if is_compiled(file) => {
                let has_functions =
                    !source::definitions(file, &read(file).unwrap_or_default()).is_empty();
                in_compiled(file, &|seen| seen.sighting_of_file(file, has_functions))
            }
            _ if is_unread(file) => Sighting::Unused,
            (Some(language), _)
                if runs().any(|it| {
                    it.is_none_or(|it| !it.is_watched() || it.languages.contains(&language))
                }) =>
            {
                Sighting::Unrecorded
            }
            _ => Sighting::Indirect,
        };
        edits.extend(hunks[0].first_code.map(|line| edit(file, line, None, basis)));
    }
    edits.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    edits
}

/// Of each benchmark on head, or `None` where it never started.
fn traced_runs<'a>(
    runner: &'a HostRunner<'_>,
    built: &'a PairEvidence,
) -> impl Iterator<Item = Option<&'a TracedRun>> {
    let logs = runner.benchmarks.iter().zip(&built.logs);
    logs.filter(|(it, _)| it.role.is_run()).map(|(_, log)| Some(&*log.warm_up(Side::Head)?.traced))
}

/// No benchmark read the file, nor anything that a build could have made of it.
fn is_out_of_reach(runner: &HostRunner<'_>, built: &PairEvidence, file: &str) -> bool {
    let is_apart = |it: &TracedRun| !it.may_use_products && !it.read.contains(Path::new(file));
    traced_runs(runner, built).all(|it| it.is_some_and(is_apart))
}

/// Each with its first edited line. Of nested ones, the outermost that did not run, or the innermost.
fn edited<'a>(functions: &'a [Reach], hunks: &'a [Hunk]) -> impl Iterator<Item = (&'a Reach, u32)> {
    let holds = |outer: &Range<u32>, inner: &Range<u32>| {
        outer != inner && outer.start <= inner.start && inner.end <= outer.end
    };
    functions.iter().filter_map(move |function| {
        let line = first_edit(hunks, &function.lines)?;
        let speaks_for_it = |other: &Reach| {
            (other.ran == Some(false) && holds(&other.lines, &function.lines))
                || (function.ran != Some(false)
                    && holds(&function.lines, &other.lines)
                    && other.lines.contains(&line))
        };
        (!functions.iter().any(speaks_for_it)).then_some((function, line))
    })
}

fn first_edit(hunks: &[Hunk], lines: &Range<u32>) -> Option<u32> {
    let inside = |hunk: &Hunk| {
        let (first, edited) = (hunk.first_code?, &hunk.lines.head);
        match edited.is_empty() {
            // What was removed just before a function was no part of it.
            true => (lines.start < edited.start && edited.start < lines.end).then_some(first),
            false => Some(first.max(lines.start)).filter(|it| *it < lines.end.min(edited.end)),
        }
    };
    hunks.iter().find_map(inside)
}

/// The outermost edited functions in compiled languages.
fn candidates<'a>(change: &'a Change, read: &dyn Fn(&str) -> Option<String>) -> Vec<Candidate<'a>> {
    let mut found = Vec::new();
    for (file, hunks) in change.hunks.iter().filter(|(file, _)| is_compiled(file)) {
        let mut end = 0;
        for definition in source::definitions(file, &read(file).unwrap_or_default()) {
            let is_outermost = definition.lines.start >= end;
            end = end.max(definition.lines.end);
            if is_outermost && !definition.is_test && first_edit(hunks, &definition.lines).is_some()
            {
                found.push(Candidate { file, definition });
            }
        }
    }
    found
}
