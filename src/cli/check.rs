//! `perfgate check` and `perfgate build`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::console::Console;
use super::outputs::Outputs;
use super::{Finish, last_word};
use crate::config;
use crate::diagnostic::Result;
use crate::forge::baseline;
use crate::judge;
use crate::model::{Limits, Metric, Policy, Report, Shard};
use crate::pipeline::{blank_report, check, list, prebuild};
use crate::plan::{Acceptance, Definitions, Options, Target};
use crate::report::document::tidy;
use crate::sys::descendants;
use crate::sys::git::Repository;

/// Which project, and how it is built.
#[derive(clap::Args)]
pub struct ProjectFlags {
    /// The config file [default: the nearest perfgate.toml]
    #[arg(long, value_name = "PATH")]
    config: Option<PathBuf>,
    /// Build each side with this shell command
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// Simulate this many runs at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Neither use nor keep builds and counts of other runs
    #[arg(long)]
    no_cache: bool,
    /// Measure this command in place of the config's benchmarks
    #[arg(last = true, value_name = "PROGRAM")]
    program: Vec<String>,
}

impl ProjectFlags {
    pub fn options(self) -> Options {
        Options {
            config: self.config,
            build: self.build,
            program: self.program,
            without_cache: self.no_cache,
            jobs: self.jobs.map(usize::from),
            ..Options::default()
        }
    }
}

#[derive(clap::Args)]
pub struct LimitFlags {
    /// A limit for every benchmark: `2%` for instructions, `time=15%`, `cycles=off`
    #[arg(long, value_name = "LIMIT", value_parser = config::parse_threshold_flag)]
    threshold: Vec<(Metric, Option<f64>)>,
}

