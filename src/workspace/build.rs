//! Runs one side's build.

use std::ffi::OsString;
use std::time::Duration;

use super::Workspace;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{CommandLine, Side, shell_words};
use crate::sys::files;
use crate::sys::process::{Exit, Leftovers, Process};

impl Workspace {
    pub fn build(&self, side: Side, command: &CommandLine, timeout: Duration) -> Result<()> {
        self.slot.show(side)?;
        let settings = self.cargo_settings(side, &self.live_project());
        self.run_step(side, command, timeout, &settings)
    }

    /// A process in the shown side's project folder, with the build's environment.
    pub fn build_process(&self, program: &str) -> Process {
        let (cwd, env) = (self.live_project(), self.build_environment());
        let on_path = || files::find_in(env.get(std::ffi::OsStr::new("PATH"))?, program);
        let program = if program.contains('/') {
            cwd.join(program)
        } else {
            on_path().unwrap_or_else(|| program.into())
        };
        // Compiler caches and build daemons may serve the rest of this side's build.
        Process { cwd, env, leftovers: Leftovers::Keep, ..Process::new(program) }
    }

    pub(super) fn run_step(
        &self,
        side: Side,
        command: &CommandLine,
        timeout: Duration,
        settings: &[(String, OsString)],
    ) -> Result<()> {
        if !self.live_project().is_dir() {
            return Err(Diagnostic::new(format!(
                "the folder `{}` does not exist there",
                self.project.display()
            ))
            .help("merge the project first, or set `broken_base = \"warn\"`"));
        }
        let words = command.words();
        let mut process = Process {
            timeout,
            merge_output: true,
            ..self.build_process(&words[0]).args(&words[1..])
        };
        process.env.extend(settings.iter().map(|(name, value)| (name.into(), value.clone())));
        let finished = process
            .run()
            .map_err(|problem| problem.or_help("install it, or correct the command"))?;
        if finished.succeeded() {
            return Ok(());
        }
        let help = match finished.exit {
            Exit::TimedOut(_) => "raise `build_timeout` if it really takes this long".to_owned(),
            _ => self.retry_advice(side, &command.display()),
        };
        Err(Diagnostic::new(format!("`{}` {}", command.display(), finished.exit))
            .evidence(finished.last_words(25))
            .help(help))
    }

    pub fn retry_advice(&self, side: Side, command: &str) -> String {
        let folder = files::normalize(
            &self.slot.parked(side).join(super::slot::CHECKOUT).join(&self.project),
        );
        format!(
            "to try it by hand, run `cd {} && {command}`",
            shell_words([folder.to_string_lossy()])
        )
    }
}
