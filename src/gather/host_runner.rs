//! Carries out the judge's requests with this host's instruments.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use super::launcher::{Launcher, Member};
use super::{Runner, Wanted, counting, pairs, residents, skip, warm_up};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Finding, Log, Observation, Phase, Plan, Request, Side, Sides, Task};
use crate::sys::host;
use crate::sys::trace::Trace;
use crate::workspace::{Fingerprints, Outside};

pub struct HostRunner<'a> {
    pub launcher: &'a Launcher<'a>,
    pub plan: &'a Plan,
    /// The most simulations at once.
    pub(super) jobs: usize,
    /// Stands for the tools and the host.
    pub(super) identity: String,
    /// Remembered, since many benchmarks may share one large program.
    pub(super) unoptimised: Mutex<BTreeMap<PathBuf, bool>>,
    /// Likewise, the names of each program's functions.
    pub(super) defined: Mutex<BTreeMap<(Side, PathBuf), BTreeSet<String>>>,
    pub(super) outside: Outside<'a>,
    pub(super) fingerprints: Sides<Fingerprints>,
    /// Each benchmark's first ones, until the skip rules have seen them.
    pub(super) traces: Vec<Sides<Option<Arc<Trace>>>>,
    /// The benchmarks that failed beside others, and now run alone.
    pub(super) collided: BTreeSet<usize>,
    /// For ordering draws: what each benchmark's last one suggests that its native run takes.
    pub(super) lengths_ns: Vec<AtomicU64>,
    /// The benchmarks whose pairs are being taken.
    pub(super) timed_together: Vec<usize>,
    /// How many wanted pairs when the first were taken.
    pub(super) to_be_timed: usize,
}

/// Where a phase puts its outcomes.
pub(super) type Found = Vec<(usize, Observation)>;

impl<'a> HostRunner<'a> {
    pub fn new(launcher: &'a Launcher<'a>, plan: &'a Plan, jobs: Option<usize>) -> Self {
        let (workspace, products) = (launcher.workspace, launcher.products);
        Self {
            launcher,
            plan,
            jobs: jobs.unwrap_or_else(host::cores),
            identity: launcher.toolbox.identity(),
            unoptimised: Mutex::default(),
            defined: Mutex::default(),
            outside: Outside::new(workspace, &products.builds, products.started),
            fingerprints: Sides::from_fn(|side| workspace.fingerprints(side)),
            traces: vec![Sides::default(); plan.benchmarks.len()],
            collided: BTreeSet::new(),
            lengths_ns: plan.benchmarks.iter().map(|_| AtomicU64::new(0)).collect(),
            timed_together: Vec::new(),
            to_be_timed: 0,
        }
    }

    pub fn member<'b>(&self, logs: &'b [Log], index: usize, side: Side) -> Member<'b>
    where
        'a: 'b,
    {
        let (member, log) = (Member::new(self.plan.benchmarks[index].on(side)), &logs[index]);
        let writes =
            Side::BOTH.into_iter().any(|side| log.warm_up(side).is_some_and(|it| it.writes_files));
        Member {
            log,
            is_exclusive: member.is_exclusive || writes || self.collided.contains(&index),
            ..member
        }
    }

    pub(super) fn members<'b>(
        &self,
        logs: &'b [Log],
        group: &[usize],
        side: Side,
    ) -> Vec<Member<'b>>
    where
        'a: 'b,
    {
        group.iter().map(|&index| self.member(logs, index, side)).collect()
    }

    /// Carries out one request of the plan's only benchmark, for a caller that is not the judge.
    pub fn take<'b>(&mut self, log: &'b mut Log, task: Task) -> Result<&'b Finding> {
        let (request, mut found) = (Request { task, number: 0, side: Side::Head }, Vec::new());
        self.run(std::slice::from_ref(log), &[(0, request)], &mut found)?;
        found.into_iter().for_each(|(_, observation)| log.append(observation));
        let observation = log.find(request).ok_or_else(|| Diagnostic::new("it was not run"))?;
        observation.outcome.as_ref().map_err(Clone::clone)
    }
}

impl Runner for HostRunner<'_> {
    fn run(&mut self, logs: &[Log], wanted: &[Wanted], found: &mut Found) -> Result<()> {
        let Some((_, first)) = wanted.first() else { return Ok(()) };
        let mut own = Vec::new();
        let outcome = match first.task.phase() {
            Phase::WarmUp => warm_up::run(self, logs, wanted, &mut own),
            Phase::Prove => skip::run(self, logs, wanted, &mut own),
            Phase::Count => counting::run(self, logs, wanted, &mut own),
            Phase::TimeResident => residents::time(self, logs, wanted, &mut own),
            Phase::Time => pairs::time(self, logs, wanted, &mut own),
            Phase::Sample => pairs::sample(self, logs, wanted, &mut own),
        };
        found.extend(own.into_iter().map(|(index, Observation { request, outcome, took })| {
            let benchmark = self.plan.benchmarks[index].on(request.side);
            let outcome = outcome
                .map_err(|problem| self.launcher.with_advice(benchmark, request.side, problem));
            (index, Observation { request, outcome, took })
        }));
        outcome
    }
}
