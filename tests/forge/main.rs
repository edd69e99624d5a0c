//! The Action and the comment bot, against servers that the tests start on loopback.

#[path = "../support/mod.rs"]
mod support;

mod fake_github;
mod gitea;
mod project;
mod reports;
mod server;

mod act;
mod comments;
mod events;
mod failures;
mod forks;
mod gitlab;
mod hostile;
mod policy;
mod shards;
mod size;
mod workflows;

/// Something that `.ci/install-test-tools` installs, or `None` if the test must be skipped.
fn tool(path: &str) -> Option<std::path::PathBuf> {
    let tools = std::env::var("PERFGATE_TEST_TOOLS");
    let found = format!("{}/{path}", tools.as_deref().unwrap_or("/var/tmp/perfgate-test-tools"));
    support::available(path, &format!("test -e '{found}'")).then(|| found.into())
}
