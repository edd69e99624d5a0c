//! A benchmark's whole definition, with every default filled in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FigureKind, Limits, Metric, Results, Scope};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum CommandLine {
    Direct(Vec<String>),
    Shell(String),
}

impl CommandLine {
    pub fn words(&self) -> Vec<String> {
        match self {
            Self::Direct(words) => words.clone(),
            Self::Shell(script) => vec!["/bin/sh".into(), "-c".into(), script.clone()],
        }
    }

    /// The command as one would type it.
    pub fn display(&self) -> String {
        match self {
            Self::Direct(words) => shell_words(words),
            Self::Shell(script) => script.trim().to_owned(),
        }
    }
}

/// Quotes `words` so that a shell reads them back unchanged.
pub fn shell_words<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=%,+@".contains(c);
    let quote = |word: &str| match word {
        plain if !plain.is_empty() && plain.chars().all(is_plain) => plain.to_owned(),
        other => format!("'{}'", other.replace('\'', r"'\''")),
    };
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Benchmark {
    pub name: String,
    pub command: CommandLine,
    pub region: Region,
    pub renamed_from: Option<String>,
    /// Relative to the project folder, as is `stdin`.
    pub cwd: PathBuf,
    pub stdin: Option<PathBuf>,
    pub setup: Option<CommandLine>,
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<String>,
    pub exit_code: i32,
    pub same_output: bool,
    /// `None` scales from a native run.
    pub timeout: Option<Duration>,
    pub limits: Limits,
    /// The metrics whose limits were written for it, and not for the whole project.
    pub own_limits: BTreeSet<Metric>,
    /// Likewise, those that were turned off.
    pub exemptions: BTreeSet<Metric>,
    /// For the figures of which something is known beyond their units.
    pub figure_kinds: BTreeMap<Metric, FigureKind>,
    /// The largest share of self time for the functions that each glob matches.
    pub budgets: BTreeMap<String, f64>,
    /// A regression is shown, but fails nothing.
    pub report_only: bool,
    pub skip: bool,
    /// Its name came from the built side, so a side that does not give that name does not have it.
    pub is_found: bool,
    pub sampler: Sampler,
    pub effort: Effort,
    pub conditions: Conditions,
    pub simulation: Simulation,
}

impl Benchmark {
    /// What it is given beside its command. Digests of this are stored, so its form must not change.
    pub fn work(&self) -> String {
        let paths = [Some(&self.cwd), self.stdin.as_ref()]
            .map(|path| path.map(|path| path.to_string_lossy()));
        let setup = self.setup.as_ref().map(CommandLine::display);
        serde_json::json!([self.region.function(), paths, setup, self.env, self.pass_env])
            .to_string()
    }

    /// A limit asks for its metric, whatever `[simulation]` says.
    pub fn with_limits(self, limits: Limits) -> Self {
        let mut simulation = self.simulation;
        simulation.cache |= limits.get(Metric::CYCLES).is_some();
        simulation.branches |= limits.mentions(Metric::BRANCH_MISSES);
        Self { limits, simulation, ..self }
    }

    pub fn kind_of(&self, figure: Metric) -> FigureKind {
        self.figure_kinds.get(&figure).copied().unwrap_or(FigureKind::of_unit(figure.label))
    }

    /// The config keys by which two definitions differ.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let keys = [
            ("command", self.command != other.command && self.region.harness().is_none()),
            ("function", self.region.function() != other.region.function()),
            ("requests", self.region.requests() != other.region.requests()),
            ("results", self.region.results() != other.region.results()),
            ("figures", self.figure_kinds != other.figure_kinds),
            ("report_only", self.report_only != other.report_only),
            ("skip", self.skip != other.skip),
            ("cwd", self.cwd != other.cwd),
            ("stdin", self.stdin != other.stdin),
            ("setup", self.setup != other.setup),
            ("env", self.env != other.env),
            ("pass_env", self.pass_env != other.pass_env),
            ("exit_code", self.exit_code != other.exit_code),
            ("same_output", self.same_output != other.same_output),
            ("timeout", self.timeout != other.timeout),
            ("thresholds", self.limits != other.limits),
            ("budgets", self.budgets != other.budgets),
            ("time_floor", self.effort.time_floor != other.effort.time_floor),
            ("time_budget", self.effort.time_budget != other.effort.time_budget),
            ("count_budget", self.effort.count_budget != other.effort.count_budget),
            ("sampler", self.sampler != other.sampler),
            ("conditions", self.conditions != other.conditions),
            ("simulation", self.simulation != other.simulation),
        ];
        keys.into_iter().filter(|(_, differs)| *differs).map(|(key, _)| key).collect()
    }
}

/// The part of a run that counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Hash)]
pub enum Region {
    #[default]
    Whole,
    /// Inside the functions that a glob matches.
    Function(String),
    /// What the program marks with Callgrind's client requests, or one label's part of that.
    Requests(Requests, Option<String>),
    /// The measured routine of one of a harness's benchmarks.
    Harness { target: String, id: String },
    /// Whatever one of the figures stands for that the command reports.
    Figure { results: Results, name: String, unit: String },
}

impl Region {
    pub fn function(&self) -> Option<&str> {
        if let Self::Function(pattern) = self { Some(pattern) } else { None }
    }

    pub fn requests(&self) -> Option<Requests> {
        if let Self::Requests(requests, _) = self { Some(*requests) } else { None }
    }

    pub fn results(&self) -> Option<&Results> {
        if let Self::Figure { results, .. } = self { Some(results) } else { None }
    }

