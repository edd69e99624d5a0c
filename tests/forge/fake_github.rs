//! A GitHub with one pull request. Its answers start from the examples in GitHub's OpenAPI
//! description, and it holds every request to that description.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use serde_json::{Value, json};

use crate::reports::{BASE, HEAD};
use crate::server::{Reply, Request, Server};
use crate::support::{Outcome, Repo};

pub const TOKEN: &str = "made-up-for-the-tests";
pub const FORBIDDEN: &str = "Resource not accessible by integration";

/// Takes the place of the answer to the next request of one operation.
struct Fault {
    operation: &'static str,
    takes_effect: bool,
    reply: Reply,
}

pub struct State {
    pub pull: Value,
    /// Commits that came from another pull request, which has no label.
    pub unlabelled: Vec<String>,
    pub comments: Vec<Value>,
    /// One that ends in `[bot]` is an app's.
    pub login: &'static str,
    pub most_bytes: usize,
    root: &'static str,
    faults: Vec<Fault>,
    violations: Vec<String>,
}

pub struct GitHub {
    pub server: Server,
    /// Set up like a job on the pull request.
    pub job: Repo,
    spec: &'static Value,
    state: Arc<Mutex<State>>,
}

impl GitHub {
    pub fn start() -> Self {
        Self::start_at("")
    }

    pub fn start_at(root: &'static str) -> Self {
        static SPEC: OnceLock<Value> = OnceLock::new();
        let path = crate::tool("node_modules/@octokit/openapi/generated/api.github.com.json");
        let spec =
            SPEC.get_or_init(|| serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap());
        let mut pull = example(spec, "pull-request");
        (pull["number"], pull["base"]["sha"], pull["head"]["sha"]) =
            (7.into(), BASE.into(), HEAD.into());
        let state = Arc::new(Mutex::new(State {
            pull: pull.clone(),
            unlabelled: Vec::new(),
            comments: Vec::new(),
            login: "github-actions[bot]",
            most_bytes: 65_536,
            root,
            faults: Vec::new(),
            violations: Vec::new(),
        }));
        let shared = state.clone();
        let server = Server::start(move |request| shared.lock().unwrap().answer(spec, request));
        let mut job = Repo::empty();
        for name in ["event_path", "step_summary", "output"] {
            job.set(&format!("GITHUB_{}", name.to_uppercase()), job.outside(name));
        }
        job.set("GITHUB_API_URL", format!("{}{root}", server.url));
        job.set("GITHUB_REPOSITORY", "octo/app");
        job.set("GITHUB_ACTIONS", "true");
        job.set("RUNNER_TEMP", job.outside("temp"));
        job.set("PERFGATE_TOKEN", TOKEN);
        job.set("NO_PROXY", "127.0.0.1");
        let mut github = Self { server, job, spec, state };
        github.event("pull_request", json!({ "pull_request": pull }));
        github
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn event(&mut self, name: &str, payload: Value) {
        std::fs::write(self.job.outside("event_path"), payload.to_string()).unwrap();
        self.job.set("GITHUB_EVENT_NAME", name);
    }

    pub fn refuse(&self, operation: &'static str, reply: Reply) {
        self.state().faults.push(Fault { operation, takes_effect: false, reply });
    }

    /// The request works, but this is all that the client hears.
    pub fn lose_reply(&self, operation: &'static str, reply: Reply) {
        self.state().faults.push(Fault { operation, takes_effect: true, reply });
    }

    /// `None` is a deleted account.
    pub fn add_comment(&self, login: Option<&str>, body: &str) {
        self.state().add_comment(self.spec, login, body);
    }

    pub fn bodies(&self) -> Vec<String> {
        self.state().comments.iter().map(|each| each["body"].as_str().unwrap().into()).collect()
    }

    #[track_caller]
    pub fn only_comment(&self) -> String {
        let bodies = self.bodies();
        assert_eq!(bodies.len(), 1, "{bodies:#?}");
        bodies[0].clone()
    }

    pub fn comment(&self, report: &Value, flags: &[&str]) -> Outcome {
        self.job.write("report.json", &report.to_string());
        self.job.run(&[&["comment", "report.json"], flags].concat())
    }

    /// The job's `step_summary` or `output`.
    pub fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.job.outside(name)).unwrap_or_default()
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let state = self.state();
            assert_eq!(state.violations, [""; 0], "requests that GitHub would not take");
            assert!(state.faults.is_empty(), "a fault was never reached");
        }
    }
}

fn example(spec: &Value, name: &str) -> Value {
    let value = &spec["components"]["examples"][name]["value"];
    assert!(!value.is_null(), "the description has no example {name}");
    value.clone()
}

