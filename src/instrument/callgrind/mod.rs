//! Counts instructions, and simulated cache and branch events, over a whole process tree.

mod function;
mod inlining;
mod machine_code;
mod output;
mod regions;
mod simulation;
mod totals;
pub(super) mod weights;

use std::path::PathBuf;

pub use inlining::{Inlining, profile_with_origins};
pub use machine_code::executed;
pub use output::keep;
pub use simulation::{NAME, simulation_options};
pub use totals::{counted, read};

use super::{Count, Counter, Counting, Regions, Run, Tool, Toolbox};
use crate::diagnostic::{ErrorKind, Result};
use crate::model::{InstrumentFacts, Marks, Method, Metric, Profile, RegionShape};
use simulation::{boundaries, simulate};
use totals::count_all;

pub struct Callgrind;

impl Tool for Callgrind {
    fn facts(&self) -> InstrumentFacts {
        InstrumentFacts {
            name: NAME,
            label: NAME,
            method: Method::Draws,
            gates: &[Metric::INSTRUCTIONS, Metric::CYCLES, Metric::BRANCH_MISSES],
            details: &Metric::SIMULATED_DETAILS,
            is_routine: true,
        }
    }
}

impl Counter for Callgrind {
    fn count(&self, toolbox: &Toolbox, run: &Run<'_>, settings: Counting<'_>) -> Result<Count> {
        match settings.inside {
            Some(shape) => function::count(toolbox, run, settings.detailed, shape),
            None => count(toolbox, run, settings.detailed),
        }
    }

    fn read(&self, files: &[PathBuf]) -> Result<Profile> {
        read(files)
    }

    fn survey(
        &self,
        toolbox: &Toolbox,
        run: &Run<'_>,
        pattern: &str,
    ) -> Result<(Count, RegionShape)> {
        function::survey(toolbox, run, pattern)
    }

    fn regions(
        &self,
        toolbox: &Toolbox,
        run: &Run<'_>,
        detailed: bool,
        marks: Marks,
    ) -> Result<Regions> {
        regions::run(toolbox, run, detailed, marks)
    }
}

pub fn count(toolbox: &Toolbox, run: &Run<'_>, detailed: bool) -> Result<Count> {
    let gaps = simulate(toolbox, run, detailed, boundaries())?;
    count_all(run.folder, gaps).map_err(|problem| match run.benchmark.region.requests() {
        Some(_) if problem.kind == ErrorKind::EmptyProfile => {
            problem.help("check that the program makes the requests that `requests` leaves to it")
        }
        _ => problem,
    })
}
