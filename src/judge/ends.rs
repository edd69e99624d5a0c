//! Ends each of a benchmark's claims, and makes its result from those ends.

use super::case::Case;
use super::conclusions::{Conclusion, Gauge};
use crate::diagnostic::Diagnostic;
use crate::model::units::{change, limit};
use crate::model::{
    BenchmarkResult, Caveat, CaveatKind, Claim, DriftStatus, End, Excuse, IdleTarget, Lack, Limits,
    Metric, ObligationResult, Plan, Planned, Role, Scope, Side, Status,
};
use crate::plan::LABEL;

/// An end, and the error behind it or the reason for its excuse.
type Ended = (End, Option<Diagnostic>);

fn if_intended() -> String {
    format!("if that is intended, add the label `{LABEL}` or pass `--accept`")
}

fn unmet(lack: Lack, problem: Diagnostic) -> Ended {
    (lack.into(), Some(problem))
}

fn cannot_be_judged(planned: &Planned, problem: &Diagnostic) -> Ended {
    let name = &planned.benchmark.name;
    unmet(Lack::NotMeasurable, problem.clone().during(format_args!("`{name}` cannot be gated")))
}

/// Before any acceptance. There is no default: what nothing speaks for is unmet.
fn end_of(plan: &Plan, planned: &Planned, case: &Case<'_>, claim: &Claim) -> Ended {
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
        Role::Dropped => match measured_end(plan, planned, case, claim) {
            worse @ (End::Unmet { .. } | End::Judged { status: Status::Regressed }, _) => worse,
            (End::Judged { .. } | End::Proved { .. } | End::Excused { .. }, _) => {
                removal(format!("{}; for a new name, use `renamed_from`", if_intended()))
            }
        },
        Role::Compared | Role::Added | Role::New | Role::Alone | Role::BrokenByCopies => {
            measured_end(plan, planned, case, claim)
        }
    }
}

/// A fault ends the claim, but never hides a regression, nor what is no easier to excuse.
fn measured_end(plan: &Plan, planned: &Planned, case: &Case<'_>, claim: &Claim) -> Ended {
    let shown = shown_end(plan, planned, case, claim);
    let Some(fault) = &case.change.fault else { return shown };
    let outlasts = shown.0 == Status::Regressed.into()
        || (shown.0.lack() == Some(Lack::NotMeasurable) && fault.lack >= Lack::BaseFailed);
    if outlasts { shown } else { unmet(fault.lack, fault.problem.clone()) }
}

fn shown_end(plan: &Plan, planned: &Planned, case: &Case<'_>, claim: &Claim) -> Ended {
    let (name, weighing) = (&planned.benchmark.name, &case.change);
    let absent = weighing.absence.as_ref().map(|absence| (absence.excuse.into(), None));
    let not_measured = (Lack::NotMeasured.into(), None);
    let (gauge, is_own) = match claim {
        Claim::Limit { metric, is_own, .. } => (Gauge::Metric(*metric), *is_own),
        Claim::Budget { pattern, .. } => (Gauge::Budget(pattern.clone()), true),
        Claim::Drift { metric, .. } => match case.drifts.iter().find(|(own, _)| own == metric) {
            Some((_, drift)) => return (drift.end.clone(), drift.problem.clone()),
            None if matches!(
                weighing.conclusions.of(&Gauge::Metric(*metric)),
                None | Some(Conclusion::Judged(_))
            ) =>
            {
                return absent.unwrap_or(not_measured);
            }
            None => (Gauge::Metric(*metric), false),
        },
        Claim::Runs if planned.is_ambiguous && planned.role != Role::Alone => {
            let message = format!(
                "several benchmarks are named `{name}`, and only one of them can be measured"
            );
            let help = "give each its own name, or skip them with an `[[override]]`";
            return unmet(Lack::NotMeasurable, Diagnostic::new(message).help(help));
        }
        Claim::Runs => return absent.unwrap_or((Excuse::NotGated.into(), None)),
        Claim::Covered { .. } => return not_measured,
    };
    let unmeasurable = |problem: &Diagnostic| match is_own && planned.role != Role::Alone {
        true => cannot_be_judged(planned, problem),
        false => (Excuse::NotMeasurable.into(), Some(problem.clone())),
    };
    match (weighing.conclusions.of(&gauge), &gauge) {
        (_, Gauge::Metric(metric)) if !can_be_had(plan, planned, *metric) => {
            unmeasurable(&out_of_reach(planned, *metric))
        }
        (Some(Conclusion::Judged(status)), _) => ((*status).into(), None),
        (Some(Conclusion::Unseen(side, problem)), _) => {
            let (seen, unseen) = match side {
                Side::Base => ("with this change", "on base"),
                Side::Head => ("on base", "with this change"),
            };
            let problem = problem
                .clone()
                .during(format_args!("`{name}` could be judged {seen}, but not {unseen}"));
            unmet(Lack::MeansLost, problem)
        }
        (Some(Conclusion::Blind(problem)), _) => cannot_be_judged(planned, problem),
        (Some(Conclusion::Unmeasurable(problem)), _) => unmeasurable(problem),
        (Some(Conclusion::New), _) => absent.unwrap_or((Excuse::New.into(), None)),
        (None, Gauge::Metric(_)) => {
            let proved =
                weighing.proof.map(|proof| (End::Proved { proof: proof.rule.into() }, None));
            absent.or(proved).unwrap_or(not_measured)
        }
        (None, Gauge::Budget(_)) => not_measured,
    }
}

