//! Benchmarks that were written for other harnesses run unedited.

use crate::support::{Outcome, Repo, require, tools};

const UNTIMED: [&str; 2] = ["--threshold", "time=off"];

fn count(outcome: &Outcome, name: &str, side: &str) -> f64 {
    outcome.bench(name)["metrics"]["instructions"][side].as_f64().unwrap()
}

/// One test, since compiling the harnesses is most of its time.
#[test]
#[ignore = "downloads crates"]
fn cargo_benchmarks_are_found_and_only_their_routines_count() {
    let mut repo = Repo::example("cargo");
    // Behind another name, beside targets that cannot be driven, and with some that are hard to.
    repo.edit(
        "Cargo.toml",
        "criterion = { version",
        "measure = { package = \"criterion\", version",
    );
    repo.edit("benches/with_criterion.rs", "use criterion::", "use measure::");
    let targets = ["own_main", "hard"]
        .map(|name| format!("[[bench]]\nname = '{name}'\nharness = false\n"))
        .concat();
    repo.write(
        "Cargo.toml",
        &format!(
            "{}{targets}[profile.bench.package.'*']\nopt-level = 0\n",
            repo.read("Cargo.toml")
        ),
    );
    repo.write("benches/own_main.rs", "fn main() { loop {} }");
    repo.write("benches/built_in.rs", "#![feature(test)]");
    repo.write("input.txt", "one two");
    repo.write("benches/hard.rs", r#"
        use std::{hint::black_box, sync::{LazyLock, mpsc}};
        static TABLE: LazyLock<String> = LazyLock::new(|| wordy::sample(50_000).to_uppercase());
        fn all(c: &mut measure::Criterion) {
            let text = std::fs::read_to_string("input.txt").unwrap() + &std::env::var("CARGO_MANIFEST_DIR").unwrap();
            c.bench_function("lazy", |b| b.iter(|| TABLE.len() + black_box(&text).len()));
            c.bench_function("old", |b| b.iter(|| 1));
            let ((ask, asked), (answer, answered)) = (mpsc::channel::<()>(), mpsc::channel());
            std::thread::spawn(move || asked.iter().for_each(|()| answer.send(wordy::count_words(&TABLE[..33_000])).unwrap()));
            c.bench_function("worker words", |b| b.iter(|| (ask.send(()), answered.recv())));
        }
        measure::criterion_group!(benches, all);
        measure::criterion_main!(benches);"#);
    repo.commit("more");
    repo.sh("git branch -f main");
    repo.set("RUSTFLAGS", "-Dwarnings -Aunused");

    repo.edit(
        "src/lib.rs",
        "text.split(' ').count()",
        "text.split(' ').map(|word| std::hint::black_box(word.to_owned()).len()).sum()",
    );
    repo.edit("src/lib.rs", ".repeat(lines)", ".repeat(lines).to_lowercase()");
    repo.edit("benches/hard.rs", "\"old\"", "\"young\"");
    let outcome = repo.check(&UNTIMED);
    outcome.exits(1).says(&[
        "`wordy/own_main` was left out",
        "`wordy/built_in` was left out",
        "src/lib.rs:13",
    ]);
    for name in [
        "with_criterion/count/words",
        "with_divan/words::10",
        "with_divan/words::100",
        "with_bencher/words",
        "hard/worker words",
    ] {
        outcome.has(&format!("wordy/{name}"), "regressed");
    }
    outcome
        .has("count/lines", "unchanged")
        .has("with_divan/lines", "unchanged")
        .has("hard/lazy", "unchanged")
        .has("hard/old", "removed")
        .has("hard/young", "new");
    assert!(count(&outcome, "hard/lazy", "head") < 50.0);
    let same_work = ["count/words", "words::100", "with_bencher/words"]
        .map(|name| count(&outcome, name, "base"));
    assert!(same_work.iter().all(|count| (count - same_work[0]).abs() < 20.0), "{same_work:?}");
    let nanoseconds = outcome.bench("count/lines")["metrics"]["time"]["head"].as_f64().unwrap();
    assert!((10.0..1e6).contains(&nanoseconds), "time is for one iteration: {nanoseconds}");

    // Both sides link the very same file, so it was compiled once.
    let library = |side: &str| {
        repo.sh(&format!(
            "stat -c %i ../cache/work/*/0/{side}/checkout/target/release/deps/libcriterion-*.rlib"
        ))
    };
    assert_eq!(library("base"), library("head"));

    repo.sh("git checkout -q .");
    repo.edit(
        "benches/with_divan.rs",
        "wordy::count_lines(text)",
        "assert!(text.is_empty(), \"no good\")",
    );
    let outcome = repo.check(&["wordy/with_divan/*", UNTIMED[0], UNTIMED[1]]);
    outcome.exits(2).has("lines", "failed").has("words::10", "unchanged").says(&["no good"]);
    assert_eq!(repo.sh("ls ../cache/work/*/0/head/checkout/target/release/deps | grep -c '^with_[a-z]*-[0-9a-f]*$'"), "1");
    repo.edit("benches/with_divan.rs", "fn main", "fn broken(");
    repo.check(&["wordy/with_divan/lines", "wordy/with_bencher/words", UNTIMED[0], UNTIMED[1]])
        .exits(2)
        .says(&["`wordy/with_divan` runs on base, but not on head"])
        .has("with_bencher/words", "unchanged");
}

#[test]
#[ignore = "needs CMake and Google Benchmark"]
fn google_benchmark_counts_only_while_its_timer_runs() {
    require(
        "CMake and Google Benchmark",
        "command -v cmake && test -f /usr/include/benchmark/benchmark.h",
    );
    let repo = Repo::example("google-benchmark");
    // A banner is no benchmark, and a glob takes no other executable.
    repo.edit(
        "sums.cc",
        "BENCHMARK_MAIN",
        "static int banner = puts(\"Largest banner\");\nBENCHMARK_MAIN",
    );
    repo.edit("perfgate.toml", "build/sums", "*sums*");
    repo.write("sums.sh", "#!/bin/sh\necho Largest script\n");
    repo.commit("more");
    repo.sh("git branch -f main");
    repo.edit("sums.cc", "sum * 31 + number;", "sum * 31 + number + (sum >> 3);");
    repo.edit("sums.cc", "index * 7", "index * index * 7 + index / 3");
    let outcome = repo.check(&["Checksum/10000", "Largest", UNTIMED[0], UNTIMED[1]]);
    outcome
        .blames("instructions", "checksum")
        .has("google-benchmark/sums/Checksum/10000", "regressed")
        .has("Largest", "unchanged");
    assert_eq!(outcome.report["benchmarks"].as_array().unwrap().len(), 2);
    assert_eq!(count(&outcome, "Largest", "base"), count(&outcome, "Largest", "head"));
    assert!((4e4..12e4).contains(&count(&outcome, "10000", "base")));
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn pytest_benchmarks_count_without_start_up() {
    let python = tools().join("python/bin");
    require(
        "pytest-benchmark",
        &format!("'{}/python3' -c 'import pytest_benchmark'", python.display()),
    );
    let mut repo = Repo::example("pytest");
    repo.set("PATH", format!("{}:/usr/bin:/bin", python.display()));
    let listed = repo.run(&["check", "--list"]);
    assert_eq!(
        listed.exits(0).stdout.replace("pytest/tests/test_count.py/", ""),
        "test_words[10]\ntest_words[100]\ntest_lines\n"
    );
    assert_eq!(repo.check(&[]).exits(0).bench("test_lines")["measured"], false);
    repo.edit("src/wordy/__init__.py", "len(text.split())", "len([word for word in text.split()])");
    repo.edit("src/wordy/__init__.py", "* lines", "* lines + str(sum(range(9999)))[:0]");
    let outcome = repo.check(&[
        "words[100]",
        "test_lines",
        "--threshold",
        "10%",
        "--threshold",
        "cycles=off",
        UNTIMED[0],
        UNTIMED[1],
    ]);
    outcome.exits(1).has("test_words[100]", "regressed").has("test_lines", "unchanged");
    assert!(count(&outcome, "test_words[100]", "base") < 1e6);
}

#[test]
fn only_selected_suites_build() {
    let suite = "[[suite]]\nharness = 'google-benchmark'\nname = 'native'\nbuild = 'echo $WHY; false'\nbuild_env = { WHY = 'it was built' }\ntargets = ['none']";
    let repo = Repo::c("", suite);
    repo.check(&["work"]).exits(0);
    repo.check(&["native/none/*"]).exits(2).says(&["it was built"]);
}

#[test]
#[ignore = "downloads crates"]
fn a_first_config_does_not_switch_off_a_gate_that_needed_none() {
    let manifest = "[package]\nname = 'a'\n[dev-dependencies]\nbencher = '0.1'\n[[bench]]\nname = 'b'\nharness = false";
    let bench = "#[macro_use] extern crate bencher;\nfn spin(b: &mut bencher::Bencher) { b.iter(|| for i in 0..100 { std::hint::black_box(i); }) }\nbenchmark_group!(all, spin, spin);\nbenchmark_main!(all);\n#[cfg(not(own_flag))] compile_error!(\"its flags were lost\");";
    let flags = "[build]\nrustflags = ['--cfg', 'own_flag']";
    let repo = Repo::with(&[
        ("Cargo.toml", manifest),
        ("benches/b.rs", bench),
        (".cargo/config.toml", flags),
        (".github/workflows/gate.yml", "uses: OWNER/perfgate@v1"),
    ]);
    repo.write("perfgate.toml", "[[bench]]\nname = 'decoy'\ncommand = ['true']");
    repo.edit("benches/b.rs", "0..100", "0..200");
    let check = || repo.check(&["--definitions", "base", UNTIMED[0], UNTIMED[1]]);
    check().exits(1).has("a/b/spin", "regressed").says(&["several benchmarks are named"]);
    repo.edit(".cargo/config.toml", "[build]", "[target.'cfg(unix)']");
    check().exits(1);
    let address = repo.sh("nm $(find ../cache/work/*/0/head -type f -name 'b-*' -perm -u+x) | grep ' [tT] _ZN1b' | cut -c15-16 | sort -u");
    assert!(
        address.lines().all(|end| ["00", "40", "80", "c0"].contains(&end)) && !address.is_empty(),
        "{address}"
    );
}

#[test]
#[ignore = "downloads crates"]
fn a_suites_cargo_settings_reach_both_sides_and_prebuilt_shards() {
    let package = |name: &str| {
        format!(
            "[package]\nname = '{name}'\n[features]\ndefault = ['usual']\nusual = []\nextra = []\n[dev-dependencies]\nbencher = '0.1'\n[[bench]]\nname = 'b'\nharness = false"
        )
    };
    let bench = r#"#[macro_use] extern crate bencher;
        fn spin(b: &mut bencher::Bencher) { b.iter(|| for i in 0..100 { std::hint::black_box(i); }) }
        fn rest(b: &mut bencher::Bencher) { b.iter(|| for i in 0..50 { std::hint::black_box(i); }) }
        benchmark_group!(all, spin, rest);
        benchmark_main!(all);
        #[cfg(any(feature = "usual", not(feature = "extra"), not(debug_assertions)))] compile_error!("a setting was lost");"#;
    let suite = "[[suite]]\nmanifest = 'rust/Cargo.toml'\nprofile = 'checked'\npackages = ['wan*']\nfeatures = ['extra']\ndefault_features = false";
    let repo = Repo::with(&[
        ("perfgate.toml", suite),
        (
            "rust/Cargo.toml",
            "[workspace]\nmembers = ['wanted', 'other']\n[profile.checked]\ninherits = 'release'\ndebug-assertions = true",
        ),
        ("rust/wanted/Cargo.toml", &package("wanted")),
        ("rust/wanted/benches/b.rs", bench),
        ("rust/other/Cargo.toml", &package("other")),
        ("rust/other/benches/b.rs", "compile_error!(\"it was built\");"),
    ]);
    repo.edit("rust/wanted/benches/b.rs", "0..100", "0..200");
    repo.commit("slower");
    repo.check(&UNTIMED)
        .exits(1)
        .has("wanted/b/spin", "regressed")
        .has("wanted/b/rest", "unchanged")
        .omits("other/b");

    let built = repo.outside("built").display().to_string();
    repo.run(&["build", "--baseline", "main", "--out", &built]).exits(0);
    repo.sh("rm -rf ../cache/work/*/*");
    let shard = |number: &str| {
        repo.check(&["--prebuilt", &built, "--shard", number, UNTIMED[0], UNTIMED[1]])
    };
    shard("1/2").exits(0).has("rest", "unchanged").omits("Building");
    shard("2/2").exits(1).has("spin", "regressed");
}

#[test]
#[ignore = "downloads crates"]
fn a_target_that_the_anchor_cannot_build_is_not_passed_as_new() {
    let manifest = "[package]\nname = 'a'\n[dev-dependencies]\nbencher = '0.1'\n[[bench]]\nname = 'b'\nharness = false\n[[bench]]\nname = 'c'\nharness = false";
    let bench = "#[macro_use] extern crate bencher;\nfn spin(b: &mut bencher::Bencher) { b.iter(|| 1) }\nbenchmark_group!(all, spin);\nbenchmark_main!(all);\n";
    let repo = Repo::with(&[
        ("Cargo.toml", manifest),
        ("benches/b.rs", "nonsense"),
        ("benches/c.rs", bench),
        ("perfgate.toml", "anchor.ref = 'main'"),
    ]);
    repo.write("benches/b.rs", bench);
    repo.commit("mend it");
    let outcome = repo.check(&["--baseline", "HEAD", UNTIMED[0], UNTIMED[1]]);
    outcome
        .exits(0)
        .says(&["1 with no anchor to compare", "`a/b` has nothing to be compared with"]);
    let statuses = ["b/spin", "c/spin"].map(|name| &outcome.bench(name)["drift"]["status"]);
    assert_eq!(statuses, ["inconclusive", "within"]);
}

#[test]
#[ignore = "downloads crates"]
fn the_built_in_harness_and_an_old_criterion_count_alike() {
    let repo = Repo::example("older-rust");
    let inside = "#[cfg(test)]\nmod inside {\nextern crate test;\n#[test]\nfn plain() { panic!() }\n#[bench]\n#[ignore]\nfn left(_: &mut test::Bencher) { panic!() }
        #[bench]\nfn words(b: &mut test::Bencher) { let text = crate::sample(100); b.iter(|| crate::count_words(test::black_box(&text))) }\n}";
    repo.write(
        "src/lib.rs",
        &format!("#![cfg_attr(test, feature(test))] {}{inside}", repo.read("src/lib.rs")),
    );
    repo.write(
        "Cargo.toml",
        &(repo.read("Cargo.toml") + "[profile.bench.package.'*']\nopt-level = 0\n"),
    );
    let older = "criterion.bench_function_over_inputs(\"older\", |b, n| b.iter(|| wordy::count_lines(black_box(\"a\")) + n), vec![1, 2]);";
    repo.edit("benches/with_criterion.rs", "    let mut group", &format!("{older} let mut group"));
    repo.commit("more");
    repo.sh("git branch -f main");
    repo.edit(
        "src/lib.rs",
        "' ').count()",
        "' ').map(|it| std::hint::black_box(it.to_owned()).len()).sum()",
    );
    repo.edit("src/lib.rs", ".repeat(lines)", ".repeat(lines).to_lowercase()");
    let outcome = repo.check(&UNTIMED);
    outcome.exits(1).says(&["src/lib.rs:13"]).omits("inside::left").omits("left out");
    let same_work = ["built_in/words", "lib/inside::words", "with_criterion/count/words"]
        .map(|name| count(outcome.has(&format!("wordy/{name}"), "regressed"), name, "base"));
    assert!(
        same_work.iter().all(|count| (count / same_work[0] - 1.0).abs() < 0.02),
        "{same_work:?}"
    );
    outcome
        .has("built_in/lines", "unchanged")
        .has("count/lines", "unchanged")
        .has("older/2", "unchanged");
}
