//! Takes one simulated draw of a party on the shown side, or finds that an earlier run took it.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::case::Case;
use super::lab::Lab;
use super::party::{self, Share};
use super::recall;
use crate::diagnostic::{Diagnostic, Result};
use crate::harness::{Protocol, Task, driver};
use crate::instrument::callgrind::regions::{self, Marks, Regions};
use crate::instrument::callgrind::{self, function};
use crate::instrument::{Count, cachegrind, dhat};
use crate::model::{Caveat, Measurement, Metric, Region, Side};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    Callgrind,
    Cachegrind,
    Dhat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Draw {
    pub number: usize,
    pub tool: Tool,
    /// With cache and branch simulation, which takes two or three times as long.
    pub detailed: bool,
    /// Base alone takes it again, to test what the cache gave.
    pub is_recheck: bool,
}

impl Draw {
    pub fn new(number: usize, tool: Tool, detailed: bool) -> Self {
        Self { number, tool, detailed, is_recheck: false }
    }

    /// Roughly how many times as long as a native run it takes.
    pub fn slowness(self) -> u64 {
        (if self.tool == Tool::Cachegrind { 8 } else { 24 }) * if self.detailed { 2 } else { 1 }
    }
}

/// One count for each member.
pub fn take(lab: &Lab<'_>, party: &[&Case], side: Side, draw: Draw) -> Vec<Result<Count>> {
    let key = key(lab, party, side, draw).filter(|_| !draw.is_recheck);
    // Head is always measured, so that a run which is repeated is also a second opinion.
    if let Some(counts) = key
        .as_ref()
        .filter(|_| side == Side::Base && party.iter().all(|case| case.recall.is_allowed()))
        .and_then(|key| recall(lab, key))
        .filter(|counts| counts.len() == party.len())
    {
        lab.note_reused_draw();
        party.iter().for_each(|case| case.recall.note_use());
        return counts.into_iter().map(Ok).collect();
    }
    let start = Instant::now();
    let counts = simulate(lab, party, side, draw);
    let each = start.elapsed().as_nanos() as u64 / party.len() as u64 / draw.slowness();
    party.iter().for_each(|case| case.length_ns.store(each, Ordering::Relaxed));
    if let Some((key, counts)) =
        key.zip(counts.iter().cloned().collect::<Result<Vec<Count>>>().ok())
    {
        remember(lab, &key, &counts);
    }
    counts
}

fn simulate(
    lab: &Lab<'_>,
    party: &[&Case],
    side: Side,
    Draw { number, tool, detailed, .. }: Draw,
) -> Vec<Result<Count>> {
    let (case, seed, toolbox) = (party[0], number as u32 + 1, lab.toolbox);
    let marks = match (&case.benchmark.region, lab.protocol(case)) {
        (_, Some(Protocol::Driver)) => Marks::Driver,
        (_, Some(Protocol::Google)) => Marks::GoogleTimer,
        (Region::Requests(_, Some(_)), _) => Marks::Requests,
        (Region::Function(pattern), _) => {
            let entries = case.entries[side].get_or_init(|| {
                lab.run(case, 1, true, |run| {
                    function::find(toolbox, run, pattern, crate::model::function_matches)
                })
            });
            // The first run may have left files that the next would find.
            let entries =
                if case.exclusive { lab.reset(side).and(entries.clone()) } else { entries.clone() };
            return vec![entries.and_then(|entries| {
                lab.run(case, seed, true, |run| function::count(toolbox, run, detailed, &entries))
            })];
        }
        _ => {
            return vec![lab.run(case, seed, true, |run| match tool {
                Tool::Callgrind => callgrind::count(toolbox, run, detailed),
                Tool::Cachegrind => cachegrind::count(toolbox, run, detailed),
                Tool::Dhat => dhat::count(toolbox, run),
            })];
        }
    };
    let shares = party::run(lab, party, Task::Count, seed, |run| {
        regions::run(toolbox, run, detailed, marks)
    });
    let own_region = |(case, share): (&&Case, Result<Share<Regions>>)| {
        let share = share?;
        let (label, cause, help) = match (marks, &case.benchmark.region) {
            (_, Region::Requests(_, Some(label))) => (
                label.clone(),
                "it did not dump that label",
                "have it dump the same labels in every run",
            ),
            (Marks::GoogleTimer, _) => (
                regions::LAST_ROUND.into(),
                "Callgrind did not see Google Benchmark's timer",
                "do not strip the program, and build the library without link-time optimisation",
            ),
            _ => (
                driver::label(share.place),
                "Callgrind wrote nothing for it",
                "check that the disk has space",
            ),
        };
        let file = share.whole.get(&label).ok_or_else(|| Diagnostic::new(cause).help(help))?;
        regions::count(file, share.batch.map_or(1, |batch| batch.iterations))
    };
    party.iter().zip(shares).map(own_region).collect()
}

/// Stands for all that affects the draw. `None` where a trace could not tell what that is.
fn key(lab: &Lab<'_>, party: &[&Case], side: Side, draw: Draw) -> Option<String> {
    lab.workspace.store.as_ref()?;
    let (benchmark, process) = (&party[0].benchmark, lab.launch_of(party[0]).ok()?);
    let members: Option<Vec<_>> = party
        .iter()
        .map(|case| {
            Some((
                case.inputs[side].as_ref()?,
                &case.benchmark.region,
                case.iterations(Task::Count),
                // Later draws only go with the first ones that they were taken beside.
                recall::witness(case, side).map(f64::to_bits),
            ))
        })
        .collect();
    let launch = (process.program, process.args, process.cwd, process.env, process.stdin);
    let settings =
        (benchmark.exit_code, benchmark.conditions, benchmark.simulation, benchmark.sampler);
    Some(format!("count {:?}", (&lab.identity, draw, members?, launch, settings)))
}

#[derive(Serialize, Deserialize)]
struct Kept {
    totals: Vec<(String, f64)>,
    /// Relative to the scratch folder.
    files: Vec<PathBuf>,
    iterations: u64,
    doubt: Option<Caveat>,
}

fn remember(lab: &Lab<'_>, key: &str, counts: &[Count]) {
    let scratch = lab.workspace.slot.scratch();
    let keep = |count: &Count| Kept {
        totals: Metric::all()
            .filter_map(|metric| Some((metric.key.into(), count.totals.get(metric)?)))
            .collect(),
        files: count
            .files
            .iter()
            .filter_map(|path| Some(path.strip_prefix(&scratch).ok()?.to_owned()))
            .collect(),
        iterations: count.iterations,
        doubt: count.doubt.clone(),
    };
    let kept: Vec<Kept> = counts.iter().map(keep).collect();
    let paths: Vec<PathBuf> = kept.iter().flat_map(|each| each.files.clone()).collect();
    if let Some(store) = &lab.workspace.store {
        store.save(key, &kept, &scratch, &paths);
    }
}

fn recall(lab: &Lab<'_>, key: &str) -> Option<Vec<Count>> {
    let folder = lab.new_folder().ok()?;
    let kept: Vec<Kept> = lab.workspace.store.as_ref()?.restore(key, &folder).ok()??;
    let revive = |kept: Kept| {
        let mut totals = Measurement::default();
        kept.totals
            .iter()
            .filter_map(|(key, value)| Some((Metric::named(key)?, *value)))
            .for_each(|(metric, value)| totals.set(metric, value));
        Count {
            totals,
            files: kept.files.iter().map(|path| folder.join(path)).collect(),
            iterations: kept.iterations,
            doubt: kept.doubt,
        }
    };
    Some(kept.into_iter().map(revive).collect())
}
