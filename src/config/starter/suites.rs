//! Finds the benchmarks that a project already has, by the signs that each harness gives.

use std::collections::BTreeMap;

use super::{Starter, Tree, Work, list};
use crate::model::text::string_literal;
use crate::model::{Catalogue, HarnessFacts, glob_matches};

/// They are better than a guessed command.
pub fn added_to(tree: &Tree, starter: Starter) -> Starter {
    let possible = Catalogue::get().harnesses.iter().filter(|it| {
        it.marker.is_none_or(|marker| starter.marker == Some(marker))
            && !matches!(starter.work, Work::Suite(..))
    });
    let mut found = possible.map(|harness| (harness, files_by_folder(tree, harness)));
    let Some((harness, folders)) = found.find(|(_, folders)| !folders.is_empty()) else {
        return starter;
    };
    let lines = |(folder, files): (&&str, &Vec<String>)| {
        let is_inner = !folder.is_empty();
        let lines = [
            is_inner
                .then(|| format!("folder = {}\n", string_literal(folder.trim_end_matches('/')))),
            (is_inner && harness.marker == Some("package.json"))
                .then(|| "build = \"npm install\"\n".into()),
            harness.targets_help.map(|_| format!("targets = {}\n", list(files))),
        ];
        lines.into_iter().flatten().collect::<String>()
    };
    let work = match folders.keys().all(|folder| folder.is_empty()) {
        true => Work::Suite(harness.name, folders.iter().map(lines).collect()),
        false => Work::Suites(harness.name, folders.iter().map(lines).collect()),
    };
    Starter {
        kind: format!("{} with benchmarks", starter.kind),
        build: starter.build.filter(|_| !harness.builds_itself),
        work,
        ..starter
    }
}

/// Each is under the nearest folder that is a package or module of its own, and named from there.
fn files_by_folder<'a>(tree: &'a Tree, harness: &HarnessFacts) -> BTreeMap<&'a str, Vec<String>> {
    let shows = |name: &str, (glob, texts): &(&str, &[&str])| {
        let file_name = name.rsplit('/').next().unwrap_or(name);
        let text = glob_matches(glob, file_name).then(|| tree.read(name));
        text.is_some_and(|text| texts.iter().all(|sign| text.contains(sign)))
    };
    // Its members are installed together.
    let is_workspace = harness.has_packages
        || harness.marker.is_some_and(|it| tree.read(it).contains("\"workspaces\""))
        || (harness.marker == Some("package.json") && tree.has("pnpm-workspace.yaml"));
    let mut folders: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for name in tree.files().filter(|name| harness.signs.iter().any(|sign| shows(name, sign))) {
        let mut above = name.rmatch_indices('/').map(|(at, _)| &name[..=at]);
        let has_marker =
            |folder: &&str| harness.marker.is_some_and(|it| tree.has(&format!("{folder}{it}")));
        let folder = above.find(has_marker).filter(|_| !is_workspace).unwrap_or_default();
        folders.entry(folder).or_default().push(name[folder.len()..].to_owned());
    }
    folders
}
