//! What a pass does not cover.

use crate::support::{Outcome, Repo, require, tools};

const PROGRAM: &str = "volatile unsigned sink;
static inline unsigned twice(unsigned x) { return x * 2; }
int rounds(void) { return 300000; }
__attribute__((noinline)) void load(void) {
  for (int i = 0; i < rounds(); i++) sink += twice(i);
}
__attribute__((noinline)) void save(void) {
  for (int i = 0; i < 1000; i++) sink ^= i;
}
int main(int argc, char **argv) { if (argc > 1) save(); else load(); return 0; }
";

fn edited(top: &str, bench: &str) -> Repo {
    let repo = Repo::program(PROGRAM, top, bench);
    repo.edit("main.c", "i < 1000;", "i < 1001;");
    repo
}

fn unreached(run: &Outcome) -> Vec<&str> {
    let edits = run.report["edits"].as_array().unwrap().iter();
    edits.filter(|it| it["ran"] == false).map(|it| it["function"].as_str().unwrap()).collect()
}

#[test]
fn an_edit_that_no_benchmark_ran_is_named_and_inlined_code_is_not() {
    let repo = edited("", "");
    repo.edit("main.c", "x * 2", "x * 4");
    repo.edit("main.c", "300000", "300001");
    let run = repo.check(&["--markdown", "../comment.md"]);
    assert_eq!(unreached(run.exits(0)), ["save"]);
    let comment = repo.read("../comment.md");
    assert!(comment.lines().count() <= 3 && comment.contains("`save` (`main.c:8`)"), "{comment}");
}

#[test]
fn a_command_that_never_gets_to_the_program_covers_nothing() {
    let repo = edited("", "");
    repo.edit("perfgate.toml", "[\"./app\"]", "'./app < data | wc -c'");
    repo.sh("git commit -qm piped perfgate.toml; git branch -f main");
    assert_eq!(unreached(repo.check(&[]).exits(0).says(&["which no benchmark ran"])), ["save"]);
    repo.edit("perfgate.toml", "build =", "must_cover = ['main.c']\nbuild =");
    repo.check(&[]).exits(2).says(&["`must_cover`", "`save`"]);

    // It may be an emulator, which leaves no sign of what ran.
    repo.edit("perfgate.toml", "./app < data", "cat app");
    let emulated = repo.check(&["--threshold", "time=off"]);
    assert!(unreached(emulated.exits(2).says(&["nothing tells what ran"])).is_empty());
}

#[test]
#[ignore = "slow"]
fn must_cover_holds_a_file_named_like_a_test_and_any_language() {
    for (file, code) in
        [("hit_test.c", 2), ("tests/rule.lua", 2), ("hit_test.go", 0), ("notes.md", 0)]
    {
        let repo = Repo::program(PROGRAM, &format!("must_cover = ['{file}']"), "");
        repo.write(file, "int hit(int x) {\n  return x + 1;\n}\n");
        repo.check(&["--threshold", "time=off"]).exits(code).omits("nothing was measured (");
        repo.sh("git add -A; git commit -qm added; git branch -f main");
        repo.edit(file, "  return x + 1;\n", "");
        repo.check(&["--threshold", "time=off"]).exits(code);
    }
}

#[test]
fn a_copy_of_the_program_may_have_run_any_edit() {
    let repo = edited("", "setup = 'cp app $HOME/copy'");
    repo.edit("perfgate.toml", "[\"./app\"]", "'$HOME/copy 1'");
    repo.sh("git commit -qm copied perfgate.toml; git branch -f main");
    assert!(unreached(repo.check(&["--threshold", "time=off"]).exits(0)).is_empty());
}

#[test]
#[ignore = "slow"]
fn a_shard_without_the_program_changes_nothing_of_what_ran() {
    let repo = edited("must_cover = ['*.c']", "[[bench]]\nname = 'size'\ncommand = ['wc', 'app']");
    let merged = || {
        for shard in ["1/2", "2/2"] {
            let report = format!("../{}.json", &shard[..1]);
            repo.run(&["check", "--threshold", "time=off", "--shard", shard, "--json", &report])
                .exits(0);
        }
        repo.run(&["report", "../1.json", "../2.json", "--json", "-"])
    };
    assert_eq!(unreached(merged().exits(2)), ["save"]);
    repo.edit("main.c", "i < 1001;", "i < 1000;");
    repo.edit("main.c", "sink += twice", "sink -= twice");
    assert_eq!(merged().exits(0).report["edits"][0]["ran"], true);
}

