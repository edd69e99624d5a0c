//! The comparisons that drift needs beyond the run's own.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::model::{Limits, Policy, Report, Revision};
use crate::pipeline::plan::{Request, Terms};
use crate::pipeline::policy::Definitions;
use crate::pipeline::{Event, Progress, check};

pub struct Comparer<'a> {
    pub request: &'a Request,
    pub terms: Arc<Terms>,
    pub progress: Progress<'a>,
}

impl Comparer<'_> {
    /// Without a `commit`, head is the run's own. Only `limits` are gated.
    pub fn compare(
        &self,
        base: &Revision,
        commit: Option<&str>,
        names: BTreeSet<&str>,
        limits: &Limits,
    ) -> Report {
        let request = self.request;
        let mut only = Limits(Limits::defaults().0.into_keys().map(|each| (each, None)).collect());
        only.overlay(limits);
        let inner = Request {
            baseline: base.commit.clone(),
            baseline_name: base.name.clone(),
            head: commit.map(String::from).or(request.head.clone()),
            without_anchor: true,
            filters: names.into_iter().map(String::from).collect(),
            limits: only,
            policy: Policy { allow_empty: true, ..Policy::default() },
            definitions: Definitions::Head,
            terms: Some(self.terms.clone()),
            acceptances: Vec::new(),
            shard: None,
            prebuilt: None,
            profiles: None,
            outputs: request.own_paths(),
            ..request.clone()
        };
        check::run(&inner, self.progress)
    }

    pub fn announce(&self, subject: &str) {
        (self.progress)(Event::Step { verb: "Comparing", subject });
    }
}

/// What kept one benchmark from being compared, if anything failed.
pub fn failure<'a>(report: &'a Report, name: &str) -> Option<&'a Diagnostic> {
    report.benchmark(name).and_then(|each| each.error.as_ref()).or(report.errors.first())
}
