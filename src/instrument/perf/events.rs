//! The events that `perf stat` is asked for, and the counts that it writes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use crate::sys::process::Process;

const EVENTS: [&str; 7] = [
    "task-clock",
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
];

pub fn arguments(events: &[&str], output: &Path) -> Vec<OsString> {
    let words = ["stat", "-x", ";", "-e", &events.join(","), "-o"].map(OsString::from);
    words.into_iter().chain([output.into(), "--".into()]).collect()
}

pub fn countable_events(perf: &Path, folder: &Path) -> Vec<&'static str> {
    let output = folder.join("probe.csv");
    let attempt = |events: &[&'static str]| {
        Process::new(perf)
            .var("LC_ALL", "C")
            .args(arguments(events, &output))
            .args(["true"])
            .read()
            .ok()?;
        let counts = parse(&std::fs::read_to_string(&output).ok()?);
        Some(events.iter().copied().filter(|event| counts.contains_key(event)).collect())
    };
    attempt(&EVENTS).or_else(|| attempt(&EVENTS[..1])).unwrap_or_default()
}

/// The events that have a value. `<not supported>` and `<not counted>` are left out.
pub fn parse(csv: &str) -> BTreeMap<&'static str, f64> {
    let mut counts = BTreeMap::new();
    for fields in csv.lines().map(|line| line.split(';').collect::<Vec<_>>()) {
        let [value, unit, event, _running, percent, ..] = fields[..] else { continue };
        let on_core_type = event.split('/').nth(1);
        let name = on_core_type.unwrap_or(event).split(':').next();
        let (Ok(value), Some(name)) =
            (value.parse::<f64>(), EVENTS.into_iter().find(|known| Some(*known) == name))
        else {
            continue;
        };
        // A hybrid CPU scales each core type's count up to the whole run. Undo that before adding.
        let share = on_core_type
            .and_then(|_| percent.parse::<f64>().ok())
            .map_or(1.0, |percent| percent / 100.0);
        *counts.entry(name).or_default() += value * share * if unit == "msec" { 1e6 } else { 1.0 };
    }
    counts
}
