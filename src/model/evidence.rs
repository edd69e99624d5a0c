//! What was found out. It only grows, and a failure is part of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{
    Batch, Builds, CountedLengths, Draw, EditedCode, ExecutedCode, Measurement, Metric,
    NativeClockUse, PairId, Planned, Reach, Recording, Round, Routine, Side, TracedRun,
};
use crate::diagnostic::{Diagnostic, Result};

/// All that one run has found out.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Those of the plan's pairs that were built.
    pub pairs: BTreeMap<PairId, PairEvidence>,
    /// What ran of the edited code.
    pub edits: Option<Vec<EditedCode>>,
    /// What ended the run before its time.
    pub stopped: Option<Diagnostic>,
}

#[derive(Clone, Debug, Default)]
pub struct PairEvidence {
    pub builds: Builds,
    /// Why it could not be checked out, built or listed.
    pub failure: Option<Diagnostic>,
    /// For a pair other than the change's: the benchmarks that it was built for, by their index in the
    /// plan, as its own sides list them.
    pub counterparts: BTreeMap<usize, Planned>,
    /// One for each of the plan's benchmarks.
    pub logs: Vec<Log>,
}

/// One run that the judge asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Request {
    pub task: Task,
    /// Its place in its series. Both sides get the same seed for one number.
    pub number: usize,
    pub side: Side,
}

