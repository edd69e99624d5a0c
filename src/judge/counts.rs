//! Judges one counter's metrics, and says which draws are still needed.

use super::conclusions::{Conclusion, Conclusions, Figure, Gauge};
use super::count_intervals::{self as counts, Assessment};
use super::draws::Draws;
use super::subject::Subject;
use super::{deadline, gaps, lengths, moved_work};
use crate::diagnostic::Diagnostic;
use crate::model::{
    Draw, Floor, InstrumentFacts, Metric, MetricResult, Phase, Region, Request, Role,
    SCREENING_DRAWS, Side, Sides, Status, Task, series,
};
use crate::stats;

type Assessments = Vec<(Metric, Assessment)>;

/// `has_moved` says that something else has, so that a screen's draw is worth repeating.
pub fn weigh<'a>(
    subject: Subject<'a>,
    counter: &'a InstrumentFacts,
    has_moved: bool,
) -> Conclusions<'a> {
    let surveys = surveys(subject, counter);
    if !surveys.is_empty() {
        return Conclusions::needing(surveys);
    }
    let length = lengths::is_long(subject, counter);
    let subject = Subject { is_long: length == Ok(true), ..subject };
    let draws = Draws::of_screen_or(subject, counter);
    if let Err(needs) = length {
        return Conclusions::needing([draws.needs, needs].concat());
    } else if !draws.is_ready() {
        let ahead = draws_ahead(subject, &draws, counter);
        return Conclusions::needing([draws.needs, ahead].concat());
    }
    let loops = Sides::from_fn(|side| deadline::is_loop(subject, side, &draws.taken[side]));
    if let Some(all) = Conclusion::unseen_on(loops, subject.is_paired, deadline::problem())
        && subject.planned.role != Role::Alone
    {
        return Conclusions { for_all: Some(all), ..Conclusions::default() };
    }
    let gap = gaps::conclusion(subject, &draws);
    let assessments = if gap.is_none() { assess(subject, &draws) } else { Vec::new() };
    let mut needs = more_draws(subject, &draws, &assessments);
    let repeats =
        repeats(subject, &draws, counter, &assessments, needs.is_empty().then_some(has_moved));
    needs.extend(repeats.iter().flat_map(|&(task, number)| subject.missing(task, [number])));

    let conclude = |&metric: &Metric| {
        subject.limit(metric)?;
        let status = assessments.iter().find(|(own, _)| *own == metric).map(|(_, it)| it.status);
        let conclusion = match (&gap, status) {
            // A new benchmark that can never be judged is best mended before it lands.
            (Some(gap), _) if subject.planned.role != Role::Alone => gap.clone(),
            _ if !subject.is_paired => return None,
            (_, None) if draws.totals.base[0].get(metric).is_some() => {
                Conclusion::Unseen(Side::Head, uncounted(metric))
            }
            (_, None) => Conclusion::Unmeasurable(uncounted(metric)),
            // A proved regression stands, whatever is still to come.
            (_, Some(status)) if status == Status::Regressed || needs.is_empty() => {
                Conclusion::Judged(status)
            }
            (_, Some(_)) => return None,
        };
        Some((Gauge::Metric(metric), conclusion))
    };
    let mut conclusions = Conclusions {
        by_gauge: counter.gates.iter().filter_map(conclude).collect(),
        ..Conclusions::default()
    };
    let repeated = repeats.iter().rev().find_map(|&(task, number)| {
        Sides::from_fn(|side| subject.log.draw(Request { task, number, side })).both()
    });
    let figure = |&metric: &Metric| {
        let assessment = assessments.iter().find(|(own, _)| *own == metric).map(|(_, it)| it);
        let mut figure = figure(subject, &draws, metric, assessment);
        figure = repeated
            .and_then(|own| in_detail(subject, counter, metric, own, figure.as_ref()))
            .or(figure);
        let mut figure = figure?;
        if let Some(assessment) = assessment {
            (figure.result.interval, figure.result.limit) =
                (assessment.interval, subject.limit(metric));
        }
        if let Some(status) = conclusions.status(metric) {
            figure.result.status = Some(status);
            figure.result.note_floor(floor(subject, &draws, metric));
        }
        Some(figure)
    };
    conclusions.figures = counter.gates.iter().chain(counter.details).filter_map(figure).collect();
    let caveats = gaps::caveat(&draws)
        .into_iter()
        .chain(moved_work::caveat(subject))
        .chain(draws.taken.head[0].caveats.iter().cloned())
        .collect();
    conclusions.and(Conclusions { needs, caveats, ..Conclusions::default() })
}

/// A `function` is counted from the ways into it that each side has.
pub fn surveys(subject: Subject<'_>, counter: &InstrumentFacts) -> Vec<Request> {
    let function = subject.benchmark().region.function().filter(|_| counter.is_routine);
    subject.missing(Task::Survey(counter.name), function.map(|_| 0))
}

