//! Looks at the files that a benchmark's traces name. Head must be the shown side.

use std::path::{Path, PathBuf};

use super::case::Case;
use super::lab::Lab;
use crate::diagnostic::Result;
use crate::instrument::trace::Use;
use crate::model::{Caveat, Side, Sides};
use crate::sys::{elf, files};
use crate::workspace::Fingerprints;

pub struct Inputs {
    /// For each side whose trace is whole, a digest of all that it used.
    pub digests: Sides<Option<String>>,
    pub are_equal: bool,
    /// The project's executables and libraries that head used.
    pub programs: Vec<PathBuf>,
    pub are_own: Result<()>,
    pub other_copy: Option<Caveat>,
}

impl Inputs {
    pub fn of(lab: &Lab<'_>, case: &Case, prints: &mut Sides<Fingerprints>) -> Self {
        let traces = &case.traces;
        // Opened for it, before the trace began.
        let given = lab
            .launch_of(case)
            .into_iter()
            .flat_map(|process| [process.cwd].into_iter().chain(process.stdin));
        let given: Vec<(PathBuf, Use)> = given.map(|path| (path, Use::Opened)).collect();
        let used = |side: Side| {
            traces[side]
                .iter()
                .flat_map(|trace| &trace.paths)
                .chain(given.iter().map(|(path, how)| (path, how)))
        };
        let whole =
            traces.map(|trace| trace.as_ref().is_some_and(|trace| trace.blind_spot.is_none()));
        let digests = Sides::from_fn(|side| {
            let described = used(side).filter_map(|(path, how)| {
                Some((path, prints[side].of(path, *how == Use::Listed)?))
            });
            whole[side].then(|| files::digest(format!("{:?}", described.collect::<Vec<_>>())))
        });
        let is_equal = |(path, how): (&PathBuf, &Use)| {
            prints.base.of(path, *how == Use::Listed) == prints.head.of(path, *how == Use::Listed)
        };
        let are_equal =
            whole.base && whole.head && used(Side::Base).chain(used(Side::Head)).all(is_equal);
        let opened =
            || used(Side::Head).filter(|(_, how)| matches!(how, Use::Opened | Use::Executed));
        let is_code = |path: &Path, how: Use| {
            how == Use::Executed || (path.to_string_lossy().contains(".so") && elf::is_elf(path))
        };
        let code: Vec<&PathBuf> =
            opened().filter(|(path, how)| is_code(path, **how)).map(|(path, _)| path).collect();
        let are_own = code
            .iter()
            .try_for_each(|path| lab.workspace.ensure_own_code(path, &lab.stage.builds))
            .and_then(|()| opened().try_for_each(|(path, _)| lab.workspace.ensure_own_input(path)));
        let programs = code
            .into_iter()
            .filter(|path| lab.is_own(&path.to_string_lossy()) && elf::is_elf(path))
            .cloned()
            .collect();
        let other_copy =
            other_copy(lab, &used(Side::Head).map(|(path, _)| path.as_path()).collect::<Vec<_>>());
        Self { digests, are_equal, programs, are_own, other_copy }
    }
}

/// A changed module that Python found somewhere else, and not in the side.
fn other_copy(lab: &Lab<'_>, used: &[&Path]) -> Option<Caveat> {
    let (live, is_module) = (lab.workspace.live_root(), |path: &&Path| {
        path.extension().is_some_and(|extension| extension == "py")
    });
    let modules: Vec<&Path> = used.iter().copied().filter(is_module).collect();
    modules.first()?;
    let unused = lab
        .workspace
        .changed_paths()
        .into_iter()
        .filter(is_module)
        .filter(|path| !modules.contains(&live.join(path).as_path()));
    let (changed, copy) = unused.into_iter().find_map(|changed| {
        let ending = Path::new(changed.parent()?.file_name()?).join(changed.file_name()?);
        Some((
            changed,
            modules.iter().find(|used| {
                !used.starts_with(&live) && used.ends_with(&ending) && used.exists()
            })?,
        ))
    })?;
    let message = format!(
        "it imports `{}` and not the changed `{}`, so both sides may have run the same code",
        copy.display(),
        changed.display()
    );
    Some(Caveat::new("installed-copy", message).remedy(
        "install the project in editable mode from this checkout, or set `PYTHONPATH` in `env`",
    ))
}
