//! Google Benchmark, through its own settings. Its timer's functions mark the region.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::diagnostic::{Diagnostic, Result};
use crate::lang::file_kinds::{self, Read};
use crate::lang::{
    Build, Counter, Harness, Ids, Item, Lister, Order, Outcome, Protocol, ProtocolFacts, Target,
};
use crate::model::{
    Batch, HarnessFacts, ITERATIONS_VARIABLE, LAST_ROUND, Marks, Routine, Timekeeper,
    TimerFunctions, glob_matches, is_compiled, shell_words,
};
use crate::sys::process::{Process, last_lines};
use crate::sys::{elf, files};

pub const HEADER: &str = "benchmark/benchmark.h";
const RESULTS: &str = "results.json";
/// Set in a target's variables if it is from version 1.8 or later.
const TAKES_ITERATIONS: &str = "PERFGATE_TAKES_ITERATIONS";

/// Any other number that a repetition has beside its times is one of its counters.
const NUMBERING: [&str; 5] =
    ["family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"];

pub struct Google;

impl Harness for Google {
    fn facts(&self) -> HarnessFacts {
        HarnessFacts {
            name: "google-benchmark",
            aliases: &["Google Benchmark"],
            targets_help: Some("name its executables, as in `targets = [\"build/bench\"]`"),
            ..HarnessFacts::default()
        }
    }

    fn is_source(&self, path: &Path, read: Read<'_>) -> bool {
        is_compiled(path) && file_kinds::holds(path, read, &[HEADER])
    }

    fn targets(&self, build: &Build<'_>) -> Result<Vec<Target>> {
        targets(build)
    }

    fn protocol(&self) -> &'static dyn Protocol {
        &Google
    }
}

impl Protocol for Google {
    fn facts(&self) -> ProtocolFacts {
        ProtocolFacts {
            most_items: 1,
            can_stay: false,
            marks: Marks::Timer(TimerFunctions {
                start: "benchmark::State::StartKeepRunning()",
                finish: "benchmark::State::FinishKeepRunning()",
                resume: "benchmark::State::ResumeTiming()",
                pause: "benchmark::State::PauseTiming()",
            }),
            counted: None,
            own_allocations: None,
            timed_name: None,
            if_uncounted: (
                "Callgrind did not see Google Benchmark's timer",
                "do not strip the program, and build the library without link-time optimisation",
            ),
        }
    }

