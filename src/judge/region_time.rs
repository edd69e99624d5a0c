//! The time of a part of a command. Where that cannot be taken by itself, the whole process's stands in.

use super::conclusions::Conclusion;
use super::moved_work;
use super::subject::Subject;
use crate::diagnostic::Diagnostic;
use crate::model::units::change;
use crate::model::{Measurement, Metric, MetricResult, Sides, Status, series};

/// Each entry costs some microseconds of the stopwatch's own. So many more are well under the floor.
const MOST_FURTHER_ENTRIES: f64 = 20.0;
/// A region with this much of the instructions is the program.
const NEARLY_ALL: f64 = 0.9;

/// Puts the region's time in place of the process's, if every run has one that can be compared.
pub fn narrow(subject: Subject<'_>, runs: &mut Sides<Vec<Measurement>>) -> bool {
    let entries = runs.map(|runs| series(runs, Metric::REGION_ENTRIES));
    let mut pairs = entries.base.iter().zip(&entries.head);
    let can_compare =
        runs.base.iter().chain(&runs.head).all(|it| it.get(Metric::REGION_TIME).is_some())
            && pairs.all(|(base, head)| (head - base).abs() <= MOST_FURTHER_ENTRIES)
            && moved_work::factor_for_base(subject).is_none();
    for run in runs.base.iter_mut().chain(&mut runs.head).filter(|_| can_compare) {
        run.set(Metric::TIME, run.get(Metric::REGION_TIME));
    }
    can_compare
}

/// What the whole process's time says of the region's, with `result` amended to fit.
pub fn by_stand_in(subject: Subject<'_>, result: &mut MetricResult) -> Option<Conclusion> {
    match result.status? {
        Status::Regressed if !is_in_region(subject, result.delta()) => {
            result.status = None;
            let message = format!(
                "the whole program's time changed by {}, and its region's cannot be told from the rest",
                change(result.change?)
            );
            let help = "gate the whole command too, in a `[[bench]]` of its own";
            return Some(Conclusion::Unmeasurable(Diagnostic::new(message).help(help)));
        }
        Status::Improved => result.status = Some(Status::Unchanged),
        _ => {}
    }
    result.status.map(Conclusion::Judged)
}

/// Simulation saw the region wait that much longer, or there is little else that could have taken it.
fn is_in_region(subject: Subject<'_>, nanoseconds: f64) -> bool {
    let Some(inside) = Sides::from_fn(|side| subject.log.first_draw(side)).both() else {
        return false;
    };
    let waits = Sides::from_fn(|side| {
        let shape = subject.log.survey(side).and_then(|it| it.region.as_ref());
        shape.map_or(inside[side].time_in_calls, |it| it.time_in_calls)
    });
    let waits_inside = waits.head - waits.base;
    let is_all = || {
        let whole = Sides::from_fn(|side| subject.log.survey(side)).both()?;
        let waits_outside = whole.head.time_in_calls - whole.base.time_in_calls - waits_inside;
        let [part, all] = [inside.head, whole.head].map(|it| it.totals.get(Metric::INSTRUCTIONS));
        Some(part? >= NEARLY_ALL * all? && waits_outside < nanoseconds / 2.0)
    };
    waits_inside > nanoseconds / 2.0 || is_all() == Some(true)
}
