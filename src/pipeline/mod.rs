//! The order of things. This layer emits events and prints nothing.

mod assignment;
pub mod bisect;
pub mod check;
mod commands;
mod discover;
pub mod doctor;
mod drift;
pub mod list;
mod measure;
mod plan;
pub mod policy;
pub mod prebuilt;
pub mod profile;
pub mod record;
mod stage;

pub use plan::Request;

use crate::model::{Report, Revision, SCHEMA, Side};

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

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Resolving {
        baseline: &'a str,
    },
    /// Any other step, as a verb and its object.
    Step {
        verb: &'a str,
        subject: &'a str,
    },
    CheckingOut,
    Preparing,
    Building {
        side: Side,
        revision: &'a Revision,
    },
    WarmingUp {
        side: Side,
    },
    Counting {
        benchmarks: usize,
        runs: usize,
        again: bool,
    },
    Timing {
        benchmark: &'a str,
    },
    Sampling {
        benchmark: &'a str,
    },
    /// Part of the step that the last other event began.
    Advanced {
        done: usize,
        of: usize,
    },
}

pub type Progress<'a> = &'a (dyn Fn(Event<'_>) + Sync);
