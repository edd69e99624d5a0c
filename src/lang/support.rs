//! What perfgate needs to know of a language. Every field may be left empty.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::starter::{Starter, Tree};
use crate::diagnostic::Result;
use crate::model::{RuntimeFacts, Sides};
use crate::sys::process::{Environment, Process};

type Names = &'static [&'static str];
/// A side's files, each with git's id for its content.
pub type Tracked = BTreeMap<PathBuf, String>;
/// Takes the side's root, its files, and a maker of processes in the build's folder.
type BuildVariables = fn(&Path, &Tracked, &dyn Fn(&str) -> Process) -> Vec<(String, OsString)>;

#[derive(Default)]
pub struct LanguageSupport {
    /// Recognises a project for `perfgate init`.
    pub starter: Option<fn(&Tree) -> Option<Starter>>,
    pub version: Option<VersionProbe>,
    /// Each kind of manifest, with the lock files that may lie beside it.
    pub lock_files: &'static [(&'static str, Names)],
    pub toolchain_files: Names,
    /// These would send both sides' output to one place, so builds do not get them.
    pub output_variables: Names,
    pub build_variables: Option<BuildVariables>,
    /// Knows the home of a package manager, which CI set-ups often keep inside the project.
    pub is_tool_folder: Option<fn(&Path) -> bool>,
    /// Where sources are compiled as they run. These stay between runs, as they do for users.
    pub derived_folders: Names,
    pub interpreter: Option<Interpreter>,
    pub runtime: RuntimeFacts,
}

pub struct VersionProbe {
    /// A project with any of these files uses the toolchain.
    pub markers: Names,
    pub command: [&'static str; 2],
    /// Goes before an answer that does not name the program.
    pub prefix: &'static str,
}

/// Has each side run its own sources, in a project that has files with this `extension`.
pub struct Interpreter {
    pub extension: &'static str,
    /// Called after the builds, which might otherwise install into what this shares.
    pub set_up: fn(&Folders<'_>) -> Result<()>,
    /// For a benchmark that runs in the given folder.
    pub add_variables: fn(&Folders<'_>, &Path, &mut Environment),
}

pub struct Folders<'a> {
    /// The user's own checkout.
    pub users: &'a Path,
    /// The one path at which both sides run.
    pub live: PathBuf,
    /// Where each side is at this moment.
    pub sides: Sides<PathBuf>,
    /// Relative to each of those.
    pub project: &'a Path,
    /// For the modules that perfgate brings along.
    pub modules: PathBuf,
    /// The running side's `HOME`.
    pub home: PathBuf,
}

pub fn named<'a>(tracked: &'a Tracked, name: &'a str) -> impl Iterator<Item = &'a PathBuf> {
    tracked.keys().filter(move |path| path.ends_with(name))
}
