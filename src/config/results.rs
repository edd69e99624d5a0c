//! The benchmarks that a command with `results` becomes.

use std::collections::BTreeMap;

use super::entry::BenchEntry;
use super::file::Config;
use super::values::{Name, Thresholds};
use crate::model::{Benchmark, FigureKind, Limits, Metric, Region, Reported, Results};

impl Config {
    /// Each figure is a benchmark, so that it is limited, accepted, added and removed by itself.
    pub fn figure(
        &self,
        entry: &BenchEntry,
        (results, reported): (&Results, &Reported),
        flags: &Limits,
    ) -> Benchmark {
        let Reported { name, unit, kind, .. } = reported;
        let named = |start: &Name| Name(format!("{}/{name}:{unit}", start.0));
        // The entry's `thresholds` and `budgets` are about its process.
        let entry = BenchEntry {
            name: named(&entry.name),
            renamed_from: entry.renamed_from.as_ref().map(named),
            thresholds: Thresholds::default(),
            budgets: BTreeMap::new(),
            ..entry.clone()
        };
        let (benchmark, metric) = (self.benchmark(&entry, flags), Metric::figure(unit));
        let alike = if kind.exact { Metric::INSTRUCTIONS } else { Metric::TIME };
        let usual = benchmark.limits.get(alike).or(Limits::defaults().get(alike));
        let limit = benchmark.limits.0.get(&metric).copied().unwrap_or(usual);
        let better = benchmark.figure_kinds.get(&metric).unwrap_or(kind).better;
        Benchmark {
            region: Region::Figure {
                results: results.clone(),
                name: name.clone(),
                unit: unit.clone(),
            },
            limits: Limits([(metric, limit)].into()),
            own_limits: [metric].into(),
            figure_kinds: [(metric, FigureKind { better, ..*kind })].into(),
            ..benchmark
        }
    }

    /// The process that reports the figures, if something is asked of it. It may well run until a
    /// deadline, so the project's limits do not apply.
    pub fn reporter(&self, entry: &BenchEntry, flags: &Limits) -> Option<Benchmark> {
        let mut benchmark = self.benchmark(entry, flags);
        benchmark.own_limits.retain(|metric| !metric.is_figure());
        benchmark.limits.0.retain(|metric, _| benchmark.own_limits.contains(metric));
        (!benchmark.own_limits.is_empty() || !benchmark.budgets.is_empty()).then_some(benchmark)
    }
}
