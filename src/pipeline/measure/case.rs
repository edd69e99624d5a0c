//! One benchmark on its way through a run.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::draw::{Draw, Tool};
use super::recall::{self, Recall};
use crate::compare::counts;
use crate::diagnostic::{Diagnostic, Result};
use crate::harness::{Batch, Task};
use crate::instrument::callgrind::function::Entries;
use crate::instrument::trace::Trace;
use crate::instrument::{Count, callgrind};
use crate::model::{
    Benchmark, BenchmarkResult, Caveat, Measurement, Metric, Profile, Region, Side, Sides, Status,
};
use crate::pipeline::stage;
use crate::sys::files;

/// A harness's routine is timed for this long at a time.
pub const BATCH_NS: f64 = 55e6;
/// Unless the slower side, or each iteration's set-up, would take longer than this.
const LONGEST_BATCH_NS: f64 = 300e6;

pub struct Case {
    pub benchmark: Benchmark,
    pub result: BenchmarkResult,
    /// The status to report when base cannot run it, and it goes on with head alone.
    pub without_base: Option<Status>,
    /// Base has a list of benchmarks, and this is not on it.
    pub is_unlisted_on_base: bool,
    /// The two sides define it differently.
    pub is_redefined: bool,
    /// Head no longer lists it.
    pub is_dropped: bool,
    /// A failure on base is a warning.
    pub forgives_base: bool,
    /// It writes files or needs the machine to itself, so its runs cannot overlap.
    pub exclusive: bool,
    /// Its counts cannot show a regression, or rule one out.
    pub counts_are_doubtful: bool,
    /// Names a function whose time far exceeds its instructions.
    pub stall: Option<String>,
    pub warm_up: Sides<Option<Measurement>>,
    /// A harness's first batch.
    pub pace: Sides<Option<Batch>>,
    pub traces: Sides<Option<Arc<Trace>>>,
    /// A digest of all that it uses, where that is known.
    pub inputs: Sides<Option<String>>,
    /// The project's executables and libraries that it uses.
    pub programs: Vec<PathBuf>,
    /// All that it uses is the same on both sides.
    pub is_identical: bool,
    /// Its `counts` are Cachegrind's.
    pub is_screened: bool,

    pub is_inspected: bool,
    pub recall: Recall,
    /// Its draws so far include stale ones from the cache.
    pub must_recount: bool,
    pub is_timed: bool,
    pub entries: Sides<OnceLock<Result<Entries>>>,
    pub counting_time: Duration,
    /// For ordering draws: its native CPU time, and then what its last draw suggests in place of that.
    pub length_ns: AtomicU64,
    pub counts: Sides<Vec<Count>>,
    /// Callgrind's own run of a screened benchmark that moved, and the draw that it repeats.
    pub profiled: Sides<Option<(usize, Count)>>,
    pub heap_counts: Sides<Vec<Count>>,
}

impl Case {
    pub fn new(mut benchmark: Benchmark) -> Self {
        let is_unseen = |metric: &Metric| {
            [Metric::ALLOCATIONS, Metric::ALLOCATED_BYTES, Metric::PEAK_MEMORY].contains(metric)
        };
        let mut caveats = Vec::new();
        if benchmark.region != Region::Whole && benchmark.limits.0.keys().any(is_unseen) {
            benchmark.limits.0.retain(|metric, _| !is_unseen(metric));
            caveats.push(Caveat::new("memory-in-region", "its limits on memory were not applied, because memory is measured for whole processes only").remedy("set those limits on a `[[bench]]` that has no `function` or `requests`"));
        }
        let result = BenchmarkResult {
            caveats,
            name: benchmark.name.clone(),
            command: Some(benchmark.command.display()),
            definition: Some(files::digest(benchmark.work())[..16].into()),
            ..BenchmarkResult::default()
        };
        Self {
            exclusive: benchmark.setup.is_some(),
            benchmark,
            result,
            without_base: None,
            forgives_base: false,
            is_unlisted_on_base: false,
            is_redefined: false,
            is_dropped: false,
            counts_are_doubtful: false,
            stall: None,
            warm_up: Sides::default(),
            counts: Sides::default(),
            pace: Sides::default(),
            traces: Sides::default(),
            inputs: Sides::default(),
            programs: Vec::new(),
            is_identical: false,
            is_screened: false,
            is_inspected: false,
            recall: Recall::default(),
            must_recount: false,
            is_timed: false,
            entries: Sides::default(),
            counting_time: Duration::ZERO,
            length_ns: AtomicU64::new(0),
            profiled: Sides::default(),
            heap_counts: Sides::default(),
        }
    }

    pub fn is_alive(&self) -> bool {
        self.result.error.is_none()
    }

    pub fn runs_on(&self, side: Side) -> bool {
        self.is_alive() && (side == Side::Head || self.without_base.is_none())
    }

    pub fn is_paired(&self) -> bool {
        self.runs_on(Side::Base)
    }

    /// Of two identical sides, one is counted for both.
    fn is_counted_on(&self, side: Side) -> bool {
        self.runs_on(side) && (side == Side::Head || !self.is_identical)
    }

