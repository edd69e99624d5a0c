//! Figures that a benchmark reports itself. Each unit is a metric.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Metric, Scope, Unit, native};

/// Starts a figure's key, so that no unit is taken for one of perfgate's own metrics.
const PREFIX: &str = "figure:";
pub const LONGEST_UNIT: usize = 100;

/// How a command writes its figures.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResultsFormat {
    /// Go's benchmark format.
    #[serde(alias = "Benchfmt", alias = "BENCHFMT")]
    Benchfmt,
    /// Catch2's XML reporter.
    #[serde(alias = "Catch2", alias = "CATCH2")]
    Catch2,
    /// JMH's JSON.
    #[serde(alias = "Jmh", alias = "JMH")]
    Jmh,
}

/// Where a command leaves its figures.
#[derive(Clone, Debug, PartialEq, Hash, Serialize)]
pub struct Results {
    pub format: ResultsFormat,
    /// Relative to the project's folder. Without one they are on standard output.
    pub file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Better {
    #[default]
    #[serde(alias = "Lower", alias = "LOWER")]
    Lower,
    #[serde(alias = "Higher", alias = "HIGHER")]
    Higher,
}

impl Better {
    /// What a `change` costs: it is positive for the worse.
    pub fn loss(self, change: f64) -> f64 {
        if self == Self::Higher { -change } else { change }
    }
}

/// How a figure is to be judged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FigureKind {
    pub better: Better,
    /// It is said to be the same in every run.
    pub exact: bool,
}

impl FigureKind {
    /// Where nothing says otherwise.
    pub fn of_unit(unit: &str) -> Self {
        let is_rate = unit.ends_with("/s") || unit.ends_with("_per_second");
        Self { better: if is_rate { Better::Higher } else { Better::Lower }, exact: false }
    }
}

/// One figure of one run.
#[derive(Clone, Debug, PartialEq)]
pub struct Reported {
    pub name: String,
    pub unit: String,
    pub value: f64,
    pub kind: FigureKind,
}

/// A change cannot be a share of anything else.
pub fn is_amount(value: f64) -> bool {
    value.is_finite() && value >= 0.0
}

pub fn is_unit(text: &str) -> bool {
    (1..=LONGEST_UNIT).contains(&text.len()) && !text.contains(char::is_control)
}

impl Metric {
    pub fn figure(unit: &str) -> Self {
        // Metrics are copied everywhere, so each key is kept once, for as long as the program runs.
        static KEYS: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
        let (mut keys, key) =
            (KEYS.lock().unwrap_or_else(PoisonError::into_inner), format!("{PREFIX}{unit}"));
        let key = keys.get(&*key).copied().unwrap_or_else(|| key.leak());
        keys.insert(key);
        let shown_as = match unit {
            "ns" | "ns/op" => Unit::Nanoseconds,
            "B" | "B/op" | "bytes" => Unit::Bytes,
            _ => Unit::Count,
        };
        Self { scope: Scope::Reported, ..native(key, &key[PREFIX.len()..], shown_as) }
    }

    /// `None` unless `key` is a figure's.
    pub fn figure_of_key(key: &str) -> Option<Self> {
        key.strip_prefix(PREFIX).filter(|unit| is_unit(unit)).map(Self::figure)
    }

    pub fn is_figure(self) -> bool {
        self.scope == Scope::Reported
    }
}