    fn instruct(
        &self,
        process: &mut Process,
        order: Order,
        items: &[Item<'_>],
        folder: &Path,
        _: &Path,
    ) -> Result<()> {
        instruct(process, order, items, folder);
        Ok(())
    }

    fn ids(&self, list: Lister<'_>) -> Result<Ids> {
        let mut ids = names(&list(&[])?.1);
        // Lines that it prints even when nothing matches are not benchmarks' names.
        let nothing = Item { id: "", iterations: 1, warm_up: 0, timeout: Default::default() };
        let chatter = list(&[nothing]).map(|(_, output)| names(&output)).unwrap_or_default();
        ids.retain(|id| !chatter.contains(id));
        Ok(Ids { runnable: ids, ..Ids::default() })
    }

    fn outcomes(&self, items: &[Item<'_>], folder: &Path) -> Vec<Outcome> {
        items.iter().map(|item| outcome(item.id, folder)).collect()
    }

    fn figures(&self, folder: &Path) -> Vec<Counter> {
        let last =
            repetitions(&files::read_text(&folder.join(RESULTS))).and_then(|mut it| it.pop());
        let others = last.into_iter().flat_map(|it| it.others);
        let own = others.filter(|(key, _)| !NUMBERING.contains(&key.as_str()));
        own.filter_map(|(unit, it)| Some(Counter { place: 0, unit, value: it.as_f64()? })).collect()
    }

    fn label(&self, _: usize) -> String {
        LAST_ROUND.into()
    }
}

fn targets(&Build { suite, process, .. }: &Build<'_>) -> Result<Vec<Target>> {
    let folder = process("true").cwd;
    // The library may be linked in, or shared.
    let mentions = |program: &Path, text: &[u8]| {
        let libraries = || elf::libraries(program, process("ldd")).into_iter();
        let shared = || libraries().filter(|it| it.to_string_lossy().contains("benchmark"));
        elf::is_elf(program)
            && (elf::contains(program, text) || shared().any(|it| elf::contains(&it, text)))
    };
    let mut targets = Vec::new();
    let mut seen = BTreeSet::new();
    for pattern in &suite.targets {
        let pattern = files::normalize(Path::new(pattern.trim()));
        let mut found: Vec<PathBuf> = vec![pattern.clone()];
        if pattern.to_string_lossy().contains(['*', '?']) {
            let is_own = |path: &Path| {
                ![".git", "CMakeFiles", "_deps"].iter().any(|name| path.ends_with(name))
            };
            let all = files::walk(&folder, is_own)?.into_iter().map(|(path, _)| path);
            let fits = |path: &PathBuf| {
                glob_matches(&pattern.to_string_lossy(), &path.to_string_lossy())
                    && files::is_executable(&folder.join(path))
                    && mentions(&folder.join(path), b"benchmark_list_tests")
                    && !path.to_string_lossy().contains(".so")
            };
            let matching: Vec<PathBuf> = all.filter(fits).collect();
            found = if matching.is_empty() { found } else { matching };
            found.sort();
        }
        for path in found.into_iter().filter(|path| seen.insert(path.clone())) {
            let program = folder.join(&path).to_string_lossy().into_owned();
            let obstacle = (!files::is_executable(Path::new(&program))).then(|| {
                Diagnostic::new(format!("the build made no executable `{}`", path.display()))
                    .help("`targets` are relative to the suite's folder")
            });
            // Its usage text tells whether it takes a number of iterations.
            let takes_iterations = mentions(Path::new(&program), b"<integer>x");
            // Before 1.5.2 it looked for `BENCHMARK_BENCHMARK_FILTER` and the like, and so misses our variables.
            let is_too_old = !takes_iterations
                && mentions(Path::new(&program), b"\0BENCHMARK_\0")
                && !mentions(Path::new(&program), b"family_index");
            let obstacle = obstacle.or(is_too_old.then(|| {
                Diagnostic::new("its Google Benchmark is too old: perfgate needs 1.5.2 or later")
                    .help("build it with a newer one, or measure it as a command in a `[[bench]]`")
            }));
            let file = path.file_name().unwrap_or_default().display();
            let by_hand = Path::new(".").join(suite.folder()).join(&path);
            targets.push(Target {
                name: format!("{}/{file}", suite.prefix().unwrap_or_default()),
                long_name: suite.long_prefix().map(|it| format!("{it}/{}", path.display())),
                command: [program].into_iter().chain(suite.args.clone()).collect(),
                cwd: suite.folder(),
                env: takes_iterations
                    .then(|| (TAKES_ITERATIONS.into(), "1".into()))
                    .into_iter()
                    .collect(),
                by_hand: shell_words([by_hand.to_string_lossy()]),
                obstacle,
                ..Target::default()
            });
        }
    }
    Ok(targets)
}

fn instruct(process: &mut Process, order: Order, items: &[Item<'_>], folder: &Path) {
    process.env.insert("PERFGATE_KEEP_PERSONALITY".into(), "1".into());
    if order == Order::List {
        process.env.insert("BENCHMARK_LIST_TESTS".into(), "true".into());
    }
    let [Item { id, iterations, .. }] = items else { return };
    let takes_iterations = process.env.contains_key(std::ffi::OsStr::new(TAKES_ITERATIONS));
    let length = match (order, takes_iterations) {
        (Order::Pace, true) => "0.002s".into(),
        (Order::Pace, false) => "0.002".into(),
        (_, true) => format!("{iterations}x"),
        (Order::Count | Order::CountAllocations, false) => "0".into(),
        (_, false) => "0.05".into(),
    };
    let escape = |c: char| match c {
        // An id has a space for each tab.
        ' ' => "[[:space:]]".into(),
        c if r"\^$.|?*+()[{".contains(c) => format!("\\{c}"),
        c => c.to_string(),
    };
    // One with a fixed number of iterations may use up its input, and a long one is its own warm-up.
    let has_own_length = has_fixed_iterations(id) || id.contains("/min_time:");
    if order.is_simulated() && !takes_iterations && !has_own_length {
        process.env.insert(ITERATIONS_VARIABLE.into(), format!("{iterations:010}").into());
    }
    // The first repetition is the warm-up. A search for the number of iterations also serves as one.
    let runs_once = has_own_length || (order == Order::Time && !takes_iterations);
    let settings = [
        ("FILTER", format!("^{}$", id.chars().map(escape).collect::<String>())),
        ("MIN_TIME", length),
        ("REPETITIONS", if runs_once { "1" } else { "2" }.into()),
        ("OUT", folder.join(RESULTS).display().to_string()),
        ("OUT_FORMAT", "json".into()),
    ];
    // As variables, because a program's own `main` may refuse flags. The suite's flags would outrank them.
    let variables =
        settings.map(|(name, value)| (format!("BENCHMARK_{name}").into(), value.into()));
    process.env.extend(variables);
    process.args.retain(|arg| !arg.as_encoded_bytes().starts_with(b"--benchmark_"));
}

/// A name ends in the options that its benchmark was given.
fn has_fixed_iterations(id: &str) -> bool {
    id.split('/')
        .any(|part| part.strip_prefix("iterations:").is_some_and(|it| it.parse::<u64>().is_ok()))
}

fn names(output: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(output);
    text.lines()
        .filter(|line| !line.trim().is_empty() && !line.contains("DISABLED_"))
        .map(|line| line.replace('\t', " "))
        .collect()
}

#[derive(Deserialize)]
struct Results {
    benchmarks: Vec<Repetition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Repetition {
    run_type: String,
    iterations: u64,
    real_time: f64,
    cpu_time: f64,
    time_unit: String,
    error_message: Option<String>,
    skip_message: Option<String>,
    #[serde(flatten)]
    others: BTreeMap<String, serde_json::Value>,
}

/// Without the statistics of them.
fn repetitions(text: &str) -> Option<Vec<Repetition>> {
    // It writes values that JSON does not have. No figure is negative, so none is made of them.
    let text = ["-Infinity", "Infinity", "-NaN", "NaN"]
        .iter()
        .fold(text.to_owned(), |text, word| text.replace(&format!(": {word}"), ": -1"));
    let all = serde_json::from_str::<Results>(&text).ok()?.benchmarks;
    Some(all.into_iter().filter(|each| each.run_type != "aggregate").collect())
}

fn outcome(id: &str, folder: &Path) -> Outcome {
    let Ok(text) = std::fs::read_to_string(folder.join(RESULTS)) else {
        return Outcome::NotReached;
    };
    let Some(mut repetitions) = repetitions(&text) else { return Outcome::Unfinished };
    let Some(last) = repetitions.pop() else {
        return Outcome::Failed(
            Diagnostic::new("it reported no single repetition")
                .help("drop its `ReportAggregatesOnly`, or skip it with an `[[override]]`"),
        );
    };
    if let Some(message) = last.error_message.or(last.skip_message) {
        let problem = Diagnostic::new("it skipped itself").evidence(last_lines(&message, 3));
        return Outcome::Failed(problem.help("mend it, or skip it with an `[[override]]`"));
    }
    let units = [("us", 1e3), ("ms", 1e6), ("s", 1e9)];
    let unit = units.iter().find(|(name, _)| *name == last.time_unit).map_or(1.0, |it| it.1);
    let iterations = last.iterations.max(1);
    let in_all = |time: f64| (time * unit * iterations as f64).max(1.0);
    // Its real time is then what it gave `SetIterationTime`. The time of the rest is not reported.
    let times_itself = id.split('/').any(|part| part == "manual_time");
    let whole = if times_itself { last.real_time.max(last.cpu_time) } else { last.real_time };
    let routine = Routine {
        most_iterations: has_fixed_iterations(id).then_some(iterations),
        timer: if times_itself { Timekeeper::OwnForPart } else { Timekeeper::Harness },
        ..Routine::default()
    };
    let (nanoseconds, whole_nanoseconds) = (in_all(last.real_time), in_all(whole));
    Outcome::Done(Batch { iterations, nanoseconds, whole_nanoseconds, routine })
}
