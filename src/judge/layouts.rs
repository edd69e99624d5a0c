//! Where the code only moved, a rise in time or estimated cycles stands unless other layouts clear it.

use super::conclusions::{Conclusion, Figure, Gauge};
use super::subject::{Need, Subject, Work};
use super::weighing::{self, Weighing};
use crate::model::units::{change, counted};
use crate::model::{
    Caveat, CaveatKind, Evidence, ExecutedCode, Finding, Metric, OTHER_LAYOUTS, Request, Sides,
    Status, Task,
};

/// So many layouts must clear it.
const AGREEING: usize = 2;
const MOVED_BY_LAYOUT: [Metric; 2] = [Metric::CYCLES, Metric::TIME];

/// The metrics that failed, if a layout can move them all, and the extra time is spent in the program.
fn suspects(weighing: &Weighing<'_>) -> Option<Vec<Metric>> {
    let delta = |metric| Some(weighing.conclusions.figure(metric)?.result.delta());
    let is_inside = |metric| match delta(Metric::TIME).zip(delta(Metric::USER_TIME)) {
        Some((elapsed, inside)) if metric == Metric::TIME => inside > elapsed / 2.0,
        _ => true,
    };
    let suspect = |gauge: &Gauge| match *gauge {
        Gauge::Metric(metric) if MOVED_BY_LAYOUT.contains(&metric) && is_inside(metric) => {
            Some(metric)
        }
        _ => None,
    };
    let all: Vec<Metric> =
        weighing.conclusions.with(Status::Regressed).map(suspect).collect::<Option<_>>()?;
    (weighing.is_finished && weighing.fault.is_none() && !all.is_empty()).then_some(all)
}

fn machine_code(subject: Subject<'_>) -> Result<Option<Sides<ExecutedCode>>, Need> {
    let missing = subject.missing(Task::ReadMachineCode, [0]);
    if !missing.is_empty() {
        return Err(Need { pair: subject.pair, work: Work::Run(missing) });
    }
    let code = |side| match subject.log.finding(Request {
        task: Task::ReadMachineCode,
        number: 0,
        side,
    })? {
        Finding::MachineCode(code) => *code,
        _ => None,
    };
    Ok(Sides::from_fn(code).both())
}

fn has_only_moved(Sides { base, head }: &Sides<ExecutedCode>) -> bool {
    // The loader's work and the C library's depend a little on addresses.
    let is_level = (head.elsewhere - base.elsewhere).abs() <= 0.001 * (base.own + base.elsewhere);
    base.content == head.content && is_level && base.places != head.places
}

/// `built` is what the pair of `subject` shows of the benchmark at `index`. It is amended with what
/// the relinked pairs show, or with what is needed of them.
pub fn weigh<'a>(
    subject: Subject<'a>,
    evidence: &'a Evidence,
    index: usize,
    built: &mut Weighing<'a>,
) {
    if let Err(need) = try_others(subject, evidence, index, built) {
        (built.need, built.is_finished) = (Some(need), false);
    }
}

fn try_others<'a>(
    subject: Subject<'a>,
    evidence: &'a Evidence,
    index: usize,
    built: &mut Weighing<'a>,
) -> Result<(), Need> {
    // The draws that the machine code is read from may not have taken it.
    let has_rare_path = subject.log.reach().is_some_and(|it| it.has_rare_path());
    let Some(suspects) = suspects(built).filter(|_| !has_rare_path) else { return Ok(()) };
    let Some(code) = machine_code(subject)?.filter(has_only_moved) else { return Ok(()) };
    let (plan, mut cleared, mut tried) = (subject.plan, Vec::new(), 0);
    let relinked = |number| plan.rebuilt(subject.pair, plan.pairs[subject.pair].loan, Some(number));
    let pairs = Vec::from_iter(OTHER_LAYOUTS.into_iter().filter_map(relinked));
    while cleared.len() < AGREEING && cleared.len() + pairs.len() - tried >= AGREEING {
        let pair = pairs[tried];
        if evidence.pairs.get(&pair).is_some_and(|it| it.failure.is_some()) {
            break;
        }
        let other = Subject::of(subject.plan, evidence, pair, index)
            .ok_or(Need { pair, work: Work::Build })?;
        let mut weighing = weighing::weigh(other);
        weighing.need.take().map_or(Ok(()), Err)?;
        let is_relinked = |own: Sides<ExecutedCode>| {
            own.base.places != code.base.places && own.head.places != code.head.places
        };
        let is_whole =
            weighing.is_finished && weighing.fault.is_none() && weighing.absence.is_none();
        if !is_whole || !machine_code(other)?.is_some_and(is_relinked) {
            break;
        }
        let is_clear =
            |&metric: &Metric| weighing.conclusions.status(metric) > Some(Status::Inconclusive);
        if suspects.iter().all(is_clear) && !weighing.conclusions.has(Status::Regressed) {
            cleared.push(weighing.conclusions);
        }
        tried += 1;
    }
    let caveat = |ending: String| {
        Caveat::new(CaveatKind::MovedCode, format!("the code that it runs has only moved{ending}"))
    };
    built.has_only_moved = cleared.len() >= AGREEING;
    let conclusions = &mut built.conclusions;
    let told = if let Some(other) = cleared.get(AGREEING - 1) {
        let mut rises = Vec::new();
        for figure in conclusions.figures.iter_mut().filter(|it| suspects.contains(&it.metric)) {
            let Some(relinked) = other.figure(figure.metric) else { continue };
            rises.push(format!(
                "{} in {}",
                change(figure.result.change.unwrap_or(0.0)),
                figure.metric.label
            ));
            // Its draws are those of a build that is gone.
            *figure = Figure { draws: Sides::default(), ..relinked.clone() };
            let status = relinked.result.status.unwrap_or(Status::Regressed);
            conclusions.by_gauge.retain(|(gauge, _)| *gauge != Gauge::Metric(figure.metric));
            conclusions.by_gauge.push((Gauge::Metric(figure.metric), Conclusion::Judged(status)));
        }
        let (rises, layouts) = (rises.join(" and "), counted(AGREEING, "other layout"));
        caveat(format!(
            "; the {rises} as built is gone in {layouts}, and the figures are from one of those"
        ))
    } else if tried > cleared.len() {
        caveat(
            ", but other layouts of it do not clear the rise, so look for a change in its data"
                .into(),
        )
    } else {
        caveat(", which can change its speed by chance; it could not be linked in another layout to find out".into())
            .remedy("have the build find its compiler on `PATH`, and link with lld or mold")
    };
    conclusions.caveats.push(told);
    Ok(())
}
