//! What perfgate needs to know of a language. Every field may be left empty.
//!
//! To add a language, give it a folder whose `support()` fills this in, and list that in
//! `LANGUAGES`. Sampling its own functions also takes a reader in `instrument/scripts`, and a
//! `model::Language`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::starter::{Starter, Tree};
use crate::diagnostic::Result;
use crate::model::{MovedPackage, RuntimeFacts, Side, Sides};
use crate::sys::process::{Environment, Process};

type Names = &'static [&'static str];
/// A side's files, each with git's id for its content.
pub type Tracked = BTreeMap<PathBuf, String>;
/// Takes the side's root, its files, and a maker of processes in the build's folder.
type BuildVariables = fn(&Path, &Tracked, &dyn Fn(&str) -> Process) -> Vec<(String, OsString)>;

/// The changed files that pin packages, each with what the sides' versions of it say.
pub type Pins = BTreeMap<PathBuf, Sides<String>>;
pub type Moved = BTreeMap<String, MovedPackage>;
type InstallPins = fn(&Furnishing<'_>, &Pins, &mut Moved) -> Result<()>;
/// Makes files in the side, and gives their paths from its root.
type Installer<'a> = &'a dyn Fn() -> Result<Vec<PathBuf>>;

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
    /// Each folder where sources are compiled as they run, with a part of the names that they get
    /// there. These stay between runs, as they do for users.
    pub derived_files: &'static [(&'static str, &'static str)],
    /// Gives a side the versions that it pins of the packages that the change moves, where the sides
    /// would otherwise share them. It notes in each how that went.
    pub install_pins: Option<InstallPins>,
    pub extensions: Option<Extensions>,
    pub interpreter: Option<Interpreter>,
    pub runtime: RuntimeFacts,
}

/// The parts of an interpreted package that are compiled.
pub struct Extensions {
    /// The folders of the packages that have some, and that the benchmarks may import.
    pub find: fn(&Furnishing<'_>) -> Vec<PathBuf>,
    /// Called after the project's own build, which may have seen to it.
    pub build: fn(&Furnishing<'_>, &Path) -> Result<()>,
}

/// The active side, while it is given what its own commands take for granted.
pub struct Furnishing<'a> {
    pub side: Side,
    pub folders: Folders<'a>,
    pub tracked: &'a Tracked,
    /// What one of head's files says of versions, if it is of a kind that does.
    pub pinned_on_head: &'a dyn Fn(&Path) -> Option<String>,
    /// What `link` gave it.
    pub links: &'a [PathBuf],
    /// Those of the benchmarks' commands, and the names of their harnesses.
    pub words: &'a [String],
    pub build_words: &'a [String],
    /// Where its suites are, from its root.
    pub suites: &'a [PathBuf],
    /// Makes a process in the project's folder, with the build's environment and timeout.
    pub process: &'a dyn Fn(&str) -> Process,
    /// A folder that lasts between runs.
    pub home: PathBuf,
    /// Runs an installer, unless the cache has its files under this key.
    pub cached: &'a dyn Fn(&str, Installer<'_>) -> Result<()>,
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
    pub program: &'static str,
    /// The arguments that have it print where it is.
    pub asks_own_path: Names,
    /// Called after a side's build, which might otherwise install into what this shares.
    pub set_up: fn(&Folders<'_>, Side) -> Result<()>,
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
