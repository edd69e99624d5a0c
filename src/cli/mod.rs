//! Arguments, progress and output. One file a command.

mod action;
mod activity;
mod bisect;
mod cache;
mod check;
mod comment;
mod console;
mod diff;
mod doctor;
mod finish;
mod history;
mod init;
mod job;
mod last_word;
mod outlet;
mod outputs;
mod profile;
mod record;
mod report;
mod schema;

use clap::{CommandFactory, Parser, Subcommand};

use crate::diagnostic::Result;
use console::Console;
use finish::Finish;

/// A performance-regression gate for CI.
#[derive(Parser)]
#[command(name = "perfgate", version, max_term_width = 100, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  perfgate check
  perfgate check --baseline main --build make -- ./app input.txt

Exit codes: 0 passed, 1 a regression or a broken budget, 2 could not judge.";

#[derive(Subcommand)]
enum Command {
    /// Build base and head, measure both, and judge the change
    Check(check::Arguments),
    /// Create or update the pull request's comment
    Comment(comment::Arguments),
    /// Render saved reports; several shards become one verdict
    Report(report::Arguments),
    /// Show where one benchmark, command or saved profile spends its time
    Profile(profile::Arguments),
    /// Measure commits, and store the results in the repository
    Record(record::Arguments),
    /// Show the recorded results over time
    History(history::Arguments),
    /// Find the commit behind a regression
    Bisect(bisect::Arguments),
    /// Compare two saved profiles
    Diff(diff::Arguments),
    /// Build both sides once, for `check --prebuilt`
    Build(check::BuildArguments),
    /// Write a first perfgate.toml and workflow; nothing is overwritten
    Init(init::Arguments),
    /// Say what this host can measure, and how to get the rest
    #[command(
        after_help = "It exits 2 if `check` could not run here.\n\nExample:\n  perfgate doctor"
    )]
    Doctor,
    /// Show or clear the cache
    Cache(cache::Arguments),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  perfgate completions bash > ~/.local/share/bash-completion/completions/perfgate"
    )]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of the config or of the report
    Schema(schema::Arguments),
    #[command(hide = true)]
    Action(action::Arguments),
}

pub fn run() -> Finish {
    crate::sys::host::keep_to_own_name_services();
    let (words, console) = (Vec::from_iter(std::env::args_os()), Console::new());
    let arguments = Arguments::try_parse_from(&words).unwrap_or_else(|error| {
        if error.use_stderr() && words.get(1).is_some_and(|command| command == "check") {
            outputs::Outputs::named_in(&words).withdraw_all_but(&[]);
        }
        error.exit()
    });
    let outcome: Result<Finish> = match arguments.command {
        Command::Check(arguments) => check::run(arguments, &console),
        Command::Record(arguments) => record::run(arguments, &console),
        Command::History(arguments) => history::run(arguments, &console),
        Command::Bisect(arguments) => bisect::run(arguments, &console),
        Command::Comment(arguments) => comment::run(&arguments, &console),
        Command::Build(arguments) => check::build(arguments, &console),
        Command::Action(arguments) => action::run(&arguments, &console),
        Command::Profile(arguments) => profile::run(arguments, &console),
        Command::Diff(arguments) => diff::run(&arguments, &console),
        Command::Init(arguments) => init::run(arguments, &console),
        Command::Doctor => doctor::run(&console),
        Command::Cache(arguments) => cache::run(&arguments, &console),
        Command::Completions { shell } => completions(shell, &console),
        Command::Schema(arguments) => schema::run(&arguments, &console),
        Command::Report(arguments) => report::run(&arguments, &console),
    };
    outcome.unwrap_or_else(|problem| {
        console.error(&problem);
        Finish::CouldNotJudge
    })
}

fn completions(shell: clap_complete::Shell, console: &Console) -> Result<Finish> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "perfgate", &mut script);
    console.command(&String::from_utf8_lossy(&script));
    Ok(Finish::Passed)
}
