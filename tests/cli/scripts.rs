//! Python and JavaScript, by function and line.

use crate::support::{Outcome, Repo, require, tools};

const PYTHON: &str = "/usr/bin/python3";
const COUNTS_ONLY: &str =
    "[simulation]\ncache = false\n[thresholds]\ncycles = 'off'\ntime = 'off'\n";

const TALLY_PY: &str = "class Tally:
    def unique(self, rows):
        seen = set()
        for row in rows:
            if row not in seen:
                seen.add(row)
        return len(seen)

def rows(count):
    return [str(i % 700) for i in range(count)]

def log_problem(text):
    print(text)

def main():
    print(Tally().unique(rows(20000)))
";

/// Each function runs for as long as the other, whatever the processor is better at.
const WORDS_JS: &str = "class Words {
  distinct(list, until) {
    const seen = [];
    for (let i = 0; i % 99 || Date.now() < until; i++) {
      if (!seen.some((old) => old === list[i % 1500])) seen.push(list[i % 1500]);
    }
    return seen;
  }
}
function backtrack(text, until) {
  let found = 0;
  while (Date.now() < until) {
    found += /(a|b)+c/.test(text);
  }
  return found;
}
new Words().distinct(Array.from({ length: 1500 }, (_, i) => 'w' + i), Date.now() + 300);
backtrack('ab'.repeat(80), Date.now() + 300);
";

fn project(command: &str, more: &str, files: &[(&str, &str)]) -> Repo {
    let config = format!("{COUNTS_ONLY}[[bench]]\nname = 'work'\ncommand = '{command}'\n{more}");
    Repo::with(&[files, &[("perfgate.toml", &config)]].concat())
}

/// Run as a console script is, by a wrapper that replaces `PYTHONPATH`.
fn tally(more: &str) -> Repo {
    let script = format!("#!{PYTHON}\nimport tally\ntally.main()\n");
    project("PYTHONPATH=src ./count", more, &[("src/tally.py", TALLY_PY), ("count", &script)])
}

fn use_a_list(repo: &Repo) {
    repo.edit("src/tally.py", "set()", "[]");
    repo.edit("src/tally.py", "seen.add", "seen.append");
}

/// The percentage in the row of a profile that ends with these words.
#[track_caller]
fn share(profile: &Outcome, ending: &str) -> f64 {
    let rows = profile.exits(0).stdout.lines();
    let mut rows = rows.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "));
    let row = rows.find(|row| row.ends_with(&format!(" {ending}")));
    let row = row.unwrap_or_else(|| panic!("no row for {ending}:\n{}", profile.stdout));
    row.split(' ').find_map(|word| word.strip_suffix('%')?.parse().ok()).unwrap()
}

#[test]
#[ignore = "takes ten seconds"]
fn a_python_regression_is_told_by_function_and_line() {
    let repo = tally("");
    repo.edit("src/tally.py", "in seen:", "in list(seen)[:60] and row not in seen:");
    repo.edit("src/tally.py", "def rows(", "def numbers(");
    repo.edit("src/tally.py", "(rows(20000", "(numbers(20000");
    let outcome = repo.check(&[]);
    let time = outcome.exits(1).says(&["src/tally.py:5"]).metric("time");
    let (rows, top) = (time["functions"].as_array().unwrap(), &time["functions"][0]);
    assert_eq!((&time["language"], &top["name"]), (&"Python".into(), &"Tally.unique".into()));
    assert!(top["samples"]["head"]["sigma"].as_f64() > Some(0.0), "{top}");
    assert!(rows.iter().any(|row| row["name"] == "numbers" && row["was"] == "rows"), "{time}");
}

#[test]
#[ignore = "takes twenty seconds"]
fn budgets_hold_python_functions_and_still_hold_the_interpreters() {
    let budgets =
        "{ unique = '60%', 'log_*' = '5%', _PyEval_EvalFrameDefault = '99%', uniqe = '5%' }";
    let repo = tally(&format!("thresholds = {{ instructions = 'off' }}\nbudgets = {budgets}"));
    repo.sh("sed -i s/20000/5000/ src/tally.py && git commit -qam shorter && git branch -f main");
    use_a_list(&repo);
    let outcome = repo.check(&[]);
    outcome.exits(1).says(&["`uniqe` matches no function", "`Tally.unique`"]);
    let budgets = outcome.bench("work")["budgets"].as_array().unwrap();
    let status =
        |pattern: &str| &budgets.iter().find(|it| it["pattern"] == pattern).unwrap()["status"];
    assert_eq!(
        ["unique", "log_*", "_PyEval_EvalFrameDefault"].map(status),
        ["regressed", "unchanged", "unchanged"]
    );
}

