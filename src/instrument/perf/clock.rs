//! How `perf record` is told to sample, and whether it may.

use std::ffi::OsString;
use std::path::Path;

use crate::sys::process::Process;

/// About 4 kHz, and not a round number, so that it does not keep step with a timer.
pub const PERIOD_NS: u32 = 251_003;

/// The CPU clock works without hardware counters, and makes samples stand for time.
pub fn arguments(output: &Path, call_graph: Option<&str>) -> Vec<OsString> {
    let words = [
        "record",
        "--quiet",
        "--no-buildid",
        "--no-buildid-cache",
        "--no-bpf-event",
        "-e",
        "cpu-clock",
        "-c",
        &PERIOD_NS.to_string(),
    ]
    .map(OsString::from);
    let stacks = call_graph.map(|method| format!("--call-graph={method}").into());
    words.into_iter().chain(stacks).chain(["-o".into(), output.into(), "--".into()]).collect()
}

pub fn works(perf: &Path, folder: &Path) -> bool {
    Process::new(perf)
        .args(arguments(&folder.join("probe.data"), None))
        .args(["true"])
        .read()
        .is_ok()
}
