//! `[[bench]]`. The comments here become the JSON Schema's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::figures::Figures;
use super::values::{Budget, Command, Name, RelativePath, Span, Thresholds};
use crate::model::{Requests, Results, ResultsFormat, Sampler};

/// One benchmark.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BenchEntry {
    pub name: Name,
    /// An array is run directly, a string by the shell.
    pub command: Command,
    /// Count only inside the functions that this glob matches.
    pub function: Option<Name>,
    /// For a program that makes Callgrind's client requests.
    pub requests: Option<Requests>,
    /// The command reports its own figures in this format, and each is a benchmark.
    pub results: Option<ResultsFormat>,
    /// The file to which it writes them. Default: its standard output.
    pub results_file: Option<RelativePath>,
    /// Limits on those figures, by unit.
    #[serde(default)]
    pub figures: Figures,
    /// One benchmark for each combination of these values, which stand for `{key}`.
    #[serde(default)]
    pub matrix: Matrix,
    /// Runs after the build. One benchmark for each line that it prints, which stands for `{item}`.
    pub list: Option<Command>,
    /// Its name on base, so that it is still compared.
    pub renamed_from: Option<Name>,
    /// The folder to run in.
    pub cwd: Option<RelativePath>,
    /// A file to give as standard input.
    pub stdin: Option<RelativePath>,
    /// Runs before every run, and is not measured.
    pub setup: Option<Command>,
    /// The exit code of a good run. Default: 0.
    pub exit_code: Option<u8>,
    /// It is an error unless both sides print the same standard output.
    pub same_output: Option<bool>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub pass_env: Vec<String>,
    pub timeout: Option<Span>,
    pub time_floor: Option<Span>,
    pub time_budget: Option<Span>,
    pub count_budget: Option<Span>,
    #[serde(default)]
    pub thresholds: Thresholds,
    /// The largest share of self time for the functions that each glob matches.
    #[serde(default)]
    pub budgets: BTreeMap<String, Budget>,
    #[serde(default)]
    pub sampler: Sampler,
}

impl BenchEntry {
    /// Its benchmarks are known only once a side is built.
    pub fn is_listed_late(&self) -> bool {
        self.list.is_some()
            || self.results.is_some()
            || self.requests.is_some_and(|requests| requests.labels)
    }

    pub fn results(&self) -> Option<Results> {
        Some(Results { format: self.results?, file: self.results_file.clone().map(|it| it.0) })
    }

    /// An entry with nothing but defaults.
    pub fn plain(name: String, command: Command) -> Self {
        Self {
            name: Name(name),
            command,
            function: None,
            requests: None,
            results: None,
            results_file: None,
            figures: Figures::default(),
            matrix: Matrix::default(),
            list: None,
            renamed_from: None,
            cwd: None,
            stdin: None,
            setup: None,
            exit_code: None,
            same_output: None,
            env: BTreeMap::new(),
            pass_env: Vec::new(),
            timeout: None,
            time_floor: None,
            time_budget: None,
            count_budget: None,
            thresholds: Thresholds::default(),
            budgets: BTreeMap::new(),
            sampler: Sampler::default(),
        }
    }
}

pub type Matrix = BTreeMap<String, Vec<Value>>;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a matrix holds lists of strings, numbers or booleans")]
pub enum Value {
    Text(String),
    Whole(i64),
    Fraction(f64),
    Switch(bool),
}

impl Value {
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Whole(number) => number.to_string(),
            Self::Fraction(number) => number.to_string(),
            Self::Switch(switch) => switch.to_string(),
        }
    }
}
