//! What was found out. It only grows, and a failure is part of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Batch, Builds, Caveat, CountedLengths, Ending, ForeignFile, Language, Measurement, Metric,
    Recording, RoundSize, Routine, ShortBatches, Side, Sides,
};
use crate::diagnostic::{Diagnostic, Result};

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub builds: Builds,
    /// One for each of the plan's benchmarks.
    pub logs: Vec<Log>,
    /// What ended the run before its time.
    pub stopped: Option<Diagnostic>,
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
    /// Look for a proof that the sides are the same. It is asked of head, for both.
    Prove,
    /// Find the ways into a `function`.
    Survey(&'static str),
    /// `detailed` adds the cache and branch simulation, which takes two or three times as long.
    Count {
        instrument: &'static str,
        detailed: bool,
    },
    /// Base takes a draw again that the cache gave.
    Recount {
        instrument: &'static str,
        detailed: bool,
    },
    /// The instrument takes a draw again that its screen took.
    Repeat {
        instrument: &'static str,
        detailed: bool,
    },
    /// One round of short batches, in a process that stays beside the other side's.
    TimeResident(&'static str),
    Time(&'static str),
    Sample(&'static str),
}

impl Task {
    /// Every benchmark gets through one phase before any starts the next.
    pub fn phase(self) -> Phase {
        match self {
            Self::WarmUp => Phase::WarmUp,
            Self::Prove => Phase::Prove,
            Self::Survey(_) | Self::Count { .. } | Self::Recount { .. } | Self::Repeat { .. } => {
                Phase::Count
            }
            Self::TimeResident(_) => Phase::TimeResident,
            Self::Time(_) => Phase::Time,
            Self::Sample(_) => Phase::Sample,
        }
    }

    /// The same for every task of one series, however detailed.
    fn series(mut self) -> Self {
        if let Self::Count { detailed, .. } | Self::Recount { detailed, .. } = &mut self {
            *detailed = false;
        }
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    WarmUp,
    Prove,
    Count,
    TimeResident,
    Time,
    Sample,
}

#[derive(Clone, Debug)]
pub struct Observation {
    pub request: Request,
    pub outcome: Result<Finding>,
    pub took: Duration,
}

#[derive(Clone, Debug)]
pub enum Finding {
    WarmedUp(Arc<WarmUp>),
    Proof(Option<Proof>),
    Counted(Arc<Draw>),
    ShortBatches(ShortBatches),
    Timed(Measurement),
    Sampled(Arc<Recording>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Proof {
    pub rule: &'static str,
    pub reason: &'static str,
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
    pub conduct: Arc<Conduct>,
}

#[derive(Clone, Debug, Default)]
pub struct Printed {
    pub digest: Vec<u8>,
    pub length: u64,
    pub start: Vec<u8>,
}

/// What a trace showed of a run.
#[derive(Clone, Debug, Default)]
pub struct Conduct {
    /// Without that, only the files that its command names are known.
    pub is_traced: bool,
    pub has_threads: bool,
    pub has_children: bool,
    /// It went on as another program.
    pub has_more_programs: bool,
    /// The name of every program that ran.
    pub ran: BTreeSet<String>,
    /// Those whose interpreters ran.
    pub languages: Vec<Language>,
    pub endings: BTreeSet<Ending>,
    /// The highest limit on the stack that one of its programs started with.
    pub stack_bytes: Option<u64>,
    /// The project's executables and libraries.
    pub programs: Vec<PathBuf>,
    /// One of those may make Callgrind's client requests.
    pub makes_requests: bool,
    /// It read or ran something that a build made, or may have.
    pub may_use_products: bool,
    pub foreign: Vec<ForeignFile>,
    /// The changed and the untracked sources that it read or looked at, from the repository's root.
    pub read: BTreeSet<PathBuf>,
    /// Those of them that it opened, and did not run.
    pub opened: BTreeSet<PathBuf>,
    /// Programs and Python modules from outside the side, each with the side's own of that name.
    pub other_copies: Vec<(PathBuf, PathBuf)>,
    /// A digest of all that it used, where that is known.
    pub inputs: Option<String>,
}

/// One simulated run, with all that a verdict needs of its profile.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Draw {
    /// For one of the iterations.
    pub totals: Measurement,
    pub iterations: u64,
    /// The instructions in the project's own programs, in all iterations.
    pub own_instructions: i64,
    /// The profile. It is read again only to explain, so that memory stays flat.
    pub files: Vec<PathBuf>,
    pub gaps: Vec<Gap>,
    /// Known traps that it shows.
    pub caveats: Vec<Caveat>,
    pub clock: ClockUse,
    pub budgets: BTreeMap<String, BudgetedCost>,
    /// From a survey.
    pub region: Option<RegionShape>,
    pub foreign: Vec<ForeignFile>,
    #[serde(skip)]
    pub is_cached: bool,
}

/// Work that an instrument could not see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub caveat: Caveat,
    /// What it did see can then neither show a regression nor rule one out.
    pub is_blinding: bool,
}

impl Caveat {
    pub fn blinding(self) -> Gap {
        Gap { caveat: self, is_blinding: true }
    }

    /// What was seen can still be compared, if both sides have the gap.
    pub fn partial(self) -> Gap {
        Gap { caveat: self, is_blinding: false }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ClockUse {
    pub reads: u64,
    /// What those reads took. It follows their number, where an instrument counts no calls.
    pub instructions: i64,
    /// Alarms and timers that were set.
    pub timers: u64,
}

/// The instructions in the functions that a budget's glob matches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BudgetedCost {
    pub functions: Vec<(String, f64)>,
    /// If the glob matches no symbol at all, the nearest names.
    pub nearest: Option<Vec<String>>,
}

/// How a run enters the functions that a `function` matches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RegionShape {
    /// The outermost matches, as the instrument spells them.
    pub symbols: Vec<String>,
    /// One also runs inside another.
    pub is_nested: bool,
    /// For each by its readable name: the calls from outside, and all their instructions.
    pub entries: BTreeMap<String, (u64, f64)>,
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
        self.0.iter().filter(move |each| {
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
        self.find(Request { task: Task::WarmUp, number: 0, side })?.outcome.as_ref().ok()?.warm_up()
    }

    pub fn draw(&self, request: Request) -> Option<&Draw> {
        self.find(request)?.outcome.as_ref().ok()?.draw()
    }

    /// The slower side's first native run.
    pub fn native(&self, metric: Metric) -> f64 {
        let value = |side| self.warm_up(side)?.measurement.get(metric);
        Side::BOTH.into_iter().filter_map(value).fold(0.0, f64::max)
    }

    /// Whether both sides were traced, and both traces are like this.
    pub fn both_show(&self, holds: impl Fn(&Conduct) -> bool) -> bool {
        let shows = |it: &WarmUp| it.conduct.is_traced && holds(&it.conduct);
        Side::BOTH.into_iter().all(|side| self.warm_up(side).is_some_and(shows))
    }

    pub fn routine(&self, side: Side) -> Routine {
        self.warm_up(side).and_then(|it| it.pace).map(|it| it.routine).unwrap_or_default()
    }

    /// The least time that an iteration takes on either side, and the most with its set-up.
    fn pace(&self) -> Option<(f64, f64)> {
        let batches = Side::BOTH.into_iter().filter_map(|side| self.warm_up(side)?.pace);
        batches
            .map(|it| (it.per_iteration(), it.whole_nanoseconds / it.iterations as f64))
            .reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)))
    }

    /// How many of a harness's iterations are timed together, on both sides alike.
    pub fn timed_iterations(&self) -> Option<u64> {
        let (fastest, slowest) = self.pace()?;
        let wanted = (BATCH_NS / fastest).ceil().min(LONGEST_BATCH_NS / slowest).clamp(1.0, 1e9);
        let allowed = Side::BOTH.into_iter().filter_map(|side| self.routine(side).most_iterations);
        Some(allowed.fold(wanted as u64, u64::min))
    }

    /// If both sides can stay resident.
    pub fn round_size(&self) -> Option<RoundSize> {
        // A socket or a daemon may be one that the two processes would have to share.
        let can_stay = |it: &WarmUp| it.can_stay && it.conduct.inputs.is_some();
        Side::BOTH.into_iter().all(|side| self.warm_up(side).is_some_and(can_stay)).then_some(())?;
        let (fastest, slowest) = self.pace()?;
        let iterations =
            (SHORT_BATCH_NS / fastest).ceil().min(4.0 * SHORT_BATCH_NS / slowest).max(1.0);
        // The fewest whose interval leaves out five, one and none of the outliers.
        let most_pairs = match iterations * slowest {
            ..5e6 => 24,
            ..25e6 => 12,
            _ => 8,
        };
        let wanted = ((LONGER_BATCH_NS / fastest) as u64).max(LONGER_BATCH_CALLS);
        let (iterations, longer) = (iterations as u64, wanted.min(self.timed_iterations()?));
        Some(RoundSize { iterations, most_pairs, longer: (longer > iterations).then_some(longer) })
    }

    /// The iterations of a JIT's warm-up, and those that are counted: enough that the loop around a short
    /// routine hardly shows. Base decides, for the sake of its cached counts, unless head is far slower.
    pub fn counted_iterations(&self) -> (u64, u64) {
        let Sides { base, head } = Sides::from_fn(|side| self.warm_up(side)?.first_pace);
        let lengths = Side::BOTH.into_iter().find_map(|side| self.warm_up(side)?.counted_lengths);
        match (base.map(|base| base.max(head.unwrap_or(0.0) / 100.0)).or(head), lengths) {
            (Some(pace), Some(CountedLengths { batch_ns, warm_up_ns })) => {
                let pace = (pace as u64).max(8).next_power_of_two();
                let fitting = |nanoseconds: u64| (nanoseconds / pace).max(1);
                (fitting(warm_up_ns), fitting(batch_ns))
            }
            (Some(..2e3), None) => (0, 100),
            (Some(..2e6), None) => (0, 10),
            _ => (0, 1),
        }
    }
}

/// A harness's routine is timed for this long at a time.
pub const BATCH_NS: f64 = 55e6;
/// Unless the slower side, or each iteration's set-up, would take longer than this.
const LONGEST_BATCH_NS: f64 = 300e6;
/// So short that a disturbance spoils few pairs.
const SHORT_BATCH_NS: f64 = 0.5e6;
/// A round's longer batch has this time and these calls at least, or else is a whole long one.
const LONGER_BATCH_NS: f64 = 10e6;
const LONGER_BATCH_CALLS: u64 = 20_000;

impl Finding {
    pub fn warm_up(&self) -> Option<&WarmUp> {
        if let Self::WarmedUp(warm_up) = self { Some(warm_up) } else { None }
    }

    pub fn draw(&self) -> Option<&Draw> {
        if let Self::Counted(draw) = self { Some(draw) } else { None }
    }

    pub fn short_batches(&self) -> Option<&ShortBatches> {
        if let Self::ShortBatches(batches) = self { Some(batches) } else { None }
    }

    pub fn timed(&self) -> Option<&Measurement> {
        if let Self::Timed(measurement) = self { Some(measurement) } else { None }
    }

    pub fn recording(&self) -> Option<&Recording> {
        if let Self::Sampled(recording) = self { Some(recording) } else { None }
    }
}
