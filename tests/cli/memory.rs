//! Peak memory, and allocations in every kind of benchmark.

use crate::support::{Outcome, Repo, require};

const ALLOCATIONS: [&str; 3] =
    ["--threshold=allocations=0%", "--threshold=allocated_bytes=5%", "--threshold=time=off"];

#[track_caller]
fn has_figures(outcome: &Outcome, key: &str, expected: [f64; 2]) {
    let figures = ["base", "head"].map(|side| outcome.metric(key)[side].as_f64());
    assert_eq!(figures, expected.map(Some), "{}", outcome.stdout);
}

#[test]
#[ignore = "slow"]
fn peak_memory_is_gated_by_default_above_its_floor() {
    let source = "#include <stdlib.h>\nint main(void) {\n  volatile char *all = malloc(64 << 20);\n  for (int page = 0; page < 16000; page++) all[4096 * (page & 15)] = 1;\n}";
    let repo = Repo::program(source, "", "thresholds = { time = 'off', cycles = 'off' }");
    repo.edit("main.c", "& 15", "& 511");
    repo.check(&["--threshold=instructions=10%"]).exits(0).omits("under-floor");
    repo.edit("main.c", "& 511", "& 4095");
    let outcome = repo.check(&["--threshold=instructions=10%"]);
    assert_eq!(outcome.exits(1).metric("peak_memory")["status"], "regressed");
}

#[test]
#[ignore = "slow"]
fn a_function_has_its_own_allocations_and_their_line() {
    let source = "#include <stdlib.h>\nvoid *volatile kept;\n__attribute__((noinline)) void part(void) {\n  kept = malloc(10);\n  kept = calloc(2, 50);\n  kept = 0;\n}\nint main(void) {\n  kept = malloc(5000);\n  part(), part();\n}";
    let repo = Repo::program(source, "", "function = 'part'");
    repo.edit("main.c", "5000", "9000");
    repo.edit("main.c", "2, 50", "2, 90");
    let outcome = repo.check(&[&ALLOCATIONS[..], &["--threshold=instructions=off"]].concat());
    has_figures(
        outcome.blames("allocated_bytes", "part").says(&["main.c:5"]),
        "allocated_bytes",
        [220.0, 380.0],
    );
    has_figures(&outcome, "allocations", [4.0, 4.0]);
}

fn rust(dependency: &str, allocator: &str) -> Repo {
    let manifest = format!(
        "[package]\nname = 'app'\nedition = '2021'\n[dev-dependencies]\nbencher = '0.1'\n{dependency}\n[[bench]]\nname = 'all'\nharness = false"
    );
    let bench = format!(
        "{allocator}\nfn buffer(b: &mut bencher::Bencher) {{\n    let set_up = vec![1_u8; 9999];\n    b.iter(|| app::buffer(bencher::black_box(&set_up)))\n}}\nbencher::benchmark_group!(all, buffer);\nbencher::benchmark_main!(all);"
    );
    let library = "#[inline(never)]\npub fn buffer(input: &[u8]) -> (Box<u8>, Vec<u8>) {\n    let first = Box::new(input[0]);\n    (first, Vec::with_capacity(200))\n}";
    let repo = Repo::with(&[
        ("Cargo.toml", &manifest),
        ("src/lib.rs", library),
        ("benches/all.rs", &bench),
        (".gitignore", "target"),
    ]);
    repo.edit("src/lib.rs", "200", "240");
    repo
}

#[test]
#[ignore = "downloads crates"]
fn a_routine_has_allocations_for_each_call_under_any_known_allocator() {
    let mimalloc = "#[global_allocator] static HEAP: mimalloc::MiMalloc = mimalloc::MiMalloc;";
    for (dependency, allocator) in [("", ""), ("mimalloc = '0.1'", mimalloc)] {
        let outcome = rust(dependency, allocator).check(&ALLOCATIONS);
        has_figures(
            outcome.blames("allocated_bytes", "buffer").says(&["src/lib.rs:4"]),
            "allocated_bytes",
            [201.0, 241.0],
        );
        has_figures(&outcome, "allocations", [2.0, 2.0]);
    }
}

#[test]
#[ignore = "downloads crates"]
fn an_allocator_that_cannot_be_seen_is_an_error_and_never_zero() {
    let bump = "use std::{alloc::*, sync::atomic::*};
        static mut ARENA: [u128; 1 << 27] = [0; 1 << 27];
        static USED: AtomicUsize = AtomicUsize::new(0);
        struct Bump;
        unsafe impl GlobalAlloc for Bump {
            unsafe fn alloc(&self, it: Layout) -> *mut u8 {
                (&raw mut ARENA).cast::<u128>().add(USED.fetch_add(it.size().div_ceil(16), Ordering::Relaxed)).cast()
            }
            unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
        }
        #[global_allocator] static HEAP: Bump = Bump;";
    let outcome = rust("", &bump.replace("27", "25")).check(&ALLOCATIONS);
    outcome.exits(2).says(&["has an allocator that is not known"]).omits("0 B");
}

#[test]
#[ignore = "needs Go"]
fn a_go_routine_has_the_figures_of_benchmem() {
    require("Go", "command -v go");
    let library = "package app\n\nvar Kept []byte\n\nfunc Keep() {\n\tKept = make([]byte, 64)\n\tKept = make([]byte, 1024)\n}\n";
    let bench = "package app\n\nimport \"testing\"\n\nfunc BenchmarkKeep(b *testing.B) {\n\tKept = make([]byte, 1<<20)\n\tb.ResetTimer()\n\tfor i := 0; i < b.N; i++ {\n\t\tKeep()\n\t}\n}\n";
    let repo = Repo::with(&[
        ("go.mod", "module app\n\ngo 1.19\n"),
        ("app.go", library),
        ("app_test.go", bench),
        ("perfgate.toml", "[[suite]]\nharness = 'go'"),
    ]);
    repo.edit("app.go", "1024", "2048");
    let outcome = repo.check(
        &[&ALLOCATIONS[..], &["--threshold=instructions=off", "--threshold=cycles=off"]].concat(),
    );
    has_figures(
        outcome.blames("allocated_bytes", "app.Keep").says(&["app.go:7"]),
        "allocated_bytes",
        [1088.0, 2112.0],
    );
    has_figures(&outcome, "allocations", [2.0, 2.0]);
}

#[test]
#[ignore = "needs Google Benchmark"]
fn google_benchmark_has_the_allocations_that_its_timer_covers() {
    let source = "#include <benchmark/benchmark.h>\n#include <vector>\nstatic void fill(benchmark::State& state) {\n  for (auto _ : state) {\n    state.PauseTiming();\n    std::vector<char> untimed(900);\n    benchmark::DoNotOptimize(untimed.data());\n    state.ResumeTiming();\n    std::vector<char> timed(70);\n    benchmark::DoNotOptimize(timed.data());\n  }\n}\nBENCHMARK(fill);\nBENCHMARK_MAIN();";
    let config = "[[suite]]\nharness = 'google-benchmark'\nbuild = 'c++ -O2 -g bench.cc -lbenchmark -o bench'\ntargets = ['bench']";
    let repo = Repo::with(&[
        (
            "bench.cc",
            &source.replace("70", "SIZE").replace("#include <vector>", "#include \"size.h\""),
        ),
        ("size.h", "#include <vector>\n#define SIZE 70\n"),
        ("perfgate.toml", config),
    ]);
    repo.edit("size.h", "70", "80");
    has_figures(repo.check(&ALLOCATIONS).exits(1), "allocated_bytes", [70.0, 80.0]);
}
