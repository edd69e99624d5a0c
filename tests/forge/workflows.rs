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

/// Each action from another repository, and its version.
pub fn used_by(workflow: &str) -> impl Iterator<Item = (&str, &str)> {
    let used = workflow.lines().filter_map(|line| line.split_once("uses: ")?.1.split(' ').next());
    used.filter_map(|action| action.split_once('@'))
}

fn texts(folder: &str) -> impl Iterator<Item = String> {
    let files = project_root().join(folder).read_dir().unwrap();
    files.map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap())
}

#[test]
fn every_action_that_ours_uses_is_pinned_by_commit() {
    for text in texts(".github/workflows").chain([include_str!("../../action.yml").into()]) {
        let is_commit = |id: &str| id.len() == 40 && id.bytes().all(|it| it.is_ascii_hexdigit());
        let loose: Vec<_> = used_by(&text).filter(|(_, version)| !is_commit(version)).collect();
        assert_eq!(loose, []);
    }
}

#[test]
fn whatever_gates_a_pull_request_also_answers_the_merge_queue() {
    for text in texts(".github/workflows").chain(texts("examples/workflows")) {
        assert_eq!(text.contains("\n  pull_request:"), text.contains("\n  merge_group:"), "{text}");
    }
}

#[test]
fn a_run_for_a_label_shares_its_group_with_no_other() {
    let all = texts(".github/workflows").chain(texts("examples/workflows"));
    for text in all.filter(|it| it.contains("labeled")) {
        assert!(text.contains("-${{ github.event.label && github.run_id || "), "{text}");
    }
}
