//! What the phases share while they carry out requests with this host's instruments.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use super::launcher::{Launcher, Member};
use super::scouted::Scouted;
use crate::build::workspace::{Fingerprints, Outside};
use crate::model::{Log, Observation, Plan, Planned, Side, Sides};
use crate::sys::host;
use crate::sys::trace::Trace;

pub struct HostRunner<'a> {
    pub launcher: &'a Launcher<'a>,
    pub plan: &'a Plan,
    /// The plan's, as this pair's sides list them.
    pub benchmarks: &'a [Planned],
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
    /// Each benchmark's first ones.
    pub(super) traces: Vec<Sides<Option<Arc<Trace>>>>,
    pub(super) scouted: Scouted,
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
    pub fn new(
        launcher: &'a Launcher<'a>,
        plan: &'a Plan,
        benchmarks: &'a [Planned],
        jobs: Option<usize>,
    ) -> Self {
        let (workspace, products) = (launcher.workspace, launcher.products);
        Self {
            launcher,
            plan,
            benchmarks,
            jobs: jobs.unwrap_or_else(host::cores),
            identity: launcher.toolbox.identity(),
            unoptimised: Mutex::default(),
            defined: Mutex::default(),
            outside: Outside::new(workspace, &products.builds, products.started),
            fingerprints: Sides::from_fn(|side| workspace.fingerprints(side)),
            traces: vec![Sides::default(); plan.benchmarks.len()],
            scouted: Scouted::default(),
            lengths_ns: plan.benchmarks.iter().map(|_| AtomicU64::new(0)).collect(),
            timed_together: Vec::new(),
            to_be_timed: 0,
        }
    }

    pub fn member<'b>(&self, logs: &'b [Log], index: usize, side: Side) -> Member<'b>
    where
        'a: 'b,
    {
        let (member, log) = (Member::new(self.benchmarks[index].on(side)), &logs[index]);
        let writes =
            Side::BOTH.into_iter().any(|side| log.warm_up(side).is_some_and(|it| it.writes_files));
        Member {
            log,
            is_exclusive: member.is_exclusive
                || writes
                || log.observations().iter().any(|it| it.may_have_collided),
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
}
