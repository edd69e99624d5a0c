//! `init`, `doctor` and the other conveniences.

use crate::support::{Repo, require, tools};

#[test]
fn init_recognises_each_kind_of_project() {
    init_each(None);
}

#[test]
#[ignore = "needs actionlint"]
fn init_writes_valid_workflows() {
    let actionlint = tools().join("forge/bin/actionlint");
    require("actionlint", &format!("test -x '{}'", actionlint.display()));
    init_each(Some(&actionlint));
}

fn init_each(actionlint: Option<&std::path::Path>) {
    for (example, says) in [
        ("cargo", "harness = \"cargo\""),
        ("rust", "cargo build --release"),
        ("google-benchmark", "targets = [\"build/sums\"]"),
        ("c", "build = \"make\""),
        ("pytest", "harness = \"pytest\""),
        ("node", "\"node\", \"words.js\""),
        ("go", "go build"),
    ] {
        let repo = Repo::example(example);
        repo.sh("rm -f perfgate.toml");
        if example == "node" {
            repo.write("package.json", "{ \"main\": \"words.js\" }");
        }
        repo.run(&["init"]).exits(0).says(&["--baseline main"]);
        assert!(repo.read("perfgate.toml").contains(says), "{}", repo.read("perfgate.toml"));
        if example == "cargo" {
            assert_eq!(
                repo.read(".github/workflows/perfgate.yml"),
                include_str!("../../examples/workflows/perfgate.yml")
            );
        }
        // `diff` reads the config before its files, and builds nothing.
        repo.run(&["diff", "none", "none"]).exits(2).says(&["cannot open"]);
        if let Some(actionlint) = actionlint {
            repo.sh(&format!("'{}' .github/workflows/perfgate.yml", actionlint.display()));
        }
    }
}

#[test]
fn init_overwrites_nothing() {
    let repo = Repo::with(&[
        ("inner/PerfGate.toml", "# mine"),
        (".github/workflows/perfgate.yml", "mine"),
        ("inner/Makefile", ""),
    ]);
    repo.sh(&format!("cd inner && '{}' init", crate::support::binary().display()));
    assert_eq!(repo.sh("git status --porcelain"), "");
}

#[test]
fn doctor_runs_the_tools_and_says_how_to_get_them() {
    let mut repo = Repo::empty();
    repo.run(&["doctor"]).exits(0).says(&["Callgrind, from Valgrind 3.", "can run the gate"]);
    repo.set("PERFGATE_PERF", "/none");
    repo.run(&["doctor"]).exits(0).says(&["sudo apt-get install linux-perf"]);
    // It answers for its version, and for nothing else.
    repo.write("../valgrind", "#!/bin/sh\n[ \"$1\" = --version ] && echo valgrind-3.99\n");
    repo.set("PERFGATE_VALGRIND", repo.outside("valgrind"));
    repo.run(&["doctor"])
        .exits(2)
        .says(&["cannot run the gate", "apt-get install --reinstall valgrind"]);
}

#[test]
fn completions_load_and_every_command_has_an_example() {
    let repo = Repo::empty();
    repo.write("script", &repo.run(&["completions", "bash"]).exits(0).stdout);
    assert_eq!(repo.sh("bash -c '. ./script; COMP_WORDS=(perfgate doc); COMP_CWORD=1; _perfgate perfgate doc perfgate; echo $COMPREPLY'"), "doctor");
    let help = repo.run(&["--help"]).stdout;
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    for command in commands
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
    {
        repo.run(&[command, "--help"]).exits(0).says(&["Example"]);
    }
}
