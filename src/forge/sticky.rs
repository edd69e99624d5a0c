//! Keeps one comment for each key, edited in place.
//!
//! No forge has an atomic "create unless present", so two jobs that post at once may leave two.

use super::failure::with_retries;
use super::{Failure, Outcome, Thread};

/// What a comment says about itself, in a first line that does not show.
pub struct Marker<'a> {
    pub key: &'a str,
    /// The commits that the measured tree may be known by. Empty if the run never got that far.
    pub commits: Vec<&'a str>,
    /// When the run started, in seconds since 1970.
    pub started: u64,
}

#[derive(Debug, PartialEq)]
pub enum Posted {
    Created,
    Updated,
    /// The request has moved on, or a later run has already reported.
    Stale,
}

/// `render` is given the most bytes that it may use.
pub fn post(
    thread: &dyn Thread,
    marker: &Marker<'_>,
    author: Option<&str>,
    most_bytes: usize,
    render: impl Fn(usize) -> String,
) -> Outcome<Posted> {
    let author = author.map_or_else(|| thread.own_login(), |author| Ok(author.to_owned()))?;
    let attempt = |bytes: usize| {
        let text = render(bytes);
        // Each try looks again first, because a create whose answer was lost may have worked.
        with_retries(|| post_once(thread, marker, &author, &text))
    };
    match attempt(most_bytes) {
        // Some servers allow less than GitHub does.
        Err(Failure::Rejected(_)) => attempt(most_bytes / 8),
        outcome => outcome,
    }
}

fn post_once(
    thread: &dyn Thread,
    marker: &Marker<'_>,
    author: &str,
    text: &str,
) -> Outcome<Posted> {
    let prefix = format!("<!-- perfgate key={} ", marker.key);
    // Anyone can paste a marker, so the author must match too.
    let is_ours = |comment: &super::Comment| {
        comment.body.starts_with(&prefix)
            && comment.author.as_deref().is_some_and(|login| login.eq_ignore_ascii_case(author))
    };
    let existing = thread.comments()?.into_iter().find(is_ours);
    // Asked last, to leave the least time for a push to slip in.
    let head = thread.head_commit()?;
    if !marker.commits.is_empty() && !marker.commits.contains(&head.as_str()) {
        return Ok(Posted::Stale);
    }
    let head: String = head.chars().filter(char::is_ascii_hexdigit).collect();
    let body = format!("{prefix}commit={head} started={} -->\n{text}", marker.started);
    let Some(existing) = existing else { return thread.create(&body).map(|()| Posted::Created) };
    let field = |name: &str| {
        existing.body.lines().next()?.split(' ').find_map(|word| word.strip_prefix(name))
    };
    if field("commit=") == Some(&head)
        && field("started=").and_then(|time| time.parse().ok()) > Some(marker.started)
    {
        return Ok(Posted::Stale);
    }
    if existing.body.trim_end() == body.trim_end() {
        return Ok(Posted::Updated);
    }
    match thread.update(existing.id, &body) {
        // Someone deleted it in the meantime; the next try creates it.
        Err(Failure::NotFound(problem)) => Err(Failure::Passing(problem, None)),
        outcome => outcome.map(|()| Posted::Updated),
    }
}
