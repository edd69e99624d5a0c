//! One run of a benchmark, and how it should end.

use std::path::Path;

use super::setup::Setup;
use crate::diagnostic::Diagnostic;
use crate::model::{Benchmark, TracedRun, look_alikes};
use crate::sys::process::{Exit, Process};

/// One run of a benchmark, ready for any instrument.
pub struct Run<'a> {
    pub benchmark: &'a Benchmark,
    pub process: Process,
    /// Decides randomness and memory layout. Both sides of a pair get the same one.
    pub seed: u32,
    /// An empty folder for the instrument's files.
    pub folder: &'a Path,
    pub setup: Option<&'a Setup>,
    /// What its first native run did.
    pub native: Option<&'a TracedRun>,
}

impl<'a> Run<'a> {
    /// One that nothing comes before.
    pub fn new(benchmark: &'a Benchmark, process: Process, seed: u32, folder: &'a Path) -> Self {
        Self { benchmark, process, seed, folder, setup: None, native: None }
    }

    /// The error for a run that did not end as its benchmark says it should.
    pub(super) fn failure(&self, exit: Exit, evidence: Vec<String>) -> Option<Diagnostic> {
        let expected = self.benchmark.exit_code;
        let wanted =
            if expected == 0 { String::new() } else { format!(", but `exit_code` is {expected}") };
        let problem = Diagnostic::new(format!("it {exit}{wanted}"))
            .kind(exit.error_kind())
            .evidence(evidence);
        match exit {
            Exit::Code(code) if code == expected => None,
            Exit::TimedOut(_) => Some(problem.help("if it is not stuck, raise its `timeout`; simulated runs take 20 to 100 times as long as native ones")),
            Exit::Signal(libc::SIGILL) => Some(problem.help("if it was built for another CPU, drop `target-cpu=native`, `-march=native` or AVX-512 from the build")),
            _ => {
                let mut words = self.process.args.iter().map(|it| it.to_string_lossy());
                let advice = words.find_map(|it| look_alikes::advice(&it));
                Some(Diagnostic { help: advice.map(|it| format!("its command {it}, unless that is meant")), ..problem })
            }
        }
    }
}
