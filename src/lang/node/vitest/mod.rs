//! vitest's `bench`. The project's own vitest loads each file, and its worker calls the driver.

use std::collections::BTreeMap;
use std::path::Path;

use super::javascript;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::lang::file_kinds::Read;
use crate::lang::{Build, Harness, Protocol, Target};
use crate::model::{HarnessFacts, SIMULATOR_VARIABLE, glob_matches, is_source};
use crate::sys::version;

const SCRIPTS: [(&str, &[u8]); 3] = [
    ("main.mjs", include_bytes!("main.mjs")),
    ("worker.mjs", include_bytes!("worker.mjs")),
    ("tasks.cjs", include_bytes!("tasks.cjs")),
];

pub struct Vitest;

impl Harness for Vitest {
    fn facts(&self) -> HarnessFacts {
        HarnessFacts {
            name: "vitest",
            marker: Some("package.json"),
            signs: &[("*.*s", &["vitest", "bench("]), ("package.json", &["vitest bench"])],
            ..HarnessFacts::default()
        }
    }

    fn is_source(&self, path: &Path, _: Read<'_>) -> bool {
        let stem = Path::new(path.file_stem().unwrap_or_default());
        is_source(path) && stem.extension().is_some_and(|it| it == "bench" || it == "benchmark")
    }

    fn targets(&self, build: &Build<'_>) -> Result<Vec<Target>> {
        version::ensure("vitest", &javascript::installed(build, "vitest")?, (1, 3))
            .map_err(|it| it.help("use a newer one, or measure a command in a `[[bench]]`"))?;
        let main = javascript::install(build, &SCRIPTS)?.join("main.mjs").display().to_string();
        let (mut files, globs) = (files(build, &main)?, &build.suite.targets);
        let is_misspelt = |glob: &&String| !files.keys().any(|file| glob_matches(glob, file));
        if build.is_own_suite
            && let Some(glob) = globs.iter().find(is_misspelt)
        {
            return Err(Diagnostic::new(format!(
                "a suite's `targets` names `{glob}`, which matches no file of benchmarks"
            ))
            .help("`targets` are relative to the suite's folder"));
        } else if files.is_empty() && build.is_own_suite {
            return Err(Diagnostic::new("vitest finds no file of benchmarks")
                .help("name them like `parse.bench.ts`, or give the suite's `args` a `--config`"));
        }
        files.retain(|file, _| globs.is_empty() || globs.iter().any(|it| glob_matches(it, file)));
        let target = |(file, runs_in_node): (String, bool)| Target {
            command: [&["node".into(), main.clone(), file.clone()], &build.suite.args[..]].concat(),
            env: [(SIMULATOR_VARIABLE.into(), String::new())].into(),
            obstacle: (!runs_in_node).then(|| {
                Diagnostic::new("it runs in a browser")
                    .help("add it to a vitest project that runs in Node")
            }),
            ..build.target(&file, &["npx", "vitest", "bench", "--run", &file])
        };
        Ok(files.into_iter().map(target).filter(|it| (build.is_wanted)(&it.name)).collect())
    }

    fn protocol(&self) -> &'static dyn Protocol {
        &javascript::DRIVER
    }
}

/// Each file of benchmarks, and whether it runs in Node.
fn files(build: &Build<'_>, main: &str) -> Result<BTreeMap<String, bool>> {
    let list = build.products().join("files.json");
    let node = (build.process)("node").args([main, &format!("--files={}", list.display())]);
    node.args(&build.suite.args).read().map_err(|problem| {
        problem
            .during("vitest could not look for benchmarks")
            .or_help("check that `npx vitest bench --run` works; if it does, update perfgate")
    })?;
    serde_json::from_slice(&std::fs::read(&list).cannot("read", &list)?).cannot("read", &list)
}
