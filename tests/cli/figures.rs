//! Benchmarks that are judged by the figures that they report themselves.

use serde_json::json;

use crate::support::{MAIN_C, Repo, require, tools};

const SCRIPTED: &str =
    "[[bench]]\nname = 'load'\ncommand = ['cat', 'figures.txt']\nresults = 'benchfmt'\n";

fn scripted(figures: &str, more: &str) -> Repo {
    Repo::with(&[("figures.txt", figures), ("perfgate.toml", &format!("{SCRIPTED}{more}"))])
}

#[test]
fn each_figure_is_a_benchmark_with_its_own_direction_and_limit() {
    let figures = "Unit queries assume=exact\nBenchmarkServe 1 1000 ops/s 0.0010 p99-s 100 queries\n\
        BenchmarkIdle 1 50 ops/s 0 errors 7 threads\nBenchmarkOld 1 1 s\n";
    let repo = scripted(figures, "figures.threads = 'off'");
    repo.write(
        "figures.txt",
        "Unit queries assume=exact\nBenchmarkServe 1 800 ops/s 0.00105 p99-s 105 queries\n\
         BenchmarkIdle 1 90 ops/s 0.01 errors 70 threads\nBenchmarkYoung 1 1 s\n",
    );
    let outcome = repo.check(&[]);
    outcome.exits(1);
    for (name, status) in [
        ("load/Serve:ops/s", "regressed"),
        ("load/Serve:p99-s", "unchanged"),
        ("load/Serve:queries", "regressed"),
        ("load/Idle:ops/s", "improved"),
        ("load/Idle:errors", "regressed"),
        ("load/Idle:threads", "unchanged"),
        ("load/Old:s", "removed"),
        ("load/Young:s", "new"),
    ] {
        outcome.has(name, status);
    }
    // The process itself is no benchmark.
    assert_eq!(outcome.report["benchmarks"].as_array().unwrap().len(), 8);
    let rate = &outcome.bench("Serve:ops/s")["metrics"]["figure:ops/s"];
    assert_eq!(
        json!([rate["base"], rate["head"], rate["change"], rate["limit"]]),
        json!([1000, 800, -0.2, 0.1])
    );
    assert_eq!(rate["figure"], json!({ "better": "higher", "exact": false }));
    let queries = &outcome.bench("queries")["metrics"]["figure:queries"];
    assert_eq!(json!([queries["limit"], queries["runs"]]), json!([0.02, 3]));

    repo.check(&["Serve:ops"]).exits(1).says(&["`Serve:ops/s` fell by 20.0% (limit 10%)"]);
    repo.check(&["Serve:ops", "--threshold", "figure:ops/s=25%"]).exits(0);
    repo.check(&["Serve:ops", "--threshold", "figure:op/s=25%"]).exits(1).warns("idle-override");
    repo.check(&["Serve:ops", "--accept", "load/Serve:*"]).exits(0).has("ops/s", "accepted");
    repo.check(&["Old", "Serve:p99", "--definitions", "base"]).exits(2).says(&["removes"]);
}

#[test]
fn a_limit_on_a_misspelt_unit_is_pointed_out() {
    let more = "[[override]]\nname = 'load/*'\nfigures = { ms = '5%', 'op/s' = '1%' }";
    let repo = scripted("BenchmarkServe 1 10 ms 100 ops/s\n", more);
    repo.write("README.md", "");
    let outcome = repo.check(&[]);
    outcome.exits(0).warns("idle-override").says(&["has the unit `op/s`", "`ops/s`"]);
    assert!(!outcome.stdout.contains("has the unit `ms`"));
}

#[test]
fn figures_that_one_edit_moves_are_explained_once() {
    let repo = scripted("BenchmarkA 1 10 ms\nBenchmarkB 1 10 ms\n", "");
    repo.write("run.sh", "cat figures.txt");
    repo.edit("perfgate.toml", "['cat', 'figures.txt']", "['sh', 'run.sh']");
    repo.sh("git add -A && git commit -qm script && git branch -f main");
    repo.write("run.sh", "sed s/10/20/ figures.txt");
    let outcome = repo.check(&[]);
    outcome.exits(1).says(&["That moves 2 benchmarks"]);
    assert_eq!(outcome.stdout.matches("run.sh").count(), 1, "{}", outcome.stdout);
}

#[test]
fn a_change_cannot_turn_its_own_figure_around() {
    let repo = scripted("BenchmarkServe 1 10 ms\n", "");
    repo.write("figures.txt", "Unit ms better=higher\nBenchmarkServe 1 20 ms\n");
    repo.check(&["--definitions", "base"]).exits(1).warns("definition-changed");
}

