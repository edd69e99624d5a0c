//! GNU gprof's flat profile and call graph, together or alone.

use std::collections::BTreeMap;
use std::io::BufRead;

use super::lines::{LineResult, each_line};
use super::{extent, symbol};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{CallSite, FunctionId, Profile, ProfileBuilder};

pub fn is_heading(line: &str) -> bool {
    let line = line.trim();
    ["Flat profile:", "call graph profile:", "flat profile:"].contains(&line)
        || (line.starts_with("index") && line.contains('%') && line.contains("self"))
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    /// Headings and explanations.
    Prose,
    Flat,
    Graph,
}

struct Reader {
    builder: ProfileBuilder,
    section: Section,
    has_table: bool,
    period: f64,
    /// Each table gives these, so the later one must not add to them.
    self_seconds: BTreeMap<FunctionId, f64>,
    /// The function of this block of the graph, once its row has come. `None` inside for a cycle.
    primary: Option<Option<FunctionId>>,
}

/// The events are `samples` and `time`, in nanoseconds.
pub fn parse(input: impl BufRead) -> Result<Profile> {
    let builder = ProfileBuilder::with_events(&["samples", "time"]);
    let mut reader = Reader {
        builder,
        section: Section::Prose,
        has_table: false,
        period: 0.01,
        self_seconds: BTreeMap::new(),
        primary: None,
    };
    each_line(input, |line| reader.accept(String::from_utf8_lossy(line).trim())).map_err(
        |problem| problem.help("give the unedited output of GNU gprof: `gprof PROGRAM gmon.out`"),
    )?;
    if !reader.has_table {
        return Err(Diagnostic::new("it has neither of GNU gprof's tables")
            .help("make it with GNU gprof: `gprof PROGRAM gmon.out`"));
    }
    for (function, seconds) in std::mem::take(&mut reader.self_seconds) {
        let costs = reader.costs(seconds);
        reader.builder.add_self(function, &costs);
    }
    Ok(reader.builder.finish())
}

/// Takes up to `most` leading words that are made of digits and `extra`, and gives the rest.
fn leading<'a>(mut text: &'a str, most: usize, extra: &str) -> (Vec<&'a str>, &'a str) {
    let mut words = Vec::new();
    while let Some((word, rest)) = text.split_once([' ', '\t']) {
        if words.len() == most
            || !word.starts_with(|c: char| c.is_ascii_digit())
            || !word.chars().all(|c| c.is_ascii_digit() || extra.contains(c))
        {
            break;
        }
        words.push(word);
        text = rest.trim_start();
    }
    (words, text)
}

fn seconds(word: &str) -> LineResult<f64> {
    word.parse().map_err(|_| format!("`{word}` is not a number"))
}

/// The first count of `7`, `3/6` or `1+4`.
fn calls(word: &str) -> LineResult<u64> {
    word.split(['/', '+'])
        .next()
        .and_then(|count| count.parse().ok())
        .ok_or_else(|| format!("`{word}` is not a number of calls"))
}

impl Reader {
    fn costs(&self, seconds: f64) -> [i64; 2] {
        [(seconds / self.period).round() as i64, (seconds * 1e9).round() as i64]
    }

    fn accept(&mut self, line: &str) -> LineResult {
        let words: Vec<&str> = line.split_whitespace().take(9).collect();
        match (self.section, &words[..]) {
            (_, []) => self.section = Section::Prose,
            (Section::Prose, ["Each", "sample", "counts", "as", period, unit]) if unit.starts_with("second") => {
                self.period = Some(seconds(period)?).filter(|period| *period > 0.0).ok_or("a sample cannot count as no time")?;
            }
            (Section::Prose, ["time", "seconds", "seconds", "calls", _, _, "name"]) => (self.section, self.has_table) = (Section::Flat, true),
            (Section::Prose, ["index", "%", "time", "self", "children", "called", "name"]) => (self.section, self.has_table) = (Section::Graph, true),
            (Section::Prose, ["index", "%time", ..]) => return Err("this is the layout of BSD, macOS or AIX gprof (or of `gprof -T`), not GNU gprof's".into()),
            (Section::Prose, ["%", "cycles", "cycles", ..]) => return Err("this counts cycles, in the layout of an embedded toolchain's profiler, not GNU gprof's".into()),
            (Section::Prose, [first, second, ..]) if self.has_table && [first, second].iter().all(|word| word.contains('.') && word.parse::<f64>().is_ok()) => {
                return Err("a row stands outside any table".into());
            }
            (Section::Prose, _) => {}
            (Section::Flat, _) => self.flat_row(line)?,
            (Section::Graph, ["Index", "by", ..]) => self.section = Section::Prose,
            (Section::Graph, _) => self.graph_row(line)?,
        }
        extent::check(&self.builder, 0)
    }

    /// `None` for the pseudo-function that stands for a whole cycle.
    fn function(&mut self, label: &str) -> Option<FunctionId> {
        let name = label.rsplit_once(" <cycle ").map_or(label, |(name, _)| name);
        (!name.starts_with("<cycle ")).then(|| self.builder.function(&symbol::readable(name)))
    }

    fn flat_row(&mut self, line: &str) -> LineResult {
        let (figures, name) = leading(line, 6, ".");
        let (own, count) = match figures[..] {
            [_, _, own] => (own, None),
            [_, _, own, count, _, _] => (own, Some(calls(count)?)),
            _ => {
                return Err(
                    "three or six figures and a name were expected in the flat profile".into()
                );
            }
        };
        if let Some(function) = self.function(name) {
            *self.self_seconds.entry(function).or_default() += seconds(own)?;
            self.builder.add_entries(function, count.unwrap_or(0));
        }
        Ok(())
    }

    fn graph_row(&mut self, line: &str) -> LineResult {
        if line.bytes().all(|byte| byte == b'-') {
            self.primary = None;
            return Ok(());
        } else if line == "<spontaneous>" {
            return Ok(());
        }
        let is_primary = line.starts_with('[');
        let row = if is_primary {
            line.split_once(']').map_or(line, |(_, rest)| rest.trim_start())
        } else {
            line
        };
        let (figures, label) = leading(row, 4, "./+");
        let name = label
            .strip_suffix(']')
            .and_then(|label| label.rsplit_once(" ["))
            .ok_or("a row of the call graph must end in an index")?
            .0;
        let function = self.function(name.trim());
        let (time, count) = match (is_primary, &figures[..]) {
            (true, [_, own, _, ..]) => {
                let own = seconds(own)?;
                self.primary = Some(function);
                if let Some(function) = function {
                    self.self_seconds.entry(function).or_insert(own);
                }
                return Ok(());
            }
            (false, [own, children, count]) => {
                (Some(seconds(own)? + seconds(children)?), calls(count)?)
            }
            // A recursive call, or one inside a cycle, has no time of its own.
            (false, [count]) => (None, calls(count)?),
            _ => return Err("the figures do not fit a row of the call graph".into()),
        };
        // Each call is listed under its caller and again above its callee.
        if let Some((caller, callee)) = self.primary.flatten().zip(function) {
            let costs = self.costs(time.unwrap_or(0.0));
            self.builder.add_call(
                CallSite { caller, callee, position: None, recursive: time.is_none() },
                count,
                &costs,
            );
        }
        Ok(())
    }
}
