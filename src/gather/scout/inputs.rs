//! What differs between the sides, among all that a benchmark's first runs used.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::suspect::{Kind, Suspects};
use crate::diagnostic::Result;
use crate::gather::host_runner::HostRunner;
use crate::gather::launcher::Member;
use crate::gather::traced_run;
use crate::model::{Log, Metric, Region, Side, Sides, Use};
use crate::sys::process::{Environment, Process};
use crate::sys::trace::Trace;

/// What is to be looked for in one benchmark.
#[derive(Clone)]
pub struct Errand {
    pub index: usize,
    /// The changed code that it loads, by the paths through which it does.
    pub suspects: BTreeMap<PathBuf, usize>,
    /// Nothing else differs.
    pub can_prove: bool,
}

impl Errand {
    /// The real path of each that is a program.
    pub fn programs(&self, all: &Suspects) -> BTreeMap<PathBuf, PathBuf> {
        let own = self.suspects.iter().map(|(path, &it)| (path, &all[it]));
        let programs = own.filter(|(_, it)| matches!(it.kind, Kind::Program { .. }));
        programs.map(|(path, it)| (path.clone(), it.path.clone())).collect()
    }
}

/// The paths in a trace at which the sides differ. Both must be as they were built.
pub fn differing<'t>(
    runner: &mut HostRunner<'_>,
    paths: impl Iterator<Item = (&'t PathBuf, &'t Use)>,
) -> BTreeSet<PathBuf> {
    let (slot, fingerprints) = (&runner.launcher.workspace.slot, &mut runner.fingerprints);
    for side in Side::BOTH {
        fingerprints[side].at(slot.folder_of(side));
    }
    let differs = |(path, how): &(&PathBuf, &Use)| {
        let is_listed = **how == Use::Listed;
        fingerprints.base.of(path, is_listed) != fingerprints.head.of(path, is_listed)
    };
    paths.filter(differs).map(|it| it.0.clone()).collect()
}

/// How one side's process is started.
struct Start {
    program: PathBuf,
    args: Vec<OsString>,
    env: Environment,
    region: Region,
    /// The paths that are opened for it.
    given: Vec<PathBuf>,
}

impl Start {
    /// For the active side.
    fn of(runner: &HostRunner<'_>, member: Member<'_>) -> Option<Self> {
        let Process { program, args, env, .. } = runner.launcher.process_of(member).ok()?;
        let given = traced_run::given_paths(runner.launcher, member);
        Some(Self { program, args, env, region: member.benchmark.region.clone(), given })
    }

    /// Cargo names a target's program anew whenever a dependency moves. Both are then compared as one file.
    fn is_like(&self, other: &Self) -> bool {
        let is_renamed =
            self.region.harness().is_some() && self.program.parent() == other.program.parent();
        (self.program == other.program || is_renamed)
            && (&self.args, &self.env, &self.region, &self.given)
                == (&other.args, &other.env, &other.region, &other.given)
    }
}

/// It leaves the side of the `suspects` active.
pub fn errands(
    runner: &mut HostRunner<'_>,
    logs: &[Log],
    indices: &[usize],
    suspects: &mut Suspects,
) -> Result<Vec<Errand>> {
    let launcher = runner.launcher;
    let starts = Sides::try_from_fn(|side| {
        let describe = |&index: &usize| Start::of(runner, runner.member(logs, index, side));
        launcher.activate(side).map(|()| Vec::from_iter(indices.iter().map(describe)))
    })?;
    launcher.activate(suspects.side)?;
    let mut by_trace: BTreeMap<*const Trace, BTreeSet<PathBuf>> = BTreeMap::new();
    let mut errand = |(place, &index): (usize, &usize)| {
        let mut errand = Errand { index, suspects: BTreeMap::new(), can_prove: false };
        let Some(traces) = runner.traces[index].clone().both() else { return errand };
        let Some(starts) = starts.map(|all| all[place].as_ref()).both() else { return errand };
        let given = starts.head.given.iter().zip(std::iter::repeat(&Use::Opened));
        // `setup` is not traced, and may hand the benchmark anything.
        errand.can_prove = starts.base.is_like(starts.head)
            && Side::BOTH.iter().all(|&side| runner.benchmarks[index].on(side).setup.is_none())
            && differing(runner, given).is_empty();
        let programs = starts.map(|it| it.program.as_path());
        let languages = logs[index].warm_up(Side::Head).map_or(&[][..], |it| &it.traced.languages);
        for trace in [&traces.base, &traces.head] {
            errand.can_prove &= trace.blind_spot.is_none();
            for path in &*by_trace
                .entry(Arc::as_ptr(trace))
                .or_insert_with(|| differing(runner, trace.paths.iter()))
            {
                let is_targets = starts.head.region.harness().is_some()
                    && (path == programs.base || path == programs.head);
                let names = if is_targets { programs } else { Sides::from_fn(|_| path.as_path()) };
                match suspects.find(launcher, names, languages) {
                    Some(suspect) => drop(errand.suspects.insert(path.clone(), suspect)),
                    None => errand.can_prove = false,
                }
            }
        }
        errand.can_prove &=
            programs.base == programs.head || errand.suspects.contains_key(programs.head);
        // A figure may be about a program's file, and not about the code that runs.
        errand.can_prove &= starts.head.region.results().is_none() || errand.suspects.is_empty();
        let own = BTreeSet::from_iter(errand.suspects.values().copied());
        let is_opened = |path: &Path| traces.head.paths.get(path) > Some(&Use::LookedAt);
        let extra: f64 =
            own.iter().map(|&it| suspects[it].extra_loading(is_opened(&suspects[it].path))).sum();
        errand.can_prove &= extra <= spare_instructions(runner, &logs[index], index)
            && own.iter().all(|&it| suspects[it].starts_alike());
        errand
    };
    Ok(indices.iter().enumerate().map(&mut errand).collect())
}

/// Code that never runs must still be loaded. So much more of that is sure to be within half of the limit.
fn spare_instructions(runner: &HostRunner<'_>, log: &Log, index: usize) -> f64 {
    const FEWEST_IN_A_PROGRAM: f64 = 100e3;
    const FEWEST_IN_A_NANOSECOND: f64 = 0.5;
    let benchmark = &runner.benchmarks[index].benchmark;
    let limits = Metric::gated().filter_map(|it| benchmark.limits.get(it));
    let limit = limits.filter(|_| benchmark.region == Region::Whole).fold(f64::INFINITY, f64::min);
    limit / 2.0 * (FEWEST_IN_A_PROGRAM + FEWEST_IN_A_NANOSECOND * log.native(Metric::USER_TIME))
}
