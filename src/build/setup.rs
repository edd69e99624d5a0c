//! What every run starts with: the project, a locked folder, the tools and the two commits.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use crate::build::workspace::{Slot, cache};
use crate::config::{self, BenchEntry, Command};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::instrument::Toolbox;
use crate::model::{CommandLine, Event, Pair, Progress, Revision, Sides, Variant};
use crate::plan::{Options, Project, Target};
use crate::sys::descendants::Deadline;
use crate::sys::disk;
use crate::sys::git::Repository;

/// Where perfgate was started.
pub struct Start {
    pub repository: Repository,
    /// From the repository's root.
    pub here: PathBuf,
    pub project: Project,
}

pub struct Setup {
    pub start: Start,
    pub slot: Arc<Slot>,
    pub toolbox: Toolbox,
}

impl Start {
    pub fn find(options: &Options) -> Result<Self> {
        let here = std::env::current_dir()
            .and_then(|folder| folder.canonicalize())
            .context("cannot find the current folder")?;
        let repository = Repository::discover(&here)?;
        let root = &repository.root;
        let inside =
            |folder: &Path| Some(folder.canonicalize().ok()?.strip_prefix(root).ok()?.to_owned());
        let own = inside(&here).unwrap_or_default();
        let file = match &options.config {
            Some(path) => Some(here.join(path)),
            None if options.program.is_empty() => config::find(&here, root),
            None => None,
        };
        let mut above = here.ancestors().take_while(|folder| folder.starts_with(root));
        let package =
            above.find(|folder| options.program.is_empty() && folder.join("Cargo.toml").is_file());
        // A config kept outside the repository describes the current folder.
        let folder = file
            .as_deref()
            .and_then(Path::parent)
            .or(package)
            .and_then(inside)
            .unwrap_or(own.clone());
        let project = project_in(root, folder, file, options)?;
        // Deleting the config must not switch the gate off, so base's is still looked for.
        if !project.has_file && project.config.is_empty() && !options.holds_to_base() {
            return Err(Diagnostic::new(format!(
                "there is no {} here or above, and no Cargo.toml",
                config::FILE_NAME
            ))
            .help(
                "run `perfgate init`, or name a command: `perfgate check --build make -- ./app`",
            ));
        }
        Ok(Self { project, here: own, repository })
    }
}

/// As the working tree at `root` has it, with what the flags replace.
pub fn project_in(
    root: &Path,
    folder: PathBuf,
    file: Option<PathBuf>,
    options: &Options,
) -> Result<Project> {
    let mut config = file.as_deref().map(config::load).transpose()?.unwrap_or_default();
    if let Some(build) = &options.build {
        config.build = Some(Command(CommandLine::Shell(build.clone())));
    }
    if let Some(program) = options.program.first() {
        let name =
            program.rsplit('/').find(|part| !part.is_empty()).unwrap_or("command").to_owned();
        config.suite.clear();
        config.bench =
            vec![BenchEntry::plain(name, Command(CommandLine::Direct(options.program.clone())))];
    }
    config.adopt_cargo_in(&root.join(&folder));
    let file_name =
        file.as_deref().and_then(Path::file_name).map_or(config::FILE_NAME.into(), PathBuf::from);
    Ok(Project { folder, file_name, has_file: file.is_some(), config })
}

impl Setup {
    /// A deadline counts from `started`. Without that there is none.
    pub fn open(options: &Options, started: Option<Instant>) -> Result<Self> {
        let mut start = Start::find(options)?;
        let length = options.deadline.or(start.project.config.deadline.as_ref().map(|span| span.0));
        start.repository.deadline =
            Deadline(started.zip(length).map(|(moment, length)| moment + length));
        let slot = Arc::new(Slot::take(&start.repository)?);
        // Only now, since taking a slot clears up after a run that was killed.
        disk::watch(&cache::folder()?);
        Ok(Self { toolbox: Toolbox::open(&slot.keeping("tools"))?, start, slot })
    }

    pub fn head(&self, target: &Target) -> Result<Variant> {
        let repository = &self.start.repository;
        Ok(match target {
            Target::Commits(Sides { head, .. }) | Target::Alone(Some(head)) => {
                Variant::of_commit(head)
            }
            Target::Change { .. } | Target::Alone(None) => Variant {
                revision: Revision { name: repository.branch(), commit: repository.head()? },
                is_working_tree: true,
                ..Variant::default()
            },
        })
    }

    pub fn pair(&self, target: &Target, head: Variant, progress: Progress<'_>) -> Result<Pair> {
        let (baseline, name) = match target {
            Target::Change { baseline, name } => (baseline, name.as_ref().unwrap_or(baseline)),
            Target::Commits(Sides { base, .. }) => (base, base),
            Target::Alone(_) => return Ok(Pair::alone(head)),
        };
        progress(Event::Resolving { baseline });
        let _fetching = self.slot.lock_repository()?;
        let repository = &self.start.repository;
        let commit = repository
            .base_of(baseline, &head.revision.commit)
            .map_err(|problem| disk::blame(problem, [repository.common_dir.clone()]))?;
        let revision = Revision { name: Some(name.clone()), commit };
        Ok(Pair::new(Variant { revision, ..Variant::default() }, head))
    }
}
