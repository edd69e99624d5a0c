//! The GitHub Actions event that started this job.

use serde::Deserialize;

use super::PullRequest;
use crate::diagnostic::{Context, Result};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Event {
    #[serde(skip)]
    pub name: String,
    pub pull_request: Option<PullRequest>,
    pub merge_group: Option<MergeGroup>,
    pub workflow_run: Option<WorkflowRun>,
    pub before: Option<String>,
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub repository: Option<Home>,
}

#[derive(Debug, Deserialize)]
pub struct Home {
    pub default_branch: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct MergeGroup {
    pub base_sha: String,
    pub base_ref: String,
    pub head_ref: String,
}

impl MergeGroup {
    /// The queue's branch ends in `pr-NUMBER-COMMIT`.
    pub fn pull_request(&self) -> Option<u64> {
        self.head_ref.rsplit_once("/pr-")?.1.split('-').next()?.parse().ok()
    }
}

#[derive(Debug, Deserialize)]
pub struct WorkflowRun {
    pub event: String,
    pub head_sha: String,
    pub head_branch: Option<String>,
    pub head_repository: Option<Source>,
}

#[derive(Debug, Deserialize)]
pub struct Source {
    pub id: u64,
    pub owner: Owner,
}

#[derive(Debug, Deserialize)]
pub struct Owner {
    pub login: String,
}

/// A variable that is set to something. Workflows set the ones that they lack to nothing.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Event {
    pub fn is_push_to_default_branch(&self) -> bool {
        let pushed = self.reference.as_deref().and_then(|name| name.strip_prefix("refs/heads/"));
        let default = self.repository.as_ref().and_then(|home| home.default_branch.as_deref());
        self.name == "push" && pushed.is_some() && pushed == default
    }

    /// Empty outside GitHub Actions.
    pub fn current() -> Result<Self> {
        let Some(path) = variable("GITHUB_EVENT_PATH") else { return Ok(Self::default()) };
        let json = std::fs::read(&path).cannot("read", path.as_ref())?;
        let event: Self =
            serde_json::from_slice(&json).context("cannot read the workflow's event")?;
        Ok(Self { name: variable("GITHUB_EVENT_NAME").unwrap_or_default(), ..event })
    }
}
