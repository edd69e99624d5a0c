//! Judges a benchmark's budgets by samples, or by counts where those must stand in.

use std::collections::BTreeSet;
use std::time::Duration;

use super::conclusions::{Conclusion, Conclusions, Gauge};
use super::draws::Draws;
use super::failures::has_stand_in;
use super::subject::Subject;
use super::{gaps, shares};
use crate::diagnostic::{Diagnostic, nearest, quoted};
use crate::model::script::script_matches;
use crate::model::{
    BudgetResult, Caveat, CaveatKind, Draw, Finding, InstrumentFacts, Method, Metric, Recording,
    Region, Request, Sampler, Side, Sides, Status, Task,
};
use crate::stats::LOOKS;

/// Enough to see the error between runs.
pub const RECORDINGS: usize = 4;
/// Without a `time_budget`.
const PATIENCE: Duration = Duration::from_secs(120);
/// A function that should have had this many samples, and had none, goes by another name there.
const SAMPLES_TO_BE_SEEN: f64 = 50.0;

/// `None` where only counts can tell a region from the rest, or the host cannot sample.
pub fn sampler<'a>(subject: Subject<'a>) -> Option<&'a InstrumentFacts> {
    let benchmark = subject.benchmark();
    let mut instruments = subject.plan.instruments.iter();
    instruments.find(|it| {
        it.method == Method::Samples(benchmark.sampler) && benchmark.region == Region::Whole
    })
}

/// A glob, and the largest share for what it matches.
type Budget<'a> = (&'a String, &'a f64);

/// Of two sides that are proved the same, `draws` are head's alone.
///
/// A glob that matches both native and interpreted functions is held to its share of each.
pub fn weigh<'a>(subject: Subject<'a>, draws: &Draws<'a>) -> Conclusions<'a> {
    let Some(first) = draws.taken.head.first() else { return Conclusions::default() };
    let near = |pattern: &String| first.budgets.get(pattern)?.nearest.as_ref();
    let (native, others): (Vec<Budget<'_>>, Vec<Budget<'_>>) =
        subject.benchmark().budgets.iter().partition(|(pattern, _)| near(pattern).is_none());
    let (interpreted, names) = of_scripts(subject, &others);
    // A share of zero would pass for ever. A function that exists but did not run is a true zero.
    let unmatched = |(pattern, _): &Budget<'_>| {
        let gauge = Gauge::Budget((*pattern).clone());
        let help = match nearest(pattern, names.iter().map(String::as_str), 3) {
            none if none.is_empty() => format!(
                "the nearest are {}; a function that is always inlined has no symbol",
                quoted(near(pattern)?)
            ),
            sampled => format!("the nearest are {}", quoted(sampled)),
        };
        let problem =
            Diagnostic::new(format!("the budget `{pattern}` matches no function")).help(help);
        (interpreted.needs.is_empty() && interpreted.of(&gauge).is_none())
            .then_some((gauge, Conclusion::Unmeasurable(problem)))
    };
    let by_gauge = others.iter().filter_map(unmatched).collect();
    let mut conclusions = of_native_code(subject, draws, first, native)
        .and(interpreted)
        .and(Conclusions { by_gauge, ..Conclusions::default() });
    // A glob may match both kinds of function, and the worse conclusion counts.
    conclusions.by_gauge.sort_by_key(|(_, conclusion)| match conclusion {
        Conclusion::Judged(status) => *status,
        _ => Status::Accepted,
    });
    conclusions
}

/// Judges the budgets that match interpreted functions, and gives the names of all that were seen.
/// `unmatched` are those that match no native one.
fn of_scripts<'a>(
    subject: Subject<'a>,
    unmatched: &[Budget<'_>],
) -> (Conclusions<'a>, Vec<String>) {
    let (benchmark, instruments) = (subject.benchmark(), &subject.plan.instruments);
    let sampler = instruments.iter().find(|it| it.method == Method::Samples(Sampler::Scripts));
    let is_wanted =
        !benchmark.budgets.is_empty() && !subject.log.languages(&benchmark.region).is_empty();
    let (Some(sampler), true) = (sampler, is_wanted) else { return Default::default() };
    let task = Task::Sample(sampler.name);
    let Sides { base: on_base, head: on_head } = Sides::from_fn(|side| -> BTreeSet<&str> {
        let series = subject.log.series(task, side).into_iter();
        let recordings = series.filter_map(|(finding, _)| finding.recording());
        recordings.flat_map(|it| &it.profile.functions).map(|it| &*it.name).collect()
    });
    let matching = |names: &BTreeSet<&str>| -> Vec<Budget<'a>> {
        let is_matched = |it: &Budget<'_>| names.iter().any(|name| script_matches(it.0, name));
        benchmark.budgets.iter().filter(is_matched).collect()
    };
    let budgets = matching(&on_head);
    let each = |budgets: &[Budget<'_>], conclusion: Conclusion| Conclusions {
        by_gauge: budgets
            .iter()
            .map(|it| (Gauge::Budget(it.0.clone()), conclusion.clone()))
            .collect(),
        ..Conclusions::default()
    };
    let is_of_no_use = budgets.is_empty() && unmatched.is_empty() && !on_head.is_empty();
    let conclusions = match recordings(subject, sampler, &budgets) {
        Err(Unsampled::Yet(_)) if is_of_no_use && subject.missing(task, [0]).is_empty() => {
            Conclusions::default()
        }
        Err(Unsampled::Yet(needs)) => Conclusions::needing(needs),
        Err(Unsampled::OnHead(problem)) => each(
            &[&matching(&on_base), unmatched].concat(),
            Conclusion::Unseen(Side::Head, problem),
        ),
        // Counts cannot stand in: they know only the interpreter.
        Err(Unsampled::Ever(cause)) => {
            let problem = Diagnostic::new(format!(
                "a budget names no native function, and interpreted ones could not be sampled ({cause})"
            ));
            let help =
                "its interpreter must keep its environment, and start with no flag that ignores it";
            each(&[&budgets, unmatched].concat(), Conclusion::Unmeasurable(problem.help(help)))
        }
        Ok(recordings) => budgets
            .iter()
            .map(|budget| judged(sampled(subject, sampler, &recordings, budget)))
            .fold(Conclusions::default(), Conclusions::and),
    };
    let own = on_head.iter().filter_map(|name| Some(name.split_once("::")?.1.to_owned()));
    (conclusions, own.collect())
}

