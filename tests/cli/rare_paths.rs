//! A cost that few runs or few calls have is found where the change leads to it.
#![cfg(target_arch = "x86_64")]

use crate::support::{Repo, require, tools};

const SOMETIMES: &str = "#include <sys/random.h>
#include <unistd.h>
volatile unsigned sink;
__attribute__((noinline)) void spin(int rounds) { while (rounds--) sink += rounds; }
__attribute__((noinline)) void sweep(void) { spin(1000); sink++; }
int main(void) {
  unsigned id;
  spin(100000);
  if (getrandom(&id, sizeof id, 0) == sizeof id && id % 12 == 0) sweep();
}";

#[test]
#[ignore = "slow"]
fn a_dear_path_that_few_seeds_take_fails_by_its_mean() {
    let repo = Repo::program(SOMETIMES, "", "");
    repo.edit("main.c", "spin(1000);", "spin(2000000);");
    let outcome = repo.check(&["--threshold", "time=off"]);
    outcome.blames("instructions", "spin").says(&["only some seeds take the dearer path"]);
    let change = outcome.metric("instructions")["change"].as_f64().unwrap();
    assert!((0.6..2.6).contains(&change), "{change}");
}

#[test]
#[ignore = "slow"]
fn a_dear_path_that_only_moves_to_other_seeds_does_not_fail() {
    let repo = Repo::program(&SOMETIMES.replace("spin(1000);", "spin(2000000);"), "", "");
    repo.edit("main.c", "id % 12 == 0", "id % 12 == 5");
    repo.check(&["--threshold", "time=off"]).exits(0).proves("work", false);
}

#[test]
#[ignore = "slow"]
fn a_wait_that_few_runs_have_fails_by_the_mean_time() {
    let repo = Repo::program(&SOMETIMES.replace("% 12", "% 5"), "", "");
    repo.edit("main.c", "spin(1000);", "usleep(90000);");
    let outcome = repo.check(&[]);
    outcome.exits(1).says(&["only some runs are slower"]);
    assert_eq!(outcome.metric("time")["status"], "regressed");
}

#[test]
#[ignore = "downloads crates"]
fn changed_code_that_only_many_calls_reach_is_timed_over_that_many() {
    let manifest = "[package]\nname = 'a'\nedition = '2021'\n[dev-dependencies]\nbencher = '0.1'\n[[bench]]\nname = 'b'\nharness = false";
    let library = "#[inline(never)]\nfn spin(n: u64) { (0..n).for_each(|it| { std::hint::black_box(it); }) }
        #[inline(never)]\nfn compact() { spin(std::hint::black_box(7)) }
        #[inline(never)]\npub fn append(calls: &mut u64) { *calls += 1; spin(std::hint::black_box(1000)); if *calls % 250_000 == 0 { compact() } }";
    let benches = "use bencher::*;\nfn append(b: &mut Bencher) { let mut calls = 0; b.iter(|| a::append(&mut calls)) }
        benchmark_group!(all, append);\nbenchmark_main!(all);";
    let repo =
        Repo::with(&[("Cargo.toml", manifest), ("src/lib.rs", library), ("benches/b.rs", benches)]);
    repo.edit("src/lib.rs", "black_box(7)", "black_box(500_000_000)");
    let outcome = repo.check(&[]);
    assert_eq!(outcome.exits(1).metric("time")["status"], "regressed");
    outcome.says(&["A rare cost", "runs only now and then"]);
    assert!(outcome.metric("time")["iterations"].as_u64() >= Some(250_000));
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn a_rare_cost_inside_an_edited_python_function_is_timed() {
    let python = tools().join("python/bin");
    require(
        "pytest-benchmark",
        &format!("'{}/python3' -c 'import pytest_benchmark'", python.display()),
    );
    let module = "import time\ncalls = 0\ndef append():\n    global calls\n    calls += 1\n    return sum(range(200))\n";
    let tests = "import log\ndef test_append(benchmark):\n    benchmark(log.append)\n";
    let config = "[simulation]\ncache = false\n[thresholds]\ninstructions = '50%'\ncycles = 'off'\n[[suite]]\nharness = 'pytest'";
    let mut repo =
        Repo::with(&[("log.py", module), ("test_speed.py", tests), ("perfgate.toml", config)]);
    repo.set("PATH", format!("{}:/usr/bin:/bin", python.display()));
    repo.edit(
        "log.py",
        "    return",
        "    if calls % 100_000 == 0:\n        time.sleep(0.3)\n    return",
    );
    assert_eq!(repo.check(&[]).exits(1).metric("time")["status"], "regressed");
}
