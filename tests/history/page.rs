//! The history's page, in a real browser.

use crate::support::{Repo, project_root, require, tools};
use crate::synthetic::story;

#[test]
#[ignore = "needs Chromium and Playwright"]
fn the_page_works_offline_links_commits_and_keeps_text_as_text() {
    const BROWSER: &str = "command -v chromium || command -v google-chrome";
    const HOSTILE: &str = "</script></div><img src=x onerror=alert(1)>\"\u{1b}[2J";
    let modules = tools().join("node_modules");
    let probe = format!("({BROWSER}) && test -d '{}/playwright-core'", modules.display());
    require("Chromium and Playwright", &probe);
    let mut repo = Repo::empty();
    let commits = story(&repo, &format!("z{HOSTILE}"), HOSTILE);
    repo.sh("git remote add origin https://user:hunter2@example.invalid/owner/app.git");
    repo.run(&["history", "--offline", "--html", "../site/index.html"]).exits(0).omits("\u{1b}");
    assert!(!repo.read("../site/index.html").contains("hunter2"));
    repo.set("NODE_PATH", modules);
    repo.sh(&format!(
        "node '{}/tests/browser/history.cjs' \"$({BROWSER})\" '{}' {} {}",
        project_root().display(),
        repo.outside("site/index.html").display(),
        commits[30],
        commits[118],
    ));
}
