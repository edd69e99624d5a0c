//! Reads what `agent.cjs` wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Deserialize;

use super::coverage::{self, Coverage, Covered};
use super::stacks::{Frame, Source, Stacks};
use crate::model::{Language, Position};
use crate::sys::files;

/// The methods that run a regular expression.
const MATCHERS: [&str; 8] =
    ["test", "exec", "match", "matchAll", "replace", "replaceAll", "search", "split"];

#[derive(Deserialize)]
struct Place {
    file: String,
    line: u32,
    column: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sampled {
    /// The root comes first.
    nodes: Vec<Node>,
    period_ns: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: u32,
    name: String,
    children: Vec<u32>,
    /// `None` for native code.
    file: Option<String>,
    is_ours: bool,
    start: Option<Place>,
    /// How its samples are shared.
    lines: Vec<(Option<Place>, u64)>,
    samples: u64,
}

#[derive(Deserialize)]
struct Noted {
    loaded: Vec<PathBuf>,
    opened: Vec<PathBuf>,
    quoted: Vec<PathBuf>,
    unclear: Vec<PathBuf>,
    ran: Vec<Place>,
    unrun: Vec<Place>,
}

/// One for each thread.
pub fn outputs(folder: &Path) -> Vec<PathBuf> {
    let own =
        files::entries(folder).filter(|it| it.file_name().to_string_lossy().starts_with("node-"));
    own.map(|entry| entry.path()).collect()
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// A function on a stack.
#[derive(Clone)]
struct Caller<'a> {
    node: &'a Node,
    source: Rc<Source>,
    /// In its source's outline.
    defined: Option<usize>,
    frame: Frame,
}

impl<'a> Caller<'a> {
    fn new(node: &'a Node, file: &str, stacks: &mut Stacks<'_>) -> Self {
        let file = node.start.as_ref().map_or(file, |start| &start.file);
        let source = stacks.source(file, Language::JavaScript);
        let placed = source.outline.as_ref().zip(node.start.as_ref());
        let defined =
            placed.and_then(|(outline, start)| outline.at_column(start.line, start.column));
        let function = placed.zip(defined).map(|((outline, _), index)| &outline.functions[index]);
        let name = match function {
            Some(function) => function.name.as_deref(),
            None if !node.name.is_empty() => Some(node.name.as_str()),
            None => (node.start.is_some() && placed.is_none()).then_some("<anonymous>"),
        };
        let is_part = function.is_some_and(|it| it.is_callback);
        let frame = Frame { function: stacks.function(&source, name), position: None, is_part };
        Self { node, defined, frame, source }
    }

    fn at(&self, line: Option<u32>) -> Frame {
        let position = line.map(|line| Position { file: self.source.id, line });
        Frame { position, ..self.frame.clone() }
    }

    /// V8 does not say which line made a call, but few lines can have.
    fn lines_calling(&self, callee: &str) -> Vec<u32> {
        let own = [callee.rsplit(['.', ' ']).next().unwrap_or_default()];
        let words: &[&str] = if callee.starts_with("RegExp:") { &MATCHERS } else { &own };
        let is_placed = self.defined.is_some() || self.node.name.is_empty();
        match &self.source.outline {
            Some(it) if is_placed && !callee.is_empty() => it.lines_with(self.defined, words),
            _ => Vec::new(),
        }
    }

    /// Its innermost frame on each of its lines, with that line's weight.
    fn own_lines(&self, stacks: &mut Stacks<'_>) -> Vec<(Frame, u64)> {
        let span = self.source.outline.as_ref().zip(self.defined);
        let span = span.map(|(outline, index)| &outline.functions[index].lines);
        let mut leaf = |place: &Place| {
            let source = stacks.source(&place.file, Language::JavaScript);
            if source.id == self.source.id {
                return self
                    .at(Some(place.line).filter(|it| span.is_none_or(|span| span.contains(it))));
            }
            if self.node.start.is_some() {
                return self.at(None);
            }
            // The top level of a bundle is that of all its sources.
            let position = Some(Position { file: source.id, line: place.line });
            Frame { function: stacks.function(&source, None), position, is_part: false }
        };
        let lines = self.node.lines.iter();
        lines.map(|(at, ticks)| (at.as_ref().map_or(self.at(None), &mut leaf), *ticks)).collect()
    }

