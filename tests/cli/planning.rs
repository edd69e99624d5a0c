//! What is to be checked is settled before anything runs, and the change cannot shrink it unseen.

use crate::support::{CONFIG, Repo};

const BY_BASE: [&str; 4] = ["--definitions", "base", "--threshold", "time=off"];

#[test]
fn the_plan_is_shown_without_building_a_command() {
    let repo = Repo::c("", "[[bench]]\nname = 'gone'\ncommand = ['./app']");
    repo.write("perfgate.toml", &CONFIG.replace("cc -O2", "exit 1; cc -O2"));
    let outcome = repo.run(&["check", "--baseline", "main", "--plan"]);
    outcome.exits(0).says(&["work", "instructions", "gone", "removed"]);
}

#[test]
#[ignore = "slow"]
fn an_added_prepare_never_reaches_base() {
    let repo = Repo::c("", "");
    repo.edit("perfgate.toml", "build =", "prepare = 'sed -i s/100000/150000/ main.c'\nbuild =");
    repo.check(&BY_BASE).blames("instructions", "fold");
}

#[test]
#[ignore = "slow"]
fn a_nearer_config_does_not_take_the_place_of_bases() {
    let mut repo = Repo::c("", "");
    repo.write("sub/README", "");
    repo.sh("git add -A; git commit -qm sub; git branch -f main");
    repo.slow_down();
    repo.write("sub/perfgate.toml", "[[bench]]\nname = 'idle'\ncommand = ['true']\n");
    repo.folder.push("sub");
    repo.check(&BY_BASE).exits(1).has("work", "regressed");
}

#[test]
fn shards_merge_past_a_saved_report_but_not_across_limits() {
    let repo = Repo::c("", "[[bench]]\nname = 'other'\ncommand = ['./app']");
    let shard = |shard: &str, file: &str, limit: &str| {
        repo.run(&[
            "check",
            "--baseline",
            "main",
            "--shard",
            shard,
            "--json",
            file,
            "--threshold",
            limit,
        ])
        .exits(0);
    };
    shard("1/2", "one.json", "instructions=2%");
    shard("2/2", "two.json", "instructions=2%");
    repo.run(&["report", "one.json", "two.json"]).exits(0);
    shard("2/2", "two.json", "instructions=90%");
    repo.run(&["report", "one.json", "two.json"]).exits(2).says(&["plan"]);
}

#[test]
#[ignore = "slow"]
fn moving_an_input_or_dropping_a_step_leaves_base_what_it_needs() {
    let config = |top: &str, input: &str| {
        format!("{top}\n[[bench]]\nname = 'work'\ncommand = ['cat', 'made', 'linked', '{input}']")
    };
    let repo = Repo::with(&[
        ("input.txt", "some words\n"),
        (".gitignore", "linked\n"),
        ("linked", ""),
        ("perfgate.toml", &config("prepare = ': > made'\nlink = ['linked']", "input.txt")),
    ]);
    repo.sh("mkdir data; git mv input.txt data/");
    repo.write("perfgate.toml", &config("build = ': > made; : > linked'", "data/input.txt"));
    repo.check(&BY_BASE[2..]).exits(0).has("work", "unchanged");
}

#[test]
fn a_build_that_both_sides_take_from_head_is_not_covered() {
    let repo = Repo::c("toolchain = 'head'", "");
    repo.edit("perfgate.toml", "-O2", "-O0");
    repo.check(&BY_BASE).exits(0).says(&["Not covered: the change to the config's `build`"]);
}
