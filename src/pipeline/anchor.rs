//! Finds the anchor, and what was accepted since. No figure is taken from the history.

use std::collections::BTreeMap;

use crate::build::checkouts::Checkouts;
use crate::build::setup::Setup;
use crate::build::sides::of_its_own;
use crate::diagnostic::{Diagnostic, Result};
use crate::history::accepted;
use crate::judge;
use crate::model::{Caveat, Revision, short_commit};
use crate::plan::{Anchor, Landings, Options, TRAILER};
use crate::sys::git::Repository;

/// `None` if nothing is held to one. It is found from base, so that a change cannot move its own anchor.
pub fn find(
    setup: &Setup,
    checkouts: &Checkouts,
    options: &Options,
) -> Result<Option<std::result::Result<Anchor, Caveat>>> {
    let Checkouts { rules, versions, .. } = checkouts;
    let config = rules.governing.anchor.as_ref().filter(|it| !it.limits().0.is_empty());
    let (Some(config), true) = (config, versions.pair.is_a_change()) else { return Ok(None) };
    let (repository, base, reference) =
        (&setup.start.repository, versions.commits().base, config.reference());
    let _fetching = setup.slot.lock_repository()?;
    let found = match config.is_pattern() {
        true => repository.nearest_tag(reference, base),
        false => repository
            .start_of(reference, base)
            .map(|commit| Some(Revision { name: Some(reference.into()), commit })),
    };
    let problem = match found {
        Ok(Some(revision)) => {
            let since = landings(repository, &revision.commit, base);
            since.as_ref().err().cloned().map(of_its_own).transpose()?;
            return Ok(Some(Ok(Anchor { revision, since })));
        }
        missing => missing.err().map(of_its_own).transpose()?,
    };
    Ok(Some(Err(judge::without_anchor(
        reference,
        problem,
        rules.forgives_base,
        options.holds_to_base(),
    )?)))
}

fn landings(repository: &Repository, anchor: &str, base: &str) -> Result<Landings> {
    let (known, landings) =
        (accepted::load(repository)?, repository.landings(anchor, base, TRAILER)?);
    let landed_at: BTreeMap<&String, usize> = (0..)
        .zip(&landings)
        .flat_map(|(index, landing)| landing.brought.iter().map(move |commit| (commit, index)))
        .collect();
    if let Some(commit) = known.damaged.iter().find(|commit| landed_at.contains_key(commit)) {
        let commit = short_commit(commit);
        return Err(Diagnostic::new(format!("the acceptance of `{commit}` is damaged"))
            .help(format!("give it again: `perfgate record {commit} --accept BENCH --push`")));
    }
    let grant = |each: &accepted::Accepted| {
        let last = *landed_at.get(&each.commit)?;
        // On a branch that was merged, it says nothing about what else landed meanwhile.
        let is_merged = landings[last].commit != each.commit;
        let after = landed_at.get(&each.since).map_or(0, |since| since + 1);
        Some((each.pattern.clone(), if is_merged { last } else { after.min(last) }..last + 1))
    };
    let trailers = (0..)
        .zip(&landings)
        .flat_map(|(at, it)| it.trailers.iter().map(move |value| (value.clone(), at)));
    Ok(Landings {
        commits: landings.iter().map(|it| it.commit.clone()).collect(),
        trailers: trailers.collect(),
        grants: known.accepted.iter().filter_map(grant).collect(),
        unreached: known.unreached,
    })
}
