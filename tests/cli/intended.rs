//! The routine that is measured is the one that was meant, and simulation does not distort it.

use crate::support::{Outcome, Repo, require, tools};

const UNTIMED: [&str; 2] = ["--threshold", "time=off"];

fn head(outcome: &Outcome, name: &str, metric: &str) -> f64 {
    outcome.bench(name)["metrics"][metric]["head"].as_f64().unwrap()
}

#[track_caller]
fn assert_caveat(outcome: &Outcome, name: &str, kind: &str) {
    let caveats = outcome.bench(name)["caveats"].as_array().unwrap();
    assert!(caveats.iter().any(|it| it["kind"] == kind), "{name}: {caveats:?}");
}

#[test]
#[ignore = "needs pytest-benchmark and other plugins"]
fn pytest_runs_what_a_test_asks_for_whatever_its_plugins_do() {
    let python = tools().join("plugins/bin");
    let plugins = "pytest_benchmark, pytest_cov, pytest_randomly, pytest_timeout, xdist";
    require("pytest's plugins", &format!("'{}/python3' -c 'import {plugins}'", python.display()));
    let code = "def work(): return sum(range(2000))
def drain(queue):
    while queue: queue.pop(), work()
async def fetch(): return work()
";
    let tests = "import pytest, sys
from jobs import *
@pytest.mark.timeout(0.5)
def test_once(benchmark):
    assert not sys.gettrace() and sum(range(500000))
    benchmark.pedantic(drain, args=([1] * 20,))
def test_each(benchmark):
    left = [1] * 14
    benchmark.pedantic(lambda: (left.pop(), work()), rounds=12, warmup_rounds=2)
def test_unawaited(benchmark):
    benchmark(lambda: fetch())
@pytest.mark.skip
def test_marked(benchmark): pass
@pytest.mark.benchmark
def test_without_fixture(): work()
def test_declines(benchmark): pytest.skip()
";
    let optional = "import pytest\npytest.importorskip('absent')\ndef test_it(benchmark): pass";
    let options = "[pytest]\ntimeout = 0.5\naddopts = --cov=jobs --cov-fail-under=100 -n 2 --ff --strict-markers";
    let mut repo = Repo::with(&[
        ("jobs.py", code),
        ("test_jobs.py", tests),
        ("test_optional.py", optional),
        ("test_other.py", &optional.replace("benchmark", "")),
        ("pytest.ini", options),
        ("perfgate.toml", "[[suite]]\nharness = 'pytest'\nthresholds.cycles = 'off'"),
    ]);
    repo.set("PATH", format!("{}:/usr/bin:/bin", python.display()));
    let listed = repo.run(&["check", "--list"]).stdout.replace("pytest/test_jobs.py/", "");
    assert_eq!(listed, "test_once\ntest_each\ntest_unawaited\ntest_without_fixture\n");
    repo.edit("jobs.py", "2000", "4000");
    let outcome = repo.check(&UNTIMED);
    outcome.exits(1).has("test_once", "regressed").has("test_each", "regressed");
    let jobs =
        head(&outcome, "test_once", "instructions") / head(&outcome, "test_each", "instructions");
    assert!((19.0..21.0).contains(&jobs), "{jobs}");
    outcome.has("test_unawaited", "failed").says(&["that nothing runs"]);
    for name in ["test_jobs.py/test_marked", "test_jobs.py/test_declines", "test_optional.py"] {
        outcome.says(&[&format!("`pytest/{name}`")]);
    }
    outcome.has("test_without_fixture", "regressed").omits("test_other");
}

