//! A report says what moved, once, and in the room that there is.

use serde_json::{Value, json};

use crate::outputs::fixture;
use crate::support::Repo;

fn metric(change: f64, limit: f64) -> Value {
    let status = if change > limit { "regressed" } else { "unchanged" };
    json!({ "base": 1e6, "head": 1e6 * (1.0 + change), "change": change, "limit": limit, "status": status })
}

fn bench(name: &str, change: f64) -> Value {
    let count = metric(change, 0.02);
    json!({
        "name": name,
        "status": count["status"],
        "reproduce": format!("perfgate check --baseline 0123456789ab {name}"),
        "metrics": {
            "instructions": count,
            "cycles": metric(change, 0.1),
            "time": metric(0.0, 0.1),
            "peak_memory": metric(0.0, 0.25),
        },
    })
}

fn saved(benchmarks: impl IntoIterator<Item = Value>, more: Value) -> Repo {
    let side = |name: &str| json!({ "name": name, "commit": "0123456789ab" });
    let mut report = json!({
        "schema": 1, "verdict": "pass", "base": side("main"), "head": side("topic"),
        "benchmarks": Vec::from_iter(benchmarks),
    });
    report.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    let repo = Repo::empty();
    repo.write("report.json", &report.to_string());
    repo
}

fn shown(repo: &Repo, flags: &[&str]) -> String {
    repo.run(&[&["report", "report.json"], flags].concat()).stdout
}

fn widest<'a>(lines: impl Iterator<Item = &'a str>) -> usize {
    lines.map(|line| line.chars().count()).max().unwrap()
}

#[test]
fn a_pass_shows_what_moved_and_verbose_shows_the_rest() {
    let still = || (0..56).map(|number| bench(&format!("still-{number}"), 0.0));
    let repo = saved(still(), json!({}));
    let text = shown(&repo, &[]);
    assert!(text.lines().count() <= 4 && !text.contains("still-"), "{text}");
    assert!(shown(&repo, &["--verbose"]).contains("still-55"));

    let text = shown(&saved(still().chain([bench("mover", 0.01)]), json!({})), &[]);
    assert!(text.contains("(1 of 57 benchmarks moved within limits; 56 unchanged)"), "{text}");
    assert!(text.lines().count() <= 8 && text.contains("mover"), "{text}");

    let movers = (10..66).map(|number| bench(&format!("mover-{number}"), f64::from(number) / 1e4));
    let text = shown(&saved(movers, json!({})), &[]);
    assert!(text.lines().count() <= 16 && text.contains("48 more"), "{text}");
    assert!(text.contains("mover-65") && !text.contains("mover-10"), "{text}");
}

#[test]
fn a_report_fits_the_terminal_and_its_tables_fit_a_log() {
    let name = |end: &str| format!("{end}-{}", "a-long-name-".repeat(9));
    let mut repo = saved([bench("slow", 0.5), bench(&name("b"), 0.01)], json!({}));
    let text = shown(&repo, &[]);
    let table = text.lines().skip_while(|line| !line.starts_with("benchmark"));
    assert!(widest(table.take_while(|line| !line.is_empty())) <= 100, "{text}");
    for width in [72, 80, 120] {
        repo.set("COLUMNS", width.to_string());
        for flags in [&[][..], &["--verbose"]] {
            let text = shown(&repo, flags);
            assert!(widest(text.lines()) <= width, "{text}");
            assert!(text.contains("`perfgate check --baseline 0123456789ab slow`"), "{text}");
        }
    }
}

#[test]
fn no_line_of_an_opening_is_longer_than_two_of_a_screen() {
    let long = |number: usize| format!("{number}{}{number}", "long_".repeat(60));
    let names = Vec::from_iter((0..40).map(long));
    let kinds = ["unread-change", "bench-files", "benchmark-changed", "different-compilers"];
    let caveats = kinds.map(|kind| json!({ "kind": kind, "message": "so", "subjects": names }));
    let edit = |name: &String| json!({ "file": name, "line": 1, "function": name, "ran": false });
    let surroundings = |caveats: &[Value]| {
        json!({
            "plan": {}, "caveats": caveats, "edits": Vec::from_iter(names.iter().map(edit)),
            "obligations": [{ "benchmark": long(0), "end": "judged", "status": "unchanged" }],
            "base": { "name": long(1), "commit": "0123456789ab" },
            "head": { "name": long(2), "commit": "0123456789ab" },
        })
    };
    let line = json!({ "file": long(3), "line": 1, "function": long(4), "changed": true });
    let mut regressed = bench(&long(0), 0.5);
    regressed["reason"] = names.join(" ").into();
    regressed["explanation"] = json!({
        "function": long(5), "owner": long(6), "effect": { "kind": "new-calls", "callee": long(7) },
        "line": line, "other_lines": [line, line, line],
    });
    let failed =
        json!({ "name": long(0), "status": "failed", "error": { "message": names.join(" ") } });
    let mut one_line_pass = surroundings(&caveats[..1]);
    one_line_pass["edits"] = json!([]);
    for (benchmark, more, word) in [
        (bench(&long(0), 0.01), one_line_pass, "PASSED"),
        (bench(&long(0), 0.01), surroundings(&caveats), "PASSED"),
        (regressed.clone(), surroundings(&caveats), "FAILED"),
        (failed, json!({ "caveats": caveats }), "ERROR"),
    ] {
        let repo = saved([benchmark], more);
        let text = shown(&repo, &[]);
        let comment = shown(&repo, &["--markdown", "-"]).replace(['\\', '*', '`', '#'], "");
        assert!(text.starts_with(word), "{text}");
        for page in [text, comment] {
            assert!(widest(page.lines().take_while(|line| !line.is_empty())) <= 200, "{page}");
        }
    }
    let (command, repo) = (regressed["reproduce"].clone(), saved([regressed], json!({})));
    for flags in [&[][..], &["--markdown", "-"], &["--html", "-"]] {
        assert!(shown(&repo, flags).contains(command.as_str().unwrap()), "{flags:?}");
    }
}

#[test]
fn a_failure_says_each_thing_once_and_claims_nothing_of_an_inconclusive_time() {
    let outcome = Repo::empty().run(&["report", &fixture("report-1.json")]);
    outcome.exits(1).omits("bears it out").omits("More work");
    for words in ["runs 109% more", "9.13M", "1 of 3 benchmarks", "main@e436aa7", "is inconclusive"]
    {
        assert_eq!(outcome.stdout.matches(words).count(), 1, "{words}:\n{}", outcome.stdout);
    }
    let problem = json!({ "message": "`a` crashed", "evidence": ["its last words"] });
    let failed = json!({ "name": "a", "status": "failed", "error": problem });
    let text = shown(&saved([failed], json!({})), &[]);
    assert!(text.matches("crashed").count() == 1 && text.contains("its last words"), "{text}");
}
