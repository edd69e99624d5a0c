//! `action.yml` and the example workflows under `act`, posting to a real Gitea.

use serde_json::json;

use crate::runner::{Runner, WRITE, example};
use crate::support::{Repo, binary, project_root};

#[test]
#[ignore = "needs act and Gitea"]
fn a_regression_fails_with_one_comment_and_its_fix_edits_that_to_a_pass() {
    let runner = Runner::start();
    let token = runner.gitea.token(&WRITE);
    let workflow = format!(
        "{}        id: gate
        with:
          binary: {}
      - if: always()
        run: echo \"told ${{{{ steps.gate.outputs.verdict }}}} ${{{{ steps.gate.outputs.regressed }}}}\"
",
        example("perfgate.yml"),
        binary().display()
    );
    runner.repo.slow_down();
    let event = runner.push("owner", Some("topic"));
    let failed = runner.run(&workflow, "pull_request", &event, &token);
    failed.exits(1).says(&["told fail 1", "::error file=main.c", "kept for 14 days"]);
    let id = runner.only_comment("❌ perfgate: `work` runs");
    runner.only_comment(&format!("{}/owner/app/src/commit/", runner.gitea.url));
    let uploaded = runner.repo.sh("ls ../artifacts/perfgate.default.all");
    assert_eq!(uploaded, "junit.xml\nprofiles\nreport.html\nreport.json\nreport.md");

    runner.repo.edit("main.c", "150000", "100001");
    let event = runner.push("owner", None);
    runner.run(&workflow, "pull_request", &event, &token).exits(0).says(&[
        "told pass 0",
        "restored perfgate-store.",
        "of base from the cache",
    ]);
    assert_eq!(runner.only_comment("✅ **perfgate:** no regression"), id);

    // A token that cannot tell who it is would otherwise add a comment on every run.
    let mut repo = Repo::empty();
    repo.set("PERFGATE_TOKEN", runner.gitea.token(&WRITE[1..]));
    repo.set("NO_PROXY", "127.0.0.1");
    let report = runner.repo.outside("artifacts/perfgate.default.all/report.json");
    let api = format!("--api-url={}/api/v1", runner.gitea.url);
    let words = ["comment", report.to_str().unwrap(), &api, "--repo=owner/app", "--pr=1"];
    repo.run(&words).exits(2).says(&["read:user", "--author"]);
    repo.run(&[&words[..], &["--author=bot"]].concat()).exits(0);
    assert_eq!(runner.only_comment("✅"), id);
}

#[test]
#[ignore = "needs act and Gitea"]
fn a_push_to_main_is_recorded_and_pushed_with_the_token() {
    let runner = Runner::start();
    let (repo, remote) = (&runner.repo, runner.gitea.remote("owner"));
    let before = repo.sh("git rev-parse main");
    repo.reword();
    let commit = repo.commit("change");
    repo.sh(&format!(
        "git push -q {remote} topic:main && git clone -q --depth 1 {}/owner/app.git ../checkout
        git remote add origin {remote}",
        runner.gitea.url
    ));
    runner.gitea.allow_pushes_by_bot();
    // What a pull request saved is there for the taking, as on a server that does not keep them apart.
    repo.write(
        &format!(
            "../artifacts-caches/perfgate-store.{}.default.all.pull-1.1/entry",
            std::env::consts::ARCH
        ),
        "",
    );
    let home = json!({ "default_branch": "main" });
    let event = json!({ "ref": "refs/heads/main", "before": before, "repository": home });
    let token = runner.gitea.token(&["write:repository"]);
    runner
        .run(&example("perfgate.yml"), "push", &event, &token)
        .exits(0)
        .omits("::warning")
        .omits("saved perfgate-binary")
        .says(&["restored nothing"]);
    assert_eq!(
        repo.run(&["history", "--json", "-"]).exits(0).report["commits"][0]["commit"],
        commit
    );
}

