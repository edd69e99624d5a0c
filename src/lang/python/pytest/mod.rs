//! pytest-benchmark and pytest-codspeed, through a plugin that hands their benchmarks to the driver.

use std::path::Path;

use crate::diagnostic::Result;
use crate::lang::file_kinds::Read;
use crate::lang::{Build, Harness, Target};
use crate::model::{HarnessFacts, source};
use crate::sys::files;

const PLUGIN: &str = include_str!("perfgate_pytest.py");
const COMMAND: &str = "python3 -m pytest -p perfgate_pytest -p no:cacheprovider \
    --override-ini=faulthandler_timeout=0 --capture=no --quiet";

pub struct Pytest;

impl Harness for Pytest {
    fn facts(&self) -> HarnessFacts {
        let aliases = &["pytest-benchmark", "pytest-codspeed"];
        HarnessFacts { name: "pytest", aliases, ..HarnessFacts::default() }
    }

    fn is_source(&self, path: &Path, read: Read<'_>) -> bool {
        let is_helper = path.iter().any(|part| part == "tests")
            && !path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"test_"));
        path.extension().is_some_and(|it| it == "py")
            && (path.ends_with("conftest.py")
                || is_helper
                || read(path).is_some_and(|it| has_benchmark(&it)))
    }

    fn targets(&self, build: &Build<'_>) -> Result<Vec<Target>> {
        let given = || build.suite.args.iter().chain(&build.suite.targets).map(String::as_str);
        let command = COMMAND.split_whitespace().chain(given()).map(String::from).collect();
        let by_hand = Vec::from_iter(["pytest"].into_iter().chain(given()));
        Ok(vec![Target { command, ..build.target("", &by_hand) }])
    }

    fn install(&self, modules: &Path) -> Result<()> {
        files::write_if_changed(&modules.join("perfgate_pytest.py"), PLUGIN)
    }
}

/// Whether a test in this module takes the `benchmark` fixture, or has that marker.
pub fn has_benchmark(text: &str) -> bool {
    let parameters =
        text.split("def test").skip(1).filter_map(|it| it.split_once('(')?.1.split(')').next());
    let markers = text.split("mark.").skip(1).filter_map(|it| source::words(it).next());
    let mut names = parameters.flat_map(source::words).chain(markers);
    names.any(|name| ["benchmark", "codspeed_benchmark"].contains(&name))
}
