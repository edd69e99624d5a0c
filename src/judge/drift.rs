//! Judges each benchmark's total against the anchor, and whether this change is to blame.
//!
//! Its evidence is further comparisons, each of which has been judged like any other.

use std::collections::{BTreeMap, BTreeSet};

use super::allowance::{self, Accepted};
use super::conclude;
use super::drift_finding::{Finding, NEGLIGIBLE};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, some_of};
use crate::model::{
    BenchmarkResult, Caveat, CaveatKind, DriftResult, DriftStatus, End, Excuse, Gauge, Lack,
    Limits, Metric, MetricResult, Obligation, ObligationResult, Plan, Planned, Report, Revision,
    Status,
};
use crate::plan::Commands;

pub struct DriftPlan<'a> {
    /// The run's own.
    pub plan: &'a Plan,
    /// Or why there is none.
    pub anchor: std::result::Result<Revision, Caveat>,
    pub limits: Limits,
    pub commands: Commands,
}

#[derive(Default)]
pub struct DriftEvidence {
    /// From the anchor to head.
    pub total: Option<Report>,
    pub accepted: Option<Result<Accepted>>,
    /// From base to head, at a limit that is as good as none.
    pub confirmation: Option<Report>,
    pub stopped: Option<Diagnostic>,
}

pub enum DriftRequest {
    Total(Vec<String>),
    /// What was accepted since the anchor, for these benchmarks.
    Accepted(BTreeSet<String>),
    Confirmation(Vec<String>, Limits),
}

/// Why there are no findings.
enum Halt {
    Needs(DriftRequest),
    Ungated(Caveat),
    Failed(Diagnostic),
    /// The run's own report says why.
    Moot,
}

pub fn ungated(why: &str) -> Caveat {
    Caveat::new(CaveatKind::NoAnchor, format!("drift was not checked, because {why}"))
}

pub fn broken_anchor(problem: Diagnostic, holds_to_base: bool) -> Diagnostic {
    let label =
        if holds_to_base { ", in a pull request with the label `perfgate-accept`" } else { "" };
    let first = problem.help.as_deref().map(|help| format!("{help}. Or ")).unwrap_or_default();
    problem.help(format!("{first}set `anchor.ref` to a commit that can be measured{label}"))
}

impl<'a> DriftPlan<'a> {
    /// Every benchmark's, less the metrics that it turns off or cannot have.
    pub fn obligations(&self) -> impl Iterator<Item = (&'a Planned, Metric, f64)> {
        self.plan.benchmarks.iter().flat_map(move |planned| {
            let benchmark = &planned.benchmark;
            let held = Metric::gated().filter(|metric| {
                !benchmark.exemptions.contains(metric) && benchmark.region.can_have(*metric)
            });
            held.filter_map(move |metric| Some((planned, metric, self.limits.get(metric)?)))
        })
    }

    pub fn next_request(&self, report: &Report, evidence: &DriftEvidence) -> Option<DriftRequest> {
        match self.findings(report, evidence) {
            Err(Halt::Needs(request)) => Some(request),
            Ok(_) | Err(Halt::Ungated(_) | Halt::Failed(_) | Halt::Moot) => None,
        }
    }

