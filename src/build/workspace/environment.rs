//! The variables that builds and benchmarks see.

use std::ffi::{OsStr, OsString};

use super::{Workspace, slot};
use crate::diagnostic::{Diagnostic, Result};
use crate::lang;
use crate::model::{Benchmark, Side};
use crate::sys::process::Environment;
use crate::sys::{files, git, secrets};

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// What stands between the paths in a list or among flags.
const SEPARATORS: [char; 9] = [':', ' ', '\n', '\x1f', ';', ',', '=', '"', '\''];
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
        || lang::listed(|it| it.output_variables)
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
        if let Some((folder, rest)) = self.stand_ins.as_ref().zip(env.get_mut(OsStr::new("PATH"))) {
            *rest = OsString::from_iter([folder.as_os_str(), ":".as_ref(), rest]);
        }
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
        // Like `PATH`, it says where the job's programs are, and some do not start without it.
        let libraries = std::env::var_os(LIBRARY_PATH);
        let libraries = libraries.filter(|folders| !is_withheld(LIBRARY_PATH.as_ref(), folders));
        env.extend(libraries.map(|folders| (LIBRARY_PATH.into(), self.redirected(&folders))));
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
        let cwd = files::normalize(&self.live_project().join(&benchmark.cwd));
        for interpreter in self.interpreters() {
            (interpreter.add_variables)(&self.folders(), &cwd, &mut env);
            let projects = Side::BOTH.map(|side| self.root_of(side).join(&self.project));
            self.shims.pass(interpreter, (&projects, &benchmark.cwd), &mut env);
        }
        Ok(env)
    }

    /// Points paths into the user's checkout at the side's own copy: alone, in a list, or in flags.
    ///
    /// Ignored folders that the side lacks, such as a tool installed under the project, stay.
    fn redirected(&self, value: &OsStr) -> OsString {
        let live = self.live_root();
        let (Some(text), Some(users)) = (value.to_str(), self.repository.root.to_str()) else {
            return value.to_owned();
        };
        let (mut result, mut copied) = (OsString::new(), 0);
        for (start, _) in text.match_indices(users) {
            let lead = text[..start].rsplit(SEPARATORS).next().unwrap_or_default();
            let tail = text[start + users.len()..].split(SEPARATORS).next().unwrap_or_default();
            let is_whole_path = (tail.is_empty() || tail.starts_with('/'))
                && (lead.is_empty()
                    || lead == "//"
                    || (lead.starts_with('-') && !lead.contains('/')));
            let inner = tail.trim_start_matches('/');
            let is_shared_tool = || {
                !live.join(inner).exists() && self.is_tool_folder(&self.repository.root.join(inner))
            };
            if is_whole_path && !is_shared_tool() {
                result.extend([text[copied..start].as_ref(), live.as_os_str()]);
                copied = start + users.len();
            }
        }
        result.push(&text[copied..]);
        result
    }

    /// Whether `path` is in a virtualenv or a package manager's home inside the user's checkout.
    pub(super) fn is_tool_folder(&self, path: &std::path::Path) -> bool {
        let mut inside = path.ancestors().take_while(|folder| *folder != self.repository.root);
        let tests = || lang::LANGUAGES.iter().filter_map(|language| language.is_tool_folder);
        inside.any(|folder| tests().any(|is_one| is_one(folder)))
    }
}
