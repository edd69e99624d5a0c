//! perfgate is a performance-regression gate for CI. Its interface is the command line and the
//! JSON report; this library only lets the binary start it.

#[cfg(target_os = "linux")]
mod build;
#[cfg(target_os = "linux")]
mod cli;
#[cfg(target_os = "linux")]
mod config;
#[cfg(target_os = "linux")]
mod diagnostic;
#[cfg(target_os = "linux")]
mod explain;
#[cfg(target_os = "linux")]
mod forge;
#[cfg(target_os = "linux")]
mod gather;
#[cfg(target_os = "linux")]
mod history;
#[cfg(target_os = "linux")]
mod instrument;
#[cfg(target_os = "linux")]
mod judge;
#[cfg(target_os = "linux")]
mod lang;
#[cfg(target_os = "linux")]
mod model;
#[cfg(target_os = "linux")]
mod pipeline;
#[cfg(target_os = "linux")]
mod plan;
#[cfg(target_os = "linux")]
mod report;
#[cfg(target_os = "linux")]
mod stats;
#[cfg(target_os = "linux")]
mod sys;

use std::process::ExitCode;

/// Runs the command line of this process.
#[cfg(target_os = "linux")]
pub fn main() -> ExitCode {
    install_catalogue();
    instrument::run_if_helper().unwrap_or_else(|| ExitCode::from(cli::run() as u8))
}

/// Tells the lower layers which instruments, harnesses and runtimes there are.
#[cfg(target_os = "linux")]
fn install_catalogue() {
    let instruments: Vec<_> = instrument::ALL.iter().map(|each| each.tool().facts()).collect();
    let harnesses = lang::ALL.iter().map(|each| each.facts()).collect();
    let runtimes = lang::LANGUAGES.iter().map(|each| each.runtime).collect();
    model::Catalogue::install(&instruments, harnesses, runtimes);
}

/// Says that nothing can be measured on this system.
#[cfg(not(target_os = "linux"))]
pub fn main() -> ExitCode {
    eprintln!(
        "error: perfgate's commands are unavailable on {}: they need Valgrind, perf and Linux's own system calls",
        std::env::consts::OS
    );
    eprintln!("help: run it in a Linux container, a virtual machine or WSL 2");
    ExitCode::from(2)
}