    /// The target, and the benchmark's id in it.
    pub fn harness(&self) -> Option<(&str, &str)> {
        if let Self::Harness { target, id } = self { Some((target, id)) } else { None }
    }

    /// It is a part of a command, and no harness times it.
    pub fn is_part_of_command(&self) -> bool {
        matches!(self, Self::Function(_) | Self::Requests(..))
    }

    pub fn can_have(&self, metric: Metric) -> bool {
        match (metric.scope, self) {
            (_, Self::Figure { unit, .. }) => metric.is_figure() && metric.label == unit,
            (Scope::Reported, region) => region.harness().is_some(),
            (Scope::AnyRegion, _) | (_, Self::Whole) => true,
            (Scope::UnmarkedRegion, region) => region.requests().is_none(),
            (Scope::WholeProcess, _) => false,
        }
    }
}

/// What tells a counter where the labelled regions of a process are.
#[derive(Clone, Copy, Debug)]
pub enum Marks {
    /// The program's own requests.
    Requests,
    /// perfgate's driver, which starts instrumentation itself.
    Driver,
    /// Calls of a harness's timer. Its last round is labelled [`LAST_ROUND`].
    Timer(TimerFunctions),
}

pub const LAST_ROUND: &str = "last round";

/// That of the benchmark at this place in a driver's order.
pub fn driven_label(place: usize) -> String {
    format!("perfgate {place}")
}

/// A file in a run's folder, whose one number says which region is open: none if it is zero. A program
/// that starts meanwhile is a part of that region.
pub const OPEN_REGION_FILE: &str = "open-region";

/// A target that has this variable runs natively. While counting, it finds there the words with which
/// to start the one process that is to be simulated, as a JSON list.
pub const SIMULATOR_VARIABLE: &str = "PERFGATE_SIMULATOR";

/// The iterations that a simulated Google Benchmark is made to run, if it is too old to be told.
pub const ITERATIONS_VARIABLE: &str = "PERFGATE_ITERATIONS";

/// How long a batch is that evens out a runtime's allocator, and the warm-up that its JIT needs.
#[derive(Clone, Copy, Debug)]
pub struct CountedLengths {
    pub batch_ns: u64,
    pub warm_up_ns: u64,
}

/// By their whole names.
#[derive(Clone, Copy, Debug)]
pub struct TimerFunctions {
    pub start: &'static str,
    pub finish: &'static str,
    pub resume: &'static str,
    pub pause: &'static str,
}

/// How a program that makes Callgrind's client requests is run.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, Hash, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Requests {
    /// False if the program starts instrumentation itself.
    pub instrument_at_start: bool,
    /// False if the program toggles collection on itself.
    pub collect_at_start: bool,
    /// Make one benchmark of each label that the program dumps.
    pub labels: bool,
}

impl Default for Requests {
    fn default() -> Self {
        Self { instrument_at_start: true, collect_at_start: true, labels: false }
    }
}

/// What samples self time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize, Hash)]
#[serde(rename_all = "snake_case")]
pub enum Sampler {
    #[default]
    #[serde(alias = "Perf", alias = "PERF")]
    Perf,
    /// For a program built with `-pg`.
    #[serde(alias = "Gprof", alias = "GPROF")]
    Gprof,
    /// Used beside the chosen one, wherever an interpreter runs.
    #[serde(skip)]
    Scripts,
}

/// How long to keep measuring while a result is unclear.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Effort {
    /// A smaller difference in time never fails.
    pub time_floor: Duration,
    /// `None` allows 40 pairs however long they take, and more for up to a minute.
    pub time_budget: Option<Duration>,
    pub count_budget: Duration,
}

/// The measures that make both sides look the same from inside. All are on by default.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, Serialize, Hash)]
#[serde(default, deny_unknown_fields)]
pub struct Conditions {
    /// Turn address-space randomisation off while counting.
    pub fixed_addresses: bool,
    /// Seed `getrandom`, `getentropy`, `/dev/urandom` and Python's hashes.
    pub seeded_random: bool,
    /// Shift the heap and the stack between draws, equally on both sides.
    pub varied_layout: bool,
    /// Let simulated threads take turns, in an order that repeats.
    pub fair_scheduling: bool,
    /// Simulate one cache geometry, whatever the host has.
    pub fixed_cache: bool,
    /// Make glibc pick the same `memcpy` and kin on every CPU while counting.
    pub pinned_dispatch: bool,
    /// Give common thread pools one worker while counting.
    pub pinned_thread_pools: bool,
    /// Give Node, Go and the JVM the settings that make them repeatable while counting.
    pub predictable_runtimes: bool,
    /// Time both runs of a pair on the same processor, if neither side starts a thread or a process.
    pub one_processor: bool,
}

impl Default for Conditions {
    fn default() -> Self {
        Self {
            fixed_addresses: true,
            seeded_random: true,
            varied_layout: true,
            fair_scheduling: true,
            fixed_cache: true,
            pinned_dispatch: true,
            pinned_thread_pools: true,
            predictable_runtimes: true,
            one_processor: true,
        }
    }
}

/// What Valgrind simulates.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, Serialize, Hash)]
#[serde(default, deny_unknown_fields)]
pub struct Simulation {
    /// Simulate the caches, which gives `cycles`.
    pub cache: bool,
    /// Simulate branch prediction, which gives `branch_misses`.
    pub branches: bool,
    /// The most threads that a process may have at once.
    pub max_threads: u32,
    /// Let Cachegrind, which is faster, clear the benchmarks that did not move.
    pub screen: bool,
}

impl Default for Simulation {
    fn default() -> Self {
        Self { cache: true, branches: false, max_threads: 500, screen: true }
    }
}
