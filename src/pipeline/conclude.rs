//! Turns a benchmark's draws into its result.

use std::path::{Path, PathBuf};

use super::case::Case;
use super::count::Counter;
use super::lab::Lab;
use crate::compare::{counts, diagnosis, functions, traps};
use crate::diagnostic::Result;
use crate::instrument::{Count, callgrind};
use crate::model::{
    BenchmarkResult, Caveat, Metric, MetricResult, Profile, Region, Side, Sides, Status,
};
use crate::sys::elf;

/// Looks for traps before more draws are spent. Head must be the shown side.
pub fn inspect_first_draws(lab: &Lab<'_>, case: &mut Case) -> Result<()> {
    let draws =
        case.counts.head.chunks(1).map(callgrind::profile).collect::<Result<Vec<Profile>>>()?;
    let (profile, is_whole) = (&draws[0], case.benchmark.region == Region::Whole);
    // A wrapper script can reach code that its own path does not give away.
    if let Err(problem) = profile
        .objects
        .iter()
        .try_for_each(|path| lab.workspace.ensure_own_code(Path::new(&**path), &lab.stage.builds))
    {
        case.fail(Side::Head, problem);
        return Ok(());
    }
    let spread =
        counts::spread(Counter::Callgrind.totals(case).map(Vec::as_slice), Metric::INSTRUCTIONS);
    let cpu = if is_whole { case.native(Metric::USER_TIME) } else { 0.0 };
    let unseen = Side::BOTH.iter().find_map(|&side| case.counts[side].first()?.doubt.clone());
    let doubts: Vec<Caveat> =
        [traps::bounded_by_clock(&draws, cpu, spread), unseen].into_iter().flatten().collect();
    case.counts_are_doubtful = !doubts.is_empty();
    if !case.is_screened {
        case.programs = profile
            .objects
            .iter()
            .filter(|path| lab.is_own(path))
            .map(|path| PathBuf::from(&**path))
            .collect();
    }
    let is_own = |object: Option<&str>| {
        object.map_or(
            case.is_screened && case.programs.iter().any(|program| elf::is_stripped(program)),
            |path| lab.is_own(path),
        )
    };
    let others = [
        debug_build(lab, case, profile),
        traps::no_symbols(profile, is_own),
        traps::heavy_start_up(profile).filter(|_| is_whole),
        traps::threads_outside(profile).filter(|_| case.benchmark.region.function().is_some()),
        case.heap_counts.head.first().and_then(|count| count.doubt.clone()),
    ];
    case.result.caveats.extend(doubts.into_iter().chain(others.into_iter().flatten()));
    Ok(())
}

/// Two draws of a loop with a deadline can agree by chance, so later ones are looked at too.
pub fn inspect_later_draws(case: &mut Case) -> Result<()> {
    let spread =
        counts::spread(Counter::Callgrind.totals(case).map(Vec::as_slice), Metric::INSTRUCTIONS);
    if !case.counts_are_doubtful
        && spread > 0.02
        && (counts::SCREENING + 1..=counts::ALWAYS_AFFORDABLE).contains(&case.counts.head.len())
    {
        let draws =
            case.counts.head.chunks(1).map(callgrind::profile).collect::<Result<Vec<Profile>>>()?;
        let doubt = traps::bounded_by_clock(&draws, 0.0, spread);
        case.counts_are_doubtful = doubt.is_some();
        case.result.caveats.extend(doubt);
    }
    Ok(())
}

fn debug_build(lab: &Lab<'_>, case: &Case, profile: &Profile) -> Option<Caveat> {
    let unoptimised = case
        .programs
        .iter()
        .any(|path| path.to_string_lossy().contains("/target/debug/") || lab.is_unoptimised(path));
    (unoptimised || traps::looks_unoptimised(profile)).then(traps::debug_build)
}

