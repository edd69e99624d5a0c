//! A run that is killed leaves no pass behind, and nothing that can spoil the next.

use std::process::Stdio;
use std::time::Duration;

use crate::support::{Repo, binary};

/// Starts a check, and kills it outright once its build has made the file `started`.
fn kill_during_build(repo: &Repo) {
    let mut run = repo
        .command(binary())
        .args(["check", "--baseline", "main", "--json", &repo.report_path()])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !repo.outside("started").exists() {
        assert!(run.try_wait().unwrap().is_none(), "it ended before its build began");
        std::thread::sleep(Duration::from_millis(10));
    }
    run.kill().unwrap();
    run.wait().unwrap();
}

fn saved_verdict(repo: &Repo) -> serde_json::Value {
    serde_json::from_str::<serde_json::Value>(&repo.read("../report.json")).unwrap()["verdict"]
        .take()
}

#[test]
#[ignore = "slow"]
fn a_killed_run_leaves_an_error_and_its_build_cannot_reach_the_next() {
    let mut repo = Repo::c("thresholds.time = 'off'", "");
    repo.set("NOTES", repo.outside(""));
    // The first build to find `hang` goes on putting its program where it was started.
    let build = "if rm $NOTES/hang; then cc -O2 main.c -o $NOTES/old; : > $NOTES/started; for i in $(seq 600); do cp $NOTES/old $PWD/new && mv $PWD/new $PWD/app; sleep 0.01; done; fi; cc -O2";
    repo.edit("perfgate.toml", "cc -O2", build);
    repo.sh("git commit -qam build; git branch -f main");
    repo.check(&[]).exits(0);

    repo.reword();
    repo.sh(": > ../hang");
    kill_during_build(&repo);
    assert_eq!(saved_verdict(&repo), "error");

    repo.slow_down();
    repo.check(&[]).blames("instructions", "fold");
}

#[test]
fn a_mistake_in_the_arguments_replaces_an_old_pass() {
    let repo = Repo::c("", "");
    repo.check(&[]).exits(0);
    repo.run(&["check", "--json", &repo.report_path(), "--no-such-flag"]).exits(2);
    assert_eq!(saved_verdict(&repo), "error");
}

#[test]
#[ignore = "slow"]
fn a_confirmed_regression_outlives_a_signal_during_work_that_cannot_stop() {
    let repo = Repo::c("thresholds.time = 'off'", "");
    repo.slow_down();
    // The first pipe tells that the explanation has begun, and writing to the second never ends.
    repo.sh("mkdir -p ../kept/work && mkfifo ../kept/work/base.folded ../kept/work/head.folded");
    let status = repo.sh(&format!(
        "'{}' check --baseline main --json ../report.json --profiles ../kept > ../printed &
        timeout 600 cat ../kept/work/base.folded > /dev/null
        kill -TERM $! && wait $! || echo $?",
        binary().display()
    ));
    assert_eq!((&*status, saved_verdict(&repo)), ("1", "fail".into()));
    assert!(repo.read("../printed").contains("work"));
}
