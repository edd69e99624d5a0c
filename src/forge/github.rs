//! GitHub, GitHub Enterprise Server and Gitea, which share these paths.

use reqwest::Method;
use serde::Deserialize;

use super::event::WorkflowRun;
use super::{Api, Comment, Failure, Outcome, PullRequest, Thread, encoded};

pub struct Repository<'a> {
    api: &'a Api,
    path: String,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
struct IssueComment {
    id: u64,
    user: Option<User>,
    body: Option<String>,
}

impl<'a> Repository<'a> {
    /// `name` is `owner/repository`.
    pub fn new(api: &'a Api, name: &str) -> Self {
        Self {
            api,
            path: format!("/repos/{}", name.split('/').map(encoded).collect::<Vec<_>>().join("/")),
        }
    }

    pub fn pull_request(&self, number: u64) -> Outcome<PullRequest> {
        self.api.get(&format!("{}/pulls/{number}", self.path))
    }

    /// The pull requests that brought a commit to its branch.
    pub fn pull_requests_with(&self, commit: &str) -> Outcome<Vec<PullRequest>> {
        self.api.get_all(&format!("{}/commits/{}/pulls", self.path, encoded(commit)))
    }

    /// Gitea's form of [`Self::pull_requests_with`].
    pub fn pull_request_merged_as(&self, commit: &str) -> Outcome<Option<PullRequest>> {
        match self.api.get(&format!("{}/commits/{}/pull", self.path, encoded(commit))) {
            Err(Failure::NotFound(_)) => Ok(None),
            request => request.map(Some),
        }
    }

    /// The open pull requests whose head is still exactly what `run` measured. Nothing here comes
    /// from the run's artifacts, which a fork controls.
    pub fn pull_requests_of(&self, run: &WorkflowRun) -> Outcome<Vec<PullRequest>> {
        let (Some(source), Some(branch)) = (&run.head_repository, &run.head_branch) else {
            return Ok(Vec::new());
        };
        let head = encoded(&format!("{}:{branch}", source.owner.login));
        let mut open: Vec<PullRequest> =
            self.api.get_all(&format!("{}/pulls?state=open&head={head}", self.path))?;
        open.retain(|request| {
            request.head.sha == run.head_sha
                && request.head.name == *branch
                && request.head.repo.as_ref().is_some_and(|repo| repo.id == source.id)
        });
        Ok(open)
    }

    pub fn thread(self, number: u64) -> impl Thread + 'a {
        Discussion { repository: self, number }
    }
}

struct Discussion<'a> {
    repository: Repository<'a>,
    number: u64,
}

impl Discussion<'_> {
    fn comments_path(&self) -> String {
        format!("{}/issues/{}/comments", self.repository.path, self.number)
    }
}

impl Thread for Discussion<'_> {
    fn own_login(&self) -> Outcome<String> {
        let api = self.repository.api;
        match api.get::<User>("/user") {
            // Gitea has no other way to ask, and a wrong guess would add a comment on every run.
            Err(Failure::Forbidden(problem)) if api.base().ends_with("/api/v1") => {
                Err(Failure::Other(problem.help("give the token `read:user`, or pass `--author`")))
            }
            // An app's token, which a workflow's is, may not ask that. It may ask GraphQL.
            Err(Failure::Forbidden(_)) => {
                let login = match api.graphql("{ viewer { login } }") {
                    Ok(answer) => answer["data"]["viewer"]["login"].as_str().map(str::to_owned),
                    Err(Failure::Forbidden(_) | Failure::NotFound(_)) => None,
                    Err(failure) => return Err(failure),
                };
                Ok(format!(
                    "{}[bot]",
                    login.as_deref().unwrap_or("github-actions").trim_end_matches("[bot]")
                ))
            }
            user => Ok(user?.login),
        }
    }

    fn head_commit(&self) -> Outcome<String> {
        Ok(self.repository.pull_request(self.number)?.head.sha)
    }

    fn comments(&self) -> Outcome<Vec<Comment>> {
        let comments: Vec<IssueComment> = self.repository.api.get_all(&self.comments_path())?;
        Ok(comments
            .into_iter()
            .map(|each| Comment {
                id: each.id,
                author: each.user.map(|user| user.login),
                body: each.body.unwrap_or_default(),
            })
            .collect())
    }

    fn create(&self, body: &str) -> Outcome<()> {
        self.repository.api.write_comment(Method::POST, &self.comments_path(), body)
    }

    fn update(&self, id: u64, body: &str) -> Outcome<()> {
        self.repository.api.write_comment(
            Method::PATCH,
            &format!("{}/issues/comments/{id}", self.repository.path),
            body,
        )
    }
}
