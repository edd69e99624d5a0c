//! One timed run under `perf stat`.

use std::collections::BTreeMap;

use super::events::{arguments, parse};
use crate::diagnostic::{Context, Result};
use crate::instrument::{Run, Timer, Tool, Toolbox, native};
use crate::model::{InstrumentFacts, Measurement, Method, Metric};

const NAME: &str = "perf stat";

pub struct Stat;

impl Tool for Stat {
    fn facts(&self) -> InstrumentFacts {
        InstrumentFacts {
            name: NAME,
            label: NAME,
            method: Method::Pairs,
            gates: &[Metric::TIME, Metric::PEAK_MEMORY],
            details: &Metric::NATIVE_DETAILS,
            is_routine: true,
        }
    }

    fn facts_here(&self, toolbox: &Toolbox) -> Option<InstrumentFacts> {
        Some(InstrumentFacts { label: instrument(toolbox), ..self.facts() })
    }
}

impl Timer for Stat {
    fn time(&self, toolbox: &Toolbox, run: &Run<'_>) -> Result<Measurement> {
        time(toolbox, run)
    }
}

/// What times runs on this host.
pub fn instrument(toolbox: &Toolbox) -> &'static str {
    if toolbox.perf.can_count() { NAME } else { native::NAME }
}

pub fn time(toolbox: &Toolbox, run: &Run<'_>) -> Result<Measurement> {
    // A harness's routine is timed from inside, and perf would only see the whole process.
    let is_of_use = toolbox.perf.can_count() && run.benchmark.region.harness().is_none();
    let (true, Some(perf)) = (is_of_use, &toolbox.perf.program) else {
        return Ok(native::execute(toolbox, run, &[], 1)?.measurement);
    };
    let output = run.folder.join("stat.csv");
    let wrapper = [vec![perf.into()], arguments(&toolbox.perf.events, &output)].concat();
    let mut measurement = native::execute(toolbox, run, &wrapper, 1)?.measurement;
    add_counters(
        &parse(&std::fs::read_to_string(&output).cannot("read", &output)?),
        &mut measurement,
    );
    Ok(measurement)
}

fn add_counters(counts: &BTreeMap<&str, f64>, measurement: &mut Measurement) {
    let ratio = |above: &str, below: &str| {
        Some(counts.get(above)? / counts.get(below).filter(|&&count| count > 0.0)?)
    };
    measurement.set(Metric::TASK_CLOCK, counts.get("task-clock").copied());
    measurement.set(Metric::CPU_CYCLES, counts.get("cycles").copied());
    measurement.set(Metric::CACHE_MISSES, counts.get("cache-misses").copied());
    measurement.set(Metric::IPC, ratio("instructions", "cycles"));
    measurement.set(Metric::CACHE_MISS_RATE, ratio("cache-misses", "cache-references"));
    measurement.set(Metric::BRANCH_MISS_RATE, ratio("branch-misses", "branches"));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(csv: &str) -> Measurement {
        let mut measurement = Measurement::default();
        add_counters(&parse(csv), &mut measurement);
        measurement
    }

    #[test]
    fn what_is_not_supported_is_absent() {
        let run = read(
            "# started on\n\n1.50;msec;task-clock:u;1500000;100.00;;\n<not supported>;;cycles;0;100.00;;\n<not counted>;;instructions;0;100.00;;",
        );
        assert_eq!(
            [Metric::TASK_CLOCK, Metric::CPU_CYCLES, Metric::IPC].map(|metric| run.get(metric)),
            [Some(1.5e6), None, None]
        );
    }

    #[test]
    fn rates_come_from_counters() {
        let run = read(
            "30000000000;;cycles;1;100.00\n9000000000;;instructions;1;100.00\n1500000000;;cache-references;1;100.00\n180000000;;cache-misses;1;100.00",
        );
        assert_eq!(
            (run.get(Metric::IPC), run.get(Metric::CACHE_MISS_RATE)),
            (Some(0.30), Some(0.12))
        );
    }

    #[test]
    fn core_types_are_not_counted_twice() {
        let run = read("1000;;cpu_core/cycles/u;75;75.00;;\n800;;cpu_atom/cycles:u/;25;25.00;;");
        assert_eq!(run.get(Metric::CPU_CYCLES), Some(950.0));
    }
}
