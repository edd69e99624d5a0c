//! What is provably the same is not measured, and nothing else is left out.

use crate::support::Repo;

const FILES: [(&str, &str); 6] = [
    ("data/input", "1"),
    ("data/other", "2"),
    ("tool", "#!/bin/sh\n"),
    ("inner", "#!/bin/sh\n"),
    ("outer", "#!./inner\n"),
    ("README.md", ""),
];

/// The count is as quick as it can be, since only whether it happens matters.
fn is_measured(command: &str, more: &str, change: &str) -> bool {
    let config = format!(
        "[simulation]\ncache = false\n[thresholds]\ninstructions = '1000%'\ntime = 'off'\n[[bench]]\nname = 'work'\ncommand = {command}\n{more}"
    );
    let repo = Repo::with(&[&FILES[..], &[("perfgate.toml", &config)]].concat());
    repo.sh("ln -s data/input link; git add link; git commit -qm link; git branch -f main");
    repo.sh(change);
    repo.check(&[]).exits(0).bench("work")["measured"] == true
}

#[test]
fn a_change_to_what_it_does_not_use_is_skipped_with_the_reason() {
    let repo = Repo::c("", "");
    repo.write("README.md", "words");
    let outcome = repo.check(&[]);
    outcome
        .exits(0)
        .has("work", "unchanged")
        .says(&["not measured", "is the same on both sides"])
        .omits("Counting");
    assert_eq!(outcome.bench("work")["measured"], false);
    assert_eq!(repo.check(&["--measure-all"]).is_exact().bench("work")["measured"], true);
    assert!(!is_measured(
        "'cat link data/input | ./tool; ls data > $TMPDIR/out'",
        "",
        "echo more > data/other"
    ));
}

#[test]
#[ignore = "slow"]
fn every_way_of_depending_on_a_file_is_seen() {
    for (command, more, change) in [
        ("['cat', 'data/input']", "", "echo 3 > data/input"),
        ("'cd data; (cat ../data/input)'", "", "echo 3 > data/input"),
        ("['cat', '/proc/self/cwd/data/input']", "", "echo 3 > data/input"),
        ("['cat', 'link']", "", "echo 3 > data/input"),
        ("['cat', 'link']", "", "ln -sf data/other link"),
        ("['cat']", "stdin = 'data/input'", "echo 3 > data/input"),
        ("['ls', 'data']", "", "touch data/third"),
        ("'test -e flag || true'", "", "touch flag"),
        ("'test -x data/input || true'", "", "chmod +x data/input"),
        ("['./outer']", "", "echo : >> inner"),
        ("'mv data moved; read x < moved/input || true'", "", "echo 3 > data/input"),
        ("'ln -s data made; read x < made/input || true'", "", "echo 3 > data/input"),
        ("['true']", "setup = 'true'", "echo words > README.md"),
    ] {
        assert!(is_measured(command, more, change), "{command} after {change}");
    }
}

#[test]
fn a_socket_an_unknown_call_or_a_refused_trace_means_measure() {
    for call in [
        "socket(AF_UNIX, SOCK_STREAM, 0)",
        "syscall(9999)",
        "if (ptrace(PTRACE_TRACEME, 0, 0, 0) && errno == EPERM) return 1",
    ] {
        let source = format!(
            "#include <errno.h>\n#include <sys/ptrace.h>\n#include <sys/socket.h>\n#include <unistd.h>\nint main(void) {{ {call}; }}"
        );
        let repo = Repo::program(&source, "", "");
        repo.write("README.md", "words");
        assert_eq!(repo.check(&[]).exits(0).bench("work")["measured"], true, "{call}");
    }
}

#[test]
#[ignore = "slow"]
fn budgets_are_still_checked() {
    let repo = Repo::c("", "budgets = { fold = '90%' }");
    repo.write("README.md", "words");
    let outcome = repo.check(&[]);
    let bench = outcome.exits(0).bench("work");
    assert!(
        bench["measured"] == false && bench["budgets"][0]["head"].as_f64().unwrap() > 0.0,
        "{bench}"
    );
    repo.edit("perfgate.toml", "fold", "flod");
    repo.check(&[]).exits(2).says(&["matches no function"]);
}

#[test]
fn a_benchmark_for_gprof_is_skipped_too() {
    let repo = Repo::c("", "sampler = 'gprof'");
    repo.write("README.md", "Words.");
    assert_eq!(repo.check(&[]).exits(0).bench("work")["measured"], false);
}