#[test]
fn a_harnesss_own_precision_does_not_stand_for_the_next_process() {
    let script = "n=$(od -An -N1 -tu1 /dev/urandom)
        for i in 1 2 3 4 5 6 7 8 9 10 11 12; do echo \"BenchmarkLucky 1 $((100 + n)) ns/op\"; done";
    let config = "measure_all = true\nconditions.seeded_random = false\n\
        [[bench]]\nname = 'load'\ncommand = 'sh run.sh'\nresults = 'benchfmt'\nfigures.'ns/op' = '50%'";
    let repo = Repo::with(&[("run.sh", script), ("perfgate.toml", config)]);
    repo.write("README.md", "");
    let outcome = repo.check(&[]);
    assert!(outcome.exits(0).metric("figure:ns/op")["runs"].as_u64() >= Some(7));
}

#[test]
#[ignore = "slow"]
fn a_budget_of_time_is_for_the_command_however_many_figures_it_has() {
    let figures = String::from_iter((0..50).map(|it| format!("BenchmarkN{it} 1 1 s\n")));
    let repo = scripted(&figures, "time_budget = '300ms'");
    repo.edit("perfgate.toml", "['cat', 'figures.txt']", "'sleep 0.1; cat figures.txt'");
    let outcome = repo.check(&["--measure-all"]);
    assert!(outcome.metric("figure:s")["runs"].as_u64().unwrap() <= 2);
}

#[test]
fn the_manuals_five_lines_gate_a_binarys_size() {
    let page =
        std::fs::read_to_string(crate::support::project_root().join("docs/figures.md")).unwrap();
    let examples = page.split("```toml\n").skip(1).map(|it| it.split("```").next().unwrap());
    let config = examples.into_iter().find(|it| it.contains("assume=exact")).unwrap();
    assert_eq!(config.lines().count(), 5);
    let repo = Repo::with(&[
        ("app.c", MAIN_C),
        ("Makefile", "app: app.c\n"),
        (".gitignore", "app\n"),
        ("perfgate.toml", config),
    ]);
    repo.write("README.md", "");
    repo.check(&[]).exits(0).proves(":bytes", true);
    repo.write("app.c", &format!("{MAIN_C}char never_read[9000] = {{1}};"));
    repo.check(&[]).exits(1).says(&["rose by", "limit 2%", "agreed exactly", "app.c"]);
}

#[test]
#[ignore = "slow"]
fn the_process_is_gated_only_if_the_benchmark_asks() {
    let source = MAIN_C.replace("%u\\n", "%u\\nBenchmarkWork 1 5 items\\n");
    let repo = Repo::program(&source, "", "results = 'benchfmt'");
    repo.slow_down();
    repo.check(&[]).exits(0).proves("work/Work:items", false);
    repo.write("perfgate.toml", &(repo.read("perfgate.toml") + "thresholds.instructions = '5%'"));
    repo.sh("git commit -qm ask perfgate.toml && git branch -f main");
    repo.check(&[]).blames("instructions", "fold").has("work/Work:items", "unchanged");
}

#[test]
fn missing_stale_and_unreadable_figures_are_errors() {
    let repo = scripted("BenchmarkServe 1 10 ms\n", "");
    for (figures, says) in [
        ("all done\n", ["reported no figures", "all done"]),
        ("BenchmarkServe 1 1,5 ms\n", ["`1,5` is not a number", "line 1"]),
    ] {
        repo.write("figures.txt", figures);
        repo.check(&[]).exits(2).says(&says);
    }
    repo.sh("git checkout -q . && touch ../outside.txt");
    let outside = format!("{}{}", "../".repeat(30), repo.outside("outside.txt").display());
    for (more, says) in [
        ("figures.mss = '5%'", "it reports `ms`"),
        ("figures.ms = '5'", "not a percentage"),
        ("results_file = 'figures.txt'\nexit_code = 1", "did not write `figures.txt`"),
        (&format!("results_file = '{outside}'"), "outside the repository"),
    ] {
        repo.write("perfgate.toml", &format!("{SCRIPTED}{more}"));
        repo.check(&[]).exits(2).says(&[says]);
    }
    assert!(repo.outside("outside.txt").exists());
    repo.write("perfgate.toml", &SCRIPTED.replace("['cat', 'figures.txt']", "'yes'"));
    repo.check(&[]).exits(2).says(&["16 MiB"]);
}

#[test]
fn jmhs_file_is_read_after_each_run() {
    let results = r#"[{ "benchmark": "a.Sum.loop", "mode": "thrpt",
        "primaryMetric": { "score": 40.0, "scoreUnit": "ops/ms" } }]"#;
    let config = "[[bench]]\nname = 'jvm'\ncommand = 'cp scores.json jmh.json'\nresults = 'jmh'\nresults_file = 'jmh.json'";
    let repo = Repo::with(&[("scores.json", results), ("perfgate.toml", config)]);
    repo.edit("scores.json", "40.0", "30.0");
    repo.check(&[]).exits(1).has("jvm/a.Sum.loop/thrpt:ops/ms", "regressed");
}

