//! The posting job of the two-workflow pattern, whose report a fork controls.

use serde_json::{Value, json};

use crate::fake_github::GitHub;
use crate::reports::{HEAD, OTHER, failing, passing, with};
use crate::support::Outcome;

fn after_run(edit: impl Fn(&mut Value)) -> GitHub {
    let mut github = GitHub::start();
    let head = github.state().pull["head"].clone();
    let mut run = json!({
        "event": "pull_request",
        "head_sha": HEAD,
        "head_branch": head["ref"],
        "head_repository": head["repo"],
        "pull_requests": [],
    });
    edit(&mut run);
    github.event("workflow_run", json!({ "workflow_run": run }));
    github.job.set("PERFGATE_INPUT_MODE", "report");
    github.job.set("PERFGATE_INPUT_COMMENT", "true");
    github
}

fn publish(github: &GitHub, artifact: Option<&str>) -> Outcome {
    github.job.run(&["action", "plan"]).exits(0);
    if let Some(text) = artifact {
        github.job.write("../temp/perfgate/default/downloads/report.json", text);
    }
    github.job.run(&["action", "publish"])
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn the_pull_request_comes_from_the_event_and_the_verdict_from_the_statuses() {
    let github = after_run(|_| {});
    let forged = with(with(failing(), "pull_request", json!(8)), "verdict", json!("pass"));
    publish(&github, Some(&forged.to_string())).exits(0);
    assert!(github.only_comment().contains("❌"));
    assert!(github.file("output").contains("verdict=fail\n"));
    assert!(github.file("output").contains("exit-code=0\n"));
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_report_about_another_commit_is_refused() {
    let github = after_run(|_| {});
    let forged = with(passing(), "head", json!({ "commit": OTHER }));
    publish(&github, Some(&forged.to_string())).exits(2).says(&["not about the commit"]);
    assert!(github.bodies().is_empty());
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_run_that_is_not_the_pull_requests_head_posts_nothing() {
    let changes = [
        ("/head_sha", json!(OTHER)),
        ("/head_branch", json!("another")),
        ("/head_repository/id", json!(1)),
        ("/head_repository", Value::Null),
        ("/event", json!("push")),
    ];
    for (field, value) in changes {
        let edit = |run: &mut Value| *run.pointer_mut(field).unwrap() = value.clone();
        let github = after_run(edit);
        let either = with(passing(), "proposed", json!(OTHER));
        publish(&github, Some(&either.to_string())).exits(0).says(&["Skipped"]);
        assert!(github.bodies().is_empty(), "{field}");
    }
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_missing_or_damaged_report_replaces_an_old_pass() {
    for artifact in [None, Some("{\"schema\": 1, \"verdict\": \"@all <b>\"}")] {
        let github = after_run(|_| {});
        publish(&github, Some(&passing().to_string())).exits(0);
        publish(&github, artifact).exits(0);
        assert!(github.only_comment().contains("❌ perfgate: could not judge"));
    }
}
