//! A benchmark that runs no changed code is proved, and no other is.

use crate::support::{Repo, require, tools};

/// Only whether it is measured matters, so measuring is as quick as it can be.
const LOOSE: &str = "[simulation]\ncache = false\n[thresholds]\ninstructions = '1000%'\ncycles = 'off'\ntime = 'off'\n";

const WORK: &str = "volatile unsigned sink;
__attribute__((noinline)) void usual(void) { for (int i = 0; i < 1000; i++) sink += i; }
__attribute__((noinline)) void edited(void) { for (int i = 0; i < 777; i++) sink ^= i; }
";

fn project(files: &[(&str, &str)], build: &str, benchmarks: &[(&str, &str)]) -> Repo {
    let table = |(name, command): &(&str, &str)| {
        format!("[[bench]]\nname = '{name}'\ncommand = {command}\n")
    };
    let config = format!("{build}\n{LOOSE}{}", String::from_iter(benchmarks.iter().map(table)));
    Repo::with(&[files, &[("perfgate.toml", &config)]].concat())
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "slow"]
fn changed_code_is_seen_in_every_process_thread_and_library() {
    let main = r#"#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
void usual(void), edited(void);
static void *in_thread(void *nothing) { edited(); return nothing; }
int main(int argc, char **argv) {
  pthread_t thread;
  switch (argv[1][0]) {
    case 't': pthread_create(&thread, 0, in_thread, 0); return pthread_join(thread, 0);
    case 'f': if (fork()) return wait(0) < 0; else break;
    case 'x': return execl(argv[0], argv[0], "plain", (char *)0);
    case 'l': ((void (*)(void))dlsym(dlopen("./libwork.so", RTLD_NOW), argv[2]))(); return 0;
    case 'u': usual(); return 0;
  }
  edited();
}"#;
    let benchmarks = [
        ("usual", "['./app', 'usual']"),
        ("usual_in_library", "['./app', 'load', 'usual']"),
        ("thread", "['./app', 'thread']"),
        ("fork", "['./app', 'fork']"),
        ("exec", "['./app', 'x']"),
        ("edited_in_library_too", "['./app', 'load', 'edited']"),
        ("reader", "'./app usual; cksum app'"),
        ("second_name", "'./app usual; ln app $TMPDIR/other; $TMPDIR/other plain'"),
    ];
    let build = "build = 'cc -O2 -g -pthread main.c work.c -ldl -o app; cc -O2 -g -shared -fPIC work.c -o libwork.so'";
    let repo = project(&[("main.c", main), ("work.c", WORK)], build, &benchmarks);
    repo.edit("work.c", "777", "778");
    let outcome = repo.check(&[]);
    for (name, _) in benchmarks {
        outcome.exits(0).proves(name, name.starts_with("usual"));
    }
    outcome.says(&["base and head run exactly the same code"]);
    assert!(outcome.report["seconds"]["scout"].as_f64() > Some(0.0));
    repo.check(&["--measure-all", "usual"]).is_exact();
}

#[test]
#[ignore = "slow"]
#[cfg(target_arch = "x86_64")]
fn what_the_loader_or_the_unwinder_does_differently_is_measured() {
    let main = "#include <cstdlib>\nstruct A {}; struct B : A {};\n__attribute__((noinline)) void fail() { throw B(); }
        int main(int argc, char **) { if (argc > 1) try { fail(); } catch (A &) {} }\n// The end.";
    let benchmarks = [("quiet", "['./app']"), ("throwing", "['./app', '1']")];
    let repo = project(&[("main.cc", main)], "build = 'c++ -O2 -g main.cc -o app'", &benchmarks);
    repo.edit("main.cc", "catch (A &)", "catch (B &)");
    repo.check(&[]).exits(0).proves("quiet", true).proves("throwing", false);
    repo.write(
        "main.cc",
        &format!("{main}\nchar first; char *many[50000] = {{{}}};", "&first,".repeat(50_000)),
    );
    repo.check(&["quiet", "--threshold", "instructions=2%"]).exits(1).proves("quiet", false);
}

