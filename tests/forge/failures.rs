//! A server that refuses, limits, breaks or goes quiet.

use std::time::SystemTime;

use crate::fake_github::{FORBIDDEN, GitHub, TOKEN};
use crate::reports::{bench, failing, passing, report};
use crate::server::Reply;

const CREATE: &str = "issues/create-comment";

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_read_only_token_gives_a_note_and_the_job_summary() {
    let github = GitHub::start();
    github.refuse(CREATE, Reply::error(403, FORBIDDEN).header("x-ratelimit-remaining", 999));
    github.comment(&failing(), &[]).exits(0).says(&["::warning", "read-only"]);
    assert!(github.file("step_summary").contains("❌ perfgate: `parse`"));
    assert_eq!(github.server.count("POST", "/comments"), 1);
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_wrong_token_or_number_is_an_error_that_shows_no_token() {
    let mut github = GitHub::start();
    github.comment(&failing(), &["--pr", "8"]).exits(2).says(&["404", "the number"]).omits(TOKEN);
    github.job.set("PERFGATE_TOKEN", "another-made-up-one");
    github.comment(&failing(), &[]).exits(2).says(&["401", "expired"]).omits("another-made-up");
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_comment_that_is_too_long_is_sent_again_shorter() {
    let github = GitHub::start();
    let long = report((0..300).map(|number| bench(&format!("case_{number}"), 12)));
    github.state().most_bytes = 10_000;
    github.comment(&long, &[]).exits(0);
    assert!(github.only_comment().contains("left out for length"));
    github.state().most_bytes = 10;
    github.comment(&failing(), &[]).exits(2).says(&["422 Validation Failed"]);
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_short_rate_limit_is_waited_out_and_a_long_one_is_reported() {
    let github = GitHub::start();
    let limited = |status| Reply::error(status, "API rate limit exceeded");
    let spent = |reset: u64| {
        limited(403).header("x-ratelimit-remaining", 0).header("x-ratelimit-reset", reset)
    };
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    github.refuse(CREATE, limited(429).header("retry-after", 3000));
    github.comment(&failing(), &[]).exits(2).says(&["lifts in 3000 s"]);
    github.refuse(CREATE, spent(now + 3600));
    github.comment(&failing(), &[]).exits(2).says(&["lifts in"]).omits("read-only");

    github.refuse(CREATE, limited(429).header("retry-after", 0));
    github.refuse(CREATE, limited(403).header("retry-after", 0));
    github.refuse(CREATE, spent(now));
    github.comment(&failing(), &[]).exits(0);
    assert!(github.only_comment().contains("❌"));
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn server_errors_are_retried_a_bounded_number_of_times() {
    let github = GitHub::start();
    let broken = Reply::error(503, "Unavailable").header("retry-after", 0);
    (0..4).for_each(|_| github.refuse("issues/list-comments", broken.clone()));
    github.comment(&failing(), &[]).exits(2).says(&["gave up after 4 tries", "503"]);
    assert_eq!(github.server.count("GET", "/comments"), 4);

    github.refuse("pulls/get", broken.clone());
    github.refuse(CREATE, broken);
    github.comment(&failing(), &[]).exits(0);
    assert!(github.only_comment().contains("❌"));
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_lost_reply_never_posts_twice() {
    for reply in [Reply::HangUp, Reply::Silence, Reply::error(502, "Bad Gateway")] {
        let github = GitHub::start();
        github.lose_reply(CREATE, reply);
        github.comment(&failing(), &["--timeout", "2s"]).exits(0);
        assert!(github.only_comment().contains("❌"));
        assert_eq!(github.server.count("POST", "/comments"), 1);
    }
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn an_edit_that_finds_nothing_looks_again() {
    let github = GitHub::start();
    github.comment(&failing(), &[]).exits(0);
    github.refuse("issues/update-comment", Reply::error(404, "Not Found"));
    github.comment(&passing(), &[]).exits(0);
    assert!(github.only_comment().contains("✅"));
}
