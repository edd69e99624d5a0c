//! CMake projects.

pub mod google;

use std::path::Path;

use super::LanguageSupport;
use super::starter::{Starter, Step, Tree, Work, list};

pub fn support() -> LanguageSupport {
    LanguageSupport { starter: Some(starter), ..LanguageSupport::default() }
}

fn starter(tree: &Tree) -> Option<Starter> {
    const LIST: &str = "CMakeLists.txt";
    const LIBRARY: &str = "benchmark::benchmark";
    const BUILD: &str =
        "cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo && cmake --build build --parallel";
    tree.first_of(&[LIST])?;
    let starter = |kind, work| Starter {
        build: Some(BUILD.into()),
        work,
        ..Starter::new(kind, &["cmake", "make", "c++"])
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
        return Some(starter("a CMake project", Work::program(program)));
    }
    let mut programs = targets("target_link_libraries", LIBRARY);
    // Their names are unknown. A glob is safe, since it passes over programs without the library.
    if programs.is_empty() || programs.iter().any(|path| path.contains('$')) {
        programs = vec!["build/*".into()];
    }
    let install = "sudo apt-get update || true; sudo apt-get install --yes libbenchmark-dev";
    let is_found = tree.holding(LIST, &["find_package(benchmark"]).next().is_some();
    let set_up = Vec::from_iter(is_found.then(|| Step::Run(install.into())));
    let work = Work::Suite("google-benchmark", format!("targets = {}\n", list(&programs)));
    Some(Starter { set_up, ..starter("a CMake project with Google Benchmark", work) })
}

/// The arguments of each call.
fn calls<'a>(code: &'a str, function: &'a str) -> impl Iterator<Item = &'a str> {
    let rests = code.split(function).skip(1);
    rests.filter_map(|rest| rest.trim_start().strip_prefix('(')?.split(')').next())
}
