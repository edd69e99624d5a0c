//! Ends each of a benchmark's obligations, and makes its result from those ends.

use super::subject::Standing;
use super::weighing::Weighing;
use crate::diagnostic::Diagnostic;
use crate::model::{
    BenchmarkResult, Caveat, CaveatKind, End, Excuse, Gauge, Lack, Metric, Obligation,
    ObligationResult, Plan, Planned, Role, Status,
};
use crate::plan::LABEL;

/// An end, and the error behind it if there is one.
type Ended = (End, Option<Diagnostic>);

fn if_intended() -> String {
    format!("if that is intended, add the label `{LABEL}` or pass `--accept`")
}

fn unmet(lack: Lack, problem: Diagnostic) -> Ended {
    (lack.into(), Some(problem))
}

/// Before any acceptance. There is no default: what nothing speaks for is unmet.
fn end_of(
    plan: &Plan,
    planned: &Planned,
    weighing: &Weighing<'_>,
    obligation: &Obligation,
) -> Ended {
    let name = &planned.benchmark.name;
    let removal = |help: String| {
        let problem =
            Diagnostic::new(format!("this change removes the benchmark `{name}` from the gate"));
        unmet(Lack::RemovedWithoutLeave, problem.help(help))
    };
    match planned.role {
        Role::Skipped => (Excuse::Skipped.into(), None),
        Role::OtherShard => (Excuse::OtherShard.into(), None),
        Role::Removed => (Excuse::Removed.into(), None),
        Role::RemovedWithoutLeave => removal(if_intended()),
        Role::Dropped => match measured_end(plan, planned, weighing, obligation) {
            worse @ (End::Unmet { .. } | End::Judged { status: Status::Regressed }, _) => worse,
            (End::Judged { .. } | End::Proved { .. } | End::Excused { .. }, _) => {
                removal(format!("{}; for a new name, use `renamed_from`", if_intended()))
            }
        },
        Role::Compared | Role::Added | Role::New | Role::Alone | Role::BrokenByCopies => {
            measured_end(plan, planned, weighing, obligation)
        }
    }
}

/// A fault ends the obligation, but never hides a regression, nor what is no easier to excuse.
fn measured_end(
    plan: &Plan,
    planned: &Planned,
    weighing: &Weighing<'_>,
    obligation: &Obligation,
) -> Ended {
    let shown = shown_end(plan, planned, weighing, obligation);
    let Some(fault) = &weighing.fault else { return shown };
    let outlasts = shown.0 == Status::Regressed.into()
        || (shown.0.lack() == Some(Lack::NotMeasurable) && fault.lack >= Lack::BaseFailed);
    if outlasts { shown } else { unmet(fault.lack, fault.problem.clone()) }
}

fn shown_end(
    plan: &Plan,
    planned: &Planned,
    weighing: &Weighing<'_>,
    obligation: &Obligation,
) -> Ended {
    let (benchmark, gauge) = (&planned.benchmark, &obligation.gauge);
    let cannot_be_judged = |problem: &Diagnostic| {
        problem.clone().during(format_args!("`{}` could not be judged", benchmark.name))
    };
    let unmeasurable = |problem: &Diagnostic| match obligation.is_own && planned.role != Role::Alone
    {
        true => unmet(Lack::NotMeasurable, cannot_be_judged(problem)),
        false => (Excuse::NotMeasurable.into(), None),
    };
    match weighing.showing.standing(gauge) {
        Some(Standing::Judged(status)) => ((*status).into(), None),
        Some(Standing::Lost(problem)) => {
            let problem = problem.clone().during(format_args!(
                "`{}` could be judged on base, but not with this change",
                benchmark.name
            ));
            unmet(Lack::MeansLost, problem)
        }
        Some(Standing::Unmeasurable(problem)) => unmeasurable(problem),
        None => match (gauge, &weighing.absence, weighing.proof) {
            (Gauge::Metric(metric), ..) if !can_be_had(plan, planned, *metric) => {
                unmeasurable(&out_of_reach(planned, *metric))
            }
            (Gauge::Whole, ..) if planned.is_ambiguous && planned.role != Role::Alone => {
                let problem = Diagnostic::new(format!(
                    "several benchmarks are named `{}`, and only one of them can be measured",
                    benchmark.name
                ));
                unmet(
                    Lack::NotMeasurable,
                    problem.help("give each its own name, or skip them with an `[[override]]`"),
                )
            }
            (Gauge::Whole | Gauge::Metric(_), Some(absence), _) => (absence.excuse.into(), None),
            (Gauge::Whole, None, _) => (Excuse::NotGated.into(), None),
            (Gauge::Metric(_), None, Some(proof)) => {
                (End::Proved { proof: proof.rule.into() }, None)
            }
            (Gauge::Metric(_), None, None) | (Gauge::Budget(_), ..) => {
                (Lack::NotMeasured.into(), None)
            }
        },
    }
}

