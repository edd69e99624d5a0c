//! Routines as their authors wrote them.

use crate::support::{Repo, require, tools};

const UNTIMED: [&str; 1] = ["--threshold=time=off"];

fn pytest(library: &str, test: &str) -> Repo {
    let python = tools().join("python/bin");
    require(
        "pytest-benchmark",
        &format!("{}/python3 -c 'import pytest_benchmark'", python.display()),
    );
    let mut repo = Repo::with(&[
        ("work.py", library),
        ("test_work.py", test),
        ("perfgate.toml", "[[suite]]\nharness = 'pytest'"),
    ]);
    repo.set("PATH", format!("{}:/usr/bin:/bin", python.display()));
    repo
}

#[test]
#[ignore = "needs pytest"]
fn a_test_runs_to_its_end_and_its_assertions_hold() {
    let test = "import threading\nfrom work import total\n
def test_with_thread(benchmark):
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    benchmark(len, '')
    done.set()
    thread.join()

def test_rounds(benchmark):
    calls = []
    assert benchmark.pedantic(lambda: calls.append(0) or len(calls), rounds=40) == 40
    assert benchmark.stats['mean'] >= 0

def test_total(benchmark):
    assert benchmark(total) == 4950
";
    let repo = pytest("def total():\n    return sum(range(100))\n", test);
    repo.edit("work.py", "100", "1");
    let outcome = repo.check(&UNTIMED);
    outcome.exits(2).has("test_total", "failed").says(&["assert 0 == 4950"]).omits("improved");
    outcome.has("test_with_thread", "unchanged").has("test_rounds", "unchanged");
}

#[test]
#[ignore = "needs pytest"]
fn a_process_that_a_routine_starts_is_counted_and_a_sleep_is_a_wait() {
    let test = "import subprocess, sys, work\n
def test_start(benchmark):
    subprocess.check_call(['/bin/true'])
    benchmark(subprocess.check_call, [sys.executable, 'work.py'])

def test_nap(benchmark):
    benchmark(work.nap)
";
    let library = "import time\nif __name__ == '__main__':\n    TABLE = [str(n) for n in range(100)]\ndef nap():\n    time.sleep(0.001)\n";
    let repo = pytest(library, test);
    repo.edit("work.py", "range(100)", "range(100000)");
    repo.edit("work.py", "0.001", "0.004");
    let outcome = repo.check(&[]);
    assert_eq!(
        outcome.exits(1).bench("test_start")["metrics"]["instructions"]["status"],
        "regressed"
    );
    assert_eq!(outcome.bench("test_start")["explanation"]["line"]["line"], 3, "{}", outcome.stdout);
    assert!(
        outcome.bench("test_nap")["diagnosis"].as_str().unwrap().starts_with("Waiting"),
        "{}",
        outcome.stdout
    );
    outcome.omits("Slower instructions").omits("not measurable");
}

#[test]
#[ignore = "downloads crates"]
fn inputs_that_come_late_are_counted_and_set_up_is_not() {
    let manifest = "[package]\nname = 'app'\nedition = '2021'\n[dev-dependencies]\nbencher = '0.1'\n[[bench]]\nname = 'all'\nharness = false";
    let library = "pub fn rounds(input: usize) -> usize {\n    [2000, 2001][input / 150]\n}\npub const SET_UP: usize = 10;";
    let bench = "use bencher::*;
        fn in_turn(b: &mut Bencher) {
            let mut inputs = (0..200).cycle();
            b.iter(|| (0..app::rounds(inputs.next().unwrap())).map(black_box).sum::<usize>())
        }
        fn after_set_up(b: &mut Bencher) {
            (0..app::SET_UP).for_each(|it| drop(black_box(vec![1_u8; 200 + it % 9])));
            b.iter(|| black_box(vec![1_u8; black_box(200)]))
        }
        benchmark_group!(all, in_turn, after_set_up);
        benchmark_main!(all);";
    let repo = Repo::with(&[
        ("Cargo.toml", manifest),
        ("src/lib.rs", library),
        ("benches/all.rs", bench),
        (".gitignore", "target"),
    ]);
    repo.edit("src/lib.rs", "2001", "2500");
    repo.edit("src/lib.rs", "= 10;", "= 10000;");
    repo.check(&UNTIMED).exits(1).has("in_turn", "regressed").has("after_set_up", "unchanged");
}

#[test]
#[ignore = "needs Go"]
fn a_go_routine_is_timed_as_go_test_times_it_and_its_children_count() {
    require("Go", "command -v go");
    let library =
        "package app\n\nconst Script = \"i=0; while [ $i -lt 100 ]; do i=$((i+1)); done\"\n";
    let bench = "package app\n\nimport (\n\"os/exec\"\n\"testing\"\n\"time\"\n)
func BenchmarkSetUp(b *testing.B) {
    time.Sleep(30 * time.Millisecond)
    for i := 0; i < b.N; i++ { time.Sleep(2 * time.Millisecond) }
}
func BenchmarkChild(b *testing.B) {
    for i := 0; i < b.N; i++ { exec.Command(\"/bin/sh\", \"-c\", Script).Run() }
}";
    let repo = Repo::with(&[
        ("go.mod", "module app\n\ngo 1.19\n"),
        ("app.go", library),
        ("app_test.go", bench),
        ("perfgate.toml", "[[suite]]\nharness = 'go'"),
    ]);
    repo.edit("app.go", "100", "120");
    let outcome = repo.check(&UNTIMED);
    outcome.exits(1).has("BenchmarkChild", "regressed");
    assert!(
        outcome.bench("BenchmarkSetUp")["metrics"]["time"]["iterations"].as_u64().unwrap() >= 64,
        "{}",
        outcome.stdout
    );
}

#[test]
#[ignore = "downloads tinybench"]
fn a_script_runs_to_its_end() {
    let repo = Repo::empty();
    repo.write("package.json", r#"{"type": "module", "dependencies": {"tinybench": "4"}}"#);
    repo.write("parse.js", "export const parse = (text) => text.split(',');\n");
    repo.write("bench.js", "import { Bench } from 'tinybench';\nimport { parse } from './parse.js';\nlet parts;\nawait new Bench().add('parse', () => { parts = parse('a,b'); }).run();\nif (parts.length !== 2) throw new Error('the parser is broken');\n");
    repo.write(
        "perfgate.toml",
        "[[suite]]\nharness = 'tinybench'\nbuild = 'npm install'\ntargets = ['bench.js']",
    );
    repo.branch_off();
    repo.edit("parse.js", "text.split(',')", "[]");
    repo.check(&UNTIMED).exits(2).says(&["the parser is broken"]);
    repo.edit("parse.js", "[]", "text.repeat(9).split(',').slice(0, 2)");
    repo.check(&UNTIMED).exits(1);
}
