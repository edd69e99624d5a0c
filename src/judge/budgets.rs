//! Judges a benchmark's budgets by samples, or by counts where those must stand in.

use std::time::Duration;

use super::draws::Draws;
use super::footing::has_stand_in;
use super::sight::{self, Sight};
use super::subject::{Showing, Standing, Subject, as_problem};
use crate::compare::budget;
use crate::diagnostic::{Diagnostic, quoted};
use crate::model::{
    BudgetResult, BudgetedCost, Caveat, CaveatKind, Draw, Finding, Gauge, InstrumentFacts, Method,
    Metric, Recording, Region, Request, Side, Sides, Status, Task,
};

/// Enough to see the error between runs.
pub const RECORDINGS: usize = 4;
/// Without a `time_budget`.
const PATIENCE: Duration = Duration::from_secs(120);
/// A function that should have had this many samples, and had none, goes by another name there.
const SAMPLES_TO_BE_SEEN: f64 = 50.0;

/// `None` where only counts can tell a region from the rest, or the host cannot sample.
pub fn sampler<'a>(subject: Subject<'a>) -> Option<&'a InstrumentFacts> {
    let benchmark = subject.benchmark();
    let chosen =
        subject.plan.instruments.iter().find(|it| it.method == Method::Samples(benchmark.sampler));
    chosen.filter(|_| benchmark.region == Region::Whole)
}

/// Of two sides that are proved the same, `draws` are head's alone.
pub fn weigh<'a>(subject: Subject<'a>, draws: &Draws<'a>) -> Showing<'a> {
    let Some(first) = draws.taken.head.first() else { return Showing::default() };
    let unmatched = |(pattern, cost): (&String, &BudgetedCost)| {
        let help = format!(
            "the nearest are {}; a function that is always inlined has no symbol",
            quoted(cost.nearest.as_ref()?)
        );
        let problem =
            Diagnostic::new(format!("the budget `{pattern}` matches no function")).help(help);
        Some((Gauge::Budget(pattern.clone()), Standing::Unmeasurable(problem)))
    };
    // A share of zero would pass for ever. A function that exists but did not run is a true zero.
    let standings: Vec<_> = first.budgets.iter().filter_map(unmatched).collect();
    let unmatched = Showing { standings, ..Showing::default() };
    let is_matched = |(pattern, _): &(&String, &f64)| {
        unmatched.standing(&Gauge::Budget((*pattern).clone())).is_none()
    };
    let budgets: Vec<(&String, &f64)> =
        subject.benchmark().budgets.iter().filter(is_matched).collect();
    let counted = |&(pattern, &share): &(&String, &f64)| by_counts(subject, draws, pattern, share);
    let by_counts = |caveat: Option<Caveat>| {
        budgets.iter().map(counted).fold(
            Showing { caveats: caveat.into_iter().collect(), ..Showing::default() },
            Showing::and,
        )
    };
    // One that was asked for by name must work, with or without a budget.
    let Some(sampler) = sampler(subject).filter(|it| it.is_routine || !budgets.is_empty()) else {
        return by_counts(None).and(unmatched);
    };
    let showing = match recordings(subject, sampler, &budgets) {
        Err(Unsampled::Yet(needs)) => Showing::needing(needs),
        Err(Unsampled::Ever(cause)) => by_counts(Some(no_sampling(&cause))),
        Err(Unsampled::OnHead(problem)) => {
            let lost = |(pattern, _): &(&String, &f64)| {
                (Gauge::Budget((*pattern).clone()), Standing::Lost(problem.clone()))
            };
            Showing { standings: budgets.iter().map(lost).collect(), ..Showing::default() }
        }
        Ok(recordings) => {
            let judge =
                |budget: &(&String, &f64)| match never_sampled(first, budget.0, &recordings.head) {
                    Some(name) => counted(budget).and(Showing {
                        caveats: vec![no_sampling(&format!(
                            "{} has no function named `{name}`",
                            sampler.label
                        ))],
                        ..Showing::default()
                    }),
                    None => judged(sampled(subject, sampler, &recordings, budget)),
                };
            budgets.iter().map(judge).fold(Showing::default(), Showing::and)
        }
    };
    showing.and(unmatched)
}

pub fn no_sampling(cause: &str) -> Caveat {
    Caveat::new(
        CaveatKind::NoSampling,
        format!("self time could not be sampled ({cause}), so Callgrind's self cost stands in"),
    )
}

enum Unsampled {
    Yet(Vec<Request>),
    /// With the cause.
    Ever(String),
    /// Base can be sampled.
    OnHead(Diagnostic),
}

