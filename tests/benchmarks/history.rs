//! Opens a history of 5,000 commits of 100 benchmarks. `cargo bench --bench history`

#[path = "../support/mod.rs"]
mod support;
#[path = "../history/synthetic.rs"]
mod synthetic;

use std::time::Instant;

use support::Repo;
use synthetic::Point;

const COMMITS: usize = 5000;
const BENCHMARKS: usize = 100;
const TARGET_SECONDS: f64 = 2.0;

/// Each benchmark steps about 20 times, its time is noisy, and the compiler changes four times.
fn generate(repo: &Repo) {
    let commits = synthetic::commits(repo, (0..COMMITS).map(|number| format!("Change {number}")));
    let mut random = fastrand::Rng::with_seed(1);
    let mut scans = [20e6_f64; BENCHMARKS];
    synthetic::record(repo, &commits, |number| {
        let point = |(index, scan): (usize, &mut f64)| {
            if random.usize(..COMMITS) < 20 {
                *scan = (*scan * (0.7 + 0.65 * random.f64())).round();
            }
            let count = 38e6 + *scan;
            let time = (count / 4.0 * synthetic::noise(&mut random)).round();
            let memory = f64::from(4096 * random.u32(730..740));
            let name = format!("package/target/group/case_{index}");
            Point { name, values: [count, 2.0 * count, time, memory], scan: *scan }
        };
        let compiler = ["GCC 11", "GCC 12", "GCC 13", "GCC 14", "GCC 15"][number * 5 / COMMITS];
        (compiler, scans.iter_mut().enumerate().map(point).collect())
    });
    // As a clone would have it.
    repo.sh("git repack -adfq");
}

fn main() {
    let repo = Repo::empty();
    generate(&repo);
    println!("In git: {} MB\n", repo.sh("du -sm .git/objects | cut -f1"));
    println!("| Output | Size | Median of 5 | Under {TARGET_SECONDS} s |\n|---|--:|--:|---|");
    let outputs: [(&str, &[&str]); 3] =
        [("Terminal", &[]), ("JSON", &["--json", "-"]), ("HTML", &["--html", "-"])];
    for (label, flags) in outputs {
        let run = |_| {
            let start = Instant::now();
            let output =
                repo.command(support::binary()).arg("history").args(flags).output().unwrap();
            let seconds = start.elapsed().as_secs_f64();
            let text = String::from_utf8_lossy(&output.stdout);
            assert!(output.status.success() && text.contains("parser::scan"), "{label} failed");
            (seconds, text.len())
        };
        let mut runs: Vec<(f64, usize)> = (0..5).map(run).collect();
        runs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (seconds, megabytes) = (runs[2].0, runs[2].1 as f64 / 1e6);
        let verdict = if seconds < TARGET_SECONDS { "yes" } else { "NO" };
        println!("| {label} | {megabytes:.1} MB | {seconds:.2} s | {verdict} |");
    }
}
