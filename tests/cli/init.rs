//! The config and the workflow that `init` writes.

use std::path::Path;

use crate::support::{Outcome, Repo, require, tools};

const WORKFLOW: &str = ".github/workflows/perfgate.yml";

/// Told where the Action is, it asks no server.
fn init(repo: &Repo) -> Outcome {
    let outcome = repo.run(&["init", "--action", "OWNER/perfgate"]);
    outcome.exits(0);
    outcome
}

#[track_caller]
fn assert_holds(repo: &Repo, file: &str, words: &[&str]) {
    let text = repo.read(file);
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in:\n{text}");
}

#[test]
fn each_kind_of_project_is_recognised() {
    init_each(None);
}

#[test]
#[ignore = "needs actionlint"]
fn each_workflow_is_valid() {
    let actionlint = tools().join("forge/bin/actionlint");
    require("actionlint", &format!("test -x '{}'", actionlint.display()));
    init_each(Some(&actionlint));
}

fn init_each(actionlint: Option<&Path>) {
    for (example, config, step) in [
        ("cargo", "harness = \"cargo\"", "actions/checkout"),
        ("rust", "cargo build --release", "rustup toolchain install"),
        ("google-benchmark", "targets = [\"build/sums\"]", "libbenchmark-dev"),
        ("c", "name = \"wordfreq\"\ncommand = [\"./wordfreq\"]", "actions/checkout"),
        ("pytest", "harness = \"pytest\"", "--group dev"),
        ("node", "\"node\", \"words.js\"", "actions/setup-node"),
        ("go", "go build", "go-version-file: go.mod"),
    ] {
        let repo = Repo::example(example);
        repo.sh("rm -f perfgate.toml");
        match example {
            "node" => repo.write("package.json", "{ \"main\": \"words.js\" }"),
            "rust" => repo.write("rust-toolchain", "stable"),
            _ => {}
        }
        init(&repo).says(&["run `perfgate check`"]);
        assert_holds(&repo, "perfgate.toml", &[config]);
        assert_holds(&repo, WORKFLOW, &[step]);
        if example == "cargo" {
            assert_eq!(repo.read(WORKFLOW), include_str!("../../examples/workflows/perfgate.yml"));
        }
        // `diff` reads the config before its files, and builds nothing.
        repo.run(&["diff", "none", "none"]).exits(2).says(&["cannot open"]);
        if let Some(actionlint) = actionlint {
            repo.sh(&format!("'{}' {WORKFLOW}", actionlint.display()));
        }
    }
}

#[test]
fn nothing_is_overwritten() {
    let mut repo = Repo::with(&[
        ("inner/PerfGate.toml", "# mine"),
        (WORKFLOW, "mine"),
        ("inner/Makefile", ""),
    ]);
    repo.folder.push("inner");
    init(&repo);
    assert_eq!(repo.sh("git status --porcelain"), "");
}

#[test]
fn pytest_benchmarks_show_a_python_project_unless_an_inner_one_owns_them() {
    let test = "def test_speed(benchmark): pass";
    let cases: [(&[(&str, &str)], bool); 3] = [
        (&[("tests/test_a.py", test)], true),
        (&[("Makefile", "lint:"), ("tests/test_a.py", test), ("tests/requirements.txt", "")], true),
        (&[("Makefile", ""), ("python/setup.py", ""), ("python/tests/test_a.py", test)], false),
    ];
    for (files, is_python) in cases {
        let repo = Repo::with(files);
        init(&repo);
        assert_eq!(repo.read("perfgate.toml").contains("\"pytest\""), is_python, "{files:?}");
    }
}

#[test]
fn a_kept_config_that_names_no_benchmark_is_not_sent_to_a_check() {
    let repo = Repo::with(&[("README", "")]);
    init(&repo);
    init(&repo).says(&["name your benchmark's command"]);
    repo.write("test_a.py", "def test_speed(benchmark): pass");
    init(&repo).says(&["delete perfgate.toml, which names no benchmark"]);
    repo.sh("rm perfgate.toml");
    init(&repo);
    init(&repo).says(&["Next: run `perfgate check"]);
}

