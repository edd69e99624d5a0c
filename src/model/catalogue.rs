//! What the instruments, harnesses and languages say about themselves.
//!
//! The config, the plan and the reports go by this, so none of them has to name a new one.

use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use super::{Metric, Sampler};

/// How an instrument's readings are taken, which follows from how they vary.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// They repeat for one seed, so runs may overlap and a few draws decide.
    Draws,
    /// As `Draws`, but sooner and with less detail than the instrument of this name.
    Screen(&'static str),
    /// They vary by chance, so the sides run back to back, with nothing beside them.
    Pairs,
    Samples(Sampler),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InstrumentFacts {
    pub name: &'static str,
    /// What reports call it on this host.
    pub label: &'static str,
    pub method: Method,
    /// The metrics that take a limit, in the order in which to blame them.
    pub gates: &'static [Metric],
    /// Those that are only reported.
    pub details: &'static [Metric],
    /// It runs even if no limit names one of its metrics.
    pub is_routine: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct HarnessFacts {
    /// The value of a suite's `harness`.
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// A file that a suite's folder must hold.
    pub marker: Option<&'static str>,
    /// It takes Cargo's keys, and its benchmarks' names start with their package's.
    pub has_packages: bool,
    /// What to write, if a suite must name its `targets`.
    pub targets_help: Option<&'static str>,
    /// By which `perfgate init` knows its benchmarks: a file whose name a glob matches holds all of some texts.
    pub signs: &'static [(&'static str, &'static [&'static str])],
    /// It needs no `build` of the project's.
    pub builds_itself: bool,
}

pub const RAISE_THE_LIMIT: &str = "raise its limit, if the verdict is unclear";

/// What a language's runtime and usual libraries do to a measurement.
#[derive(Clone, Copy, Default)]
pub struct RuntimeFacts {
    pub seed_variables: &'static [&'static str],
    /// Each sets the size of a pool of threads.
    pub thread_variables: &'static [&'static str],
    /// These make a simulated run repeat. `{seed}` in a value stands for the run's.
    pub simulation_variables: &'static [(&'static str, &'static str)],
    /// Likewise, the flags for a program that is about to start under the simulator.
    pub simulation_flags: Option<fn(&Path) -> Vec<String>>,
    /// What gives the same flags to a native run, where that is to differ only in speed.
    pub flag_variables: &'static [(&'static str, &'static str)],
    /// These send every allocation to `malloc`, while allocations are counted.
    pub allocation_variables: &'static [(&'static str, &'static str)],
    /// Its programs, whose objects lie in a heap that no instrument sees into.
    pub hidden_heaps: &'static [&'static str],
    /// They start or end the runtime.
    pub start_up_functions: &'static [&'static str],
    /// If a function ran whose name starts in one of these ways: why counts vary, and the remedy.
    pub noise: &'static [(&'static [&'static str], &'static str, &'static str)],
}

#[derive(Default)]
pub struct Catalogue {
    /// Beside those that [`Metric`] names itself.
    pub(super) more_gated: Vec<Metric>,
    pub(super) more_details: Vec<Metric>,
    pub harnesses: Vec<HarnessFacts>,
    pub runtimes: Vec<RuntimeFacts>,
}

static CATALOGUE: OnceLock<Catalogue> = OnceLock::new();

impl Catalogue {
    /// For the start of the program.
    pub fn install(
        instruments: &[InstrumentFacts],
        harnesses: Vec<HarnessFacts>,
        runtimes: Vec<RuntimeFacts>,
    ) {
        let unknown = |of: fn(&InstrumentFacts) -> &'static [Metric]| {
            let mut metrics: Vec<Metric> = Vec::new();
            for metric in instruments.iter().flat_map(of) {
                if Metric::named(metric.key).is_none() && !metrics.contains(metric) {
                    metrics.push(*metric);
                }
            }
            metrics
        };
        let (more_gated, more_details) = (unknown(|it| it.gates), unknown(|it| it.details));
        CATALOGUE.get_or_init(|| Self { more_gated, more_details, harnesses, runtimes });
    }

    pub fn get() -> &'static Self {
        static EMPTY: LazyLock<Catalogue> = LazyLock::new(Catalogue::default);
        CATALOGUE.get().unwrap_or_else(|| &EMPTY)
    }

    /// One of the runtimes' lists, for all of them together.
    pub fn of_runtimes<T: 'static>(
        list: fn(&RuntimeFacts) -> &'static [T],
    ) -> impl Iterator<Item = &'static T> {
        Self::get().runtimes.iter().flat_map(list)
    }
}

impl Metric {
    /// The metrics that take a limit, in the order in which a report prefers to blame them.
    pub fn gated() -> impl Iterator<Item = Metric> + Clone {
        Self::GATED.iter().chain(&Catalogue::get().more_gated).copied()
    }

    /// Every metric but the figures that benchmarks report, in the order in which reports list them.
    pub fn all() -> impl Iterator<Item = Metric> {
        let details = Self::SIMULATED_DETAILS.iter().chain(&Self::NATIVE_DETAILS);
        Self::gated().chain(details.chain(&Catalogue::get().more_details).copied())
    }

    pub fn named(key: &str) -> Option<Metric> {
        Self::all().find(|metric| metric.key == key).or_else(|| Self::figure_of_key(key))
    }
}
