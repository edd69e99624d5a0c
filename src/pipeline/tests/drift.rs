//! The total since the anchor.

use super::outcome::Outcome;
use super::script::{Script, bench};
use crate::diagnostic::Diagnostic;
use crate::model::*;

/// The anchor costs 1, and so does the commit before the one that was `accepted`, if there is one.
fn costing(base: f64, head: f64, accepted: Option<f64>) -> Script {
    let landed: &[&str] = if accepted.is_some() { &["accepted", "base"] } else { &["base"] };
    let costs =
        [("anchor", 1.0), ("accepted", accepted.unwrap_or(1.0)), ("base", base), ("head", head)];
    let script =
        Script::new(&bench("a", "thresholds = { cycles = 'off', time = 'off' }")).anchored(landed);
    costs.into_iter().fold(script, |script, (commit, cost)| {
        script.at_commit(commit, move |it| it.instructions = 1e7 * cost)
    })
}

fn drifted() -> Script {
    costing(1.05, 1.06, None)
}

fn status(outcome: &Outcome) -> DriftStatus {
    outcome.report.benchmarks[0].drift.as_ref().unwrap().status
}

#[test]
fn a_change_answers_for_an_excess_only_if_it_adds_to_it() {
    let of = |base, head, accepted| costing(base, head, accepted).run();
    assert_eq!(status(of(1.03, 1.04, None).is(Verdict::Pass)), DriftStatus::Within);
    assert_eq!(
        status(drifted().run().is(Verdict::Fail).opens("than at the anchor")),
        DriftStatus::Regressed
    );
    assert_eq!(status(of(1.1, 1.1, None).is(Verdict::Pass)), DriftStatus::Inherited);
    assert_eq!(status(of(1.14, 1.15, Some(1.1)).is(Verdict::Pass)), DriftStatus::Within);
    assert_eq!(status(of(1.15, 1.16, Some(1.1)).is(Verdict::Fail)), DriftStatus::Regressed);
}

#[test]
fn only_an_anchor_that_never_works_is_excused() {
    let failing = |fails| drifted().at_commit("anchor", move |it| it.fails = fails).run();
    failing(|_| true).is(Verdict::Pass).opens("1 with no anchor to compare");
    let once: [fn(Request) -> bool; 3] = [
        |it| it.task == Task::WarmUp && it.number == 0,
        |it| it.task.phase() == Phase::Count && it.number == 0,
        |it| it.task.phase() == Phase::Count && it.number == 3,
    ];
    for fails in once {
        failing(fails).is(Verdict::Error).says("with the anchor as base");
    }
    let beside_anchor = drifted().varying(|pair, side, it| {
        if side == Side::Head && pair.base_revision().unwrap().commit == "anchor" {
            it.fails = |_| true;
        }
    });
    beside_anchor.run().is(Verdict::Error);
    Script { unbuildable: Some(|_| true), ..drifted() }.run().is(Verdict::Error);
}

#[test]
fn an_acceptance_that_cannot_be_measured_lets_no_further_rise_pass() {
    let fails_once =
        |script: Script| script.at_commit("accepted", |it| it.fails = |it| it.number == 1).run();
    fails_once(costing(1.15, 1.16, Some(1.1))).is(Verdict::Error).says("cannot be measured");
    fails_once(costing(1.15, 1.15, Some(1.1))).is(Verdict::Pass);
    let mut unknown = drifted();
    unknown.anchor.as_mut().unwrap().as_mut().unwrap().since =
        Err(Diagnostic::new("it is shallow"));
    unknown.run().is(Verdict::Error).says("it is shallow");
}

#[test]
fn a_missing_anchor_is_counted_in_the_opening() {
    let anchor = Some(Err(Caveat::new(CaveatKind::NoAnchor, "there is no tag")));
    Script { anchor, ..drifted() }.run().is(Verdict::Pass).opens("1 of 3 checks not judged");
}

#[test]
fn every_shard_takes_the_same_part_of_the_risk_with_drift_counted() {
    let risk = |shard| {
        let mut script = Script::new(&(bench("a", "") + &bench("b", ""))).anchored(&["base"]);
        script.options.shard = shard;
        script.plan().unwrap().risk
    };
    assert_eq!(
        [None, Some(Shard { index: 2, count: 2, benchmarks: None })].map(risk),
        [0.01 / 10.0; 2]
    );
}
