//! Judges a benchmark's total change since the anchor, and whether this change is to blame for it.

use super::conclusions::{Conclusion, Figure, Gauge};
use super::subject::{Fault, Need, OnlyLimit, Subject, Work};
use super::weighing::Weighing;
use super::{provenance, workload};
use crate::diagnostic::{Diagnostic, ErrorKind};
use crate::model::{
    AcceptedRise, AcceptedSpan, AnchorPlan, Caveat, CaveatKind, DriftResult, DriftStatus, End,
    Evidence, Excuse, Lack, MetricResult, PairId, Plan, Status, short_commit,
};
use crate::plan::LABEL;

/// A change answers for an excess when it adds more than this part of the anchor's limit.
const NEGLIGIBLE: f64 = 0.02;

/// How one claim on drift stands.
pub struct Drift<'a> {
    pub end: End,
    pub problem: Option<Diagnostic>,
    pub need: Option<Need>,
    /// `None` where the anchor was not reached.
    pub result: Option<DriftResult>,
    /// From the anchor to head.
    pub total: Option<Figure<'a>>,
    /// From base to head, if those show that the change adds to an excess.
    pub own: Vec<Figure<'a>>,
    /// The total is not known, and this change may add to it.
    pub is_open: bool,
}

/// Why a claim cannot be followed to its status.
enum Stop {
    Needs(Need),
    Unmet(Fault),
    /// The anchor is too old for the benchmark, which no change can mend.
    NoAnchor(String),
    /// Its reason is told once for the whole run.
    Ended(End),
}

pub fn ungated(why: &str) -> Caveat {
    Caveat::new(CaveatKind::NoAnchor, format!("drift was not checked, because {why}"))
}

pub fn broken_anchor(problem: Diagnostic, holds_to_base: bool) -> Diagnostic {
    let label = if holds_to_base {
        format!(", in a pull request with the label `{LABEL}`")
    } else {
        String::new()
    };
    let first = problem.help.as_deref().map(|help| format!("{help}. Or ")).unwrap_or_default();
    problem.help(format!("{first}set `anchor.ref` to a commit that can be measured{label}"))
}

/// Why no benchmark can be compared with the anchor: an excuse, or else an error.
pub fn obstacle(plan: &Plan, evidence: &Evidence) -> Option<Result<Caveat, Diagnostic>> {
    let built = evidence.pairs.get(&plan.anchor_plan()?.pair)?;
    let with_anchor = format!("with the anchor ({}) as base", plan.anchor_revision()?.label());
    let has_run = built.logs.iter().any(|log| !log.observations().is_empty());
    let failure = built.failure.clone().or_else(|| provenance::of_builds(&built.builds));
    match (failure, &built.builds.base_failure) {
        // So that the change which moves a broken anchor can merge.
        (None, Some(problem)) if plan.forgives_base && !has_run => {
            Some(Ok(ungated(&format!("{with_anchor}: {problem}"))))
        }
        (None, None) => provenance::compilers(&built.builds).map(|caveat| {
            let caveat = ungated(&format!("{with_anchor}, {}", caveat.message));
            Ok(caveat.remedy("set `toolchain = \"head\"`, or move the anchor"))
        }),
        (failure, of_base) => {
            let problem = failure.or(of_base.clone())?.during(with_anchor);
            Some(Err(broken_anchor(problem, plan.holds_to_base)))
        }
    }
}

/// For a drift that has failed: an acceptance may be missing.
pub fn unreached_acceptances(plan: &Plan) -> Option<Caveat> {
    let problem = plan.anchor_plan()?.unreached.as_ref()?;
    let message = format!("only the local copy of what was accepted was used, because {problem}");
    Some(Caveat::new(CaveatKind::LocalAcceptances, message))
}

