//! From the file's entries to complete benchmarks.

use std::collections::BTreeSet;
use std::time::Duration;

use super::entry::BenchEntry;
use super::figures::Figures;
use super::file::{Config, Override};
use super::values::Span;
use crate::model::{Benchmark, Effort, Limits, Metric, Region, name_matches};

impl Config {
    /// The benchmarks that are known without a build. Limits from `flags` outrank those in the file.
    pub fn benchmarks(&self, flags: &Limits) -> Vec<Benchmark> {
        self.entries()
            .filter(|entry| !entry.is_listed_late())
            .map(|entry| self.benchmark(&entry, flags))
            .collect()
    }

    /// Every `[[bench]]`, with its matrix multiplied out.
    pub fn entries(&self) -> impl Iterator<Item = BenchEntry> {
        self.bench.iter().flat_map(BenchEntry::combinations)
    }

    /// A config that names no benchmark means those of the Cargo project in its folder.
    pub fn adopt_cargo_in(&mut self, folder: &std::path::Path) {
        if self.is_empty() && folder.join("Cargo.toml").is_file() {
            self.suite.push(super::Suite::default());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bench.is_empty() && self.suite.is_empty()
    }

    pub fn benchmark(&self, entry: &BenchEntry, flags: &Limits) -> Benchmark {
        let mut limits = Limits::defaults();
        if !self.simulation.cache {
            limits.0.remove(&Metric::CYCLES);
        }
        let matching: Vec<_> = self
            .overrides
            .iter()
            .filter(|each| name_matches(&each.name.0, &entry.name.0))
            .collect();
        let overrides = || matching.iter().copied();
        let mut given = self.thresholds.limits();
        let of_entry = [entry.thresholds.limits(), entry.figures.limits()];
        let of_override = |each: &Override| [each.thresholds.limits(), each.figures.limits()];
        let nearer = of_entry.iter().cloned().chain(overrides().flat_map(of_override));
        nearer.clone().for_each(|layer| given.overlay(&layer));
        given.overlay(flags);
        limits.overlay(&given);
        // Whoever turns off the limits on speed wants a report, or names what else to gate.
        let speed = [Metric::INSTRUCTIONS, Metric::CYCLES, Metric::TIME];
        if speed.iter().all(|&it| limits.get(it).is_none()) && !given.mentions(Metric::PEAK_MEMORY)
        {
            limits.0.remove(&Metric::PEAK_MEMORY);
        }
        let region = match (&entry.function, entry.requests) {
            (Some(pattern), _) => Region::Function(pattern.0.clone()),
            (_, Some(requests)) => Region::Requests(requests, None),
            _ => Region::Whole,
        };
        // An override that names no single benchmark is the project's rule.
        let own = overrides().filter(|each| each.name.0 == entry.name.0.trim());
        let own = own.flat_map(of_override).chain(of_entry.clone());
        let figures = [&entry.figures].into_iter().chain(overrides().map(|each| &each.figures));
        let timeout =
            overrides().rev().find_map(|each| each.timeout.clone()).or(entry.timeout.clone());
        let span = |own: &Option<Span>, shared: &Option<Span>| {
            own.as_ref().or(shared.as_ref()).map(|span| span.0)
        };
        Benchmark {
            name: entry.name.0.clone(),
            command: entry.command.0.clone(),
            is_found: false,
            region,
            report_only: overrides().rev().find_map(|each| each.report_only).unwrap_or(false),
            skip: overrides().rev().find_map(|each| each.skip).unwrap_or(false),
            renamed_from: entry.renamed_from.clone().map(|name| name.0),
            cwd: entry.cwd.clone().map(|path| path.0).unwrap_or_default(),
            stdin: entry.stdin.clone().map(|path| path.0),
            setup: entry.setup.clone().map(|command| command.0),
            env: self
                .env
                .clone()
                .into_iter()
                .chain(entry.env.clone())
                .chain(overrides().flat_map(|each| each.env.clone()))
                .collect(),
            pass_env: [self.pass_env.as_slice(), &entry.pass_env].concat(),
            exit_code: entry.exit_code.map_or(0, i32::from),
            same_output: entry.same_output.unwrap_or(false),
            timeout: span(&timeout, &self.timeout),
            limits: Limits::default(),
            own_limits: metrics_with(own, Option::is_some),
            exemptions: metrics_with(nearer, Option::is_none),
            figure_kinds: figures.flat_map(Figures::kinds).collect(),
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
            simulation: self.simulation,
        }
        .with_limits(limits)
    }

    /// The keys that differ, of those that are no part of any benchmark's definition.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let keys = [
            ("build", self.build != other.build),
            ("prepare", self.prepare != other.prepare),
            ("anchor", self.anchor != other.anchor),
            ("link", self.link != other.link),
            ("suite", self.suite != other.suite),
            ("bench_files", self.bench_files != other.bench_files),
            ("build_extensions", self.build_extensions != other.build_extensions),
            ("must_cover", self.must_cover != other.must_cover),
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

fn metrics_with(
    tables: impl Iterator<Item = Limits>,
    holds: fn(&Option<f64>) -> bool,
) -> BTreeSet<Metric> {
    let given = tables.flat_map(|table| table.0);
    given.filter(|(_, limit)| holds(limit)).map(|(metric, _)| metric).collect()
}
