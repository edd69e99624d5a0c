//! What would the gate have said of a project's own history?
//!
//! `cargo bench --bench replay -- REPOSITORY COMMITS [--with FOLDER] [--loaded] [--reports FOLDER] [-- ARGUMENTS]`
//!
//! Each line of the file COMMITS is `neutral COMMIT` or `reversed COMMIT`. A neutral commit is checked
//! against its parent, and should pass. A reversed one claims a speed-up, so its parent is checked
//! against it, and should fail. Both sides also get the files in `--with`, such as a `perfgate.toml`.
//! ARGUMENTS go to `perfgate check`.

mod load;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Parser;
use serde_json::Value;
use support::{Outcome, Repo};

#[derive(Parser)]
struct Arguments {
    repository: PathBuf,
    commits: PathBuf,
    #[arg(long)]
    with: Option<PathBuf>,
    #[arg(long)]
    loaded: bool,
    #[arg(long)]
    reports: Option<PathBuf>,
    #[arg(last = true)]
    for_check: Vec<String>,
}

/// Makes `main` and `topic` hold these two commits' files.
fn propose(repo: &Repo, [base, head]: [&str; 2], with: Option<&Path>) {
    repo.sh("git checkout -qf --detach 2>/dev/null || true");
    for (branch, start, files) in [("main", base, base), ("topic", "main", head)] {
        repo.sh(&format!("git checkout -qf -B {branch} {start}; git read-tree --reset -u {files}"));
        if let Some(folder) = with {
            std::os::unix::fs::symlink(folder, repo.outside("with")).ok();
            repo.sh("cp -R ../with/. .; git add -Af");
        }
        repo.commit(branch);
    }
}

/// The largest change among the metrics that moved, or else in instructions.
fn largest_change(benchmarks: &[Value]) -> String {
    let metrics = || benchmarks.iter().filter_map(|each| each["metrics"].as_object()).flatten();
    let change = |result: &Value| result["change"].as_f64().unwrap_or(0.0);
    let largest = |is_meant: &dyn Fn(&str, &Value) -> bool| {
        metrics()
            .filter(|(key, it)| is_meant(key, it))
            .max_by(|a, b| change(a.1).total_cmp(&change(b.1)))
    };
    let shown = largest(&|key, it| key == "instructions" && it["status"] == "regressed")
        .or_else(|| largest(&|_, it| it["status"] == "regressed"))
        .or_else(|| largest(&|_, it| it["status"] == "inconclusive"))
        .or_else(|| largest(&|key, _| key == "instructions"));
    shown.map_or("not measured".into(), |(key, it)| format!("{:+.1}% {key}", 100.0 * change(it)))
}

fn row(outcome: &Outcome) -> String {
    let benchmarks = outcome.report["benchmarks"].as_array().unwrap();
    let count = |status: &str| benchmarks.iter().filter(|each| each["status"] == status).count();
    let verdict = outcome.report["verdict"].as_str().unwrap();
    let (regressed, inconclusive) = (count("regressed"), count("inconclusive"));
    format!(
        "{verdict} | {} | {regressed} | {inconclusive} | {}",
        benchmarks.len(),
        largest_change(benchmarks)
    )
}

fn main() {
    let arguments = Arguments::parse_from(std::env::args().filter(|word| word != "--bench"));
    let (repo, list) = (Repo::empty(), std::fs::read_to_string(&arguments.commits).unwrap());
    let with = arguments.with.map(|folder| folder.canonicalize().unwrap());
    let source = arguments.repository.canonicalize().unwrap();
    let fetch = repo
        .command("git")
        .args(["fetch", "-q"])
        .arg(source)
        .arg("+refs/*:refs/replayed/*")
        .status();
    assert!(fetch.unwrap().success());
    let _load = arguments.loaded.then(load::Load::start);
    println!(
        "| Commit | Claim | Verdict | Benchmarks | Regressed | Inconclusive | Largest rise | Seconds |"
    );
    println!("| --- | --- | --- | --: | --: | --: | --- | --: |");
    for line in list.lines().filter(|line| !line.trim().is_empty()) {
        let [claim, commit, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{line:?} names no commit")
        };
        assert!(commit.chars().all(|c| c.is_ascii_hexdigit()), "{commit:?} is no commit id");
        let parent = &format!("{commit}^");
        let sides = match claim {
            "neutral" => [parent, commit],
            "reversed" => [commit, parent],
            _ => panic!("{claim:?} is neither `neutral` nor `reversed`"),
        };
        propose(&repo, sides, with.as_deref());
        let start = Instant::now();
        let outcome =
            repo.check(&arguments.for_check.iter().map(String::as_str).collect::<Vec<_>>());
        println!(
            "| {commit} | {claim} | {} | {:.0} |",
            row(&outcome),
            start.elapsed().as_secs_f64()
        );
        if let Some(folder) = &arguments.reports {
            std::fs::create_dir_all(folder).unwrap();
            std::fs::copy(repo.report_path(), folder.join(format!("{commit}.json"))).unwrap();
        }
    }
}