/// One claim, of the plan's benchmark at `index`.
pub struct Question<'a, 'b> {
    pub evidence: &'a Evidence,
    pub index: usize,
    /// On the change's own pair, with what that shows.
    pub change: (Subject<'a>, &'b Weighing<'a>),
    pub limit: OnlyLimit,
    pub search: &'a str,
}

impl<'a> Question<'a, '_> {
    pub fn answer(&self) -> Drift<'a> {
        let (OnlyLimit { metric, limit, .. }, change) = (self.limit, self.change.1);
        let mut drift = Drift {
            end: Status::Unchanged.into(),
            problem: None,
            need: None,
            result: None,
            total: None,
            own: Vec::new(),
            is_open: false,
        };
        let mut result = DriftResult {
            metric: metric.key.into(),
            allowance: limit,
            search: Some(self.search.into()),
            total: MetricResult { unit: metric.unit, ..MetricResult::default() },
            own: change
                .proof
                .map(|_| 0.0)
                .or(change.conclusions.figure(metric).and_then(|it| it.result.change)),
            ..DriftResult::default()
        };
        let outcome = self.follow(&mut drift, &mut result);
        let may_add = self.may_add(&result);
        match outcome {
            Ok(status) => {
                result.status = status;
                drift.end = match status {
                    DriftStatus::Regressed => Status::Regressed.into(),
                    DriftStatus::Inconclusive if may_add => Status::Inconclusive.into(),
                    DriftStatus::New => Excuse::New.into(),
                    _ => drift.end,
                };
            }
            Err(Stop::NoAnchor(reason)) => {
                result.reason = Some(format!("with the anchor as base, {reason}"));
                (drift.end, drift.is_open) = (Excuse::NoAnchor.into(), may_add);
            }
            Err(Stop::Unmet(Fault { lack, problem })) => {
                return Drift { end: lack.into(), problem: Some(problem), ..drift };
            }
            Err(Stop::Needs(need)) => {
                return Drift { end: Lack::NotMeasured.into(), need: Some(need), ..drift };
            }
            Err(Stop::Ended(end)) => return Drift { end, ..drift },
        }
        result.set_own(result.own);
        Drift { result: Some(result), ..drift }
    }

    fn plan(&self) -> &'a Plan {
        self.change.0.plan
    }

    fn may_add(&self, result: &DriftResult) -> bool {
        result.own.is_none_or(|own| own > self.limit.limit * NEGLIGIBLE)
    }

    fn follow(&self, drift: &mut Drift<'a>, result: &mut DriftResult) -> Result<DriftStatus, Stop> {
        let metric = self.limit.metric;
        let anchor = self.plan().anchor_plan().ok_or(Stop::Ended(Excuse::NoAnchor.into()))?;
        match obstacle(self.plan(), self.evidence) {
            Some(Ok(_)) => return Err(Stop::Ended(Excuse::NoAnchor.into())),
            Some(Err(_)) => return Err(Stop::Ended(Lack::NotMeasured.into())),
            None => {}
        }
        let mut total = self.since_anchor(anchor, self.limit)?;
        if total.absence.is_some() {
            return Ok(DriftStatus::New);
        } else if let Some(proof) = total.proof {
            (result.total.change, result.total.status) = (Some(0.0), Some(Status::Unchanged));
            drift.end = End::Proved { proof: proof.rule.into() };
            return Ok(DriftStatus::Within);
        }
        let mut allowance = Ok(self.limit.limit);
        if total.conclusions.status(metric) <= Some(Status::Inconclusive) {
            allowance = self.allowance(anchor, result)?;
            if let Ok(limit) = allowance {
                total = self.since_anchor(anchor, OnlyLimit { limit, ..self.limit })?;
            }
        }
        drift.total = total.conclusions.figure(metric).cloned();
        result.total = drift.total.as_ref().map(|it| it.result.clone()).unwrap_or_default();
        match (total.conclusions.status(metric), allowance) {
            (Some(Status::Regressed), Err(problem))
                if self.blame(drift, result)? == DriftStatus::Regressed =>
            {
                Err(Stop::Unmet(Fault { lack: Lack::MeansLost, problem }))
            }
            (_, Err(problem)) => {
                result.reason = Some(problem.message);
                Ok(DriftStatus::Inconclusive)
            }
            (Some(Status::Regressed), _) => self.blame(drift, result),
            (Some(Status::Unchanged), _) if result.total.change > Some(result.allowance) => {
                Ok(DriftStatus::Inconclusive)
            }
            (Some(Status::Unchanged | Status::Improved), _) => Ok(DriftStatus::Within),
            _ => Ok(DriftStatus::Inconclusive),
        }
    }

    /// What a pair shows against one limit, once it needs nothing more.
    fn weigh(&self, pair: PairId, limit: OnlyLimit) -> Result<Weighing<'a>, Stop> {
        let subject = Subject::of(self.plan(), self.evidence, pair, self.index);
        let subject = subject.ok_or(Stop::Needs(Need { pair, work: Work::Build }))?;
        let subject = Subject { only: Some(limit), ..subject };
        let (_, mut weighing) = workload::weigh(subject, self.evidence, self.index);
        weighing.need.take().map_or(Ok(weighing), |need| Err(Stop::Needs(need)))
    }

    /// It is judged, proved, or new since the anchor.
    fn since_anchor(&self, anchor: &AnchorPlan, limit: OnlyLimit) -> Result<Weighing<'a>, Stop> {
        let total = self.weigh(anchor.pair, limit)?;
        let unmet = |lack, problem: &Diagnostic| {
            Stop::Unmet(Fault { lack, problem: problem.clone().during("with the anchor as base") })
        };
        let undriven = self.evidence.pairs[&anchor.pair].counterparts[&self.index].caveats.first();
        let broken = total.absence.as_ref().and_then(|it| it.caveat.as_ref().or(undriven));
        let mut caveats = total.conclusions.caveats.iter();
        let has_other_work = caveats.find(|it| it.kind == CaveatKind::BenchmarkChanged);
        if let (None, Some(caveat)) = (&total.fault, broken.or(has_other_work)) {
            return Err(Stop::NoAnchor(caveat.message.clone()));
        }
        Err(match (&total.fault, total.conclusions.of(&Gauge::Metric(limit.metric))) {
            (Some(Fault { lack, problem }), _) => match (lack, problem.kind) {
                // What it does has changed since, in a way that an earlier check let through.
                (Lack::MeansLost, _) | (_, ErrorKind::DifferentOutput) => {
                    Stop::NoAnchor(problem.message.clone())
                }
                _ => unmet(*lack, problem),
            },
            _ if total.absence.is_some() || total.proof.is_some() => return Ok(total),
            (_, Some(Conclusion::Judged(_))) => return Ok(total),
            (_, Some(Conclusion::Blind(problem))) => unmet(Lack::NotMeasurable, problem),
            (_, Some(Conclusion::Unseen(_, problem) | Conclusion::Unmeasurable(problem))) => {
                Stop::NoAnchor(problem.message.clone())
            }
            (_, None | Some(Conclusion::New)) => Stop::Ended(Lack::NotMeasured.into()),
        })
    }

    /// The limit, raised by each regression that was accepted since the anchor, or why that is not known.
    ///
    /// A red verdict must hold even if every one was as large as it may have been.
    fn allowance(
        &self,
        anchor: &AnchorPlan,
        result: &mut DriftResult,
    ) -> Result<Result<f64, Diagnostic>, Stop> {
        let compound = |one: f64, other: f64| one + other + one * other;
        let spans = match &anchor.accepted {
            Ok(spans) => {
                spans.iter().filter(|it| it.benchmarks.contains(&self.change.0.benchmark().name))
            }
            Err(problem) => {
                return Ok(Err(problem
                    .clone()
                    .during("what was accepted since the anchor is not known")));
            }
        };
        let mut most = self.limit.limit;
        for span in spans {
            let (rise, high) = match self.accepted_rise(span)? {
                Ok(measured) => measured,
                Err(problem) => return Ok(Err(problem)),
            };
            most = compound(most, high.max(0.0));
            if rise.change > 0.0 {
                result.allowance = compound(result.allowance, rise.change);
                result.accepted.push(rise);
            }
        }
        Ok(Ok(most))
    }

    /// Also gives the most that it may have been.
    fn accepted_rise(
        &self,
        span: &AcceptedSpan,
    ) -> Result<Result<(AcceptedRise, f64), Diagnostic>, Stop> {
        let (mut cause, mut commit) = (None, "");
        for &pair in &span.pairs {
            let (variants, built) = (&self.plan().pairs[pair], self.evidence.pairs.get(&pair));
            commit = &variants.head.revision.commit;
            cause = built.and_then(|it| it.failure.clone());
            if cause.is_some() {
                break;
            }
            let weighing = self.weigh(pair, OnlyLimit { is_default: false, ..self.limit })?;
            let figure = weighing.conclusions.figure(self.limit.metric).map(|it| &it.result);
            cause = weighing.fault.map(|fault| fault.problem);
            if let Some(change) = weighing.proof.map(|_| 0.0).or(figure.and_then(|it| it.change))
                && cause.is_none()
            {
                let since =
                    variants.base_revision().map(|it| it.commit.clone()).unwrap_or_default();
                let high = figure.and_then(|it| it.interval).map_or(change, |it| it.high);
                return Ok(Ok((AcceptedRise { since, commit: commit.into(), change }, high)));
            } else if cause.is_some() || weighing.absence.is_none() {
                break;
            }
        }
        let cause = cause.map(|problem| format!(" ({problem})")).unwrap_or_default();
        let message = format!(
            "the regression that was accepted in `{}` cannot be measured{cause}",
            short_commit(commit)
        );
        Ok(Err(Diagnostic::new(message).help("move the anchor past it")))
    }

    /// An excess is a regression only where this change is proved to add to it.
    fn blame(&self, drift: &mut Drift<'a>, result: &mut DriftResult) -> Result<DriftStatus, Stop> {
        let (metric, (subject, change)) = (self.limit.metric, self.change);
        if !self.may_add(result) || change.has_only_moved {
            return Ok(DriftStatus::Inherited);
        } else if change.conclusions.status(metric) == Some(Status::Regressed) {
            return Ok(DriftStatus::Regressed);
        }
        let own = self.weigh(
            subject.pair,
            OnlyLimit { limit: self.limit.limit * NEGLIGIBLE, ..self.limit },
        )?;
        if let Some(Fault { lack, problem }) = own.fault {
            let problem = problem.during("the rise since the anchor could not be confirmed");
            return Err(Stop::Unmet(Fault { lack, problem }));
        }
        result.own = own.conclusions.figure(metric).and_then(|it| it.result.change).or(result.own);
        Ok(match own.conclusions.status(metric).ok_or(Stop::Ended(Lack::NotMeasured.into()))? {
            Status::Regressed => {
                drift.own = own.conclusions.figures;
                DriftStatus::Regressed
            }
            Status::Unchanged | Status::Improved => DriftStatus::Inherited,
            _ => {
                result.reason = Some(
                    "it is over its allowance, but this change is not proved to add to that".into(),
                );
                DriftStatus::Inconclusive
            }
        })
    }
}
