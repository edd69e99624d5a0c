//! Builds one side: the project's own command, then its suites. A commit's build is kept.

use std::path::Path;
use std::sync::atomic::Ordering;

use super::Stage;
use crate::config::{Config, Harness, Suite};
use crate::diagnostic::{Diagnostic, Result, nearest, quoted};
use crate::harness::{Target, cargo, google, pytest};
use crate::model::{Side, glob_matches};
use crate::pipeline::{Event, Progress, Request};
use crate::sys::files;

/// Ends a run that should start again without the cache's builds.
pub const STALE_BUILD: &str = "a build from the cache may be out of date";

impl Stage {
    /// A build may have fetched something, or met a compiler, that its key does not show.
    pub fn doubt_build(&self, side: Side) -> Result<()> {
        if self.is_restored[side].load(Ordering::Relaxed) {
            Err(Diagnostic::new(STALE_BUILD).help("pass `--no-cache`"))
        } else {
            Ok(())
        }
    }

    pub(super) fn build_side(
        &self,
        side: Side,
        config: &Config,
        request: &Request,
        progress: Progress<'_>,
    ) -> Result<Vec<Target>> {
        let (workspace, revision) = (&self.workspace, &self.revisions[side]);
        workspace.slot.show(side)?;
        let suites: Vec<(usize, &Suite)> = self
            .suites
            .iter()
            .enumerate()
            .filter(|(_, suite)| self.is_selected(side, suite, request))
            .collect();
        if config.build.is_none() && suites.is_empty() {
            return Ok(Vec::new());
        }
        let filters = if suites.is_empty() { &[] } else { self.anchored_filters(request) };
        let is_kept = workspace.store.is_some() && !workspace.checkouts[side].dirty;
        // Reading every file is only worth it for something that outlives this build.
        let has_use = is_kept || !workspace.cargo_packages(side).is_empty();
        let mut sources = if has_use { workspace.sources(side)? } else { Default::default() };
        let key = is_kept.then(|| {
            workspace.build_key(side, &sources, &format!("{:?}", (&config.build, &suites, filters)))
        });
        // The working tree is always built, so that what is under review is never taken on trust.
        if let Some(key) = key.as_ref().filter(|_| side == Side::Base || request.head.is_some())
            && !request.builds_afresh
            && let Some(targets) = workspace.restore_build(key)?
        {
            self.is_restored[side].store(true, Ordering::Relaxed);
            progress(Event::Step {
                verb: "Reusing",
                subject: &format!("the build of {side} ({})", revision.label()),
            });
            return Ok(targets);
        }
        progress(Event::Building { side, revision });
        let built = workspace.build_incrementally(side, &mut sources, || {
            if let Some(command) = &config.build {
                workspace.build(
                    &workspace.site(
                        side,
                        Path::new(""),
                        &Default::default(),
                        self.head_config.build_timeout(),
                    )?,
                    &command.0,
                )?;
            }
            let mut targets = Vec::new();
            for &(index, suite) in &suites {
                // Like `build`, a suite's own command is each side's to choose.
                let own = config.suite.iter().find(|own| own.is_same_as(suite)).unwrap_or(suite);
                let built = self.build_suite(
                    side,
                    &Suite { build: own.build.clone(), ..suite.clone() },
                    request,
                )?;
                targets.extend(built.into_iter().map(|target| Target { suite: index, ..target }));
            }
            Ok(targets)
        });
        let targets = built.map_err(|problem| {
            problem.during(format_args!("{side} ({}) did not build", revision.label()))
        })?;
        // A target's failure may have been the network's.
        let is_whole = !targets
            .iter()
            .filter_map(|target| target.trouble.as_ref())
            .any(|trouble| !trouble.evidence.is_empty());
        key.filter(|_| is_whole)
            .map_or(Ok(()), |key| workspace.save_build(&key, sources, &targets))?;
        Ok(targets)
    }

