//! What is asked for, and when that is enough.

use super::outcome::Outcome;
use super::program::Program;
use super::script::{Script, bench};
use crate::model::*;

const BASE: &[Side] = &[Side::Base];
const HEAD: &[Side] = &[Side::Head];

fn one(more: &str) -> Script {
    Script::new(&bench("a", more))
}

fn is_count_by(name: &'static str) -> impl Fn(Request) -> bool {
    move |it| matches!(it.task, Task::Count { instrument, .. } if instrument == name)
}

#[test]
fn what_is_proved_the_same_is_not_measured_but_keeps_its_budgets() {
    let outcome = Script { same: vec!["a".into()], ..one("") }.run();
    outcome.is(Verdict::Pass).ends("a", "time", End::Proved { proof: "scripted".into() });
    assert_eq!(outcome.runs(|it| it.task.phase() > Phase::Prove), 0);
    Script { same: vec!["a".into()], ..one("budgets = { hot = '20%' }") }.run().ends(
        "a",
        "hot",
        Status::Unchanged,
    );
}

#[test]
fn the_screen_clears_and_gives_way_when_it_is_wrong() {
    let cleared = one("").run();
    assert_eq!(
        (cleared.runs(is_count_by("cachegrind")), cleared.runs(is_count_by("callgrind"))),
        (4, 0)
    );
    let moved = &one("").slower("a").run().report.benchmarks[0].metrics["instructions"];
    assert_eq!(
        (&*moved.instrument, moved.confirmed_by.as_deref()),
        ("callgrind", Some("cachegrind"))
    );
    one("").with("a", HEAD, |it| it.screened_as = 2.0).run().is(Verdict::Pass);
    one("").slower("a").with("a", HEAD, |it| it.screened_as = 0.5).run().is(Verdict::Fail);
}

#[test]
fn a_stale_count_neither_raises_nor_hides_an_alarm() {
    let cached = |script: Script, count| script.with("a", BASE, |it| it.cached = Some(count)).run();
    cached(one(""), 5e6).has("a", Status::Unchanged);
    cached(one("").slower("a"), 2e7).has("a", Status::Regressed);
    assert_eq!(cached(one(""), 1e7).runs(|it| matches!(it.task, Task::Recount { .. })), 0);
}

#[test]
fn the_draws_that_confirm_a_large_rise_also_test_the_cache() {
    let of_four = |cached: f64, instructions: f64| {
        Script::new(&["a", "b", "c", "d"].map(|name| bench(name, "")).concat())
            .with("a", &Side::BOTH, |it| it.seconds = 0.01)
            .with("a", BASE, |it| it.cached = Some(cached))
            .with("a", HEAD, |it| it.instructions = instructions)
            .run()
    };
    let is_recount = |it: Request| matches!(it.task, Task::Recount { .. });
    assert_eq!(of_four(1e7, 2e7).has("a", Status::Regressed).runs(is_recount), 0);
    assert_eq!(of_four(5e6, 1e7).has("a", Status::Unchanged).runs(is_recount), 2);
}

#[test]
fn noise_takes_more_draws_until_its_budget_is_spent() {
    let noisy = |more| one(more).with("a", &Side::BOTH, |it| it.noise = 0.3).run();
    assert_eq!(noisy("").runs(is_count_by("cachegrind")), 2 * 66);
    let cut_short = noisy("count_budget = '1s'");
    assert_eq!(
        cut_short
            .is(Verdict::Pass)
            .ends("a", "instructions", Status::Inconclusive)
            .runs(is_count_by("cachegrind")),
        2 * 10
    );
}

#[test]
fn time_alone_can_fail_and_an_unclear_one_passes_unless_strict() {
    one("")
        .with("a", HEAD, |it| it.seconds *= 1.3)
        .run()
        .ends("a", "time", Status::Regressed)
        .ends("a", "cycles", Status::Unchanged);
    let mut unclear = one("time_budget = '1ms'");
    unclear.run().is(Verdict::Pass).has("a", Status::Inconclusive);
    unclear.options.policy.strict = true;
    unclear.run().is(Verdict::Error);
}

