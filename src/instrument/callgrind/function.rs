//! Counts only inside some functions.
//!
//! Callgrind toggles on entering each function that it is given, so a match inside a match would
//! switch counting off. A first run finds the outermost matches.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use super::regions::{PLAIN, each_part};
use super::simulation::{boundaries, simulate};
use super::totals::{count_all, counted, read};
use super::weights;
use crate::diagnostic::{Context, Diagnostic, ErrorKind, Result, nearest, quoted};
use crate::instrument::formats::symbol;
use crate::instrument::{Count, Run, Toolbox, valgrind};
use crate::model::{Metric, Profile, RegionShape, function_matches};

type Callees = BTreeMap<String, BTreeSet<String>>;

pub fn survey(toolbox: &Toolbox, run: &Run<'_>, pattern: &str) -> Result<(Count, RegionShape)> {
    let gaps =
        simulate(toolbox, run, false, PLAIN.map(String::from).into_iter().chain(boundaries()))?;
    let mut callees = Callees::new();
    for image in all_images(run)? {
        each_part(&image.path, &|_| true, &mut |_, text| {
            add_calls(&String::from_utf8_lossy(text), &mut callees);
            Ok(())
        })?;
    }
    let readable: BTreeMap<&str, String> =
        callees.keys().map(|raw| (raw.as_str(), symbol::readable(raw))).collect();
    let is_match = |raw: &str| {
        readable
            .get(raw)
            .is_some_and(|name| !symbol::is_nameless(name) && function_matches(pattern, name))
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
    let whole = count_all(run.folder, gaps)?;
    let outermost = names.iter().map(|name| &*readable[name]).collect();
    let waits = entries(&whole.profile, &outermost, Metric::TIME_IN_CALLS);
    let shape = RegionShape {
        is_nested: names.iter().any(holds_another),
        entries: entries(&whole.profile, &outermost, Metric::INSTRUCTIONS),
        time_in_calls: waits.values().map(|(_, time)| time).sum(),
        symbols: names.into_iter().map(str::to_owned).collect(),
    };
    Ok((whole, shape))
}

fn all_images(run: &Run<'_>) -> Result<Vec<valgrind::Image>> {
    Ok([valgrind::images(run.folder)?, valgrind::images_of_servers(run.folder)?].concat())
}

/// The calls to `names` that others make, and their cost.
fn entries(
    profile: &Profile,
    names: &BTreeSet<&str>,
    metric: Metric,
) -> BTreeMap<String, (u64, f64)> {
    let (mut entries, weights) = (BTreeMap::new(), profile.weights(metric));
    let name = |function: usize| &*profile.functions[function].name;
    for call in profile.calls_to(|name| names.contains(name)) {
        if !call.site.recursive && !names.contains(name(call.site.caller)) {
            let (calls, cost) =
                entries.entry(name(call.site.callee).to_owned()).or_insert((0, 0.0));
            *calls += call.count;
            *cost += weights.as_ref().map_or(0, |weights| weights.of(&call.costs)) as f64;
        }
    }
    entries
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

pub fn count(
    toolbox: &Toolbox,
    run: &Run<'_>,
    detailed: bool,
    shape: &RegionShape,
) -> Result<Count> {
    let count = if shape.is_nested {
        by_callers(toolbox, run, detailed, &shape.symbols)
    } else {
        let toggles = shape.symbols.iter().map(|name| format!("--toggle-collect={name}"));
        simulate(toolbox, run, detailed, toggles.chain(boundaries()))
            .and_then(|gaps| count_all(run.folder, gaps))
    };
    count.map_err(|problem| match problem.kind {
        ErrorKind::EmptyProfile => Diagnostic::new("its `function` did not run this time")
            .help("make the benchmark do the same work in every run"),
        _ => problem,
    })
}

/// Slower, but right for any nesting: every cost is kept with the chain of calls that led to it.
fn by_callers(toolbox: &Toolbox, run: &Run<'_>, detailed: bool, names: &[String]) -> Result<Count> {
    let options = PLAIN.into_iter().chain(["--separate-callers=1000"]).map(String::from);
    let mut gaps = simulate(toolbox, run, detailed, options.chain(boundaries()))?;
    let marks: Vec<String> = names.iter().map(|name| format!("'{name}'")).collect();
    let is_inside = |chain: &str| {
        let chain = format!("'{chain}'");
        marks.iter().any(|mark| chain.contains(mark))
    };
    let path = run.folder.join("region");
    let mut file = std::fs::File::create(&path).cannot("create", &path)?;
    for image in all_images(run)? {
        each_part(&image.path, &is_inside, &mut |_, text| {
            file.write_all(text).cannot("write", &path)
        })?;
    }
    let files = vec![path];
    gaps.extend(weights::note(&files)?);
    Ok(Count { gaps, ..counted(read(&files)?, files)? })
}
