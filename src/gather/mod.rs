//! Runs what the judge asks for, and keeps every attempt. It sets no status, though `scout` chooses
//! how far to search for proofs and rare paths.

mod counting;
pub mod definitions;
mod draw;
mod draw_cache;
mod draw_request;
pub mod groups;
mod host_runner;
mod inspect;
pub mod launcher;
pub mod listing;
mod pairs;
mod phases;
mod probes;
mod reach;
mod residents;
mod schedule;
mod scout;
mod scouted;
pub mod script_samples;
mod traced_run;
mod warm_up;

use std::collections::BTreeMap;

pub use host_runner::HostRunner;

use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::judge::{self, Inheritance, Need, Work};
use crate::model::{
    Builds, CHANGE, EditedCode, Evidence, Log, Observation, PairEvidence, PairId, Plan, Planned,
    Request,
};

/// A request, with the index of its benchmark in the plan.
pub type Wanted = (usize, Request);

/// Whatever carries out requests on one built pair: the host's instruments, or a test's script.
pub trait Runner {
    /// Carries out one or more of `wanted`, which are all of one phase, and adds their outcomes to
    /// `found`. A run that fails is an outcome too; an error means that nothing more can run.
    fn run(
        &mut self,
        logs: &[Log],
        wanted: &[Wanted],
        found: &mut Vec<(usize, Observation)>,
    ) -> Result<()>;

    /// Finds out what ran of the code that the change edits.
    fn edits(&mut self, built: &PairEvidence) -> Vec<EditedCode>;
}

/// Is given a pair's builds, its counterparts of the wanted benchmarks, and what runs them.
pub type Measure<'a> =
    &'a mut dyn FnMut(Builds, BTreeMap<usize, Planned>, &mut dyn Runner) -> Result<()>;

/// Whatever builds the pairs other than the change's.
pub trait PairBuilder {
    /// Builds `pair` for the `wanted` benchmarks, and measures it. It does both again if a build was stale.
    fn build(
        &mut self,
        pair: PairId,
        wanted: &[usize],
        inherited: Option<Inheritance>,
        measure: Measure<'_>,
    ) -> Result<()>;
}

pub fn stale_build() -> Diagnostic {
    Diagnostic::new("a build from the cache may be out of date")
        .kind(ErrorKind::StaleBuild)
        .help("pass `--no-cache`")
}

/// Asks the judge what is needed, and runs that, until nothing is or the run must end. `builds` and
/// `runner` are the change's. `so_far` is shown the evidence before each phase.
pub fn gather(
    plan: &Plan,
    builds: Builds,
    runner: &mut dyn Runner,
    builder: &mut dyn PairBuilder,
    so_far: &dyn Fn(&Evidence),
) -> Evidence {
    let mut gathering =
        Gathering { plan, evidence: Evidence::default(), needs: Vec::new(), so_far };
    gathering.pair(CHANGE).builds = builds;
    gathering.evidence.stopped = gathering.all(runner, builder).err();
    gathering.evidence
}

struct Gathering<'a> {
    plan: &'a Plan,
    evidence: Evidence,
    /// One for each of the plan's benchmarks.
    needs: Vec<Option<Need>>,
    so_far: &'a dyn Fn(&Evidence),
}

impl Gathering<'_> {
    fn all(&mut self, runner: &mut dyn Runner, builder: &mut dyn PairBuilder) -> Result<()> {
        loop {
            self.measure(CHANGE, runner)?;
            (self.so_far)(&self.evidence);
            // The plan lists the anchor before what was accepted since, which only its total calls for.
            let Some(pair) = self.needs.iter().flatten().map(|need| need.pair).min() else { break };
            let is_wanted =
                |&index: &usize| self.needs[index].as_ref().is_some_and(|it| it.pair == pair);
            let wanted = Vec::from_iter((0..self.needs.len()).filter(is_wanted));
            let before = self.pair(pair).clone();
            let inherited = judge::inheritance(self.plan, &self.evidence, pair, &wanted);
            let outcome =
                builder.build(pair, &wanted, inherited, &mut |builds, counterparts, runner| {
                    // What ran on a stale build is no evidence.
                    *self.pair(pair) = PairEvidence { builds, ..before.clone() };
                    self.pair(pair).counterparts.extend(counterparts);
                    self.measure(pair, runner)
                });
            match outcome {
                Err(problem) if problem.ends_run() => return Err(problem),
                outcome => self.pair(pair).failure = outcome.err(),
            }
        }
        if self.plan.tells_edits {
            self.evidence.edits = Some(runner.edits(self.pair(CHANGE)));
        }
        if judge::doubts_cached_base(self.plan, &self.evidence) {
            Err(stale_build())
        } else {
            Ok(())
        }
    }

    fn pair(&mut self, pair: PairId) -> &mut PairEvidence {
        let logs = || vec![Log::EMPTY; self.plan.benchmarks.len()];
        self.evidence
            .pairs
            .entry(pair)
            .or_insert_with(|| PairEvidence { logs: logs(), ..PairEvidence::default() })
    }

    /// Until no benchmark needs more of this pair.
    fn measure(&mut self, pair: PairId, runner: &mut dyn Runner) -> Result<()> {
        let mut with_news = Vec::from_iter(0..self.plan.benchmarks.len());
        self.needs.resize(with_news.len(), None);
        let mut last_phase = None;
        loop {
            for index in with_news {
                self.needs[index] = judge::next_need(self.plan, &self.evidence, index);
            }
            let mut wanted: Vec<Wanted> = Vec::new();
            for (index, need) in self.needs.iter().enumerate() {
                match need.as_ref().filter(|need| need.pair == pair).map(|need| &need.work) {
                    Some(Work::Run(requests)) => {
                        wanted.extend(requests.iter().map(|&it| (index, it)))
                    }
                    Some(Work::BuildAfresh) => return Err(stale_build()),
                    Some(Work::Build) | None => {}
                }
            }
            let Some(phase) = wanted.iter().map(|(_, it)| it.task.phase()).min() else {
                return Ok(());
            };
            if last_phase.replace(phase).is_some_and(|last| last != phase) {
                (self.so_far)(&self.evidence);
            }
            wanted.retain(|(_, request)| request.task.phase() == phase);
            let (logs, mut found) = (&mut self.pair(pair).logs, Vec::new());
            let mut outcome = runner.run(logs, &wanted, &mut found);
            with_news = found.iter().map(|(index, _)| *index).collect();
            for (index, observation) in found {
                match &observation.outcome {
                    // That says nothing of the benchmark.
                    Err(problem) if problem.ends_run() => outcome = Err(problem.clone()),
                    _ => logs[index].append(observation),
                }
            }
            outcome?;
            if with_news.is_empty() {
                return Err(Diagnostic::new("the run ended early").help("run it again"));
            }
            with_news.sort_unstable();
            with_news.dedup();
        }
    }
}
