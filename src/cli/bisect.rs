//! `perfgate bisect`

use super::Finish;
use super::check::{LimitFlags, ProjectFlags};
use super::console::Console;
use super::outputs::Outputs;
use crate::diagnostic::Result;
use crate::pipeline::bisect::{self, Question};
use crate::plan::Options;
use crate::sys::descendants;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The benchmark that regressed
    #[arg(value_name = "BENCH")]
    benchmark: String,
    /// A branch, tag or commit from before the regression
    #[arg(long, value_name = "REF")]
    good: String,
    /// One that has the regression
    #[arg(long, value_name = "REF", default_value = "HEAD")]
    bad: String,
    /// Try at most this many commits between them
    #[arg(long, value_name = "N", default_value_t = 50)]
    max_tries: usize,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    outputs: Outputs,
}

const EXAMPLES: &str = "\
Examples:
  perfgate bisect parse --good v1.2
  perfgate bisect parse --good v1.2 --bad main --threshold 0.5%

Exit codes: 0 there is no regression, 1 it was found, 2 could not judge.";

pub fn run(arguments: Arguments, console: &Console) -> Result<Finish> {
    arguments.outputs.begin()?;
    descendants::supervise()?;
    let question = Question {
        benchmark: arguments.benchmark,
        good: arguments.good.trim().into(),
        bad: arguments.bad.trim().into(),
        most_tries: arguments.max_tries,
    };
    let options = Options { limits: arguments.limits.limits(), ..arguments.project.options() };
    let report = bisect::run(&options, &question, &|event| console.progress(event));
    console.aside("\n");
    arguments.outputs.deliver(&report, console)
}
