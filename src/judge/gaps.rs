//! Whether a counter saw all of a benchmark's work, and whose doing it is if not.

use super::conclusions::Conclusion;
use super::draws::Draws;
use super::subject::Subject;
use crate::diagnostic::{Diagnostic, some_of};
use crate::model::{
    Caveat, CaveatKind, Draw, Gap, GapKind, RegionShape, Request, SCREENING_DRAWS, Side, Sides,
    Task, Timekeeper,
};

/// `None` if the counts can be judged.
pub fn conclusion(subject: Subject<'_>, draws: &Draws<'_>) -> Option<Conclusion> {
    // Only lost work voids the counts once the screening draws have been looked at.
    let gravest = |side: Side| {
        let numbered = draws.taken[side].iter().enumerate();
        let own = numbered.flat_map(|(number, draw)| {
            draw.gaps
                .iter()
                .filter(move |gap| number < SCREENING_DRAWS || gap.kind == GapKind::Lost)
        });
        own.cloned().chain(partly_timed(subject, side)).min_by_key(|gap| gap.kind)
    };
    let (gaps, hides_work) = (Sides::from_fn(gravest), |gap: &Gap| gap.kind != GapKind::Threads);
    // One that comes and goes may be missing from the other side by chance.
    let unseen = |side: Side| {
        let gap = gaps[side].as_ref()?;
        let has_it = |draw: &&Draw| draw.gaps.iter().any(|it| it.kind == gap.kind);
        let is_lasting = draws.taken[side].iter().take(SCREENING_DRAWS).all(has_it)
            || partly_timed(subject, side).is_some();
        let is_own = match &gaps[side.other()] {
            Some(other) => hides_work(gap) && !hides_work(other),
            None => hides_work(gap) || side == Side::Head,
        };
        (subject.is_paired && is_lasting && is_own)
            .then(|| Conclusion::Unseen(side, gap.problem.clone()))
    };
    let shared = gaps.head.iter().chain(&gaps.base).min_by_key(|gap| gap.kind).cloned();
    unseen(Side::Head).or(unseen(Side::Base)).or_else(|| match shared {
        Some(Gap { kind: GapKind::Lost, problem }) => Some(Conclusion::Blind(problem)),
        Some(Gap { kind: GapKind::OutOfReach, problem }) => Some(Conclusion::Unmeasurable(problem)),
        _ => Some(Conclusion::Unseen(Side::Head, left_region(subject, draws)?)),
    })
}

pub fn caveat(draws: &Draws<'_>) -> Option<Caveat> {
    let gap = draws.taken.head.first()?.gaps.iter().find(|gap| gap.kind == GapKind::Threads)?;
    Some(Caveat::of_problem(CaveatKind::ThreadsOutside, &gap.problem))
}

/// Counts cover all of a routine, even what it leaves out of its own timer.
fn partly_timed(subject: Subject<'_>, side: Side) -> Option<Gap> {
    // Near the line, chance decides on which side the timer is seen to leave work out.
    let is_partial = |&side: &Side| subject.log.routine(side).timer == Timekeeper::OwnForPart;
    let times_itself =
        subject.sides().contains(&side) && subject.log.routine(side).timer != Timekeeper::Harness;
    (times_itself && subject.sides().iter().any(is_partial)).then(|| {
        let message = "it times only a part of its routine, and its counts would cover all of it";
        let help = "leave set-up out with `iter_batched` or `PauseTiming`, which counts can follow";
        Gap::new(GapKind::OutOfReach, message, help)
    })
}

/// Work that a routine leaves to its caller is in no measurement, and could grow unseen.
pub fn deferred_work(subject: Subject<'_>) -> Option<Conclusion> {
    let defers = Sides::from_fn(|side| {
        subject.sides().contains(&side) && subject.log.routine(side).defers_work
    });
    let problem = Diagnostic::new(
        "its routine returns a coroutine, a future or a lazy iterator that nothing runs, so that work is not measured",
    );
    Conclusion::unseen_on(
        defers,
        subject.is_paired,
        problem.help("await it or consume it inside the routine"),
    )
}

/// Work that a `function` no longer does, while as much appears outside it. That is how inlining,
/// hoisting or a new name looks, and it would read as an improvement.
fn left_region(subject: Subject<'_>, draws: &Draws<'_>) -> Option<Diagnostic> {
    let survey = |side| {
        subject.log.draw(Request { task: Task::Survey(draws.instrument.name), number: 0, side })
    };
    let surveys = Sides::from_fn(survey).both()?;
    let Sides { base, head } = surveys.map(|survey| survey.region.as_ref()).both()?;
    let calls =
        |shape: &RegionShape, name: &String| shape.entries.get(name).map_or(0, |(calls, _)| *calls);
    let fewer: Vec<(&String, f64)> = base
        .entries
        .iter()
        .filter(|(name, (before, _))| calls(head, name) < *before)
        .map(|(name, (before, cost))| {
            (name, cost * (1.0 - calls(head, name) as f64 / *before as f64))
        })
        .collect();
    let added: f64 = head
        .entries
        .iter()
        .filter(|(name, _)| calls(base, name) == 0)
        .map(|(_, (_, cost))| cost)
        .sum();
    let uncalled = fewer.iter().map(|(_, cost)| cost).sum::<f64>() - added;

    let count = |side: Side| {
        Some((
            surveys[side].totals.get(draws.witness())?,
            draws.totals[side].first()?.get(draws.witness())?,
        ))
    };
    let ((whole_before, inside_before), (whole, inside)) = (count(Side::Base)?, count(Side::Head)?);
    let appeared = (whole - inside) - (whole_before - inside_before);
    let limit = subject.limit(draws.witness()).unwrap_or(0.02);
    let (least, fall) = (limit * inside_before, inside_before - inside);
    let has_moved = |lost: f64| appeared > (lost / 2.0).max(least);
    let message = if uncalled > 0.0 && has_moved(uncalled) {
        let names = some_of(fewer.iter().map(|(name, _)| name));
        format!(
            "the work of {names} has moved out of what `function` matches, as when a function is inlined or renamed"
        )
    } else if fall > least && appeared - fall > least {
        // Where no more appears than has left, no slowdown can hide in it.
        format!(
            "{} does less and the whole program does more, so work may have moved out of what `function` matches",
            some_of(base.entries.keys())
        )
    } else {
        return None;
    };
    Some(
        Diagnostic::new(message)
            .help("mark it `noinline`, or use a glob that matches where the work is now"),
    )
}
