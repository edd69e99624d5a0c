//! gungraun's and iai-callgrind's benchmarks, with no runner installed.

use crate::support::{Outcome, Repo};

const LIBRARY: &str = r#"
use std::hint::black_box;
use std::sync::OnceLock;
pub fn spin(rounds: u64) -> u64 { (0..rounds).fold(1, |x, i| black_box(x * 31 + i) >> 1) }
#[inline(never)] pub fn work(size: u64) -> u64 { spin(size * 100) }
#[inline(never)] pub fn prepare(size: u64) -> u64 { black_box(spin(300_000)); size }
#[inline(never)] pub fn table() -> u64 { static TABLE: OnceLock<u64> = OnceLock::new(); *TABLE.get_or_init(|| work(50)) }
#[inline(never)] pub fn steady() -> u64 { spin(7000) }
pub struct Dear;
impl Drop for Dear { fn drop(&mut self) { black_box(work(20)); } }
"#;

const PROGRAM: &str = r#"fn main() {
    let read = |text: String| text.trim().parse::<u64>().unwrap();
    let size = read(std::fs::read_to_string("size.txt").unwrap()) + read(std::io::read_to_string(std::io::stdin()).unwrap());
    println!("{}", app::work(size * read(std::env::var("TIMES").unwrap())));
    std::process::exit(3)
}"#;

const ROUTINES: &str = r#"
use harness::{LibraryBenchmarkConfig, library_benchmark, library_benchmark_group, main};
use std::hint::black_box;
fn tidy(_: u64) { black_box(app::prepare(0)); }

#[library_benchmark(teardown = tidy)]
#[bench::inline(app::prepare(10))]
#[benches::sized(args = [10, 20], setup = app::prepare)]
fn work(size: u64) -> u64 { app::work(size) }

#[library_benchmark(setup = stage)]
fn steady((_, mut more): (u8, u64)) -> u64 { more += app::steady(); more }
fn stage() -> (u8, u64) { (0, app::prepare(1)) }

#[library_benchmark]
fn first_call() -> u64 { app::table() }

#[library_benchmark]
#[bench::it(app::Dear)]
fn dropped<T>(_value: T) {}

#[library_benchmark(config = LibraryBenchmarkConfig::default().env("SIZE", "30"))]
fn only_once() -> u64 {
    static SEEN: std::sync::OnceLock<()> = std::sync::OnceLock::new();
    SEEN.set(()).unwrap();
    assert!(std::path::Path::new("ready").exists());
    app::work(std::env::var("SIZE").unwrap().parse().unwrap())
}

library_benchmark_group!(name = plain; benchmarks = work, steady, first_call, dropped);
library_benchmark_group!(name = staged; setup = std::fs::write("ready", "").unwrap();
    teardown = std::fs::remove_file("ready").unwrap(); benchmarks = only_once);
main!(library_benchmark_groups = plain, staged);
"#;

const COMMANDS: &str = r#"
use harness::*;
fn feed() { println!("{}", app::prepare(100)); }
fn tidy() { std::hint::black_box(app::prepare(0)); std::fs::remove_file("out.txt").unwrap(); }

#[binary_benchmark(config = BinaryBenchmarkConfig::default().sandbox(Sandbox::new(true).fixtures(["data/size.txt"])))]
#[bench::twice(args = ("2"), setup = feed(), teardown = tidy())]
fn program(times: &str) -> Command {
    Command::new(env!("CARGO_BIN_EXE_app")).env("TIMES", times).exit_with(ExitWith::Code(3))
        .stdin(Stdin::Setup(Pipe::Stdout)).stdout(Stdio::File("out.txt".into())).build()
}
binary_benchmark_group!(name = whole; benchmarks = program);
main!(binary_benchmark_groups = whole);
"#;

fn project(harness: &str, version: &str) -> Repo {
    let manifest = format!(
        "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n[dev-dependencies]\n{harness} = '{version}'\n\
         [[bench]]\nname = 'routines'\nharness = false\n[[bench]]\nname = 'commands'\nharness = false\n\
         [profile.bench]\ndebug = 1\n[profile.bench.package.'*']\nopt-level = 0\ndebug = 0\n"
    );
    let source =
        |text: &str| text.replace("harness::", &format!("{}::", harness.replace('-', "_")));
    let repo = Repo::empty();
    for (path, text) in [
        ("Cargo.toml", &*manifest),
        (".gitignore", "target\n"),
        ("data/size.txt", "400"),
        ("src/lib.rs", LIBRARY),
        ("src/main.rs", PROGRAM),
        ("benches/routines.rs", &source(ROUTINES)),
        ("benches/commands.rs", &source(COMMANDS)),
    ] {
        repo.write(path, text);
    }
    repo.sh("cargo generate-lockfile -q");
    repo.branch_off();
    repo
}

/// Doubles the work, and makes all set-up and teardown dearer.
fn only_the_benchmarks_count(repo: &Repo) -> Outcome {
    repo.edit("src/lib.rs", "size * 100", "size * 200");
    repo.edit("src/lib.rs", "300_000", "900_000");
    let outcome = repo.check(&[]);
    outcome.exits(1).has("app/routines/plain::steady", "unchanged");
    for (name, least) in [
        ("plain::work::inline", 0.9),
        ("plain::work::sized_0", 0.9),
        ("plain::work::sized_1", 0.9),
        ("plain::first_call", 0.9),
        ("plain::dropped::it", 0.9),
        ("staged::only_once", 0.9),
        ("app/commands/whole::program::twice", 0.4),
    ] {
        let metrics = &outcome.has(name, "regressed").bench(name)["metrics"];
        let change = metrics["instructions"]["change"].as_f64().unwrap();
        assert!((least..1.1).contains(&change), "{name}: {change}");
        assert!(metrics["time"]["head"].is_number(), "{name}");
    }
    outcome
}

#[test]
#[ignore = "downloads crates"]
fn gungrauns_benchmarks_run_unedited_without_their_set_up() {
    let repo = project("gungraun", "0.20");
    let iterating = "#[benches::each(iter = [10, 20])]\nfn work";
    repo.edit("benches/routines.rs", "fn work", iterating);
    repo.commit("iterate");
    repo.sh("git branch -f main");
    only_the_benchmarks_count(&repo).has("plain::work::each_1", "regressed").says(&["src/lib.rs:"]);
}

#[test]
#[ignore = "downloads crates"]
fn so_do_iai_callgrinds() {
    only_the_benchmarks_count(&project("iai-callgrind", "0.14"));
}
