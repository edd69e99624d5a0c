//! perfgate is a performance-regression gate for CI. Its interface is the command line and the
//! JSON report; this library only lets the binary start it.

#[cfg(not(target_os = "linux"))]
compile_error!("perfgate measures with Valgrind and perf, and builds on Linux only");

mod cli;
mod compare;
mod config;
mod diagnostic;
mod forge;
mod history;
mod instrument;
mod model;
mod pipeline;
mod report;
mod stats;
mod sys;
mod workspace;

use std::process::ExitCode;

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    instrument::run_if_helper().unwrap_or_else(|| ExitCode::from(cli::run() as u8))
}
