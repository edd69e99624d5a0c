//! Has a build lay its code out differently, whatever its build system, through stand-ins for its compilers.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::Workspace;
use crate::diagnostic::{Context, Result};
use crate::model::shell_words;
use crate::sys::files;

/// Rust links through the first.
const COMPILERS: [&str; 6] = ["cc", "c++", "gcc", "g++", "clang", "clang++"];

impl Workspace {
    /// From now on, builds get the layout of this `number`, which starts at 1.
    pub fn use_layout(&mut self, number: u32) -> Result<()> {
        let env = self.build_environment();
        let search_path = env.get(std::ffi::OsStr::new("PATH")).cloned().unwrap_or_default();
        let folder = self.slot.keeping(&format!("layout-{number}"));
        files::empty_folder(&folder)?;
        let chosen = ["CC", "CXX"].into_iter().filter_map(|name| std::env::var(name).ok());
        for name in
            COMPILERS.map(String::from).into_iter().chain(chosen.filter(|it| !it.contains('/')))
        {
            let Some(real) = files::find_in(&search_path, &name) else { continue };
            let path = folder.join(name);
            files::write(&path, stand_in(&real, &search_path.to_string_lossy(), number))?;
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755))
                .cannot("write", &path)?;
        }
        self.stand_ins = Some(folder);
        Ok(())
    }
}

/// Both sides' functions start at the same place in a cache line, with padding that never runs between them.
fn stand_in(real: &Path, search_path: &str, number: u32) -> String {
    let (real, search_path) = (shell_words([real.to_string_lossy()]), shell_words([search_path]));
    let padding = 80 * number;
    format!(
        r#"#!/bin/sh
PATH={search_path}
case " $* " in
  *" -c "* | *" -E "* | *" -S "*) ;;
  *" -fuse-ld=lld "*) set -- "$@" '-Wl,--shuffle-sections=.text*={number}' ;;
  *" -fuse-ld=mold "*) set -- "$@" -Wl,--shuffle-sections={number} ;;
esac
exec {real} "$@" -falign-functions=64 -fpatchable-function-entry={padding},{padding}
"#
    )
}
