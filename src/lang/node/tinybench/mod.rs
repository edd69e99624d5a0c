//! Scripts that use tinybench, with a module before them that hands each task to the driver.

use std::collections::BTreeSet;
use std::path::Path;

use super::javascript;
use crate::diagnostic::{Diagnostic, Result};
use crate::lang::file_kinds::Read;
use crate::lang::{Build, Harness, Protocol, Target};
use crate::model::{HarnessFacts, glob_matches, is_source};
use crate::sys::files;

const HOOK: (&str, &[u8]) = ("tinybench.mjs", include_bytes!("tinybench.mjs"));

pub struct Tinybench;

impl Harness for Tinybench {
    fn facts(&self) -> HarnessFacts {
        HarnessFacts {
            name: "tinybench",
            marker: Some("package.json"),
            targets_help: Some("name its scripts, as in `targets = [\"bench/*.js\"]`"),
            signs: &[("*.*s", &["tinybench", "new Bench(", ".run"])],
            ..HarnessFacts::default()
        }
    }

    fn is_source(&self, path: &Path, read: Read<'_>) -> bool {
        is_source(path)
            && read(path).is_some_and(|it| it.contains("tinybench") && it.contains("new Bench("))
    }

    fn targets(&self, build: &Build<'_>) -> Result<Vec<Target>> {
        let hook =
            format!("--import={}", javascript::install(build, &[HOOK])?.join(HOOK.0).display());
        let is_own = |path: &Path| !path.ends_with("node_modules") && !path.ends_with(".git");
        let present = files::walk(&build.folder(), is_own)?;
        let mut scripts = BTreeSet::new();
        for glob in &build.suite.targets {
            let pattern = files::normalize(Path::new(glob.trim())).display().to_string();
            let names = present.iter().filter(|it| !it.1.is_dir()).map(|it| it.0.to_string_lossy());
            let matching: Vec<_> = names.filter(|name| glob_matches(&pattern, name)).collect();
            if matching.is_empty() && build.is_own_suite {
                return Err(Diagnostic::new(format!(
                    "a suite's `targets` names `{glob}`, which matches no script"
                ))
                .help("`targets` are relative to the suite's folder"));
            }
            scripts.extend(matching);
        }
        // Without tsx, only Node 22.18 and later can run TypeScript.
        let has_tsx = javascript::installed(build, "tsx").is_ok();
        let target = |script: &str| {
            let loader = (has_tsx && script.ends_with("ts")).then_some("--import=tsx");
            let args = build.suite.args.iter().map(String::as_str);
            let by_hand: Vec<&str> =
                ["node"].into_iter().chain(loader).chain([script]).chain(args).collect();
            let mut command: Vec<String> = by_hand.iter().map(|&word| word.into()).collect();
            command.insert(1 + loader.iter().len(), hook.clone());
            Target { command, ..build.target(script, &by_hand) }
        };
        Ok(scripts.iter().map(|it| target(it)).filter(|it| (build.is_wanted)(&it.name)).collect())
    }

    fn protocol(&self) -> &'static dyn Protocol {
        &javascript::DRIVER
    }
}
