//! Cuts labelled regions out of Callgrind's files. Each becomes a file of its own.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use super::{boundaries, simulate, weights};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::instrument::{Regions, Run, Toolbox, valgrind};
use crate::model::{GapKind, LAST_ROUND, Marks, TimerFunctions, driven_label};

/// Every line then stands by itself, so lines can be left out.
pub(super) const PLAIN: [&str; 2] = ["--compress-strings=no", "--compress-pos=no"];
/// Before a label, a driver takes back what it has dumped under it.
const FORGET: &str = "Forget: ";
const MOST_LABELS: usize = 10_000;

pub fn run(toolbox: &Toolbox, run: &Run<'_>, detailed: bool, marks: Marks) -> Result<Regions> {
    let options: Vec<String> = match marks {
        Marks::Requests => boundaries().collect(),
        Marks::Driver => boundaries().chain([valgrind::WAITS_TO_COUNT.into()]).collect(),
        Marks::Timer(TimerFunctions { start, finish, resume, pause }) => {
            [("after", start), ("before", finish), ("after", resume), ("before", pause)]
                .map(|(when, name)| format!("--dump-{when}={name}"))
                .into()
        }
    };
    let mut gaps =
        simulate(toolbox, run, detailed, options.into_iter().chain(PLAIN.map(String::from)))?;
    // A process that is left running may be of no region.
    gaps.retain(|it| matches!(it.kind, GapKind::Unlike | GapKind::Arithmetic));
    let (mut regions, inside) = (Files::new(), valgrind::started_inside(run.folder));
    for image in valgrind::images(run.folder)? {
        let (mut timer, mut waiting) = (Timer::default(), Vec::new());
        let started_in = inside.get(&image.process).or(inside.get(&image.started_by));
        let started_in = started_in.map(|number| driven_label(*number as usize - 1));
        each_part(
            &image.path,
            &|name| !name.starts_with("perfgate_region_"),
            &mut |trigger, text| {
                let label = match marks {
                    _ if started_in.is_some() => started_in.as_deref(),
                    Marks::Timer(functions) => timer.label(functions, trigger, &mut regions),
                    // A fork inside a region splits it.
                    _ if trigger.starts_with("--dump-before") => {
                        waiting.extend(text);
                        return Ok(());
                    }
                    _ => trigger
                        .strip_prefix("Client Request: ")
                        .filter(|label| !label.starts_with("Metadata: ")),
                };
                let earlier = std::mem::take(&mut waiting);
                let Some(label) = label else { return Ok(()) };
                if matches!(marks, Marks::Driver)
                    && let Some(path) =
                        label.strip_prefix(FORGET).and_then(|label| regions.get(label))
                {
                    return crate::sys::files::write(path, "");
                }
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
    let own = |(label, path): (String, PathBuf)| {
        let gaps = gaps.iter().cloned().chain(weights::note([&path])?).collect();
        Ok((label, (path, gaps)))
    };
    regions.into_iter().map(own).collect()
}

/// By label.
type Files = BTreeMap<String, PathBuf>;

/// Follows a harness's timer through the dumps that its functions trigger.
#[derive(Default)]
struct Timer {
    running: usize,
    is_threaded: bool,
    is_paused: bool,
}

impl Timer {
    /// The label of the part that ends with `trigger`. A new round drops the one before it.
    fn label(
        &mut self,
        functions: TimerFunctions,
        trigger: &str,
        regions: &mut Files,
    ) -> Option<&'static str> {
        let was_timed = self.running > 0 && (self.is_threaded || !self.is_paused);
        let is = |name: &str| trigger.contains(name);
        if is(functions.start) && self.running == 0 {
            regions.clear();
            *self = Self { running: 1, ..Self::default() };
        } else if is(functions.start) {
            (self.running, self.is_threaded) = (self.running + 1, true);
        } else if is(functions.finish) {
            self.running = self.running.saturating_sub(1);
        } else if is(functions.pause) || is(functions.resume) {
            self.is_paused = is(functions.pause);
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
    let mut is_of_call = false;
    for line in BufReader::new(File::open(path).cannot("read", path)?).split(b'\n') {
        let mut line = line.cannot("read", path)?;
        if std::mem::replace(&mut is_of_call, line.starts_with(b"calls=")) {
            without_wrapped_costs(&mut line);
        }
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

/// Zeroing the counts forgets the calls that other threads are in, whose costs then come out below zero.
fn without_wrapped_costs(line: &mut Vec<u8>) {
    const DIGITS_OF_WRAPPED: usize = 20;
    let words = || line.split(|&byte| byte == b' ');
    if words().any(|word| word.len() == DIGITS_OF_WRAPPED) {
        *line = words().take(2).collect::<Vec<_>>().join(&b' ');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_another_thread_was_in_costs_nothing() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let call = "fn=monitor\n0x1 5 7\ncfn=sleep\ncalls=0 0x9 1\n0x2 6";
        std::fs::write(&file, format!("{call} 18446744073709551224 3\ntotals: 7\n")).unwrap();
        let mut kept: Vec<u8> = Vec::new();
        let mut keep = |_: &str, text: &[u8]| {
            kept.extend(text);
            Ok(())
        };
        each_part(file.path(), &|_| true, &mut keep).unwrap();
        assert_eq!(String::from_utf8(kept).unwrap(), format!("{call}\n"));
    }
}
