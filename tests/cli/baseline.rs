//! What `check` compares with when it is not told.

use serde_json::json;

use crate::support::{Outcome, Repo};

/// It has nothing to build, since only the choice of base matters here.
fn project() -> Repo {
    Repo::with(&[("perfgate.toml", "[[bench]]\nname = 'x'\ncommand = ['true']\n")])
}

fn check(repo: &Repo) -> Outcome {
    repo.run(&["check", "--threshold", "time=off", "--json", "-"])
}

#[track_caller]
fn assert_base(repo: &Repo, commit: &str) {
    assert_eq!(check(repo).exits(0).report["base"]["commit"], commit);
}

#[test]
#[ignore = "slow"]
fn check_alone_fails_a_slow_change() {
    let repo = Repo::c("", "");
    repo.slow_down();
    repo.commit("slower");
    check(&repo).blames("instructions", "fold");
    // An unset variable in a script must not choose a baseline.
    repo.check(&["--baseline", ""]).exits(2);
}

#[test]
fn the_remotes_default_branch_outranks_a_usual_name_and_a_stale_copy() {
    let mut repo = project();
    repo.sh("git checkout -qb develop && git branch stale");
    let tip = repo.commit("newer");
    repo.sh("git clone -q . ../clone && cd ../clone && git checkout -qb mine
        git branch -f develop origin/stale && git branch main origin/main");
    repo.folder = repo.outside("clone");
    repo.commit("change");
    assert_base(&repo, &tip);
    // Now only the remote can tell.
    repo.sh("git remote set-head origin --delete");
    assert_base(&repo, &tip);
}

#[test]
fn an_unknown_default_branch_is_an_error_with_a_report() {
    let repo = project();
    repo.sh("git branch -m main other");
    let outcome = check(&repo);
    outcome.exits(2).says(&["default branch is not known", "--baseline"]);
    assert_eq!(outcome.report["verdict"], "error");
}

#[test]
fn in_a_job_it_is_the_base_of_the_pull_request() {
    let mut repo = project();
    let (target, head) = (repo.commit("a release branch"), repo.commit("change"));
    repo.set("CI_MERGE_REQUEST_DIFF_BASE_SHA", &target);
    assert_base(&repo, &target);
    repo.env.clear();

    let end = |name, commit| json!({ "ref": name, "sha": commit });
    let request =
        json!({ "number": 1, "base": end("release", &target), "head": end("topic", &head) });
    repo.write("../event.json", &json!({ "pull_request": request }).to_string());
    repo.set("GITHUB_EVENT_PATH", repo.outside("event.json"));
    repo.set("GITHUB_EVENT_NAME", "pull_request");
    assert_base(&repo, &target);
}
