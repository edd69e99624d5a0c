//! pytest-benchmark, through a plugin that hands its `benchmark` fixture to the driver.

use std::path::Path;

use super::{Build, Harness, Target};
use crate::diagnostic::Result;
use crate::model::HarnessFacts;
use crate::sys::files;

const PLUGIN: &str = include_str!("perfgate_pytest.py");

pub struct Pytest;

impl Harness for Pytest {
    fn facts(&self) -> HarnessFacts {
        HarnessFacts { name: "pytest", aliases: &["pytest-benchmark"], ..HarnessFacts::default() }
    }

    fn targets(&self, build: &Build<'_>) -> Result<Vec<Target>> {
        Ok(vec![target(build)])
    }

    fn install(&self, modules: &Path) -> Result<()> {
        files::write_if_changed(&modules.join("perfgate_pytest.py"), PLUGIN)
    }
}

fn target(build: &Build<'_>) -> Target {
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
    let given = || build.suite.args.iter().chain(&build.suite.targets).map(String::as_str);
    Target {
        command: own.into_iter().chain(given()).map(String::from).collect(),
        ..build.target("", &Vec::from_iter(["pytest"].into_iter().chain(given())))
    }
}
