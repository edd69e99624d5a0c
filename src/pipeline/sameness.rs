//! What a trace proves: that both sides would do the same, or that a count still holds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::case::Case;
use super::lab::Lab;
use crate::diagnostic::Result;
use crate::harness::Protocol;
use crate::instrument::cachegrind;
use crate::instrument::trace::{Trace, Use};

use crate::model::{Caveat, Metric, Region, Side, Sides};
use crate::sys::{elf, files};
use crate::workspace::Fingerprints;

/// Under this much CPU time, Valgrind's start is most of a run, and the screen saves nothing.
const WORTH_SCREENING_NS: f64 = 20e6;

/// Weighs the warm-up's traces. Both sides must be as they were built.
pub fn weigh(lab: &Lab<'_>, cases: &mut [Case]) -> Result<()> {
    lab.show(Side::Head)?;
    let mut prints = Sides::from_fn(|side| lab.workspace.fingerprints(side));
    let (mut last, mut making_requests): (Option<(Arc<Trace>, Inputs)>, _) =
        (None, BTreeMap::new());
    for case in cases.iter_mut().filter(|case| case.is_alive()) {
        let traces = std::mem::take(&mut case.traces);
        let Some(trace) = &traces.head else { continue };
        // A party has one trace.
        let inputs = match last.take() {
            Some((known, inputs)) if Arc::ptr_eq(&known, trace) => inputs,
            _ => Inputs::of(lab, case, &traces, &mut prints),
        };
        if let Err(problem) = &inputs.are_own {
            case.fail(Side::Head, problem.clone());
        }
        case.result.caveats.extend(inputs.other_copy.clone());
        // `setup` is not traced, and may hand the benchmark anything.
        if case.benchmark.setup.is_none() {
            case.inputs = inputs.digests.clone();
            let launches = Sides::try_from_fn(|side| {
                lab.show(side)
                    .and_then(|()| lab.launch_of(case))
                    .map(|process| (process.program, process.args, process.env))
            });
            lab.show(Side::Head)?;
            case.is_identical = lab.skips
                && case.is_paired()
                && inputs.are_equal
                && launches.is_ok_and(|launches| launches.base == launches.head);
        }
        if case.is_identical {
            case.result.reason =
                Some("everything that is run, read or looked for is the same on both sides".into());
        }
        let on_both = |holds: &dyn Fn(&Trace) -> bool| {
            Side::BOTH.iter().all(|&side| traces[side].as_deref().is_some_and(holds))
        };
        // The driver's forks run one at a time.
        let is_driven = lab.protocol(case) == Some(Protocol::Driver);
        case.is_sequential =
            on_both(&|trace| !trace.has_threads && (is_driven || !trace.has_children));
        let benchmark = &case.benchmark;
        case.is_screened = benchmark.simulation.screen
            && case.is_paired()
            && benchmark.region == Region::Whole
            && benchmark.budgets.is_empty()
            && benchmark.sampler == Default::default()
            && case.native(Metric::USER_TIME) >= WORTH_SCREENING_NS
            && on_both(&|trace| !trace.has_more_programs && !trace.has_children)
            && !inputs.programs.iter().any(|program| {
                *making_requests.entry(program.clone()).or_insert_with(|| {
                    Side::BOTH
                        .iter()
                        .any(|&side| cachegrind::would_miss_requests(&lab.on_side(side, program)))
                })
            });
        case.programs = inputs.programs.clone();
        last = Some((trace.clone(), inputs));
    }
    Ok(())
}

struct Inputs {
    /// For each side whose trace is whole, a digest of all that it used.
    digests: Sides<Option<String>>,
    are_equal: bool,
    /// The project's executables and libraries that head used.
    programs: Vec<PathBuf>,
    are_own: Result<()>,
    other_copy: Option<Caveat>,
}

impl Inputs {
    fn of(
        lab: &Lab<'_>,
        case: &Case,
        traces: &Sides<Option<Arc<Trace>>>,
        prints: &mut Sides<Fingerprints>,
    ) -> Self {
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
