//! How often is the verdict wrong? `cargo bench --bench calibration [-- quiet|loaded routines|programs|whole]`

mod load;
#[path = "../support/mod.rs"]
mod support;

use std::time::Instant;

use serde_json::Value;
use support::{Outcome, Repo};

/// Each program, and how many neutral changes it gets. The noisy ones take far longer to judge.
const PROGRAMS: [(&str, usize); 12] = [
    ("arithmetic.c", 24),
    ("sort.c", 24),
    ("memory.c", 24),
    ("strings.c", 24),
    ("threads.c", 24),
    ("forks.c", 24),
    ("files.c", 16),
    ("clock.c", 12),
    ("words.rs", 12),
    ("tally.py", 8),
    ("addresses.c", 4),
    ("hash_order.rs", 4),
];
/// Work that is not one thread's.
const WHOLE_PROGRAMS: [(&str, usize); 2] = [("pool.c", 12), ("server.c", 12)];
/// Each keeps KEPT blocks, and makes far more garbage. With the commands that build and run it.
const HEAPS: [(&str, &str, &str); 5] = [
    ("heap.c", "cc -O2 -g heap.c -o app", "['./app']"),
    ("heap.py", "true", "['/usr/bin/python3', '-S', 'heap.py']"),
    ("heap.js", "true", "['node', 'heap.js']"),
    ("heap.go", "go build -o app heap.go", "['./app']"),
    ("Heap.java", "javac Heap.java", "['java', 'Heap']"),
];
const ROUNDS: f64 = 1000.0;
const TIME_ONLY_CHANGES: usize = 20;

struct Program {
    file: &'static str,
    template: String,
    repo: Repo,
}

impl Program {
    fn new(file: &'static str, fill: &[(&str, String)]) -> Self {
        let template = std::fs::read_to_string(
            support::project_root().join("tests/benchmarks/programs").join(file),
        )
        .unwrap();
        let heap = HEAPS.iter().find(|it| it.0 == file);
        let (build, command) = match (heap, file.rsplit('.').next()) {
            (Some(&(_, build, command)), _) => (build.into(), command.into()),
            (_, Some("c")) => (format!("cc -O2 -g -pthread {file} -o app"), "['./app']".into()),
            (_, Some("rs")) => (format!("rustc -O -g {file} -o app"), "['./app']".into()),
            _ => ("true".into(), format!("['/usr/bin/python3', '-S', '{file}']")),
        };
        let setup = if file == "server.c" { "setup = './app serve &'" } else { "" };
        let program = Self { file, template, repo: Repo::empty() };
        program.repo.write(
            "perfgate.toml",
            &format!("build = '{build}'\n[[bench]]\nname = 'work'\ncommand = {command}\n{setup}\n"),
        );
        program.write(fill);
        program.repo.branch_off();
        program
    }

    fn write(&self, fill: &[(&str, String)]) {
        let text = fill
            .iter()
            .fold(self.template.clone(), |text, (mark, value)| text.replace(mark, value));
        self.repo.write(self.file, &text.replace("ROUNDS", &ROUNDS.to_string()));
    }

    fn check(&self, fill: &[(&str, String)], args: &[&str]) -> Outcome {
        self.write(fill);
        let outcome = self.repo.check(args);
        assert_ne!(outcome.code, 2, "{}", outcome.stdout);
        outcome
    }

