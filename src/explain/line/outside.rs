//! Why cost rose where no edit is to blame.

use std::path::Path;

use super::Sources;
use super::edits::{Edit, Edits};
use super::rise::Rise;
use crate::diagnostic::quoted;
use crate::model::{Change, FunctionId, is_compiled, is_source};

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

/// A source of which the profile can show nothing, as a script's under Callgrind, and that is not known to be idle.
pub fn may_have_run_unseen(rise: &Rise<'_>, sources: Sources<'_>, file: &str) -> bool {
    let mut known = sources.edits.iter().filter(|it| it.file == file).peekable();
    let is_idle = known.peek().is_some() && known.all(|it| it.ran == Some(false));
    let has_lines = rise.costs.head.lines_with_code.iter().any(|it| it.0 == file);
    let is_traceable =
        is_compiled(file) && !rise.is_sampled() && !rise.costs.head.entries.is_empty();
    is_source(Path::new(file)) && !is_idle && !has_lines && !is_traceable
}

/// Only claimed where there are line costs to show it.
pub fn other_changes(rise: &Rise<'_>, edits: &Edits<'_>, sources: Sources<'_>) -> Option<String> {
    let files = quoted(sources.change.hunks.keys().filter(|file| !file.ends_with(".md")).take(4));
    let may_have_run =
        |it: &Edit<'_>| it.ran == Some(true) || may_have_run_unseen(rise, sources, it.file);
    let hint = match (edits.has_unrun, files.is_empty()) {
        (true, _) => "; an edit can also change how other code is compiled".into(),
        (false, true) => String::new(),
        (false, false) => format!(
            "; an input, a setting or a dependency may be the cause, and the change touches {files}"
        ),
    };
    (!rise.costs.head.entries.is_empty() && !edits.all.iter().any(may_have_run))
        .then(|| format!("none of the code that ran was edited{hint}"))
}