/// Each names its instrument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    /// A traced native run: does it work, and what does it use, print and write?
    WarmUp,
    /// The same without the trace, which the host or the program may refuse.
    Untraced,
    /// Look for a proof that the sides are the same, and for rare paths. It is asked of head, for both.
    Prove,
    /// Find out which of many seeds take a rare path. Likewise.
    Search,
    /// Find the ways into a `function`.
    Survey(&'static str),
    /// `detailed` adds the cache and branch simulation, which takes two or three times as long.
    /// Draws that are `long` have more of a routine's iterations, and are a series of their own.
    Count {
        instrument: &'static str,
        detailed: bool,
        long: bool,
    },
    /// Base takes a draw again that the cache gave.
    Recount {
        instrument: &'static str,
        detailed: bool,
        long: bool,
    },
    /// The instrument takes a draw again that its screen took.
    Repeat {
        instrument: &'static str,
        detailed: bool,
    },
    /// A native run that counts its readings of the clock. A routine's number 1 has twice the iterations.
    CountClockReads,
    /// Reads from a draw which machine code ran.
    ReadMachineCode,
    /// One round of short batches, in a process that stays beside the other side's.
    TimeInRound {
        instrument: &'static str,
        with_medium_batch: bool,
    },
    Time(&'static str),
    Sample(&'static str),
}

impl Task {
    /// Of the usual length.
    pub fn count(instrument: &'static str, detailed: bool) -> Self {
        Self::Count { instrument, detailed, long: false }
    }

    pub fn is_long(self) -> bool {
        matches!(self, Self::Count { long: true, .. } | Self::Recount { long: true, .. })
    }

    /// Every benchmark gets through one phase before any starts the next.
    pub fn phase(self) -> Phase {
        match self {
            Self::WarmUp | Self::Untraced => Phase::WarmUp,
            Self::Prove => Phase::Prove,
            Self::Search => Phase::Search,
            Self::Survey(_) | Self::Count { .. } | Self::Recount { .. } | Self::Repeat { .. } => {
                Phase::Count
            }
            Self::CountClockReads => Phase::CountClockReads,
            Self::ReadMachineCode => Phase::ReadMachineCode,
            Self::TimeInRound { .. } => Phase::TimeInRound,
            Self::Time(_) => Phase::Time,
            Self::Sample(_) => Phase::Sample,
        }
    }

    /// The same for every task of one series, however detailed.
    fn series(mut self) -> Self {
        if let Self::Count { detailed, .. }
        | Self::Recount { detailed, .. }
        | Self::TimeInRound { with_medium_batch: detailed, .. } = &mut self
        {
            *detailed = false;
        }
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    WarmUp,
    Prove,
    CountClockReads,
    Count,
    Search,
    TimeInRound,
    Time,
    Sample,
    ReadMachineCode,
}

#[derive(Clone, Debug)]
pub struct Observation {
    pub request: Request,
    pub outcome: Result<Finding>,
    pub took: Duration,
    /// It failed while other runs were under way, with which it may have shared a port or a file. So
    /// it is no answer to its request, and the benchmark runs alone from then on.
    pub may_have_collided: bool,
}

impl Observation {
    pub fn new(request: Request, outcome: Result<Finding>, took: Duration) -> Self {
        Self { request, outcome, took, may_have_collided: false }
    }
}

#[derive(Clone, Debug)]
pub enum Finding {
    WarmedUp(Arc<WarmUp>),
    Reach(Arc<Reach>),
    Counted(Arc<Draw>),
    ClockReads(NativeClockUse),
    /// `None` where the program cannot be read.
    MachineCode(Option<ExecutedCode>),
    Round(Round),
    Timed(Measurement),
    Sampled(Arc<Recording>),
}

#[derive(Clone, Debug, Default)]
pub struct WarmUp {
    pub measurement: Measurement,
    /// A harness's first batch.
    pub pace: Option<Batch>,
    /// The nanoseconds of an iteration with its set-up, when these files first ran on this host.
    pub first_pace: Option<f64>,
    pub counted_lengths: Option<CountedLengths>,
    /// Its harness can wait between batches.
    pub can_stay: bool,
    /// It writes files in its side, so its runs cannot overlap.
    pub writes_files: bool,
    /// Where `same_output` asks for it.
    pub printed: Option<Printed>,
    /// Of the process, which may have run other benchmarks too.
    pub traced: Arc<TracedRun>,
}

#[derive(Clone, Debug, Default)]
pub struct Printed {
    pub digest: Vec<u8>,
    pub length: u64,
    pub start: Vec<u8>,
}

/// All that was observed of one benchmark.
#[derive(Clone, Debug, Default)]
pub struct Log(Vec<Observation>);

impl FromIterator<Observation> for Log {
    fn from_iter<I: IntoIterator<Item = Observation>>(observations: I) -> Self {
        Self(observations.into_iter().collect())
    }
}

impl Log {
    pub const EMPTY: Self = Self(Vec::new());

    pub fn append(&mut self, observation: Observation) {
        self.0.push(observation);
    }

    pub fn observations(&self) -> &[Observation] {
        &self.0
    }

    fn of_series(&self, task: Task, side: Side) -> impl Iterator<Item = &Observation> {
        let answers = self.0.iter().filter(|each| !each.may_have_collided);
        answers.filter(move |each| {
            each.request.side == side && each.request.task.series() == task.series()
        })
    }

    pub fn find(&self, request: Request) -> Option<&Observation> {
        self.of_series(request.task, request.side)
            .find(|each| each.request.number == request.number)
    }

    /// The findings of a series up to its first gap or failure. What comes after counts for nothing.
    pub fn series(&self, task: Task, side: Side) -> Vec<(&Finding, Duration)> {
        let by_number: BTreeMap<usize, &Observation> =
            self.of_series(task, side).map(|each| (each.request.number, each)).collect();
        (0..)
            .map_while(|number| by_number.get(&number))
            .map_while(|each| Some((each.outcome.as_ref().ok()?, each.took)))
            .collect()
    }

    pub fn warm_up(&self, side: Side) -> Option<&WarmUp> {
        let first = |task| self.finding(Request { task, number: 0, side })?.warm_up();
        first(Task::WarmUp).or_else(|| first(Task::Untraced))
    }

    pub fn reach(&self) -> Option<&Reach> {
        self.finding(Request { task: Task::Prove, number: 0, side: Side::Head })?.reach()
    }

    pub fn draw(&self, request: Request) -> Option<&Draw> {
        self.finding(request)?.draw()
    }

    pub fn finding(&self, request: Request) -> Option<&Finding> {
        self.find(request)?.outcome.as_ref().ok()
    }

    /// The slower side's first native run.
    pub fn native(&self, metric: Metric) -> f64 {
        let value = |side| self.warm_up(side)?.measurement.get(metric);
        Side::BOTH.into_iter().filter_map(value).fold(0.0, f64::max)
    }

    /// Whether both sides were traced, and both traces are like this.
    pub fn both_show(&self, holds: impl Fn(&TracedRun) -> bool) -> bool {
        let shows = |it: &WarmUp| it.traced.is_traced && holds(&it.traced);
        Side::BOTH.into_iter().all(|side| self.warm_up(side).is_some_and(shows))
    }

    /// Of instructions.
    pub fn first_draw(&self, side: Side) -> Option<&Draw> {
        let is_first = |it: &Request| {
            it.side == side && it.number == 0 && matches!(it.task, Task::Count { .. })
        };
        let draws =
            self.0.iter().map(|it| it.request).filter(is_first).filter_map(|it| self.draw(it));
        draws.into_iter().find(|it| it.totals.get(Metric::INSTRUCTIONS).is_some())
    }

    /// The count of the whole run, with the ways into its `function`.
    pub fn survey(&self, side: Side) -> Option<&Draw> {
        let all = self.0.iter().map(|it| it.request);
        all.filter(|it| it.side == side && matches!(it.task, Task::Survey(_)))
            .find_map(|it| self.draw(it))
    }

    pub fn routine(&self, side: Side) -> Routine {
        self.warm_up(side).and_then(|it| it.pace).map(|it| it.routine).unwrap_or_default()
    }
}

impl Finding {
    pub fn warm_up(&self) -> Option<&WarmUp> {
        if let Self::WarmedUp(warm_up) = self { Some(warm_up) } else { None }
    }

    pub fn draw(&self) -> Option<&Draw> {
        if let Self::Counted(draw) = self { Some(draw) } else { None }
    }

    pub fn reach(&self) -> Option<&Reach> {
        if let Self::Reach(reach) = self { Some(reach) } else { None }
    }

    pub fn round(&self) -> Option<&Round> {
        if let Self::Round(round) = self { Some(round) } else { None }
    }

    pub fn timed(&self) -> Option<&Measurement> {
        if let Self::Timed(measurement) = self { Some(measurement) } else { None }
    }

    pub fn recording(&self) -> Option<&Recording> {
        if let Self::Sampled(recording) = self { Some(recording) } else { None }
    }
}
