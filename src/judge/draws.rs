//! Which draws of a counter stand: the cache's or fresh ones, the screen's or the instrument's own.

use super::subject::Subject;
use super::{count_intervals, deadline, moved_work};
use crate::model::{
    Draw, Finding, InstrumentFacts, Measurement, Method, Metric, Region, Request, SCREENING_DRAWS,
    Sampler, Side, Sides, Task,
};
use crate::stats;

/// Counts under one seed that are closer than this are the same.
const TOLERANCE: f64 = 0.0005;
/// Under this much CPU time, Valgrind's start is most of a run, and the screen saves nothing.
const WORTH_SCREENING_NS: f64 = 20e6;

pub struct Draws<'a> {
    pub instrument: &'a InstrumentFacts,
    /// Equally many on each side that takes part.
    pub taken: Sides<Vec<&'a Draw>>,
    pub totals: Sides<Vec<Measurement>>,
    /// What is lacking before even the screening draws can be looked at.
    pub needs: Vec<Request>,
    /// Head's own code did just what base's did, so chance cannot be hiding a difference.
    pub is_same_work: bool,
    pub is_long: bool,
    /// The draws that it takes to be looked at.
    fewest: usize,
}

impl<'a> Draws<'a> {
    pub fn of(subject: Subject<'a>, instrument: &'a InstrumentFacts) -> Self {
        let long = subject.is_long;
        let task =
            |number| Task::Count { instrument: instrument.name, detailed: number == 0, long };
        let (mut taken, _) = subject.series(task(0), Finding::draw);
        let is_same_work = is_same_work(subject, instrument, &taken);
        let is_in_doubt = !taken.base.is_empty() && !is_same_work;
        let first = 0..if is_in_doubt { SCREENING_DRAWS } else { subject.first_draws() };
        let mut needs: Vec<Request> =
            first.clone().flat_map(|number| subject.missing(task(number), [number])).collect();
        if taken.base.len() >= SCREENING_DRAWS && !is_same_work {
            match recounted(subject, instrument, &taken) {
                Ok(fresh) => fresh
                    .into_iter()
                    .enumerate()
                    .for_each(|(number, draw)| taken.base[number] = draw),
                Err(request) => needs.push(request),
            }
        }
        needs.extend(
            subject.sides().iter().flat_map(|&side| deadline::needs(subject, side, &taken[side])),
        );
        let mut totals: Sides<Vec<Measurement>> =
            taken.map(|draws| draws.iter().map(|draw| draw.totals.clone()).collect());
        if let Some(factor) = moved_work::factor_for_base(subject) {
            totals.base = totals.base.into_iter().map(|it| it.times(factor)).collect();
        }
        Self { instrument, taken, totals, needs, is_same_work, is_long: long, fewest: first.end }
    }

    /// For more of them.
    pub fn task(&self, detailed: bool) -> Task {
        Task::Count { instrument: self.instrument.name, detailed, long: self.is_long }
    }

    /// The screen's, for as long as it sees what `counter` would.
    pub fn of_screen_or(subject: Subject<'a>, counter: &'a InstrumentFacts) -> Self {
        let screen =
            subject.plan.instruments.iter().find(|it| it.method == Method::Screen(counter.name));
        if let Some(screen) = screen
            && is_worth_screening(subject)
        {
            let screened = Self::of(subject, screen);
            if !screened.is_ready() || screened.holds(subject, counter) {
                return screened;
            }
        }
        Self::of(subject, counter)
    }

    /// There is enough to look at. A failed draw leaves that so for good.
    pub fn is_ready(&self) -> bool {
        self.needs.is_empty() && self.taken.head.len() >= self.fewest
    }

    /// The metric that every draw has, however little detail it was taken with.
    pub fn witness(&self) -> Metric {
        self.instrument.gates[0]
    }

    /// Whether any one draw shows what all of them do.
    pub fn are_steady(&self, most: usize, limit: f64) -> bool {
        count_intervals::is_steady_beside_rise(self.first_totals(most), self.witness(), limit)
    }

    fn first_totals(&self, most: usize) -> Sides<&[Measurement]> {
        self.totals.map(|totals| &totals[..most.min(totals.len())])
    }

