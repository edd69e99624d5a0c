//! Finds the benchmarks that a project already has, by the signs that each harness gives.

use std::collections::BTreeMap;

use super::{Starter, Tree, Work, list};
use crate::model::text::string_literal;
use crate::model::{Catalogue, HarnessFacts, glob_matches};

/// Benchmarks that exist take the place of a guessed command.
pub fn added_to(tree: &Tree, starter: Starter) -> Starter {
    let possible = Catalogue::get().harnesses.iter().filter(|it| {
        it.marker.is_none_or(|marker| starter.marker == Some(marker))
            && !matches!(starter.work, Work::Suite(..) | Work::Figures(..))
    });
    let mut found =
        possible.map(|harness| (harness, files_by_folder(tree, harness, starter.is_workspace)));
    let Some((harness, folders)) = found.find(|(_, folders)| !folders.is_empty()) else {
        return starter;
    };
    let lines = |(folder, files): (&&str, &Vec<String>)| {
        let mut lines = String::new();
        if !folder.is_empty() {
            lines += &format!("folder = {}\n", string_literal(folder.trim_end_matches('/')));
            lines.extend(starter.inner_build.map(|it| format!("build = {}\n", string_literal(it))));
        }
        lines.extend(harness.targets_help.map(|_| format!("targets = {}\n", list(files))));
        lines
    };
    let work = match folders.keys().all(|folder| folder.is_empty()) {
        true => Work::Suite(harness.name, folders.iter().map(lines).collect()),
        false => Work::Suites(harness.name, folders.iter().map(lines).collect()),
    };
    Starter {
        kind: format!("{} with benchmarks", starter.kind),
        build: if harness.builds_itself { None } else { starter.build },
        work,
        ..starter
    }
}

/// Each is under the nearest folder that is a package or module of its own, and named from there.
fn files_by_folder<'a>(
    tree: &'a Tree,
    harness: &HarnessFacts,
    is_workspace: bool,
) -> BTreeMap<&'a str, Vec<String>> {
    let shows = |name: &str, (glob, texts): &(&str, &[&str])| {
        let file_name = name.rsplit('/').next().unwrap_or(name);
        let text = glob_matches(glob, file_name).then(|| tree.read(name));
        text.is_some_and(|text| texts.iter().all(|sign| text.contains(sign)))
    };
    let mut folders: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for name in tree.files().filter(|name| harness.signs.iter().any(|sign| shows(name, sign))) {
        let mut above = name.rmatch_indices('/').map(|(at, _)| &name[..=at]);
        let has_marker =
            |folder: &&str| harness.marker.is_some_and(|it| tree.has(&format!("{folder}{it}")));
        let folder = if is_workspace { "" } else { above.find(has_marker).unwrap_or_default() };
        folders.entry(folder).or_default().push(name[folder.len()..].to_owned());
    }
    folders
}
