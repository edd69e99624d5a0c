//! From a plan and its evidence to a verdict, and to what is still needed for one.
//!
//! Losing or failing a piece of evidence never turns a fail or an error into a pass. Nothing here
//! touches a process, a file or a clock.

mod arithmetic;
pub mod bisection;
mod budgets;
mod case;
mod conclusions;
mod count_intervals;
mod counts;
mod coverage;
mod deadline;
mod draws;
mod drift;
mod endings;
mod ends;
mod failures;
mod figures;
mod gaps;
mod layouts;
mod lengths;
mod mean_time;
mod merge;
mod moved_work;
mod notes;
mod paired_runs;
mod provenance;
mod rare_paths;
mod region_time;
mod rounds;
mod rule;
pub mod saved;
mod shares;
mod subject;
mod timing;
mod verdict;
mod weighing;
mod workload;

pub use budgets::{RECORDINGS, no_sampling};
pub use conclusions::Figure;
pub use count_intervals::is_steady;
pub use counts::telling_draw;
pub use merge::merge;
pub use notes::{mark_used, read_on_head};
pub use subject::{Need, Work};
pub use verdict::conclude;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::diagnostic::{Diagnostic, ErrorKind};
use crate::model::units::counted;
use crate::model::{
    Builds, CHANGE, Caveat, CaveatKind, DriftStatus, Evidence, Lack, PairEvidence, PairId, Plan,
    Planned, Report, Status,
};
use crate::plan::LABEL;
use case::Case;
use subject::Subject;

/// What the plan's benchmark at `index` needs next, until its claims have their ends.
pub fn next_need(plan: &Plan, evidence: &Evidence, index: usize) -> Option<Need> {
    let need = Case::of(plan, evidence, index).need().cloned()?;
    // Building again discards all of the pair's evidence.
    let mut all = (0..plan.benchmarks.len())
        .filter_map(|other| Subject::of(plan, evidence, need.pair, other));
    (need.work != Work::BuildAfresh || !all.any(weighing::has_failed)).then_some(need)
}

/// What a pair takes over from the one that it builds again.
#[derive(Default)]
pub struct Inheritance {
    pub counterparts: BTreeMap<usize, Planned>,
    /// The files that its loan is about.
    pub lent: BTreeSet<PathBuf>,
}

/// For the `wanted` of the plan's benchmarks. `None` for a pair that lists its own.
pub fn inheritance(
    plan: &Plan,
    evidence: &Evidence,
    pair: PairId,
    wanted: &[usize],
) -> Option<Inheritance> {
    let (pair, mut inheritance) = (&plan.pairs[pair], Inheritance::default());
    for &index in wanted {
        let subject = Subject::of(plan, evidence, pair.origin?, index)?;
        let mut planned = subject.planned.clone();
        // Only Callgrind's own draws show that code did move.
        planned.benchmark.simulation.screen &= pair.head.layout.is_none();
        if let Some(loan) = pair.loan {
            planned.benchmark.budgets.clear();
            let lent = workload::files_of(subject).into_iter().filter(|it| it.1 <= loan.part);
            inheritance.lent.extend(lent.map(|(path, _)| path.clone()));
        }
        inheritance.counterparts.insert(index, planned);
    }
    Some(inheritance)
}

/// Whether a rise would fail the change although none of the edited code was seen to run, and base
/// came from the cache. Whatever that cache failed to keep would look just so.
pub fn doubts_cached_base(plan: &Plan, evidence: &Evidence) -> bool {
    let is_doubtful = |(index, planned): (usize, &Planned)| {
        let case = Case::of(plan, evidence, index);
        let base = evidence.pairs.get(&case.pair).and_then(|it| it.builds.sides.base.as_ref());
        base.is_some_and(|it| it.is_cached)
            && case.change.conclusions.has(Status::Regressed)
            && planned.accepted.is_none()
    };
    evidence.edits.as_ref().is_some_and(|edits| edits.iter().all(|it| it.ran != Some(true)))
        && plan.benchmarks.iter().enumerate().any(is_doubtful)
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
    [&builds.sides.base, &builds.sides.head].into_iter().flatten().any(|it| it.is_cached)
        && (provenance::compilers(builds).is_some() || provenance::of_builds(builds).is_some())
}

/// What becomes of an anchor that git cannot find: an excuse, or else an error. Without a `problem`,
/// no tag fits its pattern yet.
pub fn without_anchor(
    reference: &str,
    problem: Option<Diagnostic>,
    forgives_base: bool,
    holds_to_base: bool,
) -> Result<Caveat, Diagnostic> {
    match problem {
        None => Ok(drift::ungated(&format!("no tag in base's history fits `{reference}`"))
            .remedy("tag a release, or correct `anchor.ref`")),
        Some(problem) if forgives_base => Ok(drift::ungated(&problem.message)),
        Some(problem) => {
            Err(drift::broken_anchor(problem.during("the anchor cannot be found"), holds_to_base))
        }
    }
}