#[test]
fn no_command_names_a_file_that_will_not_be_there() {
    for (name, text) in [
        ("pyproject.toml", "[project]\nname = 'a'"),
        ("package.json", "{ \"main\": \"gone.js\" }"),
        ("Cargo.toml", "[package]\nname = 'only-a-library'"),
        ("go.mod", "module library"),
        ("Makefile", "all:\n\techo nothing\n"),
        ("CMakeLists.txt", "# add_executable(gone gone.c)\nadd_library(a a.c)"),
        ("README", ""),
    ] {
        // A runner's checkout has no ignored file.
        let repo = Repo::with(&[
            (name, text),
            (".gitignore", "bench.*"),
            ("bench.py", ""),
            ("bench.js", ""),
        ]);
        init(&repo).says(&["name your benchmark's command"]);
        assert!(!repo.read("perfgate.toml").contains("\ncommand"), "{name}");
    }
}

#[test]
fn a_test_runner_or_a_script_that_times_itself_is_no_command() {
    let cases: [&[(&str, &str)]; 5] = [
        &[("CMakeLists.txt", "add_executable(all_tests a.cc)")],
        &[("CMakeLists.txt", "add_executable(run a.cc)\nadd_test(NAME a COMMAND run)")],
        &[("Makefile", "speed: speed.c"), ("speed.c", "clock_gettime(CLOCK_MONOTONIC, &start);")],
        &[("setup.py", ""), ("benchmark.py", "import timeit")],
        &[("package.json", "{}"), ("bench.js", "while (performance.now() < end) run()")],
    ];
    for files in cases {
        init(&Repo::with(files)).says(&["name your benchmark's command"]);
    }
}

