//! `act` as a runner, beside a real Gitea.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::gitea::Gitea;
use crate::server::Server;
use crate::support::{Outcome, Repo, binary, project_root};

pub struct Runner {
    act: PathBuf,
    pub gitea: Gitea,
    /// Where the developer works.
    pub repo: Repo,
    /// Takes whatever would leave this machine, which must be nothing.
    proxy: Server,
    /// For `act`, after the usual ones.
    pub flags: Vec<String>,
}

impl Runner {
    pub fn start() -> Self {
        let (act, gitea) = (crate::tool("forge/bin/act"), Gitea::start());
        let mut repo = Repo::c("thresholds.time = \"off\"", "");
        repo.set("no_proxy", "127.0.0.1");
        repo.set("NO_PROXY", "127.0.0.1");
        gitea.ask("owner", "/user/repos", Some(json!({ "name": "app" })));
        repo.sh(&format!("git push -q {} main", gitea.remote("owner")));
        gitea.wait_for("/repos/owner/app", |home| home["empty"] == false);
        // With no sources, a miss of the cache fails at once instead of building for minutes.
        repo.sh(&format!(
            "mkdir -p ../action/src && cd ../action && touch Cargo.toml Cargo.lock build.rs src/lib.rs
            cp -R '{0}/action.yml' '{0}/.ci' .",
            project_root().display()
        ));
        Self { act, gitea, repo, proxy: Server::refusing(), flags: Vec::new() }
    }

    /// Commits and pushes as `user`, and gives the event. `opens` is the head of a new request.
    pub fn push(&self, user: &str, opens: Option<&str>) -> Value {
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

    pub fn run(&self, workflow: &str, event: &str, payload: &Value, token: &str) -> Outcome {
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
        let action = std::fs::read_to_string(project_root().join("action.yml")).unwrap();
        for (name, commit) in crate::workflows::used_by(&action) {
            let name = name.split('/').nth(1).unwrap();
            let folder = project_root().join("tests/forge/stand-ins").join(name);
            act.arg(format!("--local-repository=actions/{name}@{commit}={}", folder.display()));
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
        act.args(&self.flags);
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
    pub fn only_comment(&self, words: &str) -> Value {
        let comments = self.gitea.comments();
        assert_eq!(comments.len(), 1, "{comments:#?}");
        assert!(comments[0]["body"].as_str().unwrap().contains(words), "{}", comments[0]["body"]);
        comments[0]["id"].clone()
    }
}

pub fn example(name: &str) -> String {
    std::fs::read_to_string(project_root().join("examples/workflows").join(name)).unwrap()
}

pub const WRITE: [&str; 3] = ["read:user", "read:repository", "write:issue"];
