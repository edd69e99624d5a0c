//! Compares two saved profiles, each of one run.

use super::{counts, diagnosis, explain, functions, judge, self_time};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{
    BenchmarkResult, Caveat, CaveatKind, Limits, Measurement, Metric, MetricResult, Profile,
    Recording, Side, Sides, Status, Unit,
};
use crate::stats::{self, Interval};

pub fn compare(
    name: &str,
    profiles: Sides<&Profile>,
    instrument: &str,
    limits: &Limits,
) -> Result<BenchmarkResult> {
    let mut result =
        BenchmarkResult { name: name.into(), measured: true, ..BenchmarkResult::default() };
    let totals = profiles.map(|profile| [Measurement::of_profile(profile)]);
    let has = |metric| totals.map(|[totals]| totals.get(metric)).both();
    let Some((basis, sizes)) = [Metric::INSTRUCTIONS, Metric::SAMPLES]
        .into_iter()
        .find_map(|metric| Some((metric, has(metric)?)))
    else {
        return Err(Diagnostic::new("the two profiles measure different things")
            .help("compare counts with counts, or samples with samples"));
    };
    if let Some(side) = Side::BOTH.into_iter().find(|&side| sizes[side] <= 0.0) {
        return Err(Diagnostic::new(format!(
            "the {} profile is empty",
            if side == Side::Base { "old" } else { "new" }
        ))
        .help("record it again, with a longer run if it is sampled"));
    }
    if basis == Metric::SAMPLES {
        let (metric, sampled) = sampled(profiles, sizes, limits.get(Metric::TIME))?;
        result
            .metrics
            .insert(metric.key.into(), MetricResult { instrument: instrument.into(), ..sampled });
    }
    for metric in
        Metric::all().filter(|&metric| basis == Metric::INSTRUCTIONS && has(metric).is_some())
    {
        let Some(mut counted) =
            counts::summarise(totals.map(|totals| totals.as_slice()), metric, 0..1, instrument)
        else {
            continue;
        };
        counted.limit = limits.get(metric);
        counted.status = counted
            .limit
            .zip(counted.change)
            .map(|(limit, change)| judge(Interval::around(change, 0.0), limit));
        if Metric::gated().any(|gated| gated == metric) {
            (counted.functions, counted.remainder) =
                functions::shortlist(functions::changes(profiles, metric, 1), counted.delta());
        }
        result.metrics.insert(metric.key.into(), counted);
    }
    result.status = result.worst_gated().unwrap_or(Status::Unchanged);
    if result.status == Status::Regressed {
        result.caveats.push(Caveat::new(CaveatKind::SingleRun, "each profile is one run, so a program that varies between runs can fail here by chance").remedy("use `perfgate check`, which confirms before it fails"));
    }
    result.diagnosis = diagnosis::diagnose(&result).filter(|_| basis == Metric::INSTRUCTIONS);
    result.explanation = explain::explain(&result, profiles, None);
    Ok(result)
}

/// The limit on time applies to whatever was sampled.
fn sampled(
    profiles: Sides<&Profile>,
    samples: Sides<f64>,
    limit: Option<f64>,
) -> Result<(Metric, MetricResult)> {
    let events = profiles.map(|profile| profile.sampled_event());
    let is_time = events.map(|(_, unit)| *unit == Unit::Nanoseconds);
    if is_time.base != is_time.head || (!is_time.head && events.base.0 != events.head.0) {
        return Err(Diagnostic::new(format!(
            "one profile sampled `{}` and the other `{}`",
            events.base.0, events.head.0
        ))
        .help("record both with the same event"));
    }
    let recordings = profiles.map(|profile| [Recording::weighted(profile)]);
    let totals = Sides::from_fn(|side| (samples[side] * recordings[side][0].period_ns).round());
    // A count of N samples is uncertain by √N.
    let margin = stats::normal_multiplier(0.005) * (1.0 / samples.base + 1.0 / samples.head).sqrt();
    let change = stats::change(totals.base, totals.head);
    let log = Interval::around(change.ln_1p(), margin);
    let interval = Interval { low: log.low.exp_m1(), high: log.high.exp_m1() };
    let (functions, remainder) =
        self_time::changes(recordings.map(|recordings| recordings.as_slice()), &Default::default());
    let result = MetricResult {
        base: Some(totals.base),
        head: Some(totals.head),
        change: Some(change),
        limit,
        interval: Some(interval),
        runs: 1,
        unit: events.head.1,
        status: limit.map(|limit| judge(interval, limit)),
        functions,
        remainder,
        ..MetricResult::default()
    };
    Ok((if is_time.head { Metric::TIME } else { Metric::SAMPLES }, result))
}
