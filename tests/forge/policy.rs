//! A change may add to its gate but not weaken it, unless someone accepts that.

use crate::project::{BUILD, check_out_shallow, entry, project, slow_down, trial_merge};
use crate::support::Repo;

const BASE_RULES: [&str; 2] = ["--definitions", "base"];

#[test]
#[ignore = "slow"]
fn a_change_cannot_weaken_its_own_gate() {
    let repo = project("", &["a", "b", "c", "d"]);
    ["a", "b", "c"].into_iter().for_each(|name| slow_down(&repo, name));
    let config = [
        &format!("accept_trailers = true\n{BUILD}"),
        &entry("a", "a"),
        "thresholds = { instructions = \"90%\", cycles = \"90%\" }\n",
        &entry("b", "e"),
        &entry("renamed", "e"),
        "renamed_from = \"c\"\n",
        &entry("added", "e"),
    ];
    repo.write("perfgate.toml", &config.concat());
    repo.commit("weaken\n\nPerfgate-Accept: a trust me");
    let outcome = repo.check(&BASE_RULES);
    outcome.exits(1).says(&[
        "edits its definition",
        "accept_trailers",
        "removes the benchmark `d`",
    ]);
    let statuses = outcome.report["benchmarks"].as_array().unwrap().iter();
    let mut statuses: Vec<_> = statuses
        .map(|each| format!("{} {}", each["name"], each["status"]).replace('"', ""))
        .collect();
    statuses.sort();
    assert_eq!(
        statuses,
        ["a regressed", "added unchanged", "b regressed", "d removed", "renamed regressed"]
    );
    assert_eq!(outcome.bench("renamed")["renamed_from"], "c");
}

#[test]
fn a_removal_needs_acceptance_and_stays_visible() {
    let repo = project("", &["a", "b"]);
    repo.write("perfgate.toml", &format!("{BUILD}{}", entry("a", "a")));
    repo.check(&BASE_RULES).exits(2).has("b", "removed").says(&["perfgate-accept"]);
    let accepted = repo.check(&["--definitions", "base", "--accept", "b", "--accept", "typo"]);
    accepted.exits(0).has("b", "accepted").says(&["its removal"]).warns("idle-acceptance");
}

#[test]
fn acceptance_excuses_an_outdated_definition_but_not_a_crash() {
    let repo = project("", &["a", "b"]);
    repo.edit("main.c", "  unsigned x", "  if (argv[1][0] < 'c') return 1;\n  unsigned x");
    repo.edit("perfgate.toml", "\"./app\", \"a\"", "\"./app\", \"c\"");
    let outcome = repo.check(&["--definitions", "base", "--accept", "*"]);
    outcome.exits(2).has("a", "accepted").has("b", "failed");
}

#[test]
fn report_only_keeps_the_verdict() {
    let repo = project("", &["a"]);
    slow_down(&repo, "a");
    let outcome = repo.check(&["--report-only"]);
    outcome.exits(0).says(&["report only"]);
    assert_eq!(outcome.report["verdict"], "fail");
}

#[test]
#[ignore = "slow"]
fn a_trailer_is_found_behind_a_shallow_trial_merge_and_only_in_the_change() {
    let origin = project("accept_trailers = true", &["a", "b"]);
    origin.sh("git checkout -q main");
    origin.commit("old\n\nPerfgate-Accept: b long ago");
    origin.sh("git checkout -qB topic");
    ["a", "b"].into_iter().for_each(|name| slow_down(&origin, name));
    origin.commit("slower\n\nPerfgate-Accept: a checks more");
    origin.commit("tidy");
    let (base, job) = (trial_merge(&origin), Repo::empty());
    check_out_shallow(&origin, "trial", &job);
    let outcome = job.check(&["--baseline", &base, "--definitions", "base"]);
    outcome.exits(1).has("a", "accepted").has("b", "regressed").says(&["trailer: checks more"]);
}
