//! What is asked for, and which benchmarks that means. All of it is settled before slow work.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::policy::{Acceptance, Definitions};
use crate::config::{self, BenchEntry, Command, Config};
use crate::diagnostic::{Context, Diagnostic, Result, nearest, quoted};
use crate::model::{Benchmark, CommandLine, Limits, Policy, Shard, glob_matches};
use crate::sys::git::Repository;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub baseline: String,
    /// What to call base, where `baseline` is a bare commit.
    pub baseline_name: Option<String>,
    /// A commit to take as head, in place of the working tree.
    pub head: Option<String>,
    /// There is no base: head is measured by itself.
    pub head_only: bool,
    /// Leave the config's `anchor` out.
    pub without_anchor: bool,
    /// Where to keep raw profiles.
    pub profiles: Option<PathBuf>,
    pub config: Option<PathBuf>,
    pub filters: Vec<String>,
    /// Replaces the config's `build`, on both sides.
    pub build: Option<String>,
    /// Replaces the config's benchmarks.
    pub program: Vec<String>,
    pub limits: Limits,
    pub policy: Policy,
    pub definitions: Definitions,
    /// For a comparison that is part of a longer run.
    pub terms: Option<Arc<Terms>>,
    pub acceptances: Vec<Acceptance>,
    pub shard: Option<Shard>,
    pub prebuilt: Option<PathBuf>,
    /// Where reports will be written.
    pub outputs: Vec<PathBuf>,
    pub jobs: Option<usize>,
    /// Replaces the config's `deadline`.
    pub deadline: Option<std::time::Duration>,
    /// When the deadline began, for a comparison that is part of a longer run.
    pub started: Option<std::time::Instant>,
    pub without_cache: bool,
    /// Replace the cache's builds, and do not use them.
    pub builds_afresh: bool,
    /// Measure even what is provably the same.
    pub measure_all: bool,
}

impl Request {
    /// Our own files, which are no part of the change even when they lie in the working tree.
    pub fn own_paths(&self) -> Vec<PathBuf> {
        self.outputs
            .iter()
            .chain(&self.prebuilt)
            .chain(&self.profiles)
            .filter_map(|path| path.canonicalize().ok())
            .collect()
    }
}

/// What a run settled on. Its further comparisons keep to that, whatever head's config says.
#[derive(Debug)]
pub struct Terms {
    pub rules: Config,
    pub benchmarks: Vec<Benchmark>,
}

impl Terms {
    /// Those that a side can have, given that it `listed` these.
    pub fn benchmarks_among(&self, listed: &[Benchmark], flags: &Limits) -> Vec<Benchmark> {
        let mut benchmarks = self.benchmarks.clone();
        benchmarks.retain(|own| !own.is_found || listed.iter().any(|each| each.name == own.name));
        benchmarks.iter_mut().for_each(|benchmark| benchmark.limits.overlay(flags));
        benchmarks
    }
}

pub struct Project {
    pub repository: Repository,
    /// Relative to the repository's root.
    pub folder: PathBuf,
    /// The config's file name, where base would have it too.
    pub file_name: PathBuf,
    pub has_file: bool,
    pub config: Config,
}

impl Project {
    pub fn find(request: &Request) -> Result<Self> {
        let here = std::env::current_dir()
            .and_then(|folder| folder.canonicalize())
            .context("cannot find the current folder")?;
        let repository = Repository::discover(&here)?;
        let file = match &request.config {
            Some(path) => Some(here.join(path)),
            None if request.program.is_empty() => config::find(&here, &repository.root),
            None => None,
        };
        let mut config = file.as_deref().map(config::load).transpose()?.unwrap_or_default();
        let inside = here.ancestors().take_while(|folder| folder.starts_with(&repository.root));
        let package = inside
            .filter(|_| request.program.is_empty())
            .find(|folder| folder.join("Cargo.toml").is_file());
        let folder = file.as_deref().and_then(Path::parent).or(package).unwrap_or(&here);
        // A config kept outside the repository describes the current folder.
        let folder = folder
            .canonicalize()
            .ok()
            .filter(|folder| folder.starts_with(&repository.root))
            .unwrap_or_else(|| here.clone());
        let folder = folder.strip_prefix(&repository.root).unwrap_or(Path::new("")).to_owned();
        if let Some(build) = &request.build {
            config.build = Some(Command(CommandLine::Shell(build.clone())));
        }
        if let Some(program) = request.program.first() {
            let name =
                program.rsplit('/').find(|part| !part.is_empty()).unwrap_or("command").to_owned();
            config.suite.clear();
            config.bench = vec![BenchEntry::plain(
                name,
                Command(CommandLine::Direct(request.program.clone())),
            )];
        }
        config.adopt_cargo_in(&repository.root.join(&folder));
        // Deleting the config must not switch the gate off, so base's is still looked for.
        if file.is_none()
            && config.bench.is_empty()
            && config.suite.is_empty()
            && request.definitions == Definitions::Head
        {
            return Err(Diagnostic::new(format!("there is no {} here or above, and no Cargo.toml", config::FILE_NAME))
                .help("run `perfgate init`, or name a command: `perfgate check --baseline main --build make -- ./app`"));
        }
        let file_name = file
            .as_deref()
            .and_then(Path::file_name)
            .map_or(config::FILE_NAME.into(), PathBuf::from);
        Ok(Self { repository, folder, file_name, has_file: file.is_some(), config })
    }
}

/// A whole name selects just that benchmark; anything else is a glob or a part of a name.
pub struct Selection<'a> {
    filters: Vec<(&'a str, bool)>,
}

impl<'a> Selection<'a> {
    /// Each filter must match something: a misspelt one would quietly gate less.
    pub fn new(filters: &'a [String], names: &[&str], allow_empty: bool) -> Result<Self> {
        let selection = Self {
            filters: filters
                .iter()
                .map(|filter| (filter.as_str(), names.contains(&filter.as_str())))
                .collect(),
        };
        if names.is_empty() && !allow_empty {
            return Err(Diagnostic::new("there is no benchmark to run")
                .help("add a `[[bench]]` table with a `name` and a `command`, or a `[[suite]]`; `perfgate init` starts one"));
        }
        match selection
            .filters
            .iter()
            .find(|&&filter| !allow_empty && !names.iter().any(|name| Self::matches(filter, name)))
        {
            Some((filter, _)) => Err(Diagnostic::new(format!("no benchmark matches `{filter}`"))
                .help(format!(
                    "the nearest names are {}",
                    quoted(nearest(filter, names.iter().copied(), 5))
                ))),
            None => Ok(selection),
        }
    }

    fn matches((filter, is_whole): (&str, bool), name: &str) -> bool {
        if is_whole { name == filter } else { name.contains(filter) || glob_matches(filter, name) }
    }

    pub fn includes(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|&filter| Self::matches(filter, name))
    }
}
