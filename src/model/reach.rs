//! What native runs showed of whether a benchmark gets to the code that changed.

use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Proof {
    pub rule: &'static str,
    pub reason: &'static str,
}

#[derive(Clone, Debug, Default)]
pub struct Reach {
    pub proof: Option<Proof>,
    /// The programs of which those runs tell what ran, each with its real path.
    pub wired: BTreeMap<PathBuf, PathBuf>,
    /// In so many calls, a routine runs changed code that it does not run in fewer.
    pub rare_calls: Option<u64>,
    pub paths: RarePaths,
}

/// The ways through changed code that only some of a command's runs take.
#[derive(Clone, Debug, Default)]
pub struct RarePaths {
    /// They had the seeds of so many draws, from the first.
    pub runs: usize,
    /// For each way, the numbers of the runs that took it, in order.
    pub takers: Vec<Vec<usize>>,
    /// The runs that took one of them lasted much longer.
    pub has_slow_one: bool,
}

impl Reach {
    pub fn has_rare_path(&self) -> bool {
        self.rare_calls.is_some() || !self.paths.takers.is_empty()
    }
}
