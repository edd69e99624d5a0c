//! What git says of the two sides.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::model::{Pair, Sides, UntrackedFile, WorkloadFile};

#[derive(Default)]
pub struct Versions {
    pub pair: Pair,
    /// A digest of each side's tracked files.
    pub trees: Sides<String>,
    pub untracked: BTreeMap<String, UntrackedFile>,
    /// The paths that differ once base has head's `bench_files`, and which side has each.
    pub changed: BTreeMap<PathBuf, Sides<bool>>,
    /// Those of them that are no code of the product's.
    pub workload: BTreeMap<PathBuf, WorkloadFile>,
    pub renamed: Vec<Sides<PathBuf>>,
    /// The values of the trailers that accept a regression, if the rules allow those.
    pub trailers: Vec<String>,
}

impl Versions {
    /// Base's is empty where head is measured by itself.
    pub fn commits(&self) -> Sides<&str> {
        let base = self.pair.base_revision().map_or("", |base| &base.commit);
        Sides { base, head: &self.pair.head.revision.commit }
    }
}
