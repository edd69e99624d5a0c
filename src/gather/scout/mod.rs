//! Finds out, at native speed, whether a benchmark reaches what the change altered.
//!
//! It is proved unchanged if both sides start it alike, every file that it uses is the same or is code,
//! and it runs none of the code that differs.

mod inputs;
mod outing;
mod rare;
mod suspect;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::Wanted;
use super::host_runner::{Found, HostRunner};
use crate::diagnostic::Result;
use crate::instrument::scripts::Noted;
use crate::instrument::tripwires::Wiring;
use crate::model::units::counted;
use crate::model::{Event, Finding, Log, Observation, Proof, Reach, Side, Stage};
use inputs::Errand;
use outing::{Outing, Scout, Sight};

const SAME_INPUTS: Proof = Proof {
    rule: "same-inputs",
    reason: "everything that is run, read or looked for is the same on both sides",
};
const UNREACHED: Proof =
    Proof { rule: "unreached", reason: "it runs none of the code that changed" };

/// One run shows one path, so a proof takes several, each with its own seed and layout.
const RUNS_FOR_PROOF: usize = 3;

/// What all of head's scouted benchmarks ran.
#[derive(Default)]
pub struct Scouted {
    /// With the breakpoints that were met.
    pub programs: BTreeMap<PathBuf, (Arc<Wiring>, BTreeSet<u64>)>,
    /// By the benchmark's index.
    pub scripts: BTreeMap<usize, Arc<Noted>>,
}

/// One benchmark, and what its runs have shown so far.
struct Case {
    errand: Errand,
    /// By the numbers of their seeds. `None` for a run that failed.
    sights: Vec<Option<Sight>>,
    /// The calls in which a routine takes a path that it does not take in fewer.
    rare_calls: Option<u64>,
}

impl Case {
    fn is_clear(&self) -> bool {
        let is_clear =
            |it: &Option<Sight>| it.as_ref().is_some_and(|it| it.is_whole && it.changed.is_empty());
        self.errand.can_prove && self.sights.iter().all(is_clear)
    }

    fn reach(&self, scout: &Scout<'_>) -> Reach {
        let proof = if self.errand.suspects.is_empty() { SAME_INPUTS } else { UNREACHED };
        let is_seen = self.sights.first().is_some_and(Option::is_some);
        Reach {
            proof: self.is_clear().then_some(proof),
            wired: if is_seen { self.errand.programs(&scout.suspects) } else { BTreeMap::new() },
            rare_calls: self.rare_calls,
            paths: rare::paths(
                scout.logs[self.errand.index]
                    .timed_iterations()
                    .is_none()
                    .then_some(&self.sights[..]),
            ),
        }
    }
}

pub fn prove(
    runner: &mut HostRunner<'_>,
    logs: &[Log],
    wanted: &[Wanted],
    found: &mut Found,
) -> Result<()> {
    let (progress, start) = (runner.launcher.progress, Instant::now());
    progress(Event::Began(Stage::Scout));
    let (mut scout, errands) =
        Scout::for_these(runner, logs, Side::Head, wanted.iter().map(|it| it.0))?;
    let case = |errand| Case { errand, sights: Vec::new(), rare_calls: None };
    let mut cases = Vec::from_iter(errands.into_iter().map(case));
    if let suspected @ 1.. = cases.iter().filter(|it| !it.errand.suspects.is_empty()).count() {
        progress(Event::Step {
            verb: "Scouting",
            subject: &format!("{} for changed code", counted(suspected, "benchmark")),
        });
    }
    for number in 0..RUNS_FOR_PROOF {
        let is_open =
            |it: &&mut Case| !it.errand.suspects.is_empty() && (number == 0 || it.is_clear());
        let mut open = Vec::from_iter(cases.iter_mut().filter(is_open));
        let outing = |it: &&mut Case| Outing {
            errand: it.errand.clone(),
            number,
            calls: logs[it.errand.index].proving_iterations(number == 0),
        };
        let sights = scout.take(runner, &Vec::from_iter(open.iter().map(outing)))?;
        open.iter_mut().zip(sights).for_each(|(case, sight)| case.sights.push(sight));
    }
    rare::look(&mut scout, runner, &mut cases)?;
    let took = start.elapsed() / wanted.len() as u32;
    for (&(index, request), case) in wanted.iter().zip(&cases) {
        found.push((
            index,
            Observation::new(request, Ok(Finding::Reach(case.reach(&scout).into())), took),
        ));
    }
    scout.finish(runner)
}

/// Tells, for many seeds and on both sides, which of them take a rare path through changed code.
pub fn search(
    runner: &mut HostRunner<'_>,
    logs: &[Log],
    (index, request): Wanted,
    found: &mut Found,
) -> Result<()> {
    let (progress, start) = (runner.launcher.progress, Instant::now());
    progress(Event::Began(Stage::Scout));
    let subject = &format!("`{}` under more seeds", runner.benchmarks[index].benchmark.name);
    progress(Event::Step { verb: "Scouting", subject });
    let paths = rare::on_both_sides(runner, logs, index)?;
    let reach = Finding::Reach(Reach { paths, ..Reach::default() }.into());
    found.push((index, Observation::new(request, Ok(reach), start.elapsed())));
    Ok(())
}
