//! Cargo's bench targets: finds them, and builds them against a harness that can be driven.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cargo_metadata::{Metadata, Package, Target as Unit};
use serde_json::json;

use super::{flags, gungraun, libtest, metadata, patch, runtime};
use crate::config::Suite;
use crate::diagnostic::{Context, Diagnostic, Result, nearest, quoted};
use crate::lang::file_kinds::{self, Read};
use crate::lang::{Build, Harness, Target};
use crate::model::text::string_literal;
use crate::model::{HarnessFacts, glob_matches, shell_words};
use crate::sys::process::Process;
use crate::sys::{elf, files};

pub struct Cargo;

impl Harness for Cargo {
    fn facts(&self) -> HarnessFacts {
        HarnessFacts {
            name: "cargo",
            aliases: &["criterion", "divan", "bencher", "libtest", "gungraun", "iai-callgrind"],
            marker: Some("Cargo.toml"),
            has_packages: true,
            targets_help: None,
            signs: &[
                ("Cargo.toml", &["criterion"]),
                ("Cargo.toml", &["divan"]),
                ("Cargo.toml", &["bencher"]),
                ("Cargo.toml", &["gungraun"]),
                ("Cargo.toml", &["iai-callgrind"]),
                ("*.rs", &["#[bench]"]),
            ],
            builds_itself: true,
        }
    }

    fn is_source(&self, path: &Path, read: Read<'_>) -> bool {
        let is_cargos = |it: &Path| file_kinds::is_cargos("benches", it, read);
        let mains = ["criterion_main!", "divan::main()", "benchmark_main!", "_benchmark_groups"];
        path.extension().is_some_and(|it| it == "rs")
            && (path.ancestors().any(is_cargos) || file_kinds::holds(path, read, &mains))
    }

    fn targets(&self, build: &Build<'_>) -> Result<Vec<Target>> {
        let survey = build.survey()?;
        if build.is_own_suite {
            let unfiltered = Suite { targets: Vec::new(), ..build.suite.clone() };
            let names = Build { suite: &unfiltered, ..*build }.target_names(&survey);
            ensure_all_match(build.suite, &names)?;
        }
        build.with_features_as_needed(&survey)
    }
}

/// What a suite has, before anything is built.
struct Survey {
    metadata: Metadata,
    host: String,
}

struct Candidate<'a> {
    package: &'a Package,
    unit: &'a Unit,
    target: Target,
}

/// How a harness is made to call the driver.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Steering {
    /// These patched crates take their originals' place.
    Overrides(Vec<PathBuf>),
    /// A stand-in takes the place of the compiler's own `test` crate.
    BuiltIn,
}

/// The arguments with which Cargo picks a target.
fn choice(unit: &Unit) -> Vec<&str> {
    match (unit.is_bench(), unit.is_bin()) {
        (true, _) => vec!["--bench", &unit.name],
        (_, true) => vec!["--bin", &unit.name],
        _ => vec!["--lib"],
    }
}

