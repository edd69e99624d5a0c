//! The stored history, under races, kills, damage and other versions.

use std::process::{Child, Stdio};

use crate::project::{each, history, project, publish, touch};
use crate::support::{Repo, binary, project_root};
use crate::synthetic::{self, REFERENCE};

fn start(repo: &Repo, folder: &str, arguments: &[&str]) -> Child {
    let mut command = repo.command(binary());
    command.current_dir(repo.folder.join(folder)).args(arguments);
    command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

fn finish(jobs: impl Iterator<Item = Child>) {
    for job in jobs.collect::<Vec<_>>() {
        let output = job.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

fn recorded(repo: &Repo) -> Vec<serde_json::Value> {
    each(&history(repo, &[]).report["commits"], "commit")
}

fn overwrite(repo: &Repo, path: &str, content: &str) {
    let header = format!(
        "commit {REFERENCE}\ncommitter a <a@example.invalid> 0 +0000\ndata 0\nfrom {REFERENCE}^0\n"
    );
    let file = format!("M 100644 inline {path}\ndata {}\n{content}\n", content.len());
    synthetic::import(repo, (header + &file).as_bytes());
}

fn path_of(repo: &Repo, commit: &str) -> String {
    repo.sh(&format!("git ls-tree -r --name-only {REFERENCE} records | grep {commit}"))
}

#[test]
#[ignore = "slow"]
fn sixteen_jobs_that_push_at_once_lose_nothing() {
    let repo = project("");
    let commits: Vec<String> = (0..16).map(|number| touch(&repo, &number.to_string())).collect();
    let url = publish(&repo);
    let folder = |commit: &String| format!("../{commit}");
    commits.iter().for_each(|commit| drop(repo.sh(&format!("git clone -q '{url}' ../{commit}"))));
    // Measured first, so that the pushes really meet.
    for flags in [&[][..], &["--push"]] {
        finish(
            commits.iter().map(|it| start(&repo, &folder(it), &[&["record", it], flags].concat())),
        );
    }
    assert_eq!(recorded(&repo), commits);
    repo.sh("git -C ../origin.git fsck --strict");

    // And four in one repository.
    finish(commits[..4].iter().map(|it| start(&repo, ".", &["record", it, "--force"])));
    assert_eq!(repo.sh(&format!("git ls-tree -r {REFERENCE} records | wc -l")), "20");
}

#[test]
fn a_kill_in_mid_write_loses_nothing_and_blocks_nothing() {
    let repo = project("");
    let first = repo.sh("git rev-parse HEAD");
    repo.run(&["record"]).exits(0);
    let second = touch(&repo, "second");
    // Gives git half of the record, leaves its lock on the ref, and kills both it and perfgate.
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *fast-import*)\n  touch \"$GIT_DIR/{REFERENCE}.lock\"\n  \
         {{ head -c 900; sleep 1; kill -9 $PPID 0; }} | {git} \"$@\"\nesac\nexec {git} \"$@\"\n",
        git = repo.sh("command -v git")
    );
    repo.write("../bin/git", &script);
    repo.run(&["record"]).exits(-1);
    std::fs::remove_file(repo.outside("bin/git")).unwrap();
    assert_eq!(recorded(&repo), [first.as_str()]);
    repo.run(&["record"]).exits(0);
    assert_eq!(recorded(&repo), [first, second]);
    repo.sh("git fsck --strict");
}

#[test]
fn a_refused_push_says_why_and_a_later_one_makes_up_for_it() {
    let repo = project("");
    publish(&repo);
    repo.write("../origin.git/hooks/pre-receive", "#!/bin/sh\necho read-only today >&2\nexit 1\n");
    repo.run(&["record", "--push"]).exits(2).says(&["read-only today", "nothing is lost"]);
    repo.sh("rm ../origin.git/hooks/pre-receive");
    repo.run(&["record", "--push"]).exits(0).omits("Building");
    assert_eq!(
        repo.sh(&format!("git -C ../origin.git ls-tree -r {REFERENCE} records | wc -l")),
        "1"
    );
}

#[test]
#[ignore = "slow"]
fn damaged_records_are_reported_and_the_rest_still_opens() {
    let repo = project("");
    let commits = ["a", "b", "c", "d"].map(|name| touch(&repo, name));
    repo.run(&["record", "HEAD~4.."]).exits(0);
    overwrite(&repo, &path_of(&repo, &commits[0]), "{\"commit\": \"cut sho");
    let object = repo.sh(&format!("git rev-parse {REFERENCE}:{}", path_of(&repo, &commits[2])));
    let file = format!(".git/objects/{}/{}", &object[..2], &object[2..]);
    repo.sh(&format!("chmod u+w {file} && truncate -s 100 {file}"));

    let shown = history(&repo, &[]);
    shown.says(&["is damaged", &format!("perfgate record --force {}", &commits[0][..7])]);
    assert_eq!(each(&shown.report["caveats"], "kind"), ["damaged-record"; 2]);
    let values = shown.metric("instructions")["values"].as_array().unwrap().iter();
    assert_eq!(values.map(|value| value.is_u64()).collect::<Vec<_>>(), [false, true, false, true]);

    repo.run(&["record", "HEAD~4.."]).exits(0).says(&["Recorded 2 commits"]);
    history(&repo, &[]).omits("damaged");
}

#[test]
fn a_newer_format_is_neither_read_nor_written() {
    let repo = Repo::empty();
    synthetic::story(&repo, "render", "Change");
    let url = publish(&repo);
    let (known, refusal) =
        (repo.sh(&format!("git rev-parse {REFERENCE}")), ["format 2", "update perfgate"]);
    overwrite(&repo, "format", "2\n");
    repo.run(&["history"]).exits(2).says(&refusal);
    repo.run(&["record", "--", "true"]).exits(2).says(&refusal).omits("Counting");

    repo.sh(&format!("git push -q '{url}' {REFERENCE} && git update-ref {REFERENCE} {known}"));
    repo.run(&["record", "--push", "--", "true"]).exits(2).says(&refusal).says(&["on `origin`"]);
    history(&repo, &[]).says(&["only the local copy", "format 2"]);
    assert_eq!(repo.sh(&format!("git rev-parse {REFERENCE}")), known);
}

/// Later versions may add fields, but may not lose or change one.
#[track_caller]
fn assert_contains(whole: &serde_json::Value, part: &serde_json::Value) {
    match part {
        serde_json::Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| assert_contains(&whole[key], it))
        }
        serde_json::Value::Array(items) => {
            assert_eq!(whole.as_array().map(Vec::len), Some(items.len()), "{whole}");
            items.iter().enumerate().for_each(|(index, item)| assert_contains(&whole[index], item))
        }
        _ => assert_eq!(whole, part),
    }
}

/// The fixtures were written by the first release of each format, and are never regenerated.
#[test]
#[ignore = "slow"]
fn the_stored_samples_of_format_1_still_open() {
    let fixture = |name: &str| project_root().join("tests/fixtures").join(name);
    let stored =
        |name: &str| serde_json::from_slice(&std::fs::read(fixture(name)).unwrap()).unwrap();
    let repo = Repo::empty();
    synthetic::import(&repo, &std::fs::read(fixture("history-1.fast-import")).unwrap());
    repo.sh("git reset -q --hard");
    assert_contains(&history(&repo, &[]).report, &stored("history-1.json"));
    // It passes only if the stored acceptance is understood.
    let outcome = repo.check(&["--baseline", "HEAD^"]);
    assert_eq!(outcome.exits(0).bench("work")["drift"]["status"], "within");
    for name in ["report-1-drift.json", "report-1-bisect.json"] {
        let again = repo.run(&["report", fixture(name).to_str().unwrap(), "--json", "-"]);
        assert_contains(&again.exits(1).report, &stored(name));
    }
}
