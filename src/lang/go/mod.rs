//! Go projects.

pub mod benchmarks;
mod overlay;
mod sources;

use super::starter::{Starter, Step, Tree, Work};
use super::{LanguageSupport, VersionProbe};
use crate::model::{RAISE_THE_LIMIT, RuntimeFacts, shell_words};
use crate::sys::version;

pub fn support() -> LanguageSupport {
    LanguageSupport {
        starter: Some(starter),
        version: Some(VersionProbe {
            markers: &["go.mod"],
            command: ["go", "version"],
            prefix: "",
        }),
        lock_files: &[("go.mod", &["go.sum"])],
        toolchain_files: &[".go-version"],
        output_variables: &["GOBIN"],
        runtime: RuntimeFacts {
            thread_variables: &["GOMAXPROCS"],
            // Go's preemption signals come at random, and Callgrind cannot follow them.
            simulation_variables: &[("GODEBUG", "asyncpreemptoff=1")],
            noise: &[
                (
                    &["testing.(*B)."],
                    "Go's map seeds, or goroutines that interleave differently",
                    RAISE_THE_LIMIT,
                ),
                (
                    &["runtime.main"],
                    "Go's collector, scheduler and map seeds",
                    "write it as a benchmark for `go test`, in which a `go` suite holds those still",
                ),
            ],
            ..RuntimeFacts::default()
        },
        ..LanguageSupport::default()
    }
}

fn starter(tree: &Tree) -> Option<Starter> {
    tree.first_of(&["go.mod"])?;
    let pinned = tree.nearest(&["go.mod"])?;
    // A module names the oldest Go that builds it, which may be too old to be driven.
    let module = tree.read("go.mod");
    let stated = module.lines().find_map(|line| line.strip_prefix("go "));
    let (input, version) = match stated.map(|it| version::ensure("Go", it, (1, benchmarks::OLDEST)))
    {
        Some(Ok(())) => ("go-version-file", pinned),
        _ => ("go-version", "stable".into()),
    };
    let mains = tree.holding(".go", &["\nfunc main()"]).filter(|name| !name.ends_with("_test.go"));
    let package = mains
        .filter(|name| !tree.read(name).contains("//go:build ignore") && tree.does_fixed_work(name))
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
        marker: Some("go.mod"),
        build: package.as_ref().map(build),
        work: Work::program(package.map(|_| format!("./{output}"))),
        set_up: vec![Step::Uses("actions/setup-go@v7", vec![(input, version)])],
        ..Starter::new("a Go project", &["go"])
    })
}
