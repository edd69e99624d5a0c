//! A small program on `main`, whose cost each commit can set.

use serde_json::Value;

use crate::support::{MAIN_C, Outcome, Repo};

/// Nearly all of its instructions are 400,000 rounds, so this many more in `fold` cost about 1%.
pub const ONE_PERCENT: u32 = 4550;
const FOLD_ROUNDS: &str = "x = fold(x, ";

pub fn project(top: &str) -> Repo {
    let mut repo = Repo::empty();
    // Sampling each regression would take most of these tests' time, and decides none of them.
    repo.write("../bin/perf", "#!/bin/sh\n[ \"$1\" = --version ] && echo perf version 0\n");
    repo.set(
        "PATH",
        format!("{}:{}", repo.outside("bin").display(), std::env::var("PATH").unwrap()),
    );
    repo.write("main.c", MAIN_C);
    repo.write(".gitignore", "app\n");
    let config = "build = \"cc -O2 -g main.c -o app\"\nthresholds.time = \"off\"\nsimulation.cache = false\n\
                  [[bench]]\nname = \"work\"\ncommand = [\"./app\"]\n";
    repo.write("perfgate.toml", &format!("{top}\n{config}"));
    repo.commit("start");
    repo
}

/// Commits about `percent` more instructions, all in `fold`.
pub fn slow_down(repo: &Repo, percent: u32, message: &str) -> String {
    let source = repo.read("main.c");
    let rounds = source.split(FOLD_ROUNDS).nth(1).unwrap().split(')').next().unwrap();
    let more = rounds.parse::<u32>().unwrap() + percent * ONE_PERCENT;
    repo.edit("main.c", &format!("{FOLD_ROUNDS}{rounds}"), &format!("{FOLD_ROUNDS}{more}"));
    repo.commit(message)
}

/// Commits a change that costs nothing.
pub fn touch(repo: &Repo, message: &str) -> String {
    repo.write("main.c", &format!("{}// {message}\n", repo.read("main.c")));
    repo.commit(message)
}

/// Gives `repo` a bare `origin` with its branches and tags, and returns that one's address.
pub fn publish(repo: &Repo) -> String {
    let url = format!("file://{}", repo.outside("origin.git").display());
    repo.sh(&format!("git clone -q --bare . ../origin.git && git remote add origin '{url}'"));
    url
}

/// What `actions/checkout` leaves: one commit, and no tag.
pub fn shallow_clone(url: &str, branch: &str) -> Repo {
    let job = Repo::empty();
    job.sh(&format!("rm -rf .git && git clone -q --depth 1 --no-tags -b {branch} '{url}' ."));
    job
}

/// Everything about a checkout that perfgate must leave alone.
pub fn state(repo: &Repo) -> String {
    repo.sh("git for-each-ref refs/heads refs/tags refs/remotes refs/bisect; git rev-parse HEAD
        git status --porcelain --ignored; git diff HEAD; git ls-files --stage; git worktree list")
}

pub fn history(repo: &Repo, flags: &[&str]) -> Outcome {
    let outcome = repo.run(&[&["history", "--json", "-"], flags].concat());
    outcome.exits(0);
    outcome
}

/// The field `key` of each item.
pub fn each(list: &Value, key: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64) {
    let is_near = value.as_f64().is_some_and(|it| (it - expected).abs() <= 0.15 * expected + 1e-4);
    assert!(is_near, "{value} is not about {expected}");
}
