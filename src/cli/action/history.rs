//! The Action's part in the history. None of it can change a verdict, so a failure is a warning.

use std::path::Path;

use super::inputs::switch;
use super::labels::Grant;
use super::plan::Plan;
use crate::cli::console::Console;
use crate::cli::{job, outlet};
use crate::diagnostic::{Diagnostic, Result};
use crate::forge::event::{Event, variable};
use crate::forge::{baseline, commit_url};
use crate::history::records::Records;
use crate::history::timeline::{self, View};
use crate::history::{Store, accepted};
use crate::pipeline::record;
use crate::plan::Options;
use crate::report::html;
use crate::sys::descendants;
use crate::sys::git::{Remote, Repository};

fn remote(repository: &Repository) -> Result<Remote> {
    let remote = repository.default_remote().ok_or_else(|| {
        Diagnostic::new("the checkout has no remote").help("check out with `actions/checkout`")
    })?;
    Ok(Remote {
        token_server: variable("PERFGATE_TOKEN").and(variable("GITHUB_SERVER_URL")),
        ..remote
    })
}

fn warn(console: &Console, what: &str, outcome: Result<()>) {
    if let Err(problem) = outcome {
        console.error(&problem);
        let help = problem.help.as_deref().map(|help| format!("; {help}")).unwrap_or_default();
        job::warn(console, &format!("{what}: {problem}{help}"));
    }
}

/// Fetches the acceptances while there is a token. Those of a change that has just landed are
/// pushed before any slow work, since open pull requests inherit its rise at once.
pub(super) fn share_acceptances(
    repository: &Repository,
    event: &Event,
    plan: &Plan,
    grants: &[Grant],
    console: &Console,
) {
    // Measuring says so if it needs them and lacks them.
    remote(repository).and_then(|remote| accepted::fetch(repository, &remote)).ok();
    let share = || {
        let mut since =
            repository.base_of(&baseline::of_event(event, repository)?.0, &repository.head()?)?;
        for Grant { commit, acceptances } in grants {
            let Some(commit) = commit else { continue };
            record::accept(repository, &since, commit, acceptances)?;
            since.clone_from(commit);
        }
        Store::of_acceptances(repository).push(&remote(repository)?).map(drop)
    };
    const LOST: &str = "the accepted regression will not raise an anchor's allowance";
    if plan.acceptances.is_empty() || !event.is_push_to_default_branch() {
        return;
    }
    if plan.records {
        warn(console, LOST, share())
    } else {
        console.aside(&format!("note: this step does not record, so {LOST}\n"))
    }
}

pub(super) fn record(options: Options, key: &str, console: &Console) -> Result<()> {
    descendants::supervise()?;
    let complain = |problem| warn(console, "not recorded", Err(problem));
    let attempt = || {
        let repository = Repository::current()?;
        let (store, commits) =
            (Store::of_results(&repository, key), record::commits(&repository, "HEAD")?);
        let progress = |event: crate::model::Event<'_>| console.progress(event);
        record::run(&options, &store, &commits, &Default::default(), &progress, &complain)
    };
    attempt().map(drop).unwrap_or_else(complain);
    Ok(())
}

pub(super) fn push(key: &str, folder: &Path, console: &Console) -> Result<()> {
    let repository = Repository::current()?;
    let store = Store::of_results(&repository, key);
    let pushed = remote(&repository).and_then(|remote| store.push(&remote));
    let told = pushed
        .map(|sent| console.step(if sent { "Pushed" } else { "Unchanged" }, store.reference()));
    warn(console, "the history was not pushed (`record: false` turns it off)", told);
    if switch("history-page")? {
        warn(console, "the history's page was not written", page(&repository, &store, folder));
    }
    Ok(())
}

fn page(repository: &Repository, store: &Store, folder: &Path) -> Result<()> {
    let (records, mut caveats) = (Records::open(store)?, Vec::new());
    let line =
        crate::cli::history::line(repository, &records, &repository.head()?, false, &mut caveats)?;
    let view = View { includes: &|_| true, metrics: &[], smallest_step: None };
    let mut history = timeline::assemble(&records, line, &view)?;
    history.caveats.extend(caveats);
    let home = variable("GITHUB_SERVER_URL").zip(variable("GITHUB_REPOSITORY"));
    history.commit_url = home.and_then(|(server, name)| commit_url(&format!("{server}/{name}")));
    let folder = folder.join("history");
    outlet::write(&folder.join("index.html"), &html::history::render(&history))?;
    job::set_output("history-page", folder.display())
}
