//! Benchmarks that were written for another harness: finding them, and running one at a time.

mod cargo;
pub mod driver;
mod google;
mod pytest;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::Suite;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Batch, HarnessFacts, Marks, Side, Sides};
use crate::sys::process::Process;

/// The first is the default.
pub const ALL: &[&dyn Harness] = &[&cargo::Cargo, &google::Google, &pytest::Pytest];

pub fn of(suite: &Suite) -> &'static dyn Harness {
    ALL.iter().copied().find(|each| each.facts() == suite.harness.0).unwrap_or(ALL[0])
}

pub trait Harness: Sync {
    fn facts(&self) -> HarnessFacts;

    /// Finds and builds one side's targets, after the suite's own `build`.
    fn targets(&self, build: &Build<'_>) -> Result<Vec<Target>>;

    /// Writes what its runs need to a folder that is on every benchmark's `PYTHONPATH`.
    fn install(&self, _modules: &Path) -> Result<()> {
        Ok(())
    }

    /// How its targets are told what to run. By default they call perfgate's driver.
    fn protocol(&self) -> &'static dyn Protocol {
        &driver::Driver
    }
}

#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub suite: &'a Suite,
    /// Makes a process in the suite's folder, with the build's environment and timeout.
    pub process: &'a dyn Fn(&str) -> Process,
    /// A folder that lasts between runs.
    pub home: &'a Path,
    /// Whether the filters may select a benchmark of the target with this name.
    pub is_wanted: &'a dyn Fn(&str) -> bool,
    /// The suite was written for this side, so a name in it that matches nothing is a mistake.
    pub is_own_suite: bool,
}

/// Runs a target with [`Order::List`], and gives the run's folder and standard output.
pub type Lister<'a> = &'a dyn Fn(&[Item<'_>]) -> Result<(PathBuf, Vec<u8>)>;

pub trait Protocol: Sync {
    fn facts(&self) -> ProtocolFacts;

    /// `folder` is the run's own, and `library` holds the driver.
    fn instruct(
        &self,
        process: &mut Process,
        order: Order,
        items: &[Item<'_>],
        folder: &Path,
        library: &Path,
    ) -> Result<()>;

    fn ids(&self, list: Lister<'_>) -> Result<Vec<String>>;

    /// One for each item, from what the run left in its folder.
    fn outcomes(&self, items: &[Item<'_>], folder: &Path) -> Vec<Outcome>;

    /// The label of the region that was counted for the item at `index`.
    fn label(&self, index: usize) -> String;
}

#[derive(Clone, Copy)]
pub struct ProtocolFacts {
    /// The most benchmarks that one process runs. With more than one, it forks for each in turn.
    pub most_items: usize,
    /// It follows [`Order::Stay`].
    pub can_stay: bool,
    pub marks: Marks,
    /// The name that a process takes for its timed batch, if it takes one.
    pub timed_name: Option<&'static str>,
    /// What it means when no region was counted, and the remedy.
    pub if_uncounted: (&'static str, &'static str),
}

pub enum Outcome {
    NotReached,
    /// The whole process ended while it ran.
    Unfinished,
    Failed(Diagnostic),
    Done(Batch),
}

/// A program that holds benchmarks, as one side built it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// Starts the name of each of its benchmarks.
    pub name: String,
    /// With its whole path, for when another target has the same name.
    #[serde(default)]
    pub long_name: Option<String>,
    /// Its place among the suites.
    pub suite: usize,
    pub command: Vec<String>,
    /// Relative to the project's folder, or absolute.
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    /// The command with which a person would run it.
    pub by_hand: String,
    /// Why it cannot be driven.
    pub obstacle: Option<Diagnostic>,
}

/// Gives long names to targets that share a name. That holds on both sides, so that a target is
/// still compared when the change adds or removes its namesake.
pub fn tell_apart(targets: &mut Sides<Vec<Target>>) {
    let mut shared = BTreeSet::new();
    for side in Side::BOTH {
        let mut seen = BTreeSet::new();
        let names = targets[side].iter().map(|target| &target.name);
        shared.extend(names.filter(|name| !seen.insert(*name)).cloned());
    }
    for target in targets.base.iter_mut().chain(&mut targets.head) {
        if let Some(long) = target.long_name.clone().filter(|_| shared.contains(&target.name)) {
            target.name = long;
        }
    }
}

/// What a target is told to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    List,
    /// Find out how long an iteration takes.
    Pace,
    Count,
    Time,
    /// Time batches on request, through a [`driver::Conversation`].
    Stay,
}

/// One benchmark that a process is to run.
#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    pub id: &'a str,
    pub iterations: u64,
    pub timeout: std::time::Duration,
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