#[test]
fn counts_stand_in_where_the_sampler_fails_or_knows_another_name() {
    let over = || one("budgets = { hot = '20%' }").with("a", HEAD, |it| it.hot = 0.5);
    let instrument = |script: Script| {
        script.run().ends("a", "hot", Status::Regressed).report.benchmarks[0].budgets[0]
            .instrument
            .clone()
    };
    assert_eq!(instrument(over()), "perf record");
    assert_eq!(
        instrument(over().with("a", &Side::BOTH, |it| it.sampled_as = "hot_avx512")),
        "callgrind"
    );
    assert_eq!(
        instrument(
            over().with("a", &Side::BOTH, |it| it.fails = |it| it.task.phase() == Phase::Sample)
        ),
        "callgrind"
    );
}

fn routine(change: impl Fn(&mut Program)) -> Outcome {
    let script = Script::new(&bench("a", ""))
        .with("a", &Side::BOTH, |it| (it.can_stay, it.seconds) = (true, 1e-4));
    script.with("a", &[Side::Head], change).run()
}

#[test]
fn short_batches_clear_a_routine_and_only_fresh_processes_fail_it() {
    let fresh = |outcome: &Outcome| outcome.runs(|it| it.task.phase() == Phase::Time);
    assert_eq!(fresh(routine(|_| {}).is(Verdict::Pass).has("a", Status::Unchanged)), 0);
    assert!(fresh(routine(|it| it.seconds *= 1.25).is(Verdict::Fail)) > 0);
    assert!(fresh(routine(|it| it.resident_luck = 1.25).has("a", Status::Unchanged)) > 0);
    let refuses =
        |it: &mut Program| it.fails = |request| request.task.phase() == Phase::TimeInRound;
    assert!(fresh(routine(refuses).has("a", Status::Unchanged)) > 0);
}

#[test]
fn two_lucky_rounds_are_no_improvement() {
    routine(|it| (it.resident_luck, it.lucky_rounds) = (0.75, 2)).has("a", Status::Unchanged);
    let faster = routine(|it| it.seconds *= 0.75);
    assert_eq!(faster.has("a", Status::Improved).runs(|it| it.task.phase() == Phase::Time), 0);
}

#[test]
fn lucky_processes_do_not_clear_a_slow_routine() {
    for lucky_rounds in [1, 2] {
        routine(|it| {
            (it.seconds, it.resident_luck, it.lucky_rounds) = (1.25e-4, 0.8, lucky_rounds)
        })
        .is(Verdict::Fail);
    }
}

#[test]
fn a_budget_on_counts_fails_only_once_it_is_confirmed() {
    let counted =
        one("budgets = { hot = '20%' }\nfunction = 'f'").with("a", HEAD, |it| it.hot = 0.5).run();
    assert!(counted.ends("a", "hot", Status::Regressed).runs(is_count_by("callgrind")) >= 2 * 5);
}

#[test]
fn a_cost_that_few_batches_have_is_not_cleared_by_their_median() {
    routine(|it| it.rare_seconds = 0.3 * it.seconds).is(Verdict::Fail);
}

#[test]
fn a_cost_that_no_short_batch_gets_to_fails_unless_base_has_it_too() {
    let late = |base: f64, head: f64, faster: f64| {
        Script::new(&bench("a", ""))
            .with("a", &Side::BOTH, |it| (it.can_stay, it.seconds) = (true, 1e-4))
            .with("a", &[Side::Base], |it| it.late_seconds = base * 1e-4)
            .with("a", HEAD, |it| (it.late_seconds, it.seconds) = (head * 1e-4, 1e-4 / faster))
            .run()
    };
    late(0.0, 0.3, 1.0).is(Verdict::Fail);
    late(1.0, 1.6, 1.0).is(Verdict::Fail);
    late(0.0, 1.0, 2.0).is(Verdict::Fail);
    let fresh = |it: Request| it.task.phase() == Phase::Time;
    assert_eq!(late(1.0, 1.0, 1.0).has("a", Status::Unchanged).runs(fresh), 0);
}

