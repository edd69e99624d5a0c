//! Starts Callgrind with the options that a benchmark needs.

use crate::diagnostic::Result;
use crate::instrument::{Run, Toolbox, valgrind};
use crate::model::{Gap, Simulation};

pub const NAME: &str = "callgrind";

/// Its child does no work between a raw fork and a raw `exec`, so nothing is lost there.
pub const SPAWNS_AT_ONCE: &str = "syscall.forkExec";

/// A forked child starts with its parent's counts, and `exec` drops them. Writing them out first
/// cures both.
const BOUNDARIES: [&str; 15] = [
    "fork",
    "fork@*",
    "_Fork",
    "vfork",
    "vfork@*",
    "posix_spawn",
    "posix_spawn@*",
    "posix_spawnp",
    "posix_spawnp@*",
    "execve",
    "execveat",
    "fexecve",
    "syscall.Exec",
    SPAWNS_AT_ONCE,
    "perfgate_process_boundary",
];

const FIXED_CACHE: [&str; 3] = ["--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"];

/// The cache and branch simulation that the benchmark asks for, if `detailed`.
pub fn simulation_options(run: &Run<'_>, detailed: bool) -> Vec<String> {
    let Simulation { cache, branches, .. } = run.benchmark.simulation;
    let switch = |name: &str, wanted: bool| {
        format!("--{name}-sim={}", if detailed && wanted { "yes" } else { "no" })
    };
    let mut options = vec![switch("cache", cache), switch("branch", branches)];
    if detailed && cache && run.benchmark.conditions.fixed_cache {
        options.extend(FIXED_CACHE.map(String::from));
    }
    options
}

pub fn simulate(
    toolbox: &Toolbox,
    run: &Run<'_>,
    detailed: bool,
    more: impl IntoIterator<Item = String>,
) -> Result<Vec<Gap>> {
    let mut options: Vec<String> =
        ["--combine-dumps=yes", "--collect-systime=usec", "--dump-instr=yes"]
            .map(String::from)
            .into();
    if let Some(requests) = run.benchmark.region.requests() {
        // Otherwise a request to zero the counts leaves behind what was spent in the linker's stubs.
        options.push("--skip-plt=no".into());
        options.extend((!requests.instrument_at_start).then(|| valgrind::WAITS_TO_COUNT.into()));
        options.extend((!requests.collect_at_start).then(|| "--collect-atstart=no".into()));
    }
    options.extend(simulation_options(run, detailed).into_iter().chain(more));
    valgrind::simulate(toolbox, run, &valgrind::Tool { name: NAME, options, prepare: None })
}

pub fn boundaries() -> impl Iterator<Item = String> {
    BOUNDARIES.into_iter().map(|name| format!("--dump-before={name}"))
}
