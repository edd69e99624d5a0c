//! Finds out which of the functions that a change edits ran in a benchmark.

mod candidate;
mod compiled;
mod interpreted;

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::HostRunner;
use crate::model::source::{self};
use crate::model::{
    CaveatKind, Change, Conduct, EditedCode, Evidence, Hunk, Language, Report, Side, Sighting,
    is_compiled,
};
use candidate::Candidate;
use interpreted::Reach;

/// Nobody expects a benchmark to run what is in these.
const AUXILIARY: &str = "test tests testing testdata __tests__ spec example examples bench benches \
    benchmark benchmarks doc docs fuzz conftest";

/// Adds them to the report. Those in the `required` files must have run.
pub fn add_to(
    report: &mut Report,
    runner: &HostRunner<'_>,
    evidence: &Evidence,
    required: &[PathBuf],
) {
    let workspace = runner.launcher.workspace;
    let mut change = workspace.change();
    let project = change.project.clone();
    change.hunks.retain(|file, hunks| {
        hunks.retain(|hunk| hunk.first_code.is_some());
        !hunks.is_empty()
            && workspace.checkouts.head.files.contains_key(Path::new(file))
            && !is_auxiliary(Path::new(file).strip_prefix(&project).ok())
    });
    let read = |file: &str| workspace.source(Side::Head, Path::new(file));
    let candidates = candidates(&change, &read);
    let seen = compiled::seen(runner, evidence, &change, &candidates);
    let unread = report.caveats.iter().filter(|it| it.kind == CaveatKind::UnreadChange);
    let is_unread = |file: &str| unread.clone().any(|it| it.subjects.iter().any(|it| it == file));
    let edit = |file: &str, line, function, basis: Sighting| EditedCode {
        file: file.into(),
        line,
        function,
        ran: basis.ran(),
        basis,
        must_run: required.iter().any(|path| path == Path::new(file)),
    };
    let describe = |candidate: &Candidate<'_>| {
        let Candidate { file, definition } = candidate;
        let line = first_edit(&change.hunks[*file], &definition.lines)?;
        let basis = match &seen {
            _ if is_unread(file) => Sighting::Unused,
            Some(seen) => seen.sighting(candidate, &read),
            None if is_out_of_reach(runner, evidence, file) => Sighting::Unused,
            None => Sighting::Indirect,
        };
        Some(edit(file, line, Some(definition.name.clone()), basis))
    };
    let mut edits: Vec<EditedCode> = candidates.iter().filter_map(describe).collect();
    let scripts = interpreted::reach(runner, evidence, &change);
    for (file, hunks) in &change.hunks {
        let Some(language) = Language::of_source(file) else { continue };
        if let Some(functions) = scripts.get(file.as_str()) {
            edits.extend(edited(functions, hunks).map(|(it, line)| {
                let basis = match (it.ran, &it.name) {
                    (true, _) => Sighting::Ran,
                    (false, Some(_)) => Sighting::Idle,
                    (false, None) => Sighting::Unused,
                };
                edit(file, line, it.name.clone(), basis)
            }));
            // Another shard may not load it, and an edit outside its functions has no other entry.
            let loads = |it: &Conduct| it.opened.contains(Path::new(file));
            if report.shard.is_some() && conducts(runner, evidence).flatten().any(loads) {
                edits.extend(hunks[0].first_code.map(|line| edit(file, line, None, Sighting::Ran)));
            }
            continue;
        }
        let runs_language = |it: &Conduct| !it.is_traced || it.languages.contains(&language);
        let basis = if is_unread(file) {
            Sighting::Unused
        } else if conducts(runner, evidence).any(|it| it.is_none_or(runs_language)) {
            Sighting::Unrecorded
        } else {
            Sighting::Indirect
        };
        edits.extend(hunks[0].first_code.map(|line| edit(file, line, None, basis)));
    }
    edits.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    report.edits = edits;
}

/// Of each benchmark on head, or `None` where it never started.
fn conducts<'a>(
    runner: &'a HostRunner<'_>,
    evidence: &'a Evidence,
) -> impl Iterator<Item = Option<&'a Conduct>> {
    let logs = runner.plan.benchmarks.iter().zip(&evidence.logs);
    logs.filter(|(it, _)| it.role.is_run()).map(|(_, log)| Some(&*log.warm_up(Side::Head)?.conduct))
}

/// No benchmark read the file, nor anything that a build could have made of it.
fn is_out_of_reach(runner: &HostRunner<'_>, evidence: &Evidence, file: &str) -> bool {
    let is_apart = |it: &Conduct| !it.may_use_products && !it.read.contains(Path::new(file));
    conducts(runner, evidence).all(|it| it.is_some_and(is_apart))
}

/// Each with its first edited line. Of nested ones, the outermost that did not run, or the innermost.
fn edited<'a>(functions: &'a [Reach], hunks: &'a [Hunk]) -> impl Iterator<Item = (&'a Reach, u32)> {
    let holds = |outer: &Range<u32>, inner: &Range<u32>| {
        outer != inner && outer.start <= inner.start && inner.end <= outer.end
    };
    functions.iter().filter_map(move |function| {
        let line = first_edit(hunks, &function.lines)?;
        let speaks_for_it = |other: &Reach| {
            (!other.ran && holds(&other.lines, &function.lines))
                || (function.ran
                    && holds(&function.lines, &other.lines)
                    && other.lines.contains(&line))
        };
        (!functions.iter().any(speaks_for_it)).then_some((function, line))
    })
}

fn is_auxiliary(in_project: Option<&Path>) -> bool {
    let is_listed =
        |word: &str| AUXILIARY.split_whitespace().any(|it| it.eq_ignore_ascii_case(word));
    in_project.is_some_and(|path| {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut folders = path.parent().into_iter().flatten();
        folders.any(|folder| is_listed(&folder.to_string_lossy()))
            || stem.split(['_', '.', '-']).any(is_listed)
            || path.ends_with("build.rs")
            || path.ends_with("setup.py")
    })
}

fn first_edit(hunks: &[Hunk], lines: &Range<u32>) -> Option<u32> {
    let inside = |hunk: &Hunk| {
        let (first, edited) = (hunk.first_code?, &hunk.lines.head);
        match edited.is_empty() {
            // What was removed just before a function was no part of it.
            true => Some(first).filter(|_| lines.start < edited.start && edited.start < lines.end),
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
