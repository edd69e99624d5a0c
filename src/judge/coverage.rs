//! Judges whether the edited code that `must_cover` holds ran, over all shards.

use std::collections::BTreeSet;

use crate::diagnostic::Diagnostic;
use crate::model::{
    Claim, EditedCode, End, Excuse, Lack, ObligationResult, Plan, Sighting, Status,
};
use crate::plan::LABEL;

/// What one run of all the shards' benchmarks would have found.
pub fn merge(mut edits: Vec<EditedCode>) -> Vec<EditedCode> {
    let files = |is_wanted: fn(&EditedCode) -> bool| -> BTreeSet<String> {
        edits.iter().filter(|it| is_wanted(it)).map(|it| it.file.clone()).collect()
    };
    // A shard that cannot see into a script speaks of the whole file.
    let entered = files(|it| it.basis < Sighting::Indirect);
    let unrecorded = files(|it| it.function.is_none() && it.basis == Sighting::Unrecorded);
    edits.retain(|it| match it.basis {
        Sighting::Indirect | Sighting::Unused if it.function.is_none() => {
            !entered.contains(&it.file)
        }
        Sighting::Ran => it.function.is_some(),
        Sighting::Idle => !unrecorded.contains(&it.file),
        _ => true,
    });
    let place = |it: &EditedCode| (it.file.clone(), it.line, it.function.clone());
    edits.sort_by_key(|it| (place(it), it.basis));
    edits.dedup_by_key(|it| place(it));
    edits
}

/// Ends one of the plan's claims on a file.
pub fn claim(
    plan: &Plan,
    file: &str,
    edits: Option<&[EditedCode]>,
) -> (ObligationResult, Option<Diagnostic>) {
    let (ended, problem) = end(file, edits);
    let excuse = match edits {
        Some(_) if plan.accepts_all && problem.is_some() => Excuse::Accepted,
        // Another shard may run the code, so the shards are judged together.
        Some(_) if !plan.accepts_all && plan.shard.is_some_and(|shard| shard.count > 1) => {
            Excuse::OtherShard
        }
        _ => return (ended, problem),
    };
    (ObligationResult { end: excuse.into(), ..ended }, None)
}

/// It holds only if every edit there was seen to run.
pub fn end(file: &str, edits: Option<&[EditedCode]>) -> (ObligationResult, Option<Diagnostic>) {
    let ended = |end: End| Claim::Covered { file: file.into() }.ended("", end);
    let Some(edits) = edits else { return (ended(Lack::NotMeasured.into()), None) };
    let unseen = edits.iter().filter(|it| it.file == file && it.ran != Some(true));
    let Some(edit) = unseen.min_by_key(|it| it.ran.is_none()) else {
        return (ended(Status::Unchanged.into()), None);
    };
    let code =
        edit.function.as_ref().map_or(format!("`{file}`"), |name| format!("`{name}` in `{file}`"));
    let (what, help) = match edit.basis {
        Sighting::Idle | Sighting::Unused | Sighting::Ran => {
            ("no benchmark ran it", "add a benchmark that runs it")
        }
        Sighting::Unsure | Sighting::Absent => (
            "no benchmark was seen to run it",
            "add a benchmark that runs it, or keep the compiler from folding it away",
        ),
        Sighting::Unrecorded => (
            "nothing tells what ran of it",
            "build with debug information or source maps, and let every benchmark end by itself; or take it out of `must_cover`",
        ),
        Sighting::Indirect => (
            "nothing tells what ran of it",
            "have a benchmark run its code as a native program, Python or JavaScript; or take it out of `must_cover`",
        ),
    };
    let problem =
        Diagnostic::new(format!("`must_cover` holds {code}, which this change edits, but {what}"));
    (
        ended(Lack::NotCovered.into()),
        Some(problem.help(format!("{help}; to merge without that, add the label `{LABEL}`"))),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use Sighting::*;

    fn edit(function: Option<&str>, basis: Sighting) -> EditedCode {
        let (function, ran) = (function.map(Into::into), basis.ran());
        EditedCode { file: "a.py".into(), line: 1, function, ran, basis, must_run: true }
    }

    #[test]
    fn a_shard_that_knows_nothing_of_an_edit_overrules_no_other() {
        for (one, other, merged) in [
            (Idle, Absent, Some(false)),
            (Idle, Indirect, Some(false)),
            (Idle, Unsure, None),
            (Absent, Unused, None),
            (Ran, Unrecorded, Some(true)),
        ] {
            let edits = merge(vec![edit(Some("f"), other), edit(Some("f"), one)]);
            assert_eq!(Vec::from_iter(edits.iter().map(|it| it.ran)), [merged]);
        }
    }

    #[test]
    fn a_whole_file_gives_way_to_its_functions_unless_it_ran_unrecorded() {
        let (ran, idle) = (edit(Some("f"), Ran), edit(Some("f"), Idle));
        assert_eq!(merge(vec![edit(None, Unused), ran.clone()]), [ran]);
        assert_eq!(merge(vec![edit(None, Unused), edit(None, Ran)]), []);
        let unrecorded = merge(vec![idle, edit(None, Unrecorded)]);
        assert_eq!(unrecorded, [edit(None, Unrecorded)]);
        assert!(end("a.py", Some(&unrecorded)).0.end.is_unmet());
    }
}
