//! Which compiled functions ran, by head's tripwires or profiles, and its debug information.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Candidate;
use crate::explain::functions::last_segment;
use crate::gather::HostRunner;
use crate::instrument::callgrind;
use crate::instrument::formats::symbol;
use crate::model::source::{self, words};
use crate::model::{Change, GapKind, Log, PairEvidence, Side, Sighting, Task, is_compiled};
use crate::sys::dwarf::DebugInfo;
use crate::sys::elf;

/// A function with less code may leave no trace where it is inlined.
const TRACEABLE_BYTES: u64 = 24;
/// Likewise, for one that was compiled to nothing.
const TRACEABLE_LINES: usize = 4;

type Place<'a> = (&'a str, u32);

#[derive(Default)]
pub struct Seen<'a> {
    /// The lines of every function that ran, with those of all that is inlined into it.
    lines: BTreeSet<Place<'a>>,
    /// Those in the parts of such a function that did not run.
    passed_by: BTreeSet<Place<'a>>,
    /// The functions that share a name with an edited one, and are not known to have run.
    idle: Vec<Idle<'a>>,
    /// Some benchmark's work is unknown.
    is_blind: bool,
    /// A program has none for the project's code.
    lacks_debug_information: bool,
    /// Some code that ran has none.
    is_partial: bool,
}

struct Idle<'a> {
    name: String,
    /// `None` where it may be any function of that name.
    start: Option<Place<'a>>,
    bytes: u64,
    /// It shares its code with one that ran, or is in a program that needed no measuring.
    may_have_run: bool,
}

/// What the benchmarks that use one program did.
#[derive(Default)]
struct Usage {
    ran: FxHashSet<Arc<str>>,
    is_skipped: bool,
    /// The tripwires that were met, and the ends by the starts of the code behind the others.
    met: BTreeSet<u64>,
    unmet: BTreeMap<u64, u64>,
    /// Some benchmark ran it without tripwires.
    is_unwired: bool,
}

/// `None` if no benchmark runs a program of the project's.
pub fn seen<'a>(
    runner: &HostRunner<'_>,
    built: &PairEvidence,
    change: &'a Change,
    candidates: &[Candidate<'_>],
) -> Option<Seen<'a>> {
    let (workspace, mut seen) = (runner.launcher.workspace, Seen::default());
    let mut programs: BTreeMap<&PathBuf, Usage> = BTreeMap::new();
    let logs = runner.benchmarks.iter().zip(&built.logs);
    let is_asked = change.hunks.keys().any(is_compiled);
    for (_, log) in logs.filter(|(it, _)| it.role.is_run() && is_asked) {
        let traced = log.warm_up(Side::Head).map(|it| &it.traced);
        seen.is_blind |= traced.is_none_or(|it| !it.is_traced);
        let Some(own) = traced.map(|it| &it.programs).filter(|it| !it.is_empty()) else {
            continue;
        };
        let (reach, ran) = (log.reach(), OnceCell::new());
        for program in own {
            let usage = programs.entry(program).or_default();
            let wired = reach.and_then(|it| runner.scouted.programs.get(it.wired.get(program)?));
            match wired {
                Some(_) if !usage.met.is_empty() => {}
                Some((wiring, met)) => {
                    usage.unmet =
                        wiring.unmet(met).map(|Range { start, end }| (start, end)).collect();
                    usage.met.clone_from(met);
                }
                None => {
                    let ran = ran.get_or_init(|| functions_that_ran(log));
                    seen.is_blind |= ran.is_none() && reach.is_none_or(|it| it.proof.is_none());
                    usage.ran.extend(ran.iter().flatten().cloned());
                    (usage.is_skipped, usage.is_unwired) =
                        (usage.is_skipped || ran.is_none(), true);
                }
            }
        }
    }
    let names: BTreeSet<&str> =
        candidates.iter().map(|it| it.definition.name.trim_matches('_')).collect();
    for (program, usage) in &programs {
        let inner = program.strip_prefix(workspace.live_root()).unwrap_or(program);
        seen.add(&workspace.root_of(Side::Head).join(inner), usage, change, &names);
    }
    (!programs.is_empty()).then_some(seen)
}

fn is_among<'a>(places: &BTreeSet<Place<'a>>, file: &'a str, lines: &Range<u32>) -> bool {
    places.range((file, lines.start)..(file, lines.end)).next().is_some()
}

/// In the first of head's draws that saw all of the work.
fn functions_that_ran(log: &Log) -> Option<Vec<Arc<str>>> {
    let counts = log.observations().iter().filter(|it| {
        it.request.side == Side::Head && matches!(it.request.task, Task::Count { .. })
    });
    let whole = counts
        .filter_map(|it| log.draw(it.request))
        .filter(|it| it.gaps.iter().all(|gap| gap.kind == GapKind::Arithmetic));
    // Only Callgrind's format lists all that ran.
    let profile = whole.filter_map(|draw| callgrind::read(&draw.files).ok()).next()?;
    Some(profile.functions.into_iter().map(|function| function.name).collect())
}

impl Usage {
    fn has_passed_by(&self, mut code: Range<u64>) -> bool {
        while let Some((_, &end)) =
            self.unmet.range(..=code.start).next_back().filter(|it| *it.1 > code.start)
        {
            code.start = end;
        }
        code.is_empty() && !self.is_unwired
    }
}

