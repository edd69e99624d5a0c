//! Asks the built sides which benchmarks they hold.

use std::collections::BTreeSet;

use super::launcher::{Launcher, Member};
use super::stale_build;
use crate::build::sides::of_its_own;
use crate::config::{BenchEntry, Config, ITEM, Room};
use crate::diagnostic::{Diagnostic, Result, some_of};
use crate::instrument::callgrind::Callgrind;
use crate::instrument::{Counter, Run, native};
use crate::lang::{self as harness, Ids, Item, Order, Target};
use crate::model::{Benchmark, Event, Limits, Marks, Region, Results, Side};
use crate::plan::{Listing, Rules};

const MOST_NAMES: usize = 10_000;
/// More than the most names of the greatest length.
const MOST_BYTES: usize = 16 << 20;

/// Each side's benchmarks, as its own config defines them. `flags` are the command line's limits.
pub fn of_sides(launcher: &Launcher<'_>, rules: &Rules, flags: &Limits) -> Result<Listing> {
    let (mut listing, products) = (Listing::of_configs(rules, flags), launcher.products);
    if !rules.lists_late() {
        return Ok(listing);
    }
    for side in [Side::Head, Side::Base] {
        let Some(built) = &products.builds.sides[side] else {
            let found = listing.benchmarks.head.iter().filter(|each| each.is_found);
            listing.benchmarks.base.extend(found.cloned());
            continue;
        };
        // A build may have fetched something that its key does not show.
        let trust_build = || if built.is_cached { Err(stale_build()) } else { Ok(()) };
        (launcher.progress)(Event::Began(crate::model::Stage::List));
        (launcher.progress)(Event::Step { verb: "Listing", subject: side.name() });
        launcher.activate(side)?;
        let config = &rules.configs[side];
        let room = &mut Room::after(config)?;
        for entry in config.entries().filter(BenchEntry::is_listed_late) {
            match of_entry(launcher, (config, room), &entry, flags) {
                Ok(found) => listing.benchmarks[side]
                    .extend(found.into_iter().map(|each| Benchmark { is_found: true, ..each })),
                Err(problem) => {
                    let problem = of_its_own(problem)?;
                    trust_build()?;
                    // Head's entry stands in for a config that base lacks, and may well be new.
                    if side == Side::Head || (rules.has_base_config && !rules.forgives_base) {
                        return Err(problem.during(format_args!(
                            "`{}` could not be listed on {side}",
                            entry.name.0
                        )));
                    }
                }
            }
        }
        let is_waived = |target: &Target| {
            let entry =
                launcher.suite_of(target).entry(target.name.clone(), target.by_hand.clone());
            config.benchmark(&entry, flags).skip
        };
        for target in &products.targets[side] {
            let mut has_died = false;
            let mut list = || of_target(launcher, (config, room), target, flags, &mut has_died);
            let listed = match (&target.obstacle, side) {
                (Some(obstacle), _) => Err(obstacle.clone()),
                // Its benchmarks would all pass as new, so one failure is not enough.
                (None, Side::Base) => {
                    list().or_else(|problem| of_its_own(problem).and_then(|_| list()))
                }
                (None, Side::Head) => list(),
            };
            match listed {
                Ok(Contents { found, repeated, skipped }) => {
                    let problem = Diagnostic::new("its harness skips it").help(
                        "give it what it needs through `env` or `link`, or skip it with an `[[override]]`",
                    );
                    listing.obstacles[side]
                        .extend(skipped.into_iter().map(|it| (it, problem.clone())));
                    listing.benchmarks[side].extend(found);
                    if side == Side::Head {
                        listing.repeated.extend(repeated);
                    }
                }
                Err(problem) => {
                    let problem = of_its_own(problem)?;
                    if is_waived(target) {
                        continue;
                    }
                    // One that fails on head too is no fault of the cache.
                    if target.obstacle.is_none()
                        && !listing.obstacles.head.iter().any(|(name, _)| *name == target.name)
                    {
                        trust_build()?;
                    }
                    if side == Side::Head && has_died {
                        listing.died.insert(target.name.clone());
                    }
                    listing.obstacles[side].push((target.name.clone(), problem));
                }
            }
        }
        launcher.reset(side)?;
        if let Some(twice) = repeats(listing.benchmarks[side].iter().map(|each| &each.name)).next()
        {
            return Err(Diagnostic::new(format!("two benchmarks are named `{twice}` on {side}"))
                .help("give each `[[bench]]` and `[[suite]]` its own `name`"));
        }
    }
    Ok(listing)
}

fn repeats<'a>(names: impl Iterator<Item = &'a String>) -> impl Iterator<Item = &'a String> {
    let mut seen = BTreeSet::new();
    names.filter(move |name| !seen.insert(*name))
}

struct Contents {
    found: Vec<Benchmark>,
    /// The names that are listed more than once.
    repeated: Vec<String>,
    /// Those that decline to run, though the config wants them.
    skipped: Vec<String>,
}

