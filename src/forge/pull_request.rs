//! A pull request, as both the API and an event describe it.

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub head: Branch,
    pub base: Branch,
    #[serde(default)]
    labels: Option<Vec<Label>>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Branch {
    pub sha: String,
    #[serde(rename = "ref")]
    pub name: String,
    pub repo: Option<Identified>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Identified {
    pub id: u64,
}

#[derive(Clone, Debug, Deserialize)]
struct Label {
    name: String,
}

impl PullRequest {
    pub fn labels(&self) -> Vec<String> {
        self.labels.iter().flatten().map(|label| label.name.clone()).collect()
    }
}
