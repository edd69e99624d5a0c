//! The screen: Callgrind's counts about three times sooner, without calls.

use std::path::{Path, PathBuf};

use super::callgrind::weights;
use super::{Count, Counter, Counting, Run, Tool, Toolbox, callgrind, valgrind};
use crate::diagnostic::Result;
use crate::model::{Gap, GapKind, InstrumentFacts, Method, Profile};
use crate::sys::elf;

const NAME: &str = "cachegrind";
/// A smaller share hardly dilutes a change, and Callgrind takes any count again that moved.
const MOST_UNWEIGHED: f64 = 0.02;

pub struct Cachegrind;

impl Tool for Cachegrind {
    fn facts(&self) -> InstrumentFacts {
        let method = Method::Screen(callgrind::NAME);
        InstrumentFacts { name: NAME, label: NAME, method, ..callgrind::Callgrind.facts() }
    }
}

impl Counter for Cachegrind {
    /// A count with a gap says only that Callgrind is needed.
    fn count(&self, toolbox: &Toolbox, run: &Run<'_>, settings: Counting<'_>) -> Result<Count> {
        let mut options = callgrind::simulation_options(run, settings.detailed);
        // Otherwise it counts instructions past branches that it translated but did not take.
        options.push("--vex-guest-chase=no".into());
        let gaps = valgrind::simulate(
            toolbox,
            run,
            &valgrind::Tool { name: NAME, options, prepare: None },
        )?;
        match &valgrind::images(run.folder)?[..] {
            // The launcher's own `exec` is the first.
            [only] if only.depth == 1 && gaps.is_empty() => {
                let files = vec![only.path.clone()];
                let mut count = callgrind::counted(self.read(&files)?, files)?;
                if weights::share_at_most(&count.profile, settings.programs) > MOST_UNWEIGHED {
                    let message = "Cachegrind gives no addresses, so `rep` cannot be weighed";
                    count.gaps.push(needs_callgrind(message));
                }
                Ok(count)
            }
            _ => {
                let gap = needs_callgrind("Cachegrind cannot follow a fork or an exec");
                Ok(Count { gaps: vec![gap], ..Count::default() })
            }
        }
    }

    fn read(&self, files: &[PathBuf]) -> Result<Profile> {
        callgrind::read(files)
    }
}

fn needs_callgrind(message: &str) -> Gap {
    Gap::new(GapKind::Lost, message, "set `screen = false` under `[simulation]`")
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
