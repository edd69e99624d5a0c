//! Notes on a merge request, against a small fake.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::reports::{HEAD, OTHER, failing, passing, with};
use crate::server::{Reply, Request, Server};
use crate::support::Repo;

fn note(id: usize, author: &str, body: &Value) -> Value {
    json!({ "id": id, "author": { "username": author }, "body": body, "system": false })
}

fn answer(notes: &mut Vec<Value>, request: &Request) -> Reply {
    if request.headers["authorization"] != "Bearer made-up-for-gitlab" {
        return Reply::error(401, "401 Unauthorized");
    }
    let rest = request.path().strip_prefix("/api/v4/projects/group%2Fsub%2Fapp/merge_requests/3");
    match (request.method.as_str(), rest) {
        ("GET", None) if request.path() == "/api/v4/user" => {
            Reply::ok(json!({ "username": "project_bot" }))
        }
        ("GET", Some("")) => Reply::ok(json!({ "iid": 3, "sha": HEAD })),
        ("GET", Some("/notes")) => {
            let (page, next) = request.page(notes);
            Reply::ok(page).header("x-next-page", next.map(|n| n.to_string()).unwrap_or_default())
        }
        ("POST", Some("/notes")) => {
            notes.push(note(notes.len(), "project_bot", &request.body["body"]));
            Reply::Json(201, Vec::new(), notes[notes.len() - 1].clone())
        }
        ("PUT", Some(path)) => {
            let note = &mut notes[path.trim_start_matches("/notes/").parse::<usize>().unwrap()];
            note["body"] = request.body["body"].clone();
            Reply::ok(note.clone())
        }
        _ => Reply::error(404, "404 Not found"),
    }
}

#[test]
fn one_note_is_kept_from_what_the_job_knows() {
    let pasted = json!("<!-- perfgate key=default commit=0 started=0 -->");
    let notes = Arc::new(Mutex::new(Vec::from_iter((0..150).map(|id| note(id, "eve", &pasted)))));
    let shared = notes.clone();
    let server = Server::start(move |request| answer(&mut shared.lock().unwrap(), request));
    let (mut job, github) = (Repo::empty(), Server::refusing());
    for (name, value) in [
        ("GITLAB_CI", "true"),
        ("CI_API_V4_URL", &format!("{}/api/v4", server.url)),
        ("CI_SERVER_URL", &server.url),
        // The pipeline runs in a fork.
        ("CI_PROJECT_PATH", "eve/app"),
        ("CI_MERGE_REQUEST_PROJECT_PATH", "group/sub/app"),
        ("CI_MERGE_REQUEST_IID", "3"),
        ("GITLAB_TOKEN", "made-up-for-gitlab"),
        ("PERFGATE_TOKEN", ""),
        ("NO_PROXY", "127.0.0.1"),
        // A job that also talks to GitHub must not send GitLab's token there.
        ("GITHUB_API_URL", &github.url),
        ("GITHUB_SERVER_URL", &github.url),
    ] {
        job.set(name, value);
    }
    let post = |report: Value| {
        job.write("report.json", &report.to_string());
        job.run(&["comment", "report.json"]).exits(0);
        let notes = notes.lock().unwrap();
        assert_eq!(notes.len(), 151);
        notes[150]["body"].as_str().unwrap().to_owned()
    };
    let link = format!("{}/group/sub/app/-/blob/{HEAD}/src/scan.c#L7", server.url);
    assert!(post(failing()).contains(&link));
    assert!(post(passing()).contains("✅"));
    assert!(post(with(failing(), "head", json!({ "commit": OTHER }))).contains("✅"));
    assert!(github.requests().is_empty());

    job.set("GITLAB_TOKEN", "");
    job.run(&["comment", "report.json"]).exits(2).says(&["GITLAB_TOKEN", "a protected variable"]);
}