#[test]
#[ignore = "slow"]
fn what_a_library_reaches_by_an_unusual_way_is_compared() {
    let blob = r#"asm(".section .rodata; .global blob; blob: .long 777; .text"); extern const int blob; int work(int n) { return blob; }"#;
    let local = "static __thread int few = 1, many = 2; int work(int n) { return few; }";
    let cases = "volatile int sink;
        static __attribute__((noinline)) int hidden(int n) { switch (n) { case 0: return sink + 1; case 1: return sink * 555;
        case 2: return sink - 7; case 3: return sink ^ 5; case 4: return sink / 3; case 5: return sink << 2; } return 0; }
        int more(int n) { return hidden(n) + 1; }";
    for (source, flags, call, from, to) in [
        (blob, "-O2", "work", "777", "778"),
        (local, "-O0", "work", "return few", "return many"),
        (cases, "-O2 -s -fno-asynchronous-unwind-tables", "more", "555", "557"),
    ] {
        let main = format!("int {call}(int); int main(int argc, char **argv) {{ {call}(argc); }}");
        let build = format!(
            "build = 'cc {flags} -shared -fPIC work.c -o libwork.so; cc main.c ./libwork.so -o app'"
        );
        let repo =
            project(&[("main.c", &main), ("work.c", source)], &build, &[("work", "['./app']")]);
        repo.edit("work.c", from, to);
        repo.check(&[]).exits(0).proves("work", false);
    }
}

#[test]
#[ignore = "slow"]
#[cfg(target_arch = "x86_64")]
fn a_proof_tells_what_ran_without_any_simulation() {
    let main = "volatile unsigned sink;\nstatic void save(void) {\n  for (int i = 0; i < 777; i++) sink ^= i;\n}
int main(int argc, char **argv) {\n  if (argc > 1) save();\n  return 0;\n}\n";
    let top = "must_cover = ['main.c']\nbuild = 'cc -O2 -g main.c -o app'";
    let repo = project(&[("main.c", main)], top, &[("work", "['./app']")]);
    repo.edit("main.c", "777", "778");
    let outcome = repo.check(&[]);
    outcome
        .exits(2)
        .proves("work", true)
        .omits("Counting")
        .says(&["`save` in `main.c`", "no benchmark ran it"]);
}

#[test]
#[ignore = "downloads crates"]
#[cfg(target_arch = "x86_64")]
fn routines_that_share_a_process_are_proved_one_by_one() {
    let manifest = "[package]\nname = 'a'\nedition = '2021'\n[dev-dependencies]\nbencher = '0.1'\n[[bench]]\nname = 'b'\nharness = false";
    let library =
        "#[inline(never)]\npub fn usual(n: u64) -> u64 { (0..n).map(std::hint::black_box).sum() }
        #[inline(never)]\npub fn edited(n: u64) -> u64 { usual(n + 777) + 1 }";
    let benches = "use bencher::*;
        fn a_before(b: &mut Bencher) { b.iter(|| a::usual(black_box(100))) }
        fn b_routine(b: &mut Bencher) { b.iter(|| a::edited(black_box(100))) }
        fn c_after(b: &mut Bencher) { b.iter(|| a::usual(black_box(200))) }
        fn d_set_up(b: &mut Bencher) { let n = a::edited(black_box(1)) % 1000; b.iter(|| a::usual(n)) }
        benchmark_group!(all, a_before, b_routine, c_after, d_set_up);\nbenchmark_main!(all);";
    let test = "#[test]\nfn sums() { assert_eq!(a::usual(3), 3) }";
    let repo = Repo::with(&[
        ("Cargo.toml", manifest),
        ("src/lib.rs", library),
        ("benches/b.rs", benches),
        ("tests/sums.rs", test),
    ]);
    repo.edit("src/lib.rs", "777", "778");
    repo.edit("tests/sums.rs", "(3), 3", "(4), 6");
    let outcome = repo.check(&[
        "--threshold",
        "9000%",
        "--threshold",
        "cycles=off",
        "--threshold",
        "time=off",
        "--jobs",
        "1",
    ]);
    outcome
        .exits(0)
        .proves("a_before", true)
        .proves("b_routine", false)
        .proves("c_after", true)
        .proves("d_set_up", false);
    outcome.omits("tests/sums.rs");

    // Cargo gives the program another name when a dependency's version moves.
    repo.write("other/Cargo.toml", "[package]\nname = 'other'\nversion = '1.0.0'");
    repo.write("other/src/lib.rs", "");
    repo.write("Cargo.toml", &format!("{manifest}\n[dependencies]\nother.path = 'other'"));
    repo.sh("git add -A; git commit -qm more; git branch -f main");
    repo.edit("other/Cargo.toml", "1.0.0", "1.0.1");
    repo.check(&["*a_before"]).exits(0).proves("a_before", true).omits("different compilers");
}