impl<'a> Seen<'a> {
    fn add(&mut self, program: &Path, usage: &Usage, change: &'a Change, names: &BTreeSet<&str>) {
        let info = DebugInfo::of(program);
        let mut files: FxHashMap<&str, Option<&'a str>> = FxHashMap::default();
        let mut own_places = |address: u64| -> Vec<Place<'a>> {
            let frames = info.iter().flat_map(|info| info.frames(address));
            let own = frames.filter_map(|it| {
                Some((
                    (*files.entry(it.file).or_insert_with(|| change.own_file(it.file)))?,
                    it.line,
                ))
            });
            own.collect()
        };
        let functions: Vec<_> = elf::placed_functions(program)
            .into_iter()
            .map(|(raw, addresses)| (symbol::readable(&raw), addresses))
            .collect();
        let ran: BTreeMap<u64, _> = functions
            .iter()
            .filter(|(name, it)| usage.ran.contains(name.as_str()) || usage.met.contains(&it.start))
            .map(|it| (it.1.start, it))
            .collect();
        let mut has_own_lines = false;
        // Rust's compiler writes the `main` that C's runtime calls.
        let is_rust = functions.iter().any(|(name, _)| name.starts_with("std::rt::"));
        for (name, addresses) in ran.values() {
            let rows = Vec::from_iter(info.iter().flat_map(|info| info.rows(addresses.clone())));
            let is_start_up =
                name.starts_with('_') || addresses.is_empty() || (is_rust && name == "main");
            self.is_partial |= rows.is_empty() && !is_start_up;
            for (stretch, ..) in rows {
                let places = own_places(stretch.start);
                has_own_lines |= !places.is_empty();
                if usage.has_passed_by(stretch) { &mut self.passed_by } else { &mut self.lines }
                    .extend(places);
            }
        }
        // A library that was only loaded ran nothing, with or without debug information.
        let has_worked = ran.values().any(|(name, it)| !name.starts_with('_') && !it.is_empty());
        self.lacks_debug_information |= elf::is_stripped(program) || (has_worked && !has_own_lines);
        for (name, addresses) in &functions {
            let name = last_segment(name);
            if names.contains(name.as_str()) {
                let is_told =
                    info.as_ref().is_some_and(|it| !it.frames(addresses.start).is_empty());
                let start = own_places(addresses.start).first().copied();
                let may_have_run = usage.is_skipped || ran.contains_key(&addresses.start);
                let idle =
                    Idle { name, start, bytes: addresses.end - addresses.start, may_have_run };
                // One that is told to be a library's is of no interest.
                self.idle.extend((start.is_some() || !is_told).then_some(idle));
            }
        }
    }

    pub fn sighting(
        &self,
        Candidate { file, definition }: &Candidate<'_>,
        read: &dyn Fn(&str) -> Option<String>,
    ) -> Sighting {
        if self.any_ran(file, &definition.lines) {
            return Sighting::Ran;
        }
        let is_it = |idle: &&Idle<'_>| {
            idle.name == definition.name.trim_matches('_')
                && idle
                    .start
                    .is_none_or(|(own, line)| own == *file && definition.lines.contains(&line))
        };
        let copies: Vec<&Idle<'_>> = self.idle.iter().filter(is_it).collect();
        let is_unnamed = || !self.is_partial && !self.is_named_by_what_ran(&definition.name, read);
        let is_doubted =
            self.is_blind || copies.iter().any(|it| it.start.is_none() || it.may_have_run);
        match copies.iter().map(|it| it.bytes).max() {
            _ if self.lacks_debug_information => Sighting::Unrecorded,
            _ if is_doubted => Sighting::Unsure,
            Some(TRACEABLE_BYTES..) => Sighting::Idle,
            _ if is_among(&self.passed_by, file, &definition.lines) => Sighting::Idle,
            _ if !is_unnamed() => Sighting::Unsure,
            None if definition.lines.len() < TRACEABLE_LINES => Sighting::Absent,
            _ => Sighting::Idle,
        }
    }

    /// For an edit outside a file's functions, such as a constant's. One that has none is part of others.
    pub fn sighting_of_file(&self, file: &str, has_functions: bool) -> Sighting {
        if self.any_ran(file, &(0..u32::MAX)) || !has_functions {
            Sighting::Ran
        } else if self.lacks_debug_information {
            Sighting::Unrecorded
        } else {
            Sighting::Unused
        }
    }

    fn any_ran(&self, file: &str, lines: &Range<u32>) -> bool {
        is_among(&self.lines, file, lines)
    }

    /// The compiler may then have worked out its result, and kept nothing else of it.
    fn is_named_by_what_ran(&self, name: &str, read: &dyn Fn(&str) -> Option<String>) -> bool {
        let files: BTreeSet<&str> = self.lines.iter().map(|(file, _)| *file).collect();
        files.into_iter().any(|file| {
            let text = read(file).filter(|text| text.contains(name)).unwrap_or_default();
            let definitions = source::definitions(file, &text);
            let mut mentions =
                (1..).zip(text.lines()).filter(|(_, it)| words(it).any(|it| it == name));
            mentions.any(|(line, _)| {
                definitions
                    .iter()
                    .any(|it| it.lines.contains(&line) && self.any_ran(file, &it.lines))
            })
        })
    }
}
