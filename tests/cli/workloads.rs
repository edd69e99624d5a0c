//! Both versions of the code are compared on the same work, and by a command that each can run.

use crate::support::{MAIN_C, Repo, require, tools};

const UNTIMED: [&str; 2] = ["--threshold", "time=off"];

/// It does the same work for every byte of the files that it is given.
const READER: &str = r#"#include <stdio.h>
__attribute__((noinline)) void chew(void) { for (volatile int i = 0; i < 20000; i++); }
int main(int count, char **names) {
  while (--count) for (FILE *file = fopen(names[count], "r"); fgetc(file) != EOF;) chew();
}"#;

fn reader(top: &str, files: &[(&str, &str)]) -> Repo {
    let config = format!(
        "{top}\nbuild = 'cc -O2 -g main.c -o app'\n[[bench]]\nname = 'work'\ncommand = './app rows/*'"
    );
    let own = [("main.c", READER), ("perfgate.toml", &config), (".gitignore", "app\nmade")];
    Repo::with(&[&own, files].concat())
}

#[test]
#[ignore = "slow"]
fn an_input_that_is_cut_removed_or_renamed_hides_no_slower_code() {
    let long = "a line\n".repeat(10);
    for less in ["echo a > rows/a", "git rm -q rows/a", "git mv rows/a rows/c; sed -i 1,4d rows/c"]
    {
        let repo = reader("", &[("rows/a", &long), ("rows/b", "other words")]);
        repo.sh(less);
        repo.check(&UNTIMED).exits(0).omits("benchmark-changed");
        repo.edit("main.c", "20000", "26000");
        repo.check(&UNTIMED).blames("instructions", "chew").says(&["main.c:2", "base's version"]);
    }
}

#[test]
#[ignore = "slow"]
fn an_input_that_has_shrunk_since_the_anchor_hides_no_drift() {
    let repo = reader("anchor.ref = 'v1'", &[("rows/a", &"words ".repeat(10))]);
    repo.sh("git tag v1; echo words > rows/a; sed -i s/20000/21000/ main.c");
    repo.commit("less input, slower code");
    repo.sh("git branch -f main");
    repo.edit("main.c", "21000", "21300");
    assert_eq!(repo.check(&UNTIMED).exits(1).bench("work")["drift"]["status"], "regressed");
}

#[test]
#[ignore = "slow"]
fn a_rise_from_an_input_counts_and_is_traced_to_it() {
    let repo = reader("", &[("rows/a", "some words")]);
    repo.write("rows/a", "many more words");
    repo.check(&UNTIMED).exits(1).says(&["comes from the change to `rows/a`"]).omits("Comparing");
    repo.edit("main.c", "names", "paths");
    repo.check(&UNTIMED).exits(1).says(&["comes from the change to `rows/a`"]);
}

#[test]
#[ignore = "slow"]
fn an_input_that_each_side_prepares_for_itself_is_held_equal_too() {
    let repo = reader("prepare = 'sh gen.sh'", &[("gen.sh", "mkdir -p rows; seq 40 > rows/made")]);
    repo.edit("gen.sh", "40", "10");
    repo.check(&UNTIMED).exits(0);
    repo.edit("main.c", "20000", "30000");
    repo.check(&UNTIMED).blames("instructions", "chew").says(&["`rows/made`"]);
}

#[test]
#[ignore = "slow"]
fn a_driver_that_builds_on_neither_other_side_is_named() {
    let config = "build = 'cc -O2 -g lib.c bench/main.c -o app'\n[[bench]]\nname = 'work'\ncommand = ['./app']";
    let repo = Repo::with(&[
        ("lib.c", "void work(void) { for (volatile int i = 0; i < 9000; i++); }"),
        (
            "bench/main.c",
            "void work(void); int main(void) { for (int i = 0; i < 90; i++) work(); }",
        ),
        ("perfgate.toml", config),
    ]);
    repo.edit("lib.c", "9000", "27000");
    repo.edit("bench/main.c", "90", "30");
    repo.check(&UNTIMED).blames("instructions", "work").says(&["lib.c:1"]);
    repo.sh("sed -i s/work/labour/g lib.c bench/main.c");
    repo.check(&UNTIMED).exits(0).warns("benchmark-changed").says(&["each side ran its own"]);
}

#[test]
#[ignore = "slow"]
fn an_input_that_is_built_in_is_held_equal_and_code_beside_it_is_not() {
    let main = "void load(void); int main(void) { for (int i = 0; i <\n#include \"data/rounds.txt\"\n; i++) { load(); } }";
    let config = "build = 'cc -O2 -g main.c data/load.c -o app'\n[[bench]]\nname = 'work'\ncommand = ['./app']";
    let repo = Repo::with(&[
        ("main.c", main),
        ("data/rounds.txt", "200"),
        (
            "data/load.c",
            "void step(void) { for (volatile int i = 0; i < 9000; i++); }\nvoid load(void) { step(); }",
        ),
        ("perfgate.toml", config),
    ]);
    repo.edit("data/load.c", "{ step(); }", "{}");
    repo.edit("main.c", "{ load(); }", "{ void step(void); load(); step(); }");
    repo.check(&UNTIMED).exits(0).omits("Comparing");
    repo.write("data/rounds.txt", "90");
    repo.edit("data/load.c", "9000", "18000");
    repo.check(&UNTIMED).blames("instructions", "step");
}

