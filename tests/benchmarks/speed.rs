//! How long does a check take? `cargo bench --bench speed [-- plain|perfgate|tak|gungraun|growth]…`
//!
//! `tak` needs `tak` and Valgrind 3.21 or later on PATH, and `gungraun` needs `gungraun-runner`.

#[path = "../support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use support::{Repo, binary};

const NAMES: [&str; 8] =
    ["sorting", "hashing", "formatting", "checksum", "sieve", "tree", "distance", "orbits"];
const BUILD: &str = "cc -O2 -g eight.c -o app";

fn project(benches: impl Iterator<Item = (String, String)>) -> Repo {
    let tables: String = benches
        .map(|(name, args)| format!("[[bench]]\nname = '{name}'\ncommand = ['./app', {args}]\n"))
        .collect();
    Repo::with(&[
        ("eight.c", include_str!("programs/eight.c")),
        (".gitignore", "app\ntarget\n"),
        ("perfgate.toml", &format!("build = '{BUILD}'\n{tables}")),
    ])
}

fn eight() -> Repo {
    project(NAMES.into_iter().map(|name| (name.into(), format!("'{name}'"))))
}

/// A fifth more work in one benchmark.
fn regressed() -> Repo {
    let repo = eight();
    repo.edit("eight.c", "bit < 8", "bit < 10");
    repo.commit("slower");
    repo
}

/// Builds and runs `script` on each side, as one would by hand.
fn both_sides(repo: &Repo, script: &str) -> f64 {
    let start = Instant::now();
    repo.sh(&format!(
        "for side in main topic; do git checkout -q $side; {BUILD}; {script}; done >/dev/null"
    ));
    start.elapsed().as_secs_f64()
}

fn each(command: &str) -> String {
    format!("for name in {}; do {command} ./app $name; done", NAMES.join(" "))
}

struct Cost {
    seconds: f64,
    /// Of perfgate's own process, without what it starts.
    own_seconds: f64,
    own_megabytes: f64,
}

fn check(repo: &Repo, code: i32) -> Cost {
    let (start, mut command) = (Instant::now(), repo.command(binary()));
    let log = std::fs::File::create(repo.outside("log")).unwrap();
    let mut child = command
        .args(["check", "--baseline", "main"])
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    let mut cost = Cost { seconds: 0.0, own_seconds: 0.0, own_megabytes: 0.0 };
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
    Cost { seconds: start.elapsed().as_secs_f64(), ..cost }
}

fn tak() -> f64 {
    let repo = regressed();
    repo.write(
        "tak.toml",
        &NAMES.map(|name| format!("[bench.{name}]\ncmd = ['./app', '{name}']\n")).concat(),
    );
    both_sides(&repo, "tak run")
}

/// The time to compile its harness is left out.
fn gungraun() -> f64 {
    let repo = regressed();
    // It reports its version in the error for a call that is not a harness's.
    let version =
        repo.sh("gungraun-runner --version 2>&1 | grep -oE '[0-9]+\\.[0-9]+\\.[0-9]+' | head -1");
    repo.write("Cargo.toml", &format!("[package]\nname = 'eight'\nedition = '2021'\n[dev-dependencies]\ngungraun = '={version}'\n[[bench]]\nname = 'eight'\nharness = false\n[profile.bench]\nopt-level = 0\n"));
    let cases = NAMES.map(|name| format!("#[bench::{name}(\"{name}\")]\n")).concat();
    let routine = "fn run(name: &str) -> gungraun::Command { gungraun::Command::new(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/app\")).arg(name).build() }";
    repo.write("benches/eight.rs", &format!("use gungraun::prelude::*;\n#[binary_benchmark]\n{cases}{routine}\nbinary_benchmark_group!(name = all, benchmarks = [run]);\nmain!(binary_benchmark_groups = all);\n"));
    repo.sh("cargo bench --no-run");
    both_sides(&repo, "cargo bench")
}

fn main() {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let is_wanted = |part: &str| chosen.is_empty() || chosen.iter().any(|each| each == part);
    let plain = is_wanted("plain").then(|| {
        both_sides(
            &regressed(),
            &each("valgrind -q --tool=callgrind --cache-sim=yes --callgrind-out-file=../out"),
        )
    });
    let row = |what: &str, seconds: f64, more: String| {
        println!(
            "| {what} | {seconds:.1} s | {} |{more}",
            plain.map_or(String::new(), |plain| format!("{:.2}", seconds / plain))
        )
    };
    let own_row = |what: &str, cost: Cost| {
        row(
            what,
            cost.seconds,
            format!(
                " {:.1}% | {:.0} MB |",
                100.0 * cost.own_seconds / cost.seconds,
                cost.own_megabytes
            ),
        )
    };
    if let Some(seconds) = plain {
        row("Native, once a side", both_sides(&regressed(), &each("")), String::new());
        row("Plain Callgrind", seconds, String::new());
    }
    if is_wanted("perfgate") {
        let repo = regressed();
        own_row("perfgate: one of eight regresses, nothing cached", check(&repo, 1));
        repo.edit("eight.c", "bit < 10", "bit < 9");
        repo.commit("less slow");
        own_row("perfgate: the next push", check(&repo, 1));
        let repo = eight();
        repo.write("README.md", "Words.\n");
        own_row("perfgate: docs only, nothing cached", check(&repo, 0));
    }
    for (name, program, measure) in
        [("tak", "tak", tak as fn() -> f64), ("gungraun", "gungraun-runner", gungraun)]
    {
        if is_wanted(name) {
            support::require(program, &format!("command -v {program}"));
            row(name, measure(), String::new());
        }
    }
    for count in [20, 200].into_iter().filter(|_| is_wanted("growth")) {
        let repo = project(
            (0..count).map(|index| (format!("b{index}"), format!("'{}', '200'", NAMES[index % 8]))),
        );
        repo.edit("eight.c", "%lu\\n", "%lu.");
        own_row(&format!("perfgate: {count} short benchmarks"), check(&repo, 0));
    }
}
