//! `perfgate check`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::console::Console;
use super::outputs::Outputs;
use crate::config;
use crate::diagnostic::Result;
use crate::model::{Limits, Metric, Policy, Verdict};
use crate::pipeline::check::{self, Request};
use crate::sys::descendants;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Compare with the merge base of this branch, tag or commit
    #[arg(long, value_name = "REF")]
    baseline: String,
    /// Run only these benchmarks: whole names, parts of names, or globs
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Measure this command in place of the config's benchmarks
    #[arg(last = true, value_name = "PROGRAM")]
    program: Vec<String>,
    /// The config file [default: the nearest perfgate.toml]
    #[arg(long, value_name = "PATH")]
    config: Option<PathBuf>,
    /// Build each side with this shell command
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// A limit for every benchmark: `2%` for instructions, `time=15%`, `cycles=off`
    #[arg(long, value_name = "LIMIT", value_parser = config::parse_threshold_flag)]
    threshold: Vec<(Metric, Option<f64>)>,
    /// Exit 2 when a result is inconclusive
    #[arg(long)]
    strict: bool,
    /// Pass when there is nothing to compare
    #[arg(long)]
    allow_empty: bool,
    /// Simulate this many runs at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    outputs: Outputs,
}

const EXAMPLES: &str = "\
Examples:
  perfgate check --baseline main
  perfgate check --baseline v1.2 'parse*' --threshold 1% --threshold time=15%
  perfgate check --baseline main --build make -- ./app input.txt";

pub fn run(arguments: Arguments, console: &Console) -> Result<Verdict> {
    arguments.outputs.check()?;
    descendants::supervise()?;
    let request = Request {
        baseline: arguments.baseline.trim().to_owned(),
        config: arguments.config,
        filters: arguments.filters,
        build: arguments.build,
        program: arguments.program,
        limits: Limits(arguments.threshold.into_iter().collect()),
        policy: Policy { strict: arguments.strict, allow_empty: arguments.allow_empty },
        jobs: arguments.jobs.map(usize::from),
    };
    let report = check::run(&request, &|event| console.progress(event));
    console.aside("\n");
    arguments.outputs.deliver(&report, console)
}
