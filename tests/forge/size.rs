//! Large reports fit, and oversized ones are refused.

use crate::fake_github::GitHub;
use crate::reports::{bench, report};
use crate::support::Repo;

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_thousand_benchmarks_fit_with_the_worst_first() {
    for regressed in [1, 1000] {
        let github = GitHub::start();
        let benchmarks = (0..1000).map(|number| {
            let percent = if number < 1000 - regressed { 0 } else { 3 + number };
            bench(&format!("{}_{number}", "größe".repeat(20)), percent)
        });
        github.comment(&report(benchmarks), &[]).exits(0);
        let body = github.only_comment();
        assert_eq!(github.server.count("POST", "/comments"), 1, "the first try did not fit");
        assert!(body.lines().nth(1).unwrap().contains("_999`"), "{body}");
        assert!(body.contains(&format!("{regressed} of 1")), "{body}");
        assert!(body.contains("\n#### ") && body.contains("left out for length"), "{body}");
        assert_eq!(body.matches("<details>").count(), body.matches("</details>").count());
    }
}

#[test]
fn a_report_past_the_cap_is_refused() {
    let repo = Repo::empty();
    repo.sh("truncate -s 65M huge.json");
    repo.run(&["report", "huge.json"]).exits(2).says(&["huge.json", "64 MiB"]);
}
