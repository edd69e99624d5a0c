//! Cargo, CMake, Go and Make projects.

use std::path::Path;

use super::{Starter, Step, Tree, Work, list};
use crate::model::shell_words;

pub fn cargo(tree: &Tree) -> Option<Starter> {
    tree.first_of(&["Cargo.toml"])?;
    let pinned = tree.nearest(&["rust-toolchain", "rust-toolchain.toml"]);
    let set_up = Vec::from_iter(pinned.map(|_| Step::Run("rustup toolchain install".into())));
    let mut folders: Vec<&str> =
        tree.files().filter_map(|name| name.strip_suffix("Cargo.toml")).collect();
    folders.sort_by_key(|folder| folder.len());
    let found = folders.iter().find_map(|folder| {
        let manifest = tree.toml(&format!("{folder}Cargo.toml"));
        let is_member = folder.is_empty()
            || (tree.toml("Cargo.toml")["workspace"].is_object()
                && manifest["workspace"].is_null());
        let package = manifest["package"]["name"].as_str().filter(|_| is_member)?;
        let in_bin = || {
            let prefix = format!("{folder}src/bin/");
            tree.files().find_map(|name| {
                let name = name.strip_prefix(&prefix)?;
                let name = name.strip_suffix("/main.rs").or(name.strip_suffix(".rs"))?;
                (!name.contains('/')).then_some(name)
            })
        };
        let program = manifest["bin"][0]["name"]
            .as_str()
            .or(tree.has(&format!("{folder}src/main.rs")).then_some(package))
            .or_else(in_bin)?;
        let choice = if folder.is_empty() { String::new() } else { format!(" -p {package}") };
        Some((choice, program.to_owned()))
    });
    let (choice, program) = found.unzip();
    // A member's programs would otherwise go to its workspace's folder.
    let is_inner = tree
        .folder
        .ancestors()
        .skip(1)
        .any(|folder| tree.root.join(folder).join("Cargo.toml").exists());
    let target = if is_inner { " --target-dir target" } else { "" };
    let build = format!("cargo build --release{}{target}", choice.unwrap_or_default());
    let work = Work::program(program.map(|name| format!("target/release/{name}")));
    let (kind, marker) = ("a Cargo project".into(), Some("Cargo.toml"));
    Some(Starter { kind, marker, build: Some(build), work, tools: vec!["cargo"], set_up })
}

pub fn cmake(tree: &Tree) -> Option<Starter> {
    const LIST: &str = "CMakeLists.txt";
    const LIBRARY: &str = "benchmark::benchmark";
    const BUILD: &str =
        "cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo && cmake --build build --parallel";
    tree.first_of(&[LIST])?;
    let starter = |kind: &str, work, set_up| Starter {
        kind: kind.into(),
        marker: None,
        build: Some(BUILD.into()),
        work,
        tools: vec!["cmake", "make", "c++"],
        set_up,
    };
    // What the build makes of the first argument of each such call that holds `sign`.
    let targets = |function: &str, sign: &str| {
        let mut lists: Vec<&str> = tree.holding(LIST, &[function]).collect();
        lists.sort_by_key(|name| name.len());
        let in_list = |name: &str| {
            let text = tree.read(name);
            let code = text.lines().filter_map(|line| line.split('#').next());
            let code = code.collect::<Vec<_>>().join("\n");
            let project = calls(&code, "project").find_map(|call| call.split_whitespace().next());
            let firsts = calls(&code, function)
                .filter(|call| call.contains(sign))
                .filter_map(|call| call.split_whitespace().next());
            let placed = |target: &str| {
                let target = target.replace("${PROJECT_NAME}", project.unwrap_or("$"));
                Path::new("build").join(name).with_file_name(target).to_string_lossy().into_owned()
            };
            firsts.map(placed).collect::<Vec<_>>()
        };
        lists.into_iter().flat_map(in_list).collect::<Vec<_>>()
    };
    if tree.holding(LIST, &[LIBRARY]).next().is_none() {
        let program = targets("add_executable", "").into_iter().find(|path| !path.contains('$'));
        return Some(starter("a CMake project", Work::program(program), Vec::new()));
    }
    let mut programs = targets("target_link_libraries", LIBRARY);
    // A glob takes only the programs that hold the library.
    if programs.is_empty() || programs.iter().any(|path| path.contains('$')) {
        programs = vec!["build/*".into()];
    }
    let install = "sudo apt-get update || true; sudo apt-get install --yes libbenchmark-dev";
    let is_found = tree.holding(LIST, &["find_package(benchmark"]).next().is_some();
    Some(starter(
        "a CMake project with Google Benchmark",
        Work::Suite("google-benchmark", format!("targets = {}\n", list(&programs))),
        Vec::from_iter(is_found.then(|| Step::Run(install.into()))),
    ))
}

