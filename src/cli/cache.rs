//! `perfgate cache`

use super::Finish;
use super::console::Console;
use crate::build::workspace::cache;
use crate::diagnostic::Result;
use crate::model::Unit;
use crate::model::units::amount;

#[derive(clap::Args)]
#[command(
    after_help = "PERFGATE_CACHE_DIR moves the cache, and PERFGATE_CACHE_SIZE caps it.\n\nExamples:\n  perfgate cache\n  perfgate cache clear"
)]
pub struct Arguments {
    #[arg(ignore_case = true)]
    action: Option<Action>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Remove everything that no run is using
    Clear,
}

pub fn run(arguments: &Arguments, console: &Console) -> Result<Finish> {
    if let Some(Action::Clear) = arguments.action {
        cache::prune(0)?;
    }
    let [size, most] =
        [cache::size()?, cache::most_bytes()?].map(|bytes| amount(bytes as f64, Unit::Bytes));
    console.print(&format!("{} holds {size}, of at most {most}\n", cache::folder()?.display()))?;
    Ok(Finish::Passed)
}
