//! Whether a counter saw all of a benchmark's work, and whose doing it is if not.

use super::count_intervals as counts;
use super::deadline as traps;
use super::draws::Draws;
use super::intent;
use super::subject::Subject;
use crate::diagnostic::some_of;
use crate::model::{
    Caveat, CaveatKind, Gap, Metric, Region, RegionShape, Request, SCREENING_DRAWS, Side, Sides,
    Task, Timekeeper,
};

pub enum Sight {
    Clear,
    /// The counts can neither show a regression nor rule one out, and base's were no better.
    Blind(Caveat),
    /// Base's counts were whole, and the change leaves head's with a gap.
    Lost(Caveat),
}

/// Also gives every gap's caveat.
pub fn of(subject: Subject<'_>, draws: &Draws<'_>) -> (Sight, Vec<Caveat>) {
    let gaps: Sides<Vec<Gap>> = Sides::from_fn(|side| {
        let own = draws.taken[side].iter().flat_map(|draw| draw.gaps.iter().cloned());
        // Near the line, chance decides whether a routine's own timer is seen to leave work out.
        let times_itself = subject.log.routine(side).timer != Timekeeper::Harness;
        let untimed = intent::partly_timed(subject).filter(|_| times_itself).map(Caveat::blinding);
        untimed.into_iter().chain(own).chain(clock_bound(subject, draws, side)).collect()
    });
    let has = |gaps: &[Gap], kind: &CaveatKind| gaps.iter().any(|gap| gap.caveat.kind == *kind);
    // One that comes and goes may be missing from base by chance.
    let is_heads_own = |gap: &&Gap| match &gap.caveat.kind {
        CaveatKind::ClockBound => {
            draws.taken.base.iter().all(|draw| traps::watches_clock(draw) < 2)
        }
        CaveatKind::OwnTimer => !has(&gaps.base, &CaveatKind::OwnTimer),
        kind => {
            !has(&gaps.base, kind)
                && draws.taken.head.iter().take(SCREENING_DRAWS).all(|draw| has(&draw.gaps, kind))
        }
    };
    let could_judge_base = subject.is_paired && !gaps.base.iter().any(|gap| gap.is_blinding);
    let moved = left_region(subject, draws);
    let (left, may_have_left) = match moved.map(|gap| (gap.is_blinding, gap.caveat)) {
        Some((true, caveat)) => (Some(caveat), None),
        other => (None, other.map(|(_, caveat)| caveat)),
    };
    let lost = gaps.head.iter().find(is_heads_own).map(|gap| gap.caveat.clone()).or(left);
    let all = || gaps.head.iter().chain(&gaps.base);
    let sight = match (lost.filter(|_| could_judge_base), all().find(|gap| gap.is_blinding)) {
        (Some(caveat), _) => Sight::Lost(caveat),
        (None, Some(gap)) => Sight::Blind(gap.caveat.clone()),
        (None, None) => Sight::Clear,
    };
    (sight, all().map(|gap| gap.caveat.clone()).chain(may_have_left).collect())
}

/// Two draws of a loop with a deadline can agree by chance, so later ones are looked at too.
fn clock_bound(subject: Subject<'_>, draws: &Draws<'_>, side: Side) -> Option<Gap> {
    let is_whole = subject.benchmark().region == Region::Whole;
    let native = if is_whole { subject.log.native(Metric::USER_TIME) } else { 0.0 };
    let taken = &draws.taken[side];
    let most = taken.len().min(counts::ALWAYS_AFFORDABLE);
    traps::bounded_by_clock(&taken[..most], native, draws.spread(most)).map(Caveat::blinding)
}

/// Work that a `function` no longer does, while as much appears outside it. That is how inlining,
/// hoisting or a new name looks, and it would read as an improvement.
fn left_region(subject: Subject<'_>, draws: &Draws<'_>) -> Option<Gap> {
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
    let limit = subject.benchmark().limits.get(draws.witness()).unwrap_or(0.02);
    let (least, fall) = (limit * inside_before, inside_before - inside);
    let has_moved = |lost: f64| appeared > (lost / 2.0).max(least);
    if uncalled > 0.0 && has_moved(uncalled) {
        let names = some_of(fewer.iter().map(|(name, _)| name));
        let message = format!(
            "the work of {names} has moved out of what `function` matches, as when a function is inlined or renamed"
        );
        let remedy = "mark it `noinline`, or use a glob that matches where the work is now";
        return Some(Caveat::new(CaveatKind::LeftRegion, message).remedy(remedy).blinding());
    }
    // With the same calls, it may as well be a real gain beside unrelated new work.
    (fall > least && has_moved(fall)).then(|| {
        let message = format!("{} does less and the rest of the program does more, so work may only have moved out of what `function` matches", some_of(base.entries.keys()));
        let remedy = "if it has, use a glob that matches where the work is now";
        Gap { caveat: Caveat::new(CaveatKind::LeftRegion, message).remedy(remedy), is_blinding: false }
    })
}
