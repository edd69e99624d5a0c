//! Adds up what the processes of a run counted.

use std::path::{Path, PathBuf};

use super::output::read_into;
use super::simulation::SPAWNS_AT_ONCE;
use super::weights;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::instrument::Count;
use crate::instrument::formats::callgrind::{Locator, Weigher};
use crate::instrument::valgrind::{self, Image};
use crate::model::{Gap, GapKind, Measurement, Metric, Profile, ProfileBuilder};

/// Everything that a run's processes counted.
pub fn count_all(folder: &Path, mut gaps: Vec<Gap>) -> Result<Count> {
    let images = valgrind::images(folder)?;
    let served = valgrind::images_of_servers(folder)?;
    let files: Vec<PathBuf> = images.iter().chain(&served).map(|it| it.path.clone()).collect();
    gaps.extend(weights::note(&files)?);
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

/// What made Callgrind write each part of one file.
struct Dumps {
    image: Image,
    triggers: Vec<String>,
}

impl Dumps {
    fn is_child_of(&self, other: &Self) -> bool {
        other.image.depth == self.image.depth && other.image.process == self.image.started_by
    }
}

/// Also gives each file's triggers.
pub fn add_up(
    files: &[PathBuf],
    mut builder: ProfileBuilder,
    mut locate: Option<Locator<'_>>,
) -> Result<(Profile, Vec<Vec<String>>)> {
    let (mut scales, mut triggers) = (weights::Scales::default(), Vec::new());
    for path in files {
        let has_note = scales.turn_to(path)?;
        let weigh: Weigher<'_> = &mut |instruction| scales.weigh(instruction);
        let locate = locate.as_mut().map(|locate| locate as Locator<'_>);
        triggers.push(read_into(path, &mut builder, locate, has_note.then_some(weigh))?);
    }
    let mut profile = builder.finish();
    scales.lower_calls(&mut profile);
    Ok((profile, triggers))
}

/// Without symbols, Callgrind cannot see a fork or an exec coming.
fn unseen_boundary(all: &[Dumps]) -> Option<Gap> {
    let is_exec =
        |trigger: &String| trigger.to_lowercase().contains("exec") || trigger.contains("boundary");
    let spawns = |parent: &Dumps| parent.triggers.iter().any(|it| it.ends_with(SPAWNS_AT_ONCE));
    let lost = all.iter().any(|dumps| match dumps.triggers.last() {
        Some(last) => last != "Program termination" && !is_exec(last),
        None => !all.iter().any(|other| dumps.is_child_of(other) && spawns(other)),
    });
    let repeated =
        all.iter().filter(|child| child.image.process != child.image.started_by).any(|child| {
            all.iter().find(|other| child.is_child_of(other)).is_some_and(|parent| {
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
    Some(Gap::new(GapKind::Lost, message, "do not strip it, or link it dynamically"))
}