impl Build<'_> {
    fn cargo(&self, command: &str) -> Process {
        let suite = self.suite;
        let features = (!suite.features.is_empty())
            .then(|| format!("--features={}", suite.features.join(",")));
        (self.process)("cargo")
            .args([command])
            .args(features)
            .args(suite.all_features.then_some("--all-features"))
            .args((suite.default_features == Some(false)).then_some("--no-default-features"))
    }

    fn survey(&self) -> Result<Survey> {
        let version = (self.process)("rustc").args(["-vV"]).read();
        let version = version.map_err(|problem| problem.or_help("install Rust"))?;
        crate::sys::version::ensure("Rust", &version, (1, 77)).map_err(|problem| {
            problem.help("use a newer toolchain, or measure a command in a `[[bench]]`")
        })?;
        let host = version.lines().find_map(|line| line.strip_prefix("host: ")).unwrap_or_default();
        let ask = self.cargo("metadata").args(["--format-version=1", "--filter-platform", host]);
        let json = ask.read_bytes().map_err(|problem| {
            problem
                .during("cannot read the Cargo workspace")
                .or_help("check that `cargo metadata` works there")
        })?;
        let metadata = serde_json::from_slice(&json).context("cannot read `cargo metadata`")?;
        Ok(Survey { metadata, host: host.into() })
    }

    fn candidates<'a>(&self, survey: &'a Survey) -> Vec<Candidate<'a>> {
        let (suite, folder) = (self.suite, self.folder());
        let is_chosen = |globs: &[String], name: &str| {
            globs.is_empty() || globs.iter().any(|glob| glob_matches(glob.trim(), name))
        };
        let is_ours = |package: &&Package| {
            survey.metadata.workspace_members.contains(&package.id)
                && is_chosen(&suite.packages, &package.name)
                && (!suite.packages.is_empty() || metadata::folder(package).starts_with(&folder))
        };
        let mut candidates = Vec::new();
        for package in survey.metadata.packages.iter().filter(is_ours) {
            let has_benchmarks =
                |unit: &&Unit| unit.is_bench() || libtest::is_inside(package, unit);
            for unit in package.targets.iter().filter(has_benchmarks) {
                let own = match unit.is_bench() {
                    true => unit.name.clone(),
                    false if unit.is_bin() => format!("bin-{}", unit.name),
                    false => "lib".into(),
                };
                if !is_chosen(&suite.targets, &own) {
                    continue;
                }
                let prefix = suite.prefix().map(|it| it + "/").unwrap_or_default();
                let name = format!("{prefix}{}/{own}", package.name);
                let manifest = suite.folder().join("Cargo.toml");
                let manifest = (manifest != Path::new("Cargo.toml"))
                    .then(|| format!("--manifest-path={}", manifest.display()));
                let words = ["cargo", "bench", "-p", &package.name].into_iter().chain(choice(unit));
                let by_hand = shell_words(words.chain(manifest.as_deref()));
                let target = Target { name, by_hand, ..Target::default() };
                candidates.push(Candidate { package, unit, target });
            }
        }
        candidates
    }

    fn target_names(&self, survey: &Survey) -> Vec<String> {
        self.candidates(survey).into_iter().map(|candidate| candidate.target.name).collect()
    }

    /// Builds the targets that are wanted. One that requires more features gets them for itself
    /// alone, so that they change no other's code.
    fn with_features_as_needed(&self, survey: &Survey) -> Result<Vec<Target>> {
        let mut by_features: BTreeMap<Vec<String>, Vec<Target>> = BTreeMap::new();
        for Candidate { package, unit, target } in self.candidates(survey) {
            if (self.is_wanted)(&target.name) {
                let missing = metadata::missing_features(&survey.metadata, package, unit);
                by_features.entry(missing).or_default().push(target);
            }
        }
        let (mut targets, mut failure) = (Vec::new(), None);
        for (more, group) in by_features {
            let features = [&self.suite.features[..], &more].concat();
            let is_wanted = &|name: &str| group.iter().any(|target| target.name == name);
            let build =
                Build { suite: &Suite { features, ..self.suite.clone() }, is_wanted, ..*self };
            if more.is_empty() {
                targets.extend(build.run(survey)?);
                continue;
            }
            let by_hand = |it: Target| Target {
                by_hand: format!("{} --features {}", it.by_hand, shell_words([more.join(",")])),
                ..it
            };
            match build.survey().and_then(|survey| build.run(&survey)) {
                Ok(built) => targets.extend(built.into_iter().map(by_hand)),
                Err(problem) if problem.ends_run() => return Err(problem),
                Err(problem) => {
                    let problem = problem.during(format_args!(
                        "it does not build with the features {}",
                        quoted(&more)
                    ));
                    let obstacle = Some(failure.insert(problem).clone());
                    targets.extend(
                        group.iter().map(|it| Target { obstacle: obstacle.clone(), ..it.clone() }),
                    );
                }
            }
        }
        failure.filter(|_| targets.iter().all(|it| it.obstacle.is_some())).map_or(Ok(targets), Err)
    }

    /// It fails only if none of the wanted targets builds.
    fn run(&self, survey: &Survey) -> Result<Vec<Target>> {
        let mut targets = Vec::new();
        // An override goes by a crate's name, so each version of a harness needs a build of its own.
        let mut groups: BTreeMap<Steering, Vec<Candidate<'_>>> = BTreeMap::new();
        for candidate in
            self.candidates(survey).into_iter().filter(|each| (self.is_wanted)(&each.target.name))
        {
            match self.steering(&survey.metadata, &candidate) {
                Ok(steering) => groups.entry(steering).or_default().push(candidate),
                Err(problem) => {
                    targets.push(Target { obstacle: Some(problem), ..candidate.target })
                }
            }
        }
        let mut built: Vec<Result<Target>> = Vec::new();
        for (steering, group) in &groups {
            match self.build(survey, steering, group) {
                Ok(all) => built.extend(all.into_iter().map(Ok)),
                // Without its library, no target of a package can build.
                Err(problem) if problem.evidence.iter().any(|line| line.contains("` (lib)")) => {
                    return Err(problem);
                }
                Err(problem) if group.len() == 1 => built.push(Err(problem)),
                Err(_) => {
                    built.extend(group.chunks(1).map(|one| {
                        self.build(survey, steering, one).map(|mut built| built.remove(0))
                    }))
                }
            }
            self.cargo("bench").deadline.check()?;
        }
        if built.iter().all(Result::is_err)
            && let Some(Err(problem)) = built.first()
        {
            return Err(problem.clone());
        }
        let outcomes = groups.into_values().flatten().zip(built);
        targets.extend(outcomes.map(|(candidate, built)| {
            built.unwrap_or_else(|problem| Target {
                obstacle: Some(problem.during("it does not build")),
                ..candidate.target
            })
        }));
        Ok(targets)
    }

    /// It fails if the target cannot be driven.
    fn steering(&self, metadata: &Metadata, candidate: &Candidate<'_>) -> Result<Steering> {
        let Candidate { package, unit, .. } = candidate;
        if !metadata::is_turned_off(package, unit, "harness") {
            return Ok(Steering::BuiltIn);
        }
        let copies = patch::copies(&metadata::dependencies(metadata, package), self.home);
        let (patched, failed): (Vec<_>, Vec<_>) = copies.into_iter().partition(Result::is_ok);
        if patched.is_empty() {
            return Err(failed.into_iter().find_map(Result::err).unwrap_or_else(no_known_harness));
        }
        Ok(Steering::Overrides(patched.into_iter().flatten().flatten().collect()))
    }

    /// `cargo bench`, with a runner that only notes how Cargo would have run each target.
    fn build(
        &self,
        survey: &Survey,
        steering: &Steering,
        group: &[Candidate<'_>],
    ) -> Result<Vec<Target>> {
        let notes = self.home.join("notes");
        files::empty_folder(&notes)?;
        // These JSON arrays are valid TOML too.
        let runner = json!(runtime::runner(&notes));
        let (cargo, overrides) = match steering {
            Steering::Overrides(paths) => (self.cargo("bench"), &paths[..]),
            Steering::BuiltIn => (libtest::replacing(self.cargo("bench"), self.home)?, &[][..]),
        };
        let paths = json!(Vec::from_iter(overrides.iter().map(|path| path.to_string_lossy())));
        let settings = [
            format!("paths={paths}"),
            format!("target.{}.runner={runner}", string_literal(&survey.host)),
            format!("target.'cfg(all())'.runner={runner}"),
        ];
        let mut cargo = cargo
            .args(settings.iter().flat_map(|setting| ["--config", setting]))
            .args(self.suite.profile.iter().map(|profile| format!("--profile={}", profile.0)));
        for Candidate { package, unit, .. } in group {
            cargo = cargo.args(["-p", &package.id.repr]).args(choice(unit));
        }
        cargo = flags::aligning(cargo);
        cargo.merge_output = true;
        let finished = cargo.run()?;
        if !finished.succeeded() {
            let help = format!("check that `{} --no-run` works", group[0].target.by_hand);
            return Err(finished.failure("cargo bench").help(help));
        }
        let runs = runtime::read(&notes, &cargo.env)?;
        let describe = |Candidate { package, unit, target }: &Candidate<'_>| {
            let Some(run) = runs.iter().find(|run| run.is_of(&package.name, &unit.name)) else {
                let help = "remove the `runner` from Cargo's configuration";
                let obstacle = Some(Diagnostic::new("Cargo did not run it").help(help));
                return Target { obstacle, ..target.clone() };
            };
            let mut env = run.env.clone();
            // Otherwise criterion asks Cargo where the target folder is, in every run.
            env.insert("CRITERION_HOME".into(), self.home.join("criterion").display().to_string());
            env.insert(gungraun::ROOT_VARIABLE.into(), survey.metadata.workspace_root.to_string());
            let command = [&[run.program.clone(), "--bench".into()], &self.suite.args[..]].concat();
            // Only its listing shows that it calls the driver, but without this it surely cannot.
            let may_be_driven = elf::mentions(Path::new(&run.program), "dlopen");
            let obstacle = (!may_be_driven).then(no_known_harness);
            Target { command, cwd: run.cwd.clone(), env, obstacle, ..target.clone() }
        };
        Ok(group.iter().map(describe).collect())
    }
}

fn no_known_harness() -> Diagnostic {
    Diagnostic::new("it uses none of criterion, divan, gungraun, bencher and `#[bench]`")
        .help("measure it as a command in a `[[bench]]`")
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
            let near = match quoted(nearest(glob, known, 3)) {
                near if near.is_empty() => "see Cargo.toml's `[[bench]]` tables".into(),
                near => format!("the nearest are {near}"),
            };
            return Err(Diagnostic::new(format!(
                "a suite's `{key}` names `{glob}`, which matches no bench target"
            ))
            .help(near));
        }
    }
    Ok(())
}
