//! Benchmarks that were written for another harness: finding them, and running one at a time.

pub mod cargo;
pub mod driver;
pub mod google;
pub mod pytest;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::diagnostic::Diagnostic;

/// A program that holds benchmarks, as one side built it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// Starts the name of each of its benchmarks.
    pub name: String,
    /// Its place among the suites.
    pub suite: usize,
    pub protocol: Protocol,
    pub command: Vec<String>,
    /// Relative to the project's folder, or absolute.
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    /// The command with which a person would run it.
    pub by_hand: String,
    /// Why it cannot be driven.
    pub trouble: Option<Diagnostic>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Protocol {
    /// It calls perfgate's driver.
    #[default]
    Driver,
    /// It takes Google Benchmark's flags.
    Google,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    List,
    /// Find out how long an iteration takes.
    Pace,
    Count,
    Time,
}

/// One benchmark that a process is to run.
#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    pub id: &'a str,
    pub iterations: u64,
    pub timeout: std::time::Duration,
}

/// The iterations that were measured together.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub iterations: u64,
    /// Inside the measured routine.
    pub nanoseconds: f64,
    /// With the set-up that each iteration has.
    pub whole_nanoseconds: f64,
}

impl Batch {
    pub fn per_iteration(&self) -> f64 {
        self.nanoseconds / self.iterations as f64
    }
}

impl Target {
    /// For a side that was built in another folder.
    pub fn moved(&self, from: &str, to: &str) -> Self {
        Self {
            command: self.command.iter().map(|word| word.replace(from, to)).collect(),
            cwd: self.cwd.to_string_lossy().replace(from, to).into(),
            env: self
                .env
                .iter()
                .map(|(name, value)| (name.clone(), value.replace(from, to)))
                .collect(),
            ..self.clone()
        }
    }

    /// The full name of one of its benchmarks.
    pub fn name_of(&self, id: &str) -> String {
        format!("{}/{}", self.name, id.replacen(".py::", ".py/", 1))
    }
}
