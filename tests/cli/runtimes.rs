//! Python, Node and Go.

use crate::support::{Repo, require};

const UNTIMED: [&str; 4] = ["--threshold", "time=off", "--threshold", "cycles=off"];

/// Each side prints its own code's answer, which `same_output` then tells apart.
#[test]
fn each_side_imports_its_own_python_however_it_was_installed() {
    let finder = "import sys, importlib.util as util\nclass Finder:\n  def find_spec(name, path=None, target=None):\n    if name == 'mine': return util.spec_from_file_location(name, 'ROOT/code/__init__.py')\nsys.meta_path.append(Finder)\n";
    for (folder, install) in [
        ("code/mine", "echo \"$PWD/code\" > $SITE/editable.pth"),
        (
            "code",
            "sed \"s|ROOT|$PWD|\" ../finder.py > $SITE/finder.py; echo 'import finder' > $SITE/editable.pth",
        ),
        ("src/mine", "cp -R src/mine $SITE/"),
    ] {
        let config = "[[bench]]\nname = 'work'\ncommand = 'python -c \"import mine.inner\"'\nsame_output = true\n";
        let inner = format!("{folder}/inner.py");
        let repo = Repo::with(&[
            (&format!("{folder}/__init__.py"), ""),
            (&inner, "print('base')"),
            ("pyproject.toml", ""),
            (".gitignore", ".venv\n"),
            ("perfgate.toml", config),
        ]);
        repo.write("../finder.py", finder);
        repo.sh(&format!("/usr/bin/python3 -m venv --without-pip .venv; SITE=$(echo .venv/lib/*/site-packages); {install}"));
        repo.write(&inner, "print('head')");
        repo.check(&[]).exits(2).says(&["base, line 1: base", "head, line 1: head"]);
        assert_eq!(repo.sh("find . -name __pycache__"), "");
        if folder == "code/mine" {
            repo.edit("perfgate.toml", "python -c", "python -I -B -c");
            repo.check(&[]).exits(2).says(&["inner.py` is in your checkout"]);
        }
    }
}

#[test]
#[ignore = "needs Node"]
fn node_repeats() {
    require("Node", "node --version");
    let repo = Repo::example("node");
    repo.write(
        "perfgate.toml",
        &format!("[simulation]\ncache = false\n{}", repo.read("perfgate.toml")),
    );
    repo.edit("words.js", "100000", "100001");
    let outcome = repo.check(&UNTIMED);
    let change = outcome.exits(0).has("words", "unchanged").metric("instructions")["change"]
        .as_f64()
        .unwrap();
    assert!(change.abs() < 0.005, "{change}");
}

#[test]
#[ignore = "needs Go"]
fn go_runs_under_callgrind_and_its_slowdown_is_named() {
    require("Go", "go version");
    let repo = Repo::example("go");
    repo.edit("main.go", "strconv.Itoa(round%1000)", "fmt.Sprint(strconv.Itoa(round%1000))");
    let outcome = repo.check(&UNTIMED);
    outcome.exits(1).says(&["main.go:11"]);
}

#[test]
fn a_copy_that_cannot_be_redirected_is_refused() {
    let config = "[[bench]]\nname = 'work'\ncommand = ['python', '-c', 'import mine']";
    let repo = Repo::with(&[
        ("far/mine/__init__.py", ""),
        (".gitignore", ".venv\n"),
        ("perfgate.toml", config),
    ]);
    repo.sh(
        "/usr/bin/python3 -m venv --without-pip .venv; cp -R far/mine .venv/lib/*/site-packages/",
    );
    repo.write("far/mine/__init__.py", "sum(range(10**6))");
    repo.check(&[]).exits(2).says(&["and not its own side's `far/mine/__init__.py`"]);
}

#[test]
fn an_extension_that_both_builds_install_in_one_virtualenv_is_an_error() {
    let config = "build = 'test -z \"$VIRTUAL_ENV\" && cc -shared mine.c -o \"$SHARED/mine.so\"'\npass_env = ['SHARED']\n[[bench]]\nname = 'work'\ncommand = 'LD_PRELOAD=$SHARED/mine.so /bin/true'";
    let mut repo = Repo::with(&[("mine.c", "int mine;"), ("perfgate.toml", config)]);
    repo.write("../shared/pyvenv.cfg", "");
    ["VIRTUAL_ENV", "SHARED"].into_iter().for_each(|name| repo.set(name, repo.outside("shared")));
    repo.check(&[]).exits(2).says(&["outside their checkouts", "an environment inside it"]);
}
