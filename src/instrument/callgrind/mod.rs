//! Counts instructions, and simulated cache and branch events, over a whole process tree.

mod function;
mod inlining;
mod machine_code;
mod regions;
pub(super) mod strings;

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

pub use inlining::{Inlining, profile_with_origins};
pub use machine_code::executed;

use super::formats::callgrind::{Locator, Weigher, parse_weighed};
use super::valgrind::{self, Image};
use super::{Count, Counter, Counting, Regions, Run, Tool, Toolbox};
use crate::diagnostic::{Context, Diagnostic, ErrorKind, Result};
use crate::model::{
    Caveat, CaveatKind, Gap, InstrumentFacts, Marks, Measurement, Method, Metric, Profile,
    ProfileBuilder, RegionShape, Simulation,
};

pub const NAME: &str = "callgrind";

pub struct Callgrind;

impl Tool for Callgrind {
    fn facts(&self) -> InstrumentFacts {
        InstrumentFacts {
            name: NAME,
            label: NAME,
            method: Method::Draws,
            gates: &[Metric::INSTRUCTIONS, Metric::CYCLES, Metric::BRANCH_MISSES],
            details: &Metric::SIMULATED_DETAILS,
            is_routine: true,
        }
    }
}

impl Counter for Callgrind {
    fn count(&self, toolbox: &Toolbox, run: &Run<'_>, settings: Counting<'_>) -> Result<Count> {
        match settings.inside {
            Some(shape) => function::count(toolbox, run, settings.detailed, shape),
            None => count(toolbox, run, settings.detailed),
        }
    }

    fn read(&self, files: &[PathBuf]) -> Result<Profile> {
        read(files)
    }

    fn survey(
        &self,
        toolbox: &Toolbox,
        run: &Run<'_>,
        pattern: &str,
    ) -> Result<(Count, RegionShape)> {
        function::survey(toolbox, run, pattern)
    }

    fn regions(
        &self,
        toolbox: &Toolbox,
        run: &Run<'_>,
        detailed: bool,
        marks: Marks,
    ) -> Result<Regions> {
        regions::run(toolbox, run, detailed, marks)
    }
}

/// A forked child starts with its parent's counts, and `exec` drops them. Writing them out first
/// cures both.
const BOUNDARIES: [&str; 14] = [
    "fork",
    "fork@*",
    "_Fork",
    "vfork",
    "vfork@*",
    "posix_spawn",
    "posix_spawn@*",
    "posix_spawnp",
    "posix_spawnp@*",
    "execve",
    "execveat",
    "fexecve",
    "syscall.Exec",
    "perfgate_process_boundary",
];

const FIXED_CACHE: [&str; 3] = ["--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"];

/// The cache and branch simulation that the benchmark asks for, if `detailed`.
pub(super) fn simulation_options(run: &Run<'_>, detailed: bool) -> Vec<String> {
    let Simulation { cache, branches, .. } = run.benchmark.simulation;
    let switch = |name: &str, wanted: bool| {
        format!("--{name}-sim={}", if detailed && wanted { "yes" } else { "no" })
    };
    let geometry = FIXED_CACHE
        .into_iter()
        .filter(|_| detailed && cache && run.benchmark.conditions.fixed_cache);
    [switch("cache", cache), switch("branch", branches)]
        .into_iter()
        .chain(geometry.map(String::from))
        .collect()
}

fn simulate(
    toolbox: &Toolbox,
    run: &Run<'_>,
    detailed: bool,
    more: impl IntoIterator<Item = String>,
) -> Result<Vec<Gap>> {
    let mut options: Vec<String> =
        ["--combine-dumps=yes", "--collect-systime=yes", "--dump-instr=yes"]
            .map(String::from)
            .into();
    if let Some(requests) = run.benchmark.region.requests() {
        options.extend((!requests.instrument_at_start).then(|| "--instr-atstart=no".into()));
        options.extend((!requests.collect_at_start).then(|| "--collect-atstart=no".into()));
    }
    options.extend(simulation_options(run, detailed).into_iter().chain(more));
    valgrind::simulate(toolbox, run, NAME, options)
}

fn boundaries() -> impl Iterator<Item = String> {
    BOUNDARIES.into_iter().map(|name| format!("--dump-before={name}"))
}

pub fn count(toolbox: &Toolbox, run: &Run<'_>, detailed: bool) -> Result<Count> {
    let gaps = simulate(toolbox, run, detailed, boundaries())?;
    count_all(run.folder, gaps).map_err(|problem| match run.benchmark.region.requests() {
        Some(_) if problem.kind == ErrorKind::EmptyProfile => {
            problem.help("check that the program makes the requests that `requests` leaves to it")
        }
        _ => problem,
    })
}

