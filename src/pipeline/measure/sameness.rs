//! What a trace proves: that both sides would do the same, or that a count still holds.

use std::sync::Arc;

use super::case::Case;
use super::inputs::Inputs;
use super::lab::Lab;
use crate::diagnostic::Result;
use crate::instrument::trace::Trace;
use crate::model::{Side, Sides};

/// Weighs the warm-up's traces. Both sides must be as they were built.
pub fn weigh(lab: &Lab<'_>, cases: &mut [Case]) -> Result<()> {
    lab.show(Side::Head)?;
    let mut prints = Sides::from_fn(|side| lab.workspace.fingerprints(side));
    let (mut last, mut alike): (Option<(Arc<Trace>, Inputs)>, Vec<&mut Case>) = (None, Vec::new());
    for case in cases.iter_mut().filter(|case| case.is_alive()) {
        let Some(trace) = case.traces.head.clone() else { continue };
        // A party has one trace.
        let inputs = match last.take() {
            Some((known, inputs)) if Arc::ptr_eq(&known, &trace) => inputs,
            _ => Inputs::of(lab, case, &mut prints),
        };
        if let Err(problem) = &inputs.are_own {
            case.fail(Side::Head, problem.clone());
        }
        case.result.caveats.extend(inputs.other_copy.clone());
        case.programs = inputs.programs.clone();
        // `setup` is not traced, and may hand the benchmark anything.
        if case.benchmark.setup.is_none() {
            case.inputs = inputs.digests.clone();
            if lab.skips && case.is_paired() && inputs.are_equal {
                alike.push(case);
            }
        }
        last = Some((trace, inputs));
    }
    let launches = Sides::try_from_fn(|side| {
        let launch = |case: &&mut Case| {
            lab.launch_of(case).ok().map(|process| (process.program, process.args, process.env))
        };
        lab.show(side).map(|()| alike.iter().map(launch).collect::<Vec<_>>())
    })?;
    for (case, (base, head)) in alike.into_iter().zip(launches.base.iter().zip(&launches.head)) {
        if base.is_some() && base == head {
            case.is_identical = true;
            case.result.reason =
                Some("everything that is run, read or looked for is the same on both sides".into());
        }
    }
    Ok(())
}
