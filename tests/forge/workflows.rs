//! The workflows that the project runs and ships.

use std::process::Command;

use crate::support::project_root;

#[test]
#[ignore = "needs actionlint"]
fn actionlint_passes_every_workflow() {
    let actionlint = crate::tool("forge/bin/actionlint");
    let folders = [".github/workflows", "examples/workflows"].map(|name| project_root().join(name));
    let files = folders.iter().flat_map(|folder| folder.read_dir().unwrap());
    let files = files.map(|entry| entry.unwrap().path());
    let output = Command::new(actionlint).args(files).current_dir(project_root()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn inputs_reach_scripts_only_through_the_environment() {
    let action = std::fs::read_to_string(project_root().join("action.yml")).unwrap();
    let scripts = action.lines().filter_map(|line| line.trim_start().strip_prefix("run: "));
    let scripts: Vec<&str> = scripts.collect();
    // A script of several lines would go unread here.
    let is_safe = |script: &&str| !script.contains("${{") && !script.starts_with(['|', '>']);
    assert!(!scripts.is_empty() && scripts.iter().all(is_safe), "{scripts:#?}");
}
