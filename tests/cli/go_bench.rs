//! `go test -bench`, from `init` to a verdict.

use crate::support::{Repo, require, tools};

const UNTIMED: [&str; 2] = ["--threshold", "time=off"];

const SHAPES: &str = r#"package inner

import (
	"math/rand"
	"os"
	"testing"

	"example.com/wordy"
)

var result int

// The overlay must fit every Go that is tested, and not be done without.
func init() {
	if os.Getenv("PERFGATE_GO_UNTOUCHED") != "" {
		os.Exit(1)
	}
}

func BenchmarkPlain(b *testing.B) {
	text := wordy.Sample(100)
	b.ResetTimer()
	for i := 0; i < b.N; i++ {
		result = wordy.CountWords(text)
	}
}

func BenchmarkResetWhileStopped(b *testing.B) {
	wordy.Tally(wordy.Sample(5000))
	b.StopTimer()
	text, _ := os.ReadFile("input.txt")
	line := string(text)
	b.ResetTimer()
	b.StartTimer()
	for i := 0; i < b.N; i++ {
		result = wordy.CountWords(line)
	}
}

func BenchmarkPaused(b *testing.B) {
	for i := 0; i < b.N; i++ {
		b.StopTimer()
		text := wordy.Sample(100)
		wordy.Tally(text)
		b.StartTimer()
		result = wordy.CountWords(text)
	}
}

func BenchmarkRandom(b *testing.B) {
	seen := map[int]int{}
	for i := 0; i < b.N; i++ {
		seen[rand.Intn(1000)]++
	}
}

func BenchmarkSkipped(b *testing.B) { b.Skip() }
"#;

fn project() -> Repo {
    require("Go", "command -v go");
    let repo = Repo::example("go-bench");
    repo.write("inner/shapes_test.go", SHAPES);
    repo.write("inner/input.txt", &"pack my box with five dozen jugs\n".repeat(100));
    repo.sh("rm perfgate.toml");
    repo.run(&["init"]).exits(0).says(&["a Go project with benchmarks"]);
    repo
}

/// Slows an inlined function and all set-up.
fn only_the_timed_part_counts(repo: &Repo, more: &[&str]) {
    repo.commit("more");
    repo.sh("git branch -f main");
    repo.edit("wordy.go", "letter == '\\n'", "letter == '\\n' || letter*letter*letter == 250");
    repo.edit("wordy.go", "jugs\\n\", lines)", "jugs\\n\", 3*lines)[:33*lines]");
    let outcome = repo.check(&UNTIMED);
    outcome.exits(1).says(&["wordy.isGap`", "wordy.go:10"]).omits("one thread");
    outcome.says(&["`go/inner/BenchmarkSkipped` was left out: its harness skips it"]);
    outcome.has("go/BenchmarkTally", "unchanged").has("go/inner/BenchmarkRandom", "unchanged");
    let count = |name: &str| {
        outcome.has(name, "regressed").bench(name)["metrics"]["instructions"]["base"].as_f64()
    };
    let same_work = ["BenchmarkCountWords/100", "ResetWhileStopped", "Paused"];
    for name in same_work.iter().chain(more) {
        let ratio = count(name).unwrap() / count("Plain").unwrap();
        assert!((0.99..1.01).contains(&ratio), "{name}: {ratio}");
    }
}

#[test]
#[ignore = "needs Go"]
fn an_old_go_is_driven_and_a_failure_is_told() {
    let repo = project();
    only_the_timed_part_counts(&repo, &[]);
    repo.sh("git checkout -q .");
    repo.edit("wordy_test.go", "b.ResetTimer()", "b.Fatal(\"no good\", text)");
    repo.edit("inner/shapes_test.go", "var result", "nonsense");
    repo.check(&UNTIMED)
        .exits(2)
        .has("Tally", "failed")
        .has("CountWords/10", "unchanged")
        .says(&["no good", "`go/inner` runs on base, but not on head"]);
}

#[test]
#[ignore = "needs a current Go"]
fn a_current_go_is_driven_through_its_loop_and_timed_briefly() {
    let (mut repo, go) = (project(), tools().join("go/bin"));
    require("a current Go", &format!("test -x {}/go", go.display()));
    repo.set("PATH", format!("{}:{}", go.display(), std::env::var("PATH").unwrap()));
    let looping = "func BenchmarkLoop(b *testing.B) {\ntext := wordy.Sample(100)\nfor b.Loop() {\nwordy.CountWords(text)\n}\n}";
    repo.write("inner/shapes_test.go", &format!("{SHAPES}{looping}"));
    only_the_timed_part_counts(&repo, &["Loop"]);
    let timed = repo.check(&["go/inner/BenchmarkLoop"]);
    let time = timed.exits(1).metric("time");
    assert!(time["instrument"].as_str().unwrap().contains("resident"), "{time}");
    assert!((200.0..1e6).contains(&time["base"].as_f64().unwrap()), "{time}");
}

