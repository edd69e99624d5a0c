//! Runs benchmarks with their changed code wired, and tells what each of them met.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::Scouted;
use super::inputs::{self, Errand};
use super::suspect::{Kind, Spot, Suspect, Suspects};
use crate::diagnostic::{Diagnostic, Result};
use crate::gather::groups::{self, Share};
use crate::gather::host_runner::HostRunner;
use crate::gather::launcher::Member;
use crate::gather::schedule;
use crate::instrument::scripts::{self, Noted};
use crate::instrument::{Run, native};
use crate::lang::{Fork, Order};
use crate::model::{Log, Metric, Side};
use crate::sys::files;
use crate::sys::trace::{Trace, WiredProgram, Wires};

/// Stands for a file's being loaded at all.
const LOADED: u64 = u64::MAX;

/// One run of one benchmark.
pub struct Outing {
    pub errand: Errand,
    /// That of the draw whose seed it takes.
    pub number: usize,
    /// For a routine.
    pub calls: Option<u64>,
}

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
}

pub struct Scout<'a> {
    pub logs: &'a [Log],
    pub suspects: Suspects,
    scouted: Scouted,
    /// Its side is yet to be put back. What may run together was not seen to write, so that can wait.
    has_run: bool,
}

/// What one process left.
struct Remains {
    trace: Trace,
    nanoseconds: f64,
    folder: PathBuf,
    forks: Vec<Option<Fork>>,
}

/// What a process that ran some outings showed.
struct Findings {
    sights: Vec<Option<Sight>>,
    traces: Vec<Trace>,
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
                .traces
                .iter()
                .flat_map(|it| &it.paths)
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
        let own = BTreeSet::from_iter(errand.suspects.values().copied());
        let (programs, scripts): (Vec<usize>, Vec<usize>) =
            own.iter().partition(|&&it| matches!(self.suspects[it].kind, Kind::Program { .. }));
        let protocol = launcher.protocol(members[0].benchmark);
        let shares = groups::run(
            launcher,
            &members,
            Order::Time,
            runner.plan.seed_of_draw(*number),
            |run| {
                let journal = protocol.and_then(|it| it.journal(run.folder)).unwrap_or_default();
                let process = match scripts.is_empty() {
                    true => run.process.clone(),
                    false => scripts::noting(launcher.toolbox, run, &journal),
                };
                let wired = |&it: &usize| match &self.suspects[it].kind {
                    Kind::Program { wiring, code } => Some(WiredProgram {
                        path: self.suspects[it].path.clone(),
                        code: code.clone(),
                        offset: wiring.offset,
                    }),
                    Kind::Script(_) => None,
                };
                let watched = own.iter().map(|&it| self.suspects[it].path.clone()).collect();
                let wires = Wires {
                    programs: programs.iter().filter_map(wired).collect(),
                    watched,
                    journal,
                };
                let native = native::trace(launcher.toolbox, &Run { process, ..*run }, wires)?;
                Ok(Remains {
                    trace: native.trace.ok_or_else(|| Diagnostic::new("it left no trace"))?,
                    nanoseconds: native.measurement.get(Metric::TIME).unwrap_or(0.0),
                    folder: run.folder.to_owned(),
                    forks: protocol.map(|it| it.forks(run.folder)).unwrap_or_default(),
                })
            },
        );
        if let Some(problem) =
            shares.iter().filter_map(|it| it.as_ref().err()).find(|it| it.ends_run())
        {
            return Err(problem.clone());
        }
        let mut processes = Vec::from_iter(shares.iter().flatten().map(|it| &it.whole));
        processes.dedup_by(|one, other| Arc::ptr_eq(one, other));
        let root = launcher.workspace.live_root();
        let noted = |it: &Remains, is_meant: &dyn Fn(u64) -> bool| {
            if scripts.is_empty() {
                Noted::new()
            } else {
                scripts::noted(&it.folder, &root, is_meant)
            }
        };
        let met = |it: &Remains, is_meant: &dyn Fn(u64) -> bool| -> BTreeSet<Spot> {
            let hits = it.trace.tripped.hits.iter().filter(|hit| is_meant(hit.moment));
            let spots = hits.filter_map(|hit| match &self.suspects[programs[hit.program]].kind {
                Kind::Program { wiring, .. } => {
                    Some((programs[hit.program], wiring.address_of(hit.offset)))
                }
                Kind::Script(_) => None,
            });
            spots.collect()
        };
        let sight = |(member, share): (&Member<'_>, &Result<Share<Remains>>)| {
            let Share { whole, place, batch } = share.as_ref().ok()?;
            let fork = whole.forks.get(*place).cloned().flatten();
            let is_shared =
                |moment: u64| !whole.forks.iter().flatten().any(|it| it.whole.contains(&moment));
            // Through files, one fork's work may reach the next.
            let is_its_own = |moment: u64| match &fork {
                Some(fork) if moment >= *fork.whole.start() => fork.whole.contains(&moment),
                _ => is_shared(moment) || member.is_exclusive,
            };
            let mut sight =
                self.sight(&own, met(whole, &is_its_own), &noted(whole, &is_its_own), &whole.trace);
            // More calls repeat only the routine, so a turning in its set-up is of no use.
            if let Some(Fork { routine, .. }) = &fork
                && scripts.is_empty()
            {
                let inside = met(whole, &|moment| routine.contains(&moment));
                sight.turnings = &sight.turnings & &self.suspects.turnings(&inside);
            }
            sight.is_whole &= whole.trace.tripped.loaded.len() == programs.len();
            Some(Sight {
                nanoseconds: batch.map_or(whole.nanoseconds, |it| it.per_iteration()),
                ..sight
            })
        };
        let findings = Findings {
            sights: members.iter().zip(&shares).map(sight).collect(),
            traces: processes
                .iter()
                .map(|it| Trace { paths: it.trace.paths.clone(), ..Trace::default() })
                .collect(),
            met: processes.iter().flat_map(|it| met(it, &|_| true)).collect(),
            noted: processes
                .first()
                .filter(|_| !scripts.is_empty() && processes.len() == 1)
                .map(|it| noted(it, &|_| true).into()),
        };
        processes.iter().try_for_each(|it| files::remove(&it.folder))?;
        Ok(findings)
    }

    fn sight(
        &self,
        suspects: &BTreeSet<usize>,
        mut met: BTreeSet<Spot>,
        noted: &Noted,
        trace: &Trace,
    ) -> Sight {
        let tripped = &trace.tripped;
        let mut sight =
            Sight { is_whole: trace.blind_spot.is_none() && !tripped.has_gaps, ..Sight::default() };
        for &index in suspects {
            let suspect = &self.suspects[index];
            let openings = tripped.openings.get(&suspect.path).copied().unwrap_or(0);
            match &suspect.kind {
                Kind::Program { wiring, .. } => {
                    sight.is_whole &= openings == 0;
                    sight
                        .changed
                        .extend(met.iter().filter(|it| it.0 == index && wiring.is_doubted(it.1)));
                    met.insert((index, LOADED));
                }
                Kind::Script(edit) => {
                    let entered = edit.entered(noted, &suspect.path, openings, &tripped.started);
                    sight.is_whole &= entered.is_some();
                    for function in entered.into_iter().flatten() {
                        sight.changed.extend(
                            edit.changed.contains(&function).then_some((index, function as u64)),
                        );
                        met.insert((index, function as u64));
                    }
                    met.extend(edit.is_loaded(noted, &suspect.path).then_some((index, LOADED)));
                }
            }
        }
        Sight { turnings: self.suspects.turnings(&met), ..sight }
    }
}
