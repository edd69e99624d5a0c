//! Finds the repository around a folder, with a git that can work on it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

use super::{Repository, command, path_from};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::shell_words;
use crate::sys::descendants::Deadline;
use crate::sys::{files, version};

const OLDEST: (u32, u32) = (2, 30);
/// The folders that a CI job has checked out to be built.
const WORKSPACES: [&str; 2] = ["GITHUB_WORKSPACE", "CI_PROJECT_DIR"];

/// What git says of its version, if that is new enough.
pub fn version() -> Result<String> {
    version_from(OLDEST)
}

pub fn version_from(oldest: (u32, u32)) -> Result<String> {
    static TOLD: LazyLock<Result<String>> = LazyLock::new(|| {
        files::find_program("git").ok_or_else(|| Diagnostic::new("git is not installed"))?;
        command(Path::new("/")).args(["--version"]).read()
    });
    let told =
        TOLD.clone().map_err(|problem| problem.help("install it: `sudo apt-get install git`"))?;
    version::ensure("git", &told, oldest)
        .map_err(|problem| problem.help("install a newer git, or use a newer image"))?;
    Ok(told)
}

impl Repository {
    pub fn discover(start: &Path) -> Result<Self> {
        version()?;
        let foreign = start.ancestors().find(|folder| folder.join(".git").exists());
        let foreign = foreign.filter(|root| is_anothers(root) || is_anothers(&root.join(".git")));
        let mut git = command(start);
        // A container job runs as root in a checkout that the runner's user owns. Git checks the
        // owner only of a repository that it has to look for, and every later command names it too.
        if let Some(root) = foreign.filter(|root| is_the_jobs(root)) {
            git = git.var("GIT_DIR", root.join(".git")).var("GIT_WORK_TREE", root);
        }
        let output = git
            .args(["rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir"])
            .read_bytes();
        let unusable = || {
            let help = match foreign {
                Some(root) => format!(
                    "another user owns it; if you trust them, run `git config --global --add safe.directory {}`",
                    shell_words([root.to_string_lossy()])
                ),
                None => "run perfgate inside your project's repository".into(),
            };
            let place = start.display();
            Diagnostic::new(format!("{place} is not in a git checkout that can be used")).help(help)
        };
        let output = output.map_err(|problem| unusable().evidence(problem.evidence))?;
        let mut paths = output
            .split(|&byte| byte == b'\n')
            .map(|line| start.join(path_from(line)).canonicalize().ok());
        let mut next = || paths.next().flatten().ok_or_else(unusable);
        Ok(Self {
            root: next()?,
            git_dir: next()?,
            common_dir: next()?,
            deadline: Deadline::default(),
        })
    }

    /// The repository around the current folder.
    pub fn current() -> Result<Self> {
        Self::discover(&std::env::current_dir().context("cannot find the current folder")?)
    }
}

fn is_anothers(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.uid() != rustix::process::geteuid().as_raw())
}

fn is_the_jobs(root: &Path) -> bool {
    let workspaces = WORKSPACES.into_iter().filter_map(std::env::var_os);
    workspaces
        .filter_map(|folder| Path::new(&folder).canonicalize().ok())
        .any(|workspace| root.starts_with(workspace))
}