/// Everything that a run's processes counted.
fn count_all(folder: &Path, mut gaps: Vec<Gap>) -> Result<Count> {
    let images = valgrind::images(folder)?;
    let files: Vec<PathBuf> = images.iter().map(|image| image.path.clone()).collect();
    strings::note(&files)?;
    let (profile, triggers) = add_up(&files, ProfileBuilder::without_lines(), None)?;
    let mut all = Vec::new();
    for (image, triggers) in images.iter().zip(triggers) {
        if !image.is_replaced_by(&images)
            && triggers.last().is_none_or(|trigger| trigger != "Program termination")
        {
            return Err(Diagnostic::new("one of its processes was killed before Callgrind could write its counts, so the profile is empty or truncated")
                .help("stop helper processes with SIGTERM, not SIGKILL, and check that the machine has enough memory"));
        }
        all.push(Dumps { image: image.clone(), triggers });
    }
    gaps.extend(unseen_boundary(&all));
    Ok(Count { gaps, ..counted(profile, files)? })
}

/// For files of Callgrind's format, in which something must have been counted.
pub fn counted(profile: Profile, files: Vec<PathBuf>) -> Result<Count> {
    let totals = Measurement::of_profile(&profile);
    if totals.get(Metric::INSTRUCTIONS).is_none_or(|count| count <= 0.0) {
        return Err(Diagnostic::new("Callgrind's profile is empty").kind(ErrorKind::EmptyProfile).help("check that the benchmark runs under `valgrind --tool=callgrind`, and that the disk has space"));
    }
    Ok(Count { totals, profile, files, gaps: Vec::new() })
}

/// The sum of some files, which may be Cachegrind's too. It has no lines.
pub fn read(files: &[PathBuf]) -> Result<Profile> {
    Ok(add_up(files, ProfileBuilder::without_lines(), None)?.0)
}

/// Copies the files to `folder`, under names that KCachegrind offers to open.
pub fn keep(files: &[PathBuf], tool: &str, folder: &Path) -> Result<()> {
    files.iter().zip(1..).try_for_each(|(path, number)| {
        crate::sys::files::copy_entry(path, &folder.join(format!("{tool}.out.{number}")))
    })
}

/// What made Callgrind write each part of one file.
struct Dumps {
    image: Image,
    triggers: Vec<String>,
}

/// Also gives each file's triggers.
fn add_up(
    files: &[PathBuf],
    mut builder: ProfileBuilder,
    mut locate: Option<Locator<'_>>,
) -> Result<(Profile, Vec<Vec<String>>)> {
    let (mut scales, mut triggers) = (strings::Scales::default(), Vec::new());
    for path in files {
        let has_strings = scales.turn_to(path)?;
        let weigh: Weigher<'_> = &mut |instruction| scales.weigh(instruction);
        let locate = locate.as_mut().map(|locate| locate as Locator<'_>);
        triggers.push(read_into(path, &mut builder, locate, has_strings.then_some(weigh))?);
    }
    let mut profile = builder.finish();
    scales.lower_calls(&mut profile);
    Ok((profile, triggers))
}

fn read_into(
    path: &Path,
    builder: &mut ProfileBuilder,
    locate: Option<Locator<'_>>,
    weigh: Option<Weigher<'_>>,
) -> Result<Vec<String>> {
    let file = File::open(path).cannot("read", path)?;
    if file.metadata().cannot("read", path)?.len() == 0 {
        return Ok(Vec::new());
    }
    parse_weighed(BufReader::with_capacity(1 << 16, file), builder, locate, weigh).map_err(
        |problem| {
            problem.during("Valgrind's profile is damaged").or_help("check that the disk has space")
        },
    )
}

/// Without symbols, Callgrind cannot see a fork or an exec coming.
fn unseen_boundary(all: &[Dumps]) -> Option<Gap> {
    let is_exec =
        |trigger: &String| trigger.to_lowercase().contains("exec") || trigger.contains("boundary");
    let lost = all.iter().any(|dumps| {
        dumps.triggers.last().is_none_or(|last| last != "Program termination" && !is_exec(last))
    });
    let repeated =
        all.iter().filter(|child| child.image.process != child.image.started_by).any(|child| {
            let is_parent = |other: &&Dumps| {
                other.image.depth == child.image.depth
                    && other.image.process == child.image.started_by
            };
            all.iter().find(is_parent).is_some_and(|parent| {
                !parent.triggers.iter().any(|trigger| trigger.starts_with("--dump-before"))
            })
        });
    let message = match (lost, repeated) {
        (true, _) => {
            "a program without symbols called `exec`, so the work before that was not counted"
        }
        (_, true) => "a program without symbols forked, so the work before that was counted twice",
        _ => return None,
    };
    Some(
        Caveat::new(CaveatKind::ProcessTree, message)
            .remedy("do not strip it, or link it dynamically")
            .blinding(),
    )
}
