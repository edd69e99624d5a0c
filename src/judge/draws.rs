//! Which draws of a counter stand: the cache's or fresh ones, the screen's or the instrument's own.

use super::subject::Subject;
use crate::compare::{counts, traps};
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
}

impl<'a> Draws<'a> {
    pub fn of(subject: Subject<'a>, instrument: &'a InstrumentFacts) -> Self {
        let task = |number| Task::Count { instrument: instrument.name, detailed: number == 0 };
        let (mut taken, _) = subject.series(task(0), Finding::draw);
        let first = 0..if subject.is_paired { SCREENING_DRAWS } else { 1 };
        let mut needs: Vec<Request> =
            first.flat_map(|number| subject.missing(task(number), [number])).collect();
        if taken.base.len() >= SCREENING_DRAWS {
            match recounted(subject, instrument, &taken) {
                Ok(fresh) => fresh
                    .into_iter()
                    .enumerate()
                    .for_each(|(number, draw)| taken.base[number] = draw),
                Err(request) => needs.push(request),
            }
        }
        let totals = taken.map(|draws| draws.iter().map(|draw| draw.totals.clone()).collect());
        Self { instrument, taken, totals, needs }
    }

    /// The screen's, for as long as it sees what `counter` would.
    pub fn of_screen_or(subject: Subject<'a>, counter: &'a InstrumentFacts) -> Self {
        let screen =
            subject.plan.instruments.iter().find(|it| it.method == Method::Screen(counter.name));
        let screened =
            screen.filter(|_| is_worth_screening(subject)).map(|screen| Self::of(subject, screen));
        screened
            .filter(|draws| !draws.is_ready() || draws.holds(subject, counter))
            .unwrap_or_else(|| Self::of(subject, counter))
    }

    /// There is enough to look at. A failed draw leaves that so for good.
    pub fn is_ready(&self) -> bool {
        self.needs.is_empty()
            && self.taken.head.len() >= if self.taken.base.is_empty() { 1 } else { SCREENING_DRAWS }
    }

    /// The metric that every draw has, however little detail it was taken with.
    pub fn witness(&self) -> Metric {
        self.instrument.gates[0]
    }

    /// How far the draws of one side lie apart.
    pub fn spread(&self, most: usize) -> f64 {
        counts::spread(self.totals.map(|totals| &totals[..most.min(totals.len())]), self.witness())
    }

    /// Whether a screen saw every draw whole, and `counter` agrees on those that it repeated.
    fn holds(&self, subject: Subject<'_>, counter: &InstrumentFacts) -> bool {
        let spread = self.spread(usize::MAX);
        let agrees = |request: Request, own: &Draw| {
            let total = |draw: &Draw| draw.totals.get(self.witness()).unwrap_or(0.0);
            let screened = self.taken[request.side].get(request.number);
            screened.is_none_or(|it| {
                own.gaps.is_empty()
                    && stats::change(total(own), total(it)).abs() <= 0.001 + 3.0 * spread
            })
        };
        let mut repeats = subject.log.observations().iter().filter(|it| matches!(it.request.task, Task::Repeat { instrument, .. } if instrument == counter.name));
        let native = subject.log.native(Metric::USER_TIME);
        let is_whole = |draw: &&Draw| draw.gaps.is_empty();
        Side::BOTH.iter().all(|&side| self.taken[side].iter().all(is_whole))
            && !traps::may_be_bounded_by_clock(self.taken.head[0], native, spread)
            && repeats
                .all(|it| subject.log.draw(it.request).is_none_or(|own| agrees(it.request, own)))
    }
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
/// differs from a cached count, base takes that draw again.
fn recounted<'a>(
    subject: Subject<'a>,
    instrument: &InstrumentFacts,
    taken: &Sides<Vec<&Draw>>,
) -> Result<Vec<&'a Draw>, Request> {
    let fresh = |number| {
        let task = Task::Recount { instrument: instrument.name, detailed: number == 0 };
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
    if differ([taken.base[number], taken.head[number]])
        && differ([taken.base[number], fresh(number)?])
    {
        (0..=number).map(fresh).collect()
    } else {
        Ok(Vec::new())
    }
}
