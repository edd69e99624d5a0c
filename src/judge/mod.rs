//! From a plan and its evidence to a verdict, and to what is still needed for one.
//!
//! Losing or failing a piece of evidence never turns a fail or an error into a pass. Nothing here
//! touches a process, a file or a clock.

pub mod allowance;
mod budgets;
mod count_intervals;
mod counts;
mod deadline;
mod draws;
pub mod drift;
mod drift_finding;
mod edits;
mod ends;
mod footing;
mod intent;
pub mod layouts;
mod longer_batches;
mod merge;
mod pairs;
mod provenance;
mod rule;
mod shares;
mod short_batches;
mod sight;
mod subject;
mod time_intervals;
mod verdict;
mod weighing;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

pub use budgets::{RECORDINGS, no_sampling};
pub use count_intervals::{is_steady, summarise};
pub use counts::telling_draw;
pub use merge::merge;
pub use rule::judge as by_the_rule;
pub use short_batches::Rounds;
pub use subject::Figure;
pub use verdict::conclude;

use crate::diagnostic::{Diagnostic, ErrorKind};
use crate::model::units::counted;
use crate::model::{
    Builds, Caveat, CaveatKind, Conduct, Evidence, Footprint, Lack, Log, Plan, Report, Request,
    Side, Sides, UntrackedFile, Use,
};
use crate::plan::LABEL;
use subject::Subject;
use weighing::Weighing;

pub enum Next {
    /// None once the benchmark has its ends.
    Requests(Vec<Request>),
    /// A side failed whose build came from the cache, and that build may lack what it once fetched.
    FreshBuilds,
}

fn weigh<'a>(plan: &'a Plan, evidence: &'a Evidence, index: usize) -> Weighing<'a> {
    static EMPTY: Log = Log::EMPTY;
    let log = evidence.logs.get(index).unwrap_or(&EMPTY);
    weighing::weigh(Subject {
        plan,
        planned: &plan.benchmarks[index],
        builds: &evidence.builds,
        log,
        is_paired: true,
    })
}

fn is_cached(builds: &Builds, side: Side) -> bool {
    builds.sides[side].as_ref().is_some_and(|built| built.is_cached)
}

/// What the plan's benchmark at `index` still needs.
pub fn next_requests(plan: &Plan, evidence: &Evidence, index: usize) -> Next {
    let Weighing { showing, fault, absence, .. } = weigh(plan, evidence, index);
    let is_broken = absence.is_some_and(|it| it.caveat.is_some());
    let doubted: &[Side] = match fault.map(|fault| fault.lack) {
        Some(Lack::HeadFailed) => &[Side::Head],
        Some(Lack::BaseFailed) => &[Side::Base],
        Some(Lack::SharedCode) => &Side::BOTH,
        _ if is_broken => &[Side::Base],
        _ => &[],
    };
    match doubted.iter().any(|&side| is_cached(&evidence.builds, side)) {
        true => Next::FreshBuilds,
        false => Next::Requests(showing.needs),
    }
}

/// Why nothing can be measured on these builds, if that is so.
pub fn objection_to(
    builds: &Builds,
    forgives_base: bool,
    holds_to_base: bool,
) -> Option<Diagnostic> {
    let Some(problem) = builds.base_failure.clone() else { return provenance::of_builds(builds) };
    let remedy = if holds_to_base {
        format!("add the label `{LABEL}`")
    } else {
        "set `broken_base = \"warn\"`".into()
    };
    let help = format!(
        "{}. To let this merge without a comparison, {remedy}",
        problem.help.as_deref().unwrap_or("mend base")
    );
    (!forgives_base).then(|| problem.help(help))
}

/// A cached build may have met another compiler, or another head, than its key shows.
pub fn needs_fresh_builds(builds: &Builds) -> bool {
    let Some(Sides { base, head }) = builds.sides.map(Option::as_ref).both() else { return false };
    (base.is_cached || head.is_cached)
        && (provenance::compilers(base, head).is_some() || provenance::of_builds(builds).is_some())
}

/// The figures in the result of the benchmark at `index`, each with its draws.
pub fn figures<'a>(plan: &'a Plan, evidence: &'a Evidence, index: usize) -> Vec<Figure<'a>> {
    weigh(plan, evidence, index).showing.figures
}

