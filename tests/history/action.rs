//! The Action's steps, run one by one in shallow clones. `tests/forge` runs the whole workflow.

use serde_json::{Value, json};

use crate::project::{project, publish, shallow_clone, touch};
use crate::support::Repo;

/// Runs the steps that could write history, and gives what they printed.
fn run_job(url: &str, event: &str, payload: Value, record: &str) -> (Repo, String) {
    let mut job = shallow_clone(url, "main");
    job.write("../event.json", &payload.to_string());
    job.set("GITHUB_EVENT_PATH", job.outside("event.json"));
    job.set("GITHUB_OUTPUT", job.outside("output"));
    job.set("RUNNER_TEMP", job.outside("temp"));
    job.set("GITHUB_EVENT_NAME", event);
    job.set("GITHUB_ACTIONS", "true");
    // Without a token, no server is asked for labels.
    ["PERFGATE_TOKEN", "GH_TOKEN"].into_iter().for_each(|name| job.set(name, ""));
    job.set("PERFGATE_INPUT_RECORD", record);
    job.set("PERFGATE_INPUT_HISTORY_PAGE", "true");
    let log =
        ["plan", "record", "push"].map(|step| job.run(&["action", step]).exits(0).stdout.clone());
    (job, log.concat())
}

#[test]
fn only_a_push_to_the_default_branch_writes_history() {
    let repo = project("");
    let (before, head) = (repo.sh("git rev-parse HEAD"), touch(&repo, "change"));
    let url = publish(&repo);
    let stored = || repo.sh("git ls-remote origin 'refs/perfgate/*' | cut -f2");
    let push = |name: &str| json!({ "ref": name, "before": before, "repository": { "default_branch": "main" } });
    let mut pull = push("refs/heads/main");
    pull["pull_request"] = json!({
        "number": 1,
        "base": { "sha": before, "ref": "main" },
        "head": { "sha": head, "ref": "main" },
        "labels": [{ "name": "perfgate-accept" }],
    });
    for (event, payload, record) in [
        ("pull_request", pull, "true"),
        ("push", push("refs/heads/topic"), "true"),
        ("push", push("refs/tags/main"), "true"),
        ("push", push("refs/heads/main"), "false"),
    ] {
        let (job, _) = run_job(&url, event, payload, record);
        assert!(job.read("../output").contains("records=false") && stored().is_empty(), "{event}");
    }

    repo.write("../origin.git/hooks/pre-receive", "#!/bin/sh\nexit 1\n");
    let (_, log) = run_job(&url, "push", push("refs/heads/main"), "true");
    assert!(log.starts_with("::warning ") && log.contains("contents: write"), "{log}");
    repo.sh("rm ../origin.git/hooks/pre-receive");
    let (job, log) = run_job(&url, "push", push("refs/heads/main"), "true");
    assert_eq!((&*log, &*stored()), ("", "refs/perfgate/history/default"));
    assert!(job.read("../output").contains("history-page=/"));
    assert!(job.read("../temp/perfgate/default/history/index.html").contains(&head));
}