#[test]
#[ignore = "downloads crates"]
fn cargo_routines_keep_their_own_timers_and_lengths() {
    let target = |name| format!("[[bench]]\nname = '{name}'\nharness = false\n");
    let manifest = format!(
        "[package]\nname = 'a'\nedition = '2021'\n[profile.bench.package.'*']\nopt-level = 0\n[dev-dependencies]\n\
         criterion = {{ version = '0.4', default-features = false }}\ndivan = '0.1'\n{}{}",
        target("c"),
        target("d")
    );
    let library = "fn spin(turns: u32) { (0..turns).for_each(|it| { std::hint::black_box(it); }) }
        pub fn prepare() { spin(30_000) }
        pub fn steady() { spin(40_000) }
        pub fn work() { spin(200_000) }
        pub async fn later() { work() }";
    let criterion = r#"use std::time::{Duration, Instant};
        fn timed(routine: impl Fn()) -> Duration { let start = Instant::now(); routine(); start.elapsed() }
        static CALLS: std::sync::Mutex<u32> = std::sync::Mutex::new(0);
        // As an interrupt would.
        fn stall_once() {
            let mut calls = CALLS.lock().unwrap();
            *calls += 1;
            if *calls == 3 { std::thread::sleep(Duration::from_millis(2)) }
        }
        fn all(c: &mut criterion::Criterion) {
            c.bench_function("part", |b| b.iter_custom(|n| (0..n).map(|_| { a::prepare(); a::steady(); Duration::from_micros(2) }).sum()));
            c.bench_function("whole", |b| b.iter_custom(|n| { stall_once(); timed(|| (0..n).for_each(|_| a::work())) }));
            c.bench_function("future", |b| b.iter(a::later));
        }
        criterion::criterion_group!(benches, all);
        criterion::criterion_main!(benches);"#;
    let divan = "static LEFT: std::sync::Mutex<u32> = std::sync::Mutex::new(1);
        #[divan::bench(sample_count = 1, sample_size = 1)]
        fn once() { (0..std::mem::take(&mut *LEFT.lock().unwrap())).for_each(|_| a::work()) }
        #[divan::bench]
        fn lazy() -> impl Iterator { (0..9).map(|_| a::work()) }
        fn main() { divan::main() }";
    let repo = Repo::with(&[
        ("Cargo.toml", &manifest),
        ("src/lib.rs", library),
        ("benches/c.rs", criterion),
        ("benches/d.rs", divan),
    ]);
    repo.edit("src/lib.rs", "30_000", "90_000");
    repo.edit("src/lib.rs", "200_000", "210_000");
    let outcome = repo.check(&["--threshold", "time=300%"]);
    outcome.exits(1).has("whole", "regressed").has("once", "regressed").has("part", "unchanged");
    assert_eq!(head(&outcome, "part", "time"), 2_000.0);
    assert_caveat(&outcome, "part", "not-measurable");
    for name in ["future", "lazy"] {
        outcome.has(name, "failed").says(&["that nothing runs"]);
    }
}

