//! `perfgate report`

use std::io::Read;
use std::path::{Path, PathBuf};

use super::Finish;
use super::console::Console;
use super::outputs::Outputs;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::judge::merge;
use crate::model::Report;
use crate::report::json;
use crate::sys::text;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  perfgate report report.json --markdown -\n  perfgate report shard-*.json --junit results.xml"
)]
pub struct Arguments {
    /// What `check --json` wrote: one report, or those of all shards
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
}

pub fn run(arguments: &Arguments, console: &Console) -> Result<Finish> {
    // An output may be one of the reports, which must not be lost with it.
    arguments.outputs.withdraw_all_but(&arguments.reports);
    arguments.outputs.check()?;
    arguments.outputs.deliver(&load_merged(&arguments.reports)?, console)
}

/// The verdict is worked out again from the statuses, so a report cannot contradict itself.
pub fn load_merged(paths: &[PathBuf]) -> Result<Report> {
    let mut room = json::MAX_BYTES;
    Ok(merge(paths.iter().map(|path| load(path, &mut room)).collect::<Result<_>>()?))
}

/// `room` is the number of bytes that may still be read.
pub fn load(path: &Path, room: &mut u64) -> Result<Report> {
    let file = std::fs::File::open(path).cannot("read", path)?;
    let mut bytes = Vec::new();
    text::reader(file).take(*room + 1).read_to_end(&mut bytes).cannot("read", path)?;
    let too_large = || {
        Diagnostic::new(format!("{} takes the reports past the limit of 64 MiB", path.display()))
            .help("check that it is a perfgate report")
    };
    *room = room.checked_sub(bytes.len() as u64).ok_or_else(too_large)?;
    json::parse(&String::from_utf8_lossy(&bytes)).map_err(|problem| problem.during(path.display()))
}
