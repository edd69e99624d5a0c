//! pytest-benchmark, through a plugin that hands its `benchmark` fixture to the driver.

use std::path::Path;

use super::{Build, Harness, Target};
use crate::config::Suite;
use crate::diagnostic::Result;
use crate::model::{HarnessFacts, shell_words};
use crate::sys::files;

const PLUGIN: &str = include_str!("perfgate_pytest.py");

pub struct Pytest;

impl Harness for Pytest {
    fn facts(&self) -> HarnessFacts {
        HarnessFacts { name: "pytest", aliases: &["pytest-benchmark"], ..HarnessFacts::default() }
    }

    fn targets(&self, build: &Build<'_>) -> Result<Vec<Target>> {
        Ok(vec![target(build.suite)])
    }

    fn install(&self, modules: &Path) -> Result<()> {
        files::write_if_changed(&modules.join("perfgate_pytest.py"), PLUGIN)
    }
}

fn target(suite: &Suite) -> Target {
    let own = [
        "python3",
        "-m",
        "pytest",
        "-p",
        "perfgate_pytest",
        "-p",
        "no:cacheprovider",
        "--override-ini=faulthandler_timeout=0",
        "--capture=no",
        "--quiet",
    ];
    let given = || suite.args.iter().chain(&suite.targets).cloned();
    let folder = suite.folder().to_string_lossy().into_owned();
    let change_folder =
        if folder.is_empty() { folder } else { format!("cd {} && ", shell_words([folder])) };
    Target {
        name: suite.prefix().unwrap_or_default(),
        long_name: suite.long_prefix(),
        command: own.map(String::from).into_iter().chain(given()).collect(),
        cwd: suite.folder(),
        by_hand: change_folder + &shell_words(["pytest".to_owned()].into_iter().chain(given())),
        ..Target::default()
    }
}
