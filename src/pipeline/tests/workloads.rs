//! A change to a benchmark's source or input, beside one to the code.

use super::script::{Script, bench};
use crate::model::*;

const NAME: &str = "suite/a";

fn with_source(work: f64) -> Script {
    let script = Script { found: Sides::from_fn(|_| vec![NAME]), ..Script::new("[[suite]]") };
    script.reading("bench.rs", WorkloadFile::HarnessSource).with_work(Part::HarnessSources, work)
}

fn with_input(work: f64) -> Script {
    Script::new(&bench("a", "")).reading("rows", WorkloadFile::Data).with_work(Part::Inputs, work)
}

fn lent_to(pair: &Pair, side: Side) -> bool {
    pair.loan.is_some_and(|loan| loan.to == side)
}

#[test]
fn less_work_hides_no_slower_code() {
    with_input(0.5).slower("a").run().is(Verdict::Fail).opens("50.0% more").opens("base's version");
    with_source(0.5).slower(NAME).run().is(Verdict::Fail).opens("`bench.rs`");
    with_input(0.5).run().is(Verdict::Pass);
}

#[test]
fn more_work_fails_only_where_it_may_be_the_products() {
    with_source(2.0).run().is(Verdict::Pass).has(NAME, Status::Unchanged).says("+100%");
    with_input(2.0).run().is(Verdict::Fail).opens("comes from the change to `rows`");
    let both =
        |work| with_source(2.0).reading("rows", WorkloadFile::Data).with_work(Part::Inputs, work);
    both(1.0).run().is(Verdict::Pass);
    both(1.5).run().is(Verdict::Fail).opens("50.0% more").opens("comes from the change to `rows`");
}

#[test]
fn either_workload_will_do_and_without_one_the_report_says_so() {
    let hidden = || with_source(0.5).slower(NAME);
    Script { unbuildable: Some(|it| lent_to(it, Side::Head)), ..hidden() }
        .run()
        .is(Verdict::Fail)
        .opens("head's version");
    let crashing = hidden().varying(|pair, side, program| {
        if lent_to(pair, Side::Head) && side == Side::Head {
            program.fails = |_| true;
        }
    });
    crashing.run().is(Verdict::Fail);
    Script { unbuildable: Some(|_| true), ..hidden() }
        .run()
        .is(Verdict::Pass)
        .opens("whether the work is the same");
    Script { unbuildable: Some(|_| true), ..with_source(2.0) }.run().is(Verdict::Fail);
}

#[test]
fn a_workload_that_ran_and_then_failed_is_no_excuse() {
    let flaky = with_input(0.5).varying(|pair, _, program| {
        if pair.loan.is_some() {
            program.fails = |it| it.task.phase() == Phase::Count && it.side == Side::Head;
        }
    });
    flaky.run().is(Verdict::Error);
}

#[test]
fn a_deadline_leaves_no_rise_that_may_be_the_sources_own() {
    Script { stops_in: Some(Phase::Time), ..with_source(2.0) }.run().is(Verdict::Error);
}

#[test]
fn nothing_is_built_again_where_only_the_workload_changed() {
    for (mut script, verdict) in
        [(with_source(2.0), Verdict::Pass), (with_input(2.0), Verdict::Fail)]
    {
        script.builds.as_mut().unwrap().changed.retain(|path, _| !path.ends_with("code.c"));
        assert_eq!(script.run().is(verdict).evidence.pairs.len(), 1);
    }
}

#[test]
fn a_budget_is_about_head_as_it_is() {
    let script =
        Script::new(&bench("a", "budgets = { hot = '20%' }")).reading("rows", WorkloadFile::Data);
    let script = script.varying(|pair, side, program| match (pair.loan, side) {
        (None, Side::Head) => program.hot = 0.5,
        (Some(_), Side::Head) => program.instructions *= 0.5,
        _ => {}
    });
    script.run().is(Verdict::Fail).ends("a", "hot", Status::Regressed);
}
