//! What the planning step leaves for the later ones.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Context, Result};
use crate::plan::Acceptance;

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub baseline: String,
    pub baseline_name: Option<String>,
    pub acceptances: Vec<Acceptance>,
    /// Whether this run may write history.
    #[serde(default)]
    pub records: bool,
}

impl Plan {
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join("plan.json");
        serde_json::from_slice(&std::fs::read(&path).cannot("read", &path)?).cannot("read", &path)
    }
}
