//! Acceptances that would otherwise be forgotten, such as a merged pull request's labels.

use serde::{Deserialize, Serialize};

use super::store::{Store, commit_of, file_stem};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::short_commit;
use crate::sys::git::{Remote, Repository};

const FOLDER: &str = "accepted";

/// Leave for some benchmarks to rise in the commits after `since`, up to `commit`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Accepted {
    pub since: String,
    pub commit: String,
    /// A name or a glob.
    pub pattern: String,
    pub source: String,
    /// When it was given, in RFC 3339 form to the millisecond.
    #[serde(default)]
    pub given: String,
    /// It takes back what was given earlier for this commit and pattern.
    #[serde(default)]
    pub withdraws: bool,
}

#[derive(Default)]
pub struct Known {
    pub accepted: Vec<Accepted>,
    /// The commits whose acceptances cannot be read.
    pub damaged: Vec<String>,
    /// Why the remote could not be asked.
    pub unreached: Option<Diagnostic>,
}

pub fn save(repository: &Repository, accepted: &[Accepted]) -> Result<()> {
    let Some(first) = accepted.first() else { return Ok(()) };
    let file = |each: &Accepted| {
        let json = serde_json::to_vec(each).context("cannot write an acceptance")?;
        Ok((format!("{FOLDER}/{}.json", file_stem(&each.commit, &json)), json))
    };
    let files = accepted.iter().map(file).collect::<Result<_>>()?;
    Store::of_acceptances(repository).add(&format!("Accept {}", short_commit(&first.commit)), files)
}

/// Leaves a local copy, even an empty one, for a later step that cannot reach the remote.
pub fn fetch(repository: &Repository, remote: &Remote) -> Result<()> {
    let store = Store::of_acceptances(repository);
    store.pull(remote)?;
    if store.tip()?.is_none() { store.add("Start", Vec::new()) } else { Ok(()) }
}

/// Those here and on the remote. Without the remote, a local copy has to do. No ref changes.
pub fn load(repository: &Repository) -> Result<Known> {
    let store = Store::of_acceptances(repository);
    let local = store.tip()?;
    let mut known = Known::default();
    let remote =
        match repository.default_remote().map(|remote| (store.ledger.download(&remote), remote)) {
            Some((Ok(Some(tip)), remote)) => Some(store.readable_on(&remote, tip)?),
            Some((Err(problem), _)) if local.is_none() => return Err(problem),
            Some((Err(problem), _)) => {
                known.unreached = Some(problem);
                None
            }
            _ => None,
        };
    for tip in local.iter().chain(&remote) {
        let entries = store.ledger.list(tip, FOLDER)?;
        let objects: Vec<String> = entries.iter().map(|entry| entry.object.clone()).collect();
        let parsed = store.ledger.read(&objects, |json| serde_json::from_slice(json?).ok())?;
        for (entry, accepted) in entries.iter().zip(parsed) {
            match accepted {
                Some(accepted) => known.accepted.push(accepted),
                None => known.damaged.push(commit_of(&entry.path).into()),
            }
        }
    }
    // Accepting a commit again mends it.
    known.damaged.retain(|commit| !known.accepted.iter().any(|each| each.commit == *commit));
    let withdrawals: Vec<Accepted> = known.accepted.extract_if(.., |each| each.withdraws).collect();
    known.accepted.retain(|each| {
        !withdrawals.iter().any(|later| {
            (&later.commit, &later.pattern) == (&each.commit, &each.pattern)
                && later.given >= each.given
        })
    });
    Ok(known)
}
