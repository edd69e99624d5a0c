//! A first config and workflow, from what a project's files give away.

mod compiled;
mod draft;
mod node;
mod python;
mod tree;
mod workflow;

pub use draft::{Starter, Work};
use draft::{Step, list};
pub use tree::Tree;

use crate::model::{Catalogue, HarnessFacts, glob_matches};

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
    let mut starters: Vec<Starter> = starters.into_iter().map(|it| with_suite(tree, it)).collect();
    // Where there are several build systems, the one with benchmarks is meant.
    let chosen = starters.iter().position(|it| matches!(it.work, Work::Suite(..)));
    starters.swap_remove(chosen.unwrap_or(0))
}

/// Benchmarks that the project already has are better than a guessed command.
fn with_suite(tree: &Tree, starter: Starter) -> Starter {
    let files_of = |harness: &HarnessFacts| -> Vec<String> {
        let shows = |name: &str, (glob, texts): &(&str, &[&str])| {
            let text = glob_matches(glob, name).then(|| tree.read(name));
            text.is_some_and(|text| texts.iter().all(|sign| text.contains(sign)))
        };
        let files = tree.files().filter(|name| harness.signs.iter().any(|it| shows(name, it)));
        files.map(String::from).collect()
    };
    let possible = Catalogue::get().harnesses.iter().filter(|it| {
        it.marker.is_none_or(|marker| starter.marker == Some(marker))
            && !matches!(starter.work, Work::Suite(..))
    });
    let Some((harness, files)) = possible.map(|it| (it, files_of(it))).find(|it| !it.1.is_empty())
    else {
        return starter;
    };
    let targets = harness.targets_help.map(|_| format!("targets = {}\n", list(&files)));
    Starter {
        kind: format!("{} with benchmarks", starter.kind),
        build: starter.build.filter(|_| !harness.builds_itself),
        work: Work::Suite(harness.name, targets.unwrap_or_default()),
        ..starter
    }
}