/// What a benchmark's result rests on, for an explanation.
pub struct Grounds<'a> {
    /// Where its figures were taken.
    pub pair: PairId,
    /// From base to head. Where only drift fails, they are judged by what the change may add to that.
    pub figures: Vec<Figure<'a>>,
    pub since_anchor: Option<Figure<'a>>,
}

pub fn grounds<'a>(plan: &'a Plan, evidence: &'a Evidence, index: usize) -> Grounds<'a> {
    let case = Case::of(plan, evidence, index);
    let mut figures = case.change.conclusions.figures.clone();
    let drift = case.worst_drift();
    for own in drift.iter().flat_map(|it| &it.own).filter(|it| it.result.status.is_some()) {
        figures.retain(|figure| figure.metric != own.metric);
        figures.push(own.clone());
    }
    Grounds { pair: case.pair, figures, since_anchor: drift.and_then(|drift| drift.total.clone()) }
}

/// The report of a run that ended before it had a plan.
pub fn unplanned(header: Report, problem: Diagnostic) -> Report {
    conclude(Report { errors: vec![problem], ..header })
}

/// Ends every claim. `header` tells of the host and the commits. The report explains nothing yet.
pub fn judge(plan: &Plan, evidence: &Evidence, header: Report) -> Report {
    let unbuilt = PairEvidence::default();
    let built = evidence.pairs.get(&CHANGE).unwrap_or(&unbuilt);
    let objection = objection_to(&built.builds, plan.forgives_base, plan.holds_to_base);
    let is_late =
        evidence.stopped.as_ref().is_some_and(|problem| problem.kind == ErrorKind::Deadline);
    let if_unfinished =
        if is_late { "the deadline came first" } else { "the run ended before it was judged" };
    let (mut benchmarks, mut obligations, mut left) = (Vec::new(), Vec::new(), 0);
    for (index, planned) in plan.benchmarks.iter().enumerate() {
        let case =
            if objection.is_some() { Case::default() } else { Case::of(plan, evidence, index) };
        let (result, ends) = ends::conclude(plan, planned, &case, if_unfinished);
        left += usize::from(ends.iter().any(|each| each.end.lack() == Some(Lack::NotMeasured)));
        benchmarks.extend(planned.role.is_reported().then_some(result));
        obligations.extend(ends);
    }
    obligations.extend(plan.targets.iter().map(|target| ends::of_target(plan, target)));

    let anchor = drift::obstacle(plan, evidence);
    let stop = objection.or(evidence.stopped.clone()).or(anchor.clone().and_then(Result::err));
    let unexplained =
        (left > 0).then(|| Diagnostic::new("the run ended early").help("run it again"));
    let stop = stop.or(unexplained).map(|problem| match left {
        1.. if is_late => Diagnostic {
            message: format!("{problem}, with {} left unmeasured", counted(left, "benchmark")),
            ..problem
        },
        _ => problem,
    });
    let mut errors: Vec<Diagnostic> = plan.errors.iter().cloned().chain(stop).collect();
    for file in &plan.must_cover {
        let (end, problem) = coverage::claim(plan, file, evidence.edits.as_deref());
        obligations.push(end);
        errors.extend(problem);
    }

    let mut caveats = Vec::from_iter(provenance::compilers(&built.builds));
    caveats.extend(notes::of_change(built));
    if plan.forgives_base {
        caveats.extend(built.builds.base_failure.iter().map(failures::broken_base));
    }
    // One commit is two sides if head read an untracked file.
    let reads_untracked = || notes::opened_on_head(built).any(|it| plan.untracked.contains(it));
    let holds = |caveat: &&Caveat| caveat.kind != CaveatKind::SameCommit || !reads_untracked();
    caveats.extend(plan.caveats.iter().chain(header.caveats.iter().filter(holds)).cloned());
    caveats.extend(anchor.and_then(Result::ok));
    let has_drifted =
        benchmarks.iter().flat_map(|it| &it.drift).any(|it| it.status == DriftStatus::Regressed);
    caveats.extend(if has_drifted { drift::unreached_acceptances(plan) } else { None });
    let mut stamp = plan.stamp.clone();
    mark_used(&mut stamp.untracked, built);
    conclude(Report {
        anchor: plan.anchor_revision().cloned(),
        compilers: built
            .builds
            .sides
            .map(|built| built.iter().flat_map(|it| it.compilers.clone()).collect()),
        shard: plan.shard,
        policy: plan.policy,
        errors,
        caveats,
        benchmarks,
        plan: Some(stamp),
        obligations,
        edits: evidence.edits.clone().unwrap_or_default(),
        ..header
    })
}