fn can_be_had(plan: &Plan, planned: &Planned, metric: Metric) -> bool {
    planned.benchmark.region.can_have(metric)
        && plan.instruments.iter().any(|it| it.gates.contains(&metric))
}

fn out_of_reach(planned: &Planned, metric: Metric) -> Diagnostic {
    let (cause, help) = match planned.benchmark.region.can_have(metric) {
        true => ("which this host cannot measure", "`perfgate doctor` says what it can"),
        false => (
            "which is measured for whole processes only",
            "set that limit on a `[[bench]]` that has no `function` or `requests`",
        ),
    };
    Diagnostic::new(format!("it has its own limit on `{}`, {cause}", metric.key)).help(help)
}

/// What an acceptance would clear, in words.
fn acceptable(plan: &Plan, planned: &Planned, end: &End) -> Option<&'static str> {
    let outdated = match planned.role {
        Role::Dropped => Some("its removal"),
        _ => planned.is_outdated.then_some("that head can no longer run base's definition"),
    };
    match end {
        End::Judged { status: Status::Regressed } => Some("its regression"),
        End::Judged { .. } | End::Proved { .. } | End::Excused { .. } => None,
        End::Unmet { reason } => match reason {
            Lack::RemovedWithoutLeave => Some("its removal"),
            Lack::MeansLost => Some("that it can no longer be judged"),
            // It leaves the result open, which `--strict` does not allow.
            Lack::BaseFailed if plan.forgives_base && !plan.policy.strict => {
                Some("that base fails")
            }
            Lack::HeadFailed | Lack::BaseFailed | Lack::NotMeasurable | Lack::SharedCode => {
                outdated
            }
            Lack::NotMeasured => None,
        },
    }
}

