//! Weighs all of one benchmark's evidence on one pair.
//!
//! What is still needed and what has been shown come from this one pass, so they cannot disagree.

use super::conclusions::{Conclusion, Conclusions, Gauge};
use super::draws::Draws;
use super::failures::{self, Absence};
use super::paired_runs::Goal;
use super::subject::{Fault, Need, Subject, Work};
use super::{arithmetic, budgets, counts, endings, gaps, provenance, rare_paths, timing};
use crate::model::{
    CHANGE, InstrumentFacts, Lack, Method, Metric, Proof, Reach, Request, Role, Side, Status, Task,
};

#[derive(Default)]
pub struct Weighing<'a> {
    pub conclusions: Conclusions<'a>,
    pub fault: Option<Fault>,
    pub absence: Option<Absence>,
    pub proof: Option<Proof>,
    pub need: Option<Need>,
    /// A count rose past its default limit, and passes because the time fell.
    pub is_faster: bool,
    /// Other layouts cleared its rise.
    pub has_only_moved: bool,
    /// What the edit to its workload has to do with its result.
    pub remark: Option<String>,
    /// It got as far as it had to.
    pub is_finished: bool,
}

/// Whether a benchmark has shown what no new build may erase.
pub fn has_failed(subject: Subject<'_>) -> bool {
    let Weighing { conclusions, fault, is_finished, .. } = weigh(subject);
    let has_regressed = conclusions.has(Status::Regressed) && !subject.benchmark().report_only;
    (has_regressed && subject.pair == CHANGE && subject.planned.accepted.is_none())
        || (is_finished
            && fault.is_some_and(|it| matches!(it.lack, Lack::HeadFailed | Lack::SharedCode)))
}

pub fn weigh(subject: Subject<'_>) -> Weighing<'_> {
    let need = |work| Some(Need { pair: subject.pair, work });
    let absence = match failures::absence(subject) {
        Ok(absence) => absence,
        Err(requests) => {
            return Weighing { need: need(Work::Run(requests)), ..Weighing::default() };
        }
    };
    let subject = Subject { is_paired: absence.is_none(), ..subject };
    if !subject.planned.role.is_run()
        || subject.sides().iter().any(|&side| subject.builds.sides[side].is_none())
    {
        return Weighing::default();
    }
    let (objection, failure) = (failures::objection(subject), failures::failure(subject));
    let mut weighing = match (&objection, failures::needs(subject)) {
        (Some(_), _) => Weighing::default(),
        (None, needs) if !needs.is_empty() => of(Conclusions::needing(needs)),
        // Only the change's head is worth measuring by itself.
        _ if absence.is_some() && subject.pair != CHANGE => Weighing::default(),
        _ => measurements(subject),
    };
    if objection.is_none() {
        weighing.conclusions.caveats.extend(endings::caveat(subject));
    }
    // A fault that no acceptance clears comes first.
    let fault = [objection, failure].into_iter().flatten().min_by_key(|fault| fault.lack);
    let doubted: &[Side] = match fault.as_ref().map(|fault| fault.lack) {
        Some(Lack::HeadFailed) => &[Side::Head],
        Some(Lack::BaseFailed) => &[Side::Base],
        Some(Lack::SharedCode) if !provenance::uses_a_runs_file(subject.log) => &Side::BOTH,
        _ if absence.as_ref().is_some_and(|it| it.caveat.is_some()) => &[Side::Base],
        _ => &[],
    };
    let is_cached =
        |&side: &Side| subject.builds.sides[side].as_ref().is_some_and(|it| it.is_cached);
    let mut needs = std::mem::take(&mut weighing.conclusions.needs);
    match fault.as_ref().map(|fault| fault.lack) {
        None => {}
        // Leave for base to fail is none for head, which must still be fit to be judged.
        Some(Lack::BaseFailed) if subject.planned.accepted.is_some() && subject.pair == CHANGE => {
            let alone = Subject { is_paired: false, ..subject };
            needs = failures::needs(alone);
            if needs.is_empty() {
                let Conclusions { needs: own, for_all, mut by_gauge, .. } =
                    measurements(alone).conclusions;
                by_gauge.retain(|(_, it)| !matches!(it, Conclusion::Judged(_)));
                weighing.conclusions = weighing.conclusions.and(Conclusions {
                    for_all,
                    by_gauge,
                    ..Conclusions::default()
                });
                needs = own;
            }
        }
        Some(_) => needs.clear(),
    }
    let need = if doubted.iter().any(is_cached) {
        need(Work::BuildAfresh)
    } else if !needs.is_empty() {
        need(Work::Run(needs))
    } else {
        None
    };
    Weighing { is_finished: need.is_none(), need, fault, absence, ..weighing }
}

fn of(conclusions: Conclusions<'_>) -> Weighing<'_> {
    Weighing { conclusions, ..Weighing::default() }
}

/// The instruments of one method that a benchmark has a use for.
fn instruments<'a>(
    subject: Subject<'a>,
    method: Method,
) -> impl Iterator<Item = &'a InstrumentFacts> {
    let is_asked = move |&metric: &Metric| match subject.only {
        Some(only) => only.metric == metric,
        None => subject.benchmark().limits.mentions(metric),
    };
    let all = subject.plan.instruments.iter();
    all.filter(move |it| it.method == method && (it.is_routine || it.gates.iter().any(is_asked)))
}

