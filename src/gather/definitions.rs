//! Asks a side whether it can run a benchmark as the other side defines it.

use super::launcher::{Launcher, Member};
use crate::build::sides::of_its_own;
use crate::diagnostic::{ErrorKind, Result};
use crate::instrument::callgrind::Callgrind;
use crate::instrument::{Counter, native};
use crate::model::{Planned, Side};

/// False for one that has no definition to fall back on.
pub fn is_refused(launcher: &Launcher<'_>, planned: &Planned) -> Result<bool> {
    let (Some((side, own)), Some(_)) = (&planned.fallback, &launcher.products.builds.sides.base)
    else {
        return Ok(false);
    };
    let (benchmark, toolbox) = (&planned.benchmark, launcher.toolbox);
    launcher.activate(*side)?;
    if *side == Side::Head {
        return Ok(launcher.workspace.lacks_program(benchmark));
    }
    // Only a simulation shows whether a function of this name runs.
    let function = benchmark.region.function().filter(|it| own.region.function() != Some(it));
    // One failure may be chance.
    for _ in 0..2 {
        let outcome =
            launcher.run(Member::new(benchmark), 1, function.is_some(), |run| match function {
                Some(pattern) => Callgrind.survey(toolbox, run, pattern).map(drop),
                None => native::execute(toolbox, run, &[], 1).map(drop),
            });
        launcher.reset(*side)?;
        match outcome.err().map(of_its_own).transpose()? {
            None => return Ok(false),
            Some(problem) if problem.kind == ErrorKind::TimedOut => break,
            Some(_) => {}
        }
    }
    Ok(true)
}
