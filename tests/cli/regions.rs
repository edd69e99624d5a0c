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
    let time = outcome.metric("time");
    assert!(
        time["limit"].is_null() && time["instrument"].as_str().unwrap().ends_with("whole process")
    );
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
