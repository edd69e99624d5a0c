//! Samples self time where a benchmark moved or has a budget, and judges the budgets.

use std::path::Path;

use super::case::Case;
use super::lab::Lab;
use super::party;
use super::time::shuffled_sides;
use crate::compare::functions::Aliases;
use crate::compare::{budget, diagnosis, self_time, traps};
use crate::diagnostic::{Diagnostic, Result, nearest, quoted};
use crate::harness::{Protocol, Task, driver};
use crate::instrument::formats::symbol;
use crate::instrument::perf::record;
use crate::instrument::{callgrind, gprof};
use crate::model::{
    BudgetResult, Caveat, Metric, Profile, Recording, Region, Sampler, Side, Sides, Status,
};
use crate::pipeline::Event;
use crate::sys::{descendants, elf};

/// Enough to see the error between runs.
const RECORDINGS: usize = 4;
/// A short benchmark is repeated until one recording has about this much CPU time.
const RECORDING_NS: f64 = 60e6;

pub fn run(lab: &Lab<'_>, case: &mut Case) -> Result<()> {
    let by_gprof = case.benchmark.sampler == Sampler::Gprof;
    if case.benchmark.budgets.is_empty() && !case.has_moved() && (!by_gprof || case.is_identical) {
        return Ok(());
    }
    lab.show(Side::Head)?;
    let simulated = callgrind::profile(std::slice::from_ref(case.with_calls(Side::Head, 0)))?;
    if let Some(problem) =
        case.benchmark.budgets.keys().find_map(|pattern| unmatched(lab, pattern, &simulated))
    {
        case.fail(Side::Head, problem);
        return Ok(());
    }
    // Samples cannot tell a region from the rest. A harness's counts already say where, unless only time moved.
    let has_time_alone =
        case.result.leading().is_some_and(|(metric, _)| metric == Metric::TIME) && case.has_moved();
    if case.benchmark.region != Region::Whole
        && !(case.benchmark.region.can_be_timed() && has_time_alone)
    {
        return judge_by_counts(case);
    }
    let recordings = match (by_gprof || lab.toolbox.perf.can_count())
        .then(|| record_enough(lab, case))
    {
        Some(Ok(recordings))
            if recordings.head.iter().any(|recording| !recording.profile.functions.is_empty()) =>
        {
            recordings
        }
        // It was asked for by name, so nothing stands in for it.
        Some(Err(problem)) if by_gprof => return Err(problem),
        failure => {
            descendants::ensure_not_interrupted()?;
            if lab.toolbox.perf.can_count() {
                let cause = failure
                    .and_then(Result::err)
                    .map_or("perf took no samples".into(), |problem| problem.message);
                case.result.caveats.push(Caveat::new("no-sampling", format!("self time could not be sampled ({cause}), so Callgrind's self cost stands in")));
            }
            return judge_by_counts(case);
        }
    };
    case.result.budgets = judge(lab, case, &recordings);
    let on_base = (!recordings.base.is_empty())
        .then(|| callgrind::profile(std::slice::from_ref(case.with_calls(Side::Base, 0))))
        .transpose()?;
    if let Some((time, on_base)) = case.result.metrics.get_mut(Metric::TIME.key).zip(on_base) {
        let aliases = Aliases::between(Sides { base: &on_base, head: &simulated });
        (time.functions, time.remainder) =
            self_time::changes(recordings.map(Vec::as_slice), &aliases);
        let functions =
            || recordings.head.iter().flat_map(|recording| &recording.profile.functions);
        // The C library's routines differ by design, since their choice is pinned under simulation.
        let is_system = |name: &str| {
            !functions().any(|function| {
                &*function.name == name
                    && function.object.as_deref().is_some_and(|path| lab.is_own(path))
            })
        };
        case.result.caveats.extend(traps::never_simulated(&time.functions, &simulated, is_system));
        case.stall = diagnosis::stall(&time.functions, &simulated);
    }
    Ok(())
}

