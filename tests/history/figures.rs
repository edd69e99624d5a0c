//! Figures that a command reports itself, over many commits.

use serde_json::json;

use crate::support::Repo;

#[test]
fn they_are_recorded_and_bisected_in_their_own_direction() {
    let repo = Repo::empty();
    let config = "[[bench]]\nname = 'load'\ncommand = ['cat', 'figures.txt']\nresults = 'benchfmt'";
    repo.write("perfgate.toml", config);
    let commit = |(number, rate): (usize, &str)| {
        let line = format!("Unit GB/s assume=exact\nBenchmarkCopy {number} {rate} GB/s\n");
        repo.write("figures.txt", &line);
        repo.commit("change")
    };
    let rates = ["0.004", "0.004", "0.004", "0.003", "0.003"];
    let commits = Vec::from_iter(rates.into_iter().enumerate().map(commit));
    repo.run(&["record", "HEAD~4..HEAD"]).exits(0);
    let history = repo.run(&["history", "--json", "-"]).report;
    let series = &history["benchmarks"][0]["metrics"]["figure:GB/s"];
    assert_eq!(series["values"], json!([0.004, 0.004, 0.003, 0.003]));
    assert_eq!(series["figure"], json!({ "better": "higher", "exact": true }));
    assert_eq!(series["steps"][0]["commit"], commits[3]);
    repo.run(&["history", "--metric", "figure:GB/s"]).exits(0).says(&["0.00300", "-25.0%"]);

    let found = repo.run(&["bisect", "load", "--good", "HEAD~4", "--json", "-"]);
    let rise = &found.exits(1).report["bisection"]["rises"][0];
    assert_eq!(rise["suspects"][0]["commit"], commits[3]);
    assert!((rise["change"].as_f64().unwrap() + 0.25).abs() < 1e-9, "{rise}");
}