/// May be called again, once there are more draws.
pub fn record_counts(lab: &Lab<'_>, case: &mut Case) -> Result<()> {
    for counter in Counter::ALL {
        let (totals, assessments) = (counter.totals(case), counter.assess(case, lab.risk));
        let mut loaded: Option<(Vec<&Count>, Sides<Profile>)> = None;
        let details = Metric::SIMULATED_DETAILS.iter().filter(|_| counter == Counter::Callgrind);
        let mut results = Vec::new();
        for &metric in counter.gated_metrics().iter().chain(details) {
            let assessment = assessments
                .iter()
                .find(|(assessed, _)| *assessed == metric)
                .map(|(_, assessment)| assessment);
            let draws = assessment.map_or(0..1, |assessment| assessment.draws.clone());
            let mut shown =
                counter.draws(case).map(|counts| counts.get(draws.clone()).unwrap_or_default());
            let mut result =
                counts::summarise(totals.map(Vec::as_slice), metric, draws, counter.name(case));
            if let Some((own, summary)) = callgrinds_own(case, metric, result.as_ref())
                .filter(|_| counter == Counter::Callgrind)
            {
                (shown, result) = (own, Some(summary));
            }
            let Some(mut result) = result else { continue };
            if let Some(assessment) = assessment {
                let is_doubtful = case.counts_are_doubtful && counter == Counter::Callgrind;
                result.status =
                    Some(if is_doubtful { Status::Inconclusive } else { assessment.status });
                (result.interval, result.limit) =
                    (assessment.interval, case.benchmark.limits.get(metric));
            }
            let by_function = if case.is_paired() {
                counter.gated_metrics().contains(&metric) || metric == Metric::SYSTEM_CALLS
            } else {
                lab.stage.is_head_only && metric == Metric::INSTRUCTIONS
            };
            if by_function && result.delta() != 0.0 {
                let profiles = match loaded.take() {
                    Some((read, profiles))
                        if read.len() == shown.head.len()
                            && std::ptr::eq(read[0], &shown.head[0]) =>
                    {
                        profiles
                    }
                    _ => Sides::try_from_fn(|side| counter.profile(shown[side]))?,
                };
                (result.functions, result.remainder) = functions::shortlist(
                    functions::changes(profiles.as_ref(), metric, shown.head.len()),
                    result.delta(),
                );
                loaded = Some((shown.head.iter().collect(), profiles));
            }
            result.iterations =
                case.pace.head.and(shown.head.first()).map(|count| count.iterations);
            results.push((metric.key.to_owned(), result));
        }
        case.result.metrics.extend(results);
    }
    case.result.measured = true;
    case.result.caveats.retain(|caveat| caveat.kind != "noisy");
    note_noise(case)
}

/// Callgrind's figures for a screened benchmark, unless its counts vary too much for one run to tell.
fn callgrinds_own<'a>(
    case: &'a Case,
    metric: Metric,
    screened: Option<&MetricResult>,
) -> Option<(Sides<&'a [Count]>, MetricResult)> {
    let own = case
        .profiled
        .map(|own| own.as_ref().map(|(_, count)| std::slice::from_ref(count)))
        .both()?;
    let limit = case.benchmark.limits.get(metric).unwrap_or(f64::INFINITY);
    let summary = counts::summarise(
        own.map(|counts| std::slice::from_ref(&counts[0].totals)),
        metric,
        0..1,
        callgrind::NAME,
    )?;
    match screened {
        None => Some((own, summary)),
        Some(screened) => counts::is_steady(screened.spread.unwrap_or(0.0), limit).then_some((
            own,
            MetricResult {
                runs: screened.runs,
                spread: screened.spread,
                confirmed_by: Some(screened.instrument.clone()),
                ..summary
            },
        )),
    }
}

fn note_noise(case: &mut Case) -> Result<()> {
    let Some(result) = case.result.metric(Metric::INSTRUCTIONS) else { return Ok(()) };
    let Some((spread, limit)) = result.spread.zip(result.limit) else { return Ok(()) };
    // Variation that both sides share to the instruction cost no draw and clouds no verdict.
    if !counts::is_steady(spread, limit)
        && !case.counts_are_doubtful
        && case.counts.head.len() > counts::SCREENING
    {
        let draws = case
            .counts
            .head
            .chunks(1)
            .take(8)
            .map(callgrind::profile)
            .collect::<Result<Vec<Profile>>>()?;
        case.result.caveats.push(traps::noise(&draws, spread));
    }
    Ok(())
}

pub fn result(case: Case) -> BenchmarkResult {
    let mut result = case.result;
    result.status = match (&result.error, result.worst_gated(), case.without_base) {
        (Some(_), ..) => Status::Failed,
        (_, Some(Status::Regressed), _) => Status::Regressed,
        (_, _, Some(status)) => status,
        (_, worst, None) => worst.unwrap_or(Status::Unchanged),
    };
    if case.benchmark.report_only && result.status == Status::Regressed {
        (result.status, result.reason) =
            (Status::Accepted, Some("an `[[override]]` makes it report only".into()));
    }
    result.diagnosis = [diagnosis::diagnose(&result), case.stall]
        .into_iter()
        .flatten()
        .reduce(|first, second| format!("{first} {second}"));
    result
}
