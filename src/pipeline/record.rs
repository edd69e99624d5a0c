//! `record`: measure commits one by one, and store each result as soon as it is known.

use std::collections::BTreeSet;
use std::time::SystemTime;

use super::check;
use crate::diagnostic::{Diagnostic, Result, nearest, quoted};
use crate::history::Store;
use crate::history::accepted::{self, Accepted};
use crate::history::records::{self, Records};
use crate::model::units::counted;
use crate::model::{Commit, Event, Progress, name_matches, short_commit};
use crate::plan::{Acceptance, Options, Target};
use crate::sys::git::Repository;
use crate::sys::{disk, host};

const MOST_COMMITS: usize = 10_000;

#[derive(Default)]
pub struct Tally {
    pub recorded: usize,
    pub skipped: usize,
    /// Commits that could not be measured in full.
    pub failed: usize,
}

/// The commits that `COMMIT` or `OLD..NEW` stands for, oldest first.
pub fn commits(repository: &Repository, range: &str) -> Result<Vec<Commit>> {
    let or_head = |name: &str| match name.trim() {
        "" | "HEAD" => repository.head(),
        name => repository.find(name),
    };
    if range.contains("...") {
        return Err(Diagnostic::new(format!("`{range}` is not one line of commits"))
            .help("write the range with two dots: `OLD..NEW`"));
    }
    let Some((old, new)) = range.split_once("..") else {
        let commit = or_head(range)?;
        let parent = repository.parents(&commit).into_iter().next();
        let parent = parent.filter(|parent| repository.commit(parent).is_some());
        return repository.first_parents(parent.as_deref(), &commit);
    };
    let new = or_head(new)?;
    let commits =
        repository.first_parents(Some(&repository.start_of(&or_head(old)?, &new)?), &new)?;
    match commits.len() {
        0 => Err(Diagnostic::new(format!("there is no commit in `{range}`"))
            .help("write the older one first: `OLD..NEW`")),
        1..=MOST_COMMITS => Ok(commits),
        _ => Err(Diagnostic::new(format!("`{range}` is past the limit of 10,000 commits"))
            .help("record it in parts")),
    }
}

/// Remembers that the rise after `since`, up to `commit`, was intended.
pub fn accept(
    repository: &Repository,
    since: &str,
    commit: &str,
    acceptances: &[Acceptance],
) -> Result<()> {
    let accepted = |acceptance: &Acceptance| Accepted {
        since: since.into(),
        commit: commit.into(),
        pattern: acceptance.pattern.clone(),
        source: acceptance.source.clone(),
        given: now(),
        withdraws: false,
    };
    accepted::save(repository, &acceptances.iter().map(accepted).collect::<Vec<_>>())
}

/// Takes back what was accepted under `pattern` in any of `commits`.
pub fn withdraw(repository: &Repository, commits: &[Commit], pattern: &str) -> Result<()> {
    let mut given = accepted::load(repository)?.accepted;
    given.retain(|each| commits.iter().any(|known| known.commit == each.commit));
    let others = quoted(given.iter().map(|each| &each.pattern).collect::<BTreeSet<_>>());
    given.retain(|each| each.pattern == pattern);
    if given.is_empty() {
        let help = if others.is_empty() {
            "name the commit that was accepted".into()
        } else {
            format!("what was accepted there is {others}")
        };
        return Err(
            Diagnostic::new(format!("`{pattern}` was not accepted in these commits")).help(help)
        );
    }
    let withdrawal = |each| Accepted { given: now(), withdraws: true, ..each };
    accepted::save(repository, &given.into_iter().map(withdrawal).collect::<Vec<_>>())
}

fn now() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}

/// A misspelt name would be stored, and raise no allowance.
pub fn ensure_recorded(store: &Store, commit: &str, pattern: &str) -> Result<()> {
    let records = Records::open(store)?.read(|each| each == commit)?;
    let sound = records.iter().filter_map(|(_, record)| record.as_ref().ok());
    let names: BTreeSet<&str> =
        sound.flat_map(|record| &record.benchmarks).map(|each| &*each.name).collect();
    if names.iter().any(|name| name_matches(pattern, name)) {
        return Ok(());
    }
    let help = match quoted(nearest(pattern, names, 3)) {
        near if near.is_empty() => "name a commit that can be measured".into(),
        near => format!("the nearest names are {near}"),
    };
    Err(Diagnostic::new(format!(
        "`{pattern}` was not accepted, because `{}` has no record of such a benchmark",
        short_commit(commit)
    ))
    .help(help))
}

/// Those of `commits` whose every benchmark was recorded on a host like this one.
pub fn already_recorded(store: &Store, commits: &[Commit]) -> Result<BTreeSet<String>> {
    let wanted: BTreeSet<&str> = commits.iter().map(|each| each.commit.as_str()).collect();
    let (host, records) = (host::describe(), Records::open(store)?);
    let sound =
        records.read(|commit| wanted.contains(commit))?.into_iter().filter_map(|(_, it)| it.ok());
    let done = sound.filter(|record| record.complete && record.environment.host == host);
    Ok(done.map(|record| record.commit).collect())
}

/// A commit that cannot be measured is given to `complain`, and the rest go on.
pub fn run(
    options: &Options,
    store: &Store,
    commits: &[Commit],
    skipped: &BTreeSet<String>,
    progress: Progress<'_>,
    complain: &dyn Fn(Diagnostic),
) -> Result<Tally> {
    let mut tally = Tally::default();
    // The Action's flags are for its check.
    let (policy, definitions, acceptances, prebuilt, profiles) = Default::default();
    let options =
        &Options { policy, definitions, acceptances, prebuilt, profiles, ..options.clone() };
    let is_whole =
        options.filters.is_empty() && options.shard.is_none() && options.program.is_empty();
    for (number, Commit { commit, subject, .. }) in (1..).zip(commits) {
        let short = short_commit(commit);
        if skipped.contains(commit) {
            tally.skipped += 1;
            continue;
        }
        let subject = &format!("{short} {subject} ({number}/{})", commits.len());
        progress(Event::Step { verb: "Recording", subject });
        let report = check::run(options, &Target::Alone(Some(commit.clone())), &|event| {
            // It would speak of a base, and there is none.
            if !matches!(event, Event::CheckingOut) {
                progress(event)
            }
        });
        check::ensure_not_cut_short(&report)?;
        // What stops a run before it gets to the commit would stop it for every commit.
        if let (Some(problem), None) = (report.errors.first(), &report.head) {
            return Err(problem.clone());
        }
        let stored = records::save(store, commit, &report, is_whole)
            .map_err(|problem| disk::blame(problem, std::env::current_dir()))?;
        if stored > 0 {
            tally.recorded += 1;
            let subject = &format!("{} for {short}", counted(stored, "benchmark"));
            progress(Event::Step { verb: "Stored", subject });
        }
        let own = report.benchmarks.into_iter().filter(|each| each.is_an_error());
        let problems: Vec<Diagnostic> =
            report.errors.into_iter().chain(own.filter_map(|each| each.error)).collect();
        tally.failed += usize::from(!problems.is_empty());
        problems.into_iter().for_each(|problem| complain(problem.during(short)));
    }
    Ok(tally)
}
