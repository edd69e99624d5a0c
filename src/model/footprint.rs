//! Where a side's code came from: what its build and its runs touched outside it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Sides, WorkloadFile};
use crate::diagnostic::Diagnostic;

/// How much of what is at a path a program may have learnt. Each covers those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Use {
    LookedAt,
    Opened,
    Executed,
    Listed,
}

/// All that is known about how the two sides were built.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Builds {
    /// `None` for one that was not built.
    pub sides: Sides<Option<Built>>,
    pub base_failure: Option<Diagnostic>,
    /// The paths that differ between the sides as they were built, and which side has each.
    pub changed: BTreeMap<PathBuf, Sides<bool>>,
    /// Those of them that are tests, examples and the like.
    pub auxiliary: BTreeSet<PathBuf>,
    /// Those of them that choose another version of a dependency or a runtime.
    pub pins: Vec<PathBuf>,
    /// Of the `prepare` whose files both sides got.
    pub prepared: Option<Footprint>,
    /// The changed files that are no code of the product's, and the data that each side prepared
    /// for itself and that came out different.
    pub workload: BTreeMap<PathBuf, WorkloadFile>,
    /// By the names in the entries of `pins` that differ.
    pub moved_packages: BTreeMap<String, MovedPackage>,
    /// What `link` gave both sides, from the repository's root.
    pub links: Vec<PathBuf>,
    /// The sides' root when they were built, if that was on another runner at another path.
    pub built_at: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MovedPackage {
    /// The file that pins it.
    pub pin: PathBuf,
    pub supply: Sides<Supply>,
}

/// Where a side gets the version of a package that it pins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Supply {
    /// Any copy that it finds will do.
    AtHand,
    /// It was installed in front of the copy that both sides share.
    InFront,
    /// It is not to be had. There is no cause where no installer was tried.
    Lacking(Option<Diagnostic>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Built {
    pub is_cached: bool,
    pub compilers: Vec<String>,
    pub footprint: Footprint,
}

/// What a build did with files. All paths but the side's own are absolute.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Footprint {
    /// It could not be traced, so the rest says nothing.
    pub is_unwatched: bool,
    /// The side's own sources, the folders of it that were listed, and the other side's sources
    /// that were looked for.
    pub own: BTreeMap<PathBuf, Use>,
    /// Those of them that it only looked at, because it had compiled the same text before.
    pub reused: BTreeSet<PathBuf>,
    /// The executables and libraries that it made in the side.
    pub programs: BTreeSet<PathBuf>,
    /// Files in the user's checkout.
    pub in_checkout: Vec<ForeignFile>,
    /// Installed packages that it loaded, and that both sides share.
    pub packages: BTreeSet<String>,
    pub read_outside: BTreeMap<PathBuf, Use>,
    pub left_outside: BTreeMap<PathBuf, Product>,
}

impl Footprint {
    /// With what a later command of the same side did.
    pub fn then(mut self, later: Self) -> Self {
        for (known, more) in
            [(&mut self.own, later.own), (&mut self.read_outside, later.read_outside)]
        {
            for (path, how) in more {
                let most = known.entry(path).or_insert(how);
                *most = how.max(*most);
            }
        }
        self.reused.extend(later.reused);
        self.programs.extend(later.programs);
        self.packages.extend(later.packages);
        self.in_checkout.extend(later.in_checkout);
        self.left_outside.extend(later.left_outside);
        Self { is_unwatched: self.is_unwatched || later.is_unwatched, ..self }
    }
}

/// A file that a build wrote outside its side.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Product {
    pub checksum: u32,
    /// The changed sources that went into it.
    pub made_from: BTreeSet<PathBuf>,
}

/// A file outside its side that something used, and that may belong to one side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForeignFile {
    pub path: PathBuf,
    /// A program or a shared library.
    pub is_code: bool,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Place {
    /// In the user's checkout, at this path from its root.
    Checkout { inner: PathBuf, is_tracked: bool },
    /// A traced build wrote it. It has no checksum if it is gone.
    BuildOutput { checksum: Option<u32> },
    /// It changed while the builds ran, and no trace saw by what.
    WrittenUnseen,
    /// A run of the other side left it.
    RunOutput,
    /// Under the root at which a prebuilt side was built.
    FormerRoot,
}

/// A process, other than the first, that did not end with success.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ending {
    pub program: String,
    /// Its exit code, or minus the signal that killed it.
    pub status: i32,
    /// That status in words.
    pub told: String,
    /// Its status only answers a question: it is a subshell that started nothing, or a program's
    /// try at an optional tool that is not there.
    pub is_probe: bool,
}

impl Ending {
    /// By a signal that nobody sent to stop it: SIGHUP, SIGINT, SIGKILL and SIGTERM are such.
    pub fn is_crash(&self) -> bool {
        self.status < 0 && ![1, 2, 9, 15].contains(&-self.status)
    }
}
