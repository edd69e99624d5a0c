//! Readers for every profile format. They touch no process, and skip no line in silence: in a
//! gate, lost cost would read as a speed-up.

pub mod callgrind;
#[cfg(test)]
mod callgrind_tests;
#[cfg(any(test, fuzzing))]
pub mod exercise;
mod extent;
mod fields;
pub mod folded;
pub mod gprof;
mod lines;
pub mod perf_script;
#[cfg(test)]
mod properties;
pub mod summary;
pub mod symbol;

use std::io::BufRead;

pub use lines::MAX_LINE_BYTES;

use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Profile, ProfileBuilder};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Callgrind,
    CachegrindSummary,
    PerfScript,
    Gprof,
    Folded,
}

impl Format {
    /// Tells the format from the first whole lines of a file.
    pub fn detect(start: &str) -> Result<Self> {
        let lines = || {
            start
                .lines()
                .map(str::trim_end)
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
        };
        let first = lines()
            .next()
            .or_else(|| start.lines().next().filter(|line| line.contains('\r')))
            .unwrap_or_default();
        if first.contains('\r') {
            Err(Diagnostic::new("its lines end in a bare carriage return")
                .help("save it with LF or CRLF line ends"))
        } else if start.starts_with("# callgrind format")
            || lines().any(|line| line.starts_with("events:"))
        {
            Ok(Self::Callgrind)
        } else if lines().any(gprof::is_heading) {
            Ok(Self::Gprof)
        } else if lines().any(summary::is_first_row) {
            Ok(Self::CachegrindSummary)
        } else if perf_script::is_sample_header(first) {
            Ok(Self::PerfScript)
        } else if folded::split(first).is_some() {
            Ok(Self::Folded)
        } else if first.len() > MAX_LINE_BYTES {
            Err(Diagnostic::new(lines::TOO_LONG).during("at its start"))
        } else {
            let cause = if first.is_empty() { "it is empty" } else { "its format is not known" };
            Err(Diagnostic::new(cause).help("give a Callgrind or Cachegrind file, Cachegrind's summary, `perf.data`, `perf script` text, gprof text or folded stacks"))
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Callgrind => "callgrind",
            Self::CachegrindSummary => "cachegrind",
            Self::PerfScript => "perf record",
            Self::Gprof => "gprof",
            Self::Folded => "folded stacks",
        }
    }

    /// Without lines, which are of use only beside the sources.
    pub fn parse(self, input: impl BufRead) -> Result<Profile> {
        match self {
            Self::Callgrind => {
                let mut builder = ProfileBuilder::without_lines();
                callgrind::parse_into(input, &mut builder, None)?;
                Ok(builder.finish())
            }
            Self::CachegrindSummary => summary::parse(input),
            Self::PerfScript => perf_script::parse(input, perf_script::Options::default()),
            Self::Gprof => gprof::parse(input),
            Self::Folded => folded::parse(input),
        }
    }
}
