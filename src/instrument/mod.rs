//! The tools that measure a run, and the readers of what they write.

pub mod cachegrind;
pub mod callgrind;
mod conditions;
pub mod dhat;
pub mod formats;
pub mod gprof;
pub mod native;
pub mod perf;
mod read_ahead;
pub mod saved;
mod toolbox;
pub mod trace;
mod valgrind;

use std::path::{Path, PathBuf};

pub use toolbox::{Toolbox, run_if_helper};

use crate::diagnostic::Diagnostic;
use crate::model::{Benchmark, Caveat, Measurement};
use crate::sys::process::{Exit, Process};

/// One run of a benchmark, ready for any instrument.
pub struct Run<'a> {
    pub benchmark: &'a Benchmark,
    pub process: Process,
    /// Decides randomness and memory layout. Both sides of a pair get the same one.
    pub seed: u32,
    /// An empty folder for the instrument's files.
    pub folder: &'a Path,
}

/// What one simulated run counted.
#[derive(Clone, Debug)]
pub struct Count {
    pub totals: Measurement,
    /// The profile. It is read again when needed, so that memory stays flat.
    pub files: Vec<PathBuf>,
    /// The totals are for one of the iterations that the files add up.
    pub iterations: u64,
    /// Why these counts may miss or repeat part of the run.
    pub doubt: Option<Caveat>,
}

impl Run<'_> {
    /// The error for a run that did not end as its benchmark says it should.
    fn failure(&self, exit: Exit, evidence: Vec<String>) -> Option<Diagnostic> {
        let expected = self.benchmark.exit_code;
        let wanted =
            if expected == 0 { String::new() } else { format!(", but `exit_code` is {expected}") };
        let problem = Diagnostic::new(format!("it {exit}{wanted}")).evidence(evidence);
        match exit {
            Exit::Code(code) if code == expected => None,
            Exit::TimedOut(_) => Some(problem.help("if it is not stuck, raise its `timeout`; simulated runs take 20 to 100 times as long as native ones")),
            Exit::Signal(libc::SIGILL) => Some(problem.help("if it was built for another CPU, drop `target-cpu=native`, `-march=native` or AVX-512 from the build")),
            _ => Some(problem),
        }
    }
}