fn of_target(
    launcher: &Launcher<'_>,
    (config, room): (&Config, &mut Room),
    target: &Target,
    flags: &Limits,
    has_died: &mut bool,
) -> Result<Contents> {
    let in_force = launcher.suite_of(target);
    let suite = config.suite.iter().find(|own| own.is_same_as(in_force)).unwrap_or(in_force);
    let protocol = harness::of(suite).protocol();
    let benchmark = |id: &str| Benchmark {
        region: Region::Harness { target: target.name.clone(), id: id.into() },
        is_found: true,
        ..config.benchmark(&suite.entry(target.name_of(id), target.by_hand.clone()), flags)
    };
    let list = |only: &[Item<'_>]| {
        launcher.run(Member::new(&benchmark("")), 1, false, |run| {
            let process =
                launcher.instructed(run, protocol, Order::List, only)?.printing_at_most(MOST_BYTES);
            let native = native::execute(launcher.toolbox, &Run { process, ..*run }, &[], 1)?;
            Ok((run.folder.to_owned(), native.finished.stdout.start))
        })
    };
    let Ids { runnable: ids, skipped } = protocol.ids(&list).map_err(|problem| {
        *has_died = true;
        problem
            .during("its benchmarks could not be listed")
            .or_help(format!(
                "if it needs a file that git ignores, name that in `link`, or have `prepare` make it; otherwise check that `{}` works, or skip it with an `[[override]]`",
                target.by_hand
            ))
    })?;
    let repeated = repeats(ids.iter()).map(|id| target.name_of(id)).collect();
    let ids = distinct(ids, "it has no benchmark")?;
    make_room(room, &suite.entry(target.name.clone(), target.by_hand.clone()), &ids)?;
    let skipped = skipped.iter().filter(|id| !ids.contains(id)).map(|id| benchmark(id));
    let skipped = skipped.filter(|it| !it.skip).map(|it| it.name);
    let found = ids.iter().map(|id| benchmark(id)).collect();
    Ok(Contents { found, repeated, skipped: skipped.collect() })
}

fn of_entry(
    launcher: &Launcher<'_>,
    (config, room): (&Config, &mut Room),
    entry: &BenchEntry,
    flags: &Limits,
) -> Result<Vec<Benchmark>> {
    let benchmark = config.benchmark(entry, flags);
    if let Some(list) = &entry.list {
        let process = launcher.workspace.launch(
            &benchmark,
            &list.0,
            Member::new(&benchmark).timeout(false),
        )?;
        let output = process.printing_at_most(MOST_BYTES).read().map_err(|problem| {
            problem.during("its `list` failed").or_help("run that command by hand")
        })?;
        let items =
            output.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned);
        let found = distinct(items.take(MOST_NAMES + 1).collect(), "its `list` printed no name")?;
        make_room(room, entry, &found)?;
        return Ok(found
            .iter()
            .map(|item| of_entry(launcher, (config, room), &entry.with_item(item), flags))
            .collect::<Result<Vec<_>>>()?
            .concat());
    }
    if let Some(results) = entry.results() {
        return of_figures(launcher, (config, room), (entry, &results), flags);
    }
    let Some(requests) = entry.requests.filter(|requests| requests.labels) else {
        return Ok(vec![benchmark]);
    };
    let labels = launcher.run(Member::new(&benchmark), 1, true, |run| {
        Callgrind.regions(launcher.toolbox, run, false, Marks::Requests)
    })?;
    let labelled = |label: &String| Benchmark {
        region: Region::Requests(requests, Some(label.clone())),
        ..config.benchmark(&entry.with_item(label), flags)
    };
    let labels = distinct(labels.into_keys().collect(), "it dumped no label")?;
    make_room(room, entry, &labels)?;
    Ok(labels.iter().map(labelled).collect())
}

fn of_figures(
    launcher: &Launcher<'_>,
    (config, room): (&Config, &mut Room),
    (entry, results): (&BenchEntry, &Results),
    flags: &Limits,
) -> Result<Vec<Benchmark>> {
    let (benchmark, side) = (config.benchmark(entry, flags), launcher.workspace.slot.active_side());
    let reported =
        launcher.run(Member::new(&benchmark), 1, false, |run| launcher.figures(run, results));
    // The next command may want the port of a server that this one's `setup` left.
    side.map(|side| launcher.reset(side)).transpose()?;
    let reported = reported?;
    make_room(room, entry, &Vec::from_iter(reported.iter().map(|it| it.name.clone())))?;
    let units = BTreeSet::from_iter(reported.iter().map(|it| it.unit.as_str()));
    // A misspelt unit would quietly leave the usual limit in force.
    let idle = entry.figures.limits().figures().find(|it| !units.contains(it.label));
    if let (Some(idle), Some(Side::Head)) = (idle, side) {
        let message =
            format!("its `figures` name the unit `{}`, which it does not report", idle.label);
        return Err(Diagnostic::new(message).help(format!("it reports {}", some_of(&units))));
    }
    let figures = reported.iter().map(|it| config.figure(entry, (results, it), flags));
    Ok(figures.chain(config.reporter(entry, flags)).collect())
}

fn make_room(room: &mut Room, entry: &BenchEntry, items: &[String]) -> Result<()> {
    let mean = items.iter().map(String::len).sum::<usize>().div_ceil(items.len());
    room.take(entry, items.len(), &[(ITEM, mean)])
}

fn distinct(mut names: Vec<String>, if_empty: &str) -> Result<Vec<String>> {
    let mut seen = BTreeSet::new();
    if names.len() > MOST_NAMES
        || names.iter().any(|name| name.len() > 1024 || name.contains(char::is_control))
    {
        return Err(Diagnostic::new("it gave more than 10,000 names, or one that is over 1,024 bytes or holds control characters").help("have it give one short name on each line"));
    }
    names.retain(|name| seen.insert(name.clone()));
    if names.is_empty() {
        Err(Diagnostic::new(if_empty)
            .help("check its arguments, and a suite's `targets` and `features`"))
    } else {
        Ok(names)
    }
}