fn can_be_had(plan: &Plan, planned: &Planned, metric: Metric) -> bool {
    planned.benchmark.region.can_have(metric)
        && (metric.is_figure() || plan.instruments.iter().any(|it| it.gates.contains(&metric)))
}

fn out_of_reach(planned: &Planned, metric: Metric) -> Diagnostic {
    let (cause, help) = match planned.benchmark.region.can_have(metric) {
        true => ("which this host cannot measure", "`perfgate doctor` says what it can"),
        false if metric.is_figure() => {
            ("but reports no figures", "give its `[[bench]]` a format in `results`")
        }
        false if metric.scope == Scope::UnmarkedRegion => {
            ("which cannot be counted between `requests`", "name its region with `function`")
        }
        false => (
            "which is measured for whole processes only",
            "set that limit on a `[[bench]]` that has no `function` or `requests`",
        ),
    };
    Diagnostic::new(format!("it has a limit on `{}`, {cause}", metric.key)).help(help)
}

/// A broken target is an error: its benchmarks must not just vanish.
pub fn of_target(plan: &Plan, target: &IdleTarget) -> ObligationResult {
    let end = match plan.shard {
        Some(shard) if shard.index != 1 => Excuse::OtherShard.into(),
        _ if target.is_broken => Lack::HeadFailed.into(),
        _ => Excuse::UndrivenTarget.into(),
    };
    Claim::Runs.ended(&target.name, end)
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
            Lack::MeansLost => Some("that it cannot be judged"),
            // It leaves the result open, which `--strict` does not allow.
            Lack::BaseFailed if plan.forgives_base && !plan.policy.strict => {
                Some("that base fails")
            }
            Lack::HeadFailed | Lack::BaseFailed | Lack::NotMeasurable | Lack::SharedCode => {
                outdated
            }
            Lack::NotMeasured | Lack::NotCovered => None,
        },
    }
}

