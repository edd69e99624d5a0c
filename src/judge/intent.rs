//! Whether what was measured of a harness's routine is what its benchmark means.

use super::subject::{Showing, Standing, Subject, as_problem};
use crate::model::{Caveat, CaveatKind, Gauge, Metric, Side, Sides, Status, Timekeeper};

/// Counts cover all of a routine, even what it leaves out of its own timer.
pub fn partly_timed(subject: Subject<'_>) -> Option<Caveat> {
    let is_partial = |&side: &Side| subject.log.routine(side).timer == Timekeeper::OwnForPart;
    subject.sides().iter().any(is_partial).then(|| {
        let message = "it times only a part of its routine, and its counts would cover all of it, so only its own time is gated";
        Caveat::new(CaveatKind::OwnTimer, message).remedy(
            "leave set-up out with `iter_batched` or `PauseTiming`, which counts can follow",
        )
    })
}

/// Where only part of a routine is timed, and time gates it, a project-wide limit on a count is excused.
pub fn excuse_counts(subject: Subject<'_>, counts: &mut Showing<'_>) {
    let Some(caveat) = partly_timed(subject) else { return };
    let benchmark = subject.benchmark();
    let is_excused = |metric| {
        benchmark.limits.get(Metric::TIME).is_some() && !benchmark.own_limits.contains(&metric)
    };
    restate(counts, |metric, status| {
        (status == Status::Inconclusive && is_excused(metric))
            .then(|| Standing::Unmeasurable(as_problem(&caveat)))
    });
}

/// Work that a routine leaves to its caller is in no measurement, and could grow unseen.
pub fn allow_for_deferred_work(subject: Subject<'_>, showing: &mut Showing<'_>) {
    let defers = Sides::from_fn(|side| subject.log.routine(side).defers_work);
    if !subject.sides().iter().any(|&side| defers[side]) {
        return;
    }
    let message = "its routine returns a coroutine, a future or a lazy iterator that nothing runs, so that work is not measured";
    let caveat = Caveat::new(CaveatKind::DeferredWork, message)
        .remedy("await it or consume it inside the routine");
    restate(showing, |_, status| match (defers.base, defers.head) {
        // What head does before it returns is already too much.
        (_, true) if status == Status::Regressed => None,
        (false, _) => Some(Standing::Lost(as_problem(&caveat))),
        (true, _) => Some(Standing::Judged(Status::Inconclusive)),
    });
    showing.caveats.push(caveat);
}

/// Gives other standings to metrics that were judged, and keeps their figures in step.
fn restate(showing: &mut Showing<'_>, other: impl Fn(Metric, Status) -> Option<Standing>) {
    for (gauge, standing) in &mut showing.standings {
        let (&mut Gauge::Metric(metric), &Standing::Judged(status)) = (gauge, &*standing) else {
            continue;
        };
        let Some(other) = other(metric, status) else { continue };
        for figure in showing.figures.iter_mut().filter(|it| it.metric == metric) {
            let result = &mut figure.result;
            result.status = if let Standing::Judged(status) = other { Some(status) } else { None };
            result.limit = result.limit.filter(|_| result.status.is_some());
        }
        *standing = other;
    }
}
