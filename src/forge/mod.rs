//! Where reports are posted: GitHub and Gitea, and GitLab.

pub mod baseline;
pub mod event;
mod failure;
pub mod github;
pub mod gitlab;
mod http;
pub mod origin;
mod pull_request;
pub mod sticky;
mod web;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use failure::{Failure, Outcome};
pub use http::Api;
pub use pull_request::PullRequest;
pub use web::commit_url;

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    /// `None` for a deleted account.
    pub author: Option<String>,
    pub body: String,
}

/// The discussion of one pull request or merge request.
pub trait Thread {
    /// The login that the token posts as.
    fn own_login(&self) -> Outcome<String>;
    /// The commit that the request proposes now.
    fn head_commit(&self) -> Outcome<String>;
    /// Every page of them, oldest first.
    fn comments(&self) -> Outcome<Vec<Comment>>;
    /// Tried once: a second try could post twice.
    fn create(&self, body: &str) -> Outcome<()>;
    fn update(&self, id: u64, body: &str) -> Outcome<()>;
}

/// Percent-encodes one part of a URL.
fn encoded(text: &str) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, ESCAPED).to_string()
}
