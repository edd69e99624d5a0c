//! A full disk is the host's fault, wherever it strikes.

use crate::support::{Outcome, Repo, binary, require};

/// Checks with a small disk of its own at `../disk`, after `script`.
fn check(repo: &Repo, script: &str) -> Outcome {
    let ways = ["unshare --user --map-root-user --mount", "sudo -n -E unshare --mount"];
    let probe = |way: &str| format!("{way} mount -t tmpfs none /mnt");
    let way = ways.into_iter().find(|it| crate::support::succeeds(&probe(it))).unwrap_or(ways[0]);
    require("a mount namespace, or sudo", &probe(way));
    repo.write(
        "../inside",
        &format!(
            "#!/bin/sh -e\nmount -t tmpfs -o size=16m none ../disk\nreport=../report.json
            export PERFGATE_CACHE_DIR=\"$(realpath ../disk)/cache\"\n{script}
            exec '{}' check --baseline main --json $report",
            binary().display()
        ),
    );
    let run = format!("mkdir -p ../disk; {way} ../inside");
    let output = repo.command("sh").args(["-c", &run]).output().unwrap();
    let report = std::fs::read(repo.report_path()).unwrap_or_default();
    Outcome {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
        report: serde_json::from_slice(&report).unwrap_or_default(),
    }
}

#[track_caller]
fn blames_the_disk(outcome: &Outcome) {
    outcome.exits(2).says(&["host's disk is full", "PERFGATE_CACHE_DIR"]);
    outcome.omits("did not build").omits("failed on").omits("Restarting");
    assert_eq!(outcome.report["errors"][0]["kind"], "disk-full");
}

#[test]
#[ignore = "needs a mount namespace, or sudo"]
fn a_disk_that_is_full_from_the_start_or_by_the_checkout_is_named() {
    let repo = Repo::c("", "");
    blames_the_disk(&check(&repo, "cat /dev/zero > ../disk/other || true"));
    repo.sh("head -c 20M /dev/urandom > large");
    repo.commit("large");
    blames_the_disk(&check(&repo, ""));
}

#[test]
#[ignore = "needs a mount namespace, or sudo"]
fn a_build_that_runs_out_of_space_is_not_broken_and_excuses_nothing() {
    let repo = Repo::c("broken_base = 'warn'", "");
    repo.edit("perfgate.toml", "cc -O2", "sh fill && cc -O2");
    repo.write("fill", "cat /dev/zero > large || { sleep 1; rm large; exit 1; }");
    repo.commit("fill");
    repo.sh("git branch -f main");
    repo.slow_down();
    blames_the_disk(&check(&repo, ""));
    // Now base alone runs out.
    repo.write("fill", "");
    blames_the_disk(&check(&repo, ""));
}

#[test]
#[ignore = "needs a mount namespace, or sudo"]
fn a_benchmark_that_runs_out_of_space_has_not_failed_and_one_that_fails_still_has() {
    let repo = Repo::c("", "");
    repo.edit("main.c", "  printf", "  if (system(\"cat /dev/zero > large\")) return 1;\n  printf");
    blames_the_disk(&check(&repo, ""));
    repo.edit("main.c", "cat /dev/zero > large", "false");
    check(&repo, "").exits(2).has("work", "failed").omits("disk is full");
}

#[test]
#[ignore = "needs a mount namespace, or sudo"]
fn a_report_that_does_not_fit_names_the_disk_and_a_regression_stands() {
    let repo = Repo::c("thresholds.time = 'off'", "");
    repo.slow_down();
    let script = "PERFGATE_CACHE_DIR=\"$(realpath ..)/cache\"; report=../disk/report.json
        cat /dev/zero > ../disk/other || true";
    check(&repo, script).exits(1).says(&["report.json", "host's disk is full"]);
}
