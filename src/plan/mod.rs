//! From both configs, the arguments and the listings to obligations.
//!
//! Which config governs, renames, filters, shards and acceptances are settled here and nowhere else.
//! Nothing here touches a process, a file or a clock.

mod acceptance;
mod base_folder;
mod commands;
mod listing;
mod options;
mod pairing;
mod project;
mod rules;
mod selection;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};

pub use acceptance::{Acceptance, LABEL, TRAILER, pattern_covers};
pub use base_folder::folder_on_base;
pub use commands::Commands;
pub use listing::{Listed, Listing};
pub use options::{Definitions, Options, Terms};
pub use project::Project;
pub use rules::Rules;
pub use selection::{Narrowing, Selection};

use crate::diagnostic::{Result, some_of};
use crate::model::{
    Benchmark, Caveat, CaveatKind, Excuse, Gauge, InstrumentFacts, Metric, Obligation, Plan,
    PlanStamp, Planned, Revision, Role, Scope, Shard, Sides, UntrackedFile, name_matches,
};

/// The chance that a whole run fails although nothing is over its limit.
const FALSE_ALARM_RATE: f64 = 0.01;

/// What git says of the two sides.
#[derive(Default)]
pub struct Versions {
    pub revisions: Sides<Revision>,
    /// A digest of each side's tracked files.
    pub trees: Sides<String>,
    pub untracked: BTreeMap<String, UntrackedFile>,
    /// The paths that differ once base has head's `bench_files`, and which side has each.
    pub changed: BTreeMap<PathBuf, Sides<bool>>,
    pub renamed: Vec<Sides<PathBuf>>,
    /// The values of the trailers that accept a regression, if the rules allow those.
    pub trailers: Vec<String>,
}

pub struct Inputs<'a> {
    pub options: &'a Options,
    pub project: &'a Project,
    pub rules: &'a Rules,
    pub versions: &'a Versions,
    pub listing: &'a Listing,
    pub instruments: Vec<InstrumentFacts>,
}

pub fn make(inputs: Inputs<'_>) -> Result<Plan> {
    let Inputs { options, rules, listing, .. } = inputs;
    let mut benchmarks = of_both_sides(&inputs);
    let names: Vec<String> = benchmarks.iter().flat_map(names_of).cloned().collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let undriven = listing.undriven();
    let errors: Vec<_> = undriven.iter().filter_map(|each| each.told.clone().err()).collect();
    // A filter may be for a target whose failure is being reported, or for what an old commit lacks.
    let selection = if errors.is_empty() && options.terms.is_none() {
        // What was asked for may be in a target that had to be left out.
        let left_out = undriven.iter().filter_map(|each| each.told.as_ref().ok());
        Selection::checked(&options.filters, &names, options.policy.allow_empty)
            .map_err(|problem| problem.evidence(left_out.map(|caveat| caveat.message.clone())))?
    } else {
        Selection::new(&options.filters, &names)
    };
    benchmarks.retain(|each| names_of(each).any(|name| selection.includes(name)));
    benchmarks.sort_by(|a, b| a.benchmark.name.cmp(&b.benchmark.name));

    let trailers =
        inputs.versions.trailers.iter().map(|value| Acceptance::from_trailer(value, &names));
    let acceptances: Vec<Acceptance> =
        options.acceptances.iter().cloned().chain(trailers).collect();
    let commands = Commands::new(inputs.project, options);
    let base = &inputs.versions.revisions.base.commit;
    for planned in &mut benchmarks {
        let covers = |it: &&Acceptance| {
            names_of(planned).any(|name| pattern_covers(&it.pattern, name, &names))
        };
        let accepted = acceptances.iter().find(covers).filter(|_| !options.accepts_nothing);
        planned.accepted = accepted.map(|acceptance| acceptance.source.clone());
        planned.benchmark.report_only &= !options.accepts_nothing;
        planned.is_ambiguous = listing.repeated.contains(&planned.benchmark.name);
        let name = &planned.benchmark.name;
        planned.reproduce = planned.role.is_run().then(|| match &options.head {
            Some(head) => commands.bisect(name, base, Some(head), &options.limits),
            None => commands.check(name, base, &options.limits),
        });
        oblige(planned);
    }

    let mut caveats: Vec<Caveat> =
        undriven.iter().filter_map(|each| each.told.clone().ok()).collect();
    caveats.extend(idle_patterns(&inputs, &acceptances, &names));
    caveats.extend(changed_sources(&inputs, &benchmarks));
    // The shards share one false-alarm rate, so it is divided before they are.
    let run = benchmarks.iter().filter(|each| each.role.is_run());
    let tests = run.flat_map(|each| &each.obligations).filter(|each| each.limit.is_some()).count();
    let plan = Plan {
        stamp: stamp(&inputs, &benchmarks),
        untracked: inputs.versions.untracked.keys().map(PathBuf::from).collect(),
        targets: undriven.into_iter().map(|each| each.obligation).collect(),
        errors,
        caveats,
        policy: options.policy,
        shard: None,
        risk: FALSE_ALARM_RATE / tests.max(1) as f64,
        forgives_base: rules.forgives_base,
        holds_to_base: options.holds_to_base(),
        skips: !(options.measure_all
            || rules.governing.measure_all
            || rules.configs.head.measure_all),
        instruments: inputs.instruments,
        benchmarks,
    };
    Ok(match options.shard {
        Some(shard) => part_of(plan, shard),
        None => plan,
    })
}

