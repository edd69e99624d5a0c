//! A changed file that holds code, and which parts of it changed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::gather::launcher::Launcher;
use crate::instrument::scripts::ScriptEdit;
use crate::instrument::tripwires::Wiring;
use crate::model::{Language, Side, Sides};
use crate::sys::{elf, files};

pub struct Suspect {
    /// Where it really is while its side runs.
    pub path: PathBuf,
    pub kind: Kind,
}

pub enum Kind {
    /// With the file that holds its wired code.
    Program {
        wiring: Arc<Wiring>,
        code: PathBuf,
    },
    Script(ScriptEdit),
}

/// A suspect's index, with an address in its program or the index of a function in its script.
pub type Spot = (usize, u64);

/// Those of one side.
pub struct Suspects {
    pub side: Side,
    all: Vec<Suspect>,
    by_path: BTreeMap<PathBuf, Option<usize>>,
}

impl Index<usize> for Suspects {
    type Output = Suspect;

    fn index(&self, index: usize) -> &Suspect {
        &self.all[index]
    }
}

impl Suspects {
    pub fn on(side: Side) -> Self {
        Self { side, all: Vec::new(), by_path: BTreeMap::new() }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Suspect> {
        self.all.iter()
    }

    /// For a file that differs, by its path on each side. `None` unless both have it, and it can be compared.
    pub fn find(
        &mut self,
        launcher: &Launcher<'_>,
        paths: Sides<&Path>,
        languages: &[Language],
    ) -> Option<usize> {
        let workspace = launcher.workspace;
        let real = Sides::from_fn(|side| {
            let root = workspace.root_of(side);
            let file = root
                .join(paths[side].strip_prefix(workspace.live_root()).ok()?)
                .canonicalize()
                .ok()?;
            let metadata = file.metadata().ok().filter(|it| it.is_file())?;
            Some((file.strip_prefix(root).ok()?.to_owned(), metadata.permissions()))
        });
        let (real, side, all) = (real.both()?, self.side, &mut self.all);
        let inner = real.map(|it| it.0.as_path());
        // One link must lead to one file.
        (real.base.1 == real.head.1 && (inner.base == inner.head || paths.base != paths.head))
            .then_some(())?;
        Language::of_source(inner[side]).is_none_or(|it| languages.contains(&it)).then_some(())?;
        *self.by_path.entry(inner[side].into()).or_insert_with(|| {
            all.push(Suspect {
                path: workspace.live_root().join(inner[side]),
                kind: read(launcher, inner, side)?,
            });
            Some(all.len() - 1)
        })
    }

    /// The ways to changed code that a run passed by, if it met just these spots.
    pub fn turnings(&self, met: &BTreeSet<Spot>) -> BTreeSet<Spot> {
        let of = |(index, suspect): (usize, &Suspect)| {
            let own = met.range((index, 0)..=(index, u64::MAX)).map(|it| it.1).collect();
            let turnings = match &suspect.kind {
                Kind::Program { wiring, .. } => wiring.turnings(&own),
                // Nothing tells which ways a function has, or what it may call. Its own file's are the likeliest.
                Kind::Script(edit) if !edit.changed.is_empty() => own,
                Kind::Script(_) => BTreeSet::new(),
            };
            turnings.into_iter().map(move |it| (index, it))
        };
        let loaded = BTreeSet::from_iter(met.iter().map(|it| it.0));
        loaded.into_iter().map(|index| (index, &self.all[index])).flat_map(of).collect()
    }
}

fn read(launcher: &Launcher<'_>, inner: Sides<&Path>, side: Side) -> Option<Kind> {
    let workspace = launcher.workspace;
    if let Some(language) = Language::of_source(inner[side]) {
        let [own, other] = [side, side.other()].map(|side| workspace.source(side, inner[side]));
        return ScriptEdit::between(own?, other?, inner[side], language).map(Kind::Script);
    }
    let paths = [side, side.other()].map(|side| workspace.root_of(side).join(inner[side]));
    (cfg!(target_arch = "x86_64") && elf::is_elf(&paths[0])).then_some(())?;
    let [own, other] = paths.map(|path| elf::mapped(&path));
    let mut wiring = Wiring::of(&own?, &other?)?;
    let code = workspace.slot.new_run_folder().ok()?.join("code");
    files::write(&code, std::mem::take(&mut wiring.code)).ok()?;
    Some(Kind::Program { wiring: wiring.into(), code })
}

impl Suspect {
    pub fn starts_alike(&self) -> bool {
        match &self.kind {
            Kind::Program { wiring, .. } => wiring.starts_alike,
            Kind::Script(_) => true,
        }
    }

    /// In instructions. A script that is not `opened` comes from its compiled form.
    pub fn extra_loading(&self, is_opened: bool) -> f64 {
        match &self.kind {
            Kind::Program { wiring, .. } => wiring.extra_loading,
            Kind::Script(edit) => edit.extra_loading(is_opened),
        }
        .max(0.0)
    }
}
