//! Asks the built sides which benchmarks they hold.

use std::collections::BTreeSet;

use super::Event;
use super::measure::{Case, Lab};
use super::plan::Request;
use crate::config::{BenchEntry, Config};
use crate::diagnostic::{Diagnostic, Result};
use crate::harness::{Item, Protocol, Target, Task, driver, google};
use crate::instrument::callgrind::regions::{self, Marks};
use crate::instrument::{Run, native};
use crate::model::{Benchmark, Caveat, Limits, Region, Report, Side, Sides};
use crate::sys::descendants;
use crate::sys::process::Process;

const MOST_NAMES: usize = 10_000;
const MOST_BYTES: usize = 4 << 20;

/// Each side's benchmarks, as its own config defines them.
pub fn benchmarks(
    lab: &Lab<'_>,
    request: &Request,
    report: &mut Report,
) -> Result<Sides<Vec<Benchmark>>> {
    let (stage, mut listed) = (lab.stage, lab.stage.benchmarks(&request.limits));
    let mut troubles: Sides<Vec<(&str, Diagnostic)>> = Sides::default();
    for side in [Side::Head, Side::Base]
        .into_iter()
        .filter(|&side| side == Side::Head || stage.base_is_built)
    {
        (lab.progress)(Event::Step { verb: "Listing", subject: side.name() });
        lab.show(side)?;
        let config = stage.config_of(side);
        for entry in config.entries().filter(BenchEntry::is_listed_late) {
            let listing = of_entry(lab, config, &entry, &request.limits);
            if listing.is_err() {
                stage.doubt_build(side)?;
            }
            match listing {
                Ok(found) => listed[side]
                    .extend(found.into_iter().map(|each| Benchmark { is_found: true, ..each })),
                // Head's entry stands in for a config that base lacks, and may well be new.
                Err(_)
                    if side == Side::Base
                        && (stage.base_config.is_none() || stage.forgives_base) => {}
                Err(problem) => {
                    return Err(problem
                        .during(format_args!("`{}` could not be listed on {side}", entry.name.0)));
                }
            }
        }
        for target in &stage.targets[side] {
            match target
                .trouble
                .clone()
                .map_or_else(|| of_target(lab, config, target, &request.limits, report), Err)
            {
                Ok(found) => listed[side].extend(found),
                Err(problem) => {
                    // One that fails on head too is no fault of the cache.
                    if target.trouble.is_none()
                        && !troubles.head.iter().any(|(name, _)| *name == target.name)
                    {
                        stage.doubt_build(side)?;
                    }
                    troubles[side].push((&target.name, problem));
                }
            }
        }
        descendants::ensure_not_interrupted()?;
        lab.reset(side)?;
        let mut names = BTreeSet::new();
        if let Some(twice) = listed[side].iter().find(|benchmark| !names.insert(&benchmark.name)) {
            return Err(Diagnostic::new(format!(
                "two benchmarks are named `{}` on {side}",
                twice.name
            ))
            .help("give each `[[bench]]` and `[[suite]]` its own `name`"));
        }
    }
    if !stage.base_is_built {
        listed.base = listed.head.clone();
    }
    note_troubles(&troubles, &mut listed, report);
    Ok(listed)
}

/// A target that base could run and head cannot is an error: its benchmarks must not just vanish.
fn note_troubles(
    troubles: &Sides<Vec<(&str, Diagnostic)>>,
    listed: &mut Sides<Vec<Benchmark>>,
    report: &mut Report,
) {
    let caveat = |message: String, problem: &Diagnostic| {
        let words = problem
            .evidence
            .iter()
            .rfind(|line| ["error[", "panicked", "Error"].iter().any(|sign| line.contains(sign)))
            .or(problem.evidence.last());
        let words =
            words.map(|line| format!(" (`{}`)", line.trim().replace('`', "'"))).unwrap_or_default();
        Caveat {
            remedy: problem.help.clone(),
            ..Caveat::new("undriven-target", format!("{message}: {problem}{words}"))
        }
    };
    for (name, problem) in &troubles.head {
        let before = listed.base.len();
        listed.base.retain(|benchmark| {
            benchmark.region.harness().is_none_or(|(target, _)| target != *name)
        });
        if listed.base.len() < before {
            report.errors.push(
                problem.clone().during(format_args!("`{name}` runs on base, but not on head")),
            );
        } else {
            report.caveats.push(caveat(format!("`{name}` was left out"), problem));
        }
    }
    for (name, problem) in troubles
        .base
        .iter()
        .filter(|(name, _)| !troubles.head.iter().any(|(other, _)| other == name))
    {
        report.caveats.push(caveat(
            format!("`{name}` has nothing to be compared with, because on base"),
            problem,
        ));
    }
}

