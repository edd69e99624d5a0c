//! `perfgate history`

use crate::project::{assert_near, each, history};
use crate::support::Repo;
use crate::synthetic::story;

#[test]
fn steps_are_found_through_noise_and_never_across_toolchains() {
    let repo = Repo::empty();
    let commits = story(&repo, "render", "Change");
    let shown = history(&repo, &[]);
    shown.says(&["▁", "┊", "compiler GCC 12 → GCC 13", "parser::scan +1.00M", "Change 30"]);
    let [parse, render] = ["parse", "render"].map(|name| &shown.bench(name)["metrics"]);
    assert_eq!(each(&parse["instructions"]["steps"], "commit"), [&*commits[30], &commits[100]]);
    assert_eq!(each(&parse["instructions"]["stretches"], "index"), [0, 80]);
    assert_eq!(each(&render["instructions"]["steps"], "commit"), [""; 0]);
    // A slow run just before a step looks like its start.
    let timed = each(&render["time"]["steps"], "commit");
    assert!(timed == [&*commits[55]] || timed == [&*commits[54]], "{timed:?}");
    assert_near(&render["time"]["steps"][0]["change"], 0.3);
    assert_eq!(render["time"]["steps"][0]["functions"], serde_json::json!([]));
}

#[test]
fn flags_choose_benchmarks_metrics_and_commits() {
    let repo = Repo::empty();
    let commits = story(&repo, "parse_more", "Change");
    let shown =
        history(&repo, &["parse", "--ref", "main~10", "--last", "30", "--metric", "Cycles"]);
    assert_eq!(each(&shown.report["benchmarks"], "name"), ["parse"]);
    assert_eq!(each(&shown.report["commits"], "commit"), commits[80..110]);
    assert_eq!(each(&shown.metric("cycles")["steps"], "index"), [20]);
    assert!(shown.metric("instructions").is_null());
    let coarse = history(&repo, &["pars*", "--min-step", "3%"]);
    assert_eq!(each(&coarse.metric("instructions")["steps"], "index"), [100]);

    repo.sh("git tag apart \"$(git commit-tree -m apart HEAD^{tree})\"");
    for (flags, words) in [
        (&["prase"][..], "`parse`"),
        (&["--metric", "tme"], "`time`"),
        (&["--metric", "allocations"], "was not recorded"),
        (&["--min-step", "3"], "not a percentage"),
        (&["--ref", "apart"], "no first parent"),
        (&["--commit-url", "javascript:alert(1)"], "https://"),
        (&["--json", "-", "--html", "-"], "its own path"),
        (&["--html", "."], "cannot write"),
    ] {
        repo.run(&[&["history"], flags].concat()).exits(2).says(&[words]);
    }
}
