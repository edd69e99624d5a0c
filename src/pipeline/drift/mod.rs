//! Gates the total change since the anchor.
//!
//! Every figure comes from a comparison made now, on this host. Stored results are never used.

mod allowance;

use std::collections::BTreeSet;

use super::plan::Request;
use super::policy::{Acceptance, Definitions};
use super::stage::Stage;
use super::{Event, Progress, check};
use crate::config::Anchor;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{
    BenchmarkResult, Caveat, DriftResult, DriftStatus, Limits, Metric, MetricResult, Policy,
    Report, Revision, Status, glob_matches,
};
use crate::sys::descendants;
use crate::sys::git::Repository;

/// A change answers for an excess when it adds more than this part of the anchor's limit.
const NEGLIGIBLE: f64 = 0.02;

pub enum Drift {
    Gated(Box<Gate>),
    /// There is no anchor to measure, which the report must say.
    Ungated(Caveat),
}

pub struct Gate {
    repository: Repository,
    anchor: Revision,
    base: Revision,
    limits: Limits,
    /// Names or globs of benchmarks that turn a metric off in their own `thresholds`.
    exempt: Vec<(String, Metric)>,
    acceptances: Vec<Acceptance>,
    accept_trailers: bool,
    /// A broken anchor is a warning, so that the change which moves it can merge.
    is_forgiving: bool,
}

/// One metric of one benchmark, on its way to a status.
struct Finding {
    name: String,
    metric: Metric,
    limit: f64,
    result: DriftResult,
}

impl Finding {
    fn leave_open(&mut self, reason: impl Into<String>) {
        (self.result.status, self.result.reason) = (DriftStatus::Inconclusive, Some(reason.into()));
    }

    fn may_add(&self) -> bool {
        self.result.own.is_none_or(|own| own > self.limit * NEGLIGIBLE)
    }
}

impl Drift {
    pub fn plan(
        stage: &Stage,
        request: &Request,
        acceptances: &[Acceptance],
    ) -> Result<Option<Self>> {
        let (rules, repository) = (stage.rules(), &stage.workspace.repository);
        let is_wanted = !request.without_anchor && !request.head_only;
        let config = rules.anchor.as_ref().filter(|each| is_wanted && !each.limits().0.is_empty());
        let Some(config) = config else { return Ok(None) };
        let _fetching = stage.workspace.slot.lock_repository()?;
        let anchor = match resolve(repository, config, &stage.revisions.base.commit) {
            Ok(Some(anchor)) => anchor,
            Ok(None) => {
                let why = format!("no tag in base's history fits `{}`", config.reference());
                let caveat = ungated(&why).remedy("tag a release, or correct `anchor.ref`");
                return Ok(Some(Self::Ungated(caveat)));
            }
            Err(problem) if stage.forgives_base => {
                return Ok(Some(Self::Ungated(ungated(&problem.message))));
            }
            Err(problem) => {
                return Err(broken(problem.during("the anchor cannot be found"), request));
            }
        };
        let of_entries = rules.entries().map(|entry| {
            (
                if entry.is_listed_late() {
                    entry.with_item("*").name.0
                } else {
                    entry.name.0.clone()
                },
                entry.thresholds.limits(),
            )
        });
        let of_suites =
            stage.targets.head.iter().map(|target| {
                (target.name_of("*"), stage.suites[target.suite].thresholds.limits())
            });
        let of_overrides =
            rules.overrides.iter().map(|each| (each.name.0.clone(), each.thresholds.limits()));
        let exempt = of_entries.chain(of_suites).chain(of_overrides).flat_map(|(glob, limits)| {
            limits
                .0
                .into_iter()
                .filter(|(_, limit)| limit.is_none())
                .map(move |(metric, _)| (glob.clone(), metric))
        });
        let report_only = rules.overrides.iter().filter(|each| each.report_only == Some(true));
        let report_only = report_only.map(|each| Acceptance {
            pattern: each.name.0.clone(),
            source: "by an `[[override]]`".into(),
        });
        Ok(Some(Self::Gated(Box::new(Gate {
            repository: repository.clone(),
            anchor,
            base: stage.revisions.base.clone(),
            limits: config.limits(),
            exempt: exempt.collect(),
            acceptances: acceptances.iter().cloned().chain(report_only).collect(),
            accept_trailers: rules.accept_trailers,
            is_forgiving: stage.forgives_base,
        }))))
    }

