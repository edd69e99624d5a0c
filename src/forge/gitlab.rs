//! Notes on a GitLab merge request.

use reqwest::Method;
use serde::Deserialize;

use super::{Api, Comment, Outcome, Thread, encoded};

pub struct MergeRequest<'a> {
    api: &'a Api,
    path: String,
}

#[derive(Deserialize)]
struct User {
    username: String,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    author: Option<User>,
    body: String,
    #[serde(default)]
    system: bool,
}

impl<'a> MergeRequest<'a> {
    /// `project` is a number or a path such as `group/project`.
    pub fn new(api: &'a Api, project: &str, number: u64) -> Self {
        Self { api, path: format!("/projects/{}/merge_requests/{number}", encoded(project)) }
    }
}

impl Thread for MergeRequest<'_> {
    fn own_login(&self) -> Outcome<String> {
        Ok(self.api.get::<User>("/user")?.username)
    }

    fn head_commit(&self) -> Outcome<String> {
        #[derive(Deserialize)]
        struct Head {
            sha: String,
        }
        Ok(self.api.get::<Head>(&self.path)?.sha)
    }

    fn comments(&self) -> Outcome<Vec<Comment>> {
        let notes: Vec<Note> = self.api.get_all(&format!("{}/notes?sort=asc", self.path))?;
        let written = notes.into_iter().filter(|note| !note.system);
        Ok(written
            .map(|note| Comment {
                id: note.id,
                author: note.author.map(|author| author.username),
                body: note.body,
            })
            .collect())
    }

    fn create(&self, body: &str) -> Outcome<()> {
        self.api.write_comment(Method::POST, &format!("{}/notes", self.path), body)
    }

    fn update(&self, id: u64, body: &str) -> Outcome<()> {
        self.api.write_comment(Method::PUT, &format!("{}/notes/{id}", self.path), body)
    }
}
