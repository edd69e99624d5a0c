//! Input past a limit is refused quickly, and input within it needs little memory.

use std::fs::File;
use std::io::{BufWriter, Write};

use crate::support::{Outcome, Repo, binary};

/// Under 2 GB of address space, and two minutes of CPU time, which a busy machine does not use up.
fn capped(repo: &Repo, words: &str) -> Outcome {
    within(repo, 2_000_000, words)
}

fn within(repo: &Repo, kilobytes: u32, words: &str) -> Outcome {
    let script = format!("ulimit -v {kilobytes}; ulimit -t 120; exec \"$0\" {words}");
    let output = repo.command("sh").args(["-c", &script]).arg(binary()).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let report = serde_json::from_str(&stdout).unwrap_or_default();
    Outcome { code: output.status.code().unwrap_or(-1), stdout, stderr, report }
}

/// Writes numbered pieces between `start` and `end` until the file has so many megabytes.
fn fill(
    repo: &Repo,
    name: &str,
    megabytes: usize,
    [start, end]: [&str; 2],
    piece: impl Fn(usize) -> String,
) {
    let mut file = BufWriter::new(File::create(repo.folder.join(name)).unwrap());
    let mut written = 0;
    let pieces = (1..).map(piece).take_while(|it| {
        written += it.len();
        written < megabytes * 1_000_000
    });
    for text in [start.into()].into_iter().chain(pieces).chain([end.into()]) {
        file.write_all(text.as_bytes()).unwrap();
    }
}

fn numbers(count: usize) -> String {
    format!("{:?}", Vec::from_iter(0..count))
}

#[test]
fn a_config_cannot_multiply_out_without_end() {
    let repo = Repo::c("", "");
    let entry = |name: usize, more: &str| format!("[[bench]]\nname='b{name}'\n{more}\n");
    let cube = format!("command='true'\nmatrix={{a={0},b={0},c={0}}}", numbers(10));
    let cubes = |count| (0..count).map(|name| entry(name, &cube)).collect::<String>();
    let repeated =
        format!("command='{}'\nmatrix.a=['{}']", "{a}".repeat(100_000), "x".repeat(100_000));
    let keys: String = (0..30_000).map(|key| format!("matrix.k{key}=[1]\n")).collect();
    for (config, limit) in [
        (cubes(6000), "10,000 benchmarks"),
        (entry(0, &repeated), "16 MiB"),
        (format!("env.A='{}'\n{}", "x".repeat(500_000), cubes(10)), "16 MiB"),
        (entry(0, &format!("command='true'\n{keys}")), "64 keys"),
    ] {
        repo.write("perfgate.toml", &config);
        capped(&repo, "check --baseline main").exits(2).says(&["limit of", limit]);
    }
}

#[test]
fn a_list_cannot_go_on_without_end() {
    let listed = |more: &str| {
        let config = format!("[[bench]]\nname = 'a'\ncommand = 'true {{item}}'\n{more}");
        capped(&Repo::with(&[("perfgate.toml", &config)]), "check --baseline main")
    };
    listed("list = 'yes'").exits(2).says(&["`list`", "limit of 16 MiB"]);
    listed(&format!("list = 'seq 9000'\nmatrix.a = {}", numbers(1000)))
        .exits(2)
        .says(&["limit of 16 MiB"]);
}

#[test]
#[ignore = "takes five seconds"]
fn one_signal_ends_a_run_that_is_waiting_for_no_process() {
    let repo = Repo::c("", "");
    let script = format!(
        "mkfifo ../stuck.toml; '{}' check --baseline main --config ../stuck.toml &
        exec 3>../stuck.toml; kill $!; (sleep 30; kill -9 $!) >/dev/null 2>&1 3>&- & guard=$!
        wait %1 || echo $?; kill $guard",
        binary().display()
    );
    let output = repo.command("bash").args(["-c", &script]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains("was interrupted") && said.ends_with("\n2\n"), "{said}");
}

