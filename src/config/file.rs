//! The shape of the file. The comments here become the JSON Schema's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::entry::BenchEntry;
use super::figures::Figures;
use super::suite::Suite;
use super::values::{Command, Name, RelativePath, Span, Thresholds};
use crate::model::{Conditions, Simulation};

/// perfgate.toml. Paths are relative to the file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Builds one side.
    pub build: Option<Command>,
    /// For one build, or for `prepare`. Default: one hour.
    pub build_timeout: Option<Span>,
    /// Build a Python package's compiled extensions for each side. Default: true.
    pub build_extensions: Option<bool>,
    /// Runs once, on head, before the builds. Both sides get the files that it makes.
    pub prepare: Option<Command>,
    /// Ignored files and folders that both sides need. Each side gets a copy.
    pub link: Vec<RelativePath>,
    /// Files, folders and globs that base takes from head, so that both run the same benchmark.
    pub bench_files: Vec<RelativePath>,
    /// Files, folders and globs whose edited code some benchmark must be seen to run.
    pub must_cover: Vec<RelativePath>,
    /// Whose compiler builds base.
    pub toolchain: Toolchain,
    /// What it means when base does not build or run.
    pub broken_base: BrokenBase,
    /// Let a `Perfgate-Accept: BENCH reason` commit trailer accept a regression.
    pub accept_trailers: bool,
    /// Measure a benchmark even if all that it uses is the same on both sides.
    pub measure_all: bool,
    /// Also gate the total change since an earlier commit.
    pub anchor: Option<super::Anchor>,
    /// Variables for every benchmark.
    pub env: BTreeMap<String, String>,
    /// The caller's variables that every benchmark may see.
    pub pass_env: Vec<String>,
    /// For one run, simulated or not. Default: scaled from a native run.
    pub timeout: Option<Span>,
    /// A smaller difference in time never fails. Default: 2ms.
    pub time_floor: Option<Span>,
    /// The most time to spend on timing one benchmark.
    pub time_budget: Option<Span>,
    /// When to stop drawing counts for one noisy benchmark. Default: 5m.
    pub count_budget: Option<Span>,
    /// For the whole run. What is left unmeasured then is reported, and the run exits 2.
    pub deadline: Option<Span>,
    pub thresholds: Thresholds,
    pub conditions: Conditions,
    pub simulation: Simulation,
    pub bench: Vec<BenchEntry>,
    pub suite: Vec<Suite>,
    #[serde(rename = "override")]
    pub overrides: Vec<Override>,
}

/// Settings for the benchmarks that a glob matches. Later ones outrank earlier ones.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Override {
    /// A name or a glob.
    pub name: Name,
    #[serde(default)]
    pub thresholds: Thresholds,
    /// Limits on the figures that they report themselves, by unit.
    #[serde(default)]
    pub figures: Figures,
    pub timeout: Option<Span>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Show a regression, but do not fail for it.
    pub report_only: Option<bool>,
    /// Do not run it.
    pub skip: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Toolchain {
    /// Each side uses its own build command and toolchain files.
    #[default]
    #[serde(alias = "Own", alias = "OWN")]
    Own,
    /// Both sides use head's.
    #[serde(alias = "Head", alias = "HEAD")]
    Head,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BrokenBase {
    /// Nothing can be compared, so the run exits 2.
    #[default]
    #[serde(alias = "Error", alias = "ERROR")]
    Error,
    /// The run warns, so that the fix can merge. Head must still build and run.
    #[serde(alias = "Warn", alias = "WARN")]
    Warn,
}