fn of_native_code<'a>(
    subject: Subject<'a>,
    draws: &Draws<'a>,
    first: &Draw,
    budgets: Vec<Budget<'_>>,
) -> Conclusions<'a> {
    let counted = |&(pattern, &share): &Budget<'_>| by_counts(subject, draws, pattern, share);
    let by_counts = |caveat: Option<Caveat>| {
        budgets.iter().map(counted).fold(
            Conclusions { caveats: caveat.into_iter().collect(), ..Conclusions::default() },
            Conclusions::and,
        )
    };
    // One that was asked for by name must work, with or without a budget.
    let Some(sampler) = sampler(subject).filter(|it| it.is_routine || !budgets.is_empty()) else {
        return by_counts(None);
    };
    match recordings(subject, sampler, &budgets) {
        Err(Unsampled::Yet(needs)) => Conclusions::needing(needs),
        Err(Unsampled::Ever(cause)) => by_counts(Some(no_sampling(&cause))),
        Err(Unsampled::OnHead(problem)) => {
            let lost = |(pattern, _): &Budget<'_>| {
                (Gauge::Budget((*pattern).clone()), Conclusion::Unseen(Side::Head, problem.clone()))
            };
            Conclusions { by_gauge: budgets.iter().map(lost).collect(), ..Conclusions::default() }
        }
        Ok(recordings) => {
            let judge = |budget: &Budget<'_>| match never_sampled(first, budget.0, &recordings.head)
            {
                Some(name) => counted(budget).and(Conclusions {
                    caveats: vec![no_sampling(&format!(
                        "{} has no function named `{name}`",
                        sampler.label
                    ))],
                    ..Conclusions::default()
                }),
                None => judged(sampled(subject, sampler, &recordings, budget)),
            };
            budgets.iter().map(judge).fold(Conclusions::default(), Conclusions::and)
        }
    }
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
    budgets: &[Budget<'_>],
) -> Result<Sides<Vec<Recording>>, Unsampled> {
    let task = Task::Sample(sampler.name);
    let first = subject.missing(task, [0]);
    if !first.is_empty() {
        return Err(Unsampled::Yet(first));
    }
    let refusal = |side| {
        let request = Request { task, number: 0, side };
        let problem = subject.log.find(request)?.outcome.as_ref().err()?;
        has_stand_in(subject, request).then_some(problem)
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
        (taken.head.len(), if budgets.is_empty() { &[RECORDINGS] } else { &LOOKS });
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
    &(pattern, &share): &Budget<'_>,
) -> BudgetResult {
    shares::sampled(pattern, share, recordings.map(Vec::as_slice), subject.risk, sampler)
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

fn judged<'a>(result: BudgetResult) -> Conclusions<'a> {
    let by_gauge = vec![(Gauge::Budget(result.pattern.clone()), Conclusion::Judged(result.status))];
    Conclusions { by_gauge, budgets: vec![result], ..Conclusions::default() }
}

fn by_counts<'a>(
    subject: Subject<'_>,
    draws: &Draws<'_>,
    pattern: &str,
    share: f64,
) -> Conclusions<'a> {
    let gauge = || Gauge::Budget(pattern.into());
    // Of two sides that are proved the same, head stands for both.
    let is_same = subject.is_paired && draws.taken.base.is_empty();
    let measured = Subject { is_paired: !draws.taken.base.is_empty(), ..subject };
    if let Some(gap) = gaps::conclusion(measured, draws) {
        return Conclusions { by_gauge: vec![(gauge(), gap)], ..Conclusions::default() };
    }
    let mut taken = draws.taken.map(Vec::as_slice);
    if is_same {
        taken.base = taken.head;
    }
    let result = shares::counted(pattern, share, taken, subject.risk, draws.instrument.label);
    let task = draws.task(false);
    let (count, spent) = (taken.head.len(), measured.series(task, Finding::draw).1);
    let is_spent =
        count >= LOOKS[3] || (count >= LOOKS[1] && spent > subject.benchmark().effort.count_budget);
    match result.status == Status::Inconclusive && !is_spent {
        // Two at a time, for the sake of the cores.
        true => {
            Conclusions::needing(measured.missing(task, count..(count + 1).next_multiple_of(2)))
        }
        false => judged(result),
    }
}