#[test]
#[ignore = "needs act and Gitea"]
fn a_fork_is_measured_in_shards_and_a_second_workflow_posts_the_saved_reports() {
    let runner = Runner::start();
    runner.gitea.ask("guest", "/repos/owner/app/forks", Some(json!({})));
    runner.repo.slow_down();
    let event = runner.push("guest", Some("guest:topic"));
    let read_only = runner.gitea.token(&["read:user", "read:repository", "read:issue"]);
    let sharded = example("perfgate-sharded.yml").replace(", 3, 4]", "]").replace("}}/4", "}}/2");
    let measured = runner.run(&sharded, "pull_request", &event, &read_only);
    measured.exits(1).says(&["the token is read-only", "1 of 1 benchmark regressed"]);
    assert!(runner.gitea.comments().is_empty());

    let head = &event["pull_request"]["head"];
    let run = json!({ "workflow_run": {
        "id": 1,
        "event": "pull_request",
        "conclusion": "failure",
        "head_sha": head["sha"],
        "head_branch": head["ref"],
        "head_repository": head["repo"],
    }});
    let token = runner.gitea.token(&WRITE);
    let posted = runner.run(&example("perfgate-comment.yml"), "workflow_run", &run, &token);
    posted.exits(0).omits("Building");
    runner.only_comment("❌ perfgate: `work` runs");
}

#[test]
#[ignore = "needs act and Gitea"]
fn the_workflow_for_real_runners_passes_here() {
    let mut runner = Runner::start();
    runner.repo.sh(&format!(
        "git checkout -q main && cp -R ../action/. . && mkdir examples
        cp -R '{}/examples/c' examples && git add -A && git commit -qm action
        git push -q {} main && git checkout -qB topic",
        project_root().display(),
        runner.gitea.remote("owner")
    ));
    let event = runner.push("owner", Some("topic"));
    runner.flags = vec!["--matrix=name:x86-64".into()];
    let workflow = include_str!("../../.github/workflows/runners.yml");
    let outcome = runner.run(workflow, "pull_request", &event, &runner.gitea.token(&WRITE));
    outcome.exits(0).says(&["PASSED", "FAILED"]);
}

#[test]
#[ignore = "needs act and Gitea"]
fn a_label_is_found_from_the_commit_that_gitea_merged() {
    let mut runner = Runner::start();
    let before = runner.repo.sh("git rev-parse main");
    runner.repo.slow_down();
    runner.push("owner", Some("topic"));
    let post = |path: &str, body| {
        runner.gitea.ask("owner", &format!("/repos/owner/app/{path}"), Some(body))
    };
    let label = post("labels", json!({ "name": "perfgate-accept:work", "color": "#008000" }));
    post("issues/1/labels", json!({ "labels": [label["id"]] }));
    runner.gitea.wait_for("/repos/owner/app/pulls/1", |pull| pull["mergeable"] == true);
    post("pulls/1/merge", json!({ "Do": "squash" }));

    let (job, gitea) = (&mut runner.repo, &runner.gitea);
    let home = json!({ "default_branch": "main" });
    let event = json!({ "ref": "refs/heads/main", "before": before, "repository": home });
    job.write("../event.json", &event.to_string());
    job.set("GITHUB_EVENT_PATH", job.outside("event.json"));
    job.set("GITHUB_EVENT_NAME", "push");
    job.set("GITHUB_API_URL", format!("{}/api/v1", gitea.url));
    job.set("GITHUB_REPOSITORY", "owner/app");
    job.set("GITHUB_OUTPUT", job.outside("output"));
    job.set("RUNNER_TEMP", job.outside("temp"));
    job.set("PERFGATE_TOKEN", gitea.token(&["read:repository"]));
    let plan = |script: &str| {
        job.sh(script);
        job.run(&["action", "plan"]).exits(0).omits("warning");
        job.read("../temp/perfgate/default/plan.json")
    };
    let merged = format!("git fetch -q {} main; git checkout -q FETCH_HEAD", gitea.remote("owner"));
    assert!(plan(&merged).contains("perfgate-accept:work"));
    assert!(!plan("git checkout -q main").contains("perfgate-accept:work"));
}
