//! What labels accept. An accepted change stays accepted in the merge queue and where it lands.

use crate::cli::comment::{Forge, Target};
use crate::cli::console::Console;
use crate::diagnostic::Result;
use crate::forge::baseline;
use crate::forge::event::Event;
use crate::forge::{PullRequest, github};
use crate::plan::Acceptance;
use crate::sys::git::Repository;

/// The server is asked about this many of one push's commits, the latest.
const MOST_COMMITS: usize = 50;

pub struct Grant {
    /// The commit that it landed as, if it has.
    pub commit: Option<String>,
    pub acceptances: Vec<Acceptance>,
}

impl Grant {
    fn of(commit: Option<String>, requests: &[PullRequest]) -> Self {
        let labels = requests.iter().flat_map(PullRequest::labels);
        Self {
            commit,
            acceptances: labels.filter_map(|label| Acceptance::from_label(&label)).collect(),
        }
    }
}

/// One for each pull request in the event, oldest first.
pub fn read(
    event: &Event,
    target: &Target,
    repository: &Repository,
    console: &Console,
) -> Vec<Grant> {
    from_server(event, target, repository).unwrap_or_else(|problem| {
        console.aside(&format!(
            "note: labels could not be read from the server, so the event's are used ({problem})\n"
        ));
        vec![Grant::of(None, event.pull_request.as_slice())]
    })
}

/// A job that is run again gets its old event, so its labels may be stale.
fn from_server(event: &Event, target: &Target, repository: &Repository) -> Result<Vec<Grant>> {
    let api = target.api()?;
    let home = github::Repository::new(&api, &target.repository()?);
    let number = event.pull_request.as_ref().map(|request| request.number);
    if let Some(number) = number.or_else(|| event.merge_group.as_ref()?.pull_request()) {
        return Ok(vec![Grant::of(None, &[home.pull_request(number)?])]);
    }
    let head = repository.head()?;
    // A merge queue can land several pull requests in one push.
    let pushed = || {
        let since = repository.start_of(&baseline::of_event(event, repository)?.0, &head)?;
        repository.first_parents(Some(&since), &head)
    };
    let pushed =
        event.is_push_to_default_branch().then(pushed).and_then(Result::ok).unwrap_or_default();
    let earlier = pushed.into_iter().map(|each| each.commit).rev().take(MOST_COMMITS).skip(1).rev();
    let landed_as = |commit: &str| match target.forge() {
        Forge::Gitea => home.pull_request_merged_as(commit).map(Vec::from_iter),
        _ => home.pull_requests_with(commit),
    };
    let mut grants = Vec::new();
    for commit in earlier {
        // A server that answers for the last commit may not know the others.
        let requests = landed_as(&commit).unwrap_or_default();
        grants.extend((!requests.is_empty()).then(|| Grant::of(Some(commit), &requests)));
    }
    let requests = landed_as(&head)?;
    grants.push(Grant::of(Some(head), &requests));
    Ok(grants)
}