    /// Likewise, for the native code that it calls.
    fn lines_of_native(&self, callee: &str) -> Vec<(Frame, u64)> {
        let ticks = |line: u32| -> u64 {
            let own = self.node.lines.iter();
            own.filter(|(at, _)| at.as_ref().is_some_and(|at| at.line == line)).map(|it| it.1).sum()
        };
        let weighed = |line| (self.at(Some(line)), 1 + ticks(line));
        self.lines_calling(callee).into_iter().map(weighed).collect()
    }
}

/// Shares out whole samples by weight.
fn shares(samples: u64, weights: Vec<(Frame, u64)>) -> impl Iterator<Item = (Frame, u64)> {
    let (whole, mut passed) = (weights.iter().map(|it| it.1).sum::<u64>().max(1), 0);
    weights.into_iter().map(move |(frame, weight)| {
        passed += weight;
        (frame, samples * passed / whole - samples * (passed - weight) / whole)
    })
}

fn add_thread(sampled: &Sampled, counts_waiting: bool, stacks: &mut Stacks<'_>) -> Option<()> {
    let nodes: BTreeMap<u32, &Node> = sampled.nodes.iter().map(|node| (node.id, node)).collect();
    // Each with the frames outside its caller, and that caller.
    let mut pending = vec![(sampled.nodes.first()?, Vec::<Frame>::new(), None::<Caller<'_>>)];
    while let Some((node, mut outer, mut caller)) = pending.pop() {
        let mut leaves = match (&node.file, &caller) {
            _ if node.is_ours => None,
            (Some(file), _) => {
                let callee = Caller::new(node, file, stacks);
                if let Some(caller) = &caller {
                    let lines = caller.lines_calling(&node.name);
                    outer.push(caller.at((lines.len() == 1).then(|| lines[0])));
                }
                Some(caller.insert(callee).own_lines(stacks))
            }
            (None, Some(caller)) => Some(caller.lines_of_native(&node.name)),
            (None, None) if node.name == "(idle)" => {
                counts_waiting.then(|| vec![(stacks.outside("(waiting)"), 1)])
            }
            (None, None) => (node.samples > 0).then(|| vec![(stacks.outside("(Node itself)"), 1)]),
        };
        if let Some(leaves) = leaves.as_mut().filter(|leaves| leaves.is_empty()) {
            leaves.extend(caller.iter().map(|it| (it.at(None), 1)));
        }
        for (leaf, samples) in
            shares(node.samples, leaves.unwrap_or_default()).filter(|it| it.1 > 0)
        {
            let frames = [&outer[..], &[leaf]].concat();
            stacks.add(&frames, samples as i64, samples as f64 * sampled.period_ns);
        }
        // Of the agent's own calls, only those that pass an event on are the benchmark's.
        if !node.is_ours || node.name == "process.emit" {
            let children = node.children.iter().filter_map(|id| nodes.get(id));
            pending.extend(children.map(|&child| (child, outer.clone(), caller.clone())));
        }
    }
    Some(())
}

pub fn read_samples(folder: &Path, repeats: u32, stacks: &mut Stacks<'_>) {
    let outputs = outputs(folder);
    // Where there are several threads, one waits for another, whose time is counted already.
    let counts_waiting = outputs.len() <= repeats as usize;
    for sampled in outputs.iter().filter_map(|path| read::<Sampled>(path)) {
        add_thread(&sampled, counts_waiting, stacks);
    }
}

/// `None` if no Node took part, or a thread was ended before it could tell.
pub fn read_coverage(folder: &Path) -> Option<Coverage> {
    let (outputs, mut coverage) = (outputs(folder), Coverage::default());
    for path in &outputs {
        let Noted { loaded, opened, quoted, unclear, ran, unrun } = read(path)?;
        coverage.interpreters += 1;
        opened.into_iter().for_each(|file| *coverage.loads.entry(file).or_default() += 1);
        for file in loaded {
            let (is_unclear, is_quoted) = (unclear.contains(&file), quoted.contains(&file));
            coverage.add(
                file,
                Covered {
                    is_unclear,
                    is_quoted,
                    unrun: Some(BTreeSet::new()),
                    ..Covered::default()
                },
            );
        }
        for (has_run, places) in [(true, ran), (false, unrun)] {
            for Place { file, line, column } in places {
                let covered = coverage.files.entry(file.into()).or_default();
                let list =
                    if has_run { &mut covered.ran } else { covered.unrun.get_or_insert_default() };
                list.insert(coverage::Place::At { line, column });
            }
        }
    }
    (!outputs.is_empty()).then_some(coverage)
}
