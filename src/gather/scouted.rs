//! What all of head's scouted benchmarks ran.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use crate::instrument::scripts::Noted;
use crate::instrument::tripwires::Wiring;

#[derive(Default)]
pub struct Scouted {
    /// With the breakpoints that were met.
    pub programs: BTreeMap<PathBuf, (Arc<Wiring>, BTreeSet<u64>)>,
    /// By the benchmark's index.
    pub scripts: BTreeMap<usize, Arc<Noted>>,
}