    /// Each changes the program, and none its expected cost.
    fn neutral(&self, index: usize) -> Vec<(&'static str, String)> {
        let filler = "x".repeat(index + 1);
        let (extra, first) = match self.file.rsplit('.').next() {
            Some("c") => (
                (
                    "//EXTRA",
                    format!(
                        "int unused(volatile int x) {{ {} return x; }}",
                        "x *= 3;".repeat(index + 1)
                    ),
                ),
                (
                    "//FIRST",
                    format!(
                        "void *volatile spare = __builtin_malloc({}); (void)spare;",
                        24 + 16 * index
                    ),
                ),
            ),
            Some("rs") => (
                ("//EXTRA", format!("#[used] static SPARE: [u8; {0}] = [1; {0}];", 40 * index + 8)),
                (
                    "//FIRST",
                    format!(
                        "for _ in 0..={index} {{ std::hint::black_box(std::collections::HashSet::<u8>::new()); }}"
                    ),
                ),
            ),
            _ => (("#EXTRA", format!("# {filler}")), ("#FIRST", format!("spare = '{filler}'"))),
        };
        vec![[first, extra, ("LABEL", filler)][index % 3].clone()]
    }
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(0.0)
}

fn status(outcome: &Outcome) -> String {
    outcome.report["benchmarks"][0]["status"].as_str().unwrap().to_owned()
}