    fn build_suite(&self, side: Side, suite: &Suite, request: &Request) -> Result<Vec<Target>> {
        let workspace = &self.workspace;
        let site = workspace.site(
            side,
            &suite.folder(),
            &suite.build_env,
            self.head_config.build_timeout(),
        )?;
        let marker = if suite.harness == Harness::Cargo {
            site.cwd.join("Cargo.toml")
        } else {
            site.cwd.clone()
        };
        if !marker.exists() {
            // It is new, or it is base's and head has removed it.
            let is_heads = side == Side::Head
                && self.head_config.suite.iter().any(|own| own.is_same_as(suite));
            let path = marker.strip_prefix(workspace.live_root()).unwrap_or(&marker).display();
            return if is_heads {
                Err(Diagnostic::new(format!("a suite needs `{path}`, which does not exist"))
                    .help("correct its `folder`"))
            } else {
                Ok(Vec::new())
            };
        }
        suite.build.iter().try_for_each(|command| workspace.build(&site, &command.0))?;
        let process = |program: &str| workspace.process_at(&site, program);
        match suite.harness {
            Harness::Pytest => Ok(vec![pytest::target(suite)]),
            Harness::GoogleBenchmark => google::targets(suite, &process),
            Harness::Cargo => {
                let build = cargo::Build {
                    suite,
                    process: &process,
                    home: &workspace.slot.keeping("harnesses"),
                };
                let survey = build.survey()?;
                if side == Side::Head && self.head_config.suite.contains(suite) {
                    let unfiltered = Suite { targets: Vec::new(), ..suite.clone() };
                    ensure_all_match(
                        suite,
                        &cargo::Build { suite: &unfiltered, ..build }.target_names(&survey),
                    )?;
                }
                build.run(&survey, &|name| self.may_select(request, name))
            }
        }
    }

    /// The filters, if each says which package, suite or benchmark it is about. Otherwise none.
    fn anchored_filters<'a>(&self, request: &'a Request) -> &'a [String] {
        let roots = self.roots.get_or_init(|| {
            let packages = self.workspace.cargo_packages(Side::Head).into_values();
            let entries = self.head_config.bench.iter().map(|entry| entry.name.0.clone());
            packages.chain(self.suites.iter().filter_map(Suite::prefix)).chain(entries).collect()
        });
        let is_anchored = |filter: &String| {
            roots.iter().any(|root| filter.starts_with(&format!("{root}/")))
                || self.head_config.entries().any(|entry| entry.name.0 == *filter)
        };
        if request.filters.iter().all(is_anchored) { &request.filters } else { &[] }
    }

    /// Whether the filters may select a benchmark whose name starts with `stem` and a slash.
    fn may_select(&self, request: &Request, stem: &str) -> bool {
        let (filters, stem) = (self.anchored_filters(request), format!("{stem}/"));
        let overlaps = |filter: &String| {
            let literal = filter.split(['*', '?']).next().unwrap_or_default();
            literal.starts_with(&stem) || stem.starts_with(literal)
        };
        filters.is_empty() || filters.iter().any(overlaps)
    }

    fn is_selected(&self, side: Side, suite: &Suite, request: &Request) -> bool {
        let folder = files::normalize(&self.workspace.project.join(suite.folder()));
        let has_selected_package = || {
            let packages = self.workspace.cargo_packages(side);
            packages.iter().any(|(path, name)| {
                (path.starts_with(&folder) || !suite.packages.is_empty())
                    && self.may_select(request, name)
            })
        };
        self.anchored_filters(request).is_empty()
            || suite
                .prefix()
                .map_or_else(has_selected_package, |prefix| self.may_select(request, &prefix))
    }
}

/// A misspelt package or target would quietly gate less.
fn ensure_all_match(suite: &Suite, names: &[String]) -> Result<()> {
    for (key, globs, from_end) in [("packages", &suite.packages, 1), ("targets", &suite.targets, 0)]
    {
        let known: Vec<&str> =
            names.iter().filter_map(|name| name.rsplit('/').nth(from_end)).collect();
        if let Some(glob) =
            globs.iter().find(|glob| !known.iter().any(|name| glob_matches(glob.trim(), name)))
        {
            let near = Some(quoted(nearest(glob, known, 3)))
                .filter(|near| !near.is_empty())
                .map_or("see Cargo.toml's `[[bench]]` tables".into(), |near| {
                    format!("the nearest are {near}")
                });
            return Err(Diagnostic::new(format!(
                "a suite's `{key}` names `{glob}`, which matches no bench target"
            ))
            .help(near));
        }
    }
    Ok(())
}
