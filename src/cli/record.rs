//! `perfgate record`

use super::Finish;
use super::check::ProjectFlags;
use super::console::Console;
use super::history::StoreFlags;
use crate::diagnostic::{Diagnostic, Result};
use crate::history::Store;
use crate::model::units::counted;
use crate::model::{Commit, short_commit};
use crate::pipeline::record;
use crate::plan::{Acceptance, Options};
use crate::sys::descendants;
use crate::sys::git::{Remote, Repository};

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A commit, or the first-parent commits of a range OLD..NEW
    #[arg(value_name = "COMMITS", default_value = "HEAD")]
    commits: String,
    /// Record only these benchmarks: whole names, parts of names, or globs
    #[arg(long, value_name = "FILTER")]
    bench: Vec<String>,
    /// Measure again what was already recorded on a host like this one
    #[arg(long)]
    force: bool,
    /// Let this benchmark's rise in these commits raise its allowance since the anchor
    #[arg(long, value_name = "BENCH")]
    accept: Vec<String>,
    /// Take back what was accepted for this benchmark in these commits, as it was written then
    #[arg(long, value_name = "BENCH", conflicts_with = "accept")]
    withdraw: Vec<String>,
    /// Send the history to the remote
    #[arg(long)]
    push: bool,
    #[command(flatten)]
    store: StoreFlags,
    #[command(flatten)]
    project: ProjectFlags,
}

const EXAMPLES: &str = "\
Examples:
  perfgate record --push
  perfgate record v1.0..main
  perfgate record 3f9c2ab --accept parse --push

Exit codes: 0 everything is recorded, 2 something could not be. The rest is kept.";

pub fn run(arguments: Arguments, console: &Console) -> Result<Finish> {
    descendants::supervise()?;
    let repository = Repository::current()?;
    let store = arguments.store.open(&repository);
    let commits = record::commits(&repository, &arguments.commits)?;
    let nowhere =
        || Diagnostic::new("there is no remote to push to").help("add one, or leave `--push` out");
    let remote = arguments.push.then(|| arguments.store.remote(&repository).ok_or_else(nowhere));
    let remote = remote.transpose()?;
    // Before the slow part, and so that what other jobs recorded is not measured again.
    remote.iter().try_for_each(|remote| store.pull(remote).map(drop))?;
    let mut skipped = record::already_recorded(&store, &commits)?;
    let options = Options { filters: arguments.bench, ..arguments.project.options() };
    skipped.retain(|_| !arguments.force && options.program.is_empty());
    for pattern in &arguments.withdraw {
        record::withdraw(&repository, &commits, pattern)?;
        console.step("Withdrew", pattern);
    }

    let tally = record::run(
        &options,
        &store,
        &commits,
        &skipped,
        &|event| console.progress(event),
        &|problem| console.error(&problem),
    )?;
    let notes = [
        (tally.skipped, "already recorded (`--force` measures again)"),
        (tally.failed, "could not be measured in full"),
    ];
    let notes = notes.iter().filter(|(count, _)| *count > 0);
    let notes: String = notes.map(|(count, note)| format!("; {count} {note}")).collect();
    let recorded = counted(tally.recorded, "commit");
    console.print(&format!("Recorded {recorded} in {}{notes}\n", store.reference()))?;
    let accepted = accept(&repository, &store, &commits, arguments.accept, console);
    remote.iter().try_for_each(|remote| push(&repository, &store, remote, console))?;
    accepted?;
    Ok(if tally.failed > 0 { Finish::CouldNotJudge } else { Finish::Passed })
}

fn accept(
    repository: &Repository,
    store: &Store,
    commits: &[Commit],
    patterns: Vec<String>,
    console: &Console,
) -> Result<()> {
    let (Some(first), Some(last), false) = (commits.first(), commits.last(), patterns.is_empty())
    else {
        return Ok(());
    };
    let since = repository.parents(&first.commit).into_iter().next().ok_or_else(|| {
        Diagnostic::new("the first commit has no rise to accept").help("leave `--accept` out")
    })?;
    patterns
        .iter()
        .try_for_each(|pattern| record::ensure_recorded(store, &last.commit, pattern))?;
    let subject = format!("{} in {}", patterns.join(", "), short_commit(&last.commit));
    let acceptance = |pattern| Acceptance { pattern, source: "by `--accept`".into() };
    let acceptances: Vec<Acceptance> = patterns.into_iter().map(acceptance).collect();
    record::accept(repository, &since, &last.commit, &acceptances)?;
    console.step("Accepted", &subject);
    Ok(())
}

/// The results, and any acceptances.
pub fn push(
    repository: &Repository,
    results: &Store,
    remote: &Remote,
    console: &Console,
) -> Result<()> {
    for store in [&Store::of_acceptances(repository), results] {
        if store.tip()?.is_some() && store.push(remote)? {
            console.step("Pushed", &format!("{} to {}", store.reference(), remote.name));
        }
    }
    Ok(())
}
