//! What some of a benchmark's evidence shows, and what it lacks.

use crate::diagnostic::Diagnostic;
use crate::model::{
    BudgetResult, Caveat, Draw, Metric, MetricResult, Request, Side, Sides, Status,
};

/// What a limit or a budget is about.
#[derive(Clone, Debug, PartialEq)]
pub enum Gauge {
    Metric(Metric),
    /// A glob of functions.
    Budget(String),
}

/// What the evidence shows of one gauge.
#[derive(Clone, Debug)]
pub enum Conclusion {
    Judged(Status),
    /// This side's work was not seen whole, though the other's was.
    Unseen(Side, Diagnostic),
    /// Neither side's work was seen whole, and a slowdown could hide in the rest.
    Blind(Diagnostic),
    /// This kind of benchmark cannot have it.
    Unmeasurable(Diagnostic),
    /// It is a figure that only head reports.
    New,
}

impl Conclusion {
    /// For a `problem` that some sides have.
    pub fn unseen_on(sides: Sides<bool>, is_paired: bool, problem: Diagnostic) -> Option<Self> {
        match (sides.base, sides.head) {
            (false, false) => None,
            (true, false) => Some(Self::Unseen(Side::Base, problem)),
            (false, true) if is_paired => Some(Self::Unseen(Side::Head, problem)),
            (_, true) => Some(Self::Blind(problem)),
        }
    }
}

/// A metric's figures, and the draws that they come from if it is counted.
#[derive(Clone)]
pub struct Figure<'a> {
    pub metric: Metric,
    pub result: MetricResult,
    pub instrument: &'static str,
    pub draws: Sides<Vec<&'a Draw>>,
    /// Those are long ones.
    pub is_long: bool,
}

#[derive(Default)]
pub struct Conclusions<'a> {
    pub needs: Vec<Request>,
    /// The first for each gauge is the one that counts.
    pub by_gauge: Vec<(Gauge, Conclusion)>,
    /// It stands for every gauge, because no measurement can show the benchmark's work.
    pub for_all: Option<Conclusion>,
    pub figures: Vec<Figure<'a>>,
    pub budgets: Vec<BudgetResult>,
    pub caveats: Vec<Caveat>,
}

impl<'a> Conclusions<'a> {
    pub fn needing(needs: Vec<Request>) -> Self {
        Self { needs, ..Self::default() }
    }

    pub fn and(mut self, other: Self) -> Self {
        self.needs.extend(other.needs);
        self.by_gauge.extend(other.by_gauge);
        self.for_all = self.for_all.or(other.for_all);
        self.figures.extend(other.figures);
        self.budgets.extend(other.budgets);
        for caveat in other.caveats {
            if !self.caveats.iter().any(|known| known.kind == caveat.kind) {
                self.caveats.push(caveat);
            }
        }
        self
    }

    pub fn of(&self, gauge: &Gauge) -> Option<&Conclusion> {
        let own = self.by_gauge.iter().find(|(own, _)| own == gauge);
        self.for_all.as_ref().or(own.map(|(_, conclusion)| conclusion))
    }

    pub fn status(&self, metric: Metric) -> Option<Status> {
        if let Conclusion::Judged(status) = self.of(&Gauge::Metric(metric))? {
            Some(*status)
        } else {
            None
        }
    }

    /// The gauges that were judged to have this status.
    pub fn with(&self, status: Status) -> impl Iterator<Item = &Gauge> {
        let has_it = move |it: &Conclusion| matches!(it, Conclusion::Judged(own) if *own == status);
        self.by_gauge.iter().filter(move |(_, it)| has_it(it)).map(|(gauge, _)| gauge)
    }

    pub fn has(&self, status: Status) -> bool {
        self.with(status).next().is_some()
    }

    pub fn figure(&self, metric: Metric) -> Option<&Figure<'a>> {
        self.figures.iter().find(|figure| figure.metric == metric)
    }
}
