//! Clears a harness's routine on time from rounds of short batches, which resident processes take.
//!
//! Each round has new processes, and gives one value a side. Only long batches fail a routine.

use super::paired_runs::{Goal, Test};
use super::subject::Subject;
use crate::model::{Finding, InstrumentFacts, Metric, MetricResult, Request, Round, Side, Task};
use crate::stats::{self, Interval};

const MOST_ROUNDS: usize = 20;
/// The rounds in which head may show, by one medium batch, that it has no rare cost.
const TRIES: usize = 2;
/// So many rounds clear a routine if each is within half of the limit, either way. This assumes noise
/// with one peak, which cannot move a change over the limit into that band more than a third of the time.
const LEVEL_ROUNDS: usize = 3;

pub enum Screening {
    Needs(Vec<Request>),
    Settled(Box<MetricResult>),
    /// It is a suspect, or cannot be timed this way.
    Open,
}

pub fn screen(subject: Subject<'_>, timer: &InstrumentFacts, goal: Goal) -> Screening {
    // Only a fresh process tells a routine's own figures.
    let has_figures = subject.log.routine(Side::Head).has_figures
        || subject.benchmark().limits.figures().next().is_some();
    let can_settle = subject.is_paired && !has_figures && !matches!(goal, Goal::Doubt(_));
    let (Some(size), true) = (subject.log.round_size(), can_settle) else {
        return Screening::Open;
    };
    let task = |with_medium_batch| Task::TimeInRound { instrument: timer.name, with_medium_batch };
    let (rounds, _) = subject.series(task(false), Finding::round);
    let (count, test) = (rounds.head.len(), Test::of(subject, Metric::TIME, goal));
    let short =
        rounds.map(|rounds| Vec::from_iter(rounds.iter().map(|it| stats::median(&it.short))));
    let allowed = test.allowed(stats::median(&short.base));

    // A harness may repeat the set-up for each batch, so that a short one never fills a buffer or a heap.
    let keeps_pace = |number: usize| {
        let usual = short.base[number].min(short.head[number]);
        rounds.head[number].medium.is_some_and(|medium| stats::change(usual, medium) <= allowed)
    };
    let is_in_doubt =
        goal == Goal::Gate && size.medium.is_some() && !(0..count.min(TRIES)).any(keeps_pace);
    let next = || {
        let needs = subject.missing(task(false), [count]).into_iter().map(|request| {
            let is_heads = request.side == Side::Head;
            Request { task: task(is_in_doubt && (is_heads || count >= TRIES)), ..request }
        });
        // After a failure nothing is missing. The sides may just not bear each other's company.
        match Vec::from_iter(needs) {
            needs if needs.is_empty() || count >= MOST_ROUNDS => Screening::Open,
            needs => Screening::Needs(needs),
        }
    };
    // Base may slow down too, as it does when a collector runs. Then the medium batches are compared.
    let medium =
        |rounds: &Vec<&Round>| rounds.iter().skip(TRIES).map_while(|it| it.medium).collect();
    let values = if is_in_doubt { rounds.map(medium) } else { short.clone() };
    let changes = stats::changes(&values.base, &values.head);
    let is_level =
        changes.len() == LEVEL_ROUNDS && changes.iter().all(|it| it.abs() < allowed / 2.0);
    let result = if is_level {
        test.by(&values, Some(Interval::spanning(changes)))
    } else {
        test.assess(&values)
    };
    let Some(result) = result else { return next() };

    // A median does not see a cost that few batches have.
    let totals = rounds.map(|rounds| rounds.iter().flat_map(|it| &it.short).sum::<f64>());
    let has_rare_cost = !is_in_doubt && stats::change(totals.base, totals.head) > allowed;
    let is_suspect = values.head.len() >= LEVEL_ROUNDS && result.change > Some(allowed);
    match goal {
        Goal::Gate if is_suspect => Screening::Open,
        Goal::Gate if has_rare_cost => next(),
        // A fall lets a count pass, so long batches must bear it out.
        Goal::LookForFall
            if values.head.len() >= LEVEL_ROUNDS && result.change < Some(-allowed) =>
        {
            Screening::Open
        }
        _ if test.is_open(&result) => next(),
        _ => Screening::Settled(Box::new(MetricResult {
            instrument: "a timer around the routine, in resident processes".into(),
            iterations: if is_in_doubt { size.medium } else { Some(size.short) },
            seeds: (count - result.runs..count)
                .map(|round| subject.plan.seed_of_pair(round))
                .collect(),
            ..result
        })),
    }
}
