//! Asks the sides whether they can run a benchmark as the other side defines it.

use super::launcher::{Launcher, Member};
use crate::build::sides::of_its_own;
use crate::diagnostic::{ErrorKind, Result};
use crate::instrument::callgrind::Callgrind;
use crate::instrument::{Counter, native};
use crate::model::{Benchmark, Planned, Side, Sides};

/// Which sides cannot. The second is asked only if the one that has a fallback needs it.
pub fn refusals(launcher: &Launcher<'_>, planned: &Planned) -> Result<Sides<bool>> {
    let (Some((side, other)), Some(_)) = (&planned.fallback, &launcher.products.builds.sides.base)
    else {
        return Ok(Sides::default());
    };
    let in_force = &planned.benchmark;
    if *side == Side::Head {
        // Base's definition is in force, and head gets past it only by having moved its program.
        launcher.activate(Side::Head)?;
        return Ok(Sides { base: true, head: launcher.workspace.lacks_program(in_force) });
    }
    let base = refuses(launcher, Side::Base, in_force, other)?;
    Ok(Sides { base, head: base && refuses(launcher, Side::Head, other, in_force)? })
}

fn refuses(
    launcher: &Launcher<'_>,
    side: Side,
    foreign: &Benchmark,
    own: &Benchmark,
) -> Result<bool> {
    launcher.activate(side)?;
    // Only a simulation shows whether a function of this name runs.
    let function = foreign.region.function().filter(|it| own.region.function() != Some(it));
    // One failure may be chance.
    for _ in 0..2 {
        let outcome =
            launcher.run(Member::new(foreign), 1, function.is_some(), |run| match function {
                Some(pattern) => Callgrind.survey(launcher.toolbox, run, pattern).map(drop),
                None => native::execute(launcher.toolbox, run, &[], 1).map(drop),
            });
        launcher.reset(side)?;
        match outcome.err().map(of_its_own).transpose()? {
            None => return Ok(false),
            Some(problem) if problem.kind == ErrorKind::TimedOut => break,
            Some(_) => {}
        }
    }
    Ok(true)
}
