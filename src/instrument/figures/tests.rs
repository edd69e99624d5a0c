use super::*;
use crate::model::Better;
use ResultsFormat::{Benchfmt, Catch2, Jmh};

/// "name value unit", then `+` if higher is better and `=` if it is exact.
fn figures(format: ResultsFormat, text: &str) -> Vec<String> {
    let spell = |Reported { name, unit, value, kind }| {
        let higher = if kind.better == Better::Higher { " +" } else { "" };
        format!("{name} {value} {unit}{higher}{}", if kind.exact { " =" } else { "" })
    };
    read(format, text.as_bytes()).unwrap().into_iter().map(spell).collect()
}

fn problem(format: ResultsFormat, text: &str) -> String {
    let problem = read(format, text.as_bytes()).unwrap_err();
    assert!(problem.help.is_some(), "{problem}");
    problem.message
}

const SCRIPT: &str = "Benchmarking took 3 s\nBenchmark results for 2 hosts\n\
    BenchmarkServe 1 5200 ops/s 1.5e3 p99-us\nBenchmarkSize 1 4096 bytes 7 score 3 errors/s\n\
    Unit bytes assume=exact\nUnit score better=higher\nUnit errors/s better=lower\n";

#[test]
fn units_say_which_way_is_better_unless_a_line_does() {
    let expected = [
        "Serve 5200 ops/s +",
        "Serve 1500 p99-us",
        "Size 4096 bytes =",
        "Size 3 errors/s",
        "Size 7 score +",
    ];
    assert_eq!(figures(Benchfmt, SCRIPT), expected);
    let saved = format!("\u{feff}{}", SCRIPT.replace('\n', " \r\n").replace("higher", "Higher"));
    assert_eq!(figures(Benchfmt, &saved), expected);
}

#[test]
fn gos_own_output_has_one_figure_for_each_name_on_any_host() {
    let text = "goos: linux\npkg: a\nBenchmarkSort\nBenchmarkSort/n-10-4 \t9\t30 ns/op\n\
        BenchmarkSort/n-10-4 9 10 ns/op\nBenchmarkSort/n-10-4 9 900 ns/op\nBenchmarkNew-4 9 1 ns/op\n\
        PASS\npkg: b\nBenchmarkNew-4 9 2 ns/op\n";
    assert_eq!(figures(Benchfmt, text), ["a/New 1 ns/op", "b/New 2 ns/op", "Sort/n-10 30 ns/op"]);
    assert_eq!(figures(Benchfmt, "BenchmarkSha-256 1 2 s"), ["Sha-256 2 s"]);
}

#[test]
fn what_is_unreadable_or_too_much_is_refused() {
    let many = String::from_iter((0..5000).map(|it| format!("BenchmarkN{it} 1 1 s\n")));
    for (text, says) in [
        ("", "no figures"),
        ("BenchmarkA 1 5 s\nBenchmarkB 1 1,5 s", "line 2: `1,5` is not a number"),
        ("BenchmarkA 5200 ops/s", "not a name, a count"),
        ("BenchmarkA 1 bytes", "not a name, a count"),
        ("BenchmarkA 1 NaN s\nBenchmarkA 1 1 s\nBenchmarkA 1 1 s", "NaN"),
        ("BenchmarkA 1 -1 s", "-1"),
        ("BenchmarkA 1 1 s\nUnit s better=more", "unknown setting"),
        ("BenchmarkA\u{1b} 1 1 s", "control characters"),
        (&many, "1,000 figures"),
        (&" ".repeat(MOST_BYTES + 1), "16 MiB"),
    ] {
        assert!(problem(Benchfmt, text).contains(says), "{says}: {}", problem(Benchfmt, text));
    }
}

#[test]
fn catch2s_benchmarks_are_named_by_their_place() {
    let result = |mean| format!("<BenchmarkResults name='a &lt; b'>{mean}</BenchmarkResults>");
    let run = |inside: &str| {
        format!(
            "hello\n<?xml version='1.0'?><Catch2TestRun><TestCase name='sort'><Section name='ints'>{inside}</Section></TestCase></Catch2TestRun>\nbye"
        )
    };
    let twice = result("<mean value='12.5'/>") + &result("<!-- ns --><mean value='1e3'/>");
    assert_eq!(
        figures(Catch2, &run(&twice)),
        ["sort/ints/a < b 12.5 ns", "sort/ints/a < b#2 1000 ns"]
    );
    assert!(problem(Catch2, &run(&result("<failed message='no'/>"))).contains("a < b` failed"));
    assert!(problem(Catch2, &run("<Section>")).contains("not XML"));
    assert!(problem(Catch2, &run(&"<a>".repeat(100_000))).contains("too deeply"));
    assert!(problem(Catch2, "All tests passed").contains("no figures"));
}

#[test]
fn jmhs_mode_says_which_way_is_better() {
    let text = r#"[
      { "benchmark": "a.Maps.get", "mode": "thrpt", "params": { "size": "10" },
        "primaryMetric": { "score": 41.5, "scoreError": "NaN", "scoreUnit": "ops/ms" },
        "secondaryMetrics": {
          "gc.alloc.rate": { "score": 900.0, "scoreUnit": "MB/sec" },
          "gc.churn": { "score": "NaN", "scoreUnit": "MB/sec" },
          "·gc.alloc.rate.norm": { "score": 24.003, "scoreUnit": "B/op" } } },
      { "benchmark": "a.Maps.get", "mode": "avgt", "primaryMetric": { "score": 0.02, "scoreUnit": "ms/op" } }
    ]"#;
    let expected = [
        "a.Maps.get/size=10/thrpt 41.5 ops/ms +",
        "a.Maps.get/size=10/thrpt 24 B/op",
        "a.Maps.get/avgt 0.02 ms/op",
    ];
    assert_eq!(figures(Jmh, text), expected);
    assert!(problem(Jmh, &text.replace("41.5", "\"NaN\"")).contains("NaN"));
    assert!(problem(Jmh, "# JMH version").contains("not JMH's JSON"));
    assert!(problem(Jmh, "[]").contains("no figures"));
}
