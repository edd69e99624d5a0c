//! Each mistake exits 2 with its cause, and costs no other benchmark its result.

use std::time::Duration;

use crate::support::{Repo, binary};

#[test]
fn a_failed_build_shows_its_side_and_last_lines() {
    let repo = Repo::c("", "");
    repo.edit("main.c", "argc, 3", "missing_name, 3");
    repo.check(&[]).exits(2).has("work", "failed").says(&["head (topic@", "missing_name", "help:"]);
}

#[test]
#[ignore = "slow"]
fn other_benchmarks_keep_their_results_and_a_regression_wins() {
    let others = [
        ("crashes", "kill -SEGV $$"),
        ("exits", "echo last words >&2; exit 7"),
        ("hangs", "sleep 600 & sleep 600"),
    ];
    let entries = others.map(|(name, script)| format!("[[bench]]\nname = '{name}'\ncommand = 'test ! -f broken || {{ {script}; }}'\ntimeout = '1s'\n"));
    let repo = Repo::c("", &entries.concat());
    repo.slow_down();
    repo.write("broken", "");
    let run = repo.check(&[]);
    run.exits(1)
        .has("work", "regressed")
        .has("crashes", "failed")
        .has("exits", "failed")
        .has("hangs", "failed");
    run.says(&[
        "`crashes` failed on head: it was killed by SIGSEGV",
        "status 7",
        "last words",
        "timeout of 1s",
    ]);
}

#[test]
fn mistakes_in_the_request_are_named() {
    let mut repo = Repo::c("", "");
    repo.check(&["--baseline", "mian"]).exits(2).says(&["unknown ref `mian`", "`main`"]);
    repo.check(&["wrok"]).exits(2).says(&["no benchmark matches `wrok`", "`work`"]);
    repo.run(&["check", "--baseline", "main", "--threshold", "tme=5%"]).exits(2).says(&["`time`"]);
    repo.run(&["check", "--baseline", "main", "--json", "main.c/report.json"])
        .exits(2)
        .says(&["cannot write"])
        .omits("Building");
    repo.set("PERFGATE_VALGRIND", "/nonexistent");
    repo.check(&[]).exits(2).says(&["Valgrind", "apt-get install valgrind"]);
    repo.edit("perfgate.toml", "command", "comand");
    repo.check(&[]).exits(2).says(&["perfgate.toml:6:1", "did you mean `command`"]);
    repo.folder = repo.outside("");
    repo.run(&["check", "--baseline", "main"]).exits(2).says(&["not in a git checkout"]);
}

#[test]
fn a_lost_profile_is_an_error_and_never_a_zero() {
    let repo = Repo::c("", "");
    repo.edit("main.c", "  printf", "  if (getenv(\"GLIBC_TUNABLES\")) {\n  int ends[2], child = pipe(ends) ? -1 : fork();\n  if (!child) dup2(ends[1], 1), execl(\"/usr/bin/yes\", \"yes\", NULL);\n  if (child < 0 || read(ends[0], ends, 1) != 1) return 1;\n  syscall(SYS_kill, child, 9);\n  }\n  printf");
    repo.edit("main.c", "<stdio.h>", "<stdio.h>\n#include <sys/syscall.h>");
    repo.check(&[]).exits(2).says(&["empty or truncated"]);
}

#[test]
fn flooding_output_and_reading_stdin_do_no_harm() {
    let repo = Repo::with(&[(
        "perfgate.toml",
        "[[bench]]\nname = 'x'\ncommand = 'cat; yes >&2 & yes'\ntimeout = '2s'\n",
    )]);
    let script =
        format!("ulimit -v 1000000; '{}' check --baseline main 2>&1 | wc -c", binary().display());
    assert!((200..2000).contains(&repo.sh(&script).parse::<u32>().unwrap()));
    repo.check(&[]).exits(2).says(&["timeout"]);
}

#[test]
fn an_interrupt_leaves_no_process_behind() {
    let repo = Repo::empty();
    let marker = repo.outside("pids");
    repo.write("perfgate.toml", &format!("[[bench]]\nname = 'x'\ncommand = 'setsid sleep 600 & echo $! $$ > {0}.new; mv {0}.new {0}; sleep 600'\n", marker.display()));
    repo.branch_off();
    let child = repo
        .command(binary())
        .args(["check", "--baseline", "main", "--json", "-"])
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    (0..6000)
        .take_while(|_| !marker.exists())
        .for_each(|_| std::thread::sleep(Duration::from_millis(10)));
    repo.sh(&format!("kill -INT {}", child.id()));
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stdout).contains("interrupted"));
    for id in std::fs::read_to_string(marker).unwrap().split_whitespace() {
        assert!(!std::path::Path::new("/proc").join(id).exists(), "process {id} is still there");
    }
}

#[test]
fn a_process_that_the_shell_started_for_its_output_is_left_alone() {
    let repo = Repo::c("", "");
    let check = format!(
        "'{}' check --baseline main 2> >(cat) >/dev/null",
        crate::support::binary().display()
    );
    assert!(repo.sh(&format!("bash -c \"exec {check}\"")).contains("Warming up head"));
}

#[test]
fn a_no_break_space_inside_a_command_that_fails_is_named() {
    let repo = Repo::c("", "");
    repo.edit("perfgate.toml", "[\"./app\"]", "\"./app\u{a0}1\"");
    repo.sh("git commit -qam pasted; git branch -f main");
    repo.check(&[]).exits(2).says(&["no-break space"]);
    repo.edit("perfgate.toml", "cc -O2", "cc\u{a0}-O2");
    repo.check(&[]).exits(2).says(&["did not build", "no-break space"]);
}
