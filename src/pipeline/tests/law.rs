//! Losing or failing any piece of evidence never turns a fail or an error into a pass.

use fastrand::Rng;

use super::outcome::{Outcome, report};
use super::program::Program;
use super::script::{Script, bench};
use crate::diagnostic::Diagnostic;
use crate::judge;
use crate::model::*;

const SCRIPTS: u64 = 600;

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Mostly a sound one, so that a verdict often hangs on one piece.
fn program(random: &mut Rng, like: &Program, side: Side) -> Program {
    let failures: [fn(Request) -> bool; 8] = [
        |_| true,
        |it| it.task == Task::WarmUp && it.number == 0,
        |it| it.task.phase() == Phase::Count,
        |it| it.task.phase() == Phase::Count && it.number == 1,
        |it| it.task.phase() == Phase::Count && it.number == 3,
        |it| matches!(it.task, Task::Repeat { .. }),
        |it| it.task.phase() == Phase::Time && it.number == 2,
        |it| it.task.phase() == Phase::Sample,
    ];
    let mut program = like.clone();
    match random.u8(..if side == Side::Head { 16 } else { 26 }) {
        0 | 1 | 11 => program.instructions *= pick(random, &[0.5, 1.01, 1.03, 2.0]),
        2 => program.seconds *= pick(random, &[0.5, 1.12, 2.0]),
        3 => program.hot *= 3.0,
        4 => program.fails = pick(random, &failures),
        5 => program.gaps.push(Gap::new(
            pick(random, &[GapKind::Lost, GapKind::OutOfReach]),
            "a fork",
            "",
        )),
        6 => program.allocations = pick(random, &[None, Some(200.0)]),
        7 => drop(program.traced.endings.insert(Ending {
            is_probe: false,
            program: "app".into(),
            status: pick(random, &[1, -11]),
            told: "ended".into(),
        })),
        8 => program.screened_as = 0.5,
        12 => program.resident_luck = 1.3,
        13 => {
            (program.instructions, program.seconds) =
                (program.instructions * 1.2, program.seconds * 0.5)
        }
        14 => (program.native_reads, program.simulated_reads) = (100_000, |count| count / 1e4),
        9 | 10 if side == Side::Base => {
            program.cached = Some(program.instructions * pick(random, &[1.0, 2.0]))
        }
        _ => {}
    }
    program
}

/// An anchor, an accepted commit and layouts, each with its own costs and faults.
fn with_other_pairs(random: &mut Rng, mut script: Script) -> Script {
    if random.u8(..3) == 0 {
        script = script.anchored(pick(random, &[&["base"][..], &["accepted", "base"]]));
        script = script.at_commit("head", |it| it.instructions *= 1.01);
    }
    for commit in ["anchor", "accepted"] {
        let (cost, seed) = (pick(random, &[0.8, 0.9, 1.0]), random.u64(..));
        script = script.at_commit(commit, move |it| {
            *it = program(&mut Rng::with_seed(seed), it, Side::Base);
            (it.instructions, it.cached) = (it.instructions * cost, None);
        });
    }
    for layout in 1..=3 {
        let (speed, seed) = (pick(random, &[0.5, 0.5, 1.0]), random.u64(..));
        script = script.in_layout(layout, Side::Head, move |it| {
            *it = program(&mut Rng::with_seed(seed), it, Side::Head);
            it.seconds *= speed;
        });
    }
    script.unbuildable = if random.u8(..20) == 0 { Some(|_| true) } else { None };
    script
}

