//! From the file's entries to complete benchmarks.

use std::time::Duration;

use super::file::{BenchEntry, Config};
use super::values::Span;
use crate::model::{Benchmark, Effort, Limits, Metric};

impl Config {
    /// Every `[[bench]]`. Limits from `flags` outrank those in the file.
    pub fn benchmarks(&self, flags: &Limits) -> Vec<Benchmark> {
        self.bench.iter().map(|entry| self.benchmark(entry, flags)).collect()
    }

    pub fn benchmark(&self, entry: &BenchEntry, flags: &Limits) -> Benchmark {
        let mut limits = Limits::defaults();
        if !self.simulation.cache {
            limits.0.remove(&Metric::CYCLES);
        }
        for layer in [&self.thresholds.limits(), &entry.thresholds.limits(), flags] {
            limits.overlay(layer);
        }
        // A limit asks for its metric, whatever `[simulation]` says.
        let mut simulation = self.simulation;
        simulation.cache |= limits.get(Metric::CYCLES).is_some();
        simulation.branches |= limits.mentions(Metric::BRANCH_MISSES);
        let span = |own: &Option<Span>, shared: &Option<Span>| {
            own.as_ref().or(shared.as_ref()).map(|span| span.0)
        };
        Benchmark {
            name: entry.name.0.clone(),
            command: entry.command.0.clone(),
            renamed_from: entry.renamed_from.clone().map(|name| name.0),
            other_command: None,
            cwd: entry.cwd.clone().map(|path| path.0).unwrap_or_default(),
            stdin: entry.stdin.clone().map(|path| path.0),
            setup: entry.setup.clone().map(|command| command.0),
            env: self.env.clone().into_iter().chain(entry.env.clone()).collect(),
            pass_env: [self.pass_env.as_slice(), &entry.pass_env].concat(),
            exit_code: entry.exit_code.map_or(0, i32::from),
            same_output: entry.same_output.unwrap_or(false),
            timeout: span(&entry.timeout, &self.timeout),
            limits,
            budgets: entry
                .budgets
                .iter()
                .map(|(glob, share)| (glob.trim().to_owned(), share.0))
                .collect(),
            sampler: entry.sampler,
            effort: Effort {
                time_floor: span(&entry.time_floor, &self.time_floor)
                    .unwrap_or(Duration::from_millis(2)),
                time_budget: span(&entry.time_budget, &self.time_budget),
                count_budget: span(&entry.count_budget, &self.count_budget)
                    .unwrap_or(Duration::from_secs(300)),
            },
            conditions: self.conditions,
            simulation,
        }
    }

    /// The keys that differ, of those that are no part of any benchmark's definition.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let keys = [
            ("build", self.build != other.build),
            ("prepare", self.prepare != other.prepare),
            ("anchor", self.anchor != other.anchor),
            ("link", self.link != other.link),
            ("bench_files", self.bench_files != other.bench_files),
            ("toolchain", self.toolchain != other.toolchain),
            ("broken_base", self.broken_base != other.broken_base),
            ("accept_trailers", self.accept_trailers != other.accept_trailers),
        ];
        keys.into_iter().filter(|(_, differs)| *differs).map(|(key, _)| key).collect()
    }

    pub fn build_timeout(&self) -> Duration {
        self.build_timeout.as_ref().map_or(Duration::from_secs(3600), |span| span.0)
    }
}
