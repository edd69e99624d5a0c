//! Compares two saved profiles, each of one run.

use rustc_hash::FxHashMap;

use crate::diagnostic::{Diagnostic, Result};
use crate::explain::{diagnosis, functions, line as explain, self_time};
use crate::judge::saved;
use crate::model::{
    BenchmarkResult, Function, FunctionChange, Limits, Measurement, Metric, MetricResult, Profile,
    ProfileBuilder, Recording, Remainder, Side, Sides, Unit,
};

/// Only so many functions of each ranking can be listed, and a margin is dear to work out.
const CANDIDATES: usize = 60;
const ALL_OTHERS: &str = "\0all others";

pub fn compare(
    name: &str,
    mut profiles: Sides<Profile>,
    instrument: &str,
    limits: &Limits,
) -> Result<BenchmarkResult> {
    let (basis, own_event) = choose_basis(&mut profiles)?;
    let instrument = &own_event.map_or(instrument.into(), |it| format!("{instrument}, `{it}`"));
    let profiles = profiles.map(|profile| profile);
    let totals = profiles.map(|profile| Measurement::of_profile(profile));
    let has = |metric| totals.map(|totals| totals.get(metric)).both();
    let sizes = has(basis).unwrap_or_default();
    if let Some(side) = Side::BOTH.into_iter().find(|&side| sizes[side] <= 0.0) {
        return Err(Diagnostic::new(format!(
            "the {} profile is empty",
            if side == Side::Base { "old" } else { "new" }
        ))
        .help("record it again, with a longer run if it is sampled"));
    }
    let mut metrics = Vec::new();
    if basis == Metric::SAMPLES {
        metrics.push(sampled(profiles, sizes, limits)?);
    }
    let is_counted = |&metric: &Metric| match basis {
        Metric::INSTRUCTIONS => !Metric::OF_SAVED_PROFILES.contains(&metric),
        _ => basis.key == Metric::COST.key && metric == Metric::COST,
    };
    for metric in Metric::all().filter(is_counted).filter(|&metric| has(metric).is_some()) {
        let limited_as = if metric.key == basis.key { Metric::INSTRUCTIONS } else { metric };
        let Some(mut counted) = saved::counted(totals.as_ref(), metric, limited_as, limits) else {
            continue;
        };
        if Metric::gated().any(|gated| gated == metric) {
            (counted.functions, counted.remainder) =
                functions::listed_changes(profiles, metric, counted.delta());
        }
        if metric.key == basis.key {
            counted.unit = basis.unit;
        }
        metrics.push((metric, counted));
    }
    metrics.iter_mut().for_each(|(_, it)| it.instrument.clone_from(instrument));
    let mut result = saved::result(name, metrics);
    if basis == Metric::INSTRUCTIONS {
        result.diagnosis = diagnosis::diagnose(&result);
    }
    result.explanation = explain::explain(&result, profiles, None);
    Ok(result)
}

/// What both profiles measure. An event of their own is renamed to be the cost, and its name given.
fn choose_basis(profiles: &mut Sides<Profile>) -> Result<(Metric, Option<String>)> {
    let known = profiles.map(|profile| {
        [Metric::INSTRUCTIONS, Metric::SAMPLES]
            .into_iter()
            .find(|&it| profile.weights(it).is_some())
    });
    let first = profiles.map(|profile| profile.events.first().cloned().unwrap_or_default());
    let shared = profiles.head.events.iter().position(|event| *event == first.base);
    match (known.base, known.head, shared) {
        (Some(base), Some(head), _) if base == head => Ok((base, None)),
        (None, None, Some(on_head)) => {
            let mut unit = Unit::Count;
            for (side, chosen) in [(Side::Base, 0), (Side::Head, on_head)] {
                if let Some(time) = profiles[side].time_weights(&first.base) {
                    profiles[side].all_costs().for_each(|costs| costs[chosen] = time.of(costs));
                    unit = Unit::Nanoseconds;
                }
                let events = &mut profiles[side].events;
                events.iter_mut().for_each(String::clear);
                events[chosen] = Metric::COST.events[0].0.into();
            }
            Ok((Metric { unit, ..Metric::COST }, Some(first.base)))
        }
        _ => Err(Diagnostic::new(format!(
            "the two profiles measure different things: `{}` and `{}`",
            first.base, first.head
        ))
        .help("compare counts with counts of the same event, or samples with samples")),
    }
}

