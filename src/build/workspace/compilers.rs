//! Which compilers and interpreters a side uses.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Workspace;
use crate::lang::{self, LANGUAGES, VersionProbe};
use crate::model::Side;
use crate::sys::elf;

impl Workspace {
    /// Asked inside the checkout, where toolchain files take effect.
    fn versions(&self, is_present: impl Fn(&&str) -> bool) -> Vec<Option<String>> {
        let ask = |VersionProbe { command: [program, flag], prefix, .. }: &VersionProbe| {
            Some(format!("{prefix}{}", self.build_process(program).args([flag]).read().ok()?))
        };
        let probes = LANGUAGES.iter().flat_map(|language| &language.version);
        probes.filter(|probe| probe.markers.iter().any(&is_present)).map(ask).collect()
    }

    /// The version of each toolchain that any folder of the active side may use.
    pub(super) fn toolchains(&self, side: Side) -> Vec<Option<String>> {
        self.versions(|name| lang::named(&self.checkouts[side].files, name).next().is_some())
    }

    /// The versions in use on the active side, with those that signed `programs`.
    pub fn compilers(&self, side: Side, programs: &[PathBuf]) -> Vec<String> {
        let (files, above) = (&self.checkouts[side].files, || self.project.ancestors());
        let asked = self.versions(|name| above().any(|it| files.contains_key(&it.join(name))));
        let built = programs.iter().filter(|program| {
            program.canonicalize().is_ok_and(|real| real.starts_with(self.live_root()))
        });
        let signed = built
            .flat_map(|program| elf::compilers(program))
            .map(|text| text.replace("rustc version", "rustc"));
        asked.into_iter().flatten().chain(signed).collect::<BTreeSet<_>>().into_iter().collect()
    }
}
