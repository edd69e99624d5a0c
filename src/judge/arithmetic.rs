//! A rise in counts that only Valgrind's arithmetic makes, as in a loop that never meets its tolerance there.

use super::conclusions::{Conclusion, Conclusions, Gauge};
use crate::diagnostic::Diagnostic;
use crate::model::units::change;
use crate::model::{Gap, GapKind, Metric, Status};

/// A failing rise in instructions, if the simulated run may have taken another path than the native one.
pub fn doubted_rise<'a>(counted: &Conclusions<'a>) -> Option<(f64, &'a Gap)> {
    let figure = counted.figure(Metric::INSTRUCTIONS)?;
    (figure.result.status == Some(Status::Regressed)).then_some(())?;
    let gap = figure.draws.head.first()?.gap(GapKind::Arithmetic)?;
    // A loop that misses its tolerance compares more often. Any other rise is real.
    let before = figure.draws.base.first()?.gap(GapKind::Arithmetic).and_then(|it| it.times);
    figure.result.change.zip(gap.times.is_none_or(|it| Some(it) > before).then_some(gap))
}

/// Takes the counts' verdicts back if time shows that the rise is not real. Time then judges alone.
pub fn overrule(counted: &mut Conclusions<'_>, timed: &Conclusions<'_>) {
    let time = timed.figure(Metric::TIME).map(|it| &it.result);
    let Some(((rise, gap), time)) = doubted_rise(counted).zip(time) else { return };
    if time.interval.is_none_or(|it| it.high >= rise / 2.0) {
        return;
    }
    let message = format!(
        "{}, so it takes another path there: {} in instructions is {} in time",
        gap.problem.message,
        change(rise),
        change(time.change.unwrap_or(0.0))
    );
    let problem = Diagnostic { message, ..gap.problem.clone() };
    for (gauge, conclusion) in &mut counted.by_gauge {
        if matches!(gauge, Gauge::Metric(_)) {
            *conclusion = Conclusion::Unmeasurable(problem.clone());
        }
    }
    counted.figures.clear();
}