fn names_of(planned: &Planned) -> impl Iterator<Item = &String> {
    [&planned.benchmark.name].into_iter().chain(&planned.renamed_from)
}

fn of_both_sides(&Inputs { options, rules, listing, versions, .. }: &Inputs<'_>) -> Vec<Planned> {
    let listed = &listing.benchmarks;
    let head: Vec<Benchmark> = match &options.terms {
        None => listed.head.clone(),
        Some(terms) => {
            let is_there = |own: &&Benchmark| {
                !own.is_found || listed.head.iter().any(|it| it.name == own.name)
            };
            let under_terms = |own: &Benchmark| Benchmark {
                own_limits: BTreeSet::new(),
                budgets: BTreeMap::new(),
                report_only: false,
                ..own
                    .clone()
                    .with_limits(options.layout.map_or(&options.limits, |_| &own.limits).clone())
            };
            terms.benchmarks.iter().filter(is_there).map(under_terms).collect()
        }
    };
    let mut benchmarks = if options.head_only {
        head.iter().map(|each| pairing::unpaired(each, Role::Alone)).collect()
    } else {
        pairing::pair(
            Sides { base: &listing.of_base(&rules.configs.base), head: &head },
            &versions.renamed,
            options.holds_to_base(),
        )
    };
    let on_base: BTreeSet<&String> = listed.base.iter().map(|each| &each.name).collect();
    for planned in &mut benchmarks {
        if planned.benchmark.skip {
            planned.role = Role::Skipped;
        } else if planned.role == Role::Compared
            && !names_of(planned).any(|name| on_base.contains(name))
        {
            planned.role = Role::BrokenByCopies;
        }
    }
    benchmarks
}

/// Lists a benchmark's obligations, and takes the limits that cannot be had out of its definition.
fn oblige(planned: &mut Planned) {
    let benchmark = &planned.benchmark;
    let of_metric = |metric: Metric| {
        let (limit, is_own) =
            (Some(benchmark.limits.get(metric)?), benchmark.own_limits.contains(&metric));
        Some(Obligation { gauge: Gauge::Metric(metric), limit, is_own })
    };
    let of_budgets = benchmark.budgets.iter().map(|(pattern, &share)| Obligation {
        gauge: Gauge::Budget(pattern.clone()),
        limit: Some(share),
        is_own: true,
    });
    planned.obligations = Metric::gated().filter_map(of_metric).chain(of_budgets).collect();
    if planned.obligations.is_empty() || planned.is_ambiguous {
        planned.obligations.push(Obligation::WHOLE);
    }
    let region = benchmark.region.clone();
    let is_memory =
        |metric: &Metric| metric.scope == Scope::WholeProcess && !region.can_have(*metric);
    if benchmark.limits.0.keys().any(is_memory) && planned.role.is_run() {
        planned.caveats.push(Caveat::new(CaveatKind::MemoryInRegion, "its limits on memory were not applied, because memory is measured for whole processes only").remedy("set those limits on a `[[bench]]` that has no `function` or `requests`"));
    }
    planned.benchmark.limits.0.retain(|&metric, _| region.can_have(metric));
}

