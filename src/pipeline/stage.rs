//! Gets both sides checked out and built, on equal terms.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::plan::{Project, Request};
use super::policy::Definitions;
use super::{Event, Progress};
use crate::config::{self, BenchEntry, BrokenBase, Config, Suite, Toolchain};
use crate::diagnostic::{Diagnostic, Result, quoted};
use crate::harness::Target;
use crate::model::{Benchmark, Caveat, Limits, Report, Revision, Side, Sides};
use crate::sys::descendants;
use crate::workspace::{Slot, Source, Workspace};

pub struct Stage {
    pub workspace: Workspace,
    pub revisions: Sides<Revision>,
    pub head_config: Config,
    /// Base's own config, if it has one that can be read.
    pub base_config: Option<Config>,
    definitions: Definitions,
    /// What both sides build.
    pub suites: Vec<Suite>,
    pub targets: Sides<Vec<Target>>,
    /// What a benchmark's name can start with.
    pub(super) roots: std::sync::OnceLock<Vec<String>>,
    /// A base that does not build or run is a warning.
    pub forgives_base: bool,
    /// False when base did not build and that was forgiven.
    pub base_is_built: bool,
    pub is_head_only: bool,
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
        if let (Some(_), None, Ok(Some(own))) =
            (&request.head, &request.build, config_of(Side::Head, &workspace, project, request))
        {
            head_config.build = own.build;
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
            revisions: Sides { base, head },
            head_config,
            base_config,
            definitions: request.definitions,
            forgives_base: false,
            suites: Vec::new(),
            targets: Sides::default(),
            roots: Default::default(),
            base_is_built: false,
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
        self.base_config
            .as_ref()
            .filter(|_| self.definitions == Definitions::Base)
            .unwrap_or(&self.head_config)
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

    pub fn build(
        &mut self,
        request: &Request,
        report: &mut Report,
        progress: Progress<'_>,
    ) -> Result<()> {
        if request.head_only {
            self.share_inputs(&[], progress)?;
            self.targets.head =
                self.build_side(Side::Head, &self.head_config, request, progress)?;
            return self.note_compilers(report);
        }
        let copied = self.share_sources()?;
        if !copied.is_empty() {
            report.caveats.push(Caveat::new(
                "bench-files",
                format!(
                    "the benchmark changed ({}), so both sides ran head's version",
                    some_of(&copied)
                ),
            ));
        }
        self.share_inputs(&[Side::Base], progress)?;
        let base_config = self
            .base_config
            .as_ref()
            .filter(|_| self.rules().toolchain == Toolchain::Own && request.build.is_none());
        let started = SystemTime::now();
        // Head first: it is the likelier to be broken, and it resolves ignored lock files for both.
        self.targets.head = self.build_side(Side::Head, &self.head_config, request, progress)?;
        self.workspace.share_lock_files(&self.workspace.root_of(Side::Head), Side::Base)?;
        let base = self
            .build_side(Side::Base, base_config.unwrap_or(&self.head_config), request, progress)
            .map_err(|problem| blame_copies(problem, &copied));
        descendants::ensure_not_interrupted()?;
        self.builds = started..SystemTime::now();
        match base {
            Ok(targets) => (self.base_is_built, self.targets.base) = (true, targets),
            Err(problem) if self.forgives_base => report.caveats.push(broken_base(&problem)),
            Err(problem) => {
                let remedy = if self.definitions == Definitions::Base {
                    "add the label `perfgate-accept`"
                } else {
                    "set `broken_base = \"warn\"`"
                };
                let help = format!(
                    "{}. To let this merge without a comparison, {remedy}",
                    problem.help.as_deref().unwrap_or("mend base")
                );
                return Err(problem.help(help));
            }
        }
        self.note_compilers(report)
    }

    /// Gives base the sources that it takes from head, and returns those that define benchmarks.
    pub fn share_sources(&mut self) -> Result<Vec<PathBuf>> {
        let patterns: Vec<&Path> =
            self.rules().bench_files.iter().map(|path| path.0.as_path()).collect();
        let copied = self.workspace.changed_bench_files(&patterns)?;
        self.workspace.copy_onto_base(&copied)?;
        if self.rules().toolchain == Toolchain::Head {
            self.workspace.copy_onto_base(&self.workspace.changed_toolchain_files())?;
        }
        Ok(copied)
    }

    /// `others` are the sides beside head.
    fn share_inputs(&self, others: &[Side], progress: Progress<'_>) -> Result<()> {
        let workspace = &self.workspace;
        // Head's new benchmarks may need new inputs. The rules come last, so that theirs win.
        let configs = [&self.head_config, self.rules()];
        for path in configs
            .iter()
            .flat_map(|config| &config.link)
            .map(|path| &path.0)
            .collect::<BTreeSet<_>>()
        {
            others.iter().chain(&[Side::Head]).try_for_each(|&side| workspace.link(side, path))?;
        }
        workspace.share_lock_files(&workspace.repository.root, Side::Head)?;
        let mut commands: Vec<_> =
            configs.iter().filter_map(|config| config.prepare.as_ref()).collect();
        commands.dedup();
        for (index, command) in commands.into_iter().enumerate() {
            progress(Event::Preparing);
            // Head may have replaced a script that base's `prepare` runs. What then lacks its input fails by itself.
            workspace
                .prepare(&command.0, self.head_config.build_timeout(), others)
                .or_else(|problem| if index == 0 { Err(problem) } else { Ok(()) })?;
        }
        Ok(())
    }

    fn note_compilers(&self, report: &mut Report) -> Result<()> {
        let (workspace, benchmarks) =
            (&self.workspace, self.head_config.benchmarks(&Default::default()));
        let mut programs: Vec<PathBuf> = Vec::new();
        for side in Side::BOTH.into_iter().filter(|&side| side == Side::Head || self.base_is_built)
        {
            workspace.slot.show(side)?;
            // A program that only head has says nothing about a difference between the sides.
            if side == Side::Base || !self.base_is_built {
                programs = benchmarks
                    .iter()
                    .filter_map(|benchmark| workspace.program_of(benchmark))
                    .chain(
                        self.targets[side]
                            .iter()
                            .filter_map(|target| target.command.first().map(PathBuf::from)),
                    )
                    .collect::<BTreeSet<_>>()
                    .into_iter()
                    .collect();
            }
            report.compilers[side] = workspace.compilers(side, &programs);
        }
        let Sides { base, head } = &report.compilers;
        if !base.is_empty() && !head.is_empty() && base != head {
            let only = |own: &[String], other: &[String]| {
                Some(quoted(own.iter().filter(|each| !other.contains(each))))
                    .filter(|list| !list.is_empty())
                    .unwrap_or("nothing else".into())
            };
            let message = format!(
                "the two sides use different compilers: {} on base, {} on head",
                only(base, head),
                only(head, base)
            );
            report.caveats.insert(
                0,
                Caveat::new("different-compilers", message)
                    .remedy("to compare the code alone, set `toolchain = \"head\"`"),
            );
        }
        Ok(())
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
