//! The Action and the comment bot, against servers that the tests start on loopback.

#[path = "../support/mod.rs"]
mod support;

mod fake_github;
mod gitea;
mod project;
mod reports;
mod runner;
mod server;

mod act;
mod certificates;
mod comments;
mod events;
mod failures;
mod forks;
mod gitlab;
mod hostile;
mod policy;
mod release;
mod scripts;
mod shards;
mod size;
mod workflows;

/// Something that `.ci/install-test-tools` installs.
fn tool(path: &str) -> std::path::PathBuf {
    let found = support::tools().join(path);
    support::require(path, &format!("test -e '{}'", found.display()));
    found
}
