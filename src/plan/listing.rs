//! The benchmarks that each side has, and what it means when a target gives none.

use std::collections::BTreeSet;

use super::{Options, Rules, Versions};
use crate::config::{BenchEntry, Command, Config};
use crate::diagnostic::Diagnostic;
use crate::model::{Benchmark, Caveat, CaveatKind, CommandLine, IdleTarget, Limits, Sides};

#[derive(Clone, Default)]
pub struct Listing {
    /// As each side's own config defines them.
    pub benchmarks: Sides<Vec<Benchmark>>,
    /// The targets that cannot be driven, each with the cause.
    pub obstacles: Sides<Vec<(String, Diagnostic)>>,
    /// Those of head's that were built for a known harness, and died while they were listed.
    pub died: BTreeSet<String>,
    /// Names that a harness gave more than once.
    pub repeated: BTreeSet<String>,
    /// What base lists before it is given head's `bench_files`. Empty if it is given none.
    pub base_by_itself: Vec<Listed>,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Listed {
    pub name: String,
    pub target: Option<String>,
}

impl Listed {
    pub fn of(benchmark: &Benchmark) -> Self {
        Self {
            name: benchmark.name.clone(),
            target: benchmark.region.harness().map(|(target, _)| target.into()),
        }
    }
}

/// What became of a target that one side or both cannot drive.
pub struct Undriven {
    pub target: IdleTarget,
    pub told: Result<Caveat, Diagnostic>,
}

impl Listing {
    /// Those that are known without a build.
    pub fn of_configs(rules: &Rules, flags: &Limits) -> Self {
        Self { benchmarks: rules.configs.map(|config| config.benchmarks(flags)), ..Self::default() }
    }

    /// All of base's, less those of a target that head cannot drive, which [`Self::undriven`] tells.
    pub(super) fn of_base(&self, config: &Config) -> Vec<Benchmark> {
        let is_driven = |listed: &Listed| {
            !self.obstacles.head.iter().any(|(name, _)| listed.target.as_ref() == Some(name))
        };
        let named =
            |list: &[Benchmark], name: &str| list.iter().find(|each| each.name == name).cloned();
        // It cannot run on base, so it needs no more than its name.
        let unrunnable = |Listed { name, .. }: &Listed| {
            let entry = BenchEntry::plain(name.clone(), Command(CommandLine::Shell(name.clone())));
            named(&self.benchmarks.head, name).unwrap_or(Benchmark {
                is_found: true,
                ..config.benchmark(&entry, &Limits::default())
            })
        };
        let listed: BTreeSet<&String> =
            self.benchmarks.base.iter().map(|each| &each.name).collect();
        let lost = self
            .base_by_itself
            .iter()
            .filter(|each| !listed.contains(&each.name) && is_driven(each));
        let kept = self.benchmarks.base.iter().filter(|each| is_driven(&Listed::of(each)));
        kept.cloned().chain(lost.map(unrunnable)).collect()
    }

    /// Fails with the first target's reason, if one of head's dies, or none of them gives a benchmark.
    /// That takes nothing of base, so it can be asked before base is built.
    pub fn ensure_head_runs(
        &self,
        options: &Options,
        versions: &Versions,
    ) -> Result<(), Diagnostic> {
        let may_be_empty = options.policy.allow_empty
            || !options.acceptances.is_empty()
            || !versions.trailers.is_empty();
        // One that says why it failed is the likelier to be the one that was meant.
        let telling = self
            .obstacles
            .head
            .iter()
            .min_by_key(|(name, it)| (!self.died.contains(name), it.evidence.is_empty()));
        let is_empty = self.benchmarks.head.is_empty() && !may_be_empty;
        match telling {
            Some((name, problem)) if is_empty || self.died.contains(name) => {
                Err(not_running(name, problem))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn undriven(&self) -> Vec<Undriven> {
        let noted = |name: &String, what: &str, problem: &Diagnostic| Undriven {
            target: IdleTarget { name: name.clone(), is_broken: false },
            told: Ok(caveat(name, what, problem)),
        };
        let ran_on_base = |name: &str| {
            let mut listed = self
                .benchmarks
                .base
                .iter()
                .map(Listed::of)
                .chain(self.base_by_itself.iter().cloned());
            listed.any(|each| each.target.as_deref() == Some(name))
        };
        let on_head = self.obstacles.head.iter().map(|(name, problem)| match ran_on_base(name) {
            true => Undriven {
                target: IdleTarget { name: name.clone(), is_broken: true },
                told: Err(problem
                    .clone()
                    .during(format_args!("`{name}` runs on base, but not on head"))),
            },
            false if self.died.contains(name) => Undriven {
                target: IdleTarget { name: name.clone(), is_broken: true },
                told: Err(not_running(name, problem)),
            },
            false => noted(name, "was left out", problem),
        });
        let is_bases_alone = |(name, _): &&(String, Diagnostic)| {
            !self.obstacles.head.iter().any(|(other, _)| other == name)
        };
        let on_base = self.obstacles.base.iter().filter(is_bases_alone).map(|(name, problem)| {
            noted(name, "has nothing to be compared with, because on base", problem)
        });
        on_head.chain(on_base).collect()
    }
}

fn not_running(target: &str, problem: &Diagnostic) -> Diagnostic {
    problem.clone().during(format_args!("`{target}` does not run on head"))
}

fn caveat(target: &str, what: &str, problem: &Diagnostic) -> Caveat {
    let is_telling =
        |line: &&String| ["error[", "panicked", "Error"].iter().any(|sign| line.contains(sign));
    let words = problem.evidence.iter().rfind(is_telling).or(problem.evidence.last());
    let words =
        words.map(|line| format!(" (`{}`)", line.trim().replace('`', "'"))).unwrap_or_default();
    let message = format!("`{target}` {what}: {problem}{words}");
    Caveat {
        remedy: problem.help.clone(),
        ..Caveat::new(CaveatKind::UndrivenTarget, message).about([target])
    }
}
