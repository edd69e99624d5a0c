//! A checkout that another user owns, as in a container job.

use crate::support::{GIVE_AWAY, Repo, binary};

#[test]
#[ignore = "needs root or sudo"]
fn only_a_jobs_own_workspace_is_trusted() {
    let mut repo = Repo::c("thresholds.time = 'off'", "");
    repo.edit("perfgate.toml", "cc -O2", "git describe --always && cc -O2");
    repo.edit("main.c", "100000", "\n#include \"lib/rounds\"\n");
    repo.sh("git init -q ../lib; cd ../lib; echo 100000 > rounds; git add -A; git commit -qm old
        cd -; git submodule -q add ../lib lib; git commit -qam lib; git branch -f main
        echo 150000 > lib/rounds");
    repo.set("GIT_CONFIG_NOSYSTEM", "1");
    repo.sh(GIVE_AWAY);
    let check = |repo: &Repo| repo.run(&["check", "--json", "-"]);
    check(&repo).exits(2).says(&["another user owns it", "safe.directory"]);
    repo.set("GITHUB_WORKSPACE", repo.outside("lib"));
    check(&repo).exits(2).says(&["another user owns it"]);

    repo.set("GITHUB_WORKSPACE", repo.folder.clone());
    check(&repo).blames("instructions", "fold");
    repo.sh(&format!("'{}' record HEAD", binary().display()));
    // Git's own settings are as they were.
    repo.sh("! git status");
}
