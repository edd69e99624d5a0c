//! Reasons not to measure a benchmark. Each is a proof that its sides are the same.

mod rule;
mod same_inputs;

use std::time::Duration;

use super::host_runner::{Found, HostRunner};
use super::{Wanted, traced_run};
use crate::diagnostic::Result;
use crate::model::{Finding, Log, Observation, Side, Sides};
use rule::{FirstRun, SkipRule};

const RULES: &[&dyn SkipRule] = &[&same_inputs::SameInputs];

pub fn run(
    runner: &mut HostRunner<'_>,
    logs: &[Log],
    wanted: &[Wanted],
    found: &mut Found,
) -> Result<()> {
    let launcher = runner.launcher;
    let mut first_runs = |side: Side| -> Result<Vec<FirstRun<'_>>> {
        launcher.activate(side)?;
        let describe = |&(index, _): &Wanted| {
            let member = runner.member(logs, index, side);
            let (process, given) =
                (launcher.process_of(member).ok(), traced_run::given_paths(launcher, member));
            FirstRun {
                benchmark: member.benchmark,
                process,
                given,
                trace: runner.traces[index][side].take(),
            }
        };
        Ok(wanted.iter().map(describe).collect())
    };
    let Sides { base, head } = Sides::try_from_fn(&mut first_runs)?;
    for side in Side::BOTH {
        runner.fingerprints[side].at(launcher.workspace.slot.folder_of(side));
    }
    for (&(index, request), (base, head)) in wanted.iter().zip(base.into_iter().zip(head)) {
        let runs = Sides { base, head };
        let proof = RULES.iter().find_map(|rule| rule.prove(&runs, &mut runner.fingerprints));
        found.push((index, Observation::new(request, Ok(Finding::Proof(proof)), Duration::ZERO)));
    }
    Ok(())
}
