//! Looks for changed code that runs only now and then: after many calls, or under some seeds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::case::Case;
use super::inputs::Errand;
use super::outing::{Outing, Scout};
use super::sight::Sight;
use super::suspect::{Kind, Spot};
use crate::diagnostic::Result;
use crate::gather::host_runner::HostRunner;
use crate::model::{Log, RarePaths, Side};
use crate::stats;

/// The time that one look takes.
const LOOK: Duration = Duration::from_secs(1);
/// A proof rests on no fewer runs than a measurement would have had.
const FEWEST_RUNS_FOR_PROOF: usize = 10;
/// A look goes on for up to three times as long to have so many runs.
const USUAL_RUNS: usize = 32;
/// A search is for so many runs on the rarest path, within these bounds.
const WANTED_ON_A_PATH: usize = 24;
const MOST_RUNS: usize = 2000;
const LONGEST_SEARCH: Duration = Duration::from_secs(30);

/// Each turning is tried from one of the benchmarks that passed it by. If that does take it, the others try too.
/// One that some benchmark takes anyway is left to that one, which shows whatever lies behind it.
pub fn look(scout: &mut Scout<'_>, runner: &mut HostRunner<'_>, cases: &mut [Case]) -> Result<()> {
    let (mut tried, mut waiting) = (scout.taken_unchanged(), Vec::from_iter(cases));
    // A rare path is judged by counts, which a command's own figures do not have.
    waiting.retain(|it| runner.benchmarks[it.errand.index].benchmark.region.results().is_none());
    // The quickest gets the most tries.
    waiting.sort_by_key(|it| it.sights.iter().flatten().next().map(|it| it.nanoseconds as u64));
    loop {
        let has_news = |case: &mut &mut Case| {
            let (before, turnings) = (tried.len(), turnings_of(case));
            tried.extend(turnings);
            tried.len() > before
        };
        let mut chosen = Vec::from_iter(waiting.extract_if(.., has_news));
        if chosen.is_empty() {
            return Ok(());
        }
        let before = Vec::from_iter(chosen.iter().map(|it| (turnings_of(it), changed_in(it))));
        let (mut routines, commands): (Vec<_>, Vec<_>) = chosen
            .iter_mut()
            .map(|it| &mut **it)
            .partition(|it| scout.logs[it.errand.index].timed_iterations().is_some());
        with_more_calls(scout, runner, &mut routines)?;
        routines.into_iter().try_for_each(|case| by_its_pace(scout, runner, case))?;
        commands.into_iter().try_for_each(|case| with_more_seeds(scout, runner, case))?;
        for (case, (turnings, changed)) in chosen.iter().zip(before) {
            if changed_in(case) != changed {
                tried = &tried - &(&turnings - &turnings_of(case));
            }
        }
    }
}

/// Those that some of its runs passed by, and that none took.
fn turnings_of(case: &Case) -> BTreeSet<Spot> {
    let all =
        BTreeSet::from_iter(case.sights.iter().flatten().flat_map(|it| &it.turnings).copied());
    let is_always = |spot: &Spot| case.sights.iter().flatten().all(|it| it.turnings.contains(spot));
    let is_alike = case.sights.iter().flatten().all(|it| it.changed.is_empty());
    all.into_iter().filter(|it| is_alike || is_always(it)).collect()
}

fn changed_in(case: &Case) -> BTreeSet<Spot> {
    case.sights.iter().flatten().flat_map(|it| &it.changed).copied().collect()
}

fn with_more_calls(
    scout: &mut Scout<'_>,
    runner: &mut HostRunner<'_>,
    cases: &mut [&mut Case],
) -> Result<()> {
    let logs = scout.logs;
    let outing =
        |case: &Case, calls| Outing { errand: case.errand.clone(), number: 0, calls: Some(calls) };
    let longest = |case: &Case| {
        let (log, wired) = (&logs[case.errand.index], case.sights.first()?.as_ref()?.nanoseconds);
        Some(log.iterations_within(LOOK, wired)?)
            .filter(|&calls| Some(calls) > log.proving_iterations(true))
    };
    let mut open = Vec::from_iter(cases.iter_mut().filter_map(|it| Some((longest(it)?, it))));
    let sights =
        scout.take(runner, &Vec::from_iter(open.iter().map(|(calls, it)| outing(it, *calls))))?;
    for ((calls, case), sight) in open.iter_mut().zip(sights) {
        if let Some(long) = sight.as_ref().filter(|it| !it.changed.is_subset(&changed_in(case))) {
            // Every timed batch will be this long.
            let fewer = *calls / 4;
            let short = scout.take(runner, &[outing(case, fewer)])?.pop().flatten();
            let is_enough = short.is_some_and(|it| it.changed.is_superset(&long.changed));
            case.rare_calls = Some(if is_enough { fewer } else { *calls });
        }
        case.sights.push(sight);
    }
    Ok(())
}

/// No wire lies inside a script's function. A rare path there shows only in that many calls are slower than few.
fn by_its_pace(scout: &mut Scout<'_>, runner: &mut HostRunner<'_>, case: &mut Case) -> Result<()> {
    const SLOWER: f64 = 1.25;
    /// One slow run may be chance.
    const TRIES: usize = 2;
    let log = &scout.logs[case.errand.index];
    let is_in_script =
        changed_in(case).iter().any(|it| matches!(scout.suspects[it.0].kind, Kind::Script(_)));
    let calls = log
        .iterations_within(LOOK, 0.0)
        .filter(|&it| is_in_script && Some(it) > log.timed_iterations());
    let (Some(_), Some(pace)) = (calls, log.warm_up(Side::Head).and_then(|it| it.pace)) else {
        return Ok(());
    };
    let unwired =
        [Outing { errand: Errand { suspects: BTreeMap::new(), ..case.errand }, number: 0, calls }];
    for _ in 0..TRIES {
        let sight = scout.take(runner, &unwired)?.pop().flatten();
        if sight.is_none_or(|it| it.nanoseconds <= SLOWER * pace.per_iteration()) {
            return Ok(());
        }
    }
    case.rare_calls = calls;
    Ok(())
}

