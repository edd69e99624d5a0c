//! `action.yml` and the example workflows under `act`, posting to a real Gitea.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::gitea::Gitea;
use crate::server::Server;
use crate::support::{Outcome, Repo, binary, project_root};

struct Runner {
    act: PathBuf,
    gitea: Gitea,
    /// Where the developer works.
    repo: Repo,
    /// Takes whatever would leave this machine, which must be nothing.
    proxy: Server,
}

impl Runner {
    fn start() -> Self {
        let (act, gitea) = (crate::tool("forge/bin/act"), Gitea::start());
        let mut repo = Repo::c("thresholds.time = \"off\"", "");
        repo.set("no_proxy", "127.0.0.1");
        repo.set("NO_PROXY", "127.0.0.1");
        gitea.ask("owner", "/user/repos", Some(json!({ "name": "app" })));
        repo.sh(&format!("git push -q {} main", gitea.remote("owner")));
        gitea.wait_for("/repos/owner/app", |home| home["empty"] == false);
        // With no sources, a miss of the cache fails at once instead of building for minutes.
        repo.sh(&format!(
            "mkdir -p ../action/src && cd ../action && touch Cargo.toml Cargo.lock build.rs
            cp -R '{0}/action.yml' '{0}/.ci' .",
            project_root().display()
        ));
        Self { act, gitea, repo, proxy: Server::refusing() }
    }

    /// Commits and pushes as `user`, and gives the event. `opens` is the head of a new request.
    fn push(&self, user: &str, opens: Option<&str>) -> Value {
        let commit = self.repo.commit("change");
        self.repo.sh(&format!("git push -q {} topic", self.gitea.remote(user)));
        if let Some(head) = opens {
            let request = json!({ "title": "Fold more", "base": "main", "head": head });
            self.gitea.ask(user, "/repos/owner/app/pulls", Some(request));
        }
        self.repo.sh(&format!(
            "rm -rf ../checkout && git clone -q --depth 1 -b topic {}/{user}/app.git ../checkout",
            self.gitea.url
        ));
        let is_pushed = |pull: &Value| pull["head"]["sha"] == commit;
        let pull = self.gitea.wait_for("/repos/owner/app/pulls/1", is_pushed);
        json!({ "action": "opened", "pull_request": pull })
    }

    fn run(&self, workflow: &str, event: &str, payload: &Value, token: &str) -> Outcome {
        let (repo, url) = (&self.repo, &self.gitea.url);
        let path = |name: &str| repo.outside(name).display().to_string();
        repo.write("../workflow.yml", workflow);
        repo.write("../event.json", &payload.to_string());
        let mut act = repo.command(&self.act);
        act.current_dir(path("checkout"))
            .args([event, "-W", &path("workflow.yml"), "-e", &path("event.json")])
            .args(["-P", "ubuntu-latest=-self-hosted", "--container-daemon-socket", "-"])
            .args(["--action-offline-mode", "--no-cache-server", "--concurrent-jobs", "1"])
            .args(["--action-cache-path", &path("act"), "-s", &format!("GITHUB_TOKEN={token}")])
            .args(["--local-repository", &format!("OWNER/perfgate@v1={}", path("action"))])
            .envs(["HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map(|name| (name, path("home"))))
            .envs(["HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name, &self.proxy.url)))
            .envs(["https_proxy", "http_proxy"].map(|name| (name, &self.proxy.url)))
            .env("ACT_DISABLE_VERSION_CHECK", "1");
        for (name, version) in [("cache", 6), ("upload-artifact", 7), ("download-artifact", 8)] {
            let folder = project_root().join("tests/forge/stand-ins").join(name);
            act.arg(format!("--local-repository=actions/{name}@v{version}={}", folder.display()));
        }
        for setting in [
            format!("GITHUB_API_URL={url}/api/v1"),
            format!("GITHUB_SERVER_URL={url}"),
            "GITHUB_REPOSITORY=owner/app".into(),
            "RUNNER_ENVIRONMENT=self-hosted".into(),
            format!("STAND_IN_ARTIFACTS={}", path("artifacts")),
            format!("STAND_IN_CACHED={}", binary().display()),
        ] {
            act.args(["--env", &setting]);
        }
        let output = act.output().unwrap();
        assert!(self.proxy.requests().is_empty(), "{:?}", self.proxy.requests());
        Outcome {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            report: Value::Null,
        }
    }

    #[track_caller]
    fn only_comment(&self, words: &str) -> Value {
        let comments = self.gitea.comments();
        assert_eq!(comments.len(), 1, "{comments:#?}");
        assert!(comments[0]["body"].as_str().unwrap().contains(words), "{}", comments[0]["body"]);
        comments[0]["id"].clone()
    }
}

fn example(name: &str) -> String {
    std::fs::read_to_string(project_root().join("examples/workflows").join(name)).unwrap()
}

const WRITE: [&str; 3] = ["read:user", "read:repository", "write:issue"];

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
    failed.exits(1).says(&["told fail 1", "::error file=main.c"]);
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