#[test]
fn names_and_units_stay_text() {
    let repo = scripted("Benchmark<i>|`x` 1 10 <b>@all|[a](b)\n", "");
    repo.edit("figures.txt", " 10 ", " 20 ");
    repo.check(&[]).exits(1);
    let rendered = |format: &str| repo.run(&["report", &repo.report_path(), format, "-"]).stdout;
    let mut comment = String::new();
    for event in
        pulldown_cmark::Parser::new_ext(&rendered("--markdown"), pulldown_cmark::Options::all())
    {
        comment += &format!("{event:?}");
    }
    assert!(!comment.contains("Html(Borrowed(\"<b>") && !comment.contains("\"b\""), "{comment}");
    assert!(comment.contains("<i>|`x`:<b>@all|[a](b)"), "{comment}");
    assert!(!rendered("--html").contains("<b>@all"));
    roxmltree::Document::parse(&rendered("--junit")).unwrap();
}

#[test]
#[ignore = "needs Catch2"]
fn catch2_is_gated_from_init() {
    let catch2 = tools().join("catch2");
    require(
        "Catch2",
        &format!("command -v cmake && test -d '{}/include/catch2'", catch2.display()),
    );
    let source = r#"#include <catch2/catch_test_macros.hpp>
        #include <catch2/benchmark/catch_benchmark.hpp>
        unsigned mix(unsigned x, int rounds) { for (volatile int i = 0; i < rounds; i = i + 1) x = x * 31 + i; return x; }
        TEST_CASE("mixing", "[!benchmark]") { BENCHMARK("long") { return mix(1, 20000); }; }"#;
    let list = "cmake_minimum_required(VERSION 3.16)\nproject(mix CXX)\nfind_package(Catch2 3 REQUIRED)\n\
        set(SOURCES speed.cpp)\nadd_executable(speed ${SOURCES})\ntarget_link_libraries(speed Catch2::Catch2WithMain)";
    let mut repo = Repo::with(&[("speed.cpp", source), ("CMakeLists.txt", list)]);
    repo.set("CMAKE_PREFIX_PATH", &catch2);
    // It brings a newer C++ library than the compiler's.
    repo.set("LDFLAGS", "-Wl,--allow-shlib-undefined");
    repo.run(&["init"]).exits(0).says(&["Catch2"]);
    repo.edit("speed.cpp", "20000", "80000");
    repo.check(&[]).exits(1).has("speed/mixing/long:ns", "regressed");
}

#[test]
#[ignore = "needs Go"]
fn gos_own_metrics_are_shown_and_can_be_limited() {
    require("Go", "command -v go");
    let source = "package cache\nimport \"testing\"\nfunc BenchmarkGet(b *testing.B) {\n\
        b.ReportMetric(0.90, \"hits/op\")\nb.ReportMetric(4, \"probes/op\")\n}\n";
    let config = "[[suite]]\nharness = 'go'\nthresholds = { instructions = 'off', cycles = 'off', time = 'off' }\n\
        [[override]]\nname = '*'\nfigures.'hits/op' = { limit = '5%', better = 'higher' }";
    let module = "module example.com/cache\ngo 1.19\n";
    let repo =
        Repo::with(&[("go.mod", module), ("get_test.go", source), ("perfgate.toml", config)]);
    repo.edit("get_test.go", "(4,", "(8,");
    let outcome = repo.check(&[]);
    assert_eq!(outcome.exits(0).metric("figure:probes/op")["change"], 1.0);
    repo.edit("get_test.go", "0.90", "0.45");
    repo.check(&[]).exits(1).says(&["hits/op", "fell by 50.0%"]);
    repo.edit("get_test.go", "hits/op", "found/op");
    repo.check(&[]).exits(2).says(&["does not report `hits/op`", "found/op"]);
}

#[test]
#[ignore = "needs Google Benchmark"]
fn google_benchmarks_counters_are_shown_and_can_be_limited() {
    require("Google Benchmark", "test -f /usr/include/benchmark/benchmark.h");
    let source = r#"#include <benchmark/benchmark.h>
        static void pack(benchmark::State& state) {
          for (auto _ : state) for (int i = 0; i < 20000; i++) benchmark::DoNotOptimize(i);
          state.counters["packed size"] = 100; state.SetItemsProcessed(state.iterations());
        }
        BENCHMARK(pack);
        BENCHMARK_MAIN();"#;
    let config = "[[suite]]\nharness = 'google-benchmark'\ntargets = ['bench']\nthresholds.time = 'off'\n\
        build = 'c++ -O1 a.cc -lbenchmark -o bench'\n[[override]]\nname = '*'\nfigures = { 'packed size' = '1%', young = '1%' }";
    let repo = Repo::with(&[("a.cc", source), ("perfgate.toml", config)]);
    repo.edit("a.cc", "= 100;", "= 103; state.counters[\"young\"] = 1;");
    let outcome = repo.check(&[]);
    assert_eq!(outcome.exits(1).metric("figure:packed size")["status"], "regressed");
    assert_eq!(outcome.metric("figure:items_per_second")["figure"]["better"], "higher");
    assert_eq!(outcome.metric("figure:young")["head"], 1);
    assert!(outcome.metric("figure:threads").is_null());
}