    pub fn judge(self, request: &Request, report: &mut Report, progress: Progress<'_>) {
        let gate = match self {
            Self::Gated(gate) => gate,
            Self::Ungated(caveat) => return report.caveats.push(caveat),
        };
        report.anchor = Some(gate.anchor.clone());
        if !report.errors.is_empty() {
            return;
        }
        let outcome = gate.judge(&Comparer { request, progress }, report);
        match (descendants::ensure_not_interrupted(), outcome) {
            (Err(interruption), _) => report.errors.push(interruption),
            (_, Err(problem)) if gate.is_forgiving => {
                report.caveats.push(ungated(&problem.message))
            }
            (_, Err(problem)) => report.errors.push(broken(problem, request)),
            (_, Ok(())) => {}
        }
    }
}

/// Found from base, so that a change cannot move its own anchor.
fn resolve(repository: &Repository, config: &Anchor, base: &str) -> Result<Option<Revision>> {
    if config.is_pattern() {
        return repository.nearest_tag(config.reference(), base);
    }
    let commit = repository.start_of(config.reference(), base)?;
    Ok(Some(Revision { name: Some(config.reference().into()), commit }))
}

fn ungated(why: &str) -> Caveat {
    Caveat::new("no-anchor", format!("drift was not checked, because {why}"))
}

fn broken(problem: Diagnostic, request: &Request) -> Diagnostic {
    let label = match request.definitions {
        Definitions::Base => ", in a pull request with the label `perfgate-accept`",
        Definitions::Head => "",
    };
    let first = problem.help.as_deref().map(|help| format!("{help}. Or ")).unwrap_or_default();
    problem.help(format!("{first}set `anchor.ref` to a commit that can be measured{label}"))
}

/// Makes further comparisons, with today's definitions on both sides.
struct Comparer<'a> {
    request: &'a Request,
    progress: Progress<'a>,
}

impl Comparer<'_> {
    /// Without a `commit`, head is the run's own. Only `limits` are gated.
    fn compare(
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
            acceptances: Vec::new(),
            shard: None,
            prebuilt: None,
            profiles: None,
            outputs: request.own_paths(),
            ..request.clone()
        };
        check::run(&inner, self.progress)
    }

    fn announce(&self, subject: &str) {
        (self.progress)(Event::Step { verb: "Comparing", subject });
    }
}

impl Gate {
    fn judge(&self, comparer: &Comparer<'_>, report: &mut Report) -> Result<()> {
        let is_compared = |each: &&BenchmarkResult| {
            each.error.is_none() && each.change_in(Metric::INSTRUCTIONS).is_some()
        };
        let compared: Vec<&BenchmarkResult> =
            report.benchmarks.iter().filter(is_compared).collect();
        if compared.is_empty() {
            return Ok(());
        }
        let label = self.anchor.label();
        comparer.announce(&format!("head with the anchor ({label})"));
        let names = compared.iter().map(|each| each.name.as_str()).collect();
        let since = comparer.compare(&self.anchor, None, names, &self.limits);
        if let Some(problem) = since.errors.first() {
            return Err(problem.clone().during(format_args!("with the anchor ({label}) as base")));
        }
        if let Some(caveat) = since.caveats.iter().find(|each| each.kind == "different-compilers") {
            let why = format!("with the anchor ({label}) as base, {}", caveat.message);
            report
                .caveats
                .push(ungated(&why).remedy("set `toolchain = \"head\"`, or move the anchor"));
            return Ok(());
        }
        let mut findings: Vec<Finding> =
            compared.iter().flat_map(|benchmark| self.findings(benchmark, &since)).collect();
        allowance::raise(self, comparer, &mut findings);
        self.assign_blame(comparer, &mut findings, report);

        findings.sort_by_key(|finding| finding.result.status);
        for benchmark in &mut report.benchmarks {
            if let Some(worst) = findings.iter().find(|finding| finding.name == benchmark.name) {
                self.apply(worst, benchmark);
            }
        }
        Ok(())
    }

