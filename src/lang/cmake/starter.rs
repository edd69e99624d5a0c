//! Finds a CMake project's benchmarks, or else its first program, by the look of its lists.

use std::path::Path;

use super::google::HEADER;
use crate::lang::starter::{Starter, Step, Tree, Work, list};
use crate::model::shell_words;
use crate::sys::files;

const LIST: &str = "CMakeLists.txt";
const SOURCES: [&str; 3] = [".cc", ".cpp", ".cxx"];
/// perfgate repeats the process and has its own statistics, so each run can be short.
const CATCH2_FLAGS: &str = "--filenames-as-tags --reporter=xml --benchmark-no-analysis --benchmark-samples=20 --benchmark-warmup-time=10";
/// Other people's code has tests and benchmarks of its own.
const VENDORED: [&str; 7] =
    ["third_party", "third-party", "thirdparty", "3rdparty", "external", "extern", "vendor"];

/// One call of a function in a list.
struct Call {
    /// The list's.
    folder: String,
    function: String,
    arguments: Vec<String>,
}

struct Executable<'a> {
    call: &'a Call,
    /// The arguments of every call that gives it sources or libraries.
    parts: Vec<&'a String>,
}

pub fn find(tree: &Tree) -> Option<Starter> {
    tree.first_of(&[LIST])?;
    let calls = calls(tree);
    let executables = executables(&calls);
    let is_own_source = |name: &&str| !is_vendored(name) && tree.read(name).contains(HEADER);
    let sources = Vec::from_iter(
        SOURCES.iter().flat_map(|it| tree.holding(it, &["BENCHMARK"])).filter(is_own_source),
    );
    let is_library = |word: &&String| word.starts_with("benchmark::") || *word == "benchmark_main";
    let is_linked = calls.iter().flat_map(|it| &it.arguments).any(|it| is_library(&it));
    if sources.is_empty() && !is_linked {
        if let Some(starter) = with_catch2(tree, &calls, &executables) {
            return Some(starter);
        }
        let is_plain = |it: &&Executable<'_>| {
            let is_test = calls
                .iter()
                .any(|call| call.function.contains("test") && call.arguments.contains(it.name()));
            !is_test
                && it.is_named()
                && it.paths().chain([it.name().clone()]).all(|path| tree.does_fixed_work(&path))
        };
        let program = executables.iter().find(is_plain).map(Executable::program);
        return Some(starter("a CMake project", &[], &[], Work::program(program)));
    }
    let has_benchmarks = |it: &&Executable<'_>| {
        it.parts.iter().any(is_library) || it.paths().any(|path| sources.contains(&&*path))
    };
    let found = Vec::from_iter(executables.iter().filter(has_benchmarks));
    let (targets, programs) = match !found.is_empty() && found.iter().all(|it| it.is_named()) {
        true => found.iter().map(|it| (it.name().clone(), it.program())).unzip(),
        // Their names are unknown. A glob is safe, since it passes over programs without the library.
        false => (Vec::new(), vec!["build/*".into()]),
    };
    let work = Work::Suite("google-benchmark", format!("targets = {}\n", list(&programs)));
    let options = options_to_turn_on(&calls, &["BENCH"]);
    Some(Starter {
        set_up: installation(&calls),
        ..starter("a CMake project with Google Benchmark", &options, &targets, work)
    })
}

fn with_catch2(tree: &Tree, calls: &[Call], executables: &[Executable<'_>]) -> Option<Starter> {
    let has_benchmarks = |name: &&str| {
        let text = tree.read(name);
        !is_vendored(name)
            && (text.contains("catch2/")
                || text.contains("catch.hpp")
                || text.contains("TEST_CASE("))
    };
    let holding = |ending| tree.holding(ending, &["BENCHMARK(\"", "BENCHMARK_ADVANCED("]);
    let sources = Vec::from_iter(SOURCES.into_iter().flat_map(holding).filter(has_benchmarks));
    let command = |executable: &Executable<'_>| {
        // Where a variable lists its sources, they are taken to be those in its folder.
        let has = |sign: &str| executable.parts.iter().any(|it| it.to_lowercase().contains(sign));
        let is_own = |path: &&str| {
            executable.paths().any(|it| it == *path)
                || (has("${") && has("catch") && path.starts_with(&executable.call.folder))
        };
        let own = sources.iter().copied().filter(is_own);
        // Such a tag chooses the test cases of every file of that name, and hidden ones may be long.
        let tag = |path: &str| {
            let hides_some = ["[!benchmark]", "[."].iter().any(|it| tree.read(path).contains(it));
            let stem = Path::new(path).file_stem()?.display();
            Some(format!("[#{stem}]{}", if hides_some { "" } else { "~[.]" }))
        };
        let tags = Vec::from_iter(own.filter_map(tag)).join(",");
        let words = CATCH2_FLAGS.split(' ').map(String::from);
        let words = [executable.program(), tags.clone()].into_iter().chain(words).collect();
        (executable.is_named() && !tags.is_empty()).then(|| (executable.name().clone(), words))
    };
    let commands = Some(Vec::from_iter(executables.iter().filter_map(command)));
    let commands = commands.filter(|it| !it.is_empty())?;
    let targets = Vec::from_iter(commands.iter().map(|(name, _)| name.clone()));
    // Its benchmarks are often built with the tests.
    let options = options_to_turn_on(calls, &["BENCH", "TEST"]);
    let work = Work::Figures("catch2", commands);
    Some(Starter {
        set_up: installation(calls),
        ..starter("a CMake project with Catch2 benchmarks", &options, &targets, work)
    })
}