#[test]
#[ignore = "needs Go"]
fn a_failing_parent_or_a_stopped_timer_is_no_pass() {
    const ODD: &str = r#"package odd
        import ("fmt"; "testing"; "time")
        func loop(b *testing.B) { spin(b.N) }

func BenchmarkParent(b *testing.B) { b.Run("small", loop); b.Fatal("no input"); b.Run("big", loop) }
func BenchmarkAt(b *testing.B) { b.Run(fmt.Sprintf("%p", new(int64)), loop); b.Run("0xffffffffffff", loop) }
func BenchmarkStopped(b *testing.B) { b.StopTimer(); loop(b) }
func BenchmarkOwn(b *testing.B) {
            b.StopTimer()
            start := time.Now()
            loop(b)
            b.ReportMetric(float64(time.Since(start))/float64(b.N), "ns/op")
        }"#;
    let repo = project();
    repo.write("odd/odd_test.go", ODD);
    repo.write("odd/odd.go", "package odd\nvar result int\nfunc spin(n int) { for i := 0; i < 1000*n; i++ { result = 31*result + i } }");
    repo.commit("more");
    repo.sh("git branch -f main");
    repo.edit("odd/odd.go", "1000*", "10000*");
    let outcome = repo.check(&["go/odd/*"]);
    outcome.has("BenchmarkParent", "failed").has("BenchmarkParent/small", "regressed");
    outcome.has("BenchmarkAt/0x", "regressed").has("BenchmarkAt/0xffffffffffff", "regressed");
    outcome.has("BenchmarkStopped", "failed").has("BenchmarkOwn", "regressed");
    outcome.says(&["no input", "its timer does not run during its loop"]);
}

#[test]
#[ignore = "needs Go"]
fn files_that_a_build_tag_leaves_out_are_named_until_they_are_skipped() {
    let repo = project();
    let tagged = |package: &str, name: &str| {
        format!(
            "//go:build slow\n\npackage {package}\nimport \"testing\"\nfunc Benchmark{name}(b *testing.B) {{}}"
        )
    };
    repo.write("inner/slow_test.go", &tagged("inner", "Slow"));
    repo.write("inner/twin_test.go", &tagged("inner", "Plain"));
    repo.write("alone/slow_test.go", &tagged("alone", "Slow"));
    repo.write("testdata/slow_test.go", &tagged("data", "Slow"));
    repo.commit("more");
    repo.sh("git branch -f main");
    let names = ["`go/inner/slow_test.go` was left out", "`go/alone/slow_test.go` was left out"];
    let check = || repo.check(&[UNTIMED[0], UNTIMED[1], "*Plain"]);
    check().exits(0).says(&names).says(&["-tags=NAME"]).omits("twin_test").omits("testdata");
    let skip = "\n[[override]]\nname = 'go/alone/*'\nskip = true";
    repo.write("perfgate.toml", &(repo.read("perfgate.toml") + skip));
    repo.commit("skip");
    repo.sh("git branch -f main");
    check().exits(0).says(&names[..1]).omits(names[1]);
}

#[test]
#[ignore = "needs Go"]
fn a_runtime_that_the_overlay_does_not_fit_is_left_untouched_on_both_sides() {
    let mut repo = project();
    let (usual, other) = (repo.sh("go env GOROOT"), repo.outside("go").display().to_string());
    repo.sh(&format!(
        "mkdir ../go && cp -RL '{usual}/VERSION' '{usual}/bin' '{usual}/pkg' '{usual}/src' ../go
        chmod -R u+w ../go && sed -i s/argv_index/argumentAt/g ../go/src/runtime/*.go"
    ));
    let choose = format!(
        "#!/bin/sh\nexport GOROOT='{usual}'\n[ ! -e other-go ] || GOROOT='{other}'\nexec \"$GOROOT/bin/go\" \"$@\"\n"
    );
    repo.write("../bin/go", &choose);
    repo.set(
        "PATH",
        format!("{}:{}", repo.outside("bin").display(), std::env::var("PATH").unwrap()),
    );
    let insists = "package wordy\nimport \"os\"\nfunc init() { if os.Getenv(\"PERFGATE_GO_UNTOUCHED\") == \"\" { os.Exit(1) } }";
    repo.write("untouched_test.go", insists);
    repo.sh("rm -r inner");
    repo.commit("more");
    repo.sh("git branch -f main && touch other-go");
    repo.edit("wordy.go", "letter == '\\n'", "letter == '\\n' || letter*letter*letter == 250");
    let outcome = repo.check(&[UNTIMED[0], UNTIMED[1], "go/BenchmarkCountWords/100"]);
    outcome.exits(1).has("CountWords/100", "regressed");
}
