//! The files that each program of a simulated run leaves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::diagnostic::{Context, Result};
use crate::model::{Gap, GapKind};
use crate::sys::files;

/// The folder, inside a run's, for the files of its servers.
pub const SERVERS: &str = "servers";
/// Starts the name of an empty file, which goes on with a process and the region that started it.
pub const INSIDE: &str = "inside.";

/// One program in one process, as an output file's name records it.
#[derive(Clone, Debug)]
pub struct Image {
    pub path: PathBuf,
    /// How many `exec`s led to this program.
    pub depth: u32,
    /// The process that started the program.
    pub started_by: u32,
    /// The process that wrote the file. It differs after a fork.
    pub process: u32,
}

pub fn images(folder: &Path) -> Result<Vec<Image>> {
    files_of_images(folder, ".out.")
}

impl Image {
    /// Whether its process went on as one of `others`.
    pub fn is_replaced_by(&self, others: &[Image]) -> bool {
        others.iter().any(|next| next.started_by == self.process && next.depth == self.depth + 1)
    }

    fn place(&self) -> (u32, u32, u32) {
        (self.depth, self.started_by, self.process)
    }
}

/// What the servers counted. They are stopped and not ended, and only a part of their life is counted.
pub fn images_of_servers(folder: &Path) -> Result<Vec<Image>> {
    let own = folder.join(SERVERS);
    if own.exists() { images(&own) } else { Ok(Vec::new()) }
}

/// For each process that was started while a region was open, that region's number.
pub fn started_inside(folder: &Path) -> BTreeMap<u32, u32> {
    let parse = |name: &str| {
        let (process, region) = name.strip_prefix(INSIDE)?.split_once('.')?;
        process.parse().ok().zip(region.parse().ok())
    };
    files::entries(folder).filter_map(|entry| parse(entry.file_name().to_str()?)).collect()
}

/// `mark` comes before the numbers in their names.
fn files_of_images(folder: &Path, mark: &str) -> Result<Vec<Image>> {
    let parse = |path: PathBuf| {
        let mut numbers = path
            .file_name()?
            .to_str()?
            .split_once(mark)?
            .1
            .split('.')
            .map(|part| part.parse().ok());
        Some(Image {
            depth: numbers.next()??,
            started_by: numbers.next()??,
            process: numbers.next()??,
            path: path.clone(),
        })
    };
    let mut images: Vec<Image> = folder
        .read_dir()
        .cannot("list", folder)?
        .flatten()
        .filter_map(|entry| parse(entry.path()))
        .collect();
    images.sort_by_key(Image::place);
    Ok(images)
}

/// Every process starts a log, but only one that Valgrind sees to its end leaves counts.
pub fn lost_process(folder: &Path, log: &str) -> Result<Option<Gap>> {
    let started = files_of_images(folder, "log.")?;
    let finished: BTreeSet<_> = images(folder)?.iter().map(Image::place).collect();
    let is_lost =
        |each: &Image| !finished.contains(&each.place()) && !each.is_replaced_by(&started);
    let has_crashed = ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"].iter().any(|signal| {
        log.lines().any(|line| line.contains("Process terminating") && line.contains(signal))
    });
    let (message, remedy) = if started.iter().any(is_lost) {
        (
            "one of its processes was killed or left running, so that process's work was not counted",
            "wait for helper processes, and stop them with SIGTERM, not SIGKILL",
        )
    } else if has_crashed {
        (
            "one of its processes crashed under simulation, so the rest of that one's work was not counted",
            "run it under `valgrind --trace-children=yes` to see why",
        )
    } else {
        return Ok(None);
    };
    Ok(Some(Gap::new(GapKind::Lost, message, remedy)))
}
