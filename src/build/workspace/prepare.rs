//! Runs `prepare`, and hands what it made to the other side.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::inputs::backdate;
use super::{Site, Workspace};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{CommandLine, Side};
use crate::sys::files;

impl Workspace {
    /// Runs `prepare` at `site`, on the active side, and gives `others` the files that it made.
    pub fn prepare(&self, mut site: Site, command: &CommandLine, others: &[Side]) -> Result<()> {
        let own = site.side;
        let root = self.live_root();
        // A folder tagged as a cache, such as Cargo's `target`, holds head's build and no input.
        let list = || -> Result<BTreeMap<PathBuf, (bool, Option<SystemTime>)>> {
            let entries = files::walk(&root, |path| {
                !self.is_own_git_folder(own, path)
                    && !path.ends_with("__pycache__")
                    && !is_build_cache(&root.join(path))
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
        for (path, (is_folder, _)) in made {
            let is_source = |side: Side| self.checkouts[side].files.contains_key(&path);
            if !is_folder
                && is_source(own)
                && others.iter().any(|&side| {
                    self.checkouts[side].files.get(&path) != self.checkouts[own].files.get(&path)
                })
            {
                return Err(Diagnostic::new(format!(
                    "`prepare` rewrote `{}`, which differs between the sides",
                    path.display()
                ))
                .help("move that step into `build`, which each side runs for itself"));
            }
            backdate(&root.join(&path))?;
            for &side in others.iter().filter(|&&side| is_source(own) || !is_source(side)) {
                let to = self.root_of(side).join(&path);
                if is_folder {
                    files::create_folder(&to)?
                } else {
                    files::copy_entry(&root.join(&path), &to)?
                }
            }
        }
        Ok(())
    }
}

fn is_build_cache(folder: &Path) -> bool {
    folder.join("CACHEDIR.TAG").exists() && !folder.join("pyvenv.cfg").exists()
}
