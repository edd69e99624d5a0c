//! Both built sides as one archive. CI artifacts would lose loose files' modes and links.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::{Workspace, slot};
use crate::diagnostic::Result;
use crate::lang::cargo::libraries::is_intermediate;
use crate::model::{Side, UntrackedFile};
use crate::sys::process::Process;
use crate::sys::{disk, files};

impl Workspace {
    fn tar(&self) -> Result<Process> {
        self.slot.deactivate()?;
        Ok(Process {
            cwd: self.slot.keeping(""),
            timeout: Duration::from_secs(3600),
            deadline: self.repository.deadline,
            ..Process::new("tar")
        })
    }

    pub fn pack(&self, archive: &Path) -> Result<()> {
        let (tar, mut list) = (self.tar()?, Vec::new());
        for side in Side::BOTH {
            let (root, inside) = (self.root_of(side), Path::new(side.name()).join(slot::CHECKOUT));
            // This file holds the path of the user's repository, which differs on each runner.
            let is_borrowed = |path: &Path| {
                path.ends_with("objects/info/alternates")
                    && path.ancestors().nth(3).is_some_and(|git| self.is_own_git_folder(side, git))
            };
            for (path, _) in
                files::walk(&root, |it| !is_borrowed(it) && !is_intermediate(&root.join(it)))?
            {
                list.extend(inside.join(path).as_os_str().as_encoded_bytes().iter().chain(b"\0"));
            }
        }
        let names = self.slot.scratch().join("packed");
        files::write(&names, list)?;
        let tar = tar.args(["--format=posix", "--no-recursion", "--null", "-T"]).args([&names]);
        tar.args(["-cf"]).args([archive]).read().map(drop).map_err(|problem| {
            let problem = problem
                .during("cannot pack the builds")
                .or_help("check that `--out` can be written to");
            disk::blame(problem, [archive.to_owned()])
        })
    }

    pub fn unpack(&self, archive: &Path) -> Result<()> {
        // A source that a build removed must be gone here too.
        for side in Side::BOTH {
            let root = self.root_of(side);
            let mut tracked = self.checkouts[side].files.keys();
            tracked.try_for_each(|path| files::remove(&root.join(path)))?;
        }
        let tar = self.tar()?.args(["--no-same-owner", "-xf"]).args([archive]);
        tar.read().map(drop).map_err(|problem| {
            problem.during("cannot unpack the prebuilt sides").or_help("run `perfgate build` again")
        })
    }

    /// Stands for a side's tracked files. A report that was saved in the checkout is none of them.
    pub fn tree_digest(&self, side: Side) -> String {
        let checkout = &self.checkouts[side];
        let tracked = checkout.files.iter().filter(|(path, _)| !checkout.untracked.contains(*path));
        let entries = tracked.flat_map(|(path, blob)| {
            [path.as_os_str().as_encoded_bytes(), b"\0", blob.as_bytes(), b"\0"]
        });
        files::digest(entries.collect::<Vec<_>>().concat())
    }

    /// Head's, with none marked as used yet.
    pub fn untracked_files(&self) -> BTreeMap<String, UntrackedFile> {
        let head = &self.checkouts.head;
        let describe = |path: &std::path::PathBuf| {
            let file = UntrackedFile { content: head.files.get(path)?.clone(), is_used: false };
            Some((path.to_string_lossy().into_owned(), file))
        };
        head.untracked.iter().filter_map(describe).collect()
    }
}
