//! Which compilers and interpreters a side uses.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Workspace;
use crate::model::Side;
use crate::sys::elf;

/// Asked inside the checkout, where toolchain files take effect.
const PROBES: [(&[&str], &str, &str); 4] = [
    (&["Cargo.toml"], "rustc", "--version"),
    (&["go.mod"], "go", "version"),
    (&["pyproject.toml", "setup.py", ".python-version"], "python3", "--version"),
    (&["package.json"], "node", "--version"),
];

impl Workspace {
    /// The version of each toolchain that any folder of the active side may use.
    pub(super) fn toolchains(&self, side: Side) -> Vec<Option<String>> {
        let is_used = |markers: &[&str]| {
            markers.iter().any(|name| self.tracked_named(side, name).next().is_some())
        };
        PROBES
            .iter()
            .filter(|(markers, ..)| is_used(markers))
            .map(|(_, program, flag)| self.build_process(program).args([flag]).read().ok())
            .collect()
    }

    /// The versions in use on the active side, with those that signed `programs`.
    pub fn compilers(&self, side: Side, programs: &[PathBuf]) -> Vec<String> {
        let files = &self.checkouts[side].files;
        let present = |name: &&str| {
            self.project.ancestors().any(|folder| files.contains_key(&folder.join(name)))
        };
        let asked = PROBES.iter().filter(|(markers, ..)| markers.iter().any(present)).filter_map(
            |(_, program, flag)| {
                let version = self.build_process(program).args([flag]).read().ok()?;
                Some(if *program == "node" { format!("node {version}") } else { version })
            },
        );
        let built = programs.iter().filter(|program| {
            program.canonicalize().is_ok_and(|real| real.starts_with(self.live_root()))
        });
        let signed = built
            .flat_map(|program| elf::compilers(program))
            .map(|text| text.replace("rustc version", "rustc"));
        asked.chain(signed).collect::<BTreeSet<_>>().into_iter().collect()
    }
}
