//! Saved reports, rendered. `BLESS=1 cargo test` rewrites the expected files.

use crate::support::{Repo, project_root};

pub fn fixture(name: &str) -> String {
    project_root().join("tests/fixtures").join(name).display().to_string()
}

#[track_caller]
pub fn matches_file(name: &str, actual: &str) {
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(fixture(name), actual).unwrap();
    }
    assert_eq!(actual, std::fs::read_to_string(fixture(name)).unwrap(), "{name} differs");
}

#[test]
fn a_stored_report_of_format_1_renders_whole() {
    let (repo, report) = (Repo::empty(), fixture("report-1.json"));
    matches_file("report-1.txt", &repo.run(&["report", &report]).exits(1).stdout);
    let verbose = repo.run(&["report", &report, "--verbose"]);
    verbose.exits(1).says(&["within budget", "self time (sampled)", "Native runs", "start-up"]);
    matches_file("report-1.md", &repo.run(&["report", &report, "--markdown", "-"]).stdout);
    let stored: serde_json::Value =
        serde_json::from_str(&std::fs::read_to_string(&report).unwrap()).unwrap();
    assert_contains(&repo.run(&["report", &report, "--json", "-"]).report, &stored);
}

#[test]
fn a_stored_caveat_of_a_kind_that_is_gone_is_kept_and_shown() {
    let (repo, report) = (Repo::empty(), fixture("report-1-caveats.json"));
    let stored = serde_json::from_str(&std::fs::read_to_string(&report).unwrap()).unwrap();
    assert_contains(
        &repo.run(&["report", &report, "--json", "-"]).warns("clock-bound").report,
        &stored,
    );
    repo.run(&["report", &report]).exits(0).says(&["Not covered", "loop until a deadline"]);
}

/// Later versions may add fields, but may not lose or change one.
#[track_caller]
pub fn assert_contains(whole: &serde_json::Value, part: &serde_json::Value) {
    match part {
        serde_json::Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| assert_contains(&whole[key], value))
        }
        serde_json::Value::Array(items) if !items.is_empty() => {
            items.iter().enumerate().for_each(|(index, item)| assert_contains(&whole[index], item))
        }
        _ => assert_eq!(whole, part),
    }
}

#[test]
fn readers_tolerate_unknown_fields_and_refuse_newer_formats() {
    let repo = Repo::empty();
    repo.write("minimal.json", "\u{feff}{\"schema\": 1, \"verdict\": \"pass\", \"later\": 1, \"benchmarks\": [{\"name\": \"a\", \"status\": \"unchanged\", \"later\": []}]}\r\n");
    repo.run(&["report", "minimal.json"]).exits(0).says(&["PASSED"]);
    repo.edit("minimal.json", "\"schema\": 1", "\"schema\": 2");
    repo.run(&["report", "minimal.json"]).exits(2).says(&["format 2", "update perfgate"]);
    repo.write("cut.json", "{\"schema\": 1, \"verd");
    repo.run(&["report", "cut.json"]).exits(2).says(&["cut.json", "line 1"]);
}

#[test]
fn colour_is_for_terminals_and_no_color_wins() {
    let (mut repo, report) = (Repo::empty(), fixture("report-1.json"));
    assert!(!repo.run(&["report", &report]).stdout.contains('\x1b'));
    repo.set("CLICOLOR_FORCE", "1");
    repo.set("NO_COLOR", "");
    assert!(repo.run(&["report", &report]).stdout.contains('\x1b'));
    repo.set("NO_COLOR", "1");
    assert!(!repo.run(&["report", &report]).stdout.contains('\x1b'));
}

#[test]
fn the_docs_name_every_key_of_both_schemas() {
    for (subject, page) in [("config", "config.md"), ("report", "report.md")] {
        let schema = Repo::empty().run(&["schema", subject]).exits(0).report.clone();
        let text = std::fs::read_to_string(project_root().join("docs").join(page)).unwrap();
        let tables = schema["$defs"]
            .as_object()
            .unwrap()
            .values()
            .chain([&schema])
            .filter_map(|each| each["properties"].as_object());
        let keys: Vec<&String> = tables.flat_map(|table| table.keys()).collect();
        let missing: Vec<&&String> =
            keys.iter().filter(|key| !text.contains(&format!("`{key}`"))).collect();
        assert!(keys.len() > 30 && missing.is_empty(), "{page} lacks {missing:?}");
    }
}

#[test]
fn people_are_told_of_limits_floors_and_deadlines_in_their_own_words() {
    let metric = |change: f64, floor: Option<f64>| serde_json::json!({ "base": 100, "head": 100.0 * (1.0 + change), "change": change, "limit": 0.1, "status": "unchanged", "floor": floor });
    let advice = serde_json::json!([{ "kind": "start-up", "message": "it is mostly start-up" }]);
    let mut benchmarks = vec![
        serde_json::json!({ "name": "a", "status": "unchanged", "metrics": { "instructions": metric(0.06, None) }, "caveats": advice }),
        serde_json::json!({ "name": "b", "status": "unchanged", "metrics": { "instructions": metric(0.2, Some(50.0)) } }),
        serde_json::json!({ "name": "c", "status": "unchanged", "metrics": { "instructions": metric(-1e-9, None) } }),
    ];
    let repo = Repo::empty();
    let comment = |benchmarks: &[serde_json::Value]| {
        let report =
            serde_json::json!({ "schema": 1, "verdict": "pass", "benchmarks": benchmarks });
        repo.write("report.json", &report.to_string());
        repo.run(&["report", "report.json", "--markdown", "-"]).stdout
    };
    let clean = comment(&benchmarks);
    assert!(
        clean.lines().count() == 1 && clean.contains("2 of 3 benchmarks moved within limits"),
        "{clean}"
    );

    benchmarks.push(serde_json::json!({ "name": "d", "status": "failed", "measured": false }));
    let cut_off = comment(&benchmarks);
    for row in [
        "| +6.0% | within limit |",
        "under the floor of 50 |",
        "| ≈0% | unchanged |",
        "| **not measured** |",
    ] {
        assert!(cut_off.contains(row), "{row} is missing from {cut_off}");
    }
    assert!(!cut_off.contains("start-up") && !cut_off.contains("failed"), "{cut_off}");
}
