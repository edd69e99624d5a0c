//! `perfgate report`

use std::io::Read;
use std::path::{Path, PathBuf};

use super::console::Console;
use super::outputs::Outputs;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::{Report, Verdict};
use crate::report::json;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  perfgate report report.json\n  perfgate report report.json --markdown -"
)]
pub struct Arguments {
    /// A report that `check --json` wrote
    #[arg(value_name = "REPORT")]
    report: PathBuf,
    #[command(flatten)]
    outputs: Outputs,
}

pub fn run(arguments: &Arguments, console: &Console) -> Result<Verdict> {
    arguments.outputs.check()?;
    arguments.outputs.deliver(&load(&arguments.report)?, console)
}

pub fn load(path: &Path) -> Result<Report> {
    let file = std::fs::File::open(path).cannot("read", path)?;
    let mut text = String::new();
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file);
    decoded.take(json::MAX_BYTES + 1).read_to_string(&mut text).cannot("read", path)?;
    if text.len() as u64 > json::MAX_BYTES {
        return Err(Diagnostic::new(format!(
            "{} is larger than the limit of 64 MiB",
            path.display()
        ))
        .help("split the run with `--shard`"));
    }
    json::parse(&text).map_err(|problem| problem.during(path.display()))
}
