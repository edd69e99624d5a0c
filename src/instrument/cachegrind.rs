//! The screen: Callgrind's counts about three times sooner, without calls.

use std::path::Path;

use super::{Count, Run, Toolbox, callgrind, valgrind};
use crate::diagnostic::Result;
use crate::model::Caveat;
use crate::sys::elf;

pub const NAME: &str = "cachegrind";

/// A count with a doubt says only that Callgrind is needed.
pub fn count(toolbox: &Toolbox, run: &Run<'_>, detailed: bool) -> Result<Count> {
    let mut options = callgrind::simulation_options(run, detailed);
    // Otherwise it counts instructions past branches that it translated but did not take.
    options.push("--vex-guest-chase=no".into());
    valgrind::simulate(toolbox, run, NAME, options)?;
    match &valgrind::images(run.folder)?[..] {
        // The launcher's own `exec` is the first.
        [only] if only.depth == 1 => {
            let files = vec![only.path.clone()];
            callgrind::counted(&callgrind::read(&files)?, files, 1)
        }
        _ => {
            let doubt = Caveat::new("process-tree", "Cachegrind cannot follow a fork or an exec");
            Ok(Count {
                totals: Default::default(),
                files: Vec::new(),
                iterations: 1,
                doubt: Some(doubt),
            })
        }
    }
}

/// Whether a program may make Callgrind's client requests, which Cachegrind would ignore.
pub fn would_miss_requests(program: &Path) -> bool {
    let opening: &[u8] = if cfg!(target_arch = "x86_64") {
        b"\x48\xc1\xc7\x03\x48\xc1\xc7\x0d"
    } else {
        b"\x8c\x0d\xcc\x93\x8c\x35\xcc\x93"
    };
    elf::contains(program, opening)
}
