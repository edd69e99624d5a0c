//! What is asked for.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Acceptance;
use crate::model::{Limits, Policy, Shard, Sides};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Definitions {
    /// Head's config decides everything.
    #[default]
    Head,
    /// What base defines runs as base defines it, so a change can add to its gate but not weaken it.
    Base,
}

/// Which versions a run is about.
#[derive(Clone, Debug)]
pub enum Target {
    /// The working tree against its merge base with `baseline`, which `name` names if it is a bare commit.
    Change { baseline: String, name: Option<String> },
    /// Two commits of the history. No trailer, override or anchor applies to them.
    Commits(Sides<String>),
    /// One commit by itself, or else the working tree.
    Alone(Option<String>),
}

/// What the flags say.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub config: Option<PathBuf>,
    /// Replaces the config's `build`, on both sides.
    pub build: Option<String>,
    /// Replaces the config's benchmarks.
    pub program: Vec<String>,
    pub filters: Vec<String>,
    pub shard: Option<Shard>,
    pub limits: Limits,
    pub policy: Policy,
    pub definitions: Option<Definitions>,
    pub acceptances: Vec<Acceptance>,
    pub prebuilt: Option<PathBuf>,
    /// Where to keep raw profiles.
    pub profiles: Option<PathBuf>,
    /// Where reports will be written.
    pub outputs: Vec<PathBuf>,
    pub jobs: Option<usize>,
    /// Replaces the config's `deadline`.
    pub deadline: Option<Duration>,
    pub without_cache: bool,
    /// Measure even what is provably the same.
    pub measure_all: bool,
}

impl Options {
    pub fn holds_to_base(&self) -> bool {
        self.definitions == Some(Definitions::Base)
    }

    /// Our own files, which are no part of the change even when they lie in the working tree.
    pub fn own_paths(&self) -> Vec<PathBuf> {
        self.outputs.iter().chain(&self.prebuilt).chain(&self.profiles).cloned().collect()
    }
}