fn measurements<'a>(subject: Subject<'a>) -> Weighing<'a> {
    if let Some(all) = gaps::deferred_work(subject)
        && subject.planned.role != Role::Alone
    {
        return of(Conclusions { for_all: Some(all), ..Conclusions::default() });
    }
    if subject.is_paired && subject.plan.pairs[subject.pair].head.layout.is_none() {
        let Some(reach) = subject.log.reach() else {
            return of(Conclusions::needing(vec![Request {
                task: Task::Prove,
                number: 0,
                side: Side::Head,
            }]));
        };
        if reach.proof.is_some() && subject.plan.skips {
            return Weighing { proof: reach.proof, ..of(head_alone(subject, reach)) };
        }
    }
    if subject.benchmark().region.results().is_some() {
        let timer = instruments(subject, Method::Pairs).next();
        return of(timer.map(|it| timing::weigh(subject, it, Goal::Gate)).unwrap_or_default());
    }
    // A count that is judged on rare paths too has two chances to fail.
    let has_paths = subject.log.reach().is_some_and(|it| !it.paths.takers.is_empty());
    let counted = |subject: Subject<'a>, has_moved: bool| {
        let subject = Subject { risk: subject.risk / if has_paths { 2.0 } else { 1.0 }, ..subject };
        let each =
            instruments(subject, Method::Draws).map(|it| counts::weigh(subject, it, has_moved));
        let mut conclusions = each.fold(Conclusions::default(), Conclusions::and);
        if let Some(counter) = instruments(subject, Method::Draws).next() {
            rare_paths::weigh(subject, counter, &mut conclusions);
        }
        conclusions
    };
    let mut conclusions = counted(subject, false);
    if !conclusions.needs.is_empty() || conclusions.for_all.is_some() {
        return of(conclusions);
    }
    let stands_in =
        |gauge: &Gauge| matches!(gauge, Gauge::Metric(it) if subject.stands_in_for_time(*it));
    // Timed runs would seldom take a rare path, so their median cannot speak for it.
    let is_rare = conclusions.figures.iter().any(|it| it.result.weighted_by.is_some());
    let may_be_faster = !is_rare && conclusions.with(Status::Regressed).any(stands_in);
    let goal = match arithmetic::doubted_rise(&conclusions) {
        Some((rise, _)) => Goal::Doubt(rise),
        None if conclusions.has(Status::Regressed) => Goal::LookForFall,
        None => Goal::Gate,
    };
    let is_of_use = |timer: &&InstrumentFacts| {
        may_be_faster || subject.only.is_none_or(|only| timer.gates.contains(&only.metric))
    };
    let each = instruments(subject, Method::Pairs)
        .filter(is_of_use)
        .map(|it| timing::weigh(subject, it, goal));
    let timed = each.fold(Conclusions::default(), Conclusions::and);
    let is_faster = may_be_faster && timed.status(Metric::TIME) == Some(Status::Improved);
    if timed.has(Status::Regressed) || timed.has(Status::Improved) {
        let waived = conclusions.by_gauge.iter().filter(|(gauge, _)| is_faster && stands_in(gauge));
        let by_gauge = waived
            .map(|(gauge, _)| (gauge.clone(), Conclusion::Judged(Status::Improved)))
            .collect();
        conclusions = counted(Subject { is_faster, ..subject }, true)
            .and(Conclusions { by_gauge, ..Conclusions::default() });
    }
    arithmetic::overrule(&mut conclusions, &timed);
    conclusions = conclusions.and(timed);
    if let Some(counter) = instruments(subject, Method::Draws).next()
        && conclusions.needs.is_empty()
        && subject.only.is_none()
    {
        let draws = Draws::of(subject, counter);
        if draws.is_ready() {
            conclusions = conclusions.and(budgets::weigh(subject, &draws));
        }
    }
    Weighing { is_faster, ..of(conclusions) }
}

/// A budget holds head to a share, and `must_cover` asks what it ran, however like base it is.
fn head_alone<'a>(subject: Subject<'a>, reach: &Reach) -> Conclusions<'a> {
    let programs = subject.log.warm_up(Side::Head).map_or(&[][..], |it| &it.traced.programs);
    let is_known = subject.plan.must_cover.is_empty()
        || programs.iter().all(|it| reach.wired.contains_key(it));
    let is_asked = !subject.benchmark().budgets.is_empty() || !is_known;
    let (Some(counter), true) =
        (instruments(subject, Method::Draws).next(), is_asked && subject.only.is_none())
    else {
        return Conclusions::default();
    };
    let alone = Subject { is_paired: false, ..subject };
    let (surveys, draws) = (counts::surveys(alone, counter), Draws::of(alone, counter));
    match (surveys.is_empty(), draws.is_ready()) {
        (false, _) => Conclusions::needing(surveys),
        (true, false) => Conclusions::needing(draws.needs),
        (true, true) => budgets::weigh(subject, &draws),
    }
}
