//! Counts how often a benchmark reads the clock when it runs at full speed.

use super::{Run, Toolbox, conditions, native};
use crate::diagnostic::{Context, Result};
use crate::sys::files;

/// Its thread pools are as small as under simulation, so that only its speed differs.
pub fn count_reads(toolbox: &Toolbox, run: &Run<'_>) -> Result<u64> {
    let counter = run.folder.join("clock-reads");
    files::write(&counter, 0_u64.to_ne_bytes())?;
    let mut process = run.process.clone().var("PERFGATE_CLOCK_READS", &counter);
    conditions::pin_as_simulated(run, &mut process);
    toolbox.preload("clock.so", &mut process);
    native::execute(toolbox, &Run { process, ..*run }, &[], 1)?;
    let bytes = std::fs::read(&counter).cannot("read", &counter)?;
    Ok(u64::from_ne_bytes(bytes[..].try_into().cannot("read", &counter)?))
}
