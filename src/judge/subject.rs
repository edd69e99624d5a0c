//! One benchmark on one pair of variants, with its evidence.

use std::time::Duration;

use crate::diagnostic::Diagnostic;
use crate::model::{
    Benchmark, Builds, CHANGE, Evidence, Finding, Lack, Log, Metric, PairId, Plan, Planned,
    Request, SCREENING_DRAWS, Side, Sides, Task,
};

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub plan: &'a Plan,
    pub planned: &'a Planned,
    pub pair: PairId,
    pub builds: &'a Builds,
    pub log: &'a Log,
    /// Base takes part.
    pub is_paired: bool,
    /// The one limit to judge it by, in place of its own limits and budgets.
    pub only: Option<OnlyLimit>,
    /// Its time fell, so no default limit on a count applies.
    pub is_faster: bool,
    /// Its draws are long ones.
    pub is_long: bool,
    /// The chance of a false alarm that each of its tests may take.
    pub risk: f64,
}

#[derive(Clone, Copy)]
pub struct OnlyLimit {
    pub metric: Metric,
    pub limit: f64,
    /// The user did not choose it.
    pub is_default: bool,
}

impl<'a> Subject<'a> {
    /// `None` until `pair` has been built for the plan's benchmark at `index`.
    pub fn of(plan: &'a Plan, evidence: &'a Evidence, pair: PairId, index: usize) -> Option<Self> {
        let built = evidence.pairs.get(&pair)?;
        let planned = if pair == CHANGE {
            &plan.benchmarks[index]
        } else {
            built.counterparts.get(&index)?
        };
        let (builds, log) = (&built.builds, built.logs.get(index)?);
        Some(Self {
            plan,
            planned,
            pair,
            builds,
            log,
            is_paired: true,
            only: None,
            is_faster: false,
            is_long: false,
            risk: plan.risk,
        })
    }

    pub fn limit(&self, metric: Metric) -> Option<f64> {
        let is_waived = self.is_faster && self.stands_in_for_time(metric);
        self.limit_before_waiver(metric).filter(|_| !is_waived)
    }

    pub fn limit_before_waiver(&self, metric: Metric) -> Option<f64> {
        match self.only {
            Some(only) => (only.metric == metric).then_some(only.limit),
            None => self.benchmark().limits.get(metric),
        }
    }

    /// Whether it is a count with a default limit, which nobody wants for its own sake.
    pub fn stands_in_for_time(&self, metric: Metric) -> bool {
        let Some(only) = self.only else {
            return !metric.events.is_empty() && self.benchmark().limits.is_default(metric);
        };
        only.is_default && only.metric == metric
    }

    /// Whether a base that never runs the benchmark is excused. An older commit may well be too old for it.
    pub fn forgives_base(&self) -> bool {
        self.plan.forgives_base || self.pair != CHANGE
    }

    pub fn benchmark(&self) -> &'a Benchmark {
        &self.planned.benchmark
    }

    pub fn sides(&self) -> &'static [Side] {
        if self.is_paired { &Side::BOTH } else { &[Side::Head] }
    }

    /// The draws that are taken before any is looked at. With few benchmarks, the second costs
    /// nothing, since it fills a core that would be idle.
    pub fn first_draws(&self) -> usize {
        const MANY: usize = 4;
        let is_one_of_many =
            self.plan.benchmarks.iter().filter(|it| it.role.is_run()).nth(MANY - 1).is_some();
        // Where a runtime takes part, one draw a side is never the same work, and so never enough.
        let has_runtime =
            self.log.warm_up(Side::Head).is_some_and(|it| it.counted_lengths.is_some());
        if (is_one_of_many && !has_runtime) || !self.is_paired { 1 } else { SCREENING_DRAWS }
    }

    /// Those of a task's `numbers` that have no outcome yet, on the sides that take part.
    pub fn missing(&self, task: Task, numbers: impl IntoIterator<Item = usize>) -> Vec<Request> {
        let of_number =
            |number| self.sides().iter().map(move |&side| Request { task, number, side });
        numbers
            .into_iter()
            .flat_map(of_number)
            .filter(|&request| self.log.find(request).is_none())
            .collect()
    }

    /// The findings that every side has, and the time that they took.
    pub fn series<T>(
        &self,
        task: Task,
        pick: impl Fn(&'a Finding) -> Option<T>,
    ) -> (Sides<Vec<T>>, Duration) {
        let found = Sides::from_fn(|side| {
            if self.sides().contains(&side) { self.log.series(task, side) } else { Vec::new() }
        });
        let length = self.sides().iter().map(|&side| found[side].len()).min().unwrap_or(0);
        let whole = |side: Side| found[side].iter().take(length);
        let took = Side::BOTH.into_iter().flat_map(whole).map(|(_, took)| *took).sum();
        (
            Sides::from_fn(|side| whole(side).filter_map(|(finding, _)| pick(finding)).collect()),
            took,
        )
    }
}

/// Why a benchmark cannot go on.
#[derive(Clone, Debug)]
pub struct Fault {
    pub lack: Lack,
    pub problem: Diagnostic,
}

/// What must happen next on one pair, for one benchmark.
#[derive(Clone, Debug, PartialEq)]
pub struct Need {
    pub pair: PairId,
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Work {
    Build,
    /// A side failed whose build came from the cache, and that build may lack what it once fetched.
    BuildAfresh,
    Run(Vec<Request>),
}
