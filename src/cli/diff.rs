//! `perfgate diff`

use std::path::{Path, PathBuf};

use super::Finish;
use super::check::LimitFlags;
use super::console::Console;
use super::outputs::Outputs;
use crate::config;
use crate::diagnostic::{Context, Result};
use crate::instrument::saved;
use crate::judge;
use crate::model::{BenchmarkResult, Limits, Policy, Report, Revision, Sides, shell_words};
use crate::pipeline::blank_report;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  perfgate diff old.callgrind new.callgrind --threshold 1%\n  perfgate diff before.data after.data --html diff.html"
)]
pub struct Arguments {
    /// The profile to take as base
    old: PathBuf,
    /// The profile to take as head
    new: PathBuf,
    /// Take `[thresholds]` from this file [default: the nearest perfgate.toml, if any]
    #[arg(long, value_name = "PATH")]
    config: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitFlags,
    /// Exit 2 when a result is inconclusive
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    outputs: Outputs,
}

pub fn run(arguments: &Arguments, console: &Console) -> Result<Finish> {
    arguments.outputs.begin()?;
    let revision = |path: &Path| {
        Some(Revision { name: Some(path.display().to_string()), commit: String::new() })
    };
    let policy = Policy { strict: arguments.strict, ..Policy::default() };
    let mut report = Report {
        base: revision(&arguments.old),
        head: revision(&arguments.new),
        policy,
        ..blank_report()
    };
    match compare(arguments) {
        Ok(result) => report.benchmarks.push(result),
        Err(problem) => report.errors.push(problem),
    }
    arguments.outputs.deliver(&judge::conclude(report), console)
}

fn compare(arguments: &Arguments) -> Result<BenchmarkResult> {
    let here = std::env::current_dir().context("cannot find the current folder")?;
    let root = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    let config = arguments
        .config
        .clone()
        .or_else(|| config::find(&here, root))
        .map(|path| config::load(&path))
        .transpose()?;
    let mut limits = Limits::defaults();
    limits.overlay(&config.unwrap_or_default().thresholds.limits());
    limits.overlay(&arguments.limits.limits());

    let files = Sides { base: saved::open(&arguments.old)?, head: saved::open(&arguments.new)? };
    let name = arguments.new.file_name().unwrap_or_default().to_string_lossy();
    let profiles = Sides { base: files.base.profile, head: files.head.profile };
    let result = crate::pipeline::diff::compare(&name, profiles, files.head.instrument, &limits)?;
    let paths = [&arguments.old, &arguments.new].map(|path| path.display().to_string());
    let words = ["perfgate".into(), "diff".into()]
        .into_iter()
        .chain(paths)
        .chain(arguments.limits.limits().as_flags());
    Ok(BenchmarkResult { reproduce: Some(shell_words(words)), ..result })
}
