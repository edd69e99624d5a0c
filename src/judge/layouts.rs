//! Where the code only moved, a rise in time or estimated cycles must survive other layouts of it.
//!
//! Whatever goes wrong with another layout, the regression stands.

use std::collections::BTreeMap;

use super::conclude;
use crate::model::units::{change, counted};
use crate::model::{
    BenchmarkResult, Caveat, CaveatKind, ExecutedCode, Metric, MetricResult, Report, Sides, Status,
};

/// Layouts are tried until this many agree.
const AGREEING: usize = 2;
const MOVED_BY_LAYOUT: [Metric; 2] = [Metric::CYCLES, Metric::TIME];

/// By benchmark.
pub type Executed = BTreeMap<String, Sides<ExecutedCode>>;

/// One comparison, with the code that its benchmarks ran.
pub struct Layout {
    pub report: Report,
    pub executed: Executed,
}

fn regressed(result: &BenchmarkResult) -> impl Iterator<Item = (Metric, &MetricResult)> {
    result.gated().filter(|(_, it)| it.status == Some(Status::Regressed))
}

/// It failed on nothing but what a layout can move, and the extra time is spent in the program.
pub fn may_be_to_blame(result: &BenchmarkResult) -> bool {
    let delta = |metric| result.metric(metric).map(MetricResult::delta);
    let is_inside = |metric| match delta(Metric::TIME).zip(delta(Metric::USER_TIME)) {
        Some((elapsed, inside)) if metric == Metric::TIME => inside > elapsed / 2.0,
        _ => true,
    };
    result.status == Status::Regressed
        && result.error.is_none()
        && result.budgets.iter().all(|budget| budget.status != Status::Regressed)
        && regressed(result)
            .all(|(metric, _)| MOVED_BY_LAYOUT.contains(&metric) && is_inside(metric))
}

fn has_only_moved(Sides { base, head }: &Sides<ExecutedCode>) -> bool {
    // The loader's work and the C library's depend a little on addresses.
    let is_level = (head.elsewhere - base.elsewhere).abs() <= 0.001 * (base.own + base.elsewhere);
    base.content == head.content && is_level && base.places != head.places
}

enum Finding<'a> {
    Undecided,
    NotRelinked,
    Survived,
    /// The graver of the results that cleared it.
    Gone(&'a BenchmarkResult),
}

fn weigh<'a>(
    result: &BenchmarkResult,
    code: &Sides<ExecutedCode>,
    others: &'a [Layout],
) -> Finding<'a> {
    let (mut survived, mut gone) = (0, Vec::new());
    for Layout { report, executed } in others {
        let is_relinked = executed.get(&result.name).is_some_and(|own| {
            own.base.places != code.base.places && own.head.places != code.head.places
        });
        let is_whole = |own: &&BenchmarkResult| {
            own.error.is_none()
                && regressed(result)
                    .all(|(metric, _)| own.metric(metric).is_some_and(|it| it.status.is_some()))
        };
        match report.benchmark(&result.name).filter(is_whole).filter(|_| is_relinked) {
            None if survived == 0 => return Finding::NotRelinked,
            Some(own) if own.status != Status::Regressed => gone.push(own),
            _ => survived += 1,
        }
        if survived == AGREEING {
            return Finding::Survived;
        } else if let Some(own) =
            gone.iter().min_by_key(|it| it.status).filter(|_| gone.len() == AGREEING)
        {
            return Finding::Gone(own);
        }
    }
    Finding::Undecided
}

fn findings<'a>(built: &Layout, others: &'a [Layout]) -> Vec<(usize, Finding<'a>)> {
    let find = |(index, result): (usize, &BenchmarkResult)| {
        let code = built.executed.get(&result.name)?;
        (may_be_to_blame(result) && has_only_moved(code))
            .then(|| (index, weigh(result, code, others)))
    };
    built.report.benchmarks.iter().enumerate().filter_map(find).collect()
}

/// The benchmarks that need one more layout.
pub fn next_request(built: &Layout, others: &[Layout]) -> Vec<String> {
    let open =
        findings(built, others).into_iter().filter(|(_, it)| matches!(it, Finding::Undecided));
    open.map(|(index, _)| built.report.benchmarks[index].name.clone()).collect()
}

pub fn judge(built: &Layout, others: &[Layout]) -> Report {
    let mut report = built.report.clone();
    for (index, finding) in findings(built, others) {
        let (before, result) = (&built.report.benchmarks[index], &mut report.benchmarks[index]);
        let layouts = counted(AGREEING, "other layout");
        let caveat = |ending: String| {
            Caveat::new(
                CaveatKind::MovedCode,
                format!("the code that it runs has only moved{ending}"),
            )
        };
        match finding {
            Finding::Survived => result.caveats.push(caveat(format!(
                ", but the rise survives {layouts} of it, so look for a change in its data"
            ))),
            Finding::Undecided | Finding::NotRelinked => result.caveats.push(
                caveat(", which can change its speed by chance; it could not be linked in another layout to find out".into())
                    .remedy("have the build find its compiler on `PATH`, and link Rust with lld"),
            ),
            Finding::Gone(other) => {
                let rise = |(metric, it): (Metric, &MetricResult)| {
                    format!("{} in {}", change(it.change.unwrap_or(0.0)), metric.label)
                };
                let rises = regressed(before).map(rise).collect::<Vec<_>>().join(" and ");
                result.caveats.push(caveat(format!(
                    "; the {rises} as built is gone in {layouts}, and the figures are from one of those"
                )));
                other.metrics.iter().for_each(|(key, it)| result.metrics.insert(key.clone(), it.clone()));
                (result.diagnosis, result.explanation) = (None, None);
                result.status = result.worst_gated().unwrap_or(Status::Regressed);
                for obligation in report.obligations.iter_mut().filter(|it| it.benchmark == before.name) {
                    let status = obligation.metric.as_ref().and_then(|key| other.metrics.get(key)?.status);
                    obligation.end = status.map_or(obligation.end.clone(), Into::into);
                }
            }
        }
    }
    conclude(report)
}
