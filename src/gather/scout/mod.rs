//! Finds out, at native speed, whether a benchmark reaches what the change altered.
//!
//! It is proved unchanged if both sides start it alike, every file that it uses is the same or is code,
//! and it runs none of the code that differs.

mod case;
mod inputs;
mod outing;
mod rare;
mod sight;
mod suspect;

use std::collections::BTreeMap;
use std::time::Instant;

use super::Wanted;
use super::host_runner::{Found, HostRunner};
use crate::diagnostic::Result;
use crate::model::units::counted;
use crate::model::{Event, Finding, Log, Observation, Proof, Reach, Side, Stage};
use case::Case;
use outing::{Outing, Scout};

const SAME_INPUTS: Proof = Proof {
    rule: "same-inputs",
    reason: "everything that is run, read or looked for is the same on both sides",
};
const UNREACHED: Proof =
    Proof { rule: "unreached", reason: "base and head run exactly the same code" };

/// One run shows one path, so a proof takes several, each with its own seed and layout.
const RUNS_FOR_PROOF: usize = 3;

fn reach_of(case: &Case, scout: &Scout<'_>) -> Reach {
    let proof = if case.errand.suspects.is_empty() { SAME_INPUTS } else { UNREACHED };
    let is_seen = case.sights.first().is_some_and(Option::is_some);
    Reach {
        proof: case.is_clear().then_some(proof),
        wired: if is_seen { case.errand.programs(&scout.suspects) } else { BTreeMap::new() },
        rare_calls: case.rare_calls,
        paths: rare::paths(
            scout.logs[case.errand.index].timed_iterations().is_none().then_some(&case.sights[..]),
        ),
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
            Observation::new(request, Ok(Finding::Reach(reach_of(case, &scout).into())), took),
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
