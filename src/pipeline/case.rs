//! One benchmark on its way through a run.

use std::time::Duration;

use super::stage;
use crate::diagnostic::Diagnostic;
use crate::instrument::Count;
use crate::model::{Benchmark, BenchmarkResult, Measurement, Metric, Side, Sides, Status};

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
    pub counts: Sides<Vec<Count>>,
    pub heap_counts: Sides<Vec<Count>>,
}

impl Case {
    pub fn new(benchmark: Benchmark) -> Self {
        let result = BenchmarkResult {
            name: benchmark.name.clone(),
            command: Some(benchmark.command.display()),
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
    }

    /// The slower side's first native run.
    pub fn native(&self, metric: Metric) -> f64 {
        Side::BOTH
            .iter()
            .filter_map(|&side| self.warm_up[side].as_ref()?.get(metric))
            .fold(0.0, f64::max)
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