fn with_more_seeds(
    scout: &mut Scout<'_>,
    runner: &mut HostRunner<'_>,
    case: &mut Case,
) -> Result<()> {
    let start = Instant::now();
    loop {
        let (runs, spent) = (case.sights.len(), start.elapsed());
        let is_due = (runs < FEWEST_RUNS_FOR_PROOF && case.is_clear())
            || spent < LOOK * if runs < USUAL_RUNS { 3 } else { 1 };
        if !is_due || runs >= MOST_RUNS || case.sights.iter().any(Option::is_none) {
            return Ok(());
        }
        more_runs(scout, runner, &case.errand, &mut case.sights, MOST_RUNS)?;
    }
}

/// About a quarter more, and enough for every core.
fn more_runs(
    scout: &mut Scout<'_>,
    runner: &mut HostRunner<'_>,
    errand: &Errand,
    sights: &mut Vec<Option<Sight>>,
    most: usize,
) -> Result<()> {
    let end =
        (sights.len() + (sights.len() / 4).max(1).next_multiple_of(runner.jobs.max(1))).min(most);
    let outings =
        (sights.len()..end).map(|number| Outing { errand: errand.clone(), number, calls: None });
    sights.extend(scout.take(runner, &Vec::from_iter(outings))?);
    Ok(())
}

/// A change may only have moved a dear path to other seeds, so base's are needed too.
pub fn on_both_sides(runner: &mut HostRunner<'_>, logs: &[Log], index: usize) -> Result<RarePaths> {
    let seen = logs[index].reach().map(|it| it.paths.clone()).unwrap_or_default();
    let rarest = seen.takers.iter().map(Vec::len).min().unwrap_or(1);
    let (mut runs, mut all) =
        ((WANTED_ON_A_PATH * seen.runs / rarest).min(MOST_RUNS).max(seen.runs), Vec::new());
    for side in [Side::Head, Side::Base] {
        let (mut scout, errands) = Scout::for_these(runner, logs, side, [index].into_iter())?;
        let (start, mut sights) = (Instant::now(), Vec::new());
        let may_stop = |done: usize| {
            side == Side::Head && done >= seen.runs && start.elapsed() > LONGEST_SEARCH
        };
        while sights.len() < runs && !may_stop(sights.len()) {
            more_runs(&mut scout, runner, &errands[0], &mut sights, runs)?;
        }
        runs = sights.iter().take_while(|it| it.is_some()).count();
        all.push(sights);
        scout.finish(runner)?;
    }
    let takers = all.iter().flat_map(|sights| paths(Some(&sights[..runs])).takers);
    Ok(RarePaths {
        runs,
        takers: BTreeSet::from_iter(takers).into_iter().collect(),
        has_slow_one: false,
    })
}

/// Of a command's runs. A path is rare if few take it, or if few do not.
pub fn paths(sights: Option<&[Option<Sight>]>) -> RarePaths {
    /// A rare path that adds less than this to the mean time is left to the counts.
    const SLOW: f64 = 0.05;
    const SLOW_NS: f64 = 1e6;
    let sights = Vec::from_iter(sights.unwrap_or_default().iter().map_while(Option::as_ref));
    let mut by_spot: BTreeMap<&Spot, Vec<usize>> = BTreeMap::new();
    for (number, sight) in sights.iter().enumerate() {
        sight.changed.iter().for_each(|spot| by_spot.entry(spot).or_default().push(number));
    }
    let others = |takers: &[usize]| {
        Vec::from_iter((0..sights.len()).filter(|it| takers.binary_search(it).is_err()))
    };
    let distinct =
        BTreeSet::from_iter(by_spot.into_values().chain(far_busier(&sights))).into_iter();
    let fewer = distinct.map(|it| if 2 * it.len() > sights.len() { others(&it) } else { it });
    let takers = BTreeSet::from_iter(fewer.filter(|it| !it.is_empty()));
    let time = |numbers: &[usize]| {
        stats::median(&Vec::from_iter(numbers.iter().map(|&it| sights[it].nanoseconds)))
    };
    let is_slow = |takers: &Vec<usize>| {
        let usual = time(&others(takers));
        (time(takers) - usual) * takers.len() as f64 / sights.len() as f64
            > (SLOW * usual).max(SLOW_NS)
    };
    RarePaths {
        runs: sights.len(),
        has_slow_one: takers.iter().any(is_slow),
        takers: takers.into_iter().collect(),
    }
}

/// The runs that did far more work than most, by a way that no wire tells of. One alone may be chance.
fn far_busier(sights: &[&Sight]) -> Option<Vec<usize>> {
    const FAR: f64 = 3.0;
    let busy = Vec::from_iter(sights.iter().map(|it| it.busy_nanoseconds));
    let usual = (!busy.is_empty()).then(|| stats::median(&busy))?;
    Some(Vec::from_iter((0..busy.len()).filter(|&it| busy[it] > FAR * usual)))
        .filter(|it| it.len() > 1)
}
