//! Counts only inside some functions.
//!
//! Callgrind toggles on entering each function that it is given, so a match inside a match would
//! switch counting off. A first run finds the outermost matches.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use super::regions::{PLAIN, each_part};
use super::{boundaries, count_all, counted, read, simulate};
use crate::diagnostic::{Context, Diagnostic, Result, nearest, quoted};
use crate::instrument::formats::symbol;
use crate::instrument::{Count, Run, Toolbox, valgrind};

/// The functions through which a run enters the region, as Callgrind names them.
#[derive(Clone, Debug)]
pub struct Entries {
    names: Vec<String>,
    /// One also runs inside another.
    are_nested: bool,
}

type Callees = BTreeMap<String, BTreeSet<String>>;

pub fn find(
    toolbox: &Toolbox,
    run: &Run<'_>,
    pattern: &str,
    matches: fn(&str, &str) -> bool,
) -> Result<Entries> {
    simulate(toolbox, run, false, PLAIN.map(String::from).into_iter().chain(boundaries()))?;
    let mut callees = Callees::new();
    for image in valgrind::images(run.folder)? {
        each_part(&image.path, &|_| true, &mut |_, text| {
            add_calls(&String::from_utf8_lossy(text), &mut callees);
            Ok(())
        })?;
    }
    let readable: BTreeMap<&str, String> =
        callees.keys().map(|raw| (raw.as_str(), symbol::readable(raw))).collect();
    let is_match = |raw: &str| {
        readable.get(raw).is_some_and(|name| !symbol::is_nameless(name) && matches(pattern, name))
    };
    let called: BTreeSet<&String> = callees.values().flatten().collect();
    let roots = callees.keys().filter(|name| !called.contains(name));
    let names: Vec<&str> = reachable(&callees, roots, &|name| !is_match(name))
        .into_iter()
        .filter(|name| is_match(name))
        .collect();
    if names.is_empty() {
        let nearest = quoted(nearest(pattern, readable.values().map(String::as_str), 5));
        return Err(Diagnostic::new(format!(
            "`function = \"{pattern}\"` matches no function that ran"
        ))
        .help(format!(
            "the nearest are {nearest}; a function that is inlined or stripped has no symbol"
        )));
    }
    let holds_another = |outer: &&str| {
        reachable(&callees, &callees[*outer], &|_| true)
            .iter()
            .any(|inner| inner != outer && names.contains(inner))
    };
    Ok(Entries {
        are_nested: names.iter().any(holds_another),
        names: names.into_iter().map(str::to_owned).collect(),
    })
}

fn add_calls(text: &str, callees: &mut Callees) {
    let mut caller = "";
    for (key, raw) in text.lines().filter_map(|line| line.split_once('=')) {
        let name = symbol::without_context(raw).0;
        match key {
            "fn" => caller = name,
            "cfn" => drop(callees.entry(caller.into()).or_default().insert(name.into())),
            _ => continue,
        }
        callees.entry(name.into()).or_default();
    }
}

/// All that `starts` lead to, going on only through those that `passes` allows.
fn reachable<'a>(
    callees: &'a Callees,
    starts: impl IntoIterator<Item = &'a String>,
    passes: &dyn Fn(&str) -> bool,
) -> BTreeSet<&'a str> {
    let (mut seen, mut open): (BTreeSet<&str>, Vec<&String>) =
        (BTreeSet::new(), starts.into_iter().collect());
    while let Some(name) = open.pop() {
        if seen.insert(name) && passes(name) {
            open.extend(&callees[name]);
        }
    }
    seen
}

pub fn count(toolbox: &Toolbox, run: &Run<'_>, detailed: bool, entries: &Entries) -> Result<Count> {
    let count = if entries.are_nested {
        by_callers(toolbox, run, detailed, &entries.names)
    } else {
        let toggles = entries.names.iter().map(|name| format!("--toggle-collect={name}"));
        simulate(toolbox, run, detailed, toggles.chain(boundaries()))
            .and_then(|()| count_all(run.folder))
    };
    count.map_err(|problem| match problem.message.as_str() {
        super::EMPTY => Diagnostic::new("its `function` did not run this time")
            .help("make the benchmark do the same work in every run"),
        _ => problem,
    })
}

/// Slower, but right for any nesting: every cost is kept with the chain of calls that led to it.
fn by_callers(toolbox: &Toolbox, run: &Run<'_>, detailed: bool, names: &[String]) -> Result<Count> {
    let options = PLAIN.into_iter().chain(["--separate-callers=1000"]).map(String::from);
    simulate(toolbox, run, detailed, options.chain(boundaries()))?;
    let marks: Vec<String> = names.iter().map(|name| format!("'{name}'")).collect();
    let is_inside = |chain: &str| {
        let chain = format!("'{chain}'");
        marks.iter().any(|mark| chain.contains(mark))
    };
    let path = run.folder.join("region");
    let mut file = std::fs::File::create(&path).cannot("create", &path)?;
    for image in valgrind::images(run.folder)? {
        each_part(&image.path, &is_inside, &mut |_, text| {
            file.write_all(text).cannot("write", &path)
        })?;
    }
    let files = vec![path];
    counted(&read(&files)?, files, 1)
}
