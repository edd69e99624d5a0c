//! Judges each benchmark's total against the anchor, and whether this change is to blame.

use super::comparer::{Comparer, failure};
use super::{Gate, allowance, ungated};
use crate::diagnostic::Result;
use crate::model::{
    Benchmark, BenchmarkResult, Caveat, DriftResult, DriftStatus, Limits, Metric, MetricResult,
    Report, Status, glob_matches,
};

/// A change answers for an excess when it adds more than this part of the anchor's limit.
const NEGLIGIBLE: f64 = 0.02;

/// One metric of one benchmark, on its way to a status.
pub struct Finding {
    pub name: String,
    pub renamed_from: Option<String>,
    pub metric: Metric,
    pub limit: f64,
    pub result: DriftResult,
}

impl Finding {
    pub fn leave_open(&mut self, reason: impl Into<String>) {
        (self.result.status, self.result.reason) = (DriftStatus::Inconclusive, Some(reason.into()));
    }

    /// An acceptance may have been given under its former name.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.name].into_iter().chain(&self.renamed_from).map(String::as_str)
    }

    fn may_add(&self) -> bool {
        self.result.own.is_none_or(|own| own > self.limit * NEGLIGIBLE)
    }
}

impl Gate {
    pub(super) fn judge(&self, comparer: &Comparer<'_>, report: &mut Report) -> Result<()> {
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
        let doubt = allowance::raise(self, comparer, &mut findings);
        self.assign_blame(comparer, &mut findings, report);
        let has = |status: DriftStatus| findings.iter().any(|each| each.result.status <= status);
        report.caveats.extend(doubt.filter(|_| has(DriftStatus::Regressed)));
        // These say why a total could not be measured, or may not be the code's doing.
        let is_telling = |caveat: &&Caveat| match &*caveat.kind {
            "undriven-target" => caveat.message.contains("on base"),
            "benchmark-changed" => has(DriftStatus::Inherited),
            _ => false,
        };
        report.caveats.extend(since.caveats.iter().filter(is_telling).map(|caveat| Caveat {
            message: format!("with the anchor as base, {}", caveat.message),
            ..caveat.clone()
        }));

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
        // What went unmeasured must show as inconclusive, and not just be left out.
        let missing = BenchmarkResult {
            status: Status::Inconclusive,
            reason: Some("it was not run".into()),
            ..BenchmarkResult::default()
        };
        let total = since.benchmark(&benchmark.name).unwrap_or(&missing);
        let definition = self.terms.benchmarks.iter().find(|each| each.name == benchmark.name);
        let is_new =
            total.status == Status::New && !definition.is_some_and(|each| is_undriven(each, since));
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
                None if is_new => DriftStatus::New,
                _ => DriftStatus::Inconclusive,
            };
            let failure = total.error.as_ref().map(|problem| problem.message.clone());
            let reason = failure.or(total.reason.clone()).filter(|_| measured.status.is_none());
            let mut result = DriftResult {
                status,
                metric: metric.key.into(),
                total: measured,
                allowance: limit,
                search: Some(self.commands.bisect(
                    &benchmark.name,
                    &self.anchor.commit,
                    None,
                    &Limits([(metric, Some(limit))].into()),
                )),
                reason: reason.map(|reason| format!("with the anchor as base, {reason}")),
                ..DriftResult::default()
            };
            result.set_own(benchmark.change_in(metric));
            Some(Finding {
                name: benchmark.name.clone(),
                renamed_from: definition.and_then(|each| each.renamed_from.clone()),
                metric,
                limit,
                result,
            })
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
            // Both sides ran a moment ago, so this is the run's failure and no doubt about the code.
            if let Some(problem) = failure(&again, &finding.name) {
                let problem =
                    problem.clone().during("the rise since the anchor could not be confirmed");
                report.errors.extend((!report.errors.contains(&problem)).then_some(problem));
            }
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

/// Its target exists on the anchor, but does not work there.
fn is_undriven(benchmark: &Benchmark, since: &Report) -> bool {
    let Some((target, _)) = benchmark.region.harness() else { return false };
    let subject = format!("`{target}` ");
    since
        .caveats
        .iter()
        .any(|each| each.kind == "undriven-target" && each.message.starts_with(&subject))
}
