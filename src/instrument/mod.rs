//! The tools that measure a run, and the readers of what they write.

pub mod cachegrind;
pub mod callgrind;
pub mod clock;
mod conditions;
pub mod dhat;
pub mod figures;
mod find_valgrind;
pub mod formats;
pub mod gprof;
mod helpers;
pub mod native;
pub mod perf;
mod read_ahead;
mod run;
pub mod saved;
pub mod scripts;
pub mod setup;
pub mod stopwatch;
mod tool;
mod toolbox;
pub mod tripwires;
pub mod valgrind;

pub use helpers::run_if_helper;
pub use run::Run;
pub use tool::{Count, Counter, Counting, Regions, Sampler, Sampling, Timer, Tool, sampler_facts};
pub use toolbox::Toolbox;

use crate::diagnostic::{Diagnostic, Result};
use crate::model::InstrumentFacts;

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

impl Toolbox {
    /// Those that this host can run.
    pub fn instruments(&self) -> Vec<InstrumentFacts> {
        ALL.iter().filter_map(|each| each.tool().facts_here(self)).collect()
    }
}
