//! Counts how often a benchmark reads the clock when it runs at full speed.

use super::{Run, Toolbox, conditions, native};
use crate::diagnostic::{Context, Result};
use crate::sys::files;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/clock.so"));

/// Its thread pools are as small as under simulation, so that only its speed differs.
pub fn count_reads(toolbox: &Toolbox, run: &Run<'_>) -> Result<u64> {
    let (library, counter) =
        (toolbox.library.with_file_name("clock.so"), run.folder.join("clock-reads"));
    files::write(&library, LIBRARY)?;
    files::write(&counter, 0_u64.to_ne_bytes())?;
    let mut process = run.process.clone().var("PERFGATE_CLOCK_READS", &counter);
    conditions::pin_for_simulation(run, &mut process);
    if toolbox.can_preload {
        let libraries = process.env.entry("LD_PRELOAD".into()).or_default();
        libraries.extend([":".as_ref(), library.as_os_str()]);
    }
    native::execute(toolbox, &Run { process, ..*run }, &[], 1)?;
    let bytes = std::fs::read(&counter).cannot("read", &counter)?;
    Ok(u64::from_ne_bytes(bytes[..].try_into().cannot("read", &counter)?))
}
