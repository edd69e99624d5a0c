//! The total since the anchor, from comparisons that are scripted too.

use super::script::{Outcome, Script, bench};
use crate::judge::allowance::{Accepted, Span};
use crate::judge::drift::{DriftEvidence, DriftPlan, DriftRequest, ungated};
use crate::model::*;
use crate::plan::{Commands, Project};

/// A comparison of two commits with these costs, gated at `limit`.
fn comparison(costs: [f64; 2], limit: f64) -> Script {
    let mut script = Script::new(&bench("a", "thresholds = { cycles = 'off', time = 'off' }"));
    script.options.limits.0.insert(Metric::INSTRUCTIONS, Some(limit));
    Side::BOTH.into_iter().zip(costs).fold(script, |script, (side, cost)| {
        script.with("a", &[side], |it| it.instructions *= cost)
    })
}

/// The anchor costs 1. `accepted` has the costs before and after each accepted regression.
fn judged(
    base: f64,
    head: f64,
    accepted: &[[f64; 2]],
    spoil: fn(Script, &DriftRequest) -> Script,
) -> Outcome {
    let own = comparison([base, head], 0.02).run();
    let limits = Limits([(Metric::INSTRUCTIONS, Some(0.05))].into());
    let commands = Commands::new(&Project::default(), &Default::default());
    let drift = DriftPlan { plan: &own.plan, anchor: Ok(Revision::default()), limits, commands };
    let mut evidence = DriftEvidence::default();
    while let Some(request) = drift.next_request(&own.report, &evidence) {
        let unfinished = drift.judge(own.report.clone(), &evidence);
        assert_eq!(unfinished.verdict, Verdict::Error, "what is still asked for is unmet");
        let compare = |costs, limit| spoil(comparison(costs, limit), &request).run().report;
        match &request {
            DriftRequest::Total(_) => evidence.total = Some(compare([1.0, head], 0.05)),
            DriftRequest::Accepted(names) => {
                let span = |&costs: &[f64; 2]| Span {
                    since: "1".into(),
                    commit: "2".into(),
                    names: names.clone(),
                    report: compare(costs, 0.05),
                };
                evidence.accepted = Some(Ok(Accepted {
                    spans: accepted.iter().map(span).collect(),
                    unreached: None,
                }));
            }
            DriftRequest::Confirmation(_, limits) => {
                evidence.confirmation =
                    Some(compare([base, head], limits.get(Metric::INSTRUCTIONS).unwrap()))
            }
        }
    }
    Outcome { report: drift.judge(own.report.clone(), &evidence), ..own }
}

fn status(outcome: &Outcome) -> DriftStatus {
    outcome.report.benchmarks[0].drift.as_ref().unwrap().status
}

#[test]
fn a_change_answers_for_an_excess_only_if_it_adds_to_it() {
    let of = |base, head, accepted| judged(base, head, accepted, |script, _| script);
    assert_eq!(status(of(1.03, 1.04, &[]).is(Verdict::Pass)), DriftStatus::Within);
    assert_eq!(
        status(of(1.05, 1.06, &[]).is(Verdict::Fail).opens("than at the anchor")),
        DriftStatus::Regressed
    );
    assert_eq!(status(of(1.1, 1.1, &[]).is(Verdict::Pass)), DriftStatus::Inherited);
    assert_eq!(status(of(1.14, 1.15, &[[1.0, 1.1]]).is(Verdict::Pass)), DriftStatus::Within);
    assert_eq!(status(of(1.15, 1.16, &[[1.0, 1.1]]).is(Verdict::Fail)), DriftStatus::Regressed);
}

#[test]
fn only_the_anchors_own_failure_is_excused() {
    fn failing(script: Script, side: Side, is_meant: bool) -> Script {
        if is_meant { script.with("a", &[side], |it| it.fails = |_| true) } else { script }
    }
    let of = |spoil| judged(1.05, 1.06, &[], spoil);
    of(|it, request| failing(it, Side::Base, matches!(request, DriftRequest::Total(_))))
        .is(Verdict::Pass)
        .opens("1 with no anchor to compare");
    of(|it, request| failing(it, Side::Head, matches!(request, DriftRequest::Total(_))))
        .is(Verdict::Error);
    of(|it, request| failing(it, Side::Base, matches!(request, DriftRequest::Confirmation(..))))
        .is(Verdict::Error);
}

#[test]
fn a_missing_anchor_is_counted_in_the_opening() {
    let own = comparison([1.0, 1.0], 0.02).run();
    let (limits, commands) = (
        Limits([(Metric::INSTRUCTIONS, Some(0.05))].into()),
        Commands::new(&Project::default(), &Default::default()),
    );
    let drift =
        DriftPlan { plan: &own.plan, anchor: Err(ungated("there is no tag")), limits, commands };
    let report = drift.judge(own.report.clone(), &DriftEvidence::default());
    Outcome { report, ..own }.is(Verdict::Pass).opens("1 of 2 checks not judged");
}