/// More are asked for while a budget's interval straddles it.
fn recordings(
    subject: Subject<'_>,
    sampler: &InstrumentFacts,
    budgets: &[(&String, &f64)],
) -> Result<Sides<Vec<Recording>>, Unsampled> {
    let task = Task::Sample(sampler.name);
    let first = subject.missing(task, [0]);
    if !first.is_empty() {
        return Err(Unsampled::Yet(first));
    }
    let refusal = |side| {
        let request = Request { task, number: 0, side };
        subject.log.find(request)?.outcome.as_ref().err().filter(|_| has_stand_in(subject, request))
    };
    match (refusal(Side::Base), refusal(Side::Head)) {
        (None, Some(problem)) if subject.is_paired => {
            return Err(Unsampled::OnHead(problem.clone()));
        }
        (_, Some(problem)) | (Some(problem), _) => {
            return Err(Unsampled::Ever(problem.message.clone()));
        }
        (None, None) => {}
    }
    let (taken, spent) = subject.series(task, Finding::recording);
    let (count, looks): (usize, &[usize]) =
        (taken.head.len(), if budgets.is_empty() { &[RECORDINGS] } else { &budget::LOOKS });
    if looks.contains(&count) {
        if taken.head.iter().all(|recording| recording.profile.functions.is_empty()) {
            return Err(Unsampled::Ever(format!("{} took no samples", sampler.label)));
        }
        let recordings = taken.map(|taken| taken.iter().copied().cloned().collect());
        let is_open =
            |budget| sampled(subject, sampler, &recordings, budget).status == Status::Inconclusive;
        // The next look would double the time spent.
        let is_spent = spent * 2 > subject.benchmark().effort.time_budget.unwrap_or(PATIENCE);
        if is_spent || looks.last() == Some(&count) || !budgets.iter().any(is_open) {
            return Ok(recordings);
        }
    }
    Err(Unsampled::Yet(subject.missing(task, [count])))
}

fn sampled(
    subject: Subject<'_>,
    sampler: &InstrumentFacts,
    recordings: &Sides<Vec<Recording>>,
    &(pattern, &share): &(&String, &f64),
) -> BudgetResult {
    budget::sampled(pattern, share, recordings.map(Vec::as_slice), subject.plan.risk, sampler.label)
}

/// A function that the glob matches among the counts, and that the samples would have to show.
fn never_sampled<'a>(draw: &'a Draw, pattern: &str, recordings: &[Recording]) -> Option<&'a str> {
    let profiles = || recordings.iter().map(|recording| &recording.profile);
    // The counts know nothing of the time in the kernel.
    let samples: i64 = profiles()
        .filter_map(|it| {
            Some(it.self_cost(&it.weights(Metric::SAMPLES)?, |function| {
                !function.name.starts_with("(kernel")
            }))
        })
        .sum();
    let total = draw.totals.get(Metric::INSTRUCTIONS)?;
    let is_sampled = |name: &str| {
        profiles().flat_map(|it| &it.functions).any(|function| &*function.name == name)
    };
    let mut hot = draw
        .budgets
        .get(pattern)?
        .functions
        .iter()
        .filter(|(_, cost)| cost / total * samples as f64 >= SAMPLES_TO_BE_SEEN);
    hot.find(|(name, _)| !is_sampled(name)).map(|(name, _)| name.as_str())
}

fn judged<'a>(result: BudgetResult) -> Showing<'a> {
    let standings = vec![(Gauge::Budget(result.pattern.clone()), Standing::Judged(result.status))];
    Showing { standings, budgets: vec![result], ..Showing::default() }
}

fn by_counts<'a>(
    subject: Subject<'_>,
    draws: &Draws<'_>,
    pattern: &str,
    share: f64,
) -> Showing<'a> {
    let mut taken = draws.taken.map(|taken| &taken[..taken.len().min(5)]);
    if subject.is_paired && taken.base.is_empty() {
        taken.base = taken.head;
    }
    let result = budget::counted(pattern, share, taken, draws.instrument.label);
    match sight::of(Subject { is_paired: !draws.taken.base.is_empty(), ..subject }, draws).0 {
        Sight::Clear => judged(result),
        Sight::Blind(_) => judged(BudgetResult { status: Status::Inconclusive, ..result }),
        Sight::Lost(caveat) => Showing {
            standings: vec![(Gauge::Budget(pattern.into()), Standing::Lost(as_problem(&caveat)))],
            ..Showing::default()
        },
    }
}
