//! Forks, execs, pipelines and threads add up, on old and new Valgrind alike.

use crate::support::{MAIN_C, Repo};

const HEADERS: &str = "#define _GNU_SOURCE\n#include <pthread.h>\n#include <spawn.h>\n#include <sys/syscall.h>\n#include <sys/wait.h>\n";
/// What `scramble` and `fold` cost together, give or take the compiler.
const WORK: std::ops::Range<f64> = 2.5e6..5e6;

fn instructions(source: &str, command: &str) -> f64 {
    let repo = Repo::program(&format!("{HEADERS}{source}"), "", "");
    repo.check(&[
        "--measure-all",
        "--build",
        "cc -O2 -g -pthread main.c -o app",
        "--threshold=time=off",
        "--",
        "sh",
        "-c",
        command,
    ])
    .exits(0)
    .metric("instructions")["head"]
        .as_f64()
        .unwrap()
}

#[test]
fn a_child_does_not_repeat_its_parents_work() {
    let forks = "  if (!fork()) _exit(0);\n  if (!vfork()) _exit(0);\n  if (!syscall(SYS_clone, 17, 0, 0, 0, 0)) _exit(0);\n  pid_t child;\n  posix_spawnp(&child, \"true\", 0, 0, argv, environ);\n  while (wait(0) > 0) {}\n  printf";
    let count = instructions(&MAIN_C.replace("  printf", forks), "exec ./app");
    assert!(WORK.contains(&(count - 5e5)), "{count}");
}

#[test]
#[ignore = "slow"]
fn work_before_each_of_several_execs_counts() {
    let chain =
        "  if (argc < 3) execl(argv[0], argv[0], \"a\", argc > 1 ? \"b\" : NULL, NULL);\n  printf";
    let count = instructions(&MAIN_C.replace("  printf", chain), "exec env -i ./app");
    assert!(WORK.contains(&(count / 3.0)), "{count}");
}

#[test]
fn pipelines_and_threads_add_up() {
    let threaded = MAIN_C.replace("int main(int argc, char **argv) {", "void *work(void *x) { return (void *)(long)fold(scramble((long)x, 300000), 100000); }\nint main(int argc, char **argv) {\n  pthread_t thread;\n  pthread_create(&thread, 0, work, argv);\n  pthread_join(thread, 0);");
    let count = instructions(&threaded, "./app >&2 | ./app");
    assert!(WORK.contains(&(count / 4.0)), "{count}");
}

#[test]
#[ignore = "slow"]
fn a_stripped_static_fork_is_never_called_a_regression() {
    let repo = Repo::program(MAIN_C, "", "");
    repo.edit("main.c", "  printf", "  if (!fork()) _exit(0);\n  wait(0);\n  printf");
    repo.edit("main.c", "<stdio.h>", "<stdio.h>\n#include <sys/wait.h>");
    let flags = ["--measure-all", "--build", "cc -O2 -static -s main.c -o app"];
    repo.check(&flags).exits(2).says(&["could be judged on base, but not with this change"]);
    repo.sh("git commit -qam forks; git branch -f main");
    repo.check(&flags).exits(2).says(&["a program without symbols forked"]).warns("no-symbols");
}

#[test]
fn a_process_that_dies_unnoticed_is_no_improvement() {
    let repo = Repo::c("", "");
    repo.edit("main.c", "  unsigned x = s", "  abort();\n  unsigned x = s");
    repo.check(&["--build", "cc main.c -o app", "--", "sh", "-c", "./app | cat"])
        .exits(2)
        .says(&["`app`", "SIGABRT"]);
}

#[test]
#[ignore = "slow"]
fn work_in_a_child_that_is_killed_is_counted() {
    let repo = Repo::program(&format!("{HEADERS}{MAIN_C}"), "", "");
    let child = "  int done[2];\n  pipe(done);\n  pid_t child = fork();\n  if (!child) { x = fold(x, 9000000); write(done[1], &x, 4); pause(); }\n  read(done[0], &x, 4);\n  kill(child, SIGKILL);\n  wait(0);";
    repo.edit("main.c", "  x = fold(x, 100000);", child);
    repo.sh("git commit -qam child; git branch -f main");
    repo.edit("main.c", "9000000", "12000000");
    repo.check(&["--threshold", "time=off"]).blames("instructions", "fold");
}

fn scripted(script: &str) -> Repo {
    let config = "build = 'cc -O2 main.c -o app'\nthresholds = { instructions = '900%', cycles = 'off', time = 'off' }\n[[bench]]\nname = 'work'\ncommand = ['sh', 'run.sh']";
    Repo::with(&[("main.c", MAIN_C), ("run.sh", script), ("perfgate.toml", config)])
}

#[test]
#[ignore = "slow"]
fn a_helper_that_is_dismissed_or_only_answers_is_no_failure() {
    let helpers = "mkfifo $TMPDIR/up; cat $TMPDIR/up & helper=$!; exec 3>$TMPDIR/up; found=$(command -v nothing); ./app; kill $helper; wait; exit 0";
    for [before, after] in [["./app; exit 0", helpers], [helpers, "./app; exit 0"]] {
        let repo = scripted(before);
        repo.write("run.sh", after);
        repo.check(&[]).exits(0);
    }
}

#[test]
fn a_failure_that_a_pipe_hides_on_both_sides_is_named() {
    let repo = scripted("cat missing | ./app");
    repo.check(&[]).exits(0).warns("failed-process").says(&["the work of `work`, one of whose"]);
}

#[test]
fn a_failure_of_the_projects_own_program_that_a_pipe_hides_is_an_error() {
    let repo = scripted("./app | cat");
    repo.edit("main.c", "  unsigned x = s", "  if (argc == 1) return 3;\n  unsigned x = s");
    repo.sh("git commit -qam fails; git branch -f main");
    repo.slow_down();
    repo.check(&[]).exits(2).says(&["`app`", "on both sides"]);
}

#[test]
fn looking_for_an_optional_tool_is_no_failure() {
    let probe = "  pid_t child;\n  posix_spawnp(&child, \"no-such-plotter\", 0, 0, argv, environ);\n  printf";
    let repo = Repo::program(&format!("{HEADERS}{}", MAIN_C.replace("  printf", probe)), "", "");
    repo.check(&[]).exits(0).omits("failed-process");
}
