//! How long does it take to check a push to a crate's own suite, once the caches are warm?
//!
//! `cargo bench --bench push -- FOLDER TARGET FILTER --edit FILE FROM TO --edit FILE FROM TO…`
//!
//! FOLDER holds the crate's sources. Each edit is one push, and the first only fills the caches. The
//! yardstick is one *Callgrind pass*: build the push, and run each routine once in one Callgrind process.

#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use support::Repo;

#[derive(Parser)]
struct Arguments {
    folder: PathBuf,
    target: String,
    filter: String,
    #[arg(long, num_args = 3, required = true, allow_hyphen_values = true)]
    edit: Vec<String>,
}

fn callgrind_pass(repo: &Repo, target: &str, filter: &str) -> f64 {
    let runner = "target.'cfg(all())'.runner='valgrind --tool=callgrind --cache-sim=yes --callgrind-out-file=/dev/null'";
    let (start, mut cargo) = (Instant::now(), repo.command("cargo"));
    cargo.env("CARGO_PROFILE_BENCH_DEBUG", "2").env("CARGO_TARGET_DIR", repo.outside("pass"));
    let output = cargo
        .args(["bench", "--config", runner, "--bench", target, "--", "--test", filter])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    start.elapsed().as_secs_f64()
}

fn main() {
    let Arguments { folder, target, filter, edit } =
        Arguments::parse_from(std::env::args().filter(|word| word != "--bench"));
    let repo = Repo::empty();
    std::os::unix::fs::symlink(folder.canonicalize().unwrap(), repo.outside("sources")).unwrap();
    repo.sh("tar -C ../sources/ --exclude=./.git --exclude=./target -c . | tar -x; echo target > .gitignore; cargo generate-lockfile -q");
    repo.branch_off();
    println!(
        "| Push | Verdict | Proved | Time | In Callgrind passes | Stages |\n| --: | --- | --: | --: | --: | --- |"
    );
    for (number, edit) in edit.chunks(3).enumerate() {
        repo.sh("git checkout -q main -- .");
        repo.write(&edit[0], &repo.read(&edit[0]).replacen(&edit[1], &edit[2], 1));
        repo.commit("push");
        let (pass, start) = (callgrind_pass(&repo, &target, &filter), Instant::now());
        let report = repo.check(&[&format!("*/{target}/*{filter}*")]).report;
        let (seconds, all) =
            (start.elapsed().as_secs_f64(), report["benchmarks"].as_array().unwrap());
        let (proved, stages) =
            (all.iter().filter(|it| it["measured"] == false).count(), support::stages(&report));
        if number > 0 {
            let verdict = report["verdict"].as_str().unwrap();
            println!(
                "| {number} | {verdict} | {proved} of {} | {seconds:.1} s | {:.1} | {stages} |",
                all.len(),
                seconds / pass
            );
        }
    }
}
