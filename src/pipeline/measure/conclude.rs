//! Turns a benchmark's draws into its result.

use std::ops::Range;

use super::case::{self, Case};
use super::count::Counter;
use super::lab::Lab;
use super::screen;
use crate::compare::{counts, diagnosis, functions, traps};
use crate::diagnostic::Result;
use crate::model::{BenchmarkResult, Metric, Profile, Side, Sides, Status};

/// The draws that a metric's figures come from.
#[derive(PartialEq)]
enum Shown {
    Draws(Range<usize>),
    CallgrindsOwn,
}

/// May be called again, once there are more draws.
pub fn record_counts(lab: &Lab<'_>, case: &mut Case) -> Result<()> {
    for counter in Counter::ALL {
        let (totals, assessments) =
            (case::totals(counter.draws(case)), counter.assess(case, lab.risk));
        let mut loaded: Option<(Shown, Sides<Profile>)> = None;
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
            let mut source = Shown::Draws(draws.clone());
            let mut result =
                counts::summarise(totals.map(Vec::as_slice), metric, draws, counter.name(case));
            if let Some((own, summary)) = screen::callgrinds_own(case, metric, result.as_ref())
                .filter(|_| counter == Counter::Callgrind)
            {
                (shown, source, result) = (own, Shown::CallgrindsOwn, Some(summary));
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
                    Some((read, profiles)) if read == source => profiles,
                    _ => Sides::try_from_fn(|side| counter.profile(shown[side]))?,
                };
                (result.functions, result.remainder) = functions::shortlist(
                    functions::changes(profiles.as_ref(), metric, shown.head.len()),
                    result.delta(),
                );
                loaded = Some((source, profiles));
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

fn note_noise(case: &mut Case) -> Result<()> {
    let Some(result) = case.result.metric(Metric::INSTRUCTIONS) else { return Ok(()) };
    let Some((spread, limit)) = result.spread.zip(result.limit) else { return Ok(()) };
    // Variation that both sides share to the instruction cost no draw and clouds no verdict.
    if !counts::is_steady(spread, limit)
        && !case.counts_are_doubtful
        && case.counts.head.len() > counts::SCREENING
    {
        let draws = case.profiles(Side::Head, 8)?;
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
