//! Work that crosses the edge of a `function`, as the compiler inlines more or less. It is neither a
//! gain nor a regression.

use super::subject::Subject;
use crate::diagnostic::{Diagnostic, some_of};
use crate::model::units::amount;
use crate::model::{Caveat, CaveatKind, Metric, RegionShape, Sides, Unit};

/// One side's instructions.
struct Split<'a> {
    shape: &'a RegionShape,
    inside: f64,
    outside: f64,
}

fn splits(subject: Subject<'_>) -> Option<Sides<Split<'_>>> {
    let split = |side| {
        let survey = subject.log.survey(side)?;
        let inside = subject.log.first_draw(side)?.totals.get(Metric::INSTRUCTIONS)?;
        let outside = survey.totals.get(Metric::INSTRUCTIONS)? - inside;
        Some(Split { shape: survey.region.as_ref()?, inside, outside })
    };
    Sides::from_fn(split).both().filter(|_| subject.is_paired)
}

fn calls(shape: &RegionShape, name: &String) -> u64 {
    shape.entries.get(name).map_or(0, |(calls, _)| *calls)
}

/// The functions that `from` enters more often than `to`, and the cost of those further calls.
fn further_calls<'a>(from: &'a RegionShape, to: &RegionShape) -> (Vec<&'a String>, f64) {
    let more = from.entries.iter().filter(|(name, (own, _))| calls(to, name) < *own);
    let cost =
        more.clone().map(|(name, (own, cost))| cost * (1.0 - calls(to, name) as f64 / *own as f64));
    let unmatched = to.entries.iter().filter(|(name, _)| calls(from, name) == 0);
    (
        more.map(|it| it.0).collect(),
        cost.sum::<f64>() - unmatched.map(|(_, (_, cost))| cost).sum::<f64>(),
    )
}

fn least(subject: Subject<'_>, base: &Split<'_>) -> f64 {
    subject.limit_before_waiver(Metric::INSTRUCTIONS).unwrap_or(0.02) * base.inside
}

/// Work that it no longer does, while as much appears outside it. That is how inlining, hoisting or a
/// new name looks, and it would read as an improvement.
pub fn left_region(subject: Subject<'_>) -> Option<Diagnostic> {
    let Sides { base, head } = splits(subject)?;
    let (fewer, uncalled) = further_calls(base.shape, head.shape);
    let (appeared, fall, least) =
        (head.outside - base.outside, base.inside - head.inside, least(subject, &base));
    let message = if uncalled > 0.0 && appeared > (uncalled / 2.0).max(least) {
        format!(
            "the work of {} has moved out of what `function` matches, as when a function is inlined or renamed",
            some_of(fewer)
        )
    } else if fall > least && appeared - fall > least {
        // Where no more appears than has left, no slowdown can hide in it.
        format!(
            "{} does less and the whole program does more, so work may have moved out of what `function` matches",
            some_of(base.shape.entries.keys())
        )
    } else {
        return None;
    };
    Some(
        Diagnostic::new(message)
            .help("mark it `noinline`, or use a glob that matches where the work is now"),
    )
}

/// The instructions of the calls that only head makes, as far as they have gone from outside.
fn entered_region(subject: Subject<'_>) -> Option<(Vec<&String>, f64, f64)> {
    let Sides { base, head } = splits(subject)?;
    let (more, called) = further_calls(head.shape, base.shape);
    let moved = called.min(base.outside - head.outside).min(head.inside - base.inside);
    (moved > least(subject, &base) / 2.0).then_some((more, moved, base.inside))
}

/// By which base's counts are raised, to hold the work that it does outside and head inside.
pub fn factor_for_base(subject: Subject<'_>) -> Option<f64> {
    entered_region(subject).map(|(_, moved, inside)| 1.0 + moved / inside)
}

pub fn caveat(subject: Subject<'_>) -> Option<Caveat> {
    let (names, moved, _) = entered_region(subject)?;
    let message = format!(
        "{} instructions have only moved into {}, as when a function is no longer inlined, so base's counts include them too",
        amount(moved, Unit::Count),
        some_of(names)
    );
    Some(Caveat::new(CaveatKind::MovedCode, message))
}
