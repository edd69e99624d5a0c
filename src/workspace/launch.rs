//! From a benchmark to the process that runs it on the side that is shown.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::Workspace;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Benchmark, CommandLine, Sides};
use crate::sys::files;
use crate::sys::process::Process;

impl Workspace {
    /// `command` is the benchmark's own or its `setup`.
    pub fn launch(
        &self,
        benchmark: &Benchmark,
        command: &CommandLine,
        timeout: Duration,
    ) -> Result<Process> {
        let env = self.benchmark_environment(benchmark)?;
        let cwd = self.inside(&benchmark.cwd, "cwd")?;
        if !cwd.is_dir() {
            return Err(Diagnostic::new(format!(
                "its `cwd`, `{}`, is not a folder",
                benchmark.cwd.display()
            ))
            .help(MISSING_FILE));
        }
        let words = command.words();
        let program = self.locate(benchmark, &words[0]).ok_or_else(|| {
            let help = if words[0].contains(' ') { "give each argument its own string, or write the command as one string for the shell" } else { MISSING_FILE };
            Diagnostic::new(format!("the program `{}` was not found", words[0])).help(help)
        })?;
        if !files::is_executable(&program) {
            return Err(Diagnostic::new(format!("`{}` is not executable", words[0]))
                .help("run `chmod +x` on it, and commit the mode"));
        }
        Ok(Process { cwd, timeout, ..Process::in_environment(program, env).args(&words[1..]) })
    }

    pub fn stdin_of(&self, benchmark: &Benchmark) -> Result<Option<PathBuf>> {
        let Some(path) = &benchmark.stdin else { return Ok(None) };
        match self.inside(path, "stdin")? {
            file if file.is_file() => Ok(Some(file)),
            _ => Err(Diagnostic::new(format!("its `stdin`, `{}`, is not a file", path.display()))
                .help(MISSING_FILE)),
        }
    }

    fn inside(&self, path: &Path, key: &str) -> Result<PathBuf> {
        Ok(self.live_root().join(self.in_repository(path, key)?))
    }

    /// A path from the config, made relative to the repository's root.
    pub(super) fn in_repository(&self, path: &Path, key: &str) -> Result<PathBuf> {
        match files::normalize(&self.project.join(path)) {
            outside if outside.starts_with("..") || outside.starts_with(".git") => {
                Err(Diagnostic::new(format!(
                    "`{key}` names `{}`, which is outside the checkout",
                    path.display()
                ))
                .help("use a path inside the repository"))
            }
            inside => Ok(inside),
        }
    }

    fn locate(&self, benchmark: &Benchmark, name: &str) -> Option<PathBuf> {
        if name.contains('/') {
            return Some(files::normalize(&self.live_project().join(&benchmark.cwd).join(name)))
                .filter(|path| path.exists());
        }
        files::find_in(
            self.benchmark_environment(benchmark).ok()?.get(std::ffi::OsStr::new("PATH"))?,
            name,
        )
    }

    /// The program that a benchmark starts with, where that can be told without running it.
    fn first_word(command: &CommandLine) -> Option<String> {
        match command {
            CommandLine::Direct(words) => words.first().cloned(),
            CommandLine::Shell(script) => {
                let mut words = shlex::Shlex::new(script);
                let word = words.find(|word| word != "exec" && !word.contains('='))?;
                (word.contains('/')
                    && !word.contains(['$', '`', '*', '(', ';', '|', '&', '<', '>', '~']))
                .then_some(word)
            }
        }
    }

    fn lacks(&self, benchmark: &Benchmark, command: &CommandLine) -> bool {
        Self::first_word(command).is_some_and(|word| self.locate(benchmark, &word).is_none())
    }

    pub fn command_of<'a>(&self, benchmark: &'a Benchmark) -> &'a CommandLine {
        benchmark
            .other_command
            .as_ref()
            .filter(|_| self.lacks(benchmark, &benchmark.command))
            .unwrap_or(&benchmark.command)
    }

    pub fn program_of(&self, benchmark: &Benchmark) -> Option<PathBuf> {
        self.locate(benchmark, &Self::first_word(self.command_of(benchmark))?)
    }

    pub fn lacks_program(&self, benchmark: &Benchmark) -> bool {
        self.lacks(benchmark, self.command_of(benchmark))
    }

    /// Refuses code that both sides would share although it belongs to one of them: anything in
    /// the user's checkout, and anything outside that was written while the builds ran.
    pub fn ensure_own_code(&self, path: &Path, builds: &std::ops::Range<SystemTime>) -> Result<()> {
        let Ok(real) = path.canonicalize() else { return Ok(()) };
        if real.starts_with(&self.repository.root) && !self.is_tool_folder(&real) {
            return Err(Diagnostic::new(format!(
                "`{}` is in your checkout, so both sides would run the same file",
                real.display()
            ))
            .help(
                "name it by a path relative to the config file, so that each side runs its own",
            ));
        }
        let rebuilt = real
            .metadata()
            .and_then(|metadata| metadata.modified())
            .is_ok_and(|time| builds.contains(&time));
        let is_toolchain = real.iter().any(|part| part == ".cargo" || part == ".rustup");
        if rebuilt && !real.starts_with(self.slot.keeping("")) && !is_toolchain {
            return Err(Diagnostic::new(format!("the builds wrote `{}` outside their checkouts, so one side's file would stand in for both", real.display()))
                .help("build into the project's folder, and run the program from there; for Python, have `build` make a `.venv` of its own"));
        }
        Ok(())
    }

    /// Refuses a changed file that a run read from the user's checkout.
    pub fn ensure_own_input(&self, path: &Path) -> Result<()> {
        let Sides { base, head } = self.checkouts.map(|checkout| &checkout.files);
        match path.strip_prefix(&self.repository.root) {
            Ok(inner) if base.get(inner) != head.get(inner) && path.is_file() => Err(Diagnostic::new(format!("it reads `{}` in your checkout, so both sides would use head's version", path.display()))
                .help("have it use a path relative to its own folder; for Python, drop `-I`, `-E` and `-S`")),
            _ => Ok(()),
        }
    }

    /// An absolute path among the arguments reaches the user's files from both sides.
    pub fn ensure_own_arguments(&self, benchmark: &Benchmark) -> Result<()> {
        let words = match &benchmark.command {
            CommandLine::Direct(words) => words.clone(),
            CommandLine::Shell(script) => shlex::split(script).unwrap_or_default(),
        };
        let changed = self.changed_paths();
        let users = |word: &&String| {
            let real = (word.starts_with('/') && !word.starts_with("/proc/"))
                .then(|| Path::new(word).canonicalize().ok())
                .flatten();
            real.is_some_and(|real| {
                real.strip_prefix(&self.repository.root)
                    .is_ok_and(|inner| changed.iter().any(|path| path.starts_with(inner)))
            })
        };
        match words.iter().find(users) {
            Some(word) => Err(Diagnostic::new(format!(
                "`{word}` is in your checkout, so both sides would use head's version"
            ))
            .help("name it by a path relative to the config file")),
            None => Ok(()),
        }
    }
}

const MISSING_FILE: &str = "paths are relative to the config file; have `build` make it, or name an ignored file in `link`";
