//! Judges what ran of the edited code, over all shards.

use std::collections::BTreeSet;

use crate::diagnostic::Diagnostic;
use crate::model::{EditedCode, Language, Sighting};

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

/// The error for code that must run, and of which the benchmarks' set-up cannot tell.
pub fn untold(edits: &[EditedCode]) -> Option<Diagnostic> {
    edits.iter().filter(|it| it.must_run).find_map(|it| {
        let help = match (it.basis, Language::of_source(&it.file)) {
            (Sighting::Unrecorded, None) => {
                "build every benchmark's program with debug information, as `-g` does"
            }
            (Sighting::Indirect, None) => {
                "have a benchmark run the native program that `build` makes of it"
            }
            (Sighting::Unrecorded | Sighting::Indirect, Some(Language::Python)) => {
                "have `python` import it from the project, without `-I`, `-E` or `-S`, and let every benchmark end by itself"
            }
            (Sighting::Unrecorded | Sighting::Indirect, Some(Language::JavaScript)) => {
                "give its bundle a source map, and let every benchmark end by itself"
            }
            _ => return None,
        };
        let message = format!("`must_cover` holds `{}`, but nothing tells what ran of it", it.file);
        Some(Diagnostic::new(message).help(format!("{help}; or take it out of `must_cover`")))
    })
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
            assert_eq!(untold(&edits), None);
        }
    }

    #[test]
    fn a_whole_file_gives_way_to_its_functions_unless_it_ran_unrecorded() {
        let (ran, idle) = (edit(Some("f"), Ran), edit(Some("f"), Idle));
        assert_eq!(merge(vec![edit(None, Unused), ran.clone()]), [ran]);
        assert_eq!(merge(vec![edit(None, Unused), edit(None, Ran)]), []);
        let unrecorded = merge(vec![idle, edit(None, Unrecorded)]);
        assert_eq!(unrecorded, [edit(None, Unrecorded)]);
        assert!(untold(&unrecorded).is_some());
    }
}
