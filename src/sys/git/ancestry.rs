//! Questions about the commits behind a tip. A shallow clone is deepened until it can answer.

use std::collections::HashMap;
use std::time::{Duration, UNIX_EPOCH};

use super::Repository;
use super::baseline::DEPTHS;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Commit, Revision, glob_matches};

/// So many of the latest tags are weighed for the nearest.
const MOST_TAGS: usize = 30;

/// A first-parent commit, with everything that it brought to its branch.
pub struct Landing {
    pub commit: String,
    /// Itself, and the commits that it merged.
    pub brought: Vec<String>,
    /// The values of one trailer in all of them.
    pub trailers: Vec<String>,
}

impl Repository {
    /// The first-parent commits up to `tip` that are here and that `since` lacks, oldest first.
    pub fn first_parents(&self, since: Option<&str>, tip: &str) -> Result<Vec<Commit>> {
        let walk = ["rev-list", "--first-parent", "--reverse", "--format=%ct %s", tip];
        let log =
            self.git(walk).args(since.map(|since| format!("^{since}"))).args(["--"]).read()?;
        let lines: Vec<&str> = log.split('\n').collect();
        let commit = |pair: &[&str]| {
            let (seconds, subject) = pair[1].split_once(' ').unwrap_or((pair[1], ""));
            // Later than this, a date has no RFC 3339 form.
            let seconds = seconds.parse().unwrap_or(0).min(253_402_300_799);
            let time = UNIX_EPOCH + Duration::from_secs(seconds);
            Commit {
                commit: pair[0].trim_start_matches("commit ").into(),
                subject: subject.into(),
                date: humantime::format_rfc3339_seconds(time).to_string(),
            }
        };
        Ok(lines.chunks_exact(2).map(commit).collect())
    }

    /// The merge base of `name` and `tip`, with every commit between it and `tip` fetched.
    pub fn start_of(&self, name: &str, tip: &str) -> Result<String> {
        let start = self.base_of(name, tip)?;
        self.deepen_until(|| self.sees_all_since(&start, [tip, tip]))?;
        Ok(start)
    }

    /// Fetches older commits until there are `enough`, or no more.
    pub fn deepen_until(&self, mut enough: impl FnMut() -> bool) -> Result<()> {
        for depth in DEPTHS {
            if self.shallow_boundary().is_empty() || enough() {
                break;
            }
            self.deepen(depth).map_err(|problem| {
                problem.during("this shallow clone lacks older commits").help(
                    "fetch them first: `git fetch --unshallow --tags`, or `fetch-depth: 0` in GitHub Actions",
                )
            })?;
        }
        Ok(())
    }

    /// Of the tags that fit `pattern`, the one that `tip` contains and adds the fewest commits to.
    pub fn nearest_tag(&self, pattern: &str, tip: &str) -> Result<Option<Revision>> {
        let nearest = |tags: &HashMap<String, String>| {
            let commits = self.git(["rev-list", "--date-order", tip, "--"]).read().ok()?;
            let latest =
                commits.lines().filter_map(|commit| tags.get_key_value(commit)).take(MOST_TAGS);
            // The very latest may be a fix to an old release that was merged forward.
            let distance = |commit: &str| Some(self.commits_since(commit, &[tip])?.len());
            let (commit, name) =
                latest.min_by_key(|(commit, _)| distance(commit).unwrap_or(usize::MAX))?;
            Some(Revision { name: Some(name.clone()), commit: commit.clone() })
        };
        // It fails when there is no tag at all.
        let mut listing =
            self.git(["show-ref", "--tags", "--dereference"]).read().unwrap_or_default();
        let local = nearest(&tagged(&listing, pattern));
        if local.is_some() && self.shallow_boundary().is_empty() {
            return Ok(local);
        }
        // A CI checkout has no tags, or only some.
        let mut failure: Option<Diagnostic> = None;
        for remote in self.remotes() {
            match self.git(["ls-remote", "--tags", "--", &remote]).read() {
                Ok(more) => listing += &format!("\n{more}"),
                Err(problem) => {
                    failure =
                        Some(problem.during(format_args!("cannot list the tags of `{remote}`")))
                }
            }
        }
        let tags = tagged(&listing, pattern);
        self.deepen_until(|| {
            tags.is_empty()
                || nearest(&tags).is_some_and(|tag| self.sees_all_since(&tag.commit, [tip, tip]))
        })?;
        match (nearest(&tags), failure) {
            (None, Some(problem)) => Err(problem.help("fetch them first: `git fetch --tags`")),
            (found, _) => Ok(found),
        }
    }

    /// What landed after `since`, up to `tip`, oldest first.
    pub fn landings(&self, since: &str, tip: &str, trailer: &str) -> Result<Vec<Landing>> {
        let format = format!("--format=%H %P%n%(trailers:key={trailer},valueonly,unfold)");
        let log =
            self.git(["log", "-z", "--no-show-signature", &format, tip, "--not", since, "--"]);
        let log = log.read()?;
        let mut unclaimed: HashMap<&str, (&str, &str)> = log
            .split('\0')
            .filter_map(|entry| {
                let (ids, trailers) = entry.split_once('\n')?;
                let (commit, parents) = ids.split_once(' ')?;
                Some((commit, (parents, trailers)))
            })
            .collect();
        let landing = |Commit { commit, .. }| {
            let (mut brought, mut trailers) = (Vec::new(), Vec::new());
            let mut pending = vec![commit.clone()];
            while let Some(next) = pending.pop() {
                if let Some((parents, values)) = unclaimed.remove(next.as_str()) {
                    pending.extend(parents.split(' ').map(String::from));
                    trailers.extend(values.lines().map(|value| value.trim().to_owned()));
                    brought.push(next);
                }
            }
            Landing { commit, brought, trailers }
        };
        Ok(self.first_parents(Some(since), tip)?.into_iter().map(landing).collect())
    }
}

/// The name of a fitting tag for each object, from lines of `ID refs/tags/NAME`.
fn tagged(listing: &str, pattern: &str) -> HashMap<String, String> {
    let tag = |line: &str| {
        let (id, reference) = line.split_once([' ', '\t'])?;
        let name = reference.strip_prefix("refs/tags/")?.trim_end_matches("^{}");
        glob_matches(pattern, name).then(|| (id.to_owned(), name.to_owned()))
    };
    listing.lines().filter_map(tag).collect()
}
