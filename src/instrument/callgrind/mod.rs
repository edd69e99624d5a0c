//! Counts instructions, and simulated cache and branch events, over a whole process tree.

mod inlining;

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

pub use inlining::Inlining;

use super::formats::callgrind::parse_into;
use super::valgrind::{self, Image};
use super::{Count, Run, Toolbox};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::{Caveat, Measurement, Metric, Profile, ProfileBuilder};

pub const NAME: &str = "callgrind";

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

pub const FIXED_CACHE: [&str; 3] = ["--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"];

/// `detailed` adds the cache and branch simulation that the benchmark asks for.
pub fn count(toolbox: &Toolbox, run: &Run<'_>, detailed: bool) -> Result<Count> {
    let simulation = run.benchmark.simulation;
    let mut options: Vec<String> = vec![
        "--combine-dumps=yes".into(),
        "--collect-systime=yes".into(),
        "--dump-instr=yes".into(),
    ];
    options.extend(BOUNDARIES.map(|name| format!("--dump-before={name}")));
    if detailed && simulation.cache {
        options.push("--cache-sim=yes".into());
        options.extend(
            FIXED_CACHE
                .iter()
                .filter(|_| run.benchmark.conditions.fixed_cache)
                .map(ToString::to_string),
        );
    }
    if detailed && simulation.branches {
        options.push("--branch-sim=yes".into());
    }
    valgrind::simulate(toolbox, run, NAME, options)?;

    let mut builder = ProfileBuilder::default();
    let dumps = read_into(run.folder, &mut builder, None)?;
    let totals = Measurement::of_profile(&builder.finish());
    if totals.get(Metric::INSTRUCTIONS).is_none_or(|count| count <= 0.0) {
        return Err(Diagnostic::new("Callgrind's profile is empty").help("check that the benchmark runs under `valgrind --tool=callgrind`, and that the disk has space"));
    }
    Ok(Count { totals, folder: run.folder.to_owned(), doubt: doubt(&dumps) })
}

/// The sum of the profiles of `counts`.
pub fn profile(counts: &[Count]) -> Result<Profile> {
    let mut builder = ProfileBuilder::default();
    for count in counts {
        read_into(&count.folder, &mut builder, None)?;
    }
    Ok(builder.finish())
}

/// One draw's profile, with every cost on the nearest of the project's own lines.
pub fn profile_with_origins(count: &Count, inlining: &mut Inlining<'_>) -> Result<Profile> {
    let mut builder = ProfileBuilder::default();
    read_into(&count.folder, &mut builder, Some(inlining))?;
    Ok(builder.finish())
}

/// Copies the files to `folder`, under names that KCachegrind offers to open.
pub fn keep(count: &Count, folder: &Path) -> Result<()> {
    let images = valgrind::images(&count.folder)?;
    images.iter().zip(1..).try_for_each(|(image, number)| {
        crate::sys::files::copy_entry(&image.path, &folder.join(format!("callgrind.out.{number}")))
    })
}

/// What made Callgrind write each part of one file.
struct Dumps {
    image: Image,
    triggers: Vec<String>,
}

fn read_into(
    folder: &Path,
    builder: &mut ProfileBuilder,
    mut inlining: Option<&mut Inlining<'_>>,
) -> Result<Vec<Dumps>> {
    let is_located = inlining.is_some();
    let mut locate = |object: &str, address: u64| inlining.as_mut()?.origin(object, address);
    let images = valgrind::images(folder)?;
    let mut all = Vec::new();
    for image in &images {
        let file = File::open(&image.path).cannot("read", &image.path)?;
        let triggers = match file.metadata().cannot("read", &image.path)?.len() {
            0 => Vec::new(),
            _ => parse_into(
                BufReader::with_capacity(1 << 16, file),
                builder,
                is_located.then_some(&mut locate),
            )
            .map_err(|problem| {
                problem
                    .during("Callgrind's profile is damaged")
                    .or_help("check that the disk has space")
            })?,
        };
        let replaced = images
            .iter()
            .any(|next| next.started_by == image.process && next.depth == image.depth + 1);
        if !replaced && triggers.last().is_none_or(|trigger| trigger != "Program termination") {
            return Err(Diagnostic::new("one of its processes was killed before Callgrind could write its counts, so the profile is empty or truncated")
                .help("stop helper processes with SIGTERM, not SIGKILL, and check that the machine has enough memory"));
        }
        all.push(Dumps { image: image.clone(), triggers });
    }
    Ok(all)
}

/// Without symbols, Callgrind cannot see a fork or an exec coming.
fn doubt(all: &[Dumps]) -> Option<Caveat> {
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
    Some(Caveat::new("process-tree", message).remedy("do not strip it, or link it dynamically"))
}
