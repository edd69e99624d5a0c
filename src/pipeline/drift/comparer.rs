//! One further comparison within a run.

use std::time::Instant;

use crate::config::Config;
use crate::model::{Event, Limits, Plan, Policy, Progress, Report, Revision};
use crate::pipeline::comparison::{self, Comparison, Goal};
use crate::plan::Options;

/// Compares other commits by the run's own definitions and rules.
pub struct Comparer<'a> {
    pub options: &'a Options,
    pub plan: &'a Plan,
    pub first: &'a Comparison,
    pub rules: &'a Config,
    pub started: Instant,
    pub progress: Progress<'a>,
}

impl Comparer<'_> {
    /// Without a `commit`, head is the run's own. Only `limits` are gated.
    pub fn compare(
        &self,
        base: &Revision,
        commit: Option<&str>,
        names: &[String],
        limits: &Limits,
    ) -> Report {
        let options = Options {
            head: commit.map(String::from).or(self.options.head.clone()),
            limits: limits.clone(),
            policy: Policy { allow_empty: true, ..Policy::default() },
            ..self.first.further(self.options, base, names)
        };
        comparison::compare(&options, Goal::Verdict, self.started, self.progress).report
    }

    pub fn announce(&self, subject: &str) {
        (self.progress)(Event::Step { verb: "Comparing", subject });
    }
}