    /// Whether a screen saw every draw whole, and `counter` agrees on those that it repeated.
    fn holds(&self, subject: Subject<'_>, counter: &InstrumentFacts) -> bool {
        let spread = count_intervals::spread(self.totals.map(Vec::as_slice), self.witness());
        let agrees = |request: Request, own: &Draw| {
            let total = |draw: &Draw| draw.totals.get(self.witness()).unwrap_or(0.0);
            let screened = self.taken[request.side].get(request.number);
            screened.is_none_or(|it| {
                own.gaps.is_empty()
                    && stats::change(total(own), total(it)).abs() <= 0.001 + 3.0 * spread
            })
        };
        let mut repeats = subject.log.observations().iter().filter(|it| matches!(it.request.task, Task::Repeat { instrument, .. } if instrument == counter.name));
        let is_whole = |side: Side| {
            self.taken[side].iter().all(|draw| draw.gaps.is_empty())
                && !deadline::may_be_loop(subject, side, &self.taken[side])
        };
        Side::BOTH.into_iter().all(is_whole)
            && repeats
                .all(|it| subject.log.draw(it.request).is_none_or(|own| agrees(it.request, own)))
    }
}

/// In each screening draw, most instructions are the project's own and their count is exactly the
/// same. What the C library adds depends on addresses, and must be within every limit.
fn is_same_work(
    subject: Subject<'_>,
    instrument: &InstrumentFacts,
    taken: &Sides<Vec<&Draw>>,
) -> bool {
    // A figure that only one draw has must leave room.
    let room = |metric| {
        if taken.head.get(1).is_some_and(|it| it.totals.get(metric).is_some()) { 1.0 } else { 0.5 }
    };
    let is_same = |(base, head): (&&Draw, &&Draw)| {
        let total = |draw: &Draw| {
            draw.totals.get(Metric::INSTRUCTIONS).map(|it| it * draw.iterations as f64)
        };
        let is_mostly_own =
            total(base).is_some_and(|total| base.own_instructions as f64 >= total / 2.0);
        let is_within = |&metric: &Metric| {
            let values = base.totals.get(metric).zip(head.totals.get(metric));
            let limit = subject.limit(metric);
            values.zip(limit).is_none_or(|((base, head), limit)| {
                stats::change(base, head).abs() <= limit * room(metric)
            })
        };
        is_mostly_own
            && base.own_instructions == head.own_instructions
            && head.clock.reads < 2
            && head.clock.timers == 0
            && instrument.gates.iter().all(is_within)
    };
    !taken.base.is_empty() && taken.base.iter().zip(&taken.head).take(SCREENING_DRAWS).all(is_same)
}

fn is_worth_screening(subject: Subject<'_>) -> bool {
    let benchmark = subject.benchmark();
    benchmark.simulation.screen
        && subject.is_paired
        && benchmark.region == Region::Whole
        && benchmark.budgets.is_empty()
        && benchmark.sampler == Sampler::Perf
        && subject.log.native(Metric::USER_TIME) >= WORTH_SCREENING_NS
        && subject
            .log
            .both_show(|it| !it.has_more_programs && !it.has_children && !it.makes_requests)
}

/// Fresh screening draws for base, if the cached ones no longer hold.
///
/// No key can see the date, or whatever else a program learns without opening a file. So where head
/// differs from a cached count, base takes that draw again, unless its next draw bears the cache out.
fn recounted<'a>(
    subject: Subject<'a>,
    instrument: &InstrumentFacts,
    taken: &Sides<Vec<&Draw>>,
) -> Result<Vec<&'a Draw>, Request> {
    let fresh = |number| {
        let task = Task::Recount {
            instrument: instrument.name,
            detailed: number == 0,
            long: subject.is_long,
        };
        let request = Request { task, number, side: Side::Base };
        subject.log.draw(request).ok_or(request)
    };
    let differ = |draws: [&Draw; 2]| match draws.map(|draw| draw.totals.get(instrument.gates[0])) {
        [Some(one), Some(other)] => stats::change(one, other).abs() > TOLERANCE,
        [one, other] => one != other,
    };
    // The last is the cheapest.
    let Some(number) = taken.base[..SCREENING_DRAWS].iter().rposition(|draw| draw.is_cached) else {
        return Ok(Vec::new());
    };
    let next = taken.base.get(SCREENING_DRAWS);
    if differ([taken.base[number], taken.head[number]])
        && next.is_none_or(|next| differ([taken.base[number], next]))
        && differ([taken.base[number], fresh(number)?])
    {
        (0..=number).map(fresh).collect()
    } else {
        Ok(Vec::new())
    }
}
