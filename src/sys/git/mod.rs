//! The user's repository.
//!
//! Only the `git` program reads it. git2 compares texts, and puts back the files that a run changed
//! in our own checkouts (`build/workspace`). It is kept from here because libgit2:
//!
//! - cannot open a repository with SHA-256 or reftable at all, and ignores `git replace`;
//! - does not see the credentials of a CI checkout, so it cannot fetch or push;
//! - runs no filter such as LFS and refuses a sparse or split index, so it cannot check out;
//! - never fetches the trees and files that a partial clone lacks;
//! - misses settings from `GIT_CONFIG_COUNT` and `includeIf hasconfig`, which may name remotes;
//! - gives a message as it was stored, where `git log` converts its encoding.

mod ancestry;
mod baseline;
mod discovery;
mod ledger;
mod lookup;

pub use baseline::PATIENCE;
pub use discovery::{version, version_from};
pub use ledger::{Entry, Ledger};

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::descendants::Deadline;
use super::process::Process;
use crate::diagnostic::{Diagnostic, Result};

/// Downloads objects. No branch, tag or `FETCH_HEAD` changes.
const FETCH: [&str; 6] = [
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--refmap=",
];

/// Set by git for its hooks. They would point every command of ours at the user's index.
pub const LOCATION_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

/// `git`, run in `folder`, with no hooks, prompts or background work.
pub fn command(folder: &Path) -> Process {
    let settings = [
        "core.hooksPath=/dev/null",
        "core.fsmonitor=false",
        "gc.auto=0",
        "maintenance.auto=false",
        "submodule.recurse=false",
    ];
    let mut git = Process::new("git").args(with_settings(&settings));
    // Credential helpers may need the caller's tokens.
    git.env = std::env::vars_os()
        .filter(|(name, _)| !LOCATION_VARIABLES.iter().any(|each| name == each))
        .collect();
    git.cwd = folder.to_owned();
    git.timeout = Duration::from_secs(3600);
    git.var("GIT_TERMINAL_PROMPT", "0")
        .var("GIT_OPTIONAL_LOCKS", "0")
        .var("GIT_LFS_SKIP_SMUDGE", "0")
        .var("LC_ALL", "C")
}

/// Flags that set these for one command.
pub fn with_settings<'a>(settings: &[&'a str]) -> Vec<&'a str> {
    settings.iter().flat_map(|setting| ["-c", setting]).collect()
}

/// The records of `-z` output.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

pub fn path_from(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

#[derive(Clone, Debug)]
pub struct Repository {
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// Shared by all of a repository's worktrees.
    pub common_dir: PathBuf,
    /// For every command that is run in it.
    pub deadline: Deadline,
}

impl Repository {
    pub fn git<S: Into<OsString>>(&self, args: impl IntoIterator<Item = S>) -> Process {
        self.git_in(&self.root).args(args)
    }

    /// `git` with this repository's objects and settings, but another working tree.
    pub fn git_in(&self, work_tree: &Path) -> Process {
        Process { deadline: self.deadline, ..command(work_tree) }
            .var("GIT_DIR", &self.git_dir)
            .var("GIT_WORK_TREE", work_tree)
    }

    pub fn head(&self) -> Result<String> {
        self.commit("HEAD").ok_or_else(|| {
            Diagnostic::new("this repository has no commit yet")
                .help("commit once, so that there is something to compare with")
        })
    }

    pub fn setting(&self, key: &str) -> Option<String> {
        self.git(["config", "--get", key]).read().ok()
    }

    /// `origin` first.
    pub fn remotes(&self) -> Vec<String> {
        let mut remotes: Vec<String> =
            self.git(["remote"]).read().unwrap_or_default().lines().map(str::to_owned).collect();
        remotes.sort_by_key(|remote| remote != "origin");
        remotes
    }

    pub fn default_remote(&self) -> Option<Remote> {
        self.remotes().into_iter().next().map(|name| Remote { name, token_server: None })
    }

    /// The commits at which a shallow clone's history is cut off.
    fn shallow_boundary(&self) -> Vec<String> {
        super::files::read_text(&self.common_dir.join("shallow"))
            .lines()
            .map(str::to_owned)
            .collect()
    }

    fn fetch(&self, remote: &str, commits: &[String], depth: Option<u32>) -> Result<()> {
        let fetch = self.git(FETCH).args(depth.map(|depth| format!("--depth={depth}")));
        let fetched = fetch.args(["--", remote]).args(commits).read().map(drop);
        fetched.map_err(|problem| problem.during(format_args!("cannot fetch from `{remote}`")))
    }

    /// Makes sure that a commit, given by its full id, is here.
    pub fn obtain(&self, commit: &str) -> Result<()> {
        let mut failure = Diagnostic::new(format!("commit {commit} is not in this repository"));
        if self.commit(commit).is_some() {
            return Ok(());
        }
        let depth = (!self.shallow_boundary().is_empty()).then_some(1);
        for remote in self.remotes() {
            match self.fetch(&remote, &[commit.to_owned()], depth) {
                Ok(()) => return Ok(()),
                Err(problem) => failure = problem,
            }
        }
        Err(failure)
    }
}

#[derive(Clone, Debug)]
pub struct Remote {
    pub name: String,
    /// The one server that is given `PERFGATE_TOKEN`, in place of the checkout's credentials.
    pub token_server: Option<String>,
}
