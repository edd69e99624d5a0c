//! A first config and workflow, from what a project's files give away.

mod compiled;
mod draft;
mod node;
mod python;
mod suites;
mod tree;
mod workflow;

pub use draft::{Starter, Work};
use draft::{Step, list};
pub use tree::Tree;

pub fn for_project(tree: &Tree) -> Starter {
    let kinds =
        [compiled::cargo, compiled::cmake, compiled::go, python::find, node::find, compiled::make];
    let mut starters: Vec<Starter> = kinds.iter().filter_map(|find| find(tree)).collect();
    starters.push(Starter {
        kind: "no build system that perfgate knows".into(),
        marker: None,
        build: None,
        work: Work::Unknown,
        tools: Vec::new(),
        set_up: Vec::new(),
    });
    let mut starters: Vec<Starter> =
        starters.into_iter().map(|it| suites::added_to(tree, it)).collect();
    // Where there are several build systems, the one with benchmarks is meant.
    let chosen =
        starters.iter().position(|it| matches!(it.work, Work::Suite(..) | Work::Suites(..)));
    starters.swap_remove(chosen.unwrap_or(0))
}
