//! A first config and workflow, from what a project's files give away.

mod draft;
mod suites;
mod tree;
mod workflow;

pub use draft::{Starter, Step, Work, list};
pub use tree::Tree;

pub fn for_project(tree: &Tree) -> Starter {
    let found = super::LANGUAGES.iter().filter_map(|language| language.starter?(tree));
    let all = found.chain([Starter::new("a project", &[])]);
    let mut starters = Vec::from_iter(all.map(|it| suites::added_to(tree, it)));
    // Where there are several build systems, the one with benchmarks is meant.
    let chosen = starters
        .iter()
        .position(|it| matches!(it.work, Work::Suite(..) | Work::Suites(..) | Work::Figures(..)));
    starters.swap_remove(chosen.unwrap_or(0))
}