#[test]
#[ignore = "reads 180 MB"]
fn a_report_within_the_limit_opens() {
    let repo = Repo::empty();
    let start =
        r#"{"schema":1,"verdict":"pass","benchmarks":[{"name":"first","status":"unchanged""#;
    let counted = r#","metrics":{"instructions":{"base":9,"head":9,"change":0,"limit":0.02,"status":"unchanged"}}"#;
    for more in ["", counted] {
        let benchmark = |number| format!(r#"}},{{"name":"b{number}","status":"unchanged"{more}"#);
        fill(&repo, "large.json", 59, [start, "}]}"], benchmark);
        capped(&repo, "report large.json --verbose --html page.html --markdown comment.md")
            .exits(0)
            .says(&["PASSED", "more benchmarks"]);
    }
    fill(&repo, "large.json", 68, [start, "}]}"], |_| " ".repeat(1000));
    capped(&repo, "report large.json").exits(2).says(&["limit of 64 MiB"]);
}

#[test]
#[ignore = "reads 170 MB"]
fn large_callgrind_files_are_compared_in_full() {
    let repo = Repo::empty();
    for (name, extra) in [("old", 0), ("new", 9_000_000)] {
        let start = format!("events: Ir\nfl=(1) a.c\nfn=(0) main\n1 {}\n", 1 + extra);
        fill(&repo, name, 85, [&start, ""], |id| {
            let caller = id / 2;
            format!(
                "fn=({id}) module::function_{id}\n1 20\n2 20\n3 10\nfn=({caller})\ncfn=({id})\ncalls=1 1\n4 50\n"
            )
        });
    }
    capped(&repo, "diff old new --html diff.html --json -").blames("instructions", "main");
    assert!(repo.read("diff.html").len() < 1_000_000);
    within(&repo, 400_000, "diff old new").exits(2).says(&["ran out of memory"]);
}

#[test]
#[ignore = "reads 300 MB"]
fn distinct_stacks_are_compared_up_to_a_limit() {
    let repo = Repo::empty();
    let stack = |id: usize| {
        let frames =
            [id % 7, id % 101, id % 1009, id % 50_021].map(|it| format!("module::function_{it}"));
        format!("main;{} 3\n", frames.join(";"))
    };
    for (name, start) in [("old", "main;hot 1\n"), ("new", "main;hot 2000000\n")] {
        fill(&repo, name, 50, [start, ""], stack);
    }
    let outcome = capped(&repo, "diff old new --html diff.html --json -");
    let samples = outcome.blames("samples", "hot").metric("samples");
    let listed = samples["functions"].as_array().unwrap();
    let deltas =
        listed.iter().chain([&samples["remainder"]]).map(|it| it["delta"].as_i64().unwrap());
    assert_eq!(
        deltas.sum::<i64>(),
        samples["head"].as_i64().unwrap() - samples["base"].as_i64().unwrap()
    );
    assert_eq!(samples["remainder"]["functions"], 50_022 - listed.len());

    fill(&repo, "wide", 100, ["", ""], |id| format!("main;a{id};b{id};c{id} 1\n"));
    capped(&repo, "diff wide wide").exits(2).says(&["limit of 3 million"]);
    fill(&repo, "deep", 100, ["", ""], |id| format!("{}f{id} 1\n", "a;b;".repeat(500)));
    capped(&repo, "profile deep").exits(2).says(&["limit of 25 million"]);
}

#[test]
fn a_long_first_stack_is_read_up_to_the_limit_on_a_line() {
    let repo = Repo::empty();
    let line = |bytes: usize| format!("main;{} 7\n", "x".repeat(bytes - 7));
    repo.write("long", &line(1 << 20));
    assert_eq!(capped(&repo, "diff long long --json -").exits(0).metric("samples")["head"], 7);
    repo.write("long", &line(2 << 20));
    capped(&repo, "profile long").exits(2).says(&["limit of 1 MiB"]);
}
