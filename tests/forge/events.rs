//! What the Action makes of each event, after a checkout of depth 1.

use serde_json::{Value, json};

use crate::fake_github::GitHub;
use crate::project::{check_out_shallow, project, slow_down, trial_merge};
use crate::server::Reply;

fn plan(github: &mut GitHub, event: &str, payload: Value) -> Value {
    github.event(event, payload);
    github.job.run(&["action", "plan"]).exits(0);
    serde_json::from_str(&github.job.read("../temp/perfgate/default/plan.json")).unwrap()
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn each_event_has_its_base() {
    let mut github = GitHub::start();
    let origin = project("", &["a"]);
    let (old, first, head) =
        (origin.sh("git rev-parse main"), origin.commit("one"), origin.commit("two"));
    let main = trial_merge(&origin);
    let mut pull = github.state().pull.clone();
    (pull["base"]["sha"], pull["head"]["sha"]) = (json!(old), json!(head));
    let group = json!({
        "base_sha": main,
        "base_ref": "refs/heads/main",
        "head_ref": format!("refs/heads/gh-readonly-queue/main/pr-7-{main}"),
    });
    let push = |branch: &str, before: &str| {
        let home = json!({ "default_branch": "main" });
        json!({ "ref": format!("refs/heads/{branch}"), "before": before, "repository": home })
    };
    github.state().pull["labels"][0]["name"] = "perfgate-accept: a".into();
    for (checked_out, event, payload, expected) in [
        ("trial", "pull_request", json!({ "pull_request": pull }), main.as_str()),
        ("topic", "pull_request", json!({ "pull_request": pull }), &old),
        ("trial", "merge_group", json!({ "merge_group": group }), &main),
        ("topic", "push", push("topic", &old), &old),
        ("topic", "push", push("topic", &"0".repeat(40)), "main"),
        ("main", "push", push("main", &"9".repeat(40)), &old),
        ("topic", "workflow_dispatch", json!({}), &first),
    ] {
        check_out_shallow(&origin, checked_out, &github.job);
        let plan = plan(&mut github, event, payload);
        assert_eq!(plan["baseline"], expected, "{event} on {checked_out}");
        assert_eq!(plan["acceptances"][0]["pattern"], "a", "{event} on {checked_out}");
    }

    // Without the server, the event's labels stand in.
    github.refuse("pulls/get", Reply::error(404, "Not Found"));
    pull["labels"][0]["name"] = "Perfgate-Accept".into();
    let plan = plan(&mut github, "pull_request", json!({ "pull_request": pull }));
    assert_eq!(plan["acceptances"][0]["pattern"], "*");
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_label_accepts_the_regression_that_it_names() {
    let mut github = GitHub::start();
    let origin = project("", &["a", "b"]);
    ["a", "b"].into_iter().for_each(|name| slow_down(&origin, name));
    github.state().pull["head"]["sha"] = origin.commit("slower").into();
    let (main, pull) = (trial_merge(&origin), github.state().pull.clone());
    github.state().pull["labels"][0]["name"] = "perfgate-accept:a".into();
    check_out_shallow(&origin, "trial", &github.job);
    github.job.set("PERFGATE_INPUT_COMMENT", "true");
    plan(&mut github, "pull_request", json!({ "pull_request": pull }));
    github.job.run(&["action", "measure"]).exits(0);
    github.job.run(&["action", "publish"]).exits(0).says(&["::error ", "::notice "]);
    let (comment, outputs) = (github.only_comment(), github.file("output"));
    assert!(comment.contains("by the label `perfgate-accept:a`"), "{comment}");
    assert!(comment.contains(&main[..7]), "{comment}");
    for output in ["verdict=fail", "benchmarks=2", "accepted=1", "regressed=1", "exit-code=1"] {
        assert!(outputs.lines().any(|line| line == output), "{outputs}");
    }

    github.job.set("PERFGATE_INPUT_REPORT_ONLY", "true");
    github.job.run(&["action", "publish"]).exits(0).says(&["::warning "]).omits("::error ");
    assert!(github.file("output").ends_with("exit-code=0\n"));
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_label_that_lands_raises_the_allowance_of_later_pull_requests() {
    let mut github = GitHub::start();
    let origin = project("anchor.ref = \"v*\"", &["a"]);
    let before = origin.sh("git checkout -q main && git tag v1 && git rev-parse main");
    slow_down(&origin, "a");
    origin.commit("slower");
    let landed = origin.commit("and a second commit");
    github.state().unlabelled.push(origin.commit("another pull request, in the same push"));
    github.state().pull["labels"][0]["name"] = "perfgate-accept:a".into();
    github.job.set("PERFGATE_INPUT_RECORD", "true");
    check_out_shallow(&origin, "main", &github.job);
    let home = json!({ "default_branch": "main" });
    plan(
        &mut github,
        "push",
        json!({ "ref": "refs/heads/main", "before": before, "repository": home }),
    );

    origin.sh("git checkout -qB topic");
    origin.edit("main.c", "150000", "152000");
    github.state().pull["labels"] = json!([]);
    github.state().pull["head"]["sha"] = origin.commit("a little more").into();
    let (_, pull) = (trial_merge(&origin), github.state().pull.clone());
    check_out_shallow(&origin, "trial", &github.job);
    plan(&mut github, "pull_request", json!({ "pull_request": pull }));
    github.job.run(&["action", "measure"]).exits(0);
    github.job.run(&["action", "publish"]).exits(0).says(&["PASSED", "was accepted", &landed[..7]]);
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn privileged_events_and_bad_inputs_are_refused_before_any_build() {
    let mut github = GitHub::start();
    for (input, value, words) in [
        ("MODE", "chek", "`mode`"),
        ("REPORT_ONLY", "yes", "`report-only`"),
        ("ARGS", "'open", "unclosed quote"),
        ("ARGS", "--frobnicate", "--frobnicate"),
        ("SHARD", "5/4", "1/4"),
        ("RETENTION_DAYS", "a week", "`retention-days`"),
    ] {
        github.job.set(&format!("PERFGATE_INPUT_{input}"), value);
        github.job.run(&["action", "plan"]).exits(2).says(&[words]);
        github.job.env.pop();
    }
    for event in ["pull_request_target", "workflow_run"] {
        github.event(event, json!({}));
        github.job.run(&["action", "plan"]).exits(2).says(&["does not build code"]);
    }
}
