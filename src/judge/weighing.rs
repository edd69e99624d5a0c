//! Weighs all of one benchmark's evidence.
//!
//! What is still needed and what has been shown come from this one pass, so they cannot disagree.

use super::draws::Draws;
use super::footing::{self, Absence};
use super::subject::{Fault, Showing, Subject};
use super::{budgets, counts, intent, pairs, provenance};
use crate::model::{Finding, InstrumentFacts, Method, Proof, Request, Side, Status, Task};

#[derive(Default)]
pub struct Weighing<'a> {
    pub showing: Showing<'a>,
    pub fault: Option<Fault>,
    pub absence: Option<Absence>,
    pub proof: Option<Proof>,
    /// It got as far as it had to.
    pub is_finished: bool,
}

pub fn weigh(subject: Subject<'_>) -> Weighing<'_> {
    let absence = footing::absence(subject);
    let subject = Subject { is_paired: absence.is_none(), ..subject };
    if !subject.planned.role.is_run()
        || subject.sides().iter().any(|&side| subject.builds.sides[side].is_none())
    {
        return Weighing::default();
    }
    let (objection, failure) = (footing::objection(subject), footing::failure(subject));
    let (mut showing, proof) = match (&objection, footing::needs(subject)) {
        (Some(_), _) => Default::default(),
        (None, needs) if !needs.is_empty() => (Showing::needing(needs), None),
        (None, _) => measurements(subject),
    };
    showing = showing
        .and(Showing { caveats: provenance::run_caveats(subject.log), ..Showing::default() });
    // A fault that no acceptance clears comes first.
    let fault = [objection, failure].into_iter().flatten().min_by_key(|fault| fault.lack);
    if fault.is_some() {
        showing.needs.clear();
    }
    Weighing { is_finished: showing.needs.is_empty(), showing, fault, absence, proof }
}

/// The instruments of one method that a benchmark has a use for.
fn instruments<'a>(
    subject: Subject<'a>,
    method: Method,
) -> impl Iterator<Item = &'a InstrumentFacts> {
    let is_asked = move |it: &InstrumentFacts| {
        it.gates.iter().any(|&metric| subject.benchmark().limits.mentions(metric))
    };
    subject
        .plan
        .instruments
        .iter()
        .filter(move |it| it.method == method && (it.is_routine || is_asked(it)))
}

fn measurements(subject: Subject<'_>) -> (Showing<'_>, Option<Proof>) {
    if subject.plan.skips && subject.is_paired {
        let request = Request { task: Task::Prove, number: 0, side: Side::Head };
        match subject.log.find(request).map(|it| &it.outcome) {
            Some(Ok(Finding::Proof(Some(proof)))) => return (budgets_alone(subject), Some(*proof)),
            Some(Ok(_)) => {}
            Some(Err(_)) | None => return (Showing::needing(vec![request]), None),
        }
    }
    let counted = |has_moved: bool| {
        let each = instruments(subject, Method::Draws)
            .map(|counter| counts::weigh(subject, counter, has_moved));
        let mut counts = each.fold(Showing::default(), Showing::and);
        intent::excuse_counts(subject, &mut counts);
        counts
    };
    let mut showing = counted(false);
    if showing.needs.is_empty() {
        let has_failed = showing.has(Status::Regressed);
        let each = instruments(subject, Method::Pairs)
            .map(|timer| pairs::weigh(subject, timer, has_failed));
        let timed = each.fold(Showing::default(), Showing::and);
        if timed.has(Status::Regressed) || timed.has(Status::Improved) {
            showing = counted(true);
        }
        showing = showing.and(timed);
    }
    if let Some(counter) =
        instruments(subject, Method::Draws).next().filter(|_| showing.needs.is_empty())
    {
        let draws = Draws::of(subject, counter);
        if draws.is_ready() {
            showing = showing.and(budgets::weigh(subject, &draws));
        }
    }
    intent::allow_for_deferred_work(subject, &mut showing);
    (showing, None)
}

/// A budget holds head to a share, however like base it is. One draw then stands for both sides.
fn budgets_alone(subject: Subject<'_>) -> Showing<'_> {
    let counter = instruments(subject, Method::Draws).next();
    let Some(counter) = counter.filter(|_| !subject.benchmark().budgets.is_empty()) else {
        return Showing::default();
    };
    let alone = Subject { is_paired: false, ..subject };
    let (surveys, draws) = (counts::surveys(alone, counter), Draws::of(alone, counter));
    match (surveys.is_empty(), draws.is_ready()) {
        (false, _) => Showing::needing(surveys),
        (true, false) => Showing::needing(draws.needs),
        (true, true) => budgets::weigh(subject, &draws),
    }
}
