//! One benchmark with its evidence, and the shape of what each part of that shows.

use std::time::Duration;

use crate::diagnostic::Diagnostic;
use crate::model::{
    Benchmark, BudgetResult, Builds, Caveat, Draw, Finding, Gauge, Lack, Log, Metric, MetricResult,
    Plan, Planned, Request, SCREENING_DRAWS, Side, Sides, Status, Task,
};

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub plan: &'a Plan,
    pub planned: &'a Planned,
    pub builds: &'a Builds,
    pub log: &'a Log,
    /// Base takes part.
    pub is_paired: bool,
}

impl<'a> Subject<'a> {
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

/// What the evidence shows of one metric or budget.
#[derive(Clone, Debug)]
pub enum Standing {
    Judged(Status),
    /// Base could be judged by it, and head cannot.
    Lost(Diagnostic),
    /// It cannot be had for this benchmark.
    Unmeasurable(Diagnostic),
}

/// A metric's figures, and the draws that they come from if it is counted.
pub struct Figure<'a> {
    pub metric: Metric,
    pub result: MetricResult,
    pub instrument: &'static str,
    pub draws: Sides<Vec<&'a Draw>>,
}

/// What some of the evidence shows, and what it lacks.
#[derive(Default)]
pub struct Showing<'a> {
    pub needs: Vec<Request>,
    pub standings: Vec<(Gauge, Standing)>,
    pub figures: Vec<Figure<'a>>,
    pub budgets: Vec<BudgetResult>,
    pub caveats: Vec<Caveat>,
}

impl Showing<'_> {
    pub fn needing(needs: Vec<Request>) -> Self {
        Self { needs, ..Self::default() }
    }

    pub fn and(mut self, other: Self) -> Self {
        self.needs.extend(other.needs);
        self.standings.extend(other.standings);
        self.figures.extend(other.figures);
        self.budgets.extend(other.budgets);
        for caveat in other.caveats {
            if !self.caveats.iter().any(|known| known.kind == caveat.kind) {
                self.caveats.push(caveat);
            }
        }
        self
    }

    pub fn standing(&self, gauge: &Gauge) -> Option<&Standing> {
        self.standings.iter().find(|(own, _)| own == gauge).map(|(_, standing)| standing)
    }

    pub fn has(&self, status: Status) -> bool {
        self.standings
            .iter()
            .any(|(_, standing)| matches!(standing, Standing::Judged(own) if *own == status))
    }
}

/// A caveat, where it is the reason for an error.
pub fn as_problem(caveat: &Caveat) -> Diagnostic {
    Diagnostic { help: caveat.remedy.clone(), ..Diagnostic::new(&caveat.message) }
}
