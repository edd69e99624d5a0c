//! Runs benchmarks with their changed code wired.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::inputs::{self, Errand};
use super::sight::{Lookout, Remains, Sight};
use super::suspect::{Kind, Spot, Suspect, Suspects};
use crate::diagnostic::{Diagnostic, Result};
use crate::gather::groups::{self, Share};
use crate::gather::host_runner::HostRunner;
use crate::gather::launcher::Member;
use crate::gather::schedule;
use crate::gather::scouted::Scouted;
use crate::instrument::scripts::{self, Noted};
use crate::instrument::{Run, native};
use crate::lang::Order;
use crate::model::{Log, Side, Use};
use crate::sys::files;

/// One run of one benchmark.
pub struct Outing {
    pub errand: Errand,
    /// That of the draw whose seed it takes.
    pub number: usize,
    /// For a routine.
    pub calls: Option<u64>,
}

pub struct Scout<'a> {
    pub logs: &'a [Log],
    pub suspects: Suspects,
    scouted: Scouted,
    /// Its side is yet to be put back. What may run together was not seen to write, so that can wait.
    has_run: bool,
}

/// What a process that ran some outings showed.
struct Findings {
    sights: Vec<Option<Sight>>,
    used: Vec<(PathBuf, Use)>,
    /// Any breakpoint that it met, with the suspect's index.
    met: BTreeSet<Spot>,
    noted: Option<Arc<Noted>>,
}

impl<'a> Scout<'a> {
    pub fn for_these(
        runner: &mut HostRunner<'_>,
        logs: &'a [Log],
        side: Side,
        indices: impl Iterator<Item = usize>,
    ) -> Result<(Self, Vec<Errand>)> {
        let mut suspects = Suspects::on(side);
        let errands = inputs::errands(runner, logs, &Vec::from_iter(indices), &mut suspects)?;
        Ok((Self { logs, suspects, scouted: Scouted::default(), has_run: false }, errands))
    }

    pub fn finish(self, runner: &mut HostRunner<'_>) -> Result<()> {
        if self.has_run {
            runner.launcher.reset(self.suspects.side)?;
        }
        let (Side::Head, all) = (self.suspects.side, &mut runner.scouted) else { return Ok(()) };
        all.scripts.extend(self.scouted.scripts);
        for (path, (wiring, met)) in self.scouted.programs {
            all.programs.entry(path).or_insert((wiring, BTreeSet::new())).1.extend(met);
        }
        Ok(())
    }

    /// The unchanged machine code that some run has met.
    pub fn taken_unchanged(&self) -> BTreeSet<Spot> {
        let of = |(index, suspect): (usize, &Suspect)| {
            let (wiring, met) = self.scouted.programs.get(&suspect.path)?;
            Some(met.iter().filter(|&&it| !wiring.is_doubted(it)).map(move |&it| (index, it)))
        };
        self.suspects.iter().enumerate().filter_map(of).flatten().collect()
    }

    /// One for each outing. A run that fails proves nothing, and is no fault of its benchmark's.
    pub fn take(
        &mut self,
        runner: &mut HostRunner<'_>,
        outings: &[Outing],
    ) -> Result<Vec<Option<Sight>>> {
        let (launcher, side, mut sights) =
            (runner.launcher, self.suspects.side, vec![None; outings.len()]);
        if outings.is_empty() {
            return Ok(sights);
        }
        launcher.activate(side)?;
        let shared = &*runner;
        let work = |group: &Vec<usize>| {
            self.run(shared, &Vec::from_iter(group.iter().map(|&it| &outings[it])))
        };
        let is_exclusive =
            |&it: &usize| shared.member(self.logs, outings[it].errand.index, side).is_exclusive;
        let (alone, together): (Vec<_>, Vec<_>) =
            self.groups(shared, outings).into_iter().partition(|it| it.iter().any(is_exclusive));
        let logs = together.iter().map(|group| &self.logs[outings[group[0]].errand.index]);
        let mut all = schedule::in_parallel(
            &together,
            schedule::workers(shared.jobs, logs),
            |it| it.len() as u64,
            work,
        );
        for group in &alone {
            all.push(work(group));
            launcher.reset(side)?;
        }
        self.has_run |= !together.is_empty();
        launcher.workspace.repository.deadline.check()?;
        for (group, findings) in together.iter().chain(&alone).zip(all) {
            let (findings, errand) = (findings?, &outings[group[0]].errand);
            // A longer run, or another seed, may use more files.
            let first = runner.traces[errand.index][side].clone().unwrap_or_default();
            let more = findings
                .used
                .iter()
                .map(|(path, how)| (path, how))
                .filter(|(path, how)| first.paths.get(*path) < Some(how));
            let is_whole =
                inputs::differing(runner, more).iter().all(|it| errand.suspects.contains_key(it));
            for (&place, sight) in group.iter().zip(findings.sights) {
                sights[place] = sight.map(|it| Sight { is_whole: it.is_whole && is_whole, ..it });
                if let (Some(noted), Some(_)) = (&findings.noted, &sights[place]) {
                    self.scouted
                        .scripts
                        .entry(outings[place].errand.index)
                        .or_insert_with(|| noted.clone());
                }
            }
            for (suspect, address) in findings.met {
                let Kind::Program { wiring, .. } = &self.suspects[suspect].kind else { continue };
                let known = self.scouted.programs.entry(self.suspects[suspect].path.clone());
                known.or_insert_with(|| (wiring.clone(), BTreeSet::new())).1.insert(address);
            }
        }
        Ok(sights)
    }

