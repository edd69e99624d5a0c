//! Where this perfgate came from, which is where its Action is.

use std::path::Path;

use super::web::home_url;
use crate::sys::git::{self, Repository};
use crate::sys::process::Process;

/// Every release moves this tag.
pub const TAG: &str = "v1";

/// What a workflow writes after `uses:`.
pub fn action() -> Option<String> {
    let released = option_env!("PERFGATE_RELEASED_AT").filter(|url| !url.is_empty());
    if let Some(home) = released.and_then(home_url) {
        return Some(address(&home, TAG));
    }
    let stated = || Some(env!("CARGO_PKG_REPOSITORY").to_owned());
    let remote = installed_from().or_else(cloned_from).or_else(stated)?;
    Some(address(&home_url(&remote)?, &unreleased_tip(&remote).unwrap_or(TAG.into())))
}

/// Gitea takes an action from anywhere by its URL, and a bare name from GitHub.
fn address(home: &str, reference: &str) -> String {
    format!("{}@{reference}", home.strip_prefix("https://github.com/").unwrap_or(home))
}

/// What `cargo install --git` noted, beside its `bin` folder.
fn installed_from() -> Option<String> {
    let notes = std::env::current_exe().ok()?.parent()?.with_file_name(".crates.toml");
    let notes: toml::Table = std::fs::read_to_string(notes).ok()?.parse().ok()?;
    notes.get("v1")?.as_table()?.keys().find_map(|package| {
        let source = package.strip_prefix("perfgate ")?.split_once("(git+")?.1;
        source.split(['?', '#', ')']).next().map(String::from)
    })
}

/// The remote of the clone that this was built in, if that is still there.
fn cloned_from() -> Option<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).canonicalize().ok()?;
    let clone = Repository::discover(&folder).ok().filter(|clone| clone.root == folder)?;
    let url = clone.setting(&format!("remote.{}.url", clone.default_remote()?.name))?;
    home_url(&url).and(Some(url))
}

/// The latest commit, if the remote answers and has no release for [`TAG`] to name.
fn unreleased_tip(remote: &str) -> Option<String> {
    let tag = format!("refs/tags/{TAG}");
    let ask = git::command(Path::new("/")).args(["ls-remote", "--", remote, "HEAD", &tag]);
    let told = Process { timeout: git::PATIENCE, ..ask }.read().ok()?;
    let tip = told.lines().find_map(|line| line.strip_suffix("\tHEAD"))?;
    (!told.contains(&tag)).then(|| tip.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_githubs_actions_go_by_a_bare_name() {
        let of = |remote| address(&home_url(remote).unwrap(), TAG);
        assert_eq!(of("git@github.com:some/perfgate.git"), "some/perfgate@v1");
        assert_eq!(
            of("https://a:b@example.invalid/some/gate"),
            "https://example.invalid/some/gate@v1"
        );
    }
}