impl LimitFlags {
    pub fn limits(&self) -> Limits {
        Limits(self.threshold.iter().copied().collect())
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Whose {
    Head,
    Base,
}

impl From<Whose> for Definitions {
    fn from(whose: Whose) -> Self {
        match whose {
            Whose::Head => Self::Head,
            Whose::Base => Self::Base,
        }
    }
}

#[derive(clap::Args)]
pub struct Comparison {
    /// Run only these benchmarks: whole names, parts of names, or globs
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    limits: LimitFlags,
    /// Exit 2 when a result is inconclusive
    #[arg(long)]
    strict: bool,
    /// Pass when there is nothing to compare
    #[arg(long)]
    allow_empty: bool,
    /// Whose definitions and limits apply to a benchmark that both sides have [default: head]
    #[arg(long, value_name = "SIDE", ignore_case = true)]
    definitions: Option<Whose>,
    /// Let this benchmark regress or go: a name or a glob
    #[arg(long, value_name = "BENCH")]
    accept: Vec<String>,
    /// Report the verdict, but exit 0 whatever it is
    #[arg(long)]
    report_only: bool,
    /// Stop after this long, and report what is left unmeasured
    #[arg(long, value_name = "DURATION", value_parser = config::parse_duration)]
    deadline: Option<std::time::Duration>,
    /// Measure a benchmark even if all that it uses is the same on both sides
    #[arg(long)]
    measure_all: bool,
    /// Run part I of N of the benchmarks
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<Shard>,
    /// Use the sides that `perfgate build` left in this folder
    #[arg(long, value_name = "DIR")]
    prebuilt: Option<PathBuf>,
    /// Keep raw Callgrind files and folded stacks in this folder
    #[arg(long, value_name = "DIR")]
    profiles: Option<PathBuf>,
}

impl Comparison {
    pub fn options(self) -> Options {
        let acceptance = |pattern: String| Acceptance { pattern, source: "by `--accept`".into() };
        Options {
            filters: self.filters,
            limits: self.limits.limits(),
            policy: Policy {
                strict: self.strict,
                allow_empty: self.allow_empty,
                report_only: self.report_only,
            },
            definitions: self.definitions.map(Definitions::from),
            acceptances: self.accept.into_iter().map(acceptance).collect(),
            shard: self.shard,
            deadline: self.deadline,
            measure_all: self.measure_all,
            prebuilt: self.prebuilt,
            profiles: self.profiles,
            ..self.project.options()
        }
    }
}

fn parse_shard(text: &str) -> std::result::Result<Shard, String> {
    let numbers = text
        .split_once('/')
        .and_then(|(index, count)| Some((index.trim().parse().ok()?, count.trim().parse().ok()?)));
    let valid = numbers.filter(|&(index, count)| (1..=count).contains(&index) && count <= 1000);
    valid
        .map(|(index, count)| Shard { index, count, benchmarks: None })
        .ok_or_else(|| "write it like 1/4, counting from 1, with 1,000 shards at most".into())
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Compare with the merge base of this branch, tag or commit [default: the pull request's
    /// base, or else the default branch]
    #[arg(long, value_name = "REF")]
    baseline: Option<String>,
    /// Print the names of head's benchmarks, and measure nothing
    #[arg(long, conflicts_with_all = ["json", "markdown", "html", "junit", "shard", "prebuilt"])]
    list: bool,
    /// Show what would be checked and against which limits, and measure nothing
    #[arg(long, conflicts_with_all = ["list", "markdown", "html", "junit"])]
    plan: bool,
    #[command(flatten)]
    comparison: Comparison,
    #[command(flatten)]
    outputs: Outputs,
}

const EXAMPLES: &str = "\
Examples:
  perfgate check
  perfgate check --list
  perfgate check --baseline main --plan
  perfgate check --baseline v1.2 'parse*' --threshold 1% --threshold time=15%
  perfgate check --baseline main --build make -- ./app input.txt";

/// An empty `--baseline` is a script's mistake, and does not ask for the default.
fn target(given: Option<String>) -> Result<Target> {
    let (baseline, name) = match given {
        Some(given) => (given.trim().to_owned(), None),
        None => baseline::by_default(&Repository::current()?)?,
    };
    Ok(Target::Change { baseline, name })
}

pub fn run(arguments: Arguments, console: &Console) -> Result<Finish> {
    arguments.outputs.begin()?;
    descendants::supervise()?;
    let options = Options { outputs: arguments.outputs.paths(), ..arguments.comparison.options() };
    if arguments.list {
        let (names, caveats) = list::run(&options, &|event| console.progress(event))?;
        caveats.iter().for_each(|caveat| {
            console.aside(&format!("warning: {}\n", tidy(&caveat.message, 1000)))
        });
        return console
            .print(&names.iter().map(|name| format!("{name}\n")).collect::<String>())
            .map(|()| Finish::Passed);
    }
    let target = target(arguments.baseline);
    if arguments.plan {
        let plan = check::plan(&options, &target?, &|event| console.progress(event))?;
        arguments.outputs.deliver_plan(&plan, console)?;
        return Ok(if plan.errors.is_empty() { Finish::Passed } else { Finish::CouldNotJudge });
    }
    let deliver = |report: &Report| {
        console.aside("\n");
        arguments.outputs.deliver(report, console)
    };
    match target {
        Ok(target) => last_word::check_and_deliver(&options, &target, console, &deliver),
        Err(problem) => {
            deliver(&judge::unplanned(Report { policy: options.policy, ..blank_report() }, problem))
        }
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  perfgate build --baseline main --out built\n  perfgate check --baseline main --prebuilt built --shard 1/4"
)]
pub struct BuildArguments {
    /// Build the merge base of this branch, tag or commit as base [default: as for `check`]
    #[arg(long, value_name = "REF")]
    baseline: Option<String>,
    /// The folder to leave both sides in
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Whose config decides what the sides share [default: head]
    #[arg(long, value_name = "SIDE", ignore_case = true)]
    definitions: Option<Whose>,
    #[command(flatten)]
    project: ProjectFlags,
}

pub fn build(arguments: BuildArguments, console: &Console) -> Result<Finish> {
    descendants::supervise()?;
    let definitions = arguments.definitions.map(Definitions::from);
    let options = Options { definitions, ..arguments.project.options() };
    prebuild::run(&options, &target(arguments.baseline)?, &arguments.out, &|event| {
        console.progress(event)
    })?;
    console.step("Finished", &format!("both sides are in {}", arguments.out.display()));
    Ok(Finish::Passed)
}
