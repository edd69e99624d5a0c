//! Arguments, progress and output. One file a command.

mod check;
mod console;
mod outputs;
mod report;

use clap::{Parser, Subcommand};

use crate::diagnostic::Result;
use crate::model::Verdict;
use console::Console;

/// A performance-regression gate for CI.
#[derive(Parser)]
#[command(name = "perfgate", version, max_term_width = 100, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  perfgate check --baseline main
  perfgate check --baseline main --build make -- ./app input.txt

Exit codes: 0 passed, 1 a regression or a broken budget, 2 could not judge.";

#[derive(Subcommand)]
enum Command {
    /// Build base and head, measure both, and judge the change
    Check(check::Arguments),
    /// Render saved reports
    Report(report::Arguments),
}

pub fn run() -> Verdict {
    let (arguments, console) = (Arguments::parse(), Console::new());
    let outcome: Result<Verdict> = match arguments.command {
        Command::Check(arguments) => check::run(arguments, &console),
        Command::Report(arguments) => report::run(&arguments, &console),
    };
    outcome.unwrap_or_else(|problem| {
        console.error(&problem);
        Verdict::Error
    })
}
