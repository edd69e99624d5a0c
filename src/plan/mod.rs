//! From both configs, the arguments and the listings to claims.
//!
//! Which config governs, renames, filters, shards and acceptances are settled here and nowhere else.
//! Nothing here touches a process, a file or a clock.

mod acceptance;
mod anchor;
mod base_folder;
mod commands;
mod idle;
mod listing;
mod options;
mod pairing;
mod project;
mod rules;
mod selection;
mod versions;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::json;
use sha2::{Digest, Sha256};

pub use acceptance::{Acceptance, LABEL, TRAILER, pattern_covers};
pub use anchor::{Anchor, Landings, counterparts};
pub use base_folder::folder_on_base;
pub use commands::Commands;
pub use listing::{Listed, Listing};
pub use options::{Definitions, Options, Target};
pub use pairing::falling_back;
pub use project::Project;
pub use rules::Rules;
pub use selection::{Narrowing, Selection};
pub use versions::Versions;

use crate::diagnostic::Result;
use crate::model::{
    CHANGE, Caveat, Claim, InstrumentFacts, Loan, Metric, OTHER_LAYOUTS, Pair, Part, Plan,
    PlanStamp, Planned, Role, Shard, Side, Sides, Variant,
};

/// The chance that a whole run fails although nothing is over its limit.
const FALSE_ALARM_RATE: f64 = 0.01;

pub struct Inputs<'a> {
    pub options: &'a Options,
    pub project: &'a Project,
    pub rules: &'a Rules,
    pub versions: &'a Versions,
    pub listing: &'a Listing,
    pub instruments: Vec<InstrumentFacts>,
    /// Or why there is none, if the rules have one.
    pub anchor: Option<&'a std::result::Result<Anchor, Caveat>>,
    /// The changed files that `must_cover` holds.
    pub must_cover: &'a [PathBuf],
}