#[test]
#[ignore = "slow"]
fn a_command_that_turns_to_a_new_input_is_compared_on_the_old_one() {
    let repo = reader("", &[("rows/a", &"words ".repeat(10))]);
    repo.write("few/a", "words");
    repo.edit("perfgate.toml", "rows/*", "few/a");
    repo.edit("main.c", "20000", "40000");
    repo.check(&UNTIMED).blames("instructions", "chew").says(&["both ran base's"]);
}

#[test]
#[ignore = "slow"]
fn a_base_that_cannot_run_heads_definition_runs_its_own() {
    let source =
        MAIN_C.replace("  unsigned x =", "  if (*argv[1] != 'a') return 64;\n  unsigned x =");
    let config = "build = 'cc -O2 -g main.c -o app'\n[[bench]]\nname = 'work'\ncommand = ['./app', 'a']\nfunction = 'fold'";
    for (old, new) in [("'a'", "'b'"), ("app", "tool"), ("fold", "gather")] {
        let repo = Repo::with(&[("main.c", &source), ("perfgate.toml", config)]);
        repo.sh(&format!("sed -i \"s/{old}/{new}/g\" main.c perfgate.toml"));
        repo.check(&[]).exits(0).has("work", "unchanged").says(&["each side ran its own"]);
        repo.slow_down();
        repo.check(&[]).exits(1);
        // Otherwise a change could choose its own work.
        repo.check(&["--definitions", "base"]).exits(2);
    }
}

#[test]
#[ignore = "downloads crates"]
fn a_harnesss_own_source_is_no_regression_and_a_target_gets_the_features_that_it_requires() {
    let manifest = "[package]\nname = 'a'\nedition = '2021'\n[features]\nfast = ['dep:bencher']\n[dependencies]\nbencher = { version = '0.1', optional = true }\n[[bench]]\nname = 'b'\nharness = false\nrequired-features = ['fast']\n[profile.release]\nlto = true";
    let bench = "fn spin(b: &mut bencher::Bencher) { b.iter(|| for _ in 0..10 { a::work() }) }\nbencher::benchmark_group!(all, spin);\nbencher::benchmark_main!(all);";
    let library = "#[inline(never)] pub fn work() { for i in 0..500 { std::hint::black_box(i); } }";
    let repo =
        Repo::with(&[("Cargo.toml", manifest), ("benches/b.rs", bench), ("src/lib.rs", library)]);
    repo.edit("benches/b.rs", "0..10", "0..20");
    repo.check(&UNTIMED).exits(0).says(&["only benchmarks' own sources"]);
    repo.edit("src/lib.rs", "500", "501");
    repo.check(&UNTIMED).exits(0).says(&["compared on one workload", "`benches/b.rs`"]);
    repo.edit("benches/b.rs", "0..20", "0..2");
    repo.edit("src/lib.rs", "501", "900");
    repo.check(&UNTIMED).blames("instructions", "work");

    repo.edit("benches/b.rs", "bencher::benchmark_main!(all);", "fn main() { std::fs::read(\"big.json\").unwrap(); bencher::run_tests_console(&Default::default(), all()).unwrap(); }");
    repo.check(&["--no-cache"]).exits(2).says(&["No such file", "`link`"]).omits("Building base");
    // Beside another benchmark it is no less of an error, and nor where it dies on base too.
    repo.write("perfgate.toml", "[[suite]]\n[[bench]]\nname = 'other'\ncommand = ['true']\n");
    repo.commit("dies");
    repo.sh("git branch -f main");
    repo.check(&UNTIMED).exits(2).says(&["`a/b` does not run on head"]);
    repo.edit("perfgate.toml", "[[suite]]", "[[override]]\nname = 'a/b'\nskip = true\n[[suite]]");
    repo.check(&UNTIMED).exits(0);
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn an_address_in_a_name_makes_no_new_benchmark() {
    let python = tools().join("python/bin");
    require(
        "pytest-benchmark",
        &format!("'{}/python3' -c 'import pytest_benchmark'", python.display()),
    );
    let test = "import pytest, rank\n@pytest.mark.parametrize('key', [lambda it: it, lambda it: -it], ids=repr)\ndef test_rank(benchmark, key):\n    benchmark(rank.rank, key)";
    let mut repo = Repo::with(&[
        ("rank.py", "def rank(key):\n    return sorted(range(100), key=key)"),
        ("test_rank.py", test),
        ("perfgate.toml", "[[suite]]\nharness = 'pytest'"),
    ]);
    repo.set("PATH", format!("{}:/usr/bin:/bin", python.display()));
    repo.edit("rank.py", "100", "200");
    repo.check(&UNTIMED).exits(1).has("at 0x>]", "regressed").has("at 0x>]#2", "regressed");
}
