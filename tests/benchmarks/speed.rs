//! How long does a check take? `cargo bench --bench speed [-- c|rust|tak|gungraun|growth|routines]…`
//!
//! `tak` needs `tak` and Valgrind 3.21 or later on PATH, and `gungraun` needs `gungraun-runner`.

#[path = "../support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use support::{Repo, binary};

const NAMES: [&str; 8] =
    ["sorting", "hashing", "formatting", "checksum", "sieve", "tree", "distance", "orbits"];

struct Program {
    file: &'static str,
    source: &'static str,
    build: &'static str,
    names: &'static [&'static str],
    /// A text in it, one that makes a benchmark do a fifth more work, and one that halves that.
    edits: [&'static str; 3],
    /// An edit to code that no benchmark runs.
    unreached: Option<[&'static str; 2]>,
}

const C: Program = Program {
    file: "eight.c",
    source: include_str!("programs/eight.c"),
    build: "cc -O2 -g eight.c -o app",
    names: &NAMES,
    edits: ["bit < 8", "bit < 10", "bit < 9"],
    unreached: None,
};

const RUST: Program = Program {
    file: "eight.rs",
    source: include_str!("programs/eight.rs"),
    build: "rustc --edition 2021 -O -g eight.rs -o app",
    names: &["sorting", "maps", "formatting", "parsing", "sieve", "heap", "distance", "words"],
    edits: ["0..400_000", "0..480_000", "0..440_000"],
    unreached: Some(["numbers(8).sum()", "numbers(9).sum()"]),
};

impl Program {
    fn project(&self, benches: impl Iterator<Item = (String, String)>) -> Repo {
        let tables: String = benches
            .map(|(name, args)| {
                format!("[[bench]]\nname = '{name}'\ncommand = ['./app', {args}]\n")
            })
            .collect();
        Repo::with(&[
            (self.file, self.source),
            (".gitignore", "app\ntarget\n"),
            ("perfgate.toml", &format!("build = '{}'\n{tables}", self.build)),
        ])
    }

    fn unchanged(&self) -> Repo {
        self.project(self.names.iter().map(|name| (name.to_string(), format!("'{name}'"))))
    }

    fn regressed(&self) -> Repo {
        let repo = self.unchanged();
        repo.edit(self.file, self.edits[0], self.edits[1]);
        repo.commit("slower");
        repo
    }

    /// Builds and runs `script` on each side, as one would by hand.
    fn both_sides(&self, repo: &Repo, script: &str) -> f64 {
        let (start, build) = (Instant::now(), self.build);
        repo.sh(&format!(
            "for side in main topic; do git checkout -q $side; {build}; {script}; done >/dev/null"
        ));
        start.elapsed().as_secs_f64()
    }

    fn each_under(&self, command: &str) -> f64 {
        let script =
            format!("for name in {}; do {command} ./app $name; done", self.names.join(" "));
        self.both_sides(&self.regressed(), &script)
    }

    fn compare_with_plain_callgrind(&self) {
        let plain = self
            .each_under("valgrind -q --tool=callgrind --cache-sim=yes --callgrind-out-file=../out");
        println!("| `{}`: native, once a side | {:.1} s |", self.file, self.each_under(""));
        println!("| Plain Callgrind | {plain:.1} s |");
        let row = |what: &str, cost: Cost| {
            println!("| {what} | {cost} | {:.2} | {} |", cost.seconds / plain, cost.stages)
        };
        let repo = self.regressed();
        row("One regresses, nothing cached", check(&repo, 1));
        repo.edit(self.file, self.edits[1], self.edits[2]);
        repo.commit("less slow");
        row("The next push", check(&repo, 1));
        let repo = self.unchanged();
        repo.write("README.md", "Words.\n");
        row("Docs only, nothing cached", check(&repo, 0));
        if let Some([from, to]) = self.unreached {
            let repo = self.unchanged();
            repo.edit(self.file, from, to);
            row("An edit that none runs, nothing cached", check(&repo, 0));
        }
    }
}

struct Cost {
    seconds: f64,
    /// Of perfgate's own process, without what it starts.
    own_seconds: f64,
    own_megabytes: f64,
    stages: String,
}

impl std::fmt::Display for Cost {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let share = 100.0 * self.own_seconds / self.seconds;
        write!(formatter, "{:.1} s | {share:.1}% | {:.0} MB", self.seconds, self.own_megabytes)
    }
}