    /// Against the anchor's own limit, with no regard yet to acceptances or to blame.
    fn findings(&self, benchmark: &BenchmarkResult, since: &Report) -> Vec<Finding> {
        let Some(total) = since.benchmark(&benchmark.name) else { return Vec::new() };
        let is_gated = |&metric: &Metric| {
            let exempts = |(pattern, off): &(String, Metric)| {
                *off == metric && glob_matches(pattern, &benchmark.name)
            };
            // Both sides were measured, but this benchmark can take no limit on it.
            let is_ungated = |each: &MetricResult| each.change.is_some() && each.limit.is_none();
            !self.exempt.iter().any(exempts) && !total.metric(metric).is_some_and(is_ungated)
        };
        let finding = |metric: Metric| {
            let limit = self.limits.get(metric)?;
            let identical = || MetricResult {
                change: total.change_in(metric),
                status: total.change_in(metric).map(|_| Status::Unchanged),
                unit: metric.unit(),
                ..MetricResult::default()
            };
            let measured = total.metric(metric).cloned().unwrap_or_else(identical);
            let status = match measured.status {
                _ if total.error.is_some() => DriftStatus::Inconclusive,
                Some(Status::Regressed) => DriftStatus::Regressed,
                Some(Status::Improved | Status::Unchanged) => DriftStatus::Within,
                None if total.status == Status::New => DriftStatus::New,
                _ => DriftStatus::Inconclusive,
            };
            let failure = total.error.as_ref().map(|problem| problem.message.clone());
            let reason = failure.or(total.reason.clone()).filter(|_| measured.status.is_none());
            let mut result = DriftResult {
                status,
                metric: metric.key.into(),
                total: measured,
                allowance: limit,
                reason: reason.map(|reason| format!("with the anchor as base, {reason}")),
                ..DriftResult::default()
            };
            result.set_own(benchmark.change_in(metric));
            Some(Finding { name: benchmark.name.clone(), metric, limit, result })
        };
        Metric::GATED.into_iter().filter(is_gated).filter_map(finding).collect()
    }

    /// An excess stays a regression only where this change is proved to add to it.
    fn assign_blame(&self, comparer: &Comparer<'_>, findings: &mut [Finding], report: &mut Report) {
        let mut unproved: Vec<&mut Finding> = Vec::new();
        for finding in
            findings.iter_mut().filter(|each| each.result.status == DriftStatus::Regressed)
        {
            let own = report.benchmark(&finding.name).and_then(|each| each.metric(finding.metric));
            if !finding.may_add() {
                finding.result.status = DriftStatus::Inherited;
            } else if own.is_none_or(|own| own.status != Some(Status::Regressed)) {
                unproved.push(finding);
            }
        }
        if unproved.is_empty() {
            return;
        }
        comparer.announce("head with base, to confirm that this change adds to the drift");
        let floor = |each: &&mut Finding| (each.metric, Some(each.limit * NEGLIGIBLE));
        let names = unproved.iter().map(|finding| finding.name.as_str()).collect();
        let floors = Limits(unproved.iter().map(floor).collect());
        let again = comparer.compare(&self.base, None, names, &floors);
        for finding in unproved {
            let confirmed = again.benchmark(&finding.name).filter(|each| each.error.is_none());
            let own = confirmed.and_then(|each| each.change_in(finding.metric));
            finding.result.set_own(own.or(finding.result.own));
            match confirmed.and_then(|each| each.metric(finding.metric)?.status) {
                Some(Status::Regressed) => {
                    let benchmark =
                        report.benchmarks.iter_mut().find(|each| each.name == finding.name);
                    if let Some((benchmark, confirmed)) = benchmark.zip(confirmed) {
                        borrow_explanation(benchmark, confirmed, finding.metric);
                    }
                }
                _ if !finding.may_add() => finding.result.status = DriftStatus::Inherited,
                _ => finding.leave_open(
                    "it is over its allowance, but this change is not proved to add to that",
                ),
            }
        }
    }

    fn apply(&self, finding: &Finding, benchmark: &mut BenchmarkResult) {
        let mut drift = finding.result.clone();
        let acceptance = self.acceptances.iter().find(|each| each.covers(benchmark));
        match (drift.status, acceptance) {
            (DriftStatus::Regressed, None) => benchmark.status = Status::Regressed,
            (DriftStatus::Regressed, Some(acceptance)) => {
                (drift.status, benchmark.status) = (DriftStatus::Accepted, Status::Accepted);
                let reason =
                    format!("its rise since the anchor was accepted {}", acceptance.source);
                benchmark.reason.get_or_insert(reason);
            }
            (DriftStatus::Inconclusive, _) if finding.may_add() => {
                benchmark.status = benchmark.status.min(Status::Inconclusive);
            }
            _ => {}
        }
        benchmark.drift = Some(drift);
    }
}

/// A benchmark that passed its own limit was not explained, but one that was confirmed is.
fn borrow_explanation(
    benchmark: &mut BenchmarkResult,
    confirmed: &BenchmarkResult,
    metric: Metric,
) {
    if benchmark.worst_gated() != Some(Status::Regressed) {
        benchmark.explanation.clone_from(&confirmed.explanation);
        benchmark.diagnosis.clone_from(&confirmed.diagnosis);
    }
    if let Some(result) = confirmed.metric(metric) {
        let ungated = || MetricResult { status: None, limit: None, ..result.clone() };
        benchmark.metrics.entry(metric.key.into()).or_insert_with(ungated);
    }
}
