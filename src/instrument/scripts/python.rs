//! Reads what `sampler.c` and `agent.py` wrote.

use std::collections::BTreeMap;
use std::path::Path;

use super::coverage::{Coverage, Place};
use super::stacks::{Frame, Stacks};
use crate::model::{Language, Position};
use crate::sys::files;

pub const STACKS: &str = "python.stacks";
const CALLS: &str = "python.calls";
/// The file of the plugin for pytest, and how its functions that hold the measured region begin.
const PLUGIN: (&str, &str) = ("/perfgate_pytest.py", "measure");
/// A thread that has no core is not sampled, so a busy one may be silent for this long.
const TIME_SLICE_NS: u64 = 5_000_000;

struct Sample<'a> {
    clock: u64,
    thread: u64,
    nanoseconds: u64,
    is_idle: bool,
    stack: &'a str,
}

struct Printed<'a> {
    file: &'a str,
    line: Option<u32>,
    name: &'a str,
}

fn sample(text: &str) -> Option<Sample<'_>> {
    let (heading, stack) = text.split_once('\n')?;
    let mut words = heading.split(' ');
    let mut number = || words.next()?.parse().ok();
    let (clock, thread, nanoseconds) = (number()?, number()?, number()?);
    Some(Sample { clock, thread, nanoseconds, is_idle: words.next()? == "idle", stack })
}

/// Waiting counts only while nothing else is sampled, or a worker's time would be counted twice.
fn without_overlaps(mut samples: Vec<Sample<'_>>) -> Vec<Sample<'_>> {
    samples.sort_by_key(|it| it.clock);
    let marks: Vec<_> = samples.iter().map(|it| (it.clock, it.thread, it.is_idle)).collect();
    let is_overlapped = |it: &Sample<'_>| {
        let first = marks.partition_point(|&(clock, ..)| clock + TIME_SLICE_NS < it.clock);
        let mut near = marks[first..].iter().take_while(|mark| mark.0 < it.clock + TIME_SLICE_NS);
        // Of two that wait, the older is likely to wait for the younger.
        near.any(
            |&(_, thread, is_idle)| if is_idle { thread > it.thread } else { thread != it.thread },
        )
    };
    samples.retain(|it| !it.is_idle || !is_overlapped(it));
    samples
}

fn printed(line: &str) -> Option<Printed<'_>> {
    let (file, rest) = line.strip_prefix("  File \"")?.rsplit_once("\", line ")?;
    let (line, name) = rest.split_once(" in ")?;
    Some(Printed { file, line: line.parse().ok().filter(|&line| line > 0), name })
}

/// The interpreter prints all but ASCII as `\xe9`, `\u20ac` or `\U0001f600`.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('\\');
    let first = pieces.next().unwrap_or_default().to_owned();
    let decoded = |piece: &str| {
        let end = [('x', 3), ('u', 5), ('U', 9)].iter().find(|it| piece.starts_with(it.0))?.1;
        let character = char::from_u32(u32::from_str_radix(piece.get(1..end)?, 16).ok()?)?;
        Some(format!("{character}{}", &piece[end..]))
    };
    pieces.fold(first, |all, piece| all + &decoded(piece).unwrap_or_else(|| format!("\\{piece}")))
}

/// `None` for a stack that a harness does not measure.
fn frames(text: &str, cwd: &Path, stacks: &mut Stacks<'_>) -> Option<Vec<Frame>> {
    let mut all: Vec<Printed<'_>> = text.lines().filter_map(printed).collect();
    if let Some(harness) = all.iter().position(|it| it.file.ends_with(PLUGIN.0)) {
        all[harness].name.starts_with(PLUGIN.1).then_some(())?;
        all.truncate(harness);
        if all.is_empty() {
            return Some(vec![stacks.outside("(the harness, and built-ins that it calls)")]);
        }
    }
    all.retain(|it| !it.file.ends_with("/sitecustomize.py") && it.file != "<shim>");
    let frame = |Printed { file, line, name }: &Printed<'_>| {
        let (file, name) = (unescaped(file), unescaped(name));
        let file = match file.strip_prefix("<frozen ").and_then(|it| it.strip_suffix('>')) {
            Some(module) => module.into(),
            None if file.starts_with('<') => file,
            None => cwd.join(file).to_string_lossy().into_owned(),
        };
        let source = stacks.source(&file, Language::Python);
        let is_part = name.starts_with('<') && name != "<module>";
        let name = match (source.outline.as_ref(), *line) {
            _ if name == "<module>" => None,
            (Some(outline), Some(line)) => outline
                .named_at(line, &name)
                .or_else(|| outline.at_line(line))
                .and_then(|index| outline.functions[index].name.as_deref()),
            _ => Some(name.as_str()),
        };
        let position = line.map(|line| Position { file: source.id, line });
        Frame { function: stacks.function(&source, name), position, is_part }
    };
    Some(all.iter().rev().map(frame).collect())
}

pub fn read_samples(folder: &Path, cwd: &Path, period: u64, stacks: &mut Stacks<'_>) {
    let text = files::read_text(&folder.join(STACKS));
    let mut totals: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
    for it in without_overlaps(text.split("\n@ ").filter_map(sample).collect()) {
        let (samples, nanoseconds) = totals.entry(it.stack).or_default();
        // No signal ends a long system call, so its one sample stands for many.
        *samples += (it.nanoseconds / period).max(1);
        *nanoseconds += it.nanoseconds;
    }
    for (stack, (samples, nanoseconds)) in totals {
        let frames = frames(stack, cwd, stacks).unwrap_or_default();
        stacks.add(&frames, samples as i64, nanoseconds as f64);
    }
}

/// `None` if no interpreter took part, or one lost sight of its calls.
pub fn read_coverage(folder: &Path, is_meant: &dyn Fn(u64) -> bool) -> Option<Coverage> {
    let text = files::read_text(&folder.join(CALLS));
    let mut coverage = Coverage::default();
    for line in text.lines() {
        let (moment, line) = line.split_once(' ')?;
        match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
            ["began"] => coverage.interpreters += 1,
            ["threads", more] => {
                *coverage.watched_threads.get_or_insert(0) += more.parse::<usize>().ok()?
            }
            ["loaded", _, _, file] => *coverage.loads.entry(file.into()).or_default() += 1,
            [word @ ("ran" | "inspected"), line, name, file] => {
                let place = Place::Named { line: line.parse().ok()?, name: name.into() };
                if is_meant(moment.parse().ok()?) && !file.starts_with('<') {
                    let covered = coverage.files.entry(file.into()).or_default();
                    if word == "ran" { &mut covered.ran } else { &mut covered.inspected }
                        .insert(place);
                }
            }
            _ => return None,
        }
    }
    (!text.is_empty()).then_some(coverage)
}