#[test]
#[ignore = "needs Google Benchmark"]
fn google_benchmarks_keep_their_own_timers_lengths_and_names() {
    require("Google Benchmark", "test -f /usr/include/benchmark/benchmark.h");
    let source = r#"#include <benchmark/benchmark.h>
        static void work() { for (int i = 0; i < 20000; i++) benchmark::DoNotOptimize(i); }
        static int left = 1;
        static void once(benchmark::State& state) { for (auto _ : state) for (; left; left--) work(); }
        static void manual(benchmark::State& state) { for (auto _ : state) work(), state.SetIterationTime(0.01); }
        static void plain(benchmark::State& state) { for (auto _ : state) work(); }
        BENCHMARK(once)->Iterations(1);
        BENCHMARK(manual)->UseManualTime();
        BENCHMARK(plain)->Name("a\tb ");
        BENCHMARK_MAIN();"#;
    let config = "accept_trailers = true\n[[suite]]\nharness = 'google-benchmark'\nname = 'g'\ntargets = ['*/bench']\n\
        build = 'c++ -O1 a.cc -lbenchmark -o x/bench; [ ! -d y ] || cp x/bench y'";
    let repo = Repo::with(&[("a.cc", source), ("x/keep", ""), ("perfgate.toml", config)]);
    // A namesake that only head has must not make the first program's benchmarks new.
    repo.write("y/keep", "");
    repo.edit("a.cc", "20000", "30000");
    repo.commit("slower\n\nPerfgate-Accept: g/x/bench/a b\tit is worth it");
    let outcome = repo.check(&["x/bench", "y/bench/once"]);
    outcome
        .exits(1)
        .has("g/x/bench/once/iterations:1", "regressed")
        .has("g/y/bench/once/iterations:1", "new")
        .has("g/x/bench/a b ", "accepted")
        .has("g/x/bench/manual/manual_time", "unchanged");
    assert_caveat(&outcome, "manual_time", "not-measurable");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_repeated_string_instruction_weighs_what_a_vector_loop_does() {
    let source = r#"static char from[1 << 16], to[1 << 16];
        __attribute__((noinline)) void copy(void *to, void *from, unsigned long count) {
          __asm__ volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
        }
        int main(void) { for (int i = 0; i < 20; i++) copy(to, from, sizeof to / 8); }"#;
    let repo = Repo::program(source, "", "function = 'copy'");
    repo.edit("main.c", "movsq", "movsb");
    repo.edit("main.c", " / 8", "");
    let outcome = repo.check(&[]);
    let bytes = 20.0 * 65536.0;
    for (metric, expected) in [
        ("instructions", bytes * 12.0 / 128.0),
        ("data_writes", bytes / 32.0),
        ("d1_write_misses", bytes / 64.0),
    ] {
        let counted = head(outcome.exits(0), "work", metric);
        assert!((counted / expected - 1.0).abs() < 0.01, "{metric}: {counted}");
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
#[ignore = "takes ten seconds"]
fn a_long_fill_hides_no_rise_from_the_screen() {
    // The divisions make it slow enough to be screened.
    let source = r#"static char page[1 << 14];
        __attribute__((noinline)) void wipe(void *to, unsigned long count) {
          __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(0) : "memory");
        }
        __attribute__((noinline)) void divide(volatile double x) { for (int i = 0; i < 6000000; i++) x = 3 / (1 + 7 / x); }
        int main(void) { for (int i = 0; i < 3000; i++) wipe(page, sizeof page); divide(2); }"#;
    let repo = Repo::program(source, "simulation.cache = false", "");
    repo.edit("main.c", "6000000", "6300000");
    let outcome = repo.check(&UNTIMED);
    outcome.blames("instructions", "divide");
    let nodes = outcome.bench("work")["explanation"]["graph"]["top_down"].as_array().unwrap();
    let wipe = nodes.iter().find(|node| node["name"] == "wipe").unwrap()["head"].as_f64().unwrap();
    assert!((wipe / (3000.0 * 128.0 * 7.0) - 1.0).abs() < 0.02, "{wipe}");
}

#[test]
#[ignore = "slow"]
fn a_stack_is_as_large_under_simulation() {
    let source = "#include <pthread.h>
        __attribute__((noinline)) int descend(int depth) {
          volatile char frame[4096];
          frame[0] = 1;
          return depth ? descend(depth - 1) + frame[0] : 0;
        }
        void *start(void *none) { return descend(10000) ? none : 0; }
        int main(void) {
          pthread_t thread;
          start(0);
          return pthread_create(&thread, 0, start, 0) || pthread_join(thread, 0);
        }";
    let config = "build = 'cc -O1 -pthread main.c -o app'\n[[bench]]\nname = 'deep'\ncommand = 'ulimit -s 65536 && ./app'";
    let repo = Repo::with(&[("main.c", source), ("perfgate.toml", config)]);
    repo.edit("main.c", "10000", "14000");
    repo.check(&UNTIMED).blames("instructions", "descend");
}

#[cfg(target_arch = "x86_64")]
#[test]
#[ignore = "needs a kernel that runs 32-bit programs"]
fn a_32_bit_program_is_not_given_a_stack_that_it_cannot_hold() {
    let source = r#"void _start(void) {
          for (volatile int i = 0; i < 200000; i++) continue;
          __asm__("mov $1, %eax; xor %ebx, %ebx; int $0x80");
        }"#;
    let config = "build = 'cc -m32 -nostdlib -static main.c -o app'\n[[bench]]\nname = 'a'\ncommand = './app && true'";
    let repo = Repo::with(&[("main.c", source), ("perfgate.toml", config)]);
    repo.edit("main.c", "200000", "300000");
    repo.check(&UNTIMED).exits(1).has("a", "regressed");
}

#[test]
fn saved_profiles_are_compared_only_in_like_units() {
    let repo = Repo::empty();
    let script = |period, samples| {
        format!("app 7 1.5: {period} cpu-clock:\n\t1f work (/app)\n\n").repeat(samples)
    };
    let own = |event, cost| format!("events: {event}\nfl=a.c\nfn=work\n1 {cost}\n");
    for (name, text) in [
        ("bare", script("", 400)),
        ("longer", script("", 800)),
        ("timed", script("1000000", 400)),
        ("mixed", script("1000000", 1) + &script("", 1)),
        ("ticks", own("Ticks", 1000)),
        ("more-ticks", own("Ticks", 1050)),
        ("bytes", own("Bytes", 1000)),
        ("counted", own("Ir", 1000)),
    ] {
        repo.write(name, &text);
    }
    let diff = |old, new| repo.run(&["diff", old, new, "--json", "-"]);
    let longer = diff("bare", "longer");
    let samples = longer.blames("samples", "work").metric("samples");
    assert_eq!((&samples["head"], &samples["unit"]), (&800.into(), &"count".into()));
    diff("bare", "timed").exits(2).says(&["`cpu-clock samples`", "`period`"]);
    diff("mixed", "timed").exits(2).says(&["line 4", "have a period"]);
    assert_eq!(diff("ticks", "ticks").exits(0).metric("cost")["head"], 1000);
    diff("ticks", "more-ticks").blames("cost", "work").says(&["Ticks"]);
    for other in ["bytes", "counted", "bare"] {
        diff("ticks", other).exits(2).says(&["different things"]);
    }
}