/// The operation's id, if the description allows this request.
fn operation<'a>(spec: &'a Value, path: &str, request: &Request) -> Option<&'a str> {
    let fits = |template: &str| {
        template.split('/').count() == path.split('/').count()
            && template.split('/').zip(path.split('/')).all(|(a, b)| a == b || a.starts_with('{'))
    };
    let operation = spec["paths"]
        .as_object()?
        .iter()
        .filter(|(template, _)| fits(template))
        .min_by_key(|(template, _)| template.matches('{').count())?
        .1
        .get(request.method.to_lowercase())?;
    let is_parameter = |name: &&str| {
        operation["parameters"].as_array().into_iter().flatten().any(|each| {
            let target = each["$ref"].as_str().and_then(|target| spec.pointer(&target[1..]));
            let each = target.unwrap_or(each);
            each["in"] == "query" && each["name"] == *name
        })
    };
    let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
    let mut required = schema["required"].as_array().into_iter().flatten();
    let mut fields = request.body.as_object().into_iter().flatten();
    let is_valid = request.query().keys().all(is_parameter)
        && required.all(|name| request.body.get(name.as_str().unwrap()).is_some())
        && fields.all(|(name, v)| schema["properties"][name]["type"] == "string" && v.is_string())
        && request.headers.contains_key("user-agent");
    operation["operationId"].as_str().filter(|_| is_valid)
}

impl State {
    fn add_comment(&mut self, spec: &Value, login: Option<&str>, body: &str) -> Value {
        let mut comment = example(spec, "issue-comment");
        // Real ids are past 32 bits.
        (comment["id"], comment["body"]) =
            ((5_000_000_000 + self.comments.len() as u64).into(), body.into());
        match login {
            Some(login) => comment["user"]["login"] = login.into(),
            None => comment["user"] = Value::Null,
        }
        self.comments.push(comment.clone());
        comment
    }

    fn answer(&mut self, spec: &Value, request: &Request) -> Reply {
        let found = if request.path() == format!("{}/graphql", self.root.trim_end_matches("/v3")) {
            Some("graphql").filter(|_| request.body["query"] == "{ viewer { login } }")
        } else {
            request.path().strip_prefix(self.root).and_then(|path| operation(spec, path, request))
        };
        let Some(name) = found else {
            self.violations.push(format!("{request:?}"));
            return Reply::error(404, "Not Found");
        };
        if request.headers.get("authorization") != Some(&format!("Bearer {TOKEN}")) {
            return Reply::error(401, "Bad credentials");
        }
        let Some(at) = self.faults.iter().position(|fault| fault.operation == name) else {
            return self.perform(spec, name, request);
        };
        let fault = self.faults.remove(at);
        if fault.takes_effect {
            self.perform(spec, name, request);
        }
        fault.reply
    }

    fn perform(&mut self, spec: &Value, operation: &str, request: &Request) -> Reply {
        let body = request.body["body"].as_str().unwrap_or_default();
        let is_here = |ending: &str| request.path().ends_with(&format!("/octo/app/{ending}"));
        match operation {
            _ if body.len() > self.most_bytes => Reply::error(422, "Validation Failed"),
            "graphql" => Reply::ok(json!({ "data": { "viewer": { "login": self.login } } })),
            "users/get-authenticated" if self.login.ends_with("[bot]") => {
                Reply::error(403, FORBIDDEN)
            }
            "users/get-authenticated" => {
                let mut user =
                    example(spec, "private-user-response-with-public-profile-information");
                user["login"] = self.login.into();
                Reply::ok(user)
            }
            "pulls/get" if is_here("pulls/7") => Reply::ok(self.pull.clone()),
            "pulls/list" | "repos/list-pull-requests-associated-with-commit" => {
                let mut list = example(spec, "pull-request-simple-items");
                for field in ["number", "head", "base", "labels"] {
                    list[0][field] = self.pull[field].clone();
                }
                if self.unlabelled.iter().any(|commit| request.path().contains(commit)) {
                    list[0]["labels"] = serde_json::json!([]);
                }
                Reply::ok(list)
            }
            "issues/list-comments" if is_here("issues/7/comments") => {
                match request.page(&self.comments) {
                    (page, None) => Reply::ok(page),
                    (page, Some(next)) => {
                        let url = format!("http://{}{}", request.headers["host"], request.path());
                        Reply::ok(page).header("link", format!("<{url}?page={next}>; rel=\"next\""))
                    }
                }
            }
            "issues/create-comment" if is_here("issues/7/comments") => {
                Reply::Json(201, Vec::new(), self.add_comment(spec, Some(self.login), body))
            }
            "issues/update-comment" => {
                let is_it = |each: &&mut Value| is_here(&format!("issues/comments/{}", each["id"]));
                self.comments.iter_mut().find(is_it).map_or(Reply::error(404, "Not Found"), |it| {
                    it["body"] = body.into();
                    Reply::ok(it.clone())
                })
            }
            _ => Reply::error(404, "Not Found"),
        }
    }
}
