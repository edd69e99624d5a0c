//! Runs `prepare`, and hands what it made to the other side.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::inputs::backdate;
use super::{Site, Workspace};
use crate::diagnostic::{Diagnostic, Result};
use crate::lang::cargo::libraries::is_target_folder;
use crate::lang::installed::Packages;
use crate::lang::is_derived_file;
use crate::lang::workload_files;
use crate::model::{CommandLine, Side};
use crate::sys::{elf, files};

impl Workspace {
    /// Runs `prepare` at `site`, on the active side, and gives the paths that it made.
    pub fn prepare(&self, mut site: Site, command: &CommandLine) -> Result<Vec<PathBuf>> {
        let own = site.side;
        let root = self.live_root();
        // What Cargo and the interpreters compile is head's build, and no input.
        let list = || -> Result<BTreeMap<PathBuf, (bool, Option<SystemTime>)>> {
            let entries = files::walk(&root, |path| {
                !self.is_own_git_folder(own, path)
                    && !is_derived_file(path)
                    && !is_target_folder(&root.join(path))
            })?;
            Ok(entries
                .into_iter()
                .map(|(path, metadata)| (path, (metadata.is_dir(), metadata.modified().ok())))
                .collect())
        };
        let before = list()?;
        site.settings.clear();
        self.build(&site, command)
            .map_err(|problem| problem.during(format_args!("`prepare` failed on {own}")))?;
        let made = list()?.into_iter().filter(|(path, stamp)| before.get(path) != Some(stamp));
        made.map(|(path, _)| backdate(&root.join(&path)).map(|()| path)).collect()
    }

    /// Those of the files `made` that are no code, and that the sides have different versions of.
    pub fn unlike_data(&self, made: Vec<PathBuf>) -> BTreeSet<PathBuf> {
        let is_data = |path: &PathBuf| {
            workload_files::is_data(path)
                && !Packages::is_managed(path)
                && !elf::is_elf(&self.root_of(Side::Base).join(path))
        };
        made.into_iter().filter(|path| is_data(path) && self.differs(path)).collect()
    }

    /// Whether the sides' files at this path are unlike as they are now.
    pub fn differs(&self, path: &Path) -> bool {
        let checksum = |side| files::checksum(&self.root_of(side).join(path)).ok();
        checksum(Side::Base) != checksum(Side::Head)
    }

    /// Gives the other side what `prepare` has `made` on `own`.
    pub fn share_prepared(&self, own: Side, made: &[PathBuf]) -> Result<()> {
        for path in made {
            let (from, to) = (self.root_of(own).join(path), self.root_of(own.other()).join(path));
            match [own, own.other()].map(|side| self.checkouts[side].files.get(path)) {
                _ if from.is_dir() && !from.is_symlink() => files::create_folder(&to)?,
                [None, Some(_)] => {}
                [Some(source), other] if other != Some(source) => {
                    let message = format!(
                        "`prepare` rewrote `{}`, which differs between the sides",
                        path.display()
                    );
                    return Err(Diagnostic::new(message)
                        .help("move that step into `build`, which each side runs for itself"));
                }
                _ => files::copy_entry(&from, &to)?,
            }
        }
        Ok(())
    }
}