/// `if_unfinished` is the reason to give where the run ended first.
pub fn conclude(
    plan: &Plan,
    planned: &Planned,
    case: &Case<'_>,
    if_unfinished: &str,
) -> (BenchmarkResult, Vec<ObligationResult>) {
    let (benchmark, weighing) = (&planned.benchmark, &case.change);
    let mut claims = planned.claims.clone();
    let mut ended: Vec<Ended> =
        claims.iter().map(|each| end_of(plan, planned, case, each)).collect();
    let mut caveats = planned.caveats.clone();
    // A limit that cannot be had is excused only while another still guards the benchmark.
    let guards = |claim: &Claim| {
        claim
            .metric()
            .is_none_or(|it| it != Metric::PEAK_MEMORY || !benchmark.limits.is_default(it))
    };
    let mut guarding = claims.iter().zip(&ended).filter(|(claim, _)| guards(claim));
    let is_unguarded = guarding.all(|(_, (end, _))| end.excuse() == Some(Excuse::NotMeasurable));
    for ended in &mut ended {
        let (End::Excused { .. }, Some(problem)) = &*ended else { continue };
        if is_unguarded && planned.role != Role::Alone {
            *ended = cannot_be_judged(planned, problem);
            continue;
        }
        if !caveats.iter().any(|it| it.kind == CaveatKind::NotMeasurable) {
            caveats.push(Caveat::of_problem(CaveatKind::NotMeasurable, problem));
        }
        ended.1 = None;
    }
    // A run that failed or is still needed must show, even where every limit has its end without it.
    let failed = weighing.fault.as_ref().map(|fault| unmet(fault.lack, fault.problem.clone()));
    let is_unfinished = planned.role.is_run() && !weighing.is_finished;
    for whole in failed.into_iter().chain(is_unfinished.then(|| (Lack::NotMeasured.into(), None))) {
        if !ended.iter().any(|(end, _)| *end == whole.0) {
            claims.push(Claim::Runs);
            ended.push(whole);
        }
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
        } else if let Some(problem) = problem
            && end.lack() != Some(Lack::RemovedWithoutLeave)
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

    // That the anchor lacks a benchmark, or base one of its figures, says nothing of this change.
    let is_compared = ended.iter().any(|(end, _)| end.is_settled());
    let says_nothing = |claim: &Claim, end: &End| {
        (claim.is_drift() || (is_compared && claim.metric().is_some_and(Metric::is_figure)))
            && end.excuse() == Some(Excuse::New)
    };
    let telling = claims.iter().zip(&ended).filter(|(claim, (end, _))| !says_nothing(claim, end));
    let open =
        case.drifts.iter().any(|(_, it)| it.is_open).then_some(End::from(Status::Inconclusive));
    let status = status_of(telling.map(|(_, (end, _))| end).chain(&open));
    let has = |excuse: Excuse| ended.iter().any(|(end, _)| end.excuse() == Some(excuse));
    let error = ended
        .iter()
        .filter(|(_, problem)| problem.is_some())
        .min_by_key(|(end, _)| (!end.is_unmet(), end.lack()));
    let error = error.and_then(|(_, problem)| problem.clone());
    let faster = faster_reason(case);
    let plain_reason = match status {
        Status::Failed => error.is_none().then_some(if_unfinished),
        Status::Removed if !planned.role.is_run() => Some("only base has it"),
        _ if has(Excuse::NotGated) => Some("it is not gated, because every limit is off"),
        Status::Improved if faster.is_some() => faster.as_deref(),
        _ if weighing.remark.is_some() => weighing.remark.as_deref(),
        _ => weighing
            .absence
            .as_ref()
            .map(|it| it.reason)
            .or(weighing.proof.map(|proof| proof.reason)),
    };
    let conclusions = &weighing.conclusions;
    let mut drift = case.worst_drift().and_then(|drift| drift.result.clone());
    if let Some(drift) = drift.as_mut().filter(|it| it.status == DriftStatus::Regressed)
        && status != Status::Regressed
    {
        drift.status = DriftStatus::Accepted;
    }
    caveats.extend(
        weighing
            .absence
            .iter()
            .filter_map(|it| it.caveat.clone())
            .chain(conclusions.caveats.iter().cloned()),
    );
    let result = BenchmarkResult {
        name: benchmark.name.clone(),
        status,
        renamed_from: planned.renamed_from.clone(),
        measured: !conclusions.figures.is_empty(),
        command: planned.role.is_run().then(|| benchmark.command.display()),
        definition: Some(benchmark.work()),
        reproduce: planned.reproduce.clone(),
        reason: if status == Status::Accepted { reason } else { plain_reason.map(String::from) },
        metrics: conclusions
            .figures
            .iter()
            .map(|it| (it.metric.key.into(), it.result.clone()))
            .collect(),
        budgets: conclusions.budgets.clone(),
        drift: drift.map(Box::new),
        caveats,
        error,
        ..BenchmarkResult::default()
    };
    let results = claims.iter().zip(ended).map(|(each, (end, _))| each.ended(&benchmark.name, end));
    (result, results.collect())
}

fn faster_reason(case: &Case<'_>) -> Option<String> {
    let change_in = |metric| case.change.conclusions.figure(metric)?.result.change;
    let is_over = |&metric: &Metric| change_in(metric) > Limits::defaults().get(metric);
    let metric = [Metric::INSTRUCTIONS, Metric::CYCLES].into_iter().find(is_over)?;
    let (rise, fall) = (change(change_in(metric)?), change(change_in(Metric::TIME)?));
    let default = limit(Limits::defaults().get(metric)?);
    case.change.is_faster.then(|| {
        format!(
            "its time changed by {fall}, so {rise} in {} passes the default limit of {default}",
            metric.label
        )
    })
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