/// Takes more recordings while a budget's interval straddles it.
fn record_enough(lab: &Lab<'_>, case: &Case) -> Result<Sides<Vec<Recording>>> {
    (lab.progress)(Event::Sampling { benchmark: &case.benchmark.name });
    // gprof samples forty times less often.
    let wanted_ns =
        RECORDING_NS * if case.benchmark.sampler == Sampler::Gprof { 10.0 } else { 1.0 };
    let repeats = case.repeats_for(wanted_ns);
    let looks: &[usize] =
        if case.benchmark.budgets.is_empty() { &[RECORDINGS] } else { &budget::LOOKS };
    let (start, patience) = (
        std::time::Instant::now(),
        case.benchmark.effort.time_budget.unwrap_or(std::time::Duration::from_secs(120)),
    );
    let mut recordings: Sides<Vec<Recording>> = Sides::default();
    for &look in looks {
        while recordings.head.len() < look {
            (lab.progress)(Event::Advanced { done: recordings.head.len(), of: look });
            let seed = fastrand::u32(1..);
            for side in shuffled_sides().into_iter().filter(|&side| case.runs_on(side)) {
                recordings[side]
                    .push(lab.alone(&[case], side, || record_once(lab, case, seed, repeats))??);
            }
        }
        // The next look would double the time spent.
        if start.elapsed() * 2 > patience
            || judge(lab, case, &recordings)
                .iter()
                .all(|budget| budget.status != Status::Inconclusive)
        {
            break;
        }
    }
    Ok(recordings)
}

fn record_once(lab: &Lab<'_>, case: &Case, seed: u32, repeats: u32) -> Result<Recording> {
    let is_driven = lab.protocol(case) == Some(Protocol::Driver);
    let share = party::run(lab, &[case], Task::Time, seed, |run| match case.benchmark.sampler {
        Sampler::Perf => {
            record::sample(lab.toolbox, run, repeats, None, is_driven.then_some(driver::TIMED))
        }
        Sampler::Gprof => gprof::sample(lab.toolbox, run, repeats, &case.programs),
    })
    .remove(0)?;
    let mut recording = Recording::clone(&share.whole);
    if let Some(batch) = share.batch {
        recording.repeats = batch.iterations as u32;
        // Google Benchmark's samples cover its warm-up too, so they are scaled to the batch.
        let samples = recording
            .profile
            .weights(Metric::SAMPLES)
            .map(|weights| recording.profile.total(&weights));
        recording.period_ns = samples
            .filter(|_| !is_driven)
            .map_or(recording.period_ns, |samples| batch.nanoseconds / samples.max(1) as f64);
    }
    Ok(recording)
}

fn judge(lab: &Lab<'_>, case: &Case, recordings: &Sides<Vec<Recording>>) -> Vec<BudgetResult> {
    let judge = |(pattern, &share): (&String, &f64)| {
        budget::sampled(
            pattern,
            share,
            recordings.map(Vec::as_slice),
            lab.risk,
            if case.benchmark.sampler == Sampler::Gprof { gprof::NAME } else { record::NAME },
        )
    };
    case.benchmark.budgets.iter().map(judge).collect()
}

fn judge_by_counts(case: &mut Case) -> Result<()> {
    if !case.benchmark.budgets.is_empty() {
        let draws = Sides::try_from_fn(|side| case.profiles(side, 5))?;
        let judge = |(pattern, &share): (&String, &f64)| {
            budget::counted(pattern, share, draws.map(Vec::as_slice), callgrind::NAME)
        };
        case.result.budgets = case.benchmark.budgets.iter().map(judge).collect();
    }
    Ok(())
}

/// A share of zero would pass for ever. A function that exists but did not run is a true zero.
fn unmatched(lab: &Lab<'_>, pattern: &str, simulated: &Profile) -> Option<Diagnostic> {
    let mut names: Vec<String> =
        simulated.functions.iter().map(|function| function.name.to_string()).collect();
    let is_matched = |names: &[String]| {
        pattern == symbol::KERNEL
            || names.iter().any(|name| crate::model::function_matches(pattern, name))
    };
    if !is_matched(&names) {
        let objects = simulated.objects.iter().filter(|path| lab.is_own(path));
        names.extend(
            objects
                .flat_map(|path| elf::functions(Path::new(&**path)))
                .map(|raw| symbol::readable(&raw)),
        );
    }
    (!is_matched(&names)).then(|| {
        let nearest = quoted(nearest(pattern, names.iter().map(String::as_str), 3));
        Diagnostic::new(format!("the budget `{pattern}` matches no function")).help(format!(
            "the nearest are {nearest}; a function that is always inlined has no symbol"
        ))
    })
}
