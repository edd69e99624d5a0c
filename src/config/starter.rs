//! A first config and workflow, from what a project's files give away.

use crate::model::text::string_literal;
use std::path::{Path, PathBuf};

const LIMITS: &str = "
# The largest rise that passes. These are the defaults; \"off\" reports without gating.
[thresholds]
instructions = \"2%\"
cycles = \"10%\"
time = \"10%\"
";

pub struct Starter {
    pub kind: &'static str,
    pub config: String,
    /// It needs no editing before the first check.
    pub is_ready: bool,
    /// What a runner must do before perfgate can build and run the project.
    set_up: &'static str,
}

fn command(build: Option<&str>, words: &[&str]) -> String {
    let build = build
        .map(|build| {
            format!(
                "# Builds each side, in a checkout of its own.\nbuild = {}\n\n",
                string_literal(build)
            )
        })
        .unwrap_or_default();
    let words: Vec<String> = words.iter().map(|word| string_literal(word)).collect();
    format!(
        "{build}# Edit this to do a fixed, typical piece of work: 10 ms to 1 s is best.\n[[bench]]\nname = \"main\"\ncommand = [{}]\n",
        words.join(", ")
    )
}

fn suite(harness: &str, settings: &str) -> String {
    format!(
        "# `perfgate check --list` shows the benchmarks that this finds.\n[[suite]]\nharness = \"{harness}\"\n{settings}"
    )
}

/// `files` are relative to `folder`.
pub fn for_project(folder: &Path, files: &[PathBuf]) -> Starter {
    let read = |path: &Path| {
        std::fs::read(folder.join(path))
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .unwrap_or_default()
    };
    let has = |name: &str| folder.join(name).is_file();
    let holding = |ending: &str, word: &str| {
        files
            .iter()
            .find(|path| path.to_string_lossy().ends_with(ending) && read(path).contains(word))
    };
    let first_after = |name: &str, opening: &str| {
        let text = read(Path::new(name));
        let word = text
            .split_once(opening)?
            .1
            .trim_start_matches([' ', '"', '=', ':', '\n'])
            .split(|c: char| !c.is_alphanumeric() && !"-_./".contains(c))
            .next()?;
        Some(word.to_owned()).filter(|word| !word.is_empty())
    };
    let starter = |kind, is_ready, set_up, config: String| Starter {
        kind,
        is_ready,
        set_up,
        config: config + LIMITS,
    };
    const CMAKE: &str =
        "cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo && cmake --build build --parallel";
    const VIRTUALENV: &str =
        "python3 -m venv .venv && .venv/bin/pip install --editable . pytest pytest-benchmark";
    if has("Cargo.toml")
        && ["criterion", "divan", "bencher"]
            .iter()
            .any(|name| holding("Cargo.toml", name).is_some())
    {
        starter("a Cargo project with benchmarks", true, "", suite("cargo", ""))
    } else if has("Cargo.toml") {
        let program = format!(
            "target/release/{}",
            first_after("Cargo.toml", "\nname").unwrap_or("app".into())
        );
        starter("a Cargo project", false, "", command(Some("cargo build --release"), &[&program]))
    } else if has("CMakeLists.txt")
        && let Some(list) = holding("CMakeLists.txt", "benchmark::benchmark")
    {
        let text = read(list);
        let linked = text
            .split("target_link_libraries(")
            .skip(1)
            .filter_map(|call| call.split(')').next())
            .filter(|call| call.contains("benchmark::benchmark"));
        let names = linked
            .filter_map(|call| call.split_whitespace().next())
            .map(|name| if name.contains('$') { "*bench*" } else { name });
        let targets: Vec<String> = names
            .map(|name| {
                string_literal(
                    &Path::new("build").join(list.with_file_name(name)).to_string_lossy(),
                )
            })
            .collect();
        let targets =
            if targets.is_empty() { string_literal("build/*bench*") } else { targets.join(", ") };
        starter(
            "a CMake project with Google Benchmark",
            true,
            "sudo apt-get install --yes libbenchmark-dev",
            suite(
                "google-benchmark",
                &format!("build = {}\ntargets = [{targets}]\n", string_literal(CMAKE)),
            ),
        )
    } else if has("CMakeLists.txt") {
        let program = format!(
            "build/{}",
            first_after("CMakeLists.txt", "add_executable(").unwrap_or("app".into())
        );
        starter("a CMake project", false, "", command(Some(CMAKE), &[&program]))
    } else if has("go.mod") {
        starter(
            "a Go project",
            false,
            "",
            command(Some("go build -buildvcs=false -o app ."), &["./app"]),
        )
    } else if ["pyproject.toml", "setup.py", "requirements.txt"].into_iter().any(has) {
        match ["(benchmark", ", benchmark", "    benchmark,"]
            .iter()
            .find_map(|sign| holding(".py", sign))
        {
            Some(_) => starter(
                "a Python project with pytest-benchmark",
                true,
                VIRTUALENV,
                suite("pytest", ""),
            ),
            None => starter(
                "a Python project",
                false,
                "python3 -m venv .venv && .venv/bin/pip install --editable .",
                command(None, &["python3", "bench.py"]),
            ),
        }
    } else if has("package.json") {
        let build = if has("package-lock.json") {
            "npm ci && npm run build --if-present"
        } else {
            "npm install && npm run build --if-present"
        };
        starter(
            "a Node project",
            false,
            "",
            command(
                Some(build),
                &["node", &first_after("package.json", "\"main\"").unwrap_or("index.js".into())],
            ),
        )
    } else if ["Makefile", "makefile", "GNUmakefile"].into_iter().any(has) {
        starter("a Make project", false, "", command(Some("make"), &["./app"]))
    } else {
        starter("no build system that perfgate knows", false, "", command(None, &["./app"]))
    }
}

impl Starter {
    /// `folder` is the project's, from the repository's root.
    pub fn workflow(&self, main_branch: &str, folder: &str) -> String {
        let inside = |indent: &str| {
            if folder.is_empty() {
                String::new()
            } else {
                format!("{indent}working-directory: {}\n", string_literal(folder))
            }
        };
        let set_up = if self.set_up.is_empty() {
            String::new()
        } else {
            format!("      - run: {}\n{}", self.set_up, inside("        "))
        };
        let inputs = if folder.is_empty() {
            String::new()
        } else {
            format!("        with:\n{}", inside("          "))
        };
        let is_plain = main_branch.chars().all(|c| c.is_ascii_alphabetic());
        let branch = if is_plain { main_branch.to_owned() } else { string_literal(main_branch) };
        format!(
            "# Measures every pull request, comments where the token allows it, and records the history of main.
name: perfgate

on:
  pull_request:
    # A label can accept a regression, so a change of labels runs the gate again.
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:
  push:
    branches: [{branch}]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: perfgate-${{{{ github.event.pull_request.number || github.sha }}}}
  cancel-in-progress: true

jobs:
  # Apart, so that no pull request's job can write to the repository.
  record:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: read
    steps:
      - uses: actions/checkout@v7
{set_up}      - uses: OWNER/perfgate@v1
{inputs}
  perfgate:
    if: github.event_name != 'push'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
{set_up}      - uses: OWNER/perfgate@v1
{inputs}"
        )
    }
}
