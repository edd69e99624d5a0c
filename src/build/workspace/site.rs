//! Runs one side's build.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Workspace;
use crate::diagnostic::{Diagnostic, Result};
use crate::lang::LANGUAGES;
use crate::model::{CommandLine, Side, look_alikes, shell_words};
use crate::sys::files;
use crate::sys::process::{Exit, Leftovers, Process};

/// Where a build runs, and with what beside the caller's environment.
#[derive(Clone)]
pub struct Site {
    pub(super) side: Side,
    folder: PathBuf,
    pub cwd: PathBuf,
    pub(super) settings: Vec<(String, OsString)>,
    timeout: Duration,
    /// Traces each of its commands.
    pub wrapper: Vec<OsString>,
}

impl Workspace {
    /// For a build in `folder` of the active side, which is relative to the project's.
    pub fn site(
        &self,
        side: Side,
        folder: &Path,
        env: &BTreeMap<String, String>,
        timeout: Duration,
    ) -> Result<Site> {
        let cwd = files::normalize(&self.live_root().join(self.in_repository(folder, "folder")?));
        let given = env.iter().map(|(name, value)| (name.clone(), value.into()));
        let process = |program: &str| Process { cwd: cwd.clone(), ..self.build_process(program) };
        let hooks = LANGUAGES.iter().filter_map(|language| language.build_variables);
        let own = hooks.flat_map(|of| of(&self.live_root(), &self.checkouts[side].files, &process));
        let settings = own.chain(given).collect();
        Ok(Site { side, folder: folder.to_owned(), cwd, settings, timeout, wrapper: Vec::new() })
    }

    pub fn process_at(&self, site: &Site, program: &str) -> Process {
        let mut process = Process {
            cwd: site.cwd.clone(),
            timeout: site.timeout,
            wrapper: site.wrapper.clone(),
            ..self.build_process(program)
        };
        if program.contains('/') {
            process.program = site.cwd.join(program);
        }
        process.env.insert("PWD".into(), site.cwd.clone().into());
        process.env.extend(site.settings.iter().map(|(name, value)| (name.into(), value.clone())));
        process
    }

    /// A process in the active side's project folder, with the build's environment.
    pub fn build_process(&self, program: &str) -> Process {
        let (cwd, env) = (self.live_project(), self.build_environment());
        let on_path = || files::find_in(env.get(std::ffi::OsStr::new("PATH"))?, program);
        let program = if program.contains('/') {
            cwd.join(program)
        } else {
            on_path().unwrap_or_else(|| program.into())
        };
        // Compiler caches and build daemons may serve the rest of this side's build.
        Process {
            cwd,
            env,
            leftovers: Leftovers::Keep,
            deadline: self.repository.deadline,
            ..Process::new(program)
        }
    }

    pub fn build(&self, site: &Site, command: &CommandLine) -> Result<()> {
        if !site.cwd.is_dir() {
            let folder = files::normalize(&self.project.join(&site.folder));
            return Err(Diagnostic::new(format!(
                "the folder `{}` does not exist there",
                folder.display()
            ))
            .help("merge the project first, or set `broken_base = \"warn\"`"));
        }
        let words = command.words();
        let process =
            Process { merge_output: true, ..self.process_at(site, &words[0]).args(&words[1..]) };
        let finished = process
            .run()
            .map_err(|problem| problem.or_help("install it, or correct the command"))?;
        if finished.succeeded() {
            return Ok(());
        }
        let retry = self.retry_advice(site.side, &site.folder, &command.display());
        let help = match finished.exit {
            Exit::TimedOut(_) => "raise `build_timeout` if it really takes this long".to_owned(),
            _ => match look_alikes::advice(&command.display()) {
                Some(advice) => format!("the command {advice}. If that is meant: {retry}"),
                None => retry,
            },
        };
        Err(finished.failure(&command.display()).help(help))
    }

    pub fn retry_advice(&self, side: Side, folder: &Path, command: &str) -> String {
        let root = self.slot.resting_folder(side).join(super::slot::CHECKOUT);
        let folder = files::normalize(&root.join(&self.project).join(folder));
        format!(
            "to try it by hand, run `cd {} && {command}`",
            shell_words([folder.to_string_lossy()])
        )
    }
}
