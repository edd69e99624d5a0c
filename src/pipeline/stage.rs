//! Gets both sides checked out and built, on equal terms.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::plan::{Project, Request};
use super::{Event, Progress};
use crate::config::{self, BrokenBase, Config, Toolchain};
use crate::diagnostic::{Diagnostic, Result, quoted};
use crate::model::{Caveat, Report, Revision, Side, Sides};
use crate::sys::descendants;
use crate::workspace::{Slot, Source, Workspace};

pub struct Stage {
    pub workspace: Workspace,
    pub revisions: Sides<Revision>,
    /// Base's own config, if it has one that can be read.
    pub base_config: Option<Config>,
    /// False when base did not build and the config lets that pass.
    pub base_is_built: bool,
    pub builds: Range<SystemTime>,
}

impl Stage {
    pub fn check_out(
        project: &Project,
        request: &Request,
        slot: Slot,
        report: &mut Report,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let repository = &project.repository;
        progress(Event::Resolving { baseline: &request.baseline });
        let head = Revision { name: repository.branch(), commit: repository.head()? };
        report.head = Some(head.clone());
        let fetching = slot.lock_repository()?;
        let base = Revision {
            name: Some(request.baseline.clone()),
            commit: repository.base_of(&request.baseline, &head.commit)?,
        };
        report.base = Some(base.clone());

        progress(Event::CheckingOut);
        let mut workspace = Workspace::new(slot, repository, &project.folder);
        workspace.check_out(Side::Base, Source::Commit(&base.commit))?;
        workspace.check_out(Side::Head, Source::WorkingTree)?;
        drop(fetching);
        report.dirty = workspace.checkouts.head.dirty;
        for caveat in Side::BOTH.iter().flat_map(|&side| &workspace.checkouts[side].caveats) {
            if !report.caveats.contains(caveat) {
                report.caveats.push(caveat.clone());
            }
        }
        if base.commit == head.commit && !report.dirty {
            let caveat = Caveat::new(
                "same-commit",
                "base and head are the same commit, so no change was tested",
            );
            report.caveats.push(caveat.remedy("to test the last commit, use `--baseline HEAD^`"));
        }
        let base_config = base_config(&workspace, project, request).unwrap_or_else(|problem| {
            report.caveats.push(Caveat::new(
                "base-config",
                format!(
                    "base's config cannot be read, so head's is used for both sides ({problem})"
                ),
            ));
            None
        });
        let now = SystemTime::now();
        Ok(Self {
            workspace,
            revisions: Sides { base, head },
            base_config,
            base_is_built: false,
            builds: now..now,
        })
    }

    pub fn build(
        &mut self,
        project: &Project,
        request: &Request,
        report: &mut Report,
        progress: Progress<'_>,
    ) -> Result<()> {
        let config = &project.config;
        let copied = self.share_inputs(config, report, progress)?;
        let base_build = match &self.base_config {
            Some(own) if config.toolchain == Toolchain::Own && request.build.is_none() => {
                &own.build
            }
            _ => &config.build,
        };
        let build = |side: Side, command: &Option<config::Command>| {
            let Some(command) = command else { return Ok(()) };
            progress(Event::Building { side, revision: &self.revisions[side] });
            let built = self.workspace.build(side, &command.0, config.build_timeout());
            built.map_err(|problem| {
                problem
                    .during(format_args!("{side} ({}) did not build", self.revisions[side].label()))
            })
        };
        let started = SystemTime::now();
        // Head first: it is the likelier to be broken, and it resolves ignored lock files for both.
        build(Side::Head, &config.build)?;
        self.workspace.share_lock_files(&self.workspace.root_of(Side::Head), Side::Base)?;
        let base = build(Side::Base, base_build).map_err(|problem| blame_copies(problem, &copied));
        descendants::ensure_not_interrupted()?;
        self.builds = started..SystemTime::now();
        match base {
            Ok(()) => self.base_is_built = true,
            Err(problem) if config.broken_base == BrokenBase::Warn => {
                report.caveats.push(broken_base(&problem))
            }
            Err(problem) => {
                let help = format!(
                    "{}. To let a fix for base merge, set `broken_base = \"warn\"`",
                    problem.help.as_deref().unwrap_or("mend base")
                );
                return Err(problem.help(help));
            }
        }
        Ok(())
    }

    /// Returns the benchmark files that base took from head.
    fn share_inputs(
        &mut self,
        config: &Config,
        report: &mut Report,
        progress: Progress<'_>,
    ) -> Result<Vec<PathBuf>> {
        let workspace = &mut self.workspace;
        let patterns: Vec<&Path> = config.bench_files.iter().map(|path| path.0.as_path()).collect();
        let copied = workspace.changed_bench_files(&patterns)?;
        workspace.copy_onto_base(&copied)?;
        if !copied.is_empty() {
            report.caveats.push(Caveat::new(
                "bench-files",
                format!(
                    "the benchmark changed ({}), so both sides ran head's version",
                    some_of(&copied)
                ),
            ));
        }
        if config.toolchain == Toolchain::Head {
            workspace.copy_onto_base(&workspace.changed_toolchain_files())?;
        }
        for (side, path) in
            Side::BOTH.into_iter().flat_map(|side| config.link.iter().map(move |path| (side, path)))
        {
            workspace.link(side, &path.0)?;
        }
        workspace.share_lock_files(&workspace.repository.root, Side::Head)?;
        if let Some(prepare) = &config.prepare {
            progress(Event::Preparing);
            workspace.prepare(&prepare.0, config.build_timeout(), &[Side::Base])?;
        }
        Ok(copied)
    }
}

fn base_config(
    workspace: &Workspace,
    project: &Project,
    request: &Request,
) -> Result<Option<Config>> {
    let folder = workspace.project_of(Side::Base);
    let file = Some(folder.join(&project.file_name))
        .filter(|file| file.exists())
        .or_else(|| request.config.is_none().then(|| config::file_in(&folder))?);
    file.filter(|_| request.program.is_empty()).map(|file| config::load(&file)).transpose()
}

pub fn some_of(paths: &[PathBuf]) -> String {
    let more = paths
        .len()
        .checked_sub(3)
        .filter(|&more| more > 0)
        .map(|more| format!(" and {more} more"))
        .unwrap_or_default();
    format!("{}{more}", quoted(paths.iter().take(3).map(|path| path.display())))
}

fn blame_copies(problem: Diagnostic, copied: &[PathBuf]) -> Diagnostic {
    if copied.is_empty() {
        return problem;
    }
    problem
        .during(format_args!("the benchmark changed ({}), and with head's version", some_of(copied)))
        .help("change the benchmark so that it builds on both sides, or land the code that it needs first")
}

pub fn broken_base(problem: &Diagnostic) -> Caveat {
    Caveat::new("broken-base", format!("nothing could be compared, because {problem}"))
        .remedy("mend base; until then only head is checked")
}