/// Deals the benchmarks out by name. The first shard also tells of what no shard runs.
fn part_of(mut plan: Plan, shard: Shard) -> Plan {
    let reported = plan.benchmarks.iter().filter(|each| each.role.is_reported()).count();
    let mut turns = (1..=shard.count).cycle();
    for planned in &mut plan.benchmarks {
        let owner = if planned.role.is_run() { turns.next() } else { Some(1) };
        if owner != Some(shard.index) {
            planned.role = Role::OtherShard;
        }
    }
    plan.targets
        .iter_mut()
        .filter(|_| shard.index != 1)
        .for_each(|each| each.end = Excuse::OtherShard.into());
    Plan { shard: Some(Shard { benchmarks: Some(reported), ..shard }), ..plan }
}

/// Acceptances are no part of it, so that one shard can be run again once a label is added.
fn stamp(inputs: &Inputs<'_>, benchmarks: &[Planned]) -> PlanStamp {
    let Inputs { options, project, rules, versions, .. } = inputs;
    let mut id = Sha256::new();
    id.update(format!("{:?}", (&project.folder, &rules.recipe, &rules.governing.anchor)));
    for Planned { benchmark, on_base, role, obligations, .. } in benchmarks {
        id.update(format!("{:?}", (benchmark, on_base, role, obligations)));
    }
    let commits = versions.revisions.map(|revision| &revision.commit);
    let seed = Sha256::digest(format!("{:?}", (commits, &versions.trees)));
    PlanStamp {
        id: id.finalize()[..12].iter().map(|byte| format!("{byte:02x}")).collect(),
        trees: versions.trees.clone(),
        untracked: if options.shard.is_some() {
            versions.untracked.clone()
        } else {
            BTreeMap::new()
        },
        seed: u32::from_be_bytes([seed[0], seed[1], seed[2], seed[3]]),
    }
}

fn idle_patterns(inputs: &Inputs<'_>, acceptances: &[Acceptance], names: &[&str]) -> Vec<Caveat> {
    let is_idle = |pattern: &str| !names.iter().any(|name| name_matches(pattern, name));
    let acceptances = acceptances.iter().filter(|each| is_idle(&each.pattern)).map(
        |Acceptance { pattern, source }| {
            Caveat::new(
                CaveatKind::IdleAcceptance,
                format!("`{pattern}` was accepted {source}, but no benchmark has that name"),
            )
        },
    );
    let globs = inputs.rules.configs.head.overrides.iter().map(|each| &each.name.0);
    let overrides =
        globs.filter(|glob| inputs.options.filters.is_empty() && is_idle(glob)).map(|glob| {
            Caveat::new(
                CaveatKind::IdleOverride,
                format!("the override `{glob}` matches no benchmark"),
            )
            .remedy("`perfgate check --list` shows the names")
        });
    acceptances.chain(overrides).collect()
}

/// Points out edits to files that define the work, where each side runs its own version.
fn changed_sources(inputs: &Inputs<'_>, benchmarks: &[Planned]) -> Option<Caveat> {
    let from_root = |path: &PathBuf| {
        path.components().fold(inputs.project.folder.clone(), |mut whole, part| {
            if part == Component::ParentDir {
                whole.pop();
            } else {
                whole.push(part);
            }
            whole
        })
    };
    let given: BTreeSet<PathBuf> =
        benchmarks.iter().flat_map(|each| &each.benchmark.stdin).map(from_root).collect();
    let is_bench = |part: &std::ffi::OsStr| {
        let name = part.to_string_lossy().to_lowercase();
        name.split(['_', '-', '.'])
            .any(|word| ["bench", "benches", "benchmark", "benchmarks"].contains(&word))
    };
    let is_prose =
        |path: &Path| path.extension().is_some_and(|it| it == "md") || path.starts_with(".github");
    let changed = inputs.versions.changed.iter().filter(|(path, is_on)| {
        is_on.base && ((path.iter().any(is_bench) && !is_prose(path)) || given.contains(*path))
    });
    let changed: Vec<_> = changed.map(|(path, _)| path.display()).collect();
    let message = format!(
        "this change edits benchmark sources ({}), and each side ran its own version",
        some_of(&changed)
    );
    (!changed.is_empty()).then(|| {
        Caveat::new(CaveatKind::BenchmarkChanged, message)
            .about(changed)
            .remedy("list them in `bench_files`, so that both sides run head's")
    })
}
