//! Commands for the reader of a report, to be run in the repository's root.

use super::{Options, Project};
use crate::model::{Limits, shell_words};

#[derive(Clone)]
pub struct Commands {
    folder: String,
    /// Those that say which project is meant.
    flags: Vec<String>,
    program: Vec<String>,
}

impl Commands {
    pub fn new(project: &Project, options: &Options) -> Self {
        let config = options
            .config
            .iter()
            .flat_map(|_| ["--config".into(), project.file_name.display().to_string()]);
        let build = options.build.iter().flat_map(|build| ["--build".into(), build.clone()]);
        Self {
            folder: project.folder.to_string_lossy().into_owned(),
            flags: config.chain(build).collect(),
            program: options.program.clone(),
        }
    }

    /// Compares the working tree with `base`.
    pub fn check(&self, name: &str, base: &str, limits: &Limits) -> String {
        let filter = self.program.is_empty().then(|| as_filter(name));
        self.finish(&["check", "--baseline", short(base)], limits, filter)
    }

    /// Without `bad`, it searches up to `HEAD`.
    pub fn bisect(&self, name: &str, good: &str, bad: Option<&str>, limits: &Limits) -> String {
        let name = as_filter(name);
        let mut words = vec!["bisect", &name, "--good", short(good)];
        words.extend(bad.into_iter().flat_map(|bad| ["--bad", short(bad)]));
        self.finish(&words, limits, None)
    }

    fn finish(&self, start: &[&str], limits: &Limits, filter: Option<String>) -> String {
        let mut words: Vec<String> =
            ["perfgate"].iter().chain(start).map(|&word| word.into()).collect();
        words.extend(self.flags.iter().cloned().chain(limits.as_flags()).chain(filter));
        if !self.program.is_empty() {
            words.extend(["--".into()].into_iter().chain(self.program.iter().cloned()));
        }
        match &*self.folder {
            "" => shell_words(words),
            folder => format!("cd {} && {}", shell_words([folder]), shell_words(words)),
        }
    }
}

fn short(commit: &str) -> &str {
    commit.get(..12).unwrap_or(commit)
}

/// As a glob where need be, so that it is not taken for a flag.
fn as_filter(name: &str) -> String {
    name.strip_prefix('-').map_or(name.into(), |rest| format!("?{rest}"))
}
