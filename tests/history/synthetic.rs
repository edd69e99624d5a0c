//! Histories that are too long or too varied to measure, written in the stored format.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::Repo;

pub const REFERENCE: &str = "refs/perfgate/history/default";

/// One benchmark at one commit.
pub struct Point {
    pub name: String,
    /// Instructions, cycles, time and peak memory.
    pub values: [f64; 4],
    /// The instructions of `parser::scan`. Nineteen other functions share the rest.
    pub scan: f64,
}

pub fn import(repo: &Repo, stream: &[u8]) {
    let mut git = repo.command("git");
    let mut git = git.args(["fast-import", "--quiet"]).stdin(Stdio::piped()).spawn().unwrap();
    git.stdin.take().unwrap().write_all(stream).unwrap();
    assert!(git.wait().unwrap().success());
}

fn commit(reference: &str, number: usize, subject: &str) -> String {
    let time = 1_767_225_600 + 21_600 * number;
    let signature = format!("committer test <test@example.invalid> {time} +0000");
    format!("commit {reference}\n{signature}\ndata {}\n{subject}\n", subject.len())
}

fn file(path: &str, content: &str) -> String {
    format!("M 100644 inline {path}\ndata {}\n{content}\n", content.len())
}

/// Makes `main` of these commits, and gives their ids.
pub fn commits(repo: &Repo, subjects: impl Iterator<Item = String>) -> Vec<String> {
    let one = |(number, subject): (usize, String)| commit("refs/heads/main", number, &subject);
    import(repo, subjects.enumerate().map(one).collect::<String>().as_bytes());
    repo.sh("git rev-list --reverse main").lines().map(String::from).collect()
}

/// Records each commit with the compiler and the results that `measure` gives for its number.
pub fn record(
    repo: &Repo,
    commits: &[String],
    mut measure: impl FnMut(usize) -> (&'static str, Vec<Point>),
) {
    let mut stream = String::new();
    // Most function lists repeat, and git needs each only once.
    let mut marks = std::collections::HashMap::new();
    for (number, id) in commits.iter().enumerate() {
        let (compiler, points) = measure(number);
        let stem = format!("{}/{id}-000000000000", &id[..2]);
        let mut files = file("format", "1\n");
        for (index, Point { name, values, scan }) in points.iter().enumerate() {
            let next = marks.len() + 1;
            let mark = *marks.entry((index, values[0] as u64, *scan as u64)).or_insert(next);
            if mark == next {
                let other =
                    |rank| json!([format!("app::{name}::part_{rank}"), (values[0] - scan) / 19.0]);
                let functions: Vec<Value> =
                    [json!(["parser::scan", scan])].into_iter().chain((0..19).map(other)).collect();
                let text =
                    json!({ "command": "./app", "functions": functions, "others": 40 }).to_string();
                stream += &format!("blob\nmark :{mark}\ndata {}\n{text}\n", text.len());
            }
            files += &format!("M 100644 :{mark} functions/{stem}/{index}.json\n");
        }
        let totals = |point: &Point| json!({ "name": point.name, "values": point.values.map(|it| it as u64) });
        let record = json!({
            "commit": id,
            "recorded": "2026-01-01T00:00:00.000Z",
            "complete": true,
            "environment": { "compilers": [compiler], "host": { "os": "Linux", "arch": "x86_64" } },
            "metrics": ["instructions", "cycles", "time", "peak_memory"],
            "benchmarks": points.iter().map(totals).collect::<Vec<_>>(),
        });
        files += &file(&format!("records/{stem}.json"), &record.to_string());
        stream += &(commit(REFERENCE, number, "Record") + &files);
    }
    import(repo, stream.as_bytes());
}

/// Up to 3% either way, and now and then far more.
pub fn noise(random: &mut fastrand::Rng) -> f64 {
    1.0 + 0.03 * (random.f64() - random.f64()) + if random.f64() < 0.02 { 0.4 } else { 0.0 }
}

/// 120 commits. `parse` gains instructions at 30 and loses some at 100, `render` loses time alone
/// at 55, and a new compiler makes both a fifth cheaper from 80.
#[allow(dead_code, reason = "the benchmark has its own story")]
pub fn story(repo: &Repo, second_name: &str, subject: &str) -> Vec<String> {
    let commits = commits(repo, (0..120).map(|number| format!("{subject} {number}")));
    let mut random = fastrand::Rng::with_seed(1);
    record(repo, &commits, |number| {
        let from = |start: usize, size: f64| if number >= start { size } else { 0.0 };
        let mut point = |name: &str, scan: f64, wait: f64| {
            let count = (38e6 + scan) * (1.0 - from(80, 0.2));
            let time = ((count / 4.0 + wait) * noise(&mut random)).round();
            Point {
                name: name.into(),
                values: [count, 1.5 * count, time, 3e6],
                scan: scan * (1.0 - from(80, 0.2)),
            }
        };
        let parse = point("parse", 2e6 + from(30, 1e6) - from(100, 2e6), 0.0);
        (
            if number < 80 { "GCC 12" } else { "GCC 13" },
            vec![parse, point(second_name, 2e6, from(55, 3e6))],
        )
    });
    commits
}