    pub fn add(&mut self, side: Side, draw: Draw, count: Count) {
        match draw.tool {
            _ if draw.is_recheck => recall::weigh(self, &count),
            Tool::Dhat => self.heap_counts[side].push(count),
            Tool::Callgrind if self.is_screened => self.profiled[side] = Some((draw.number, count)),
            _ if self.is_identical => {
                Side::BOTH.iter().for_each(|&side| self.counts[side].push(count.clone()))
            }
            _ => self.counts[side].push(count),
        }
    }

    /// A draw that has calls and objects. A screened benchmark has one only once it has moved.
    pub fn with_calls(&self, side: Side, draw: usize) -> &Count {
        self.profiled[side].as_ref().map_or(&self.counts[side][draw], |(_, count)| count)
    }

    /// How far the instruction counts of one side's draws are apart.
    pub fn spread(&self) -> f64 {
        counts::spread(totals(&self.counts).map(Vec::as_slice), Metric::INSTRUCTIONS)
    }

    /// One profile for each of the first `most` draws.
    pub fn profiles(&self, side: Side, most: usize) -> Result<Vec<Profile>> {
        self.counts[side].chunks(1).take(most).map(callgrind::profile).collect()
    }

    /// Whether both sides were traced, and both traces are like this.
    pub fn traces_show(&self, holds: impl Fn(&Trace) -> bool) -> bool {
        Side::BOTH.iter().all(|&side| self.traces[side].as_deref().is_some_and(&holds))
    }

    pub fn forget_draws(&mut self) {
        self.recall.restart();
        (self.is_inspected, self.counts, self.profiled, self.heap_counts) = Default::default();
    }

    /// Starts the counting again, with Callgrind alone.
    pub fn give_up_screen(&mut self) {
        self.is_screened = false;
        self.forget_draws();
    }

    pub fn takes(&self, draw: Draw, side: Side) -> bool {
        self.is_counted_on(side) && (side == Side::Base || !draw.is_recheck)
    }

    /// How many of a harness's iterations make one batch. It is the same for both sides.
    pub fn iterations(&self, task: Task) -> u64 {
        let paces = || Side::BOTH.into_iter().filter_map(|side| self.pace[side]);
        let Some(fastest) = paces().map(|batch| batch.per_iteration()).reduce(f64::min) else {
            return 1;
        };
        let slowest = paces()
            .map(|batch| batch.whole_nanoseconds / batch.iterations as f64)
            .fold(0.0, f64::max);
        match task {
            Task::Time => {
                (BATCH_NS / fastest).ceil().min(LONGEST_BATCH_NS / slowest).clamp(1.0, 1e9) as u64
            }
            // Enough that the loop around a short routine hardly counts.
            Task::Count if slowest < 2e3 => 100,
            Task::Count if slowest < 2e6 => 10,
            _ => 1,
        }
    }

    pub fn fail(&mut self, side: Side, problem: Diagnostic) {
        let problem = problem.during(format_args!("`{}` failed on {side}", self.benchmark.name));
        if side == Side::Base && self.forgives_base {
            self.result.caveats.push(stage::broken_base(&problem));
            self.go_on_without_base(Status::Inconclusive, "base could not run it");
        } else {
            self.result.error.get_or_insert(problem);
        }
    }

    pub fn go_on_without_base(&mut self, status: Status, reason: &str) {
        self.without_base = Some(status);
        self.result.reason = Some(reason.into());
        self.counts.base.clear();
        self.heap_counts.base.clear();
        self.profiled.base = None;
    }

    /// The slower side's first native run.
    pub fn native(&self, metric: Metric) -> f64 {
        Side::BOTH
            .iter()
            .filter_map(|&side| self.warm_up[side].as_ref()?.get(metric))
            .fold(0.0, f64::max)
    }

    /// The number of runs in a row that last about this long.
    pub fn repeats_for(&self, nanoseconds: f64) -> u32 {
        if self.exclusive || self.pace.head.is_some() {
            1
        } else {
            (nanoseconds / self.native(Metric::TIME)).ceil().clamp(1.0, 500.0) as u32
        }
    }

    /// Generous: a timeout is for a hang, and must not fail a slow runner.
    pub fn timeout(&self, simulated: bool) -> Duration {
        let seconds = match (
            self.native(Metric::USER_TIME).max(self.native(Metric::TIME)) / 1e9,
            simulated,
        ) {
            (0.0, _) => 600.0,
            (native, true) => 300.0 + 500.0 * native,
            (native, false) => 60.0 + 50.0 * native,
        };
        self.benchmark.timeout.unwrap_or(Duration::from_secs(seconds as u64))
    }

    pub fn has_regressed(&self) -> bool {
        self.result.worst_gated() == Some(Status::Regressed)
    }

    pub fn has_moved(&self) -> bool {
        self.result
            .gated()
            .any(|(_, result)| matches!(result.status, Some(Status::Regressed | Status::Improved)))
    }
}

pub fn totals(draws: &Sides<Vec<Count>>) -> Sides<Vec<Measurement>> {
    draws.map(|counts| counts.iter().map(|count| count.totals.clone()).collect())
}
