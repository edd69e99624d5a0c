//! One comment for each pull request and key.

use serde_json::json;

use crate::fake_github::GitHub;
use crate::reports::{HEAD, OTHER, failing, passing, with};
use crate::server::Server;

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_failure_is_told_in_five_lines_and_a_pass_shrinks_it_to_one() {
    let github = GitHub::start();
    github.comment(&failing(), &[]).exits(0).says(&["Created"]);
    let body = github.only_comment();
    let link = format!("({}/octo/app/blob/{HEAD}/src/scan.c#L7)", github.server.url);
    let expected =
        ["<!-- perfgate", "❌ perfgate: `parse` runs 12", "Change", &link, "Evidence", "Next"];
    for (number, words) in expected.into_iter().enumerate() {
        assert!(body.lines().nth(number).unwrap().contains(words), "{words}:\n{body}");
    }
    assert_eq!(body.matches(&link).count(), 1, "{body}");

    github.comment(&passing(), &[]).exits(0).says(&["Updated"]);
    let body = github.only_comment();
    assert!(body.lines().count() == 2 && body.contains("✅"), "{body}");
    github.comment(&passing(), &[]).exits(0);
    assert_eq!(github.server.count("PATCH", ""), 1, "the same text was written again");
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_pass_that_needs_a_look_is_not_shrunk() {
    let github = GitHub::start();
    let caveats = json!([{ "kind": "benchmark-changed", "message": "this edits `bench.c`" }]);
    github.comment(&with(passing(), "caveats", caveats), &[]).exits(0);
    assert!(github.only_comment().contains("this edits `bench.c`"));
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn ours_is_found_by_marker_and_author_on_any_page() {
    for login in ["github-actions[bot]", "own-app[bot]", "a-person"] {
        let github = GitHub::start();
        github.state().login = login;
        let marker = format!("<!-- perfgate key=default commit={HEAD} started=9999999999 -->");
        github.add_comment(Some("mallory"), &marker);
        github.add_comment(None, &marker);
        github.add_comment(Some(login), &format!("> {marker}"));
        (0..200).for_each(|_| github.add_comment(Some("reviewer"), "nit"));
        let others = github.bodies();

        github.comment(&failing(), &[]).exits(0);
        github.comment(&passing(), &[]).exits(0);
        let mut bodies = github.bodies();
        assert!(bodies.pop().unwrap().contains("✅"));
        assert_eq!(bodies, others);
    }
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn each_key_has_its_own_comment() {
    let github = GitHub::start();
    github.comment(&failing(), &["--key", "arm-big"]).exits(0);
    github.comment(&failing(), &["--key", "arm"]).exits(0);
    github.comment(&passing(), &["--key", "arm"]).exits(0);
    let passes: Vec<bool> = github.bodies().iter().map(|body| body.contains("✅")).collect();
    assert_eq!(passes, [false, true]);
    github.comment(&passing(), &["--key", "a --> b"]).exits(2).says(&["letters, digits"]);
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_stale_run_never_overwrites_a_newer_one() {
    let github = GitHub::start();
    github.comment(&passing(), &[]).exits(0);
    let newest = github.only_comment();
    let earlier = with(failing(), "started", json!("2020-01-01T11:00:00Z"));
    github.comment(&earlier, &[]).exits(0).says(&["Skipped"]);
    github.state().pull["head"]["sha"] = OTHER.into();
    github.comment(&failing(), &[]).exits(0).says(&["Skipped"]);
    assert_eq!(github.only_comment(), newest);

    // A trial merge is known by the commit that it merges in.
    github.comment(&with(earlier, "proposed", json!(OTHER)), &[]).exits(0);
    assert!(github.only_comment().contains("❌"));
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_report_from_the_future_does_not_shut_out_later_runs() {
    let github = GitHub::start();
    github.comment(&with(failing(), "started", json!("2999-01-01T00:00:00Z")), &[]).exits(0);
    let now = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
    github.comment(&with(passing(), "started", json!(now)), &[]).exits(0);
    assert!(github.only_comment().contains("✅"));
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn enterprise_paths_are_kept() {
    let github = GitHub::start_at("/api/v3");
    github.comment(&failing(), &[]).exits(0);
    assert_eq!(github.server.count("POST", "/api/graphql"), 1);
    assert!(github.only_comment().contains(&format!("({}/octo/app/blob/", github.server.url)));
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn the_proxy_variables_are_obeyed() {
    let mut proxy = GitHub::start();
    let origin = Server::refusing();
    proxy.job.set("HTTP_PROXY", proxy.server.url.clone());
    proxy.job.set("NO_PROXY", "");
    proxy.job.set("no_proxy", "");
    proxy.comment(&failing(), &["--api-url", &origin.url]).exits(0);
    assert!(proxy.only_comment().contains("❌"));
    assert!(proxy.server.requests().iter().all(|each| each.target.starts_with(&origin.url)));
    assert!(origin.requests().is_empty());
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_dry_run_prints_and_sends_nothing() {
    let github = GitHub::start();
    github.comment(&failing(), &["--dry-run"]).exits(0).says(&["### ❌ perfgate: `parse`"]);
    assert!(github.server.requests().is_empty());
}
