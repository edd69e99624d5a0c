//! A ledger with a format version, kept in step with a remote's.

use std::time::Duration;

use crate::diagnostic::{Diagnostic, Result};
use crate::sys::git::{Ledger, Remote, Repository};

/// The version of the files' layout. Adding a field or a folder does not change it.
const FORMAT: u64 = 1;
const FORMAT_FILE: &str = "format";
/// Each lost race is another job's win, so this many jobs can push at once.
const MOST_PUSHES: u32 = 200;
/// Failures that no other job's push explains.
const MOST_REFUSALS: u32 = 4;

pub struct Store {
    pub(super) ledger: Ledger,
}

impl Store {
    /// The results of one gate.
    pub fn of_results(repository: &Repository, key: &str) -> Self {
        Self { ledger: Ledger::new(repository, format!("refs/perfgate/history/{key}")) }
    }

    /// Kept apart from the results, so that a pull request has little to fetch.
    pub fn of_acceptances(repository: &Repository) -> Self {
        Self { ledger: Ledger::new(repository, "refs/perfgate/accepted".into()) }
    }

    pub fn reference(&self) -> &str {
        &self.ledger.reference
    }

    /// The local copy, if there is one.
    pub fn tip(&self) -> Result<Option<String>> {
        self.ledger.tip().map(|tip| self.readable(tip, "here")).transpose()
    }

    /// The remote's copy, if it has one. No ref changes.
    pub(super) fn remote_tip(&self, remote: &Remote) -> Result<Option<String>> {
        self.ledger.download(remote)?.map(|tip| self.readable_on(remote, tip)).transpose()
    }

    pub(super) fn readable_on(&self, remote: &Remote, tip: String) -> Result<String> {
        self.readable(tip, &format!("on `{}`", remote.name))
    }

    fn readable(&self, tip: String, place: &str) -> Result<String> {
        let parse = |bytes: Option<&[u8]>| str::from_utf8(bytes?).ok()?.trim().parse().ok();
        let format: Option<u64> =
            self.ledger.read(&[format!("{tip}:{FORMAT_FILE}")], parse)?.pop().flatten();
        let reference = self.reference();
        match format {
            Some(1..=FORMAT) => Ok(tip),
            Some(newer @ 1..) => Err(Diagnostic::new(format!(
                "`{reference}` {place} has format {newer}, but this perfgate reads formats up to {FORMAT}"
            ))
            .help("update perfgate")),
            _ => Err(Diagnostic::new(format!(
                "`{reference}` {place} has no readable `{FORMAT_FILE}` file, so perfgate did not write it or it is damaged"
            ))
            .help(format!("point it at an earlier commit, or delete it: `git update-ref -d {reference}`"))),
        }
    }

    pub(super) fn add(&self, message: &str, mut files: Vec<(String, Vec<u8>)>) -> Result<()> {
        self.tip()?;
        files.push((FORMAT_FILE.into(), format!("{FORMAT}\n").into()));
        self.ledger.add(message, &files)
    }

    /// Adds the remote's files to the local copy, and gives the remote's tip.
    pub fn pull(&self, remote: &Remote) -> Result<Option<String>> {
        self.tip()?;
        let theirs = self.remote_tip(remote)?;
        theirs.iter().try_for_each(|theirs| self.ledger.absorb(theirs))?;
        Ok(theirs)
    }

    /// False if the remote already had everything.
    pub fn push(&self, remote: &Remote) -> Result<bool> {
        let mut theirs = self.pull(remote)?;
        let (mut pushes, mut refusals) = (0, 0);
        while self.ledger.tip() != theirs {
            let Err(problem) = self.ledger.upload(remote) else { return Ok(true) };
            pushes += 1;
            // At random, so that the losers of one race do not all meet in the next.
            std::thread::sleep(Duration::from_millis(fastrand::u64(..100 << pushes.min(5))));
            let before = std::mem::replace(&mut theirs, self.pull(remote)?);
            refusals = if before == theirs { refusals + 1 } else { 0 };
            if refusals == MOST_REFUSALS || pushes == MOST_PUSHES {
                return Err(problem.help(
                    "nothing is lost here; get leave to push (`contents: write` in GitHub Actions), and run it again",
                ));
            }
        }
        Ok(pushes > 0)
    }
}

/// Different for different contents, so that no two writers ever claim one path.
pub(super) fn file_stem(commit: &str, content: &[u8]) -> String {
    let digest = crate::sys::files::digest(content);
    format!("{}/{commit}-{}", &commit[..2], &digest[..12])
}

/// The commit that a file is about, which its name tells even if its content is damaged.
pub(super) fn commit_of(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.split('-').next().unwrap_or_default()
}