/// Ends every obligation. The report explains nothing yet, and says nothing of the host or commits.
pub fn judge(plan: &Plan, evidence: &Evidence) -> Report {
    let builds = &evidence.builds;
    let objection = objection_to(builds, plan.forgives_base, plan.holds_to_base);
    let is_late =
        evidence.stopped.as_ref().is_some_and(|problem| problem.kind == ErrorKind::Deadline);
    let if_unfinished =
        if is_late { "the deadline came first" } else { "the run ended before it was judged" };
    let (mut benchmarks, mut obligations, mut left) = (Vec::new(), Vec::new(), 0);
    for (index, planned) in plan.benchmarks.iter().enumerate() {
        let weighing =
            if objection.is_some() { Weighing::default() } else { weigh(plan, evidence, index) };
        let (result, ends) = ends::conclude(plan, planned, &weighing, if_unfinished);
        left += usize::from(ends.iter().any(|each| each.end.lack() == Some(Lack::NotMeasured)));
        benchmarks.extend(planned.role.is_reported().then_some(result));
        obligations.extend(ends);
    }
    obligations.extend(plan.targets.iter().cloned());

    let unexplained =
        (left > 0).then(|| Diagnostic::new("the run ended early").help("run it again"));
    let stop = objection.or(evidence.stopped.clone()).or(unexplained).map(|problem| match left {
        1.. if is_late => Diagnostic {
            message: format!("{problem}, with {} left unmeasured", counted(left, "benchmark")),
            ..problem
        },
        _ => problem,
    });
    let broken =
        builds.base_failure.iter().filter(|_| plan.forgives_base).map(footing::broken_base);
    let caveats = provenance::build_caveats(evidence, &plan.caveats).into_iter().chain(broken);
    let mut stamp = plan.stamp.clone();
    mark_used(&mut stamp.untracked, evidence);
    conclude(Report {
        compilers: builds
            .sides
            .map(|built| built.iter().flat_map(|it| it.compilers.clone()).collect()),
        shard: plan.shard,
        policy: plan.policy,
        errors: plan.errors.iter().cloned().chain(stop).collect(),
        caveats: caveats.chain(builds.caveats.iter().chain(&plan.caveats).cloned()).collect(),
        benchmarks,
        plan: Some(stamp),
        obligations,
        ..Report::default()
    })
}

/// Marks those of head's untracked files that a build or a run may have read.
pub fn mark_used(files: &mut BTreeMap<String, UntrackedFile>, evidence: &Evidence) {
    if files.is_empty() {
        return;
    }
    let is_blind = footprints_on_head(evidence).any(|it| it.is_unwatched)
        || runs_on_head(evidence).any(|run| !run.is_traced);
    let read = read_on_head(evidence);
    for (path, file) in files {
        file.is_used = is_blind || read.contains(&PathBuf::from(path));
    }
}

/// For a caveat from before the runs. One commit is two sides if head read an untracked file.
pub fn still_holds(caveat: &Caveat, plan: &Plan, evidence: &Evidence) -> bool {
    caveat.kind != CaveatKind::SameCommit
        || !read_on_head(evidence).into_iter().any(|path| plan.untracked.contains(path))
}

/// Holds each changed or untracked file that a build or a run was seen to read.
fn read_on_head(evidence: &Evidence) -> BTreeSet<&PathBuf> {
    let own = footprints_on_head(evidence).flat_map(|it| &it.own);
    let built_from = own.filter(|(_, how)| **how > Use::LookedAt).map(|(path, _)| path);
    built_from.chain(runs_on_head(evidence).flat_map(|run| &run.read)).collect()
}

fn footprints_on_head(Evidence { builds, .. }: &Evidence) -> impl Iterator<Item = &Footprint> {
    builds.sides.head.iter().map(|it| &it.footprint).chain(&builds.prepared)
}

fn runs_on_head(evidence: &Evidence) -> impl Iterator<Item = &Conduct> {
    evidence.logs.iter().filter_map(|log| Some(&*log.warm_up(Side::Head)?.conduct))
}
