//! What to compare with, when nobody has said.

use super::event::{Event, variable};
use crate::diagnostic::{Diagnostic, Result};
use crate::sys::git::Repository;

/// A ref or a commit, and the name of a commit's branch.
pub type Baseline = (String, Option<String>);

/// The base of the change that this CI job is for, or else the default branch.
pub fn by_default(repository: &Repository) -> Result<Baseline> {
    let event = Event::current()?;
    if event.pull_request.is_some() || event.merge_group.is_some() || event.name == "push" {
        return of_event(&event, repository);
    }
    // GitLab sets the first only where head is a trial merge into that commit.
    let merge_request = ["CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA"];
    if let Some(commit) = merge_request.into_iter().find_map(variable) {
        return Ok((commit, variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")));
    }
    let of_job = event.repository.and_then(|home| home.default_branch);
    let branch = of_job
        .or_else(|| variable("CI_DEFAULT_BRANCH"))
        .or_else(|| repository.default_branch())
        .ok_or_else(|| {
            Diagnostic::new("this repository's default branch is not known")
                .help("say what to compare with: `--baseline BRANCH`")
        })?;
    // A pull request would be compared with the remote's, and the local one may be long out of date.
    let tracked = repository.default_remote().map(|remote| format!("{}/{branch}", remote.name));
    Ok((tracked.filter(|name| repository.commit(name).is_some()).unwrap_or(branch), None))
}

pub fn of_event(event: &Event, repository: &Repository) -> Result<Baseline> {
    let parents = repository.parents(&repository.head()?);
    let branch = |reference: &str| Some(reference.trim_start_matches("refs/heads/").to_owned());
    if let Some(request) = &event.pull_request {
        // The event's base can be older than the merge's, and would blame others' commits on this one.
        let is_its_merge = parents.get(1) == Some(&request.head.sha);
        let merged_into = if is_its_merge { &parents[0] } else { &request.base.sha };
        return Ok((merged_into.clone(), branch(&request.base.name)));
    }
    if let Some(group) = &event.merge_group {
        return Ok((group.base_sha.clone(), branch(&group.base_ref)));
    }
    let pushed = event.reference.as_deref().and_then(branch);
    // A new branch has no commit before it, and a forced push may have dropped the one it had.
    if let Some(before) = event.before.as_ref().filter(|before| {
        before.bytes().any(|digit| digit != b'0') && repository.find(before).is_ok()
    }) {
        return Ok((before.clone(), pushed));
    }
    let default = event
        .repository
        .as_ref()
        .and_then(|home| home.default_branch.clone())
        .filter(|default| event.name == "push" && Some(default) != pushed.as_ref());
    let nothing = || {
        Diagnostic::new("this is the first commit, so there is nothing to compare it with")
            .help("set the `baseline` input, or pass `--baseline`")
    };
    Ok((default.or(parents.into_iter().next()).ok_or_else(nothing)?, None))
}