    /// The places of the outings that can share a process.
    fn groups(&self, runner: &HostRunner<'_>, outings: &[Outing]) -> Vec<Vec<usize>> {
        let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (place, it) in outings.iter().enumerate() {
            alike.entry((it.number, &it.errand.suspects)).or_default().push(place);
        }
        let benchmark =
            |place: usize| runner.benchmarks[outings[place].errand.index].on(self.suspects.side);
        let size = |kind: &[usize]| match runner
            .launcher
            .protocol(benchmark(kind[0]))
            .map(|it| it.facts())
        {
            // A runtime runs them all in one process, where nothing tells which of them met what.
            Some(facts) if facts.counted.is_some() => 1,
            Some(_) => kind.len().div_ceil(runner.jobs),
            None => kind.len(),
        };
        let form = |places: Vec<usize>| {
            groups::form(runner.launcher, places.into_iter().map(|it| (it, benchmark(it))), size)
        };
        alike.into_values().flat_map(form).collect()
    }

    fn run(&self, runner: &HostRunner<'_>, outings: &[&Outing]) -> Result<Findings> {
        let (launcher, Outing { errand, number, .. }) = (runner.launcher, outings[0]);
        let member = |it: &&Outing| Member {
            calls: it.calls,
            ..runner.member(self.logs, it.errand.index, self.suspects.side)
        };
        let members = Vec::from_iter(outings.iter().map(member));
        let own = errand.suspects.values().copied().collect();
        let lookout = Lookout::new(&self.suspects, own, launcher.workspace.live_root());
        let (protocol, seed) =
            (launcher.protocol(members[0].benchmark), runner.plan.seed_of_draw(*number));
        let shares = groups::run(launcher, &members, Order::Time, seed, |run| {
            let journal = protocol.and_then(|it| it.journal(run.folder)).unwrap_or_default();
            let process = match lookout.has_scripts() {
                true => scripts::noting(launcher.toolbox, run, &journal),
                false => run.process.clone(),
            };
            let native =
                native::trace(launcher.toolbox, &Run { process, ..*run }, lookout.wires(journal))?;
            Ok(Remains {
                trace: native.trace.ok_or_else(|| Diagnostic::new("it left no trace"))?,
                measurement: native.measurement,
                folder: run.folder.to_owned(),
                forks: protocol.map(|it| it.forks(run.folder)).unwrap_or_default(),
            })
        });
        if let Some(problem) =
            shares.iter().filter_map(|it| it.as_ref().err()).find(|it| it.ends_run())
        {
            return Err(problem.clone());
        }
        let mut processes = Vec::from_iter(shares.iter().flatten().map(|it| &it.whole));
        processes.dedup_by(|one, other| Arc::ptr_eq(one, other));
        let sight = |it: &Share<Remains>| lookout.sight(&it.whole, it.place, it.batch);
        let findings = Findings {
            sights: shares.iter().map(|it| it.as_ref().ok().map(sight)).collect(),
            used: processes.iter().flat_map(|it| it.trace.paths.clone()).collect(),
            met: processes.iter().flat_map(|it| lookout.met(it, &|_| true)).collect(),
            noted: match processes[..] {
                [only] => lookout.noted(only, &|_| true).map(Arc::new),
                _ => None,
            },
        };
        processes.iter().try_for_each(|it| files::remove(&it.folder))?;
        Ok(findings)
    }
}
