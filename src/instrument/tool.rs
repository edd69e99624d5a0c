//! The three kinds of instrument, and what each is given.
//!
//! To add one, implement its trait and list it in `instrument::ALL`. Each metric in its facts'
//! `gates` becomes a key of `[thresholds]`. For a metric that it cannot see, it gives a gap and
//! never a zero.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Run, Toolbox};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{
    self, Gap, InstrumentFacts, Marks, Measurement, Method, Profile, Recording, RegionShape,
};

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
pub fn sampler_facts(name: &'static str, sampler: model::Sampler) -> InstrumentFacts {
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

/// Each label's file, and what is amiss with its counts.
pub type Regions = BTreeMap<String, (PathBuf, Vec<Gap>)>;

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
