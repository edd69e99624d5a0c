//! Checks both sides out, and settles whose rules apply.

mod build;
mod compilers;
mod side;

pub use side::STALE_BUILD;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use super::commands::Commands;
use super::plan::{Project, Request, Terms};
use super::policy::Definitions;
use super::{Event, Progress};
use crate::config::{self, BenchEntry, BrokenBase, Config, Suite};
use crate::diagnostic::{Diagnostic, Result, quoted};
use crate::harness::Target;
use crate::model::{Benchmark, Caveat, Limits, Report, Revision, Side, Sides};
use crate::workspace::{Slot, Source, Workspace};

pub struct Stage {
    pub workspace: Workspace,
    pub commands: Commands,
    pub revisions: Sides<Revision>,
    pub head_config: Config,
    /// Base's own config, if it has one that can be read.
    pub base_config: Option<Config>,
    definitions: Definitions,
    terms: Option<Arc<Terms>>,
    /// What both sides build.
    pub suites: Vec<Suite>,
    pub targets: Sides<Vec<Target>>,
    /// What a benchmark's name can start with.
    roots: std::sync::OnceLock<Vec<String>>,
    /// A base that does not build or run is a warning.
    pub forgives_base: bool,
    /// False when base did not build and that was forgiven.
    pub base_is_built: bool,
    pub is_head_only: bool,
    /// Its build came from the cache.
    is_restored: Sides<AtomicBool>,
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

        let head = match &request.head {
            Some(commit) => Revision { name: None, commit: commit.clone() },
            None => Revision { name: repository.branch(), commit: repository.head()? },
        };
        report.head = Some(head.clone());
        let fetching = slot.lock_repository()?;
        let mut base = Revision::default();
        if !request.head_only {
            progress(Event::Resolving { baseline: &request.baseline });
            let name = request.baseline_name.clone().unwrap_or_else(|| request.baseline.clone());
            base = Revision {
                name: Some(name),
                commit: repository.base_of(&request.baseline, &head.commit)?,
            };
            report.base = Some(base.clone());
        }
        report.proposed = repository.parents(&head.commit).into_iter().nth(1);

        progress(Event::CheckingOut);
        let mut workspace =
            Workspace::new(slot, repository, &project.folder, !request.without_cache)?;
        if request.head_only {
            workspace.slot.clear(Side::Base)?;
        } else {
            workspace.check_out(Side::Base, Source::Commit(&base.commit))?;
        }
        workspace.check_out(
            Side::Head,
            request
                .head
                .as_deref()
                .map_or(Source::WorkingTree { without: &request.own_paths() }, Source::Commit),
        )?;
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
            report.caveats.push(caveat.remedy("to test the last commit, use `--baseline HEAD^`; to see the noise, `--measure-all`"));
        }
        let mut head_config = project.config.clone();
        // An old commit runs today's benchmarks, but knows best how it is built.
        if request.head.is_some()
            && let Ok(Some(own)) = config_of(Side::Head, &workspace, project, request)
        {
            for suite in &mut head_config.suite {
                if let Some(then) = own.suite.iter().find(|then| then.is_same_as(suite)) {
                    suite.build.clone_from(&then.build);
                }
            }
            if request.build.is_none() {
                head_config.build = own.build;
            }
        }
        let base_config =
            config_of(Side::Base, &workspace, project, request).unwrap_or_else(|problem| {
                report.caveats.push(Caveat::new(
                    "base-config",
                    format!(
                        "base's config cannot be read, so head's is used for both sides ({problem})"
                    ),
                ));
                None
            });
        let now = SystemTime::now();
        let mut stage = Self {
            workspace,
            commands: Commands::new(project, request),
            revisions: Sides { base, head },
            head_config,
            base_config,
            definitions: request.definitions,
            terms: request.terms.clone(),
            forgives_base: false,
            suites: Vec::new(),
            targets: Sides::default(),
            roots: Default::default(),
            base_is_built: false,
            is_restored: Sides::default(),
            is_head_only: request.head_only,
            builds: now..now,
        };
        // Accepting everything is also how a fix gets past a broken base whose config is in charge.
        stage.forgives_base = stage.rules().broken_base == BrokenBase::Warn
            || request.acceptances.iter().any(|acceptance| acceptance.pattern == "*");
        report.caveats.extend(stage.changed_rules(request));
        stage.suites = stage.rules().suite.clone();
        let added: Vec<Suite> = stage
            .head_config
            .suite
            .iter()
            .filter(|own| !stage.suites.iter().any(|known| known.is_same_as(own)))
            .cloned()
            .collect();
        stage.suites.extend(added);
        Ok(stage)
    }

    /// The config that decides how the two sides are compared.
    pub fn rules(&self) -> &Config {
        let of_base = self.base_config.as_ref().filter(|_| self.definitions == Definitions::Base);
        self.terms.as_ref().map(|terms| &terms.rules).or(of_base).unwrap_or(&self.head_config)
    }

    /// Head's stands in where base has none.
    pub fn config_of(&self, side: Side) -> &Config {
        self.base_config.as_ref().filter(|_| side == Side::Base).unwrap_or(&self.head_config)
    }

    /// The benchmarks that are known without a build.
    pub fn benchmarks(&self, flags: &Limits) -> Sides<Vec<Benchmark>> {
        Sides::from_fn(|side| self.config_of(side).benchmarks(flags))
    }

    pub fn lists_late(&self) -> bool {
        !self.suites.is_empty()
            || Side::BOTH
                .iter()
                .any(|&side| self.config_of(side).bench.iter().any(BenchEntry::is_listed_late))
    }

    fn changed_rules(&self, request: &Request) -> Option<Caveat> {
        let mut changes = self.base_config.as_ref()?.differences(&self.head_config);
        changes.retain(|key| *key != "build" || request.build.is_none());
        let whose = if self.definitions == Definitions::Base {
            "; base's rules were used, and each side's own `build`"
        } else {
            ""
        };
        (!changes.is_empty()).then(|| {
            Caveat::new(
                "config-changed",
                format!("this change edits {} in the config{whose}", quoted(changes)),
            )
        })
    }
}

fn config_of(
    side: Side,
    workspace: &Workspace,
    project: &Project,
    request: &Request,
) -> Result<Option<Config>> {
    let folder = workspace.project_of(side);
    let file = Some(folder.join(&project.file_name))
        .filter(|file| file.exists())
        .or_else(|| request.config.is_none().then(|| config::file_in(&folder))?);
    let mut config =
        file.filter(|_| request.program.is_empty()).map(|file| config::load(&file)).transpose()?;
    // A gate that ran without a config must not be switched off by the first one.
    if config.is_none()
        && side == Side::Base
        && request.definitions == Definitions::Base
        && request.program.is_empty()
        && project.has_file
        && folder.join("Cargo.toml").is_file()
        && workspace.runs_perfgate(side)
    {
        config = Some(Config { build: project.config.build.clone(), ..Config::default() });
    }
    config.iter_mut().for_each(|config| config.adopt_cargo_in(&folder));
    Ok(config)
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

pub fn broken_base(problem: &Diagnostic) -> Caveat {
    Caveat::new("broken-base", format!("nothing could be compared, because {problem}"))
        .remedy("mend base; until then only head is checked")
}
