//! What a run tells of its progress. Only the console prints it.

use super::{Revision, Side};

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Resolving {
        baseline: &'a str,
    },
    /// Any other step, as a verb and its object.
    Step {
        verb: &'a str,
        subject: &'a str,
    },
    CheckingOut,
    Preparing,
    Building {
        side: Side,
        revision: &'a Revision,
    },
    WarmingUp {
        side: Side,
    },
    Counting {
        benchmarks: usize,
        runs: usize,
        again: bool,
    },
    /// In resident processes.
    TimingBriefly {
        benchmarks: usize,
        again: bool,
    },
    Timing {
        benchmarks: usize,
    },
    Sampling {
        benchmark: &'a str,
    },
    /// Part of the step that the last other event began.
    Advanced {
        done: usize,
        of: usize,
    },
}

pub type Progress<'a> = &'a (dyn Fn(Event<'_>) + Sync);