pub fn make(inputs: Inputs<'_>) -> Result<Plan> {
    let Inputs { options, rules, listing, .. } = inputs;
    let (mut benchmarks, change) = (of_both_sides(&inputs), &inputs.versions.pair);
    let names: Vec<String> = benchmarks.iter().flat_map(names_of).cloned().collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let undriven = listing.undriven();
    let errors: Vec<_> = undriven.iter().filter_map(|each| each.told.clone().err()).collect();
    if errors.is_empty() {
        listing.ensure_head_runs(options, inputs.versions)?;
    }
    // A filter may be for a target whose failure is being reported.
    let selection = if errors.is_empty() {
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
    let base = inputs.versions.commits().base;
    for planned in &mut benchmarks {
        let covers = |it: &&Acceptance| {
            names_of(planned).any(|name| pattern_covers(&it.pattern, name, &names))
        };
        planned.accepted = acceptances.iter().find(covers).map(|it| it.source.clone());
        planned.benchmark.report_only &= change.head.is_working_tree;
        planned.is_ambiguous = listing.repeated.contains(&planned.benchmark.name);
        let name = &planned.benchmark.name;
        planned.reproduce = planned.role.is_run().then(|| match change.head.is_working_tree {
            true => commands.check(name, base, &options.limits),
            false => {
                commands.bisect(name, base, Some(&change.head.revision.commit), &options.limits)
            }
        });
        add_claims(planned);
        if let Some((found, config)) = inputs.anchor.zip(rules.governing.anchor.as_ref()) {
            anchor::add_claims(planned, config, found.as_ref().ok(), &commands);
        }
    }

    let mut caveats: Vec<Caveat> =
        undriven.iter().filter_map(|each| each.told.clone().ok()).collect();
    caveats.extend(idle::patterns(&rules.configs.head, options, &acceptances, &names));
    caveats.extend(idle::units(&rules.configs.head, options, &listing.benchmarks.head));
    caveats.extend(inputs.anchor.and_then(|found| found.as_ref().err()).cloned());
    let mut pairs = vec![change.clone()];
    let anchor = inputs.anchor.map(|found| match found {
        Ok(found) => Ok(found.plan(&benchmarks, rules, &mut pairs)),
        Err(caveat) => Err(caveat.clone()),
    });
    // Every claim of every shard gets an equal part of the false-alarm rate.
    let run = benchmarks.iter().filter(|each| each.role.is_run());
    let tests = run.flat_map(|each| &each.claims).filter_map(Claim::limit).count();
    let plan = Plan {
        stamp: stamp(&inputs, &benchmarks),
        untracked: inputs.versions.untracked.keys().map(PathBuf::from).collect(),
        pairs: with_rebuilds(pairs),
        anchor,
        tells_edits: change.is_a_change(),
        accepts_all: options.acceptances.iter().any(|it| it.pattern == "*"),
        must_cover: inputs.must_cover.iter().map(|path| path.display().to_string()).collect(),
        targets: undriven.into_iter().map(|each| each.target).collect(),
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

/// Adds each pair on one workload, and the change's pair in other layouts too.
fn with_rebuilds(mut pairs: Vec<Pair>) -> Vec<Pair> {
    let loans = [Part::HarnessSources, Part::Inputs]
        .into_iter()
        .flat_map(|part| [Side::Head, Side::Base].map(|to| Some(Loan { to, part })));
    for (origin, pair) in pairs.clone().into_iter().enumerate() {
        let layouts = OTHER_LAYOUTS.map(Some).into_iter().filter(|_| origin == CHANGE);
        for layout in [None].into_iter().chain(layouts) {
            let relink = |variant: &Variant| Variant { layout, ..variant.clone() };
            let (base, head) = (pair.base.as_ref().map(relink), relink(&pair.head));
            let relinked = Pair { base, head, origin: Some(origin), loan: None };
            let loans = layout.map(|_| None).into_iter().chain(loans.clone());
            pairs.extend(loans.map(|loan| Pair { loan, ..relinked.clone() }));
        }
    }
    pairs
}

fn of_both_sides(&Inputs { options, rules, listing, versions, .. }: &Inputs<'_>) -> Vec<Planned> {
    let listed = &listing.benchmarks;
    let mut benchmarks = if versions.pair.base.is_none() {
        listed.head.iter().map(|each| pairing::unpaired(each, Role::Alone)).collect()
    } else {
        pairing::pair(
            Sides { base: &listing.of_base(&rules.configs.base), head: &listed.head },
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

/// Also takes the limits that cannot be had out of its definition.
fn add_claims(planned: &mut Planned) {
    let benchmark = &mut planned.benchmark;
    let of_metric = |metric: Metric| {
        let is_own = benchmark.own_limits.contains(&metric);
        let is_asked = is_own || !benchmark.limits.is_default(metric);
        (is_asked || benchmark.region.can_have(metric)).then_some(())?;
        Some(Claim::Limit { metric, limit: benchmark.limits.get(metric)?, is_own })
    };
    let budgets = benchmark.budgets.iter();
    let budgets =
        budgets.map(|(pattern, &share)| Claim::Budget { pattern: pattern.clone(), share });
    let metrics = Metric::gated().chain(benchmark.limits.figures());
    planned.claims = metrics.filter_map(of_metric).chain(budgets).collect();
    if planned.claims.is_empty() || planned.is_ambiguous {
        planned.claims.push(Claim::Runs);
    }
    benchmark.limits.0.retain(|&metric, _| benchmark.region.can_have(metric));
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
    Plan { shard: Some(Shard { benchmarks: Some(reported), ..shard }), ..plan }
}

/// Acceptances are no part of it, so that one shard can be run again once a label is added.
fn stamp(inputs: &Inputs<'_>, benchmarks: &[Planned]) -> PlanStamp {
    let Inputs { options, project, rules, versions, .. } = inputs;
    let mut id = Sha256::new();
    let anchor = rules.governing.anchor.as_ref().map(|it| (it.reference(), it.limits()));
    id.update(json!([project.folder.to_string_lossy(), rules.recipe, anchor]).to_string());
    for Planned { benchmark, on_base, role, .. } in benchmarks {
        id.update(json!([benchmark, on_base, role]).to_string());
    }
    let Sides { base, head } = versions.commits();
    let seed = Sha256::digest([base, head, &versions.trees.base, &versions.trees.head].join(" "));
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