#[test]
#[ignore = "slow"]
fn must_cover_makes_that_an_error_until_it_is_accepted_or_run() {
    let repo = edited("must_cover = ['*.c']", "");
    repo.check(&[]).exits(2).says(&["`must_cover`", "`save`"]);
    repo.check(&["--accept", "*"]).exits(0);

    repo.edit(
        "perfgate.toml",
        "name = \"work\"",
        "name = 'a'\ncommand = ['./app', '1']\n[[bench]]\nname = 'b'",
    );
    for shard in ["1/2", "2/2"] {
        let report = format!("../{}.json", &shard[..1]);
        repo.run(&["check", "--baseline", "main", "--shard", shard, "--json", &report]).exits(0);
    }
    let merged = repo.run(&["report", "../1.json", "../2.json", "--json", "-"]);
    assert_eq!(merged.exits(0).report["edits"][0]["ran"], true);

    repo.edit("perfgate.toml", "*.c", "*.cc");
    repo.check(&[]).exits(2).says(&["`must_cover` names `*.cc`, which matches no file"]);
}

#[test]
#[ignore = "slow"]
fn without_debug_information_nothing_is_claimed() {
    let repo = edited("", "");
    let build = ["--build", "cc -O2 main.c -o app"];
    assert!(unreached(repo.check(&build).exits(0)).is_empty());
    repo.edit("perfgate.toml", "build =", "must_cover = ['main.c']\nbuild =");
    repo.check(&build).exits(2).says(&["debug information"]);
}

#[test]
#[ignore = "slow"]
fn rust_that_the_linker_dropped_did_not_run_and_tests_do_not_count() {
    let library = "pub fn used(n: u64) -> u64 {\n    (0..n).map(std::hint::black_box).sum()\n}\npub fn unused<T: ToString>(item: T) -> usize {\n    let text = item.to_string();\n    text.len() + 1\n}\n#[cfg(test)]\nmod tests {\n    fn helper() -> u8 {\n        let n = 2;\n        n + 1\n    }\n}\n";
    let main = "mod library;\nfn main() { println!(\"{}\", library::used(99999)); }\n";
    let repo = Repo::with(&[("library.rs", library), ("main.rs", main)]);
    repo.edit("library.rs", "+ 1", "+ 2");
    repo.edit("library.rs", "0..n", "1..n");
    let run = repo.check(&["--build", "rustc -O -g main.rs -o app", "--", "./app"]);
    assert_eq!(unreached(run.exits(0)), ["unused"]);
    assert_eq!(run.report["edits"].as_array().unwrap().len(), 2);
}

#[test]
#[ignore = "slow"]
fn scripts_that_did_not_run_are_named_by_their_innermost_function() {
    require("Node", "node --version");
    let python = "def used(n):\n    def fail():\n        return 1\n    return n + 1 if n else fail()\ndef unused():\n    def inner():\n        return 1\nused(2)\n";
    let script = "function used(n) {\n  function fail() {\n    return 1\n  }\n  return n ? n + 1 : fail()\n}\nfunction unused() {\n  function inner() {\n    return 1\n  }\n}\nused(2)\n";
    for (interpreter, file, text) in
        [("/usr/bin/python3", "a.py", python), ("node", "a.js", script)]
    {
        let config = format!(
            "[thresholds]\ncycles = 'off'\ntime = 'off'\n[[bench]]\nname = 'a'\ncommand = ['{interpreter}', '{file}']"
        );
        let repo = Repo::with(&[(file, text), ("perfgate.toml", &config)]);
        repo.write(file, &text.replace("return 1", "return 2"));
        let run = repo.check(&[]);
        assert_eq!(unreached(run.exits(0)), ["used.fail", "unused"]);
        run.says(&["which no benchmark ran"]);
    }
}

#[test]
#[ignore = "needs Python 3.13 with pytest"]
fn what_a_pytest_benchmark_runs_counts_as_run_where_python_monitors() {
    let python = tools().join("new-python/bin");
    require("Python 3.13 with pytest", &format!("test -x '{}/pytest'", python.display()));
    let test =
        "import words\ndef test_count(benchmark):\n    benchmark(words.count, 'a b ' * 500)\n";
    let mut repo = Repo::with(&[
        ("words.py", "def count(text):\n    return len(text.split())\n"),
        ("test_speed.py", test),
        (
            "perfgate.toml",
            "must_cover = ['words.py']\nthresholds.time = 'off'\n[[suite]]\nharness = 'pytest'",
        ),
    ]);
    repo.set("PATH", format!("{}:{}", python.display(), std::env::var("PATH").unwrap()));
    repo.edit(
        "words.py",
        "return len(text.split())",
        "words = text.split()\n    return len(words)",
    );
    let outcome = repo.check(&[]);
    assert_eq!(outcome.exits(0).report["edits"][0]["ran"], true);
}