#[test]
#[ignore = "slow"]
fn a_python_function_counts_as_run_if_anything_reads_it() {
    let module = "LIMIT = 5\ndef usual():\n    return 1\ndef edited():\n    return 777\n";
    let script = "import sys, work\nexec(sys.argv[1])\n";
    let run = |code: &str| format!("['/usr/bin/python3', 'main.py', '{code}']");
    let commands = [
        ("usual", run("work.usual()")),
        ("edited", run("work.edited()")),
        (
            "native_thread",
            run(
                "from ctypes import *; c, t = CDLL(None), c_long(); f = CFUNCTYPE(c_int, c_long)(lambda _: work.edited()); c.pthread_create(byref(t), None, f, None); c.pthread_join(t, None)",
            ),
        ),
        ("code", run("work.edited.__code__.co_consts")),
        ("text", run("open(work.__file__).read()")),
        (
            "unwatched",
            "'/usr/bin/python3 main.py pass; /usr/bin/python3 -E main.py \"work.edited()\"'".into(),
        ),
    ];
    let benchmarks = commands.each_ref().map(|(name, command)| (*name, command.as_str()));
    let repo = project(&[("work.py", module), ("main.py", script)], "", &benchmarks);
    repo.edit("work.py", "777", "778");
    let outcome = repo.check(&[]);
    for (name, _) in benchmarks {
        outcome.exits(0).proves(name, name == "usual");
    }
    repo.edit("work.py", "LIMIT = 5", "LIMIT = 6");
    repo.check(&["usual"]).exits(0).proves("usual", false);
}

#[test]
#[ignore = "slow"]
fn a_javascript_function_counts_as_run_if_anything_reads_it() {
    require("Node", "node --version");
    let module = "exports.usual = () => 1;\nexports.edited = function () {\n  return 777;\n};\n";
    let script = "const work = require('./work.js');\nif (process.argv[2]) eval(`(${work.edited})`)();\nelse work.usual();\n";
    let benchmarks = [("usual", "['node', 'main.js']"), ("quoted", "['node', 'main.js', '1']")];
    let repo = project(&[("work.js", module), ("main.js", script)], "", &benchmarks);
    repo.edit("work.js", "777", "778");
    repo.check(&[]).exits(0).proves("usual", true).proves("quoted", false);

    let map = r#"//# sourceMappingURL=data:application/json,{"version":3,"sources":["work.ts"],"names":[],"mappings":"AAAA"}"#;
    repo.write("work.js", &format!("{module}{map}"));
    repo.sh("git commit -qam mapped; git branch -f main");
    repo.edit("work.js", "=> 1", "=> 2");
    repo.check(&["usual"]).exits(0).proves("usual", false);
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn pytest_tells_which_functions_each_benchmark_ran() {
    let python = tools().join("python/bin");
    require(
        "pytest-benchmark",
        &format!("'{}/python3' -c 'import pytest_benchmark'", python.display()),
    );
    let tests = "import work\ndef test_edited(benchmark):\n    benchmark(work.edited)\ndef test_usual(benchmark):\n    benchmark(work.usual)\n";
    let config = format!("must_cover = ['work.py']\n{LOOSE}[[suite]]\nharness = 'pytest'");
    let module = "def usual():\n    return 1\ndef edited():\n    return 777\n";
    let mut repo =
        Repo::with(&[("work.py", module), ("test_speed.py", tests), ("perfgate.toml", &config)]);
    repo.set("PATH", format!("{}:/usr/bin:/bin", python.display()));
    repo.edit("work.py", "777", "778");
    let outcome = repo.check(&["--jobs", "1"]);
    outcome.exits(0).proves("test_edited", false).proves("test_usual", true);
    assert_eq!(outcome.report["edits"][0]["ran"], true);
}
