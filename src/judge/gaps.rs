//! Whether a counter saw all of a benchmark's work, and whose doing it is if not.

use super::conclusions::Conclusion;
use super::draws::Draws;
use super::moved_work;
use super::subject::Subject;
use crate::diagnostic::Diagnostic;
use crate::model::{
    Caveat, CaveatKind, Draw, Gap, GapKind, SCREENING_DRAWS, Side, Sides, Timekeeper,
};

/// `None` if the counts can be judged.
pub fn conclusion(subject: Subject<'_>, draws: &Draws<'_>) -> Option<Conclusion> {
    // Only lost work voids the counts once the screening draws have been looked at.
    let gravest = |side: Side| {
        let numbered = draws.taken[side].iter().enumerate();
        let own = numbered.flat_map(|(number, draw)| {
            draw.gaps
                .iter()
                .filter(|gap| gap.kind != GapKind::Arithmetic)
                .filter(move |gap| number < SCREENING_DRAWS || gap.kind <= GapKind::Unlike)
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
        Some(Gap { kind: GapKind::Lost | GapKind::Unlike, problem, .. }) => {
            Some(Conclusion::Blind(problem))
        }
        Some(Gap { kind: GapKind::OutOfReach, problem, .. }) => {
            Some(Conclusion::Unmeasurable(problem))
        }
        _ => Some(Conclusion::Unseen(Side::Head, moved_work::left_region(subject)?)),
    })
}

pub fn caveat(draws: &Draws<'_>) -> Option<Caveat> {
    let gap = draws.taken.head.first()?.gap(GapKind::Threads)?;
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
