//! Counting one part of a program.

use crate::support::{Outcome, Repo};

const NESTED: &str = r#"#include <pthread.h>
#define SPIN(n) for (volatile int i = 0; i < (n); i++)
#define APART __attribute__((noinline, noipa))
APART void part(void) { SPIN(10000); }
APART void part_of(void) { SPIN(1000); part(); SPIN(1000); }
APART void walk(int depth) { SPIN(1000); if (depth) walk(depth - 1); SPIN(1); }
APART void walk_too(void) { SPIN(5000); }
APART void *worker(void *none) { walk(4); return none; }
int main(void) {
  SPIN(2000000);
  part_of(); part(); walk(4); walk_too();
  pthread_t thread;
  pthread_create(&thread, 0, worker, 0);
  return pthread_join(thread, 0);
}
"#;

fn head(outcome: &Outcome, name: &str) -> f64 {
    outcome.bench(name)["metrics"]["instructions"]["head"].as_f64().unwrap()
}

#[test]
#[ignore = "slow"]
fn a_function_counts_once_on_every_thread_however_it_nests() {
    let repo = Repo::program(
        NESTED,
        "",
        "function = '{glob}'\nmatrix = { glob = ['part', 'part*', 'walk', 'walk*'] }",
    );
    repo.edit("main.c", "2000000", "3000000");
    let outcome = repo.check(&["--threshold", "cycles=off"]);
    let per_spin = head(outcome.exits(0), "=part") / 20_000.0;
    for (name, spins) in [("=part*", 22_000.0), ("=walk", 10_000.0), ("=walk*", 15_000.0)] {
        assert!(
            (head(&outcome, name) / per_spin / spins - 1.0).abs() < 0.02,
            "{name}: {}",
            outcome.stdout
        );
    }
    // Its threads keep the stopwatch from it.
    let time = &outcome.bench("=walk")["metrics"]["time"];
    assert!(time["instrument"].as_str().unwrap().ends_with("whole process"), "{}", outcome.stdout);
}

#[test]
fn a_function_that_does_not_run_is_an_error_with_the_nearest() {
    let repo = Repo::c("", "function = 'scrambel'");
    repo.reword();
    repo.check(&[]).exits(2).says(&["`function = \"scrambel\"` matches no function", "`scramble`"]);
}

#[test]
fn each_label_is_a_benchmark() {
    let repo = Repo::example("regions");
    repo.edit("main.c", "30000", "33000");
    repo.edit(
        "main.c",
        "  CALLGRIND_STOP",
        "  state = encode(state, 9);\n  CALLGRIND_DUMP_STATS_AT(\"$(more)\");\n  CALLGRIND_STOP",
    );
    let outcome = repo.check(&[]);
    outcome
        .blames("instructions", "decode")
        .has("steps/encode", "unchanged")
        .has("load", "unchanged")
        .has("steps/$(more)", "new");
    assert!((head(&outcome, "steps/decode") / head(&outcome, "steps/encode") - 1.65).abs() < 0.01);
}

#[test]
fn collection_can_start_off() {
    let source = crate::support::MAIN_C.replace(
        "x = fold(x, 100000);",
        "CALLGRIND_TOGGLE_COLLECT; x = fold(x, 100000); CALLGRIND_TOGGLE_COLLECT;",
    );
    let repo = Repo::program(
        &format!("#include <valgrind/callgrind.h>\n{source}"),
        "",
        "requests = { collect_at_start = false }",
    );
    repo.edit("main.c", "300000", "900000");
    repo.check(&[]).is_exact();
    repo.edit("main.c", "CALLGRIND_TOGGLE_COLLECT;", "");
    repo.check(&[]).exits(2).says(&["profile is empty", "makes the requests"]);
}

const NAPS: &str = r#"#include <unistd.h>
#include <valgrind/callgrind.h>
#define APART __attribute__((noinline, noipa))
APART int inside(int depth);
APART int around(int depth) { return inside(depth) + 1; }
APART int inside(int depth) { return depth ? around(depth - 1) + 1 : usleep(1001); }
int main(void) {
  usleep(1002);
  CALLGRIND_ZERO_STATS;
  around(2);
  CALLGRIND_DUMP_STATS_AT("first");
  usleep(1003);
  CALLGRIND_DUMP_STATS_AT("second");
}
"#;

#[test]
#[ignore = "slow"]
fn a_wait_fails_the_region_that_it_is_in_and_no_other() {
    let labelled = "[[bench]]\nname = 'marked'\ncommand = ['./app']\nrequests.labels = true";
    let repo = Repo::program(NAPS, "", &format!("function = 'inside'\n{labelled}"));
    let failing = |edited: &str| {
        repo.sh("git checkout -q .");
        repo.edit("main.c", edited, "30000");
        let outcome = repo.check(&[]);
        ["work", "first", "second"]
            .map(|name| outcome.bench(name)["metrics"]["time"]["status"] == "regressed")
    };
    assert_eq!(failing("1001"), [true, true, false]);
    assert_eq!(failing("1002"), [false, false, false]);
    assert_eq!(failing("1003"), [false, false, true]);
}

#[test]
#[ignore = "slow"]
fn the_whole_process_is_timed_for_a_region_that_is_entered_too_often() {
    let source = "#include <unistd.h>\n__attribute__((noipa)) void step(int at) { if (at == 9000) usleep(1001); }\nint main(void) { for (int at = 0; at < 10000; at++) step(at); usleep(1002); }";
    let repo = Repo::program(source, "", "function = 'step'");
    repo.edit("main.c", "1002", "40000");
    repo.check(&[]).exits(0).says(&["its region's cannot be told from the rest"]);
    repo.edit("main.c", "40000", "1002");
    repo.edit("main.c", "1001", "40000");
    assert_eq!(repo.check(&[]).exits(1).metric("time")["status"], "regressed");
}

#[test]
fn work_that_only_moves_into_a_function_is_no_regression() {
    let source = "static volatile unsigned sink;\n__attribute__((always_inline)) inline void step(void) { for (int i = 0; i < 20000; i++) sink += i; }\nextern void step(void);\nvoid (*volatile call)(void) = step;\nint main(void) { call(); step(); step(); }";
    let repo = Repo::program(source, "", "function = 'step'");
    repo.edit("main.c", "__attribute__((always_inline)) inline", "__attribute__((noinline))");
    repo.check(&[]).exits(0).says(&["only moved into `step`"]);
    repo.edit("main.c", "20000", "22000");
    let outcome = repo.check(&[]);
    let change = outcome.exits(1).metric("instructions")["change"].as_f64().unwrap();
    assert!((change - 0.1).abs() < 0.01, "{change}");
}