fn check(repo: &Repo, code: i32) -> Cost {
    let (start, mut command) = (Instant::now(), repo.command(binary()));
    let log = std::fs::File::create(repo.outside("log")).unwrap();
    let mut child = command
        .args(["check", "--baseline", "main", "--json", &repo.report_path()])
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    let mut cost =
        Cost { seconds: 0.0, own_seconds: 0.0, own_megabytes: 0.0, stages: String::new() };
    let status = loop {
        let read = |name: &str| {
            std::fs::read_to_string(format!("/proc/{}/{name}", child.id())).unwrap_or_default()
        };
        let ticks: f64 = read("stat")
            .split(' ')
            .skip(13)
            .take(2)
            .filter_map(|field| field.parse::<f64>().ok())
            .sum();
        let peak = read("status").lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok()
        });
        (cost.own_seconds, cost.own_megabytes) = (
            cost.own_seconds.max(ticks / 100.0),
            peak.map_or(cost.own_megabytes, |peak| peak / 1e3),
        );
        match child.try_wait().unwrap() {
            Some(status) => break status,
            None => std::thread::sleep(Duration::from_millis(50)),
        }
    };
    assert_eq!(status.code(), Some(code), "{}", repo.read("../log"));
    let seconds = start.elapsed().as_secs_f64();
    Cost {
        seconds,
        stages: support::stages(&serde_json::from_str(&repo.read("../report.json")).unwrap()),
        ..cost
    }
}

fn tak() -> f64 {
    let repo = C.regressed();
    repo.write(
        "tak.toml",
        &NAMES.map(|name| format!("[bench.{name}]\ncmd = ['./app', '{name}']\n")).concat(),
    );
    C.both_sides(&repo, "tak run")
}

/// The time to compile its harness is left out.
fn gungraun() -> f64 {
    let repo = C.regressed();
    // It reports its version in the error for a call that is not a harness's.
    let version =
        repo.sh("gungraun-runner --version 2>&1 | grep -oE '[0-9]+\\.[0-9]+\\.[0-9]+' | head -1");
    repo.write("Cargo.toml", &format!("[package]\nname = 'eight'\nedition = '2021'\n[dev-dependencies]\ngungraun = '={version}'\n[[bench]]\nname = 'eight'\nharness = false\n[profile.bench]\nopt-level = 0\n"));
    let cases = NAMES.map(|name| format!("#[bench::{name}(\"{name}\")]\n")).concat();
    let routine = "fn run(name: &str) -> gungraun::Command { gungraun::Command::new(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/app\")).arg(name).build() }";
    repo.write("benches/eight.rs", &format!("use gungraun::prelude::*;\n#[binary_benchmark]\n{cases}{routine}\nbinary_benchmark_group!(name = all, benchmarks = [run]);\nmain!(binary_benchmark_groups = all);\n"));
    repo.sh("cargo bench --no-run");
    C.both_sides(&repo, "cargo bench")
}

/// A criterion target with so many routines of about a microsecond, built once so that the check
/// has only that target to compile.
fn routines(count: usize) -> Repo {
    let manifest = "[package]\nname = 'many'\nedition = '2021'\n[dev-dependencies]\ncriterion = { version = '0.5', default-features = false }\n[[bench]]\nname = 'all'\nharness = false";
    let bench = format!(
        "fn all(c: &mut criterion::Criterion) {{ for n in 0..{count} {{ c.bench_function(&format!(\"sum/{{n}}\"), |b| b.iter(|| many::sum(500 + n))); }} }}
        criterion::criterion_group!(group, all);
        criterion::criterion_main!(group);"
    );
    let library = "pub fn sum(n: u64) -> u64 { assert!(n > 0, \"none\"); (0..n).fold(0, |sum, i| std::hint::black_box(sum ^ i)) }";
    let repo = Repo::with(&[
        ("Cargo.toml", manifest),
        ("src/lib.rs", library),
        ("benches/all.rs", &bench),
    ]);
    repo.run(&["check", "--baseline", "main", "--plan"]).exits(0);
    repo.edit("src/lib.rs", "none", "nothing to add");
    repo
}

fn main() {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let is_wanted = |part: &str| chosen.is_empty() || chosen.iter().any(|each| each == part);
    for (_, program) in [("c", C), ("rust", RUST)].iter().filter(|(name, _)| is_wanted(name)) {
        program.compare_with_plain_callgrind();
    }
    for (name, program, measure) in
        [("tak", "tak", tak as fn() -> f64), ("gungraun", "gungraun-runner", gungraun)]
    {
        if is_wanted(name) {
            support::require(program, &format!("command -v {program}"));
            println!("| {name} | {:.1} s |", measure());
        }
    }
    for count in [20, 200].into_iter().filter(|_| is_wanted("growth")) {
        let repo = C.project(
            (0..count).map(|index| (format!("b{index}"), format!("'{}', '200'", NAMES[index % 8]))),
        );
        repo.edit("eight.c", "%lu\\n", "%lu.");
        println!("| {count} short commands | {} |", check(&repo, 0));
    }
    if is_wanted("routines") {
        println!("| 1,000 routines | {} |", check(&routines(1000), 0));
    }
}
