//! The variables that builds and benchmarks see.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use super::{Workspace, slot};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::Benchmark;
use crate::sys::process::Environment;
use crate::sys::{git, secrets};

/// These would send both sides' output to one place.
const REDIRECTIONS: [&str; 14] = [
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_INSTALL_ROOT",
    "CRITERION_HOME",
    "DESTDIR",
    "GOBIN",
    "KBUILD_OUTPUT",
    "MAKEOBJDIR",
    "MAKEOBJDIRPREFIX",
    "PYTHONPYCACHEPREFIX",
    "UV_PROJECT_ENVIRONMENT",
    "VIRTUAL_ENV",
    "ZIG_LOCAL_CACHE_DIR",
];
/// These hold credentials, or let a build write to the CI job's later steps.
const JOB_PREFIXES: [&str; 10] = [
    "PERFGATE_INPUT_",
    "ACTIONS_",
    "INPUT_",
    "GIT_CONFIG_",
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
    "CI_REPOSITORY_URL",
];

fn is_withheld(name: &OsStr, value: &OsStr) -> bool {
    let text = name.to_string_lossy();
    secrets::is_secret(name, value)
        || REDIRECTIONS
            .iter()
            .chain(&git::LOCATION_VARIABLES)
            .chain(&["PWD", "OLDPWD"])
            .any(|each| *each == text)
        || JOB_PREFIXES.iter().any(|prefix| text.starts_with(prefix))
}

impl Workspace {
    /// The caller's environment, less tokens and output redirections.
    pub fn build_environment(&self) -> Environment {
        let kept = std::env::vars_os().filter(|(name, value)| !is_withheld(name, value));
        let mut env: Environment =
            kept.map(|(name, value)| (name, self.redirected(&value))).collect();
        env.insert("PWD".into(), self.live_project().into());
        env
    }

    /// A small fixed environment: each extra variable costs a program instructions.
    pub fn benchmark_environment(&self, benchmark: &Benchmark) -> Result<Environment> {
        let search_path =
            std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        let fixed: [(&str, OsString); 5] = [
            ("PATH", self.redirected(&search_path)),
            ("HOME", self.slot.live().join(slot::HOME).into()),
            ("TMPDIR", self.slot.live().join(slot::TEMPORARY).into()),
            ("LC_ALL", "C.UTF-8".into()),
            ("TZ", "UTC".into()),
        ];
        let mut env: Environment =
            fixed.into_iter().map(|(name, value)| (name.into(), value)).collect();
        for name in &benchmark.pass_env {
            let value = std::env::var_os(name);
            if secrets::is_secret(name.as_ref(), value.as_deref().unwrap_or_default()) {
                return Err(Diagnostic::new(format!(
                    "`pass_env` names `{name}`, which looks like a token"
                ))
                .help("remove it: tokens are never given to a benchmark"));
            }
            env.extend(value.map(|value| (name.into(), self.redirected(&value))));
        }
        env.extend(benchmark.env.iter().map(|(name, value)| (name.into(), value.into())));
        self.add_python_variables(
            &crate::sys::files::normalize(&self.live_project().join(&benchmark.cwd)),
            &mut env,
        );
        Ok(env)
    }

    /// Points paths into the user's checkout, alone or in a list, at the side's own copy.
    ///
    /// Ignored folders that the side lacks, such as a tool installed under the project, stay.
    fn redirected(&self, value: &OsStr) -> OsString {
        let (users, live) = (&self.repository.root, self.live_root());
        let redirect = |path: PathBuf| match path.strip_prefix(users) {
            Ok(inner) if inner.as_os_str().is_empty() => live.clone(),
            Ok(inner) if live.join(inner).exists() || !self.is_tool_folder(&path) => {
                live.join(inner)
            }
            _ => path,
        };
        std::env::join_paths(std::env::split_paths(value).map(redirect))
            .unwrap_or_else(|_| value.to_owned())
    }

    /// A virtualenv or a package manager's home, as CI set-ups often keep inside the project.
    pub(super) fn is_tool_folder(&self, path: &std::path::Path) -> bool {
        let mut inside = path.ancestors().take_while(|folder| *folder != self.repository.root);
        inside.any(|folder| {
            folder.join("pyvenv.cfg").exists()
                || folder.join("conda-meta").exists()
                || folder.file_name().is_some_and(|name| name == ".cargo" || name == ".rustup")
        })
    }
}
