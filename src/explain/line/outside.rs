//! Why cost rose where no edit is to blame.

use super::edits::Edits;
use super::rise::Rise;
use crate::diagnostic::quoted;
use crate::model::{Change, FunctionId};

/// `library` is the part of the chain below the project's own code.
pub fn moved_dependency(
    rise: &Rise<'_>,
    change: &Change,
    library: &[FunctionId],
) -> Option<String> {
    let profile = rise.head.profile;
    let owns = |name: &str, version: &str, function: &FunctionId| {
        let function = &profile.functions[*function];
        let in_folder = function
            .file
            .is_some_and(|file| profile.files[file].contains(&format!("/{name}-{version}/")));
        let path = format!("{}::", name.replace('-', "_"));
        in_folder || function.name.trim_start_matches('<').starts_with(&path)
    };
    let culprit = change.dependencies.iter().find(|each| {
        library.iter().any(|function| {
            owns(&each.name, each.versions.head.as_deref().unwrap_or_default(), function)
        })
    })?;
    let (lock, name, new) =
        (&culprit.lock_file, &culprit.name, culprit.versions.head.as_deref().unwrap_or_default());
    Some(match &culprit.versions.base {
        Some(old) => format!("`{lock}` moves `{name}` from {old} to {new}"),
        None => format!("`{lock}` adds `{name}` {new}"),
    })
}

/// Only claimed where there are line costs to show it.
pub fn other_changes(rise: &Rise<'_>, edits: &Edits<'_>, change: &Change) -> Option<String> {
    let files = quoted(change.hunks.keys().filter(|file| !file.ends_with(".md")).take(4));
    let hint = match (edits.has_unrun, files.is_empty()) {
        (true, _) => "; an edit can also change how other code is compiled".into(),
        (false, true) => String::new(),
        (false, false) => format!(
            "; an input, a setting or a dependency may be the cause, and the change touches {files}"
        ),
    };
    (!rise.costs.head.entries.is_empty())
        .then(|| format!("none of the code that ran was edited{hint}"))
}
