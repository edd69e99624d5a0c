//! Which project a run is about.

use std::path::PathBuf;

use crate::config::Config;

#[derive(Clone, Debug, Default)]
pub struct Project {
    /// Relative to the repository's root.
    pub folder: PathBuf,
    /// The config's file name, where base would have it too.
    pub file_name: PathBuf,
    pub has_file: bool,
    /// As the working tree has it.
    pub config: Config,
}
