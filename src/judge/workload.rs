//! Where a change edits a benchmark's source or input, less work could hide slower code, and more work
//! could pass for it. So the two versions of the code are compared on one version of the workload.
//!
//! A harness's sources are no part of the product, so they are always held equal. Any other input may
//! be, so it is judged both ways: held equal, and as each side has it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::conclusions::{Conclusion, Gauge};
use super::subject::{Need, Subject, Work};
use super::weighing::{self, Weighing};
use super::{layouts, notes};
use crate::diagnostic::some_of;
use crate::model::units::change;
use crate::model::{
    Caveat, CaveatKind, Evidence, Lack, Language, Loan, Metric, Part, Phase, Proof, Side, Status,
    Use, WorkloadFile, is_source,
};

const SAME_CODE: Proof =
    Proof { rule: "same-code", reason: "the change edits nothing but benchmarks' own sources" };

/// A pair, with what it shows.
type Compared<'a> = (Subject<'a>, Weighing<'a>);

/// The files that say what work it does, and that differ between the sides.
pub fn files_of<'a>(subject: Subject<'a>) -> BTreeMap<&'a PathBuf, Part> {
    let is_harness = subject.benchmark().region.harness().is_some();
    let used = |(path, &kind): (&'a PathBuf, &WorkloadFile)| {
        let is_own_source = is_harness && kind == WorkloadFile::HarnessSource;
        let is_used_on = |side: Side| {
            let (run, built) = (
                &subject.log.warm_up(side)?.traced,
                &subject.builds.sides[side].as_ref()?.footprint,
            );
            let is_compiled = built.is_unwatched
                || built.own.get(path) > Some(&Use::LookedAt)
                || built.reused.contains(path);
            let is_opened = run.opened.contains(path);
            Some(match kind {
                WorkloadFile::Data => {
                    is_opened
                        && Language::of_source(path).is_none_or(|it| !run.languages.contains(&it))
                }
                WorkloadFile::HarnessSource | WorkloadFile::Driver => {
                    is_opened
                        || (is_source(path) && run.read.contains(path))
                        || (run.may_use_products && (is_compiled || !run.is_watched()))
                }
            })
        };
        let part = if is_own_source { Part::HarnessSources } else { Part::Inputs };
        Side::BOTH.into_iter().any(|side| is_used_on(side) == Some(true)).then_some((path, part))
    };
    subject.builds.workload.iter().filter_map(used).collect()
}

/// What counts of the plan's benchmark at `index`, from the base to the head of `own`.
pub fn weigh<'a>(own: Subject<'a>, evidence: &'a Evidence, index: usize) -> Compared<'a> {
    let is_first_build = own.plan.pairs[own.pair].origin.is_none();
    let files = if is_first_build { files_of(own) } else { BTreeMap::new() };
    let mut question = Question { own, evidence, index, files };
    if question.edited(Part::Inputs).is_some() {
        question.own.risk /= 2.0;
    }
    let weighing = weighing::weigh(question.own);
    let is_compared = weighing.is_finished
        && weighing.fault.is_none()
        && weighing.absence.is_none()
        && weighing.proof.is_none()
        && weighing.conclusions.for_all.is_none();
    if is_compared {
        return question.answer(weighing);
    }
    (question.own, question.unanswered(weighing))
}

struct Question<'a> {
    own: Subject<'a>,
    evidence: &'a Evidence,
    index: usize,
    files: BTreeMap<&'a PathBuf, Part>,
}

impl<'a> Question<'a> {
    /// The edited files of this part, if it has any. One that head adds takes no work away.
    fn edited(&self, part: Part) -> Option<Vec<String>> {
        let is_on_base = |path: &Path| self.own.builds.changed.get(path).is_none_or(|on| on.base);
        let files = self.files.iter().filter(|(path, own)| **own == part && is_on_base(path));
        Some(Vec::from_iter(files.map(|(path, _)| path.display().to_string())))
            .filter(|names| !names.is_empty())
    }

