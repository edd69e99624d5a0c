//! The HTML page, in a real browser.

use crate::support::{Repo, project_root, require, tools};

#[test]
#[ignore = "needs Chromium and Playwright"]
fn the_page_works_offline_by_keyboard_and_keeps_names_as_text() {
    const BROWSER: &str = "command -v chromium || command -v google-chrome";
    let modules = tools().join("node_modules");
    require(
        "Chromium and Playwright",
        &format!("({BROWSER}) && test -d '{}/playwright-core'", modules.display()),
    );
    let mut repo = Repo::c(
        "",
        "[[bench]]\nname = '</script><img src=x onerror=alert(1)>\"'\ncommand = ['true']",
    );
    repo.slow_down();
    repo.edit("main.c", "150000);", "150000); // <img src=x>");
    repo.check(&["--measure-all", "--html", "../page.html"]).exits(1);
    repo.run(&["report", &repo.report_path(), "--html", "../again.html"]).exits(1);
    assert_eq!(
        repo.read("../page.html"),
        repo.read("../again.html"),
        "the JSON holds all that the page shows"
    );
    repo.set("NODE_PATH", modules);
    repo.sh(&format!(
        "node '{}/tests/browser/report.cjs' \"$({BROWSER})\" '{}'",
        project_root().display(),
        repo.outside("page.html").display()
    ));
}
