//! Where the Action keeps perfgate's cache, and whose cache a job may start from.

use std::path::PathBuf;

use crate::cli::job;
use crate::diagnostic::Result;
use crate::forge::event::{Event, variable};
use crate::sys::files;

/// A repository has 10 GB for all of its caches.
const SIZE: &str = "2G";

/// `gate` tells this job's cache from those of the workflow's other jobs.
pub fn plan(event: &Event, gate: &str) -> Result<()> {
    // Not the home folder, which a self-hosted runner shares between pull requests and branches.
    let private = || {
        variable("RUNNER_TEMP")
            .map_or_else(std::env::temp_dir, PathBuf::from)
            .join("perfgate-cache")
    };
    let folder = variable("PERFGATE_CACHE_DIR").map_or_else(private, PathBuf::from);
    files::create_folder(&folder.join("store"))?;
    let prefix = |scope: &str| format!("perfgate-store.{}.{gate}.{scope}.", std::env::consts::ARCH);
    let of_branch = |name: &str| {
        prefix(&format!("branch-{}", &files::digest(name.trim_start_matches("refs/heads/"))[..16]))
    };
    let default = event
        .repository
        .as_ref()
        .and_then(|home| home.default_branch.as_deref())
        .unwrap_or_default();
    let (own, inherited) = match (&event.pull_request, &event.merge_group, &event.reference) {
        (Some(request), ..) => {
            (prefix(&format!("pull-{}", request.number)), of_branch(&request.base.name))
        }
        (_, Some(group), _) => (prefix("queue"), of_branch(&group.base_ref)),
        (_, _, Some(reference)) if event.name == "push" => {
            (of_branch(reference), of_branch(default))
        }
        // Such a job may have checked out anyone's code.
        _ => (prefix("other"), of_branch(default)),
    };
    let run = ["GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT", "GITHUB_JOB"]
        .map(|name| variable(name).unwrap_or_default())
        .join("-");
    job::set_output("cache-folder", folder.display())?;
    job::set_output("cache-size", variable("PERFGATE_CACHE_SIZE").unwrap_or(SIZE.into()))?;
    job::set_output("cache-key", format_args!("{own}{run}"))?;
    job::set_output("cache-own", own)?;
    job::set_output("cache-inherited", inherited)
}
