//! `perfgate schema`

use super::Finish;
use super::console::Console;
use crate::config::Config;
use crate::diagnostic::Result;
use crate::model::Report;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    Config,
    Report,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  perfgate schema config > perfgate.schema.json")]
pub struct Arguments {
    #[arg(ignore_case = true)]
    subject: Subject,
}

pub fn run(arguments: &Arguments, console: &Console) -> Result<Finish> {
    let schema = match arguments.subject {
        Subject::Config => schemars::schema_for!(Config),
        Subject::Report => schemars::schema_for!(Report),
    };
    console.print(&format!("{:#}\n", schema.as_value())).map(|()| Finish::Passed)
}