/// The arguments of each call.
fn calls<'a>(code: &'a str, function: &'a str) -> impl Iterator<Item = &'a str> {
    let rests = code.split(function).skip(1);
    rests.filter_map(|rest| rest.trim_start().strip_prefix('(')?.split(')').next())
}

pub fn go(tree: &Tree) -> Option<Starter> {
    tree.first_of(&["go.mod"])?;
    let mains = tree.holding(".go", &["\nfunc main()"]).filter(|name| !name.ends_with("_test.go"));
    let package = mains
        .filter(|name| !tree.read(name).contains("//go:build ignore"))
        .map(|name| name.rsplit_once('/').map_or(".".into(), |(folder, _)| format!("./{folder}")))
        .min_by_key(String::len);
    // Given a folder's name, Go would put the program inside it.
    let is_taken = tree.files().any(|name| name == "app" || name.starts_with("app/"));
    let output = if is_taken { "app.bin" } else { "app" };
    // Stamped with its commit, the program would differ between sides that are otherwise the same.
    let build = |package: &String| {
        format!("go build -buildvcs=false -o {output} {}", shell_words([package]))
    };
    Some(Starter {
        kind: "a Go project".into(),
        marker: Some("go.mod"),
        build: package.as_ref().map(build),
        work: Work::program(package.map(|_| format!("./{output}"))),
        tools: vec!["go"],
        set_up: vec![Step::Uses(
            "actions/setup-go@v7",
            "go-version-file",
            tree.nearest(&["go.mod"])?,
        )],
    })
}

pub fn make(tree: &Tree) -> Option<Starter> {
    let text = tree.read(tree.first_of(&["GNUmakefile", "makefile", "Makefile"])?);
    Some(Starter {
        kind: "a Make project".into(),
        marker: None,
        build: Some("make".into()),
        work: Work::program(default_program(tree, &text).map(|name| format!("./{name}"))),
        tools: vec!["make"],
        set_up: Vec::new(),
    })
}

/// The first program among what plain `make` makes, as far as simple rules and variables tell.
fn default_program(tree: &Tree, makefile: &str) -> Option<String> {
    let mut variables: Vec<(String, String)> = Vec::new();
    let mut rules: Vec<(String, String, bool)> = Vec::new();
    for line in makefile.replace("\\\n", " ").lines() {
        if line.starts_with('\t') {
            rules.last_mut().into_iter().for_each(|(.., links)| *links |= line.contains("-o"));
            continue;
        }
        let line = line.split('#').next().unwrap_or_default().to_owned();
        let line = variables.iter().rev().fold(line, |line, (name, value)| {
            line.replace(&format!("$({name})"), value).replace(&format!("${{{name}}}"), value)
        });
        if let Some((name, value)) = line.split_once('=') {
            variables.push((name.trim_end_matches([':', '?', ' ']).into(), value.trim().into()));
        } else if let Some((target, needs)) = line.split_once(':')
            && !target.starts_with('.')
            && !target.contains('%')
        {
            rules.push((target.trim().into(), needs.into(), false));
        }
    }
    let is_program = |name: &&str| {
        let has_source = ["c", "cc", "cpp"].iter().any(|end| tree.has(&format!("{name}.{end}")));
        let is_linked = rules.iter().any(|(target, _, links)| target == name && *links);
        !name.contains(['.', '$']) && (has_source || is_linked)
    };
    let (goal, needs, _) = rules.first()?;
    goal.split_whitespace().chain(needs.split_whitespace()).find(is_program).map(String::from)
}