#[test]
fn a_time_that_only_noise_leaves_open_is_a_fact_about_the_host() {
    let noisy = || Script::new(&bench("a", "")).with("a", &Side::BOTH, |it| it.jitter = 0.5);
    let level = noisy().with("a", &[Side::Head], |it| it.seconds *= 0.95).run();
    level
        .has("a", Status::Inconclusive)
        .opens("no regression (1 of 1 benchmark level in counts)")
        .opens("too unsteady");
    let slower = noisy().with("a", &[Side::Head], |it| it.seconds *= 1.45).run();
    slower.has("a", Status::Inconclusive).opens("no regression was proved");
}

#[test]
fn a_rise_that_only_the_floor_lets_pass_is_named() {
    let brief = Script::new(&bench("a", "")).with("a", &Side::BOTH, |it| it.seconds = 1e-3);
    brief.with("a", HEAD, |it| it.seconds *= 2.0).run().is(Verdict::Pass).opens("under the floor");
}

#[test]
fn one_draw_clears_the_same_work_and_nothing_else() {
    let draws_of_head = |change: fn(&mut Program)| {
        let names = ["a", "b", "c", "d"];
        let script = Script::new(&names.map(|name| bench(name, "")).concat());
        let own = |script: Script, name| {
            script.with(name, &Side::BOTH, |it| (it.own_share, it.seconds) = (0.9, 0.01))
        };
        let outcome = names.into_iter().fold(script, own).with("a", HEAD, change).run();
        outcome
            .is(Verdict::Pass)
            .runs(|it| it.task.phase() == Phase::Count && it.side == Side::Head)
    };
    assert_eq!(draws_of_head(|_| {}), 4);
    assert_eq!(draws_of_head(|it| it.instructions += 10.0), 5);
}

#[test]
fn a_sure_rise_in_instructions_is_confirmed_without_the_caches() {
    let is_detailed = |it: Request| matches!(it.task, Task::Count { detailed: true, .. });
    let outcome = one("").slower("a").run();
    assert_eq!(outcome.ends("a", "instructions", Status::Regressed).runs(is_detailed), 2);
    outcome.ends("a", "cycles", Status::Regressed);
}

/// Its counts vary by a few percent, as a runtime's do.
fn unsteady() -> Script {
    one("").with("a", &Side::BOTH, |it| (it.instructions, it.noise) = (1e9, 0.02))
}

#[test]
fn a_rise_that_dwarfs_the_noise_costs_no_more_than_a_steady_one() {
    let runs = |outcome: Outcome| {
        let is_detailed = |it: Request| matches!(it.task, Task::Count { detailed: true, .. });
        let is_repeat = |it: Request| matches!(it.task, Task::Repeat { .. });
        let counts = ["cachegrind", "callgrind"].map(|name| outcome.runs(is_count_by(name)));
        (counts, outcome.is(Verdict::Fail).runs(is_detailed), outcome.runs(is_repeat))
    };
    let reading = unsteady()
        .with("a", &Side::BOTH, |it| (it.native_reads, it.simulated_reads) = (200, |_| 200.0));
    assert_eq!(runs(reading.with("a", HEAD, |it| it.instructions *= 4.0).run()), ([10, 0], 2, 2));
    assert_eq!(runs(one("").slower("a").run()), ([10, 0], 2, 2));
}

#[test]
fn a_loop_until_a_deadline_is_unmet() {
    let loops =
        |it: &mut Program| (it.native_reads, it.simulated_reads) = (5_000_000, |count| count / 1e4);
    for (sides, lack) in
        [(BASE, Lack::MeansLost), (HEAD, Lack::MeansLost), (&Side::BOTH, Lack::NotMeasurable)]
    {
        let outcome = one("").with("a", sides, loops).run();
        outcome
            .is(Verdict::Error)
            .ends("a", "instructions", lack)
            .ends("a", "time", lack)
            .says("until a deadline");
    }
}

#[test]
fn fixed_work_that_reads_the_clock_is_judged() {
    // A runtime's housekeeping reads it more often the longer the work takes.
    for native_reads in [1000, 100_000] {
        let reads = |it: &mut Program| {
            (it.native_reads, it.simulated_reads) = (native_reads, |count| count / 1e4)
        };
        unsteady().with("a", &Side::BOTH, reads).slower("a").run().is(Verdict::Fail);
    }
}
