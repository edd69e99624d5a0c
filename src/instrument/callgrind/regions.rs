//! Cuts labelled regions out of Callgrind's files. Each becomes a file of its own.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use super::{boundaries, counted, read, simulate};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::instrument::{Count, Run, Toolbox, valgrind};
use crate::model::Caveat;

/// Every line then stands by itself, so lines can be left out.
pub(super) const PLAIN: [&str; 2] = ["--compress-strings=no", "--compress-pos=no"];
const MOST_LABELS: usize = 10_000;
const TIMER: [(&str, &str); 4] = [
    ("after", "StartKeepRunning"),
    ("before", "FinishKeepRunning"),
    ("after", "ResumeTiming"),
    ("before", "PauseTiming"),
];

/// What marks the regions.
#[derive(Clone, Copy)]
pub enum Marks {
    /// The program's own requests.
    Requests,
    /// perfgate's driver, which starts instrumentation itself.
    Driver,
    /// Calls of Google Benchmark's timer. Its last round is labelled [`LAST_ROUND`].
    GoogleTimer,
}

pub const LAST_ROUND: &str = "last round";

/// Each label's file.
pub type Regions = BTreeMap<String, PathBuf>;

pub fn run(toolbox: &Toolbox, run: &Run<'_>, detailed: bool, marks: Marks) -> Result<Regions> {
    let options: Vec<String> = match marks {
        Marks::Requests => boundaries().collect(),
        Marks::Driver => vec!["--instr-atstart=no".into()],
        Marks::GoogleTimer => {
            TIMER.map(|(when, name)| format!("--dump-{when}=benchmark::State::{name}()")).into()
        }
    };
    simulate(toolbox, run, detailed, options.into_iter().chain(PLAIN.map(String::from)))?;
    let mut regions = Regions::new();
    for image in valgrind::images(run.folder)? {
        let (mut timer, mut waiting) = (Timer::default(), Vec::new());
        each_part(
            &image.path,
            &|name| !name.starts_with("perfgate_region_"),
            &mut |trigger, text| {
                let label = match marks {
                    Marks::GoogleTimer => timer.label(trigger, &mut regions),
                    // A fork inside a region splits it.
                    Marks::Requests if trigger.starts_with("--dump-before") => {
                        waiting.extend(text);
                        return Ok(());
                    }
                    _ => trigger
                        .strip_prefix("Client Request: ")
                        .filter(|label| !label.starts_with("Metadata: ")),
                };
                let earlier = std::mem::take(&mut waiting);
                let Some(label) = label else { return Ok(()) };
                if regions.len() >= MOST_LABELS {
                    return Err(Diagnostic::new("it dumps more than the limit of 10,000 labels")
                        .help("give repeats of one region the same label"));
                }
                let (is_new, path) = (
                    !regions.contains_key(label),
                    run.folder.join(format!("region-{}", regions.len())),
                );
                let path = regions.entry(label.to_owned()).or_insert(path);
                let file = File::options()
                    .create(true)
                    .write(true)
                    .append(!is_new)
                    .truncate(is_new)
                    .open(&path);
                file.and_then(|mut file| file.write_all(&[&earlier, text].concat()))
                    .cannot("write", path)
            },
        )?;
        crate::sys::files::remove(&image.path)?;
    }
    Ok(regions)
}

/// One region's count, for each of its iterations.
pub fn count(file: &Path, iterations: u64) -> Result<Count> {
    let files = vec![file.to_owned()];
    let profile = read(&files)?;
    let starts_process = |name: &str| {
        ["fork", "_Fork", "vfork", "posix_spawn", "posix_spawnp"]
            .contains(&name.trim_start_matches("__libc_"))
    };
    let doubt =
        profile.functions.iter().any(|function| starts_process(&function.name)).then(|| {
            Caveat::new(
                "process-tree",
                "it starts another process, whose work is not counted as part of a region",
            )
            .remedy("measure that program as a command in a `[[bench]]`")
        });
    Ok(Count { doubt, ..counted(&profile, files, iterations)? })
}

/// Follows Google Benchmark's timer through the dumps that its functions trigger.
#[derive(Default)]
struct Timer {
    running: usize,
    is_threaded: bool,
    is_paused: bool,
}

impl Timer {
    /// The label of the part that ends with `trigger`. A new round drops the one before it.
    fn label(&mut self, trigger: &str, regions: &mut Regions) -> Option<&'static str> {
        let was_timed = self.running > 0 && (self.is_threaded || !self.is_paused);
        match TIMER.iter().map(|(_, name)| *name).find(|name| trigger.contains(name)) {
            Some("StartKeepRunning") if self.running == 0 => {
                regions.clear();
                *self = Self { running: 1, ..Self::default() };
            }
            Some("StartKeepRunning") => (self.running, self.is_threaded) = (self.running + 1, true),
            Some("FinishKeepRunning") => self.running = self.running.saturating_sub(1),
            Some(name) => self.is_paused = name == "PauseTiming",
            None => {}
        }
        was_timed.then_some(LAST_ROUND)
    }
}

/// Hands over each whole part of a plain file with its trigger, less the functions that fail `keep`.
pub(super) fn each_part(
    path: &Path,
    keep: &dyn Fn(&str) -> bool,
    take: &mut dyn FnMut(&str, &[u8]) -> Result<()>,
) -> Result<()> {
    let (mut trigger, mut text, mut is_kept) = (String::new(), Vec::new(), true);
    for line in BufReader::new(File::open(path).cannot("read", path)?).split(b'\n') {
        let line = line.cannot("read", path)?;
        let starts =
            |prefixes: &[&str]| prefixes.iter().any(|prefix| line.starts_with(prefix.as_bytes()));
        if let Some(name) = line.strip_prefix(b"fn=") {
            is_kept = keep(&String::from_utf8_lossy(name));
        } else if let Some(cause) = line.strip_prefix(b"desc: Trigger: ") {
            trigger = String::from_utf8_lossy(cause).trim().to_owned();
        }
        if starts(&["totals:"]) {
            take(&trigger, &text)?;
            (text, is_kept) = (Vec::new(), true);
        // The totals no longer hold, and a reader expects them of a file with these headers.
        } else if starts(&["ob=", "fl="]) || (is_kept && !starts(&["creator:", "cmd:", "summary:"]))
        {
            text.extend(line.iter().chain(b"\n"));
        }
    }
    Ok(())
}
