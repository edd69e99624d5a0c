//! The workflow that runs the Action on a project.

use super::{Starter, Step};
use crate::model::text::string_literal;

/// As it is where YAML would read it as this very text, and otherwise quoted.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " -_./@;&".contains(c))
        && !["true", "false", "null"].contains(&text.to_lowercase().as_str())
        && !text.ends_with(' ');
    if is_plain { text.into() } else { string_literal(text) }
}

impl Starter {
    /// `folder` is the project's, from the repository's root.
    pub fn workflow(
        &self,
        action: &str,
        main_branch: &str,
        folder: &str,
        has_submodules: bool,
    ) -> String {
        let uses = |action: &str, inputs: Vec<(&str, String)>| {
            let with = if inputs.is_empty() { "" } else { "        with:\n" };
            let lines = inputs.iter().map(|(name, value)| format!("          {name}: {value}\n"));
            format!("      - uses: {}\n{with}{}", scalar(action), String::from_iter(lines))
        };
        let inside = (!folder.is_empty()).then(|| ("working-directory", scalar(folder)));
        let set_up = self.set_up.iter().map(|step| match step {
            Step::Uses(action, inputs) => {
                uses(action, inputs.iter().map(|(name, value)| (*name, scalar(value))).collect())
            }
            Step::Run(command) => {
                let place = inside.as_ref().map(|(key, value)| format!("        {key}: {value}\n"));
                format!("      - run: {}\n{}", scalar(command), place.unwrap_or_default())
            }
        });
        let submodules = has_submodules.then(|| ("submodules", "recursive".into()));
        let steps: String = [uses("actions/checkout@v7", Vec::from_iter(submodules))]
            .into_iter()
            .chain(set_up)
            .chain([uses(action, Vec::from_iter(inside.clone()))])
            .collect();
        let branch = scalar(main_branch);
        format!(
            "# Measures every pull request, comments where the token allows it, and records the history of main.
name: perfgate

on:
  pull_request:
    # A label can accept a regression, so a change of labels runs the gate again.
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:
  push:
    branches: [{branch}]

permissions:
  contents: read
  pull-requests: write

concurrency:
  # A label's run cancels no other: one that is cancelled on the same commit can block the merge.
  group: perfgate-${{{{ github.event.label && github.run_id || github.event.pull_request.number || github.sha }}}}
  cancel-in-progress: true

jobs:
  # Apart, so that no pull request's job can write to the repository.
  record:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: read
    steps:
{steps}
  perfgate:
    if: github.event_name != 'push'
    runs-on: ubuntu-latest
    steps:
{steps}"
        )
    }
}