fn uncounted(metric: Metric) -> Diagnostic {
    Diagnostic::new(format!("its {} were not counted", metric.label)).help("remove that limit")
}

/// The smallest rise of one iteration that can fail.
fn floor(subject: Subject<'_>, draws: &Draws<'_>, metric: Metric) -> f64 {
    match (metric.floor, draws.taken.base.first()) {
        (Floor::Absolute(floor), _) => floor as f64,
        (Floor::InRegion(floor), Some(first)) if subject.benchmark().region != Region::Whole => {
            floor as f64 / first.iterations as f64
        }
        (Floor::InRegion(_) | Floor::Configured | Floor::None, _) => 0.0,
    }
}

/// How each metric stands that has a limit, and that both sides have.
fn assess(subject: Subject<'_>, draws: &Draws<'_>) -> Assessments {
    let mut has_failed = false;
    let assess = |&metric: &Metric| {
        let first = draws.taken.base.first()?;
        let (base, _) = first.totals.get(metric).zip(draws.totals.head[0].get(metric))?;
        let limit = subject.limit(metric)?.max(floor(subject, draws, metric) / base);
        let totals = draws.totals.map(Vec::as_slice);
        let assessment = match draws.is_same_work {
            true => counts::level(totals, metric),
            false => counts::assess(totals, metric, limit, subject.risk),
        };
        has_failed |= metric == draws.witness() && assessment.status == Status::Regressed;
        let is_single = series(totals.head, metric).len() == 1;
        Some(match has_failed && is_single && assessment.wanted.is_some() {
            true => (metric, counts::at_face_value(totals, metric, limit)),
            false => (metric, assessment),
        })
    };
    draws.instrument.gates.iter().filter_map(assess).collect()
}

fn more_draws(subject: Subject<'_>, draws: &Draws<'_>, assessments: &Assessments) -> Vec<Request> {
    let Some(wanted) = assessments.iter().filter_map(|(_, it)| it.wanted).min() else {
        return Vec::new();
    };
    // Once a metric fails, only those that a report would blame first are worth a few more draws.
    let failed_at = assessments.iter().position(|(_, it)| it.status == Status::Regressed);
    let is_worth_more = |(_, earlier): &(Metric, Assessment)| {
        earlier.wanted.is_some_and(|draws| draws <= counts::always_affordable(subject.risk))
    };
    let is_decided = failed_at.is_some_and(|index| !assessments[..index].iter().any(is_worth_more));
    // By the draws of the last look, so that a round which is under way is never given up.
    let looked_at = assessments
        .iter()
        .filter(|(_, it)| it.wanted == Some(wanted))
        .map(|(_, it)| it.draws.end)
        .max();
    let looked_at = looked_at.unwrap_or(0).max(SCREENING_DRAWS);
    let task = |detailed| draws.task(detailed);
    let took = |side| {
        subject.log.series(task(false), side).into_iter().take(looked_at).map(|(_, took)| took)
    };
    let spent: std::time::Duration = Side::BOTH.into_iter().flat_map(took).sum();
    let is_affordable = wanted <= counts::always_affordable(subject.risk)
        || spent.mul_f64(wanted as f64 / looked_at as f64)
            <= subject.benchmark().effort.count_budget;
    if is_decided || !is_affordable {
        return Vec::new();
    }
    // Simulating the caches takes most of a draw's time, and is wasted on what fails without it.
    let detailed = !(wanted == counts::steady_draws(subject.risk)
        && is_sure_to_fail(subject, draws))
        && assessments.iter().any(|(metric, it)| *metric != draws.witness() && it.wanted.is_some());
    subject.missing(task(detailed), draws.taken.head.len()..wanted)
}

/// A rise far over the limit can only end in confirming draws, so those need no round of their own.
/// Under a screen they wait, to fill the cores that its repeat leaves idle.
fn draws_ahead(subject: Subject<'_>, draws: &Draws<'_>, counter: &InstrumentFacts) -> Vec<Request> {
    const FAR: f64 = 3.0;
    let witness = draws.witness();
    let limit = subject.limit(witness).unwrap_or(f64::INFINITY);
    let Sides { base, head } = draws.totals.map(|totals| series(totals, witness));
    let is_far_over = |(&base, &head): (&f64, &f64)| {
        stats::change(base, head) > FAR * limit.max(floor(subject, draws, witness) / base)
    };
    let is_due = draws.needs.iter().any(|it| it.task.phase() == Phase::Count)
        && draws.instrument.name == counter.name
        && !base.is_empty()
        && base.iter().zip(&head).all(is_far_over);
    let ahead = SCREENING_DRAWS..counts::steady_draws(subject.risk);
    if is_due { subject.missing(draws.task(false), ahead) } else { Vec::new() }
}

