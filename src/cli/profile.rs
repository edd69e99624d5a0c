//! `perfgate profile`

use std::path::{Path, PathBuf};

use super::Finish;
use super::check::ProjectFlags;
use super::console::{Console, style_for};
use crate::diagnostic::{Diagnostic, Result};
use crate::explain::graph::Direction;
use crate::explain::view::{self, Query};
use crate::instrument::{saved, scripts};
use crate::model::{Metric, Sampler};
use crate::pipeline::profile::{self, Choice, Profiled};
use crate::plan::Options;
use crate::report::{self, terminal};
use crate::sys::{descendants, files};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Instrument {
    Callgrind,
    Perf,
    Gprof,
    Scripts,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Tree {
    TopDown,
    BottomUp,
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A benchmark's name, or a saved profile
    #[arg(value_name = "BENCH|FILE", conflicts_with = "program")]
    subject: Option<String>,
    /// What measures it [default: scripts where Python or Node runs, else callgrind]
    #[arg(long, ignore_case = true)]
    instrument: Option<Instrument>,
    /// What to show, such as `cycles` or one of the profile's events
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// Show a call tree in place of the flat profile
    #[arg(long, value_name = "DIRECTION", ignore_case = true)]
    tree: Vec<Tree>,
    /// Show the callers and callees of these functions
    #[arg(long, value_name = "GLOB")]
    function: Vec<String>,
    /// Keep only stacks that pass through these functions
    #[arg(long, value_name = "GLOB")]
    focus: Vec<String>,
    /// Drop stacks that pass through these functions
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Predict the gain from making these functions FACTOR times as fast
    #[arg(long, value_name = "GLOB=FACTOR", value_parser = parse_what_if)]
    what_if: Vec<(String, f64)>,
    /// The number of functions to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// Write folded stacks (`-` for stdout)
    #[arg(long, value_name = "PATH")]
    folded: Option<PathBuf>,
    /// Keep the instrument's own files in this folder
    #[arg(long, value_name = "DIR")]
    profiles: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectFlags,
}

const EXAMPLES: &str = "\
Examples:
  perfgate profile parse --tree top-down
  perfgate profile --instrument perf -- ./app input.txt
  perfgate profile callgrind.out.1234 --function malloc --what-if 'hash*=4'";

fn parse_what_if(text: &str) -> std::result::Result<(String, f64), String> {
    let parsed = text.rsplit_once('=').and_then(|(glob, factor)| {
        Some((
            glob.trim().to_owned(),
            factor.trim().trim_end_matches(['x', 'X', '×']).parse::<f64>().ok()?,
        ))
    });
    parsed.filter(|(_, factor)| *factor > 0.0).ok_or_else(|| "write it like `parse=4`".into())
}

pub fn run(arguments: Arguments, console: &Console) -> Result<Finish> {
    // A benchmark often shares its name with the program that it runs.
    let file = arguments
        .subject
        .as_deref()
        .map(Path::new)
        .filter(|path| path.exists() && !path.is_dir() && !is_program(path));
    let saved = file.map(saved::open).transpose()?;
    let (choice, mut query) = (choice(&arguments), query(&arguments));
    let options = Options {
        filters: arguments.subject.iter().cloned().collect(),
        ..arguments.project.options()
    };
    let measured = |choice| {
        let keep = arguments.profiles.as_deref();
        let profiled = profile::run(&options, choice, keep, &|event| console.progress(event));
        profiled.map_err(|problem| match &arguments.subject {
            Some(name) if name.contains('.') => {
                problem.during(format_args!("`{name}` is not a file, and as a benchmark"))
            }
            _ => problem,
        })
    };
    let mut view_of = |Profiled { profile, instrument, repeats }: &Profiled| {
        query.repeats = *repeats;
        let mut view = view::view(profile, instrument, &query)?;
        // Its samples also stand for waiting.
        if *instrument == scripts::NAME && arguments.metric.is_none() {
            view.label = "run time".into();
        }
        Ok(view)
    };
    let profiled = match saved {
        Some(it) => Profiled { profile: it.profile, instrument: it.instrument, repeats: 1 },
        None => descendants::supervise().and_then(|()| measured(choice))?,
    };
    // A glob may be meant for the interpreter's own functions.
    let may_be_native = choice == Choice::ByWhatRuns && profiled.instrument == scripts::NAME;
    let view = view_of(&profiled).or_else(|problem: Diagnostic| match may_be_native {
        true => measured(Choice::Callgrind).and_then(|it| view_of(&it)).or(Err(problem)),
        false => Err(problem),
    })?;
    match &arguments.folded {
        Some(path) if path == Path::new("-") => {
            return console.print(&view.folded).map(|()| Finish::Passed);
        }
        Some(path) => files::write(path, &view.folded)?,
        None => {}
    }
    console.print(&terminal::blocks(
        &report::profile::blocks(&view, arguments.top),
        style_for(&std::io::stdout()),
    ))?;
    Ok(Finish::Passed)
}

fn choice(arguments: &Arguments) -> Choice {
    let is_counted = |name: &String| !name.eq_ignore_ascii_case(Metric::SAMPLES.key);
    match arguments.instrument {
        Some(Instrument::Callgrind) => Choice::Callgrind,
        Some(Instrument::Perf) => Choice::Sampler(Sampler::Perf),
        Some(Instrument::Gprof) => Choice::Sampler(Sampler::Gprof),
        Some(Instrument::Scripts) => Choice::Sampler(Sampler::Scripts),
        // These ask for Callgrind's files and events.
        None if arguments.profiles.is_some() || arguments.metric.iter().any(is_counted) => {
            Choice::Callgrind
        }
        None => Choice::ByWhatRuns,
    }
}

fn query(arguments: &Arguments) -> Query {
    let direction = |tree: &Tree| match tree {
        Tree::TopDown => Direction::TopDown,
        Tree::BottomUp => Direction::BottomUp,
    };
    Query {
        metric: arguments.metric.clone(),
        focus: arguments.focus.clone(),
        exclude: arguments.exclude.clone(),
        trees: arguments.tree.iter().map(direction).collect(),
        functions: arguments.function.clone(),
        what_if: arguments.what_if.clone(),
        folded: arguments.folded.is_some(),
        repeats: 1,
    }
}

fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    let is_read = path.is_file()
        && std::fs::File::open(path)
            .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start))
            .is_ok();
    is_read && (start == *b"\x7fELF" || start.starts_with(b"#!"))
}
