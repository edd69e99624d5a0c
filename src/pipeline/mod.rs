//! The order of things. This layer emits events and prints nothing.

mod anchor;
pub mod bisect;
pub mod check;
pub mod diff;
pub mod doctor;
mod explanation;
pub mod list;
mod other_pairs;
pub mod prebuild;
pub mod profile;
pub mod record;
mod sides;
mod stopwatch;
#[cfg(test)]
mod tests;

use crate::model::{Report, SCHEMA};

/// A report of a run that starts now, on this host.
pub fn blank_report() -> Report {
    let started = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
    Report {
        schema: SCHEMA,
        started: Some(started),
        host: Some(crate::sys::host::describe()),
        ..Report::default()
    }
}
