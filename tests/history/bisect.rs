//! `perfgate bisect`

use serde_json::Value;

use crate::project::{assert_near, each, project, slow_down, state, touch};
use crate::support::{Outcome, Repo};

fn bisect(repo: &Repo, flags: &[&str]) -> Outcome {
    let before = state(repo);
    let outcome = repo.run(&[&["bisect", "work", "--json", "-"], flags].concat());
    assert_eq!(state(repo), before, "the checkout changed");
    outcome
}

fn suspects(outcome: &Outcome, rank: usize) -> Vec<Value> {
    each(&outcome.report["bisection"]["rises"][rank]["suspects"], "commit")
}

fn set_broken(repo: &Repo, is_broken: bool) {
    let source = repo.read("main.c").replace("#error\n", "");
    repo.write("main.c", &(source + if is_broken { "#error\n" } else { "" }));
}

#[test]
#[ignore = "slow"]
fn one_planted_commit_is_found_among_64_with_broken_ones_between() {
    let repo = project("accept_trailers = true");
    let mut planted = String::new();
    for number in 1..=64 {
        set_broken(&repo, matches!(number, 15..=17 | 30..=34 | 39 | 44..=49));
        if number == 42 {
            planted = slow_down(&repo, 8, "Fold more\n\nPerfgate-Accept: work");
        } else {
            touch(&repo, &format!("change {number}"));
        }
    }
    repo.edit("main.c", "300000", "900000");
    repo.write("untracked", "");
    let outcome = bisect(&repo, &["--good", "HEAD~64"]);
    outcome.blames("instructions", "fold").says(&[
        "comes from",
        "(Fold more)",
        "main.c:14",
        "Skipped",
    ]);
    let found = &outcome.report["bisection"];
    assert_eq!(suspects(&outcome, 0), [planted.as_str()]);
    let reproduce = outcome.bench("work")["reproduce"].as_str().unwrap();
    assert!(reproduce.contains(&format!("--bad {}", &planted[..12])), "{reproduce}");
    assert_eq!(outcome.report["head"]["commit"], planted);
    assert_eq!((&found["commits"], &found["is_spread"]), (&64.into(), &false.into()));
    assert!(found["tried"].as_u64().unwrap() <= 14, "{found}");
    assert!(found["skipped"][0]["reason"].as_str().unwrap().contains("did not build"), "{found}");
}

#[test]
#[ignore = "slow"]
fn a_spread_rise_is_called_so_and_its_largest_parts_are_listed() {
    let repo = project("");
    let commits = [0, 1, 0, 3, 0, 0, 2, 0].map(|percent| slow_down(&repo, percent, "change"));
    let outcome = bisect(&repo, &["--good", "HEAD~8", "--threshold", "4%"]);
    outcome
        .blames("instructions", "fold")
        .says(&["is spread over several commits"])
        .warns("lower-limit");
    for (rank, (index, share)) in [(3, 0.5), (6, 0.33), (1, 0.17)].into_iter().enumerate() {
        assert_eq!(suspects(&outcome, rank), [commits[index].as_str()]);
        assert_near(&outcome.report["bisection"]["rises"][rank]["share"], share);
    }
    let short = bisect(&repo, &["--good", "HEAD~8", "--max-tries", "0"]);
    assert_eq!(suspects(short.exits(1).warns("bisect-cut-short"), 0).len(), 8);
}

#[test]
#[ignore = "slow"]
fn a_cause_that_does_not_build_is_named_with_its_neighbour() {
    let repo = project("");
    touch(&repo, "before");
    set_broken(&repo, true);
    let broken = slow_down(&repo, 8, "slower, and broken");
    set_broken(&repo, false);
    let mended = repo.commit("mend the build");
    let outcome = bisect(&repo, &["--good", "HEAD~3"]);
    outcome.exits(1).says(&["the 2 commits of", "could not be told apart"]);
    assert_eq!(suspects(&outcome, 0), [broken.as_str(), &mended]);
    bisect(&repo, &["--good", &broken]).exits(2).says(&["did not build"]);
}

#[test]
#[ignore = "slow"]
fn the_commit_that_broke_a_budget_is_found() {
    let repo = project("");
    repo.write("perfgate.toml", &(repo.read("perfgate.toml") + "budgets.fold = '30%'\n"));
    let commits = [1, 20, 1].map(|percent| slow_down(&repo, percent, "change"));
    let outcome = bisect(&repo, &["--good", "HEAD~3", "--threshold", "off"]);
    assert_eq!(suspects(outcome.exits(1).says(&["breaks a budget"]), 0), [commits[1].as_str()]);
}

#[test]
fn a_question_without_an_answer_is_told_why() {
    let repo = project("");
    slow_down(&repo, 1, "a little");
    bisect(&repo, &["--good", "HEAD^"]).exits(0).warns("nothing-to-bisect");
    bisect(&repo, &["--good", "HEAD", "--bad", "HEAD^"]).exits(2).says(&["older, faster"]);
    bisect(&repo, &["--good", "mian"]).exits(2).says(&["unknown ref", "`main`"]);
    repo.run(&["bisect", "wrok", "--good", "HEAD^"])
        .exits(2)
        .says(&["no benchmark matches", "`work`"]);
}

#[test]
fn a_good_commit_on_another_branch_lends_its_name_to_no_other() {
    let repo = project("");
    repo.sh("git checkout -qb release; git commit -q --allow-empty -m mend; git checkout -q main");
    touch(&repo, "a comment");
    let outcome = bisect(&repo, &["--good", "release"]);
    outcome.exits(0).warns("good-not-ancestor").says(&["Not covered: the commits of `release`"]);
    assert_eq!(outcome.report["base"]["name"], Value::Null);
}