    fn findings(
        &self,
        report: &Report,
        evidence: &DriftEvidence,
    ) -> std::result::Result<Vec<Finding<'a>>, Halt> {
        let anchor = self.anchor.as_ref().map_err(|caveat| Halt::Ungated(caveat.clone()))?;
        let is_compared = |each: &&BenchmarkResult| {
            each.error.is_none() && each.change_in(Metric::INSTRUCTIONS).is_some()
        };
        let compared: BTreeMap<&String, &BenchmarkResult> =
            report.benchmarks.iter().filter(is_compared).map(|each| (&each.name, each)).collect();
        let held: Vec<_> = self
            .obligations()
            .filter(|(planned, ..)| compared.contains_key(&planned.benchmark.name))
            .collect();
        if held.is_empty() || !report.errors.is_empty() {
            return Err(Halt::Moot);
        }
        let names: BTreeSet<String> =
            held.iter().map(|(planned, ..)| planned.benchmark.name.clone()).collect();
        let total = evidence
            .total
            .as_ref()
            .ok_or(Halt::Needs(DriftRequest::Total(names.into_iter().collect())))?;
        let with_anchor = format!("with the anchor ({}) as base", anchor.label());
        if let Some(problem) =
            total.errors.first().map(|problem| problem.clone().during(&with_anchor))
        {
            // So that the change which moves a broken anchor can merge.
            return Err(match self.plan.forgives_base && !problem.ends_run() {
                true => Halt::Ungated(ungated(&problem.message)),
                false => Halt::Failed(broken_anchor(problem, self.plan.holds_to_base)),
            });
        } else if let Some(caveat) =
            total.caveats.iter().find(|each| each.kind == CaveatKind::DifferentCompilers)
        {
            let caveat = ungated(&format!("{with_anchor}, {}", caveat.message));
            return Err(Halt::Ungated(
                caveat.remedy("set `toolchain = \"head\"`, or move the anchor"),
            ));
        }
        let finding = |(planned, metric, limit): (&'a Planned, Metric, f64)| {
            let mut finding = against_limit(planned, metric, limit, total);
            let limits = Limits([(metric, Some(limit))].into());
            finding.result.search =
                Some(self.commands.bisect(finding.name(), &anchor.commit, None, &limits));
            finding.result.set_own(compared[&planned.benchmark.name].change_in(metric));
            finding
        };
        let mut findings: Vec<Finding<'_>> = held.into_iter().map(finding).collect();
        allowance::raise(&mut findings, evidence.accepted.as_ref())
            .map_err(|names| Halt::Needs(DriftRequest::Accepted(names)))?;
        assign_blame(&mut findings, report, evidence.confirmation.as_ref()).map_err(Halt::Needs)?;
        Ok(findings)
    }

    /// Adds the obligations that the anchor brings to the run's own `report`.
    pub fn judge(&self, mut report: Report, evidence: &DriftEvidence) -> Report {
        report.anchor = self.anchor.clone().ok();
        let (mut findings, mut unfound) = (Vec::new(), End::from(Lack::NotMeasured));
        match (self.findings(&report, evidence), &evidence.stopped) {
            (_, Some(problem)) => report.errors.push(problem.clone()),
            (Ok(found), None) => findings = found,
            (Err(Halt::Ungated(caveat)), None) => {
                report.caveats.push(caveat);
                unfound = Excuse::NoAnchor.into();
            }
            (Err(Halt::Failed(problem)), None) => report.errors.push(problem),
            (Err(Halt::Needs(_)), None) => {
                report.errors.push(Diagnostic::new("drift was not measured").help("run it again"))
            }
            (Err(Halt::Moot), None) => {}
        }
        findings.sort_by_key(|finding| finding.result.status);
        report.caveats.extend(caveats(&findings, evidence));
        let total = evidence.total.as_ref().filter(|_| !findings.is_empty());
        report.caveats.extend(total.and_then(|total| unseen(total, &report.caveats)));
        for finding in &mut findings {
            let problem = finding.problem.take().filter(|problem| !report.errors.contains(problem));
            report.errors.extend(problem);
            if let Some(benchmark) =
                report.benchmarks.iter_mut().find(|each| each.name == finding.name())
            {
                apply(finding, benchmark, evidence.confirmation.as_ref());
            }
        }
        let ended = |(planned, metric, limit): (&Planned, Metric, f64)| {
            let name = &planned.benchmark.name;
            let found = findings.iter().find(|each| each.name() == name && each.metric == metric);
            // One that was not compared with base has the same reason not to be compared with the anchor.
            let own = report
                .obligations
                .iter()
                .filter(|each| each.benchmark == *name)
                .map(|each| &each.end);
            let mut own = own.filter(|end| {
                !end.is_settled()
                    && !matches!(end.excuse(), Some(Excuse::NotGated | Excuse::NotMeasurable))
            });
            let end =
                found.map(Finding::end).or_else(|| own.next().cloned()).unwrap_or(unfound.clone());
            let obligation =
                Obligation { gauge: Gauge::Metric(metric), limit: Some(limit), is_own: false };
            ObligationResult { since_anchor: true, ..obligation.ended(name, end) }
        };
        let obligations: Vec<ObligationResult> = self.obligations().map(ended).collect();
        report.obligations.extend(obligations);
        conclude(report)
    }
}

