//! What a trace showed of a run.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Ending, ForeignFile, Language};

#[derive(Clone, Debug, Default)]
pub struct TracedRun {
    /// Without that, only the files that its command names are known.
    pub is_traced: bool,
    pub has_threads: bool,
    pub has_children: bool,
    /// It went on as another program.
    pub has_more_programs: bool,
    /// The name of every program that ran.
    pub ran: BTreeSet<String>,
    /// Those whose interpreters ran.
    pub languages: Vec<Language>,
    pub endings: BTreeSet<Ending>,
    /// The highest limit on the stack that one of its programs started with.
    pub stack_bytes: Option<u64>,
    /// The most address space that it asked for at once, if that was very much.
    pub reserved_bytes: u64,
    pub servers: Option<Servers>,
    /// The project's executables and libraries.
    pub programs: Vec<PathBuf>,
    /// One of those may make Callgrind's client requests.
    pub makes_requests: bool,
    /// It read or ran something that a build made, or may have.
    pub may_use_products: bool,
    pub foreign: Vec<ForeignFile>,
    /// The changed and the untracked sources that it read or looked at, from the repository's root.
    pub read: BTreeSet<PathBuf>,
    /// Those of them that it opened, and did not run.
    pub opened: BTreeSet<PathBuf>,
    /// Programs and Python modules from outside the side, each with the side's own of that name.
    pub other_copies: Vec<(PathBuf, PathBuf)>,
    /// Installed packages that it loaded, and that both sides share.
    pub packages: BTreeSet<String>,
    /// Inputs that it looked for in vain, each with the cause.
    pub missing_inputs: Vec<(PathBuf, MissingInput)>,
    /// A digest of all that it used, where that is known.
    pub inputs: Option<String>,
}

impl TracedRun {
    /// Every process that did its work was traced.
    pub fn is_watched(&self) -> bool {
        self.is_traced && self.servers.is_none()
    }
}

/// What `setup` leaves running, where some of it is the project's.
#[derive(Clone, Debug, Default)]
pub struct Servers {
    /// The project's executables and libraries that they use.
    pub programs: BTreeSet<PathBuf>,
    pub languages: BTreeSet<Language>,
    /// The programs that run beside them and are not the project's, such as a database.
    pub others: BTreeSet<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MissingInput {
    /// The side has only Git LFS's pointer to it.
    LfsPointer,
    /// It is in a submodule that could not be fetched.
    EmptySubmodule,
    /// The user's checkout has it, but git ignores it.
    Ignored,
}