fn of_target(
    lab: &Lab<'_>,
    config: &Config,
    target: &Target,
    flags: &Limits,
    report: &mut Report,
) -> Result<Vec<Benchmark>> {
    let in_force = &lab.stage.suites[target.suite];
    let suite = config.suite.iter().find(|own| own.is_same_as(in_force)).unwrap_or(in_force);
    let benchmark = |id: &str| Benchmark {
        region: Region::Harness { target: target.name.clone(), id: id.into() },
        is_found: true,
        ..config.benchmark(&suite.entry(target.name_of(id), target.by_hand.clone()), flags)
    };
    let list = |only: &[Item<'_>]| {
        lab.run(&Case::new(benchmark("")), 1, false, |run| {
            let process = Process {
                keep_bytes: MOST_BYTES,
                ..lab.instructed(run, target.protocol, Task::List, only)?
            };
            let native = native::execute(lab.toolbox, &Run { process, ..*run }, &[], 1)?;
            Ok(match target.protocol {
                Protocol::Driver => driver::names(run.folder),
                Protocol::Google => google::names(&native.finished.stdout.start),
            })
        })
    };
    let mut ids = list(&[]).map_err(|problem| {
        problem
            .during("its benchmarks could not be listed")
            .or_help(format!("check that `{}` works", target.by_hand))
    })?;
    if target.protocol == Protocol::Google {
        // What it prints when nothing matches is its own chatter.
        let chatter = list(&[Item { id: "", iterations: 1, timeout: Default::default() }])
            .unwrap_or_default();
        ids.retain(|id| !chatter.contains(id));
    }
    let mut seen = BTreeSet::new();
    if let Some(twice) = ids.iter().find(|id| !seen.insert(*id)) {
        let caveat = Caveat::new(
            "repeated-name",
            format!(
                "several benchmarks are named `{}`, and only one of them is measured",
                target.name_of(twice)
            ),
        )
        .remedy("give each its own name");
        report.caveats.extend((!report.caveats.contains(&caveat)).then_some(caveat));
    }
    Ok(distinct(ids, "it has no benchmark")?.iter().map(|id| benchmark(id)).collect())
}

fn of_entry(
    lab: &Lab<'_>,
    config: &Config,
    entry: &BenchEntry,
    flags: &Limits,
) -> Result<Vec<Benchmark>> {
    let benchmark = config.benchmark(entry, flags);
    if let Some(list) = &entry.list {
        let process = lab.workspace.launch(
            &benchmark,
            &list.0,
            Case::new(benchmark.clone()).timeout(false),
        )?;
        let output = process.read().map_err(|problem| {
            problem.during("its `list` failed").or_help("run that command by hand")
        })?;
        let items = output
            .trim_start_matches('\u{feff}')
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(str::to_owned);
        let found = distinct(items.take(MOST_NAMES + 1).collect(), "its `list` printed no name")?;
        return Ok(found
            .iter()
            .map(|item| of_entry(lab, config, &entry.with_item(item), flags))
            .collect::<Result<Vec<_>>>()?
            .concat());
    }
    let Some(requests) = entry.requests.filter(|requests| requests.labels) else {
        return Ok(vec![benchmark]);
    };
    let labels = lab.run(&Case::new(benchmark), 1, true, |run| {
        regions::run(lab.toolbox, run, false, Marks::Requests)
    })?;
    let labelled = |label: &String| Benchmark {
        region: Region::Requests(requests, Some(label.clone())),
        ..config.benchmark(&entry.with_item(label), flags)
    };
    Ok(distinct(labels.into_keys().collect(), "it dumped no label")?.iter().map(labelled).collect())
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
        Err(Diagnostic::new(if_empty).help("check its arguments and features"))
    } else {
        Ok(names)
    }
}
