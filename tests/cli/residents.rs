//! Short batches in resident processes clear a routine, and fresh processes fail it.

use crate::support::Repo;

const BENCH: &str = r#"#[macro_use] extern crate bencher;
use std::hint::black_box;
fn spin(b: &mut bencher::Bencher) { b.iter(|| for i in 0..ROUNDS { black_box(i); }) }
fn also(b: &mut bencher::Bencher) { spin(b) }
/// Only its time follows the file, which it finds by its full path.
fn nap(b: &mut bencher::Bencher) {
    b.iter(|| {
        let length = std::fs::metadata(concat!(env!("CARGO_MANIFEST_DIR"), "/nap")).unwrap().len();
        std::thread::sleep(std::time::Duration::from_millis(length))
    })
}
const ROUNDS: u32 = 1000;
benchmark_group!(all, also, nap, spin);
benchmark_main!(all);
"#;

fn bencher_crate(benchmarks: &str) -> Repo {
    let manifest = "[package]\nname = 'a'\n[dev-dependencies]\nbencher = '0.1'\n[[bench]]\nname = 'b'\nharness = false";
    Repo::with(&[
        ("Cargo.toml", manifest),
        ("src/lib.rs", ""),
        ("benches/b.rs", benchmarks),
        ("nap", "x"),
    ])
}

#[test]
#[ignore = "downloads crates"]
fn each_resident_sees_its_own_side_and_a_narrower_filter_builds_nothing() {
    let repo = bencher_crate(BENCH);
    repo.write("nap", &"x".repeat(20));
    let outcome = repo.check(&["--threshold", "time=60%"]);
    outcome.exits(1).has("nap", "regressed").has("spin", "unchanged").has("also", "unchanged");
    let is_resident = |name| {
        outcome.bench(name)["metrics"]["time"]["instrument"].as_str().unwrap().contains("resident")
    };
    assert!(is_resident("spin") && !is_resident("nap"));
    assert_eq!(outcome.bench("nap")["metrics"]["instructions"]["status"], "unchanged");
    repo.check(&["a/b/spin"]).exits(0).says(&["Reusing the build of base"]);
}

#[test]
#[ignore = "downloads crates"]
fn a_flush_that_takes_more_calls_than_a_short_batch_makes_fails() {
    const FLUSHING: &str = r#"#[macro_use] extern crate bencher;
use std::hint::black_box;
fn write(b: &mut bencher::Bencher) {
    let mut calls = 0_u64;
    b.iter(|| {
        calls += 1;
        if calls % 10_000 == 0 { std::thread::sleep(std::time::Duration::from_millis(black_box(10))) }
        for i in 0..500 { black_box(i); }
    })
}
benchmark_group!(all, write);
benchmark_main!(all);
"#;
    let repo = bencher_crate(FLUSHING);
    repo.edit("benches/b.rs", "black_box(10)", "black_box(40)");
    let outcome = repo.check(&[]);
    assert_eq!(outcome.exits(1).metric("time")["status"], "regressed");
    assert_eq!(outcome.metric("instructions")["status"], "unchanged");
}
