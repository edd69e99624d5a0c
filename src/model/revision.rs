//! A commit, and what to call it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Revision {
    /// What it was called on the command line.
    pub name: Option<String>,
    pub commit: String,
}

impl Revision {
    pub fn short(&self) -> &str {
        short_commit(&self.commit)
    }

    /// "main@3f9c2ab", or just "3f9c2ab" where the name says no more.
    pub fn label(&self) -> String {
        match self.name.as_deref().filter(|name| !self.commit.starts_with(name)) {
            Some(name) if self.commit.is_empty() => name.to_owned(),
            Some(name) => format!("{name}@{}", self.short()),
            None => self.short().to_owned(),
        }
    }
}

pub fn short_commit(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}
