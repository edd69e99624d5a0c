//! What would the gate have said of a project's own history?
//!
//! `cargo bench --bench replay -- REPOSITORY COMMITS [--with FOLDER] [--init] [--audit] [--loaded] [--reports FOLDER] [-- ARGUMENTS]`
//!
//! Each line of the file COMMITS is one of these:
//!
//! - `neutral COMMIT`. It is checked against its parent, and should pass.
//! - `reversed COMMIT`. It claims a speed-up, so its parent is checked against it, and should fail.
//! - `planted COMMIT FILE:LINE ROUNDS [FILTER]`. A comment after that line should pass, and an idle
//!   loop of so many rounds in its place should fail.
//!
//! Both sides also get the files in `--with`, such as a `perfgate.toml`. With `--init` they get what
//! `perfgate init` writes, and its workflow's commands are run. ARGUMENTS go to `perfgate check`.
//!
//! With `--audit`, each check is made again with `--measure-all`, and every proof is held against that.

mod audit;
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
    init: bool,
    #[arg(long)]
    audit: bool,
    #[arg(long)]
    loaded: bool,
    #[arg(long)]
    reports: Option<PathBuf>,
    #[arg(last = true)]
    for_check: Vec<String>,
}

/// Makes `main` and `topic` hold these two commits' files.
fn propose(repo: &Repo, [base, head]: [&str; 2], with: Option<&Path>, init: bool) {
    repo.sh("git checkout -qf --detach 2>/dev/null || true");
    for (branch, start, files) in [("main", base, base), ("topic", "main", head)] {
        repo.sh(&format!("git checkout -qf -B {branch} {start}; git read-tree --reset -u {files}"));
        if let Some(folder) = with {
            std::os::unix::fs::symlink(folder, repo.outside("with")).ok();
            repo.sh("cp -R ../with/. .; git add -Af");
        }
        if init {
            repo.sh("git submodule -q update --init --recursive");
            repo.run(&["init", "--action", "owner/perfgate"]).exits(0);
        }
        repo.commit(branch);
    }
    if init {
        set_up_as_the_workflow_does(repo);
    }
}

/// What installs a tool for the whole machine is left to whoever runs this.
fn set_up_as_the_workflow_does(repo: &Repo) {
    let workflow = repo.read(".github/workflows/perfgate.yml");
    let steps = workflow.rsplit("steps:").next().unwrap().lines();
    for step in steps.filter_map(|line| line.trim().strip_prefix("- run: ")) {
        let command = serde_json::from_str(step).unwrap_or(step.to_owned());
        if !["sudo ", "--global", "rustup "].iter().any(|word| command.contains(word)) {
            repo.sh(&command);
        }
    }
}

/// Commits a comment, or else a loop of so many `rounds`, after a line of main's `file`.
fn plant(repo: &Repo, (file, line): (&str, usize), rounds: Option<&str>) {
    let (comment, idle) = match file.rsplit('.').next().unwrap() {
        "rs" => ("//", "for i in 0..ROUNDS { core::hint::black_box(i); }"),
        "go" => ("//", "for i := 0; i < ROUNDS; i++ {}"),
        "c" | "cc" | "cpp" | "h" => ("//", "for (volatile int i = 0; i < ROUNDS; i = i + 1) {}"),
        "js" | "ts" => ("//", "for (let i = 0; i < ROUNDS; i++) Math.random();"),
        "py" | "pyx" => ("#", "for _ in range(ROUNDS): str(_)"),
        other => panic!("there is no loop for `.{other}` files"),
    };
    repo.sh("git reset -q --hard main");
    let text = repo.read(file);
    let mut lines = Vec::from_iter(text.split_inclusive('\n'));
    let next = lines[line..].iter().find(|it| !it.trim().is_empty()).unwrap();
    let indent = &next[..next.len() - next.trim_start().len()];
    let added = rounds.map_or(format!("{comment} A remark."), |it| idle.replace("ROUNDS", it));
    let added = format!("{indent}{added}\n");
    lines.insert(line, &added);
    repo.write(file, &lines.concat());
    repo.commit("planted");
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
        .args(["fetch", "-q", "--update-shallow"])
        .arg(source)
        .arg("+refs/*:refs/replayed/*")
        .status();
    assert!(fetch.unwrap().success());
    let _load = arguments.loaded.then(load::Load::start);
    println!(
        "| Commit | Claim | Verdict | Benchmarks | Regressed | Inconclusive | Largest rise | Seconds |"
    );
    println!("| --- | --- | --- | --: | --: | --: | --- | --: |");
    let mut audit = audit::Audit::default();
    let mut check = |commit: &str, claim: &str, filters: &[&str]| {
        let start = Instant::now();
        let given = arguments.for_check.iter().map(String::as_str);
        let given = Vec::from_iter(given.chain(filters.iter().copied()));
        let outcome = repo.check(&given);
        let seconds = start.elapsed().as_secs_f64();
        println!("| {commit} | {claim} | {} | {seconds:.0} |", row(&outcome));
        if let Some(folder) = &arguments.reports {
            std::fs::create_dir_all(folder).unwrap();
            let path = folder.join(format!("{commit}-{claim}.json"));
            std::fs::copy(repo.report_path(), &path).unwrap();
            std::fs::write(path.with_extension("txt"), outcome.stderr + &outcome.stdout).unwrap();
        }
        if arguments.audit {
            audit.add(&repo, commit, &given, &outcome.report);
        }
        outcome.code
    };
    for line in list.lines().filter(|line| !line.trim().is_empty()) {
        let words = Vec::from_iter(line.split_whitespace());
        let [claim, commit, rest @ ..] = &words[..] else { panic!("{line:?} names no commit") };
        assert!(commit.chars().all(|c| c.is_ascii_hexdigit()), "{commit:?} is no commit id");
        let parent: &str = &format!("{commit}^");
        let sides = match *claim {
            "neutral" => [parent, commit],
            "reversed" => [commit, parent],
            "planted" => [*commit, commit],
            _ => panic!("{claim:?} is not `neutral`, `reversed` or `planted`"),
        };
        propose(&repo, sides, with.as_deref(), arguments.init);
        if *claim != "planted" {
            check(commit, claim, &[]);
            continue;
        }
        let [place, rounds, filters @ ..] = rest else { panic!("{line:?} names no place") };
        let (file, number) = place.rsplit_once(':').expect("a place is FILE:LINE");
        let place = (file, number.parse().unwrap());
        plant(&repo, place, None);
        // What cannot be judged with a comment would take as long to say so again.
        if check(commit, "comment", filters) != 2 {
            plant(&repo, place, Some(rounds));
            check(commit, "loop", filters);
        }
    }
    if arguments.audit {
        audit.finish();
    }
}