/// With no regard yet to acceptances or to blame.
fn against_limit<'a>(
    planned: &'a Planned,
    metric: Metric,
    limit: f64,
    total: &Report,
) -> Finding<'a> {
    let benchmark = total.benchmark(&planned.benchmark.name);
    let end_of = |name: &str, metric: Option<&str>| {
        let own = total
            .obligations
            .iter()
            .find(|each| each.benchmark == name && each.metric.as_deref() == metric);
        own.map(|each| each.end.clone())
    };
    let is_undriven = planned
        .benchmark
        .region
        .harness()
        .is_some_and(|(target, _)| end_of(target, None).is_some());
    let no_anchor = Some(Excuse::NoAnchor.into());
    let error = benchmark.and_then(|each| each.error.as_ref());
    let does_other_work = error.is_some_and(|it| it.kind == ErrorKind::DifferentOutput);
    let (status, end) = match end_of(&planned.benchmark.name, Some(metric.key))
        .unwrap_or(Lack::NotMeasured.into())
    {
        End::Judged { status: Status::Regressed } => (DriftStatus::Regressed, None),
        End::Judged { status: Status::Improved | Status::Unchanged } => (DriftStatus::Within, None),
        End::Judged { .. } => (DriftStatus::Inconclusive, None),
        proved @ End::Proved { .. } => (DriftStatus::Within, Some(proved)),
        End::Excused { reason: Excuse::New } if !is_undriven => (DriftStatus::New, None),
        end @ End::Excused { reason: Excuse::NotMeasurable } => {
            (DriftStatus::Inconclusive, Some(end))
        }
        // The anchor is too old for it, which no change can mend.
        End::Excused { .. }
        | End::Unmet { reason: Lack::BaseFailed | Lack::MeansLost | Lack::NotMeasurable } => {
            (DriftStatus::Inconclusive, no_anchor)
        }
        End::Unmet { .. } if does_other_work => (DriftStatus::Inconclusive, no_anchor),
        end @ End::Unmet { .. } => (DriftStatus::Inconclusive, Some(end)),
    };
    let change = benchmark.and_then(|each| each.change_in(metric));
    let identical = || MetricResult {
        change,
        status: change.map(|_| Status::Unchanged),
        unit: metric.unit,
        ..MetricResult::default()
    };
    let measured =
        benchmark.and_then(|each| each.metric(metric)).cloned().unwrap_or_else(identical);
    let problem =
        benchmark.map_or(Some(Diagnostic::new("it was not run")), |each| each.error.clone());
    let reason = problem
        .as_ref()
        .map(|problem| problem.message.clone())
        .or(benchmark.and_then(|each| each.reason.clone()));
    let result = DriftResult {
        status,
        metric: metric.key.into(),
        allowance: limit,
        reason: reason
            .filter(|_| measured.status.is_none())
            .map(|reason| format!("with the anchor as base, {reason}")),
        total: measured,
        ..DriftResult::default()
    };
    let problem = problem
        .filter(|_| end.as_ref().is_some_and(End::is_unmet))
        .map(|problem| problem.during("with the anchor as base"));
    Finding { planned, metric, limit, result, end, problem }
}