fn counted_changes(programs: &[(&'static str, usize)]) {
    println!(
        "| Program | Neutral changes | Failed | Inconclusive | Spread | +3% in instructions |\n|---|--:|--:|--:|--:|---|"
    );
    for &(file, changes) in programs {
        let program = Program::new(file, &[]);
        let neutral: Vec<Outcome> =
            (0..changes).map(|index| program.check(&program.neutral(index), &[])).collect();
        let count =
            |wanted: &str| neutral.iter().filter(|outcome| status(outcome) == wanted).count();
        neutral
            .iter()
            .filter(|outcome| outcome.code == 1)
            .for_each(|outcome| eprintln!("{}", outcome.stdout));
        let spread = neutral
            .iter()
            .map(|outcome| number(&outcome.metric("instructions")["spread"]))
            .fold(0.0, f64::max);
        // Start-up does not grow with the rounds, so find out what doubling them costs.
        let ungated =
            ["--threshold=off", "--threshold=cycles=off", "--threshold=time=off", "--allow-empty"];
        let doubling = number(
            &program
                .check(&[("ROUNDS", (2.0 * ROUNDS).to_string())], &ungated)
                .metric("instructions")["change"],
        );
        let slower = program
            .check(&[("ROUNDS", (ROUNDS * (1.0 + 0.03 / doubling)).round().to_string())], &[]);
        let measured = 100.0 * number(&slower.metric("instructions")["change"]);
        println!(
            "| `{file}` | {changes} | {} | {} | {:.2}% | {} ({measured:+.1}%) |",
            count("regressed"),
            count("inconclusive"),
            100.0 * spread,
            status(&slower)
        );
    }
}

/// The default limit on peak memory, by itself.
fn memory_changes() {
    const NEUTRAL: usize = 6;
    let alone = ["--threshold=off", "--threshold=cycles=off", "--threshold=time=off"];
    let alone = [alone.as_slice(), &["--threshold=peak_memory=25%"]].concat();
    println!(
        "\n| Program | Peak | Neutral changes | Failed | Inconclusive | Largest change | Ten times as much is kept |\n|---|--:|--:|--:|--:|--:|---|"
    );
    for (file, ..) in HEAPS {
        // The garbage differs by up to a tenth, which moves the moments at which it is collected.
        let fill = |kept: usize, step: usize| {
            [("KEPT", kept.to_string()), ("GARBAGE", (30_000 + 500 * step).to_string())]
        };
        let program = Program::new(file, &fill(1500, 0));
        let peak =
            |fill: &[(&str, String)]| program.check(fill, &alone).metric("peak_memory").clone();
        let neutral: Vec<Value> = (1..=NEUTRAL).map(|step| peak(&fill(1500, step))).collect();
        let count = |wanted: &str| neutral.iter().filter(|it| it["status"] == wanted).count();
        let (largest, grown) = (
            neutral.iter().map(|it| number(&it["change"])).fold(f64::MIN, f64::max),
            peak(&fill(15_000, 0)),
        );
        println!(
            "| `{file}` | {:.0} MiB | {NEUTRAL} | {} | {} | {:+.1}% | {} ({:+.0}%) |",
            number(&grown["base"]) / f64::from(1 << 20),
            count("regressed"),
            count("inconclusive"),
            100.0 * largest,
            grown["status"].as_str().unwrap(),
            100.0 * number(&grown["change"])
        );
    }
}

/// The rounds of `latency.c` that take 50 ms, and the number of slow ones that add 25%.
fn tune_latency() -> [f64; 3] {
    const PROBE: f64 = 2e7;
    let program = Program::new("latency.c", &[]);
    let seconds_a_round = |slow: f64| {
        program.write(&[("TOTAL", PROBE.to_string()), ("SLOW", slow.to_string())]);
        program.repo.sh("cc -O2 latency.c -o app");
        let time = |_| {
            let start = Instant::now();
            program.repo.command(program.repo.folder.join("app")).output().unwrap();
            start.elapsed().as_secs_f64()
        };
        (0..9).map(time).fold(f64::MAX, f64::min) / PROBE
    };
    let (quick, slow) = (seconds_a_round(0.0), seconds_a_round(PROBE));
    let (base_slow, extra_slow) = (0.035 / slow, 0.0125 / (slow - quick));
    [base_slow + 0.015 / quick, base_slow, base_slow + extra_slow].map(f64::round)
}

fn time_only_changes([total, base_slow, head_slow]: [f64; 3]) {
    let fill = |slow: f64| [("TOTAL", total.to_string()), ("SLOW", slow.to_string())];
    let program = Program::new("latency.c", &fill(base_slow));
    let outcomes: Vec<Outcome> =
        (0..TIME_ONLY_CHANGES).map(|_| program.check(&fill(head_slow), &[])).collect();
    let times: Vec<&Value> = outcomes.iter().map(|outcome| outcome.metric("time")).collect();
    let mean =
        |key: &str| times.iter().map(|time| number(&time[key])).sum::<f64>() / times.len() as f64;
    let caught: Vec<&&Value> = times.iter().filter(|time| time["status"] == "regressed").collect();
    let named = caught
        .iter()
        .filter(|time| {
            time["functions"][0]["name"] == "slow" && time["functions"][0]["noise"] == false
        })
        .count();
    println!(
        "\nTime only ({:+.0}% on {:.0} ms, {:.0} pairs on average): {} of {TIME_ONLY_CHANGES} caught, {named} with the right function.",
        100.0 * mean("change"),
        mean("base") / 1e6,
        mean("runs"),
        caught.len()
    );
    // The mean over all runs stands in for the true share.
    let (mut covered, mut by_sigma, mut intervals) = (0, 0, 0);
    for (name, side) in
        ["slow", "quick"].into_iter().flat_map(|name| [(name, "base"), (name, "head")])
    {
        let rows = times.iter().filter_map(|time| {
            time["functions"].as_array()?.iter().find(|row| row["name"] == name)
        });
        let shares: Vec<&Value> = rows.map(|row| &row["samples"][side]).collect();
        let truth =
            shares.iter().map(|share| number(&share["q"])).sum::<f64>() / shares.len() as f64;
        covered += shares
            .iter()
            .filter(|share| {
                (number(&share["interval"]["low"])..=number(&share["interval"]["high"]))
                    .contains(&truth)
            })
            .count();
        by_sigma += shares
            .iter()
            .filter(|share| (number(&share["q"]) - truth).abs() <= 2.0 * number(&share["sigma"]))
            .count();
        intervals += shares.len();
    }
    println!(
        "Sampled shares: {covered} of {intervals} intervals held the mean share; q ± 2σ alone held it in {by_sigma}."
    );
}

/// A crate of twelve routines, of 20 ns to 20 µs.
fn microbenchmarks() {
    const NEUTRAL: usize = 12;
    const SLOWER: usize = 8;
    let manifest = "[package]\nname = 'micro'\nedition = '2021'\n[dev-dependencies]\nbencher = '0.1'\n[[bench]]\nname = 'all'\nharness = false";
    let source = include_str!("programs/routines.rs");
    let repo =
        Repo::with(&[("Cargo.toml", manifest), ("src/lib.rs", ""), ("benches/all.rs", source)]);
    let check = |from: &str, to: String| {
        repo.write("benches/all.rs", &source.replace(from, &to));
        let outcome = repo.check(&[]);
        assert_ne!(outcome.code, 2, "{}", outcome.stdout);
        outcome
    };
    let count = |outcomes: &[Outcome], is_meant: &dyn Fn(&Value) -> bool| {
        outcomes
            .iter()
            .filter(|it| it.report["benchmarks"].as_array().unwrap().iter().any(is_meant))
            .count()
    };
    let spare = |index: usize| {
        let body = "x = black_box(x * 3);".repeat(7 * index + 1);
        format!(
            "#[used] static SPARE: (fn(u64) -> u64, [u8; {0}]) = (|mut x| {{ {body} x }}, [1; {0}]);",
            40 * index + 8
        )
    };
    let neutral: Vec<Outcome> = (0..NEUTRAL).map(|index| check("//EXTRA", spare(index))).collect();
    println!(
        "\nRoutines: of {NEUTRAL} neutral changes, {} failed and {} had any inconclusive.",
        count(&neutral, &|it| it["status"] == "regressed"),
        count(&neutral, &|it| it["status"] == "inconclusive"),
    );
    for (what, from, to, name, metric) in [
        ("Time alone", "SLOW_ROUNDS: u32 = 40", "SLOW_ROUNDS: u32 = 140", "latency", "time"),
        (
            "A cost in one call of 10,000",
            "FLUSH_MICROS: u64 = 0",
            "FLUSH_MICROS: u64 = 2000",
            "flushing",
            "time",
        ),
        (
            "A small cost in one call of 10,000",
            "FLUSH_MICROS: u64 = 0",
            "FLUSH_MICROS: u64 = 500",
            "flushing",
            "time",
        ),
        (
            "Instructions",
            "SUM_ROUNDS: u64 = 1000",
            "SUM_ROUNDS: u64 = 1030",
            "summing",
            "instructions",
        ),
    ] {
        let outcomes: Vec<Outcome> = (0..SLOWER).map(|_| check(from, to.into())).collect();
        let results: Vec<&Value> =
            outcomes.iter().map(|it| &it.bench(name)["metrics"][metric]).collect();
        println!(
            "{what} ({:+.0}%): {} of {SLOWER} caught; another routine failed in {}.",
            100.0 * results.iter().map(|it| number(&it["change"])).sum::<f64>() / SLOWER as f64,
            results.iter().filter(|it| it["status"] == "regressed").count(),
            count(&outcomes, &|it| it["status"] == "regressed"
                && !it["name"].as_str().unwrap().ends_with(name)),
        );
    }
}

fn main() {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let among = |names: &[&'static str]| {
        let is_chosen = |name: &&str| chosen.iter().any(|each| each == name);
        let is_open = !names.iter().any(is_chosen);
        names.iter().copied().filter(|name| is_open || is_chosen(name)).collect::<Vec<_>>()
    };
    let (latency, parts) = (tune_latency(), among(&["routines", "programs", "whole"]));
    for condition in among(&["quiet", "loaded"]) {
        println!("\n## {condition}\n");
        let _load = (condition == "loaded").then(load::Load::start);
        if parts.contains(&"routines") {
            microbenchmarks();
        }
        if parts.contains(&"programs") {
            time_only_changes(latency);
            counted_changes(&PROGRAMS);
        }
        if parts.contains(&"whole") {
            counted_changes(&WHOLE_PROGRAMS);
            memory_changes();
        }
    }
}