/// Those that are off, and have one of these `words` in their names.
fn options_to_turn_on(calls: &[Call], words: &[&str]) -> Vec<String> {
    const UNWANTED: [&str; 9] =
        ["DISABLE", "SKIP", "NO_", "SYSTEM", "EXTERNAL", "$", "COVERAGE", "SANITI", "FUZZ"];
    let is_off = |it: &&Call| {
        let name = it.arguments[0].to_uppercase();
        it.function == "option"
            && words.iter().any(|word| name.contains(word))
            && !UNWANTED.iter().any(|word| name.contains(word))
            && it.arguments.last().is_some_and(|value| value != "ON")
    };
    calls.iter().filter(is_off).map(|it| format!("-D{}=ON", it.arguments[0])).collect()
}

fn installation(calls: &[Call]) -> Vec<Step> {
    let packages = [
        ("benchmark", "libbenchmark-dev"),
        ("GTest", "libgtest-dev libgmock-dev"),
        ("Catch2", "catch2"),
    ];
    let is_needed = |(name, _): &&(&str, &str)| {
        calls.iter().any(|it| it.function == "find_package" && it.arguments[0] == *name)
    };
    let needed = Vec::from_iter(packages.iter().filter(is_needed).map(|it| it.1)).join(" ");
    let install = format!("sudo apt-get update || true; sudo apt-get install --yes {needed}");
    Vec::from_iter((!needed.is_empty()).then_some(Step::Run(install)))
}

fn starter(kind: &str, options: &[String], targets: &[String], work: Work) -> Starter {
    let after = |start: &str, words: &[String]| match words.is_empty() {
        true => String::new(),
        false => format!("{start} {}", shell_words(words)),
    };
    let (options, targets) = (after("", options), after(" --target", targets));
    let build = format!(
        "cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo{options} && cmake --build build --parallel{targets}"
    );
    Starter { build: Some(build), work, ..Starter::new(kind, &["cmake", "make", "c++"]) }
}

fn is_vendored(name: &str) -> bool {
    name.split('/').any(|part| VENDORED.contains(&part))
}

/// Those of the topmost lists come first.
fn calls(tree: &Tree) -> Vec<Call> {
    let mut lists =
        Vec::from_iter(tree.files().filter(|it| it.ends_with(LIST) && !is_vendored(it)));
    lists.sort_by_key(|name| name.len());
    let (mut calls, mut project) = (Vec::new(), String::from("$"));
    for name in lists {
        let text = tree.read(name);
        let code =
            Vec::from_iter(text.lines().filter_map(|line| line.split('#').next())).join("\n");
        // A description may hold brackets of its own.
        let plain = |(index, piece): (usize, &str)| {
            if index % 2 == 1 { piece.replace(['(', ')'], "") } else { piece.into() }
        };
        let code = String::from_iter(code.split('"').enumerate().map(plain));
        for (before, inside) in code.split(')').filter_map(|it| it.split_once('(')) {
            let function = before.split_whitespace().last().unwrap_or_default().to_lowercase();
            let spelt = |word: &str| {
                let word = word.replace("${PROJECT_NAME}", &project);
                word.trim_start_matches("${CMAKE_CURRENT_SOURCE_DIR}/").to_owned()
            };
            let arguments = Vec::from_iter(inside.split_whitespace().map(spelt));
            let Some(first) = arguments.first() else { continue };
            if function == "project" {
                project.clone_from(first);
            }
            calls.push(Call { folder: name.trim_end_matches(LIST).into(), function, arguments });
        }
    }
    calls
}

fn executables<'a>(calls: &'a [Call]) -> Vec<Executable<'a>> {
    let describe = |call: &'a Call| {
        let is_about = |it: &&Call| {
            ["add_executable", "target_sources", "target_link_libraries"].contains(&&*it.function)
                && (&it.folder, &it.arguments[0]) == (&call.folder, &call.arguments[0])
        };
        Executable {
            call,
            parts: calls.iter().filter(is_about).flat_map(|it| &it.arguments[1..]).collect(),
        }
    };
    calls.iter().filter(|it| it.function == "add_executable").map(describe).collect()
}

impl Executable<'_> {
    fn name(&self) -> &String {
        &self.call.arguments[0]
    }

    fn is_named(&self) -> bool {
        !self.name().contains('$')
    }

    fn program(&self) -> String {
        format!("build/{}{}", self.call.folder, self.name())
    }

    /// Its parts, taken for files.
    fn paths(&self) -> impl Iterator<Item = String> {
        let folder = Path::new(&self.call.folder);
        self.parts.iter().map(|it| files::normalize(&folder.join(it)).display().to_string())
    }
}
