//! Turns a benchmark's draws into its result.

use std::ops::Range;
use std::path::Path;

use super::case::Case;
use super::count::Counter;
use super::lab::Lab;
use crate::compare::{counts, diagnosis, functions, traps};
use crate::diagnostic::Result;
use crate::instrument::callgrind;
use crate::model::{BenchmarkResult, Caveat, Metric, Profile, Side, Sides, Status};
use crate::sys::elf;

/// Looks for traps before more draws are spent. Head must be the shown side.
pub fn inspect_first_draws(lab: &Lab<'_>, cases: &mut [Case]) -> Result<()> {
    for case in cases.iter_mut().filter(|case| case.is_alive()) {
        let draws =
            case.counts.head.chunks(1).map(callgrind::profile).collect::<Result<Vec<Profile>>>()?;
        let profile = &draws[0];
        // A wrapper script can reach code that its own path does not give away.
        if let Err(problem) = profile.objects.iter().try_for_each(|path| {
            lab.workspace.ensure_own_code(Path::new(&**path), &lab.stage.builds)
        }) {
            case.fail(Side::Head, problem);
            continue;
        }
        let spread = counts::spread(
            Counter::Callgrind.totals(case).map(Vec::as_slice),
            Metric::INSTRUCTIONS,
        );
        let cpu =
            case.warm_up.head.as_ref().and_then(|run| run.get(Metric::USER_TIME)).unwrap_or(0.0);
        let unseen = Side::BOTH.iter().find_map(|&side| case.counts[side].first()?.doubt.clone());
        let doubts: Vec<Caveat> =
            [traps::bounded_by_clock(&draws, cpu, spread), unseen].into_iter().flatten().collect();
        case.counts_are_doubtful = !doubts.is_empty();
        let heap = case.heap_counts.head.first().and_then(|count| count.doubt.clone());
        let others = [
            debug_build(lab, profile),
            traps::no_symbols(profile, |path| lab.is_own(path)),
            traps::heavy_start_up(profile),
            heap,
        ];
        case.result.caveats.extend(doubts.into_iter().chain(others.into_iter().flatten()));
    }
    Ok(())
}

fn debug_build(lab: &Lab<'_>, profile: &Profile) -> Option<Caveat> {
    let mut own = profile.objects.iter().filter(|path| lab.is_own(path));
    let unoptimised = own
        .any(|path| path.contains("/target/debug/") || elf::is_unoptimised_c(Path::new(&**path)));
    (unoptimised || traps::looks_unoptimised(profile)).then(traps::debug_build)
}

pub fn record_counts(lab: &Lab<'_>, case: &mut Case) -> Result<()> {
    for counter in Counter::ALL {
        let (totals, assessments) = (counter.totals(case), counter.assess(case, lab.risk));
        let mut loaded: Option<(Range<usize>, Sides<Profile>)> = None;
        let details = Metric::SIMULATED_DETAILS.iter().filter(|_| counter == Counter::Callgrind);
        for &metric in counter.gated_metrics().iter().chain(details) {
            let assessment = assessments
                .iter()
                .find(|(assessed, _)| *assessed == metric)
                .map(|(_, assessment)| assessment);
            let draws = assessment.map_or(0..1, |assessment| assessment.draws.clone());
            let Some(mut result) =
                counts::summarise(totals.map(Vec::as_slice), metric, draws.clone(), counter.name())
            else {
                continue;
            };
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
            if let Some(delta) = result
                .head
                .map(|head| head - result.base.unwrap_or(0.0))
                .filter(|&delta| by_function && delta != 0.0)
            {
                let profiles = match loaded.take() {
                    Some((range, profiles)) if range == draws => profiles,
                    _ => Sides::try_from_fn(|side| {
                        counter.profile(
                            counter.draws(case)[side].get(draws.clone()).unwrap_or_default(),
                        )
                    })?,
                };
                (result.functions, result.remainder) = functions::shortlist(
                    functions::changes(profiles.as_ref(), metric, draws.len()),
                    delta,
                );
                loaded = Some((draws, profiles));
            }
            case.result.metrics.insert(metric.key.into(), result);
        }
    }
    case.result.measured = true;
    note_noise(case)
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
    result.diagnosis = [diagnosis::diagnose(&result), case.stall]
        .into_iter()
        .flatten()
        .reduce(|first, second| format!("{first} {second}"));
    result
}