fn script(seed: u64) -> Script {
    let random = &mut Rng::with_seed(seed);
    let settings = [
        "",
        "",
        "budgets = { hot = '20%' }",
        "thresholds = { allocations = '5%' }",
        "thresholds = { time = 'off' }",
        "thresholds = { instructions = 'off', cycles = 'off', time = 'off' }",
        "function = 'hot'",
        "time_budget = '1s'\ncount_budget = '1s'",
    ];
    let top = pick(random, &["", "", "broken_base = 'warn'\n", "thresholds.allocations = '5%'\n"]);
    let mut script = Script::new(top);
    for name in ["a", "b"].into_iter().take(random.usize(1..=2)) {
        let table = bench(name, pick(random, &settings));
        for &side in pick(
            random,
            &[&Side::BOTH[..], &Side::BOTH, &Side::BOTH, &Side::BOTH, &[Side::Head], &[Side::Base]],
        ) {
            script.configs[side] += &table;
        }
        let like = Program {
            noise: pick(random, &[0.0, 0.0, 0.0, 0.01]),
            seconds: pick(random, &[0.01, 0.1]),
            jitter: pick(random, &[0.01, 0.01, 0.2]),
            can_stay: random.bool(),
            own_share: pick(random, &[0.0, 0.9]),
            code: pick(random, &[None, Some(1)]),
            ..Program::default()
        };
        script.programs.insert(name.into(), Sides::from_fn(|side| program(random, &like, side)));
        script.same.extend((random.u8(..10) == 0).then(|| name.into()));
    }
    for name in ["x", "y", "z"].into_iter().take(pick(random, &[0, 0, 3])) {
        script.configs = script.configs.map(|text| format!("{text}{}", bench(name, "")));
        script.same.push(name.into());
    }
    script = with_other_pairs(random, script).seeded(seed);
    if Rng::with_seed(!seed).u8(..4) == 0 {
        let work = pick(random, &[0.5, 0.5, 1.0, 1.2]);
        script = script.reading("rows", WorkloadFile::Data).with_work(Part::Inputs, work);
        // Where neither workload runs on both sides, the manual lets each side's own stand.
        script.unbuildable = None;
    }
    if random.u8(..6) == 0 {
        script = script
            .editing("a.c", pick(random, &[Sighting::Ran, Sighting::Idle, Sighting::Unrecorded]));
    }
    script.options.policy =
        Policy { strict: random.u8(..5) == 0, allow_empty: random.bool(), report_only: false };
    script = if random.bool() { script.by_base() } else { script };
    pick(random, &[None, None, None, Some("a"), Some("*")])
        .into_iter()
        .fold(script, Script::accepting)
}

fn outcomes() -> impl Iterator<Item = (u64, Outcome)> {
    let scripts = (0..SCRIPTS).map(|seed| (seed, script(seed)));
    scripts.filter(|(_, script)| script.plan().is_ok()).map(|(seed, script)| (seed, script.run()))
}

/// A pair, and a benchmark's index.
type Whose = (PairId, usize);

fn log(evidence: &Evidence, (pair, index): Whose) -> &[Observation] {
    evidence.pairs[&pair].logs[index].observations()
}

/// The evidence with each observation of one log replaced by what `change` makes of it.
fn changed(
    evidence: &Evidence,
    whose: Whose,
    mut change: impl FnMut(usize, &Observation) -> Option<Observation>,
) -> Evidence {
    let observations = log(evidence, whose).iter().enumerate();
    let mut evidence = evidence.clone();
    evidence.pairs.get_mut(&whose.0).unwrap().logs[whose.1] =
        observations.filter_map(|(place, each)| change(place, each)).collect();
    evidence
}

/// Every place in a short log, and some in a long one.
fn places(evidence: &Evidence) -> Vec<(Whose, usize)> {
    let mut places = Vec::new();
    for (&pair, built) in &evidence.pairs {
        for (index, log) in built.logs.iter().enumerate() {
            let length = log.observations().len();
            let some =
                (0..length).filter(|place| *place < 16 || place + 4 >= length || place % 11 == 0);
            places.extend(some.map(|place| ((pair, index), place)));
        }
    }
    places
}

#[track_caller]
fn assert_no_pass(plan: &Plan, evidence: &Evidence, what: std::fmt::Arguments<'_>) {
    assert_ne!(report(plan, evidence).verdict, Verdict::Pass, "{what}");
}

#[test]
fn the_scripts_reach_every_verdict_pair_and_claim() {
    let all = Vec::from_iter(outcomes().map(|(_, outcome)| outcome));
    let enough = |what: &str, holds: &dyn Fn(&Outcome) -> bool| {
        for passes in [true, false] {
            let count = all
                .iter()
                .filter(|it| (it.report.verdict == Verdict::Pass) == passes && holds(it))
                .count();
            assert!(count >= 3, "{count} scripts with {what}, where passing is {passes}");
        }
    };
    let has_built = |it: &Outcome, pair: Option<&PairId>| {
        pair.is_some_and(|pair| it.evidence.pairs.contains_key(pair))
    };
    enough("an anchor", &|it| has_built(it, it.plan.anchor_plan().map(|it| &it.pair)));
    enough("an accepted commit", &|it| {
        it.evidence.pairs.keys().any(|&pair| !it.plan.pairs[pair].head.is_working_tree)
    });
    enough("another layout", &|it| has_built(it, it.plan.rebuilt(CHANGE, None, Some(1)).as_ref()));
    enough("one workload", &|it| {
        it.evidence.pairs.keys().any(|&pair| it.plan.pairs[pair].loan.is_some())
    });
    enough("an edit to cover", &|it| !it.plan.must_cover.is_empty());
    for verdict in [Verdict::Pass, Verdict::Fail, Verdict::Error] {
        assert!(
            all.iter().filter(|it| it.report.verdict == verdict).count() >= 40,
            "too few end in {verdict:?}"
        );
    }
}

