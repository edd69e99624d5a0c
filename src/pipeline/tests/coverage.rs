//! Edits that `must_cover` holds.

use super::script::{Script, bench};
use crate::judge;
use crate::model::*;

fn editing(basis: Sighting) -> Script {
    Script::new(&(bench("a", "") + &bench("b", ""))).editing("a.c", basis)
}

#[test]
fn only_an_edit_that_was_seen_to_run_is_covered() {
    use Sighting::*;
    editing(Ran).run().is(Verdict::Pass);
    for basis in [Unrecorded, Unsure, Idle, Absent, Indirect, Unused] {
        editing(basis).run().is(Verdict::Error).ends("", "", Lack::NotCovered).says("`a.c`");
        editing(basis).accepting("*").run().is(Verdict::Pass);
    }
}

#[test]
fn one_shard_that_runs_an_edit_covers_it() {
    let merged = |seen: [Sighting; 2]| {
        let shard = |index: u32| {
            let mut script = editing(seen[index as usize - 1]);
            script.options.shard = Some(Shard { index, count: 2, benchmarks: None });
            script.run().is(Verdict::Pass).report.clone()
        };
        judge::merge(vec![shard(1), shard(2)]).verdict
    };
    assert_eq!(merged([Sighting::Idle, Sighting::Ran]), Verdict::Pass);
    assert_eq!(merged([Sighting::Idle, Sighting::Unsure]), Verdict::Error);
}