    /// Where its own source is edited, what each side did with its own version shows nothing yet.
    fn unanswered(&self, mut own: Weighing<'a>) -> Weighing<'a> {
        if own.absence.is_none() && self.edited(Part::HarnessSources).is_some() {
            let is_judged = |it: &_| matches!(it, (Gauge::Metric(_), Conclusion::Judged(_)));
            own.conclusions.by_gauge.retain(|it| !is_judged(it));
            own.conclusions.figures.clear();
        }
        own
    }

    fn answer(&self, own: Weighing<'a>) -> Compared<'a> {
        let as_it_is = rise_in(&own);
        let (sources, inputs) = (self.edited(Part::HarnessSources), self.edited(Part::Inputs));
        let held = match sources.as_ref().map(|_| self.held_equal(Part::HarnessSources)).transpose()
        {
            Ok(held) => held,
            Err(need) => return (self.own, needing(self.unanswered(own), need)),
        };
        let mut product = match (held, &sources) {
            (Some(Some(held)), Some(names)) => self.instead_of(own, held, names, &as_it_is),
            (_, names) => with_caveat(self.in_all_layouts((self.own, own)), names),
        };
        let (Some(names), true) = (&inputs, product.1.is_finished) else { return product };
        match self.held_equal(Part::Inputs) {
            Err(need) => (product.0, needing(product.1, need)),
            Ok(None) => with_caveat(product, &inputs),
            Ok(Some(code)) => match (worst(&product.1), worst(&code.1)) {
                (Status::Regressed, status) if status > Status::Inconclusive => {
                    product.1.remark = Some(format!(
                        "the rise comes from the change to {}: with one version of that on both sides, it is gone",
                        some_of(names)
                    ));
                    product
                }
                (Status::Regressed, _) => match code.1.need {
                    Some(need) => (product.0, needing(product.1, need)),
                    None => product,
                },
                (own, status) if own <= status && code.1.is_finished && code.1.fault.is_none() => {
                    product
                }
                _ => self.instead_of(product.1, code, names, &as_it_is),
            },
        }
    }

    /// `None` if neither side's version of this part runs on the other. Base's is tried first, since
    /// head's may leave out the very case that has become slower.
    fn held_equal(&self, part: Part) -> Result<Option<Compared<'a>>, Need> {
        let Self { own, evidence, index, .. } = *self;
        if self.is_all_that_changed(part) {
            let proved =
                Weighing { proof: Some(SAME_CODE), is_finished: true, ..Weighing::default() };
            return Ok(Some((own, proved)));
        }
        for to in [Side::Head, Side::Base] {
            let Some(pair) = own.plan.rebuilt(own.pair, Some(Loan { to, part }), None) else {
                continue;
            };
            let is_unbuilt = evidence.pairs.get(&pair).is_some_and(|it| {
                it.builds.base_failure.is_some()
                    || (it.failure.is_some()
                        && it.logs.get(index).is_none_or(|log| log.observations().is_empty()))
            });
            if is_unbuilt {
                continue;
            }
            let subject = Subject::of(own.plan, evidence, pair, index)
                .ok_or(Need { pair, work: Work::Build })?;
            let subject = Subject { only: own.only, risk: own.risk, ..subject };
            let weighing = weighing::weigh(subject);
            if !never_ran(subject, &weighing) {
                let mut held = self.in_all_layouts((subject, weighing));
                // A pair that broke down is not built for it again.
                if evidence.pairs[&pair].failure.is_some() {
                    held.1.need = None;
                }
                return Ok(Some(held));
            }
        }
        Ok(None)
    }

    fn is_all_that_changed(&self, part: Part) -> bool {
        let is_held = |path: &&PathBuf| self.files.get(path).is_some_and(|own| *own <= part);
        let mut others = self.own.builds.changed.keys().filter(|path| !is_held(path));
        let read = || notes::read_on_head(&self.evidence.pairs[&self.own.pair]);
        others.all(|path| path.extension().is_some_and(|it| it == "md") && !read().contains(path))
    }

    fn in_all_layouts(&self, (subject, mut weighing): Compared<'a>) -> Compared<'a> {
        if subject.only.is_none() {
            layouts::weigh(subject, self.evidence, self.index, &mut weighing);
        }
        (subject, weighing)
    }

    /// Budgets are about head as it is, so they come from the pair that is replaced.
    fn instead_of(
        &self,
        own: Weighing<'a>,
        (subject, mut held): Compared<'a>,
        names: &[String],
        as_it_is: &str,
    ) -> Compared<'a> {
        let budgets = own.conclusions.by_gauge.into_iter();
        held.conclusions.by_gauge.extend(budgets.filter(|it| matches!(it.0, Gauge::Budget(_))));
        held.conclusions.budgets = own.conclusions.budgets;
        held.remark = Some(match self.own.plan.pairs[subject.pair].loan {
            Some(loan) => format!(
                "the change also edits {}, so both sides ran {}'s version of that{as_it_is}",
                some_of(names),
                loan.to.other()
            ),
            None => format!(
                "the change edits only benchmarks' own sources ({}){as_it_is}",
                some_of(names)
            ),
        });
        (subject, held)
    }
}

/// One that has got as far as being measured does run, whatever fails later.
fn never_ran(subject: Subject<'_>, weighing: &Weighing<'_>) -> bool {
    let is_measured =
        subject.log.observations().iter().any(|it| it.request.task.phase() > Phase::Prove);
    let has_failed = weighing.fault.as_ref().is_some_and(|it| it.lack != Lack::SharedCode);
    weighing.is_finished && (weighing.absence.is_some() || (has_failed && !is_measured))
}

fn needing(weighing: Weighing<'_>, need: Need) -> Weighing<'_> {
    Weighing { need: Some(need), is_finished: false, ..weighing }
}

fn with_caveat<'a>(mut compared: Compared<'a>, names: &Option<Vec<String>>) -> Compared<'a> {
    compared.1.conclusions.caveats.extend(names.as_ref().map(|names| {
        let message = format!(
            "this change edits {}, and neither version of that runs on the other side's code, so each side ran its own",
            some_of(names)
        );
        Caveat::new(CaveatKind::BenchmarkChanged, message)
            .about(names)
            .remedy("check that the work is the same, or land the change of API by itself")
    }));
    compared
}

fn metrics(weighing: &Weighing<'_>) -> impl Iterator<Item = Metric> {
    let own = weighing.conclusions.figures.iter().map(|it| it.metric).filter(|it| it.is_figure());
    Metric::gated().chain(own)
}

/// Of its limits. One that is not judged to its end has none that is clear.
fn worst(weighing: &Weighing<'_>) -> Status {
    let statuses = metrics(weighing).filter_map(|metric| weighing.conclusions.status(metric));
    let is_open = !weighing.is_finished || weighing.fault.is_some();
    statuses.chain(is_open.then_some(Status::Inconclusive)).min().unwrap_or(Status::Unchanged)
}

/// What each side's own workload showed, to end a sentence with.
fn rise_in(own: &Weighing<'_>) -> String {
    let told = |metric: Metric| {
        let rise = change(own.conclusions.figure(metric)?.result.change?);
        Some(format!("; with each side's own, it is {rise} in {}", metric.label))
    };
    metrics(own).find_map(told).unwrap_or_default()
}