#[test]
#[ignore = "takes ten seconds"]
fn a_regression_in_a_program_that_python_starts_is_told_in_its_own_terms() {
    let repo = Repo::c("", "thresholds = { cycles = 'off', time = 'off' }");
    repo.edit("perfgate.toml", "[\"./app\"]", &format!("['{PYTHON}', 'start.py']"));
    repo.write("start.py", "import os\nos.system('./app')\n");
    repo.sh("git add -A && git commit -qm wrapped && git branch -f main");
    repo.edit("main.c", "100000", "900000");
    repo.edit("start.py", "'./app'", "\"./app\"");
    let outcome = repo.check(&[]);
    assert!(outcome.blames("instructions", "fold").metric("time")["language"].is_null());
}

#[test]
fn a_python_profile_has_the_native_work_of_its_lines_and_keeps_sitecustomize() {
    let mut repo = Repo::with(&[
        ("src/tally.py", &format!("{TALLY_PY}\nimport sys\nassert sys.is_customized\nmain()\n")),
        ("src/sitecustomize.py", "import sys\nsys.is_customized = True\n"),
    ]);
    use_a_list(&repo);
    repo.set("PYTHONPATH", "src");
    let profile = repo.run(&["profile", "--", PYTHON, "-B", "-m", "tally"]);
    assert!(share(&profile, "src/tally.py:5 Tally.unique") > 60.0, "{}", profile.stdout);
    profile.omits("sitecustomize");
}

#[test]
fn threads_forks_and_sleeps_are_each_counted_once() {
    let program = "import os, threading, time
def spin():
    end = time.thread_time() + 0.1
    while time.thread_time() < end: sum(range(999))
def in_thread(): spin()
def in_fork(): spin()
def rest():
    for _ in range(300): time.sleep(0.00025)
thread = threading.Thread(target=in_thread); thread.start(); thread.join()
if not os.fork(): in_fork(); os._exit(0)
os.wait()
rest()
";
    let repo = Repo::with(&[("é.py", program)]);
    let tree = repo.run(&["profile", "--tree", "bottom-up", "--", PYTHON, "é.py"]);
    for function in ["in_thread", "in_fork", "rest"] {
        assert!((10.0..55.0).contains(&share(&tree, function)), "{}", tree.stdout);
    }
    tree.says(&["é.py (top level)"]);
}

#[test]
#[ignore = "needs pytest-benchmark"]
fn only_the_measured_routine_of_a_pytest_benchmark_is_sampled() {
    let python = tools().join("python/bin");
    require(
        "pytest-benchmark",
        &format!("'{}/python3' -c 'import pytest_benchmark'", python.display()),
    );
    let test = "def prepare():\n    return (sorted(range(9000), key=str),), {}\ndef search(rows):\n    return -1 in rows\ndef test_search(benchmark):\n    benchmark.pedantic(search, setup=prepare, rounds=2000)\n";
    let mut repo =
        Repo::with(&[("test_it.py", test), ("perfgate.toml", "[[suite]]\nharness = 'pytest'")]);
    repo.set("PATH", format!("{}:/usr/bin:/bin", python.display()));
    let profile = repo.run(&["profile", "test_search"]);
    assert!(share(&profile, "test_it.py:4 search") > 60.0, "{}", profile.stdout);
    profile.omits("prepare").omits("_pytest");
}

#[test]
#[ignore = "needs Node"]
fn node_is_profiled_by_function_and_line_and_maps_lead_back() {
    require("Node", "node --version");
    let mappings = format!("AAEA{}", ";AACA".repeat(WORDS_JS.lines().count()));
    let map =
        format!(r#"{{"version":3,"sources":["../src/w.ts"],"names":[],"mappings":"{mappings}"}}"#);
    let repo = Repo::with(&[
        ("w.cjs", WORDS_JS),
        ("w.mjs", WORDS_JS),
        ("src/w.ts", &format!("type Word = string;\n\n{WORDS_JS}")),
        ("dist/w.js", &format!("{WORDS_JS}//# sourceMappingURL=w.js.map\n")),
        ("dist/w.js.map", &map),
    ]);
    for (script, source, shift) in
        [("w.cjs", "w.cjs", 0), ("w.mjs", "w.mjs", 0), ("dist/w.js", "src/w.ts", 2)]
    {
        let profile = repo.run(&["profile", "--", "node", script]);
        for (line, function) in [(5, "Words.distinct"), (13, "backtrack")] {
            let row = format!("{source}:{} {function}", line + shift);
            assert!(share(&profile, &row) > 10.0, "{}", profile.stdout);
        }
        profile.omits("perfgate-agent").omits(" distinct");
    }
}