/// An excess stays a regression only where this change is proved to add to it.
fn assign_blame(
    findings: &mut [Finding<'_>],
    report: &Report,
    confirmation: Option<&Report>,
) -> std::result::Result<(), DriftRequest> {
    let mut unproved = Vec::new();
    for finding in findings.iter_mut().filter(|each| each.result.status == DriftStatus::Regressed) {
        let own = report.benchmark(finding.name()).and_then(|each| each.metric(finding.metric));
        if !finding.may_add() {
            finding.result.status = DriftStatus::Inherited;
        } else if own.is_none_or(|own| own.status != Some(Status::Regressed)) {
            unproved.push(finding);
        }
    }
    if unproved.is_empty() {
        return Ok(());
    }
    let again = confirmation.ok_or_else(|| {
        let floors = unproved.iter().map(|each| (each.metric, Some(each.limit * NEGLIGIBLE)));
        DriftRequest::Confirmation(
            unproved.iter().map(|each| each.name().into()).collect(),
            Limits(floors.collect()),
        )
    })?;
    for finding in unproved {
        let confirmed = again.benchmark(finding.name());
        let own = confirmed.and_then(|each| each.change_in(finding.metric));
        finding.result.set_own(own.or(finding.result.own));
        let status = confirmed.and_then(|each| each.metric(finding.metric)?.status);
        // Both sides ran a moment ago, so this is the run's failure and no doubt about the code.
        let failure = again
            .failure_of(finding.name())
            .cloned()
            .or_else(|| own.is_none().then(|| Diagnostic::new("it was not run")));
        match (status, failure) {
            (Some(Status::Regressed), _) => {}
            (_, Some(problem)) => {
                finding.leave_open("it is over its allowance, but the comparison with base failed");
                finding.end = Some(Lack::NotMeasured.into());
                finding.problem =
                    Some(problem.during("the rise since the anchor could not be confirmed"));
            }
            _ if !finding.may_add() => finding.result.status = DriftStatus::Inherited,
            _ => finding.leave_open(
                "it is over its allowance, but this change is not proved to add to that",
            ),
        }
    }
    Ok(())
}

/// These say why a total could not be measured, or may not be the code's doing.
fn caveats(findings: &[Finding<'_>], evidence: &DriftEvidence) -> Vec<Caveat> {
    let has = |status: DriftStatus| findings.iter().any(|each| each.result.status <= status);
    let is_of_a_finding = |target: &String| {
        findings.iter().any(|each| {
            each.planned.benchmark.region.harness().is_some_and(|(own, _)| own == target)
        })
    };
    let is_telling = |caveat: &&Caveat| match caveat.kind {
        CaveatKind::UndrivenTarget => caveat.subjects.iter().any(is_of_a_finding),
        CaveatKind::BenchmarkChanged => has(DriftStatus::Inherited),
        _ => false,
    };
    let of_total = evidence.total.iter().flat_map(|total| &total.caveats).filter(is_telling);
    let of_total = of_total.map(|caveat| Caveat {
        message: format!("with the anchor as base, {}", caveat.message),
        ..caveat.clone()
    });
    let unreached =
        evidence.accepted.iter().flatten().filter_map(|accepted| accepted.unreached.as_ref());
    let local = unreached.filter(|_| has(DriftStatus::Regressed)).map(|problem| {
        Caveat::new(
            CaveatKind::LocalAcceptances,
            format!("only the local copy of what was accepted was used, because {problem}"),
        )
    });
    local.chain(of_total).collect()
}

/// What changed between the anchor and base in a way that their comparison cannot show.
fn unseen(total: &Report, told: &[Caveat]) -> Option<Caveat> {
    use CaveatKind::{BenchmarkChanged, SharedChange};
    let gaps =
        total.caveats.iter().filter(|it| [BenchmarkChanged, SharedChange].contains(&it.kind));
    let is_told = |name: &&String| told.iter().any(|it| it.subjects.contains(name));
    let names: BTreeSet<&String> =
        gaps.flat_map(|it| &it.subjects).filter(|it| !is_told(it)).collect();
    let message = format!(
        "{} changed since the anchor, so drift may not show the whole rise",
        some_of(&names)
    );
    (!names.is_empty()).then(|| {
        Caveat::new(CaveatKind::DriftUnseen, message).about(names).remedy(
            "list inputs in `bench_files`, and make generated files in `build`; or move the anchor",
        )
    })
}

/// The worst of a benchmark's findings comes first, and is the one that it shows.
fn apply(
    finding: &mut Finding<'_>,
    benchmark: &mut BenchmarkResult,
    confirmation: Option<&Report>,
) {
    let planned = finding.planned;
    let leave = planned
        .accepted
        .as_deref()
        .or(planned.benchmark.report_only.then_some("by an `[[override]]`"));
    if finding.result.status == DriftStatus::Regressed {
        if let Some(confirmed) = confirmation.and_then(|again| again.benchmark(&benchmark.name)) {
            borrow_explanation(benchmark, confirmed, finding.metric);
        }
        benchmark.status = if leave.is_some() { Status::Accepted } else { Status::Regressed };
        if let Some(source) = leave {
            finding.result.status = DriftStatus::Accepted;
            benchmark
                .reason
                .get_or_insert(format!("its rise since the anchor was accepted {source}"));
        }
    } else if finding.result.status == DriftStatus::Inconclusive && finding.may_add() {
        benchmark.status = benchmark.status.min(Status::Inconclusive);
    }
    benchmark.drift.get_or_insert_with(|| finding.result.clone().into());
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
        if benchmark.metric(metric).is_none() {
            benchmark.metrics.insert(metric.key.into(), ungated());
        }
    }
}
