//! Reads from what a wired process left what each of its benchmarks met.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::suspect::{Kind, Spot, Suspects};
use crate::instrument::scripts::{self, Noted};
use crate::instrument::tripwires::Wiring;
use crate::lang::{Fork, is_derived_file};
use crate::model::{Batch, Measurement, Metric, Use};
use crate::sys::trace::{Trace, WiredProgram, Wires};

/// Stands for a file's being loaded at all.
const LOADED: u64 = u64::MAX;

#[derive(Clone, Default)]
pub struct Sight {
    /// The changed code that ran, in the benchmark or in its set-up.
    pub changed: BTreeSet<Spot>,
    /// The ways to changed code that it passed by.
    pub turnings: BTreeSet<Spot>,
    /// No changed file can have had a part in it unseen.
    pub is_whole: bool,
    /// Of the process, or of one call of a routine.
    pub nanoseconds: f64,
    /// Of the process on a processor, which a busy host hardly changes.
    pub busy_nanoseconds: f64,
}

/// What one process left.
pub struct Remains {
    pub trace: Trace,
    pub measurement: Measurement,
    pub folder: PathBuf,
    pub forks: Vec<Option<Fork>>,
}

impl Remains {
    /// It read a file that it also wrote, through which one fork's work may reach the next.
    fn passes_files_on(&self) -> bool {
        self.trace.written.keys().any(|path| {
            self.trace.paths.get(path) > Some(&Use::LookedAt)
                && !path.starts_with(&self.folder)
                && !is_derived_file(path)
        })
    }
}

/// Tells the moments of a run that are meant.
type Moments<'a> = &'a dyn Fn(u64) -> bool;

/// The suspects that one process is watched for.
pub struct Lookout<'a> {
    all: &'a Suspects,
    own: BTreeSet<usize>,
    /// Those that are programs, in the order in which the tracer knows them.
    programs: Vec<(usize, &'a Wiring, &'a Path)>,
    root: PathBuf,
}

impl<'a> Lookout<'a> {
    pub fn new(all: &'a Suspects, own: BTreeSet<usize>, root: PathBuf) -> Self {
        let program = |&index: &usize| match &all[index].kind {
            Kind::Program { wiring, code } => Some((index, &**wiring, &**code)),
            Kind::Script(_) => None,
        };
        Self { all, programs: own.iter().filter_map(program).collect(), own, root }
    }

    pub fn has_scripts(&self) -> bool {
        self.own.len() > self.programs.len()
    }

    pub fn wires(&self, journal: PathBuf) -> Wires {
        let path = |index: usize| self.all[index].path.clone();
        let programs = self.programs.iter().map(|&(index, wiring, code)| WiredProgram {
            path: path(index),
            code: code.into(),
            offset: wiring.offset,
        });
        Wires {
            timed: None,
            programs: programs.collect(),
            watched: self.own.iter().copied().map(path).collect(),
            journal,
        }
    }

    /// The breakpoints, whether they are on changed code or not.
    pub fn met(&self, remains: &Remains, is_meant: Moments<'_>) -> BTreeSet<Spot> {
        let hits = remains.trace.tripped.hits.iter().filter(|hit| is_meant(hit.moment));
        hits.map(|hit| {
            (self.programs[hit.program].0, self.programs[hit.program].1.address_of(hit.offset))
        })
        .collect()
    }

    pub fn noted(&self, remains: &Remains, is_meant: Moments<'_>) -> Option<Noted> {
        self.has_scripts().then(|| scripts::noted(&remains.folder, &self.root, is_meant))
    }

    /// For the benchmark at `place` in the process's order.
    pub fn sight(&self, remains: &Remains, place: usize, batch: Option<Batch>) -> Sight {
        let (fork, inherits) =
            (remains.forks.get(place).cloned().flatten(), remains.passes_files_on());
        let is_its_own = |moment: u64| match &fork {
            Some(fork) if moment >= *fork.whole.start() => fork.whole.contains(&moment),
            _ => inherits || !remains.forks.iter().flatten().any(|it| it.whole.contains(&moment)),
        };
        let mut sight = self.within(remains, &is_its_own);
        // More calls repeat only the routine, so a turning in its set-up is of no use.
        if let (Some(Fork { routine, .. }), false) = (&fork, self.has_scripts()) {
            let inside = self.met(remains, &|moment| routine.contains(&moment));
            sight.turnings = &sight.turnings & &self.all.turnings(&inside);
        }
        let spent = |metric| remains.measurement.get(metric).unwrap_or(0.0);
        Sight {
            nanoseconds: batch.map_or(spent(Metric::TIME), |it| it.per_iteration()),
            busy_nanoseconds: spent(Metric::USER_TIME) + spent(Metric::SYSTEM_TIME),
            ..sight
        }
    }

    fn within(&self, remains: &Remains, is_meant: Moments<'_>) -> Sight {
        let (mut met, noted) =
            (self.met(remains, is_meant), self.noted(remains, is_meant).unwrap_or_default());
        let (tripped, mut changed) = (&remains.trace.tripped, BTreeSet::new());
        let mut is_whole = remains.trace.blind_spot.is_none()
            && !tripped.has_gaps
            && tripped.loaded.len() == self.programs.len();
        for &index in &self.own {
            let suspect = &self.all[index];
            match &suspect.kind {
                Kind::Program { wiring, .. } => {
                    is_whole &= tripped.openings.get(&suspect.path).is_none_or(|&it| it == 0);
                    changed
                        .extend(met.iter().filter(|it| it.0 == index && wiring.is_doubted(it.1)));
                    met.insert((index, LOADED));
                }
                Kind::Script(edit) => {
                    let entered = edit.entered(&noted, &suspect.path, tripped);
                    is_whole &= entered.is_some();
                    for function in entered.into_iter().flatten() {
                        let spot = (index, function as u64);
                        changed.extend(edit.changed.contains(&function).then_some(spot));
                        met.insert(spot);
                    }
                    met.extend(edit.is_loaded(&noted, &suspect.path).then_some((index, LOADED)));
                }
            }
        }
        Sight { changed, turnings: self.all.turnings(&met), is_whole, ..Sight::default() }
    }
}
