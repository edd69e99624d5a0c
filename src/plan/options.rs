//! What is asked for.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Acceptance, Project};
use crate::config::Config;
use crate::model::{Benchmark, Limits, Policy, Shard};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Definitions {
    /// Head's config decides everything.
    #[default]
    Head,
    /// What base defines runs as base defines it, so a change can add to its gate but not weaken it.
    Base,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub baseline: String,
    /// What to call base, where `baseline` is a bare commit.
    pub baseline_name: Option<String>,
    /// A commit to take as head, in place of the working tree.
    pub head: Option<String>,
    /// There is no base: head is measured by itself.
    pub head_only: bool,
    /// Where to keep raw profiles.
    pub profiles: Option<PathBuf>,
    pub config: Option<PathBuf>,
    pub filters: Vec<String>,
    /// Replaces the config's `build`, on both sides.
    pub build: Option<String>,
    /// Replaces the config's benchmarks.
    pub program: Vec<String>,
    pub limits: Limits,
    pub policy: Policy,
    pub definitions: Option<Definitions>,
    /// For a comparison that is part of a longer run.
    pub terms: Option<Arc<Terms>>,
    pub acceptances: Vec<Acceptance>,
    /// A regression counts, whatever a trailer or an override says.
    pub accepts_nothing: bool,
    pub shard: Option<Shard>,
    pub prebuilt: Option<PathBuf>,
    /// Where reports will be written.
    pub outputs: Vec<PathBuf>,
    pub jobs: Option<usize>,
    /// Replaces the config's `deadline`.
    pub deadline: Option<Duration>,
    pub without_cache: bool,
    /// Replace the cache's builds, and do not use them.
    pub builds_afresh: bool,
    /// Do not trace the builds.
    pub builds_unwatched: bool,
    /// Measure even what is provably the same.
    pub measure_all: bool,
    /// Build both sides with this other layout of their code.
    pub layout: Option<u32>,
}

impl Options {
    pub fn holds_to_base(&self) -> bool {
        self.definitions == Some(Definitions::Base)
    }

    /// Our own files, which are no part of the change even when they lie in the working tree.
    pub fn own_paths(&self) -> Vec<PathBuf> {
        self.outputs.iter().chain(&self.prebuilt).chain(&self.profiles).cloned().collect()
    }

    /// For a further run within this one, which has its own sides and writes nothing.
    pub fn nested(&self) -> Self {
        Self {
            policy: Policy::default(),
            definitions: None,
            acceptances: Vec::new(),
            prebuilt: None,
            profiles: None,
            outputs: self.own_paths(),
            ..self.clone()
        }
    }
}

/// What a run settled on. Its further comparisons keep to that, whatever their configs say.
#[derive(Debug)]
pub struct Terms {
    pub project: Project,
    pub rules: Config,
    /// Only these are run, with the further comparison's limits unless it only tries a layout.
    pub benchmarks: Vec<Benchmark>,
}
