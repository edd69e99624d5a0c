//! One build, several runners, one verdict.

use serde_json::{Value, json};

use crate::project::{project, slow_down};
use crate::reports::{OTHER, bench, report, with};
use crate::support::Repo;

#[test]
#[ignore = "slow"]
fn shards_share_one_build_and_merge_into_one_verdict() {
    let mut repo = project("", &["a", "b", "c"]);
    let log = repo.outside("builds").display().to_string();
    repo.edit("perfgate.toml", "cc -O2", &format!("echo built >> {log}; cc -O2"));
    slow_down(&repo, "b");
    repo.commit("slower");
    repo.run(&["build", "--baseline", "main", "--out", "../built"]).exits(0);
    for (index, code) in [(1, 0), (2, 1)] {
        // Each runner starts with nothing.
        repo.set("PERFGATE_CACHE_DIR", repo.outside(&format!("runner{index}")));
        repo.check(&["--prebuilt", "../built", "--shard", &format!("{index}/2")]).exits(code);
        repo.sh(&format!("cp ../report.json ../{index}.json"));
    }
    assert_eq!(repo.read("../builds"), "built\n");
    let merged = repo.run(&["report", "../2.json", "../1.json", "--json", "-", "--junit", "../j"]);
    merged.exits(1).has("a", "unchanged").has("b", "regressed").has("c", "unchanged");
    let xml = repo.read("../j");
    let junit = roxmltree::Document::parse(&xml).unwrap();
    let totals = ["tests", "failures", "errors"].map(|name| junit.root_element().attribute(name));
    assert_eq!(totals, ["3", "1", "0"].map(Some));

    slow_down(&repo, "a");
    repo.check(&["--prebuilt", "../built"]).exits(2).says(&["other uncommitted files"]);
    repo.commit("later");
    repo.check(&["--prebuilt", "../built"]).exits(2).says(&["but this run compares"]);
    repo.check(&["--prebuilt", "../nowhere"]).exits(2).says(&["perfgate build --out"]);
}

fn shard(index: u32, count: u32, names: &[&str]) -> Value {
    let part = json!({ "index": index, "count": count, "benchmarks": 2 });
    with(report(names.iter().map(|name| bench(name, 0))), "shard", part)
}

#[test]
fn a_set_of_shards_that_is_not_whole_is_an_error() {
    let repo = Repo::empty();
    let merge = |first: Value, second: Value| {
        repo.write("1.json", &first.to_string());
        repo.write("2.json", &second.to_string());
        repo.run(&["report", "1.json", "2.json"])
    };
    merge(shard(1, 2, &["a", "b"]), shard(2, 2, &[])).exits(0);
    repo.run(&["report", "1.json"]).exits(2).says(&["2/2", "missing"]);
    let elsewhere = with(shard(2, 2, &["b"]), "head", json!({ "commit": OTHER }));
    for (second, words) in [
        (elsewhere, "different commits"),
        (shard(2, 3, &["b"]), "not shards of one run"),
        (shard(2, 2, &["a"]), "reported twice"),
        (shard(2, 2, &[]), "of the 2 that were planned"),
    ] {
        merge(shard(1, 2, &["a"]), second).exits(2).says(&[words]);
    }
}