#[test]
fn benchmarks_are_found_where_their_harness_would_not_look_by_itself() {
    let list = "option(ZIP_BENCHMARKS \"Build them (slowly)\" OFF)\nadd_executable(zip_test t.cc)\nadd_executable(speed \"\")\ntarget_sources(speed PRIVATE \"speed.cc\")\ntarget_link_libraries(speed zip benchmark)\nadd_subdirectory(third_party/benchmark)";
    let source = "#include \"benchmark/benchmark.h\"\nBENCHMARK(Zip);";
    let test = "def test_speed(benchmark): pass";
    type Files<'a> = &'a [(&'a str, &'a str)];
    let cases: [(Files<'_>, &[&str]); 2] = [
        (
            &[
                ("CMakeLists.txt", list),
                ("speed.cc", source),
                (
                    "third_party/benchmark/CMakeLists.txt",
                    "add_executable(own a.cc)\ntarget_link_libraries(own benchmark::benchmark)",
                ),
            ],
            &["-DZIP_BENCHMARKS=ON", "--target speed\"", "targets = [\"build/speed\"]"],
        ),
        (
            &[
                ("pyproject.toml", "tool.pytest.testpaths = ['tests']"),
                ("bench/test_a.py", test),
                ("more/bench_b.py", test),
            ],
            &["targets = [\"bench\", \"more/bench_b.py\"]"],
        ),
    ];
    for (files, words) in cases {
        let repo = Repo::with(files);
        init(&repo);
        assert_holds(&repo, "perfgate.toml", words);
    }
}

#[test]
fn a_module_for_an_old_go_gets_one_that_can_be_driven() {
    let repo = Repo::with(&[
        ("go.mod", "module a\n\ngo 1.11\n"),
        ("a_test.go", "\nfunc BenchmarkA(b *testing.B) {}"),
    ]);
    init(&repo);
    assert_holds(&repo, WORKFLOW, &["go-version: stable"]);
}

#[test]
fn a_missing_tool_is_named() {
    let mut repo = Repo::example("go");
    repo.sh("mkdir ../bin && ln -s $(command -v git) ../bin");
    repo.set("PATH", repo.outside("bin"));
    init(&repo).says(&["`go` is not installed"]);
}

#[test]
fn a_project_in_a_folder_is_set_up_there_with_the_versions_that_it_states() {
    let mut repo = Repo::with(&[
        (".nvmrc", "22"),
        ("web: app/package.json", "{}"),
        ("web: app/pnpm-lock.yaml", ""),
        ("web: app/bench.js", ""),
    ]);
    repo.sh("git branch -m main trunk");
    repo.folder.push("web: app");
    init(&repo);
    assert_holds(&repo, "perfgate.toml", &["pnpm install --frozen-lockfile", "\"bench.js\""]);
    let words = ["version-file: \".nvmrc\"", "corepack", "directory: \"web: app\"", "[trunk]"];
    assert_holds(&repo, &format!("../{WORKFLOW}"), &words);
    assert_holds(&repo, &format!("../{WORKFLOW}"), &["package-manager-cache: \"false\""]);
}

#[test]
fn a_virtualenv_name_is_no_python_version() {
    for (pin, input) in [("3.12\n", "-file: \".python-version\""), ("mine\n", ": \"3.x\"")] {
        let repo = Repo::with(&[("setup.py", ""), (".python-version", pin)]);
        init(&repo);
        assert_holds(&repo, WORKFLOW, &[&format!("python-version{input}")]);
    }
}

#[test]
fn a_python_project_gets_what_its_tests_need_and_no_more() {
    let project = "[project]\nname = 'a'\n[project.optional-dependencies]\ndocs = ['sphinx']\nqa = ['pytest']\ndev = ['ruff']";
    let poetry = "[tool.poetry.group.test.dependencies]\npytest = '*'";
    let cases: [(&[(&str, &str)], &str); 5] = [
        (&[("pyproject.toml", project)], "--editable '.[qa]'"),
        (&[("pyproject.toml", project), ("uv.lock", "")], "uv sync --frozen --inexact --extra qa"),
        (&[("pyproject.toml", poetry)], "poetry install --with test"),
        (&[("setup.py", "setup(extras_require={'tests': [], 'docs': []})")], "'.[tests]'"),
        (
            &[
                ("requirements.txt", ""),
                ("requirements/test.txt", ""),
                ("docs/requirements.txt", ""),
            ],
            "install --requirement requirements.txt --requirement requirements/test.txt\"",
        ),
    ];
    for (files, command) in cases {
        let repo = Repo::with(files);
        init(&repo);
        assert_holds(&repo, WORKFLOW, &[command]);
    }
}

#[test]
#[ignore = "downloads Python packages"]
fn the_steps_for_a_python_project_are_all_that_its_check_needs() {
    let mut repo = Repo::example("pytest");
    repo.set("PATH", "/usr/bin:/bin");
    repo.write(
        "pyproject.toml",
        "[project]\nname = 'wordy'\nversion = '1'\noptional-dependencies.test = ['six']",
    );
    repo.write("tests/conftest.py", "import six");
    repo.sh("rm perfgate.toml");
    init(&repo);
    repo.commit("init");
    let workflow = repo.read(WORKFLOW);
    let job = workflow.rsplit("steps:").next().unwrap();
    for step in job.lines().filter_map(|line| line.strip_prefix("      - run: ")) {
        repo.sh(&serde_json::from_str::<String>(step).unwrap_or(step.into()));
    }
    assert!(!repo.sh("git status --porcelain").contains(".venv"));
    repo.edit("src/wordy/__init__.py", "len(text.split())", "len([word for word in text.split()])");
    let outcome = repo.check(&["--baseline", "HEAD", "words[100]", "--threshold", "time=off"]);
    outcome.exits(1).has("test_words[100]", "regressed");
}

#[test]
fn the_action_is_where_cargo_installed_this_from() {
    let mut repo = Repo::example("c");
    repo.sh(&format!(
        "mkdir -p ../cargo/bin && (ln '{0}' ../cargo/bin/perfgate || cp '{0}' ../cargo/bin/perfgate)
        git clone -q . ../hosted/perfgate
        git config --global url.\"$(realpath ../hosted)/\".insteadOf https://github.com/some/",
        // A released binary knows better.
        env!("CARGO_BIN_EXE_perfgate")
    ));
    repo.set("GIT_ALLOW_PROTOCOL", "file");
    let notes =
        "[v1]\n\"perfgate 0.1.0 (git+https://github.com/some/perfgate?branch=main#0)\" = []";
    repo.write("../cargo/.crates.toml", notes);
    let is_used = |action: &str| {
        repo.sh("rm -rf .github; ../cargo/bin/perfgate init");
        assert_holds(&repo, WORKFLOW, &[&format!("uses: {action}\n")]);
    };
    // Until there is a release, its tag would name nothing.
    is_used(&format!("some/perfgate@{}", repo.sh("git rev-parse HEAD")));
    repo.sh("git -C ../hosted/perfgate tag v1");
    is_used("some/perfgate@v1");
    repo.run(&["init", "--action", "a/b\nrun: x"]).exits(2).says(&["owner/perfgate@v1"]);
}
