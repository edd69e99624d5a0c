//! What a reason to skip is given, and what it must answer.

use std::path::PathBuf;
use std::sync::Arc;

use crate::build::workspace::Fingerprints;
use crate::model::{Benchmark, Proof, Sides};
use crate::sys::process::Process;
use crate::sys::trace::Trace;

pub trait SkipRule {
    /// The fingerprints are of the sides as they were built.
    fn prove(
        &self,
        runs: &Sides<FirstRun<'_>>,
        fingerprints: &mut Sides<Fingerprints>,
    ) -> Option<Proof>;
}

/// What one side's warm-up showed.
pub struct FirstRun<'a> {
    pub benchmark: &'a Benchmark,
    pub process: Option<Process>,
    /// The paths that were opened for it.
    pub given: Vec<PathBuf>,
    pub trace: Option<Arc<Trace>>,
}