/// The screening draws hold still, and each is over the limit.
fn is_sure_to_fail(subject: Subject<'_>, draws: &Draws<'_>) -> bool {
    let witness = draws.witness();
    let limit = subject.limit(witness).unwrap_or(f64::INFINITY);
    let is_over = |number: usize| {
        let totals = draws.totals.map(|totals| totals.get(number)?.get(witness)).both();
        totals.is_some_and(|it| stats::change(it.base, it.head) > limit)
    };
    !draws.is_same_work
        && draws.are_steady(SCREENING_DRAWS, limit)
        && (0..SCREENING_DRAWS).all(is_over)
}

/// The draws of a screen that `counter` takes again, to test the screen and to explain what moved.
/// `has_moved` is `None` while more draws are to come.
fn repeats(
    subject: Subject<'_>,
    draws: &Draws<'_>,
    counter: &InstrumentFacts,
    assessments: &Assessments,
    has_moved: Option<bool>,
) -> Vec<(Task, usize)> {
    if draws.instrument.name == counter.name {
        return Vec::new();
    }
    let (benchmark, witness) = (subject.benchmark(), draws.witness());
    let limit = subject.limit(witness).unwrap_or(f64::INFINITY);
    // A screening draw where any will do, since base's is in the cache.
    let any = |detailed: bool| {
        (Task::Repeat { instrument: counter.name, detailed }, usize::from(!detailed))
    };
    // Beside the draws that confirm it, this one fills a core that would be idle.
    let is_sure = is_sure_to_fail(subject, draws);
    let moved = assessments
        .iter()
        .filter(|(_, it)| matches!(it.status, Status::Regressed | Status::Improved));
    let leading = moved.min_by_key(|(_, it)| it.status);
    let last = has_moved.filter(|has_moved| *has_moved || leading.is_some()).map(|_| {
        let (task, number) =
            any(benchmark.simulation.cache && leading.is_none_or(|(metric, _)| *metric != witness));
        let noisy = if draws.are_steady(usize::MAX, limit) { None } else { leading };
        let telling = noisy.and_then(|(metric, it)| {
            Some(
                it.draws.start
                    + telling_draw(draws.taken.map(|all| &all[it.draws.clone()]), *metric)?,
            )
        });
        (task, telling.unwrap_or(number))
    });
    let mut repeats: Vec<_> = is_sure.then(|| any(false)).into_iter().chain(last).collect();
    repeats.dedup();
    repeats
}

/// The draw whose change is nearest to that of all together.
pub fn telling_draw(draws: Sides<&[&Draw]>, metric: Metric) -> Option<usize> {
    let values = draws
        .map(|draws| draws.iter().filter_map(|draw| draw.totals.get(metric)).collect::<Vec<f64>>());
    let whole = stats::change(values.base.iter().sum(), values.head.iter().sum());
    let distances = values
        .base
        .iter()
        .zip(&values.head)
        .map(|(&base, &head)| (stats::change(base, head) - whole).abs());
    distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map(|(number, _)| number)
}

fn figure<'a>(
    subject: Subject<'_>,
    draws: &Draws<'a>,
    metric: Metric,
    assessment: Option<&Assessment>,
) -> Option<Figure<'a>> {
    let numbers = assessment.map_or(0..1, |it| it.draws.clone());
    let summary = counts::summarise(
        draws.totals.map(Vec::as_slice),
        metric,
        numbers.clone(),
        draws.taken.head[0].counted_by.as_deref().unwrap_or(draws.instrument.label),
    )?;
    let is_driven = subject.benchmark().region.harness().is_some();
    let result = MetricResult {
        seeds: numbers.clone().map(|number| subject.plan.seed_of_draw(number)).collect(),
        iterations: is_driven.then_some(draws.taken.head[0].iterations),
        ..summary
    };
    let shown = draws.taken.map(|taken| taken.get(numbers.clone()).unwrap_or_default().to_vec());
    Some(Figure {
        metric,
        result,
        instrument: draws.instrument.name,
        draws: shown,
        is_long: draws.is_long,
    })
}

/// The repeated draw's figures, unless the screen's counts vary too much for one run to tell.
fn in_detail<'a>(
    subject: Subject<'_>,
    counter: &InstrumentFacts,
    metric: Metric,
    own: Sides<&'a Draw>,
    screened: Option<&Figure<'_>>,
) -> Option<Figure<'a>> {
    let mut result = counts::summarise(
        own.map(|draw| std::slice::from_ref(&draw.totals)),
        metric,
        0..1,
        counter.label,
    )?;
    if let Some(Figure { result: screened, .. }) = screened {
        let limit = subject.limit(metric).unwrap_or(f64::INFINITY);
        counts::is_steady(screened.spread.unwrap_or(0.0), limit).then_some(())?;
        result = MetricResult {
            runs: screened.runs,
            seeds: screened.seeds.clone(),
            spread: screened.spread,
            confirmed_by: Some(screened.instrument.clone()),
            ..result
        };
    }
    Some(Figure {
        metric,
        result,
        instrument: counter.name,
        draws: own.map(|draw| vec![*draw]),
        is_long: false,
    })
}
