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
pub mod scripts;
mod toolbox;
pub mod valgrind;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use toolbox::{Toolbox, run_if_helper};

use crate::diagnostic::{Diagnostic, Result};
use crate::model::{
    self, Benchmark, Gap, InstrumentFacts, Marks, Measurement, Method, Profile, Recording,
    RegionShape,
};
use crate::sys::process::{Exit, Process};

pub const ALL: &[Instrument] = &[
    Instrument::Counter(&callgrind::Callgrind),
    Instrument::Counter(&cachegrind::Cachegrind),
    Instrument::Counter(&dhat::Dhat),
    Instrument::Timer(&perf::stat::Stat),
    Instrument::Sampler(&perf::record::Record),
    Instrument::Sampler(&gprof::Gprof),
    Instrument::Sampler(&scripts::Scripts),
];

#[derive(Clone, Copy)]
pub enum Instrument {
    Counter(&'static dyn Counter),
    Timer(&'static dyn Timer),
    Sampler(&'static dyn Sampler),
}

pub trait Tool: Sync {
    fn facts(&self) -> InstrumentFacts;

    /// `None` if this host cannot run it.
    fn facts_here(&self, _toolbox: &Toolbox) -> Option<InstrumentFacts> {
        Some(self.facts())
    }
}

/// Its readings repeat for one seed. The last two methods are for one that can count in a region.
pub trait Counter: Tool {
    fn count(&self, toolbox: &Toolbox, run: &Run<'_>, settings: Counting<'_>) -> Result<Count>;

    /// The sum of some of its own files.
    fn read(&self, files: &[PathBuf]) -> Result<Profile>;

    /// Counts the whole run, and finds the ways into the functions that `pattern` matches.
    fn survey(&self, _: &Toolbox, _: &Run<'_>, _pattern: &str) -> Result<(Count, RegionShape)> {
        Err(whole_processes_only(self.facts()))
    }

    /// Leaves one file for each labelled region.
    fn regions(&self, _: &Toolbox, _: &Run<'_>, _detailed: bool, _: Marks) -> Result<Regions> {
        Err(whole_processes_only(self.facts()))
    }
}

fn whole_processes_only(facts: InstrumentFacts) -> Diagnostic {
    Diagnostic::new(format!("{} counts whole processes only", facts.label))
}

/// Its readings vary by chance.
pub trait Timer: Tool {
    fn time(&self, toolbox: &Toolbox, run: &Run<'_>) -> Result<Measurement>;
}

pub trait Sampler: Tool {
    /// The CPU time that makes one recording worth having.
    fn recording_ns(&self) -> f64;

    fn sample(&self, toolbox: &Toolbox, run: &Run<'_>, settings: Sampling<'_>)
    -> Result<Recording>;
}

/// A sampler gates no metric, and runs only where a budget or an explanation needs it.
fn sampler_facts(name: &'static str, sampler: model::Sampler) -> InstrumentFacts {
    let method = Method::Samples(sampler);
    InstrumentFacts { name, label: name, method, gates: &[], details: &[], is_routine: false }
}

#[derive(Clone, Copy, Default)]
pub struct Counting<'a> {
    /// With the cache and branch simulation that the benchmark asks for.
    pub detailed: bool,
    /// Count only inside these functions.
    pub inside: Option<&'a RegionShape>,
    /// The project's executables and libraries that the run uses.
    pub programs: &'a [PathBuf],
}

#[derive(Clone, Copy)]
pub struct Sampling<'a> {
    pub repeats: u32,
    /// Keep only the samples of processes with this name.
    pub only_command: Option<&'static str>,
    pub programs: &'a [PathBuf],
    /// The folder that the project's files are named from.
    pub root: &'a Path,
}

/// Each label's file.
pub type Regions = BTreeMap<String, PathBuf>;

impl Instrument {
    pub fn tool(self) -> &'static dyn Tool {
        match self {
            Self::Counter(tool) => tool,
            Self::Timer(tool) => tool,
            Self::Sampler(tool) => tool,
        }
    }
}

fn named<T>(name: &str, of_kind: fn(Instrument) -> Option<T>) -> Result<T> {
    let found = ALL.iter().find(|each| each.tool().facts().name == name);
    found
        .copied()
        .and_then(of_kind)
        .ok_or_else(|| Diagnostic::new(format!("`{name}` cannot do that")))
}

pub fn counter(name: &str) -> Result<&'static dyn Counter> {
    named(name, |each| if let Instrument::Counter(it) = each { Some(it) } else { None })
}

pub fn timer(name: &str) -> Result<&'static dyn Timer> {
    named(name, |each| if let Instrument::Timer(it) = each { Some(it) } else { None })
}

pub fn sampler(name: &str) -> Result<&'static dyn Sampler> {
    named(name, |each| if let Instrument::Sampler(it) = each { Some(it) } else { None })
}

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
#[derive(Clone, Debug, Default)]
pub struct Count {
    /// A metric that could not be seen is absent, and a gap says why.
    pub totals: Measurement,
    /// Without lines.
    pub profile: Profile,
    /// Where the profile can be read again.
    pub files: Vec<PathBuf>,
    pub gaps: Vec<Gap>,
}

impl Run<'_> {
    /// The error for a run that did not end as its benchmark says it should.
    fn failure(&self, exit: Exit, evidence: Vec<String>) -> Option<Diagnostic> {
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
            _ => Some(problem),
        }
    }
}
