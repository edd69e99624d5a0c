//! Both built sides as one archive. CI artifacts would lose loose files' modes and links.

use std::path::Path;
use std::time::Duration;

use super::Workspace;
use crate::diagnostic::Result;
use crate::model::Side;
use crate::sys::files;
use crate::sys::process::Process;

/// Needed to build, and never to run.
const LEFT_OUT: [&str; 5] = [".git", "*.rlib", "*.rmeta", "incremental", ".fingerprint"];

impl Workspace {
    fn tar(&self) -> Result<Process> {
        self.slot.park()?;
        Ok(Process {
            cwd: self.slot.keeping(""),
            timeout: Duration::from_secs(3600),
            ..Process::new("tar")
        })
    }

    pub fn pack(&self, archive: &Path) -> Result<()> {
        let tar = self
            .tar()?
            .args(LEFT_OUT.map(|pattern| format!("--exclude={pattern}")))
            .args(["--format=posix", "-cf"])
            .args([archive]);
        tar.args(Side::BOTH.map(Side::name)).read().map(drop).map_err(|problem| {
            problem.during("cannot pack the builds").help("check the free space")
        })
    }

    pub fn unpack(&self, archive: &Path) -> Result<()> {
        let tar = self
            .tar()?
            .args(["--no-same-owner", "-xf"])
            .args([archive])
            .args(Side::BOTH.map(Side::name));
        tar.read().map(drop).map_err(|problem| {
            problem.during("cannot unpack the prebuilt sides").help("run `perfgate build` again")
        })
    }

    /// Stands for every source file of a side.
    pub fn source_digest(&self, side: Side) -> String {
        let entries = self.checkouts[side].files.iter().flat_map(|(path, blob)| {
            [path.as_os_str().as_encoded_bytes(), b"\0", blob.as_bytes(), b"\0"]
        });
        files::digest(entries.collect::<Vec<_>>().concat())
    }
}
