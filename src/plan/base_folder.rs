//! Where base had its gate, if the change moved that.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Options, Project};
use crate::config::FILE_NAME;

/// The folder whose gate a run from `here` would have met on base, if that is not the project's.
///
/// `has_bare_gate` says that base's CI runs perfgate, which a Cargo project can do without a config.
pub fn folder_on_base<T>(
    project: &Project,
    here: &Path,
    options: &Options,
    base_files: &BTreeMap<PathBuf, T>,
    has_bare_gate: bool,
) -> Option<PathBuf> {
    let is_searched = options.config.is_none() && options.program.is_empty();
    // A folder that base lacks holds a new project.
    if !is_searched || !base_files.keys().any(|path| path.starts_with(here)) {
        return None;
    }
    let nearest = |name: &str| {
        let named = base_files
            .keys()
            .filter(|path| path.file_name().is_some_and(|it| it.eq_ignore_ascii_case(name)));
        let above =
            named.filter_map(|path| path.parent()).filter(|folder| here.starts_with(folder));
        above.max_by_key(|folder| folder.components().count())
    };
    let folder =
        nearest(FILE_NAME).or_else(|| if has_bare_gate { nearest("Cargo.toml") } else { None })?;
    (folder != project.folder).then(|| folder.to_owned())
}