/// `if_unfinished` is the reason to give where the run ended first.
pub fn conclude(
    plan: &Plan,
    planned: &Planned,
    weighing: &Weighing<'_>,
    if_unfinished: &str,
) -> (BenchmarkResult, Vec<ObligationResult>) {
    let benchmark = &planned.benchmark;
    let mut obligations = planned.obligations.clone();
    let mut ended: Vec<Ended> =
        obligations.iter().map(|each| end_of(plan, planned, weighing, each)).collect();
    // A run that failed or is still needed must show, even where every limit has its end without it.
    let whole = match &weighing.fault {
        Some(fault) => Some(unmet(fault.lack, fault.problem.clone())),
        None => (planned.role.is_run() && !weighing.is_finished)
            .then(|| (Lack::NotMeasured.into(), None)),
    };
    if let Some(whole) = whole.filter(|(whole, _)| !ended.iter().any(|(end, _)| end == whole)) {
        obligations.push(Obligation::WHOLE);
        ended.push(whole);
    }

    let mut reason = None;
    for (end, problem) in &mut ended {
        let is_regression = *end == Status::Regressed.into();
        let Some(what) = acceptable(plan, planned, end) else { continue };
        let accepted =
            planned.accepted.as_ref().map(|source| format!("{what} was accepted {source}"));
        let told_only = (is_regression && benchmark.report_only)
            .then(|| "an `[[override]]` makes it report only".into());
        if let Some(leave) = told_only.or(accepted) {
            *end = if is_regression { Status::Accepted.into() } else { Excuse::Accepted.into() };
            reason.get_or_insert(leave);
        } else if let Some(problem) =
            problem.as_mut().filter(|_| end.lack() != Some(Lack::RemovedWithoutLeave))
        {
            let cause = match end.lack() {
                Some(Lack::MeansLost) => problem.help.clone(),
                _ if planned.is_outdated => {
                    Some("it ran as base defines it, which this change edits or removes".into())
                }
                _ => problem.help.clone(),
            };
            problem.help =
                Some(cause.into_iter().chain([if_intended()]).collect::<Vec<_>>().join("; "));
        }
    }

    let status = status_of(ended.iter().map(|(end, _)| end));
    let has = |excuse: Excuse| ended.iter().any(|(end, _)| end.excuse() == Some(excuse));
    let error = ended
        .iter()
        .filter(|(_, problem)| problem.is_some())
        .min_by_key(|(end, _)| (!end.is_unmet(), end.lack()));
    let error = error.and_then(|(_, problem)| problem.clone());
    let plain_reason = match status {
        Status::Failed => error.is_none().then_some(if_unfinished),
        Status::Removed if !planned.role.is_run() => Some("only base has it"),
        _ if has(Excuse::NotGated) => Some("it is not gated, because every limit is off"),
        _ => weighing
            .absence
            .as_ref()
            .map(|it| it.reason)
            .or(weighing.proof.map(|proof| proof.reason)),
    };
    let showing = &weighing.showing;
    let mut caveats = planned.caveats.clone();
    caveats.extend(planned.is_ambiguous.then(|| {
        let message = format!(
            "several benchmarks are named `{}`, and only one of them is measured",
            benchmark.name
        );
        Caveat::new(CaveatKind::RepeatedName, message).remedy("give each its own name")
    }));
    caveats.extend(
        weighing
            .absence
            .iter()
            .filter_map(|it| it.caveat.clone())
            .chain(showing.caveats.iter().cloned()),
    );
    let result = BenchmarkResult {
        name: benchmark.name.clone(),
        status,
        renamed_from: planned.renamed_from.clone(),
        measured: !showing.figures.is_empty(),
        command: planned.role.is_run().then(|| benchmark.command.display()),
        definition: Some(benchmark.work()),
        reproduce: planned.reproduce.clone(),
        reason: reason.filter(|_| status == Status::Accepted).or(plain_reason.map(String::from)),
        metrics: showing
            .figures
            .iter()
            .map(|it| (it.metric.key.into(), it.result.clone()))
            .collect(),
        budgets: showing.budgets.clone(),
        caveats,
        error,
        ..BenchmarkResult::default()
    };
    let results =
        obligations.iter().zip(ended).map(|(each, (end, _))| each.ended(&benchmark.name, end));
    (result, results.collect())
}

/// The gravest that any end gives.
fn status_of<'a>(ends: impl Iterator<Item = &'a End>) -> Status {
    let status = |end: &End| match end {
        End::Judged { status } => *status,
        End::Proved { .. } => Status::Unchanged,
        End::Unmet { reason: Lack::RemovedWithoutLeave } => Status::Removed,
        End::Unmet { .. } => Status::Failed,
        End::Excused { reason } => match reason {
            Excuse::Accepted => Status::Accepted,
            Excuse::BrokenBase => Status::Inconclusive,
            Excuse::New => Status::New,
            Excuse::Removed => Status::Removed,
            // The format has no status for these. The opening and the obligations tell them apart.
            Excuse::NotGated
            | Excuse::NotMeasurable
            | Excuse::Skipped
            | Excuse::OtherShard
            | Excuse::UndrivenTarget
            | Excuse::NoAnchor => Status::Unchanged,
        },
    };
    const GRAVEST_FIRST: [Status; 8] = [
        Status::Regressed,
        Status::Failed,
        Status::Removed,
        Status::Accepted,
        Status::New,
        Status::Inconclusive,
        Status::Improved,
        Status::Unchanged,
    ];
    let statuses: Vec<Status> = ends.map(status).collect();
    GRAVEST_FIRST.into_iter().find(|status| statuses.contains(status)).unwrap_or(Status::Failed)
}
