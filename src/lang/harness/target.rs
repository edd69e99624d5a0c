//! A program that holds benchmarks, as one side built it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::diagnostic::Diagnostic;
use crate::model::{Side, Sides};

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
    /// Variables for both sides, by which the other does without what this one lacks.
    #[serde(default)]
    pub env_of_both: BTreeMap<String, String>,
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
        if shared.contains(&target.name) {
            target.name = target.long_name.as_ref().unwrap_or(&target.name).clone();
        }
    }
}

/// Gives every target the variables that any of them asks for on either side.
pub fn put_on_equal_terms(targets: &mut Sides<Vec<Target>>) {
    let all = targets.base.iter().chain(&targets.head);
    let asked: BTreeMap<String, String> = all.flat_map(|it| it.env_of_both.clone()).collect();
    for target in targets.base.iter_mut().chain(&mut targets.head) {
        target.env.extend(asked.clone());
    }
}

impl Target {
    /// For a side that was built in another folder.
    pub fn moved(&self, from: &str, to: &str) -> Self {
        let moved = |text: &String| text.replace(from, to);
        Self {
            command: self.command.iter().map(moved).collect(),
            cwd: self.cwd.to_string_lossy().replace(from, to).into(),
            env: self.env.iter().map(|(name, value)| (name.clone(), moved(value))).collect(),
            ..self.clone()
        }
    }

    /// The full name of one of its benchmarks.
    pub fn name_of(&self, id: &str) -> String {
        format!("{}/{}", self.name, id.replacen(".py::", ".py/", 1))
    }
}
