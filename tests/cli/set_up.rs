//! `doctor` and the other conveniences.

use crate::support::Repo;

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