/// The limit on time applies to whatever was sampled.
fn sampled(
    profiles: Sides<&Profile>,
    samples: Sides<f64>,
    limits: &Limits,
) -> Result<(Metric, MetricResult)> {
    let events = profiles.map(|profile| profile.sampled_event());
    let is_time = events.map(|(_, unit)| *unit == Unit::Nanoseconds);
    if is_time.base != is_time.head || (!is_time.head && events.base.0 != events.head.0) {
        return Err(Diagnostic::new(format!(
            "one profile sampled `{}` and the other `{}`",
            events.base.0, events.head.0
        ))
        .help("record both with the same event, and give `perf script` the same fields, with `period`"));
    }
    let periods = profiles.map(|profile| {
        let weights = profile.event_weights(profile.sampled_event().0);
        let of = |it: &Function| weights.as_ref().map_or(0, |weights| weights.of(&it.costs)) as f64;
        profile.functions.iter().map(of).collect::<Vec<f64>>()
    });
    let totals = Sides::from_fn(|side| periods[side].iter().sum::<f64>().max(samples[side]));
    let period = Sides::from_fn(|side| totals[side] / samples[side]);
    let (functions, remainder) = self_times(profiles, &periods, period);
    let result = MetricResult {
        unit: events.head.1,
        functions,
        remainder,
        ..saved::sampled(totals, samples, limits)
    };
    Ok((if is_time.head { Metric::TIME } else { Metric::SAMPLES }, result))
}

/// `sums` has each function's summed periods, which are taken as so many samples of the mean `period`.
fn self_times(
    profiles: Sides<&Profile>,
    sums: &Sides<Vec<f64>>,
    period: Sides<f64>,
) -> (Vec<FunctionChange>, Option<Remainder>) {
    let mut by_name: FxHashMap<&str, Sides<f64>> = FxHashMap::default();
    for side in Side::BOTH {
        for (function, sum) in profiles[side].functions.iter().zip(&sums[side]) {
            let hits = (sum / period[side]).round();
            if hits != 0.0 {
                by_name.entry(&function.name).or_default()[side] = hits;
            }
        }
    }
    let mut all: Vec<(&str, Sides<f64>)> = by_name.into_iter().collect();
    let rise = |hits: &Sides<f64>| (hits.head * period.head - hits.base * period.base).abs();
    let size = |hits: &Sides<f64>| (hits.head * period.head).max(hits.base * period.base);
    let sureness = |hits: &Sides<f64>| rise(hits) / size(hits).sqrt();
    let mut listed = 0;
    for rank in [&rise as &dyn Fn(&Sides<f64>) -> f64, &size, &sureness] {
        if all.len() > listed + CANDIDATES {
            all[listed..].select_nth_unstable_by(CANDIDATES, |a, b| {
                rank(&b.1).total_cmp(&rank(&a.1)).then(a.0.cmp(b.0))
            });
        }
        listed = all.len().min(listed + CANDIDATES);
    }

    let recordings = Sides::from_fn(|side| {
        let (mut builder, profile) = (ProfileBuilder::with_events(&["samples"]), profiles[side]);
        for (place, (name, hits)) in all.iter().enumerate() {
            let function = builder.function(if place < listed { name } else { ALL_OTHERS });
            builder.add_self(function, &[hits[side] as i64]);
        }
        // Only gprof says how often a function was entered.
        let called = profile.functions.iter().zip(profile.call_counts());
        for (function, calls) in called.filter(|(it, _)| it.entries > 0) {
            if all[..listed].iter().any(|(name, _)| **name == *function.name) {
                let function = builder.function(&function.name);
                builder.add_entries(function, calls);
            }
        }
        [Recording { profile: builder.finish(), period_ns: period[side], repeats: 1 }]
    });
    let (mut rows, remainder) =
        self_time::changes(recordings.map(|it| it.as_slice()), &Default::default());
    if listed == all.len() {
        return (rows, remainder);
    }
    let others: f64 = rows.extract_if(.., |row| row.name == ALL_OTHERS).map(|row| row.delta).sum();
    let delta = others + remainder.map_or(0.0, |it| it.delta);
    let remainder = Remainder { functions: all.len() - rows.len(), delta };
    (rows, Some(remainder))
}
