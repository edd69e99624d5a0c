//! How a target is told what to run, and how it answers.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Batch, CountedLengths, Marks, is_amount, is_unit};
use crate::sys::process::Process;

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

    fn ids(&self, list: Lister<'_>) -> Result<Ids>;

    /// One for each item, from what the run left in its folder.
    fn outcomes(&self, items: &[Item<'_>], folder: &Path) -> Vec<Outcome>;

    /// The figures that the routines of a timed run reported themselves.
    fn figures(&self, folder: &Path) -> Vec<Counter>;

    /// The file in a run's folder that grows as the run goes on, if there is one.
    fn journal(&self, _folder: &Path) -> Option<PathBuf> {
        None
    }

    /// One for each item that ran in a fork of its own.
    fn forks(&self, _folder: &Path) -> Vec<Option<Fork>> {
        Vec::new()
    }

    /// The label of the region that was counted for the item at `index`.
    fn label(&self, index: usize) -> String;
}

/// A figure of the item at `place`.
pub struct Counter {
    pub place: usize,
    pub unit: String,
    pub value: f64,
}

impl Counter {
    /// Nobody asked for it, so one that cannot be compared is left out. A limit on it then says so.
    pub fn is_sound(&self) -> bool {
        is_amount(self.value) && is_unit(&self.unit)
    }
}

/// By the journal's lengths.
#[derive(Clone)]
pub struct Fork {
    pub whole: RangeInclusive<u64>,
    /// The first stretch of its routine that was timed.
    pub routine: RangeInclusive<u64>,
}

/// A target's benchmarks.
#[derive(Default)]
pub struct Ids {
    pub runnable: Vec<String>,
    /// They declined to run.
    pub skipped: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct ProtocolFacts {
    /// The most benchmarks that one process runs. It runs them in turn.
    pub most_items: usize,
    /// It follows [`Order::Stay`].
    pub can_stay: bool,
    pub marks: Marks,
    /// For a runtime that needs more than the few iterations that suit plain machine code.
    pub counted: Option<CountedLengths>,
    /// It counts allocations natively, into this file of its run's folder, in DHAT's format.
    pub own_allocations: Option<&'static str>,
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

/// What a target is told to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    List,
    /// Find out how long an iteration takes.
    Pace,
    Count,
    /// One benchmark's, in a process of its own.
    CountAllocations,
    Time,
    /// Time batches on request, through a `Conversation`.
    Stay,
}

impl Order {
    pub fn is_simulated(self) -> bool {
        matches!(self, Self::Count | Self::CountAllocations)
    }
}

/// One benchmark that a process is to run.
#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    pub id: &'a str,
    pub iterations: u64,
    /// The iterations that a JIT gets before a count.
    pub warm_up: u64,
    pub timeout: std::time::Duration,
}