fn those_that_do_not_pass() -> impl Iterator<Item = (u64, Outcome)> {
    outcomes().filter(|(_, it)| it.report.verdict != Verdict::Pass)
}

#[test]
#[ignore = "slow"]
fn losing_runs_never_makes_a_pass() {
    for (seed, Outcome { plan, evidence, .. }) in those_that_do_not_pass() {
        let random = &mut Rng::with_seed(seed);
        for (whose, lost) in places(&evidence) {
            let one =
                changed(&evidence, whose, |place, each| (place != lost).then(|| each.clone()));
            let rest =
                changed(&evidence, whose, |place, each| (place < lost).then(|| each.clone()));
            let some = changed(&evidence, whose, |place, each| {
                (place != lost && random.u8(..8) > 0).then(|| each.clone())
            });
            for (how, less) in [("one", one), ("the rest", rest), ("some", some)] {
                let request = log(&evidence, whose)[lost].request;
                assert_no_pass(
                    &plan,
                    &less,
                    format_args!("seed {seed}, losing {how} of {whose:?} at {request:?}"),
                );
            }
        }
    }
}

#[test]
fn losing_or_failing_a_build_never_makes_a_pass() {
    let harms: [fn(&mut PairEvidence); 4] = [
        |it| it.builds.sides.base = None,
        |it| it.builds.sides.head = None,
        |it| it.counterparts.clear(),
        |it| {
            *it = PairEvidence {
                failure: Some(Diagnostic::new("it did not build")),
                ..PairEvidence::default()
            }
        },
    ];
    for (seed, Outcome { plan, evidence, .. }) in those_that_do_not_pass() {
        assert_no_pass(
            &plan,
            &Evidence { edits: None, ..evidence.clone() },
            format_args!("seed {seed}, losing the edits"),
        );
        for pair in evidence.pairs.keys() {
            let mut less = evidence.clone();
            less.pairs.remove(pair);
            assert_no_pass(&plan, &less, format_args!("seed {seed}, losing pair {pair}"));
            for (number, harm) in harms.iter().enumerate() {
                let mut worse = evidence.clone();
                harm(worse.pairs.get_mut(pair).unwrap());
                assert_no_pass(
                    &plan,
                    &worse,
                    format_args!("seed {seed}, harm {number} to pair {pair}"),
                );
            }
        }
    }
}

/// The manual excuses a base that never works, and lets counts stand in for a sampler that never does.
/// So failing the only success among attempts that all failed is another story, and not a worse account
/// of the same one.
fn is_last_success(log: &[Observation], place: usize) -> bool {
    let own = log[place].request;
    let is_alike = |it: &&Observation| {
        (it.request.side, it.request.task.phase()) == (own.side, own.task.phase())
            && !matches!(it.request.task, Task::Survey(_))
    };
    let (successes, failures): (Vec<_>, Vec<_>) =
        log.iter().filter(is_alike).partition(|it| it.outcome.is_ok());
    successes.len() == 1
        && (own.task.phase() == Phase::Sample || (own.side == Side::Base && !failures.is_empty()))
}

#[test]
fn failing_a_run_never_makes_a_pass() {
    for (seed, Outcome { plan, evidence, .. }) in those_that_do_not_pass() {
        for (whose, failed) in places(&evidence) {
            if is_last_success(log(&evidence, whose), failed) {
                continue;
            }
            let fail = |each: &Observation| Observation {
                outcome: Err(Diagnostic::new("it crashed")),
                ..each.clone()
            };
            let worse = changed(&evidence, whose, |place, each| {
                Some(if place == failed { fail(each) } else { each.clone() })
            });
            let request = log(&evidence, whose)[failed].request;
            assert_no_pass(
                &plan,
                &worse,
                format_args!("seed {seed}, failing {request:?} of {whose:?}"),
            );
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_pass_needs_nothing_more_and_ends_every_claim() {
    for (seed, Outcome { plan, evidence, report }) in outcomes() {
        let planned: usize = plan.benchmarks.iter().map(|each| each.claims.len()).sum();
        assert!(report.obligations.len() >= planned + plan.must_cover.len(), "seed {seed}");
        let is_unfinished =
            report.obligations.iter().any(|each| each.end.lack() == Some(Lack::NotMeasured));
        assert!(
            !is_unfinished || evidence.pairs.values().any(|it| it.failure.is_some()),
            "seed {seed} was left unfinished"
        );
        if report.verdict != Verdict::Pass {
            continue;
        }
        for (whose, lost) in places(&evidence) {
            let less =
                changed(&evidence, whose, |place, each| (place != lost).then(|| each.clone()));
            if judge::next_need(&plan, &less, whose.1).is_some() {
                assert_no_pass(&plan, &less, format_args!("seed {seed}, at {lost} of {whose:?}"));
            }
        }
    }
}
