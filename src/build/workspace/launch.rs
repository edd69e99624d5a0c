//! From a benchmark to the process that runs it on the active side.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Workspace;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Benchmark, CommandLine, Side};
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
        Ok(Process {
            cwd,
            timeout,
            deadline: self.repository.deadline,
            ..Process::in_environment(program, env).args(&words[1..])
        })
    }

    pub fn stdin_of(&self, benchmark: &Benchmark) -> Result<Option<PathBuf>> {
        benchmark.stdin.as_ref().map(|path| self.inside(path, "stdin")).transpose()
    }

    pub fn ensure_stdin(&self, benchmark: &Benchmark) -> Result<()> {
        match benchmark.stdin.as_ref().zip(self.stdin_of(benchmark)?) {
            Some((path, file)) if !file.is_file() => {
                Err(Diagnostic::new(format!("its `stdin`, `{}`, is not a file", path.display()))
                    .help(MISSING_FILE))
            }
            _ => Ok(()),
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
        let env = self.benchmark_environment(benchmark).ok()?;
        files::find_in(env.get(std::ffi::OsStr::new("PATH"))?, name)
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

    pub fn program_of(&self, benchmark: &Benchmark) -> Option<PathBuf> {
        self.locate(benchmark, &Self::first_word(&benchmark.command)?)
    }

    pub fn lacks_program(&self, benchmark: &Benchmark) -> bool {
        Self::first_word(&benchmark.command).is_some() && self.program_of(benchmark).is_none()
    }

    /// What to do, if a benchmark's arguments name a file of the user's that `side` does not have.
    pub fn advice_on_missing_file(&self, benchmark: &Benchmark, side: Side) -> Option<String> {
        arguments(benchmark).iter().filter(|word| Path::new(word).is_relative()).find_map(|word| {
            let inner = self.in_repository(&benchmark.cwd.join(word), "command").ok()?;
            let has = |side| self.root_of(side).join(&inner).exists();
            let is_missing = !has(side) && self.repository.root.join(&inner).is_file();
            is_missing.then(|| match has(Side::Head) {
                true => format!("base has no `{word}`; if it is part of the benchmark, name it in `bench_files`, so that both sides get it"),
                false => format!("{side} has no `{word}`; if git ignores it, commit it or name it in `link`"),
            })
        })
    }

    /// The absolute paths among a benchmark's arguments, which reach one file from both sides.
    pub fn absolute_arguments(&self, benchmark: &Benchmark) -> Vec<PathBuf> {
        let words = arguments(benchmark);
        let paths =
            words.iter().map(Path::new).filter(|it| it.is_absolute() && !files::is_kernels(it));
        paths.filter_map(|path| path.canonicalize().ok()).collect()
    }
}

fn arguments(benchmark: &Benchmark) -> Vec<String> {
    match &benchmark.command {
        CommandLine::Direct(words) => words.clone(),
        CommandLine::Shell(script) => shlex::split(script).unwrap_or_default(),
    }
}

const MISSING_FILE: &str = "paths are relative to the config file; have `build` make it, or name an ignored file in `link`";
