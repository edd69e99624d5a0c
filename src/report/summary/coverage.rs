//! What a verdict does not cover, for its opening lines.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::units::counted;
use crate::model::{CaveatKind, EditedCode, End, Excuse, Report, Status};
use crate::report::document::{Line, code, text};
use crate::report::opening_line::some_of;

pub fn excuse_in_words(excuse: Excuse) -> &'static str {
    match excuse {
        Excuse::NotGated => "not gated",
        Excuse::Skipped => "skipped",
        Excuse::Accepted => "accepted",
        Excuse::BrokenBase => "with a broken base",
        Excuse::Removed => "removed",
        Excuse::New => "new",
        Excuse::UndrivenTarget => "in a target that cannot be run",
        Excuse::NoAnchor => "with no anchor to compare",
        Excuse::NotMeasurable => "not measurable",
        Excuse::OtherShard => "in other shards",
    }
}

/// "4 of 9 checks not judged (3 new, 1 not gated)"
pub fn not_judged(report: &Report) -> Option<String> {
    let mut counts: BTreeMap<Option<Excuse>, usize> = BTreeMap::new();
    for obligation in &report.obligations {
        match obligation.end {
            End::Judged { .. } | End::Proved { .. } => {}
            End::Excused { reason } => *counts.entry(Some(reason)).or_default() += 1,
            End::Unmet { .. } => *counts.entry(None).or_default() += 1,
        }
    }
    let words = |excuse: &Option<Excuse>| excuse.map_or("unmet", excuse_in_words);
    let reasons: Vec<String> =
        counts.iter().map(|(excuse, count)| format!("{count} {}", words(excuse))).collect();
    let (count, all) = (counts.values().sum::<usize>(), counted(report.obligations.len(), "check"));
    (count > 0).then(|| format!("{count} of {all} not judged ({})", reasons.join(", ")))
}

/// The benchmarks whose status is `unchanged` only for want of a better one.
pub fn ungated(report: &Report) -> BTreeSet<&str> {
    let settled: BTreeSet<&String> = report
        .obligations
        .iter()
        .filter(|each| each.end.is_settled())
        .map(|each| &each.benchmark)
        .collect();
    let unchanged = report
        .benchmarks
        .iter()
        .filter(|each| report.plan.is_some() && each.status == Status::Unchanged);
    unchanged.filter(|each| !settled.contains(&each.name)).map(|each| each.name.as_str()).collect()
}

/// The words before and after the names, and whether a pass then deserves a second look.
fn wording(kind: &CaveatKind) -> Option<(&'static str, &'static str, bool)> {
    Some(match kind {
        CaveatKind::UnreadChange => ("", ", which no build or benchmark read", false),
        CaveatKind::Unwatched => {
            ("whether each side ran only its own code, which could not be traced", "", false)
        }
        CaveatKind::BenchFiles => ("the change to ", ", which both sides ran", false),
        CaveatKind::BenchmarkChanged => {
            ("whether the work is the same after the change to ", "", false)
        }
        CaveatKind::DefinitionChanged => ("the change to a benchmark's ", "", false),
        CaveatKind::ConfigChanged => ("the change to the config's ", "", false),
        CaveatKind::ConfigMoved => {
            ("one of the two configs that base and head find from here", "", true)
        }
        CaveatKind::BaseConfig => ("base's config, which cannot be read", "", true),
        CaveatKind::SameCommit => {
            ("any change, since base and head are the same commit", "", false)
        }
        CaveatKind::FailedProcess => {
            ("the work of ", ", one of whose processes fails on both sides", true)
        }
        CaveatKind::UnderFloor => {
            ("a rise in ", " that is over its limit, but under the floor", false)
        }
        CaveatKind::GoodNotAncestor => ("the commits of ", " that the bad one lacks", true),
        CaveatKind::ThreadsOutside => ("the threads that ", " starts", false),
        CaveatKind::CpuDispatch => ("the counts of the code that ", " runs natively", false),
        CaveatKind::ShortBatch => ("a small rise in the time of ", "", false),
        // Another version knew what it means, and it may be grave.
        CaveatKind::Other(_) => ("what the notes below describe", "", true),
        _ => return None,
    })
}

/// The edited code that no benchmark ran. That is grave if none of the edited code did run.
fn unreached(report: &Report) -> Option<(Line, bool)> {
    let unread = report.caveats.iter().filter(|it| it.kind == CaveatKind::UnreadChange);
    let is_told = |file: &String| unread.clone().any(|it| it.subjects.contains(file));
    let mut missed: Vec<&EditedCode> =
        report.edits.iter().filter(|it| it.ran == Some(false) && !is_told(&it.file)).collect();
    missed.sort_by_key(|it| !it.must_run);
    let name = |edit: &&EditedCode| match &edit.function {
        Some(function) => code(function).text(" (").source(&edit.file, edit.line).text(")"),
        None => code(&edit.file),
    };
    let which = if report.shard.is_some() { "no benchmark of this shard" } else { "no benchmark" };
    let list = some_of(missed.iter().map(name));
    let line = text("the change to ").then(list).text(format!(", which {which} ran"));
    (!missed.is_empty()).then(|| (line, report.edits.iter().all(|it| it.ran == Some(false))))
}

/// What no measurement can have seen, a line for each kind, and whether it is grave.
pub fn gaps(report: &Report) -> Vec<(Line, bool)> {
    if report.plan.is_none() {
        return Vec::new();
    }
    let of_benchmarks = report
        .benchmarks
        .iter()
        .flat_map(|each| each.caveats.iter().map(|caveat| (Some(&each.name), caveat)));
    let mut kinds: BTreeMap<&CaveatKind, BTreeSet<&String>> = BTreeMap::new();
    for (benchmark, caveat) in
        report.caveats.iter().map(|caveat| (None, caveat)).chain(of_benchmarks)
    {
        let names = if caveat.subjects.is_empty() {
            Vec::from_iter(benchmark)
        } else {
            Vec::from_iter(&caveat.subjects)
        };
        // With none, it is only about a `build` that each side ran for itself, which was measured.
        if caveat.kind != CaveatKind::ConfigChanged || !caveat.subjects.is_empty() {
            kinds.entry(&caveat.kind).or_default().extend(names);
        }
    }
    let phrase = |(kind, names): (&CaveatKind, BTreeSet<&String>)| {
        let (before, after, is_grave) = wording(kind)?;
        let takes_names = before.is_empty() || before.ends_with(' ');
        let list = takes_names.then(|| some_of(names.iter().map(|name| code(name))));
        Some((text(before).then(list.unwrap_or_default()).text(after), is_grave))
    };
    unreached(report).into_iter().chain(kinds.into_iter().filter_map(phrase)).collect()
}
