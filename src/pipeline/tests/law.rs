//! Losing or failing any piece of evidence never turns a fail or an error into a pass.

use fastrand::Rng;

use super::script::{Outcome, Program, Script, bench};
use crate::diagnostic::Diagnostic;
use crate::judge::{self, Next};
use crate::model::*;

const SCRIPTS: u64 = 500;

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Mostly a sound one, so that a verdict often hangs on one piece.
fn program(random: &mut Rng, like: &Program, side: Side) -> Program {
    let failures: [fn(Request) -> bool; 7] = [
        |_| true,
        |it| it.task.phase() == Phase::Count,
        |it| it.task.phase() == Phase::Count && it.number == 1,
        |it| it.task.phase() == Phase::Count && it.number == 3,
        |it| matches!(it.task, Task::Repeat { .. }),
        |it| it.task.phase() == Phase::Time && it.number == 2,
        |it| it.task.phase() == Phase::Sample,
    ];
    let mut program = like.clone();
    match random.u8(..if side == Side::Head { 14 } else { 24 }) {
        0 | 1 | 11 => program.instructions *= pick(random, &[0.5, 1.01, 1.03, 2.0]),
        2 => program.seconds *= pick(random, &[0.5, 1.12, 2.0]),
        3 => program.hot *= 3.0,
        4 => program.fails = pick(random, &failures),
        5 => program.gaps.push(Caveat::new(CaveatKind::ProcessTree, "a fork").blinding()),
        6 => program.allocations = pick(random, &[None, Some(200.0)]),
        7 => drop(program.conduct.endings.insert(Ending {
            is_probe: false,
            program: "app".into(),
            status: pick(random, &[1, -11]),
            told: "ended".into(),
        })),
        8 => program.screened_as = 0.5,
        12 => program.resident_luck = 1.3,
        9 | 10 if side == Side::Base => {
            program.cached = Some(program.instructions * pick(random, &[1.0, 2.0]))
        }
        _ => {}
    }
    program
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
            ..Program::default()
        };
        script.programs.insert(name.into(), Sides::from_fn(|side| program(random, &like, side)));
        script.same.extend((random.u8(..10) == 0).then(|| name.into()));
    }
    for name in ["x", "y", "z"].into_iter().take(pick(random, &[0, 0, 3])) {
        script.configs = script.configs.map(|text| format!("{text}{}", bench(name, "")));
        script.same.push(name.into());
    }
    script.versions.revisions.head.commit = seed.to_string();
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

/// The evidence with each of one benchmark's observations replaced by what `change` makes of it.
fn changed(
    evidence: &Evidence,
    index: usize,
    mut change: impl FnMut(usize, &Observation) -> Option<Observation>,
) -> Evidence {
    let mut evidence = evidence.clone();
    let observations = evidence.logs[index].observations().iter().enumerate();
    evidence.logs[index] = observations.filter_map(|(place, each)| change(place, each)).collect();
    evidence
}

/// Every place in a short log, and some in a long one.
fn places(evidence: &Evidence) -> impl Iterator<Item = (usize, usize)> {
    evidence.logs.iter().enumerate().flat_map(|(index, log)| {
        let length = log.observations().len();
        (0..length)
            .filter(move |place| *place < 16 || place + 4 >= length || place % 11 == 0)
            .map(move |place| (index, place))
    })
}

#[test]
fn losing_evidence_never_makes_a_pass() {
    let mut verdicts = Vec::new();
    for (seed, Outcome { plan, evidence, report }) in outcomes() {
        verdicts.push(report.verdict);
        if report.verdict == Verdict::Pass {
            continue;
        }
        let random = &mut Rng::with_seed(seed);
        for (index, lost) in places(&evidence) {
            let one =
                changed(&evidence, index, |place, each| (place != lost).then(|| each.clone()));
            let rest =
                changed(&evidence, index, |place, each| (place < lost).then(|| each.clone()));
            let some = changed(&evidence, index, |place, each| {
                (place != lost && random.u8(..8) > 0).then(|| each.clone())
            });
            for (how, less) in [("one", one), ("the rest", rest), ("some", some)] {
                let request = evidence.logs[index].observations()[lost].request;
                assert_ne!(
                    judge::judge(&plan, &less).verdict,
                    Verdict::Pass,
                    "seed {seed}, losing {how} at {request:?}"
                );
            }
        }
        for side in Side::BOTH
            .into_iter()
            .filter(|_| plan.benchmarks.iter().any(|each| each.role == Role::Compared))
        {
            let mut less = evidence.clone();
            less.builds.sides[side] = None;
            assert_ne!(
                judge::judge(&plan, &less).verdict,
                Verdict::Pass,
                "seed {seed}, losing the build of {side}"
            );
        }
    }
    for verdict in [Verdict::Pass, Verdict::Fail, Verdict::Error] {
        assert!(
            verdicts.iter().filter(|each| **each == verdict).count() >= 40,
            "too few end in {verdict:?}"
        );
    }
}

/// The manual excuses a base that never works, and lets counts stand in for a sampler that never does.
/// So failing the last success of either is another story, and not a worse account of the same one.
fn is_last_success(log: &Log, place: usize) -> bool {
    let own = log.observations()[place].request;
    let is_alike = |it: Request| {
        it.side == own.side
            && it.task.phase() >= own.task.phase()
            && !matches!(it.task, Task::Prove | Task::Count { instrument: "dhat", .. })
    };
    let mut others = log.observations().iter().enumerate().filter(|(other, _)| *other != place);
    (own.side == Side::Base || own.task.phase() == Phase::Sample)
        && !others.any(|(_, it)| {
            is_alike(it.request)
                && it.outcome.is_ok()
                && !matches!(it.request.task, Task::Survey(_))
        })
}

#[test]
fn failing_evidence_never_makes_a_pass() {
    for (seed, Outcome { plan, evidence, .. }) in
        outcomes().filter(|(_, it)| it.report.verdict != Verdict::Pass)
    {
        for (index, failed) in places(&evidence)
            .filter(|&(index, place)| !is_last_success(&evidence.logs[index], place))
        {
            let fail = |each: &Observation| Observation {
                outcome: Err(Diagnostic::new("it crashed")),
                ..each.clone()
            };
            let worse = changed(&evidence, index, |place, each| {
                Some(if place == failed { fail(each) } else { each.clone() })
            });
            let request = evidence.logs[index].observations()[failed].request;
            assert_ne!(
                judge::judge(&plan, &worse).verdict,
                Verdict::Pass,
                "seed {seed}, failing {request:?}"
            );
        }
    }
}

#[test]
fn a_pass_needs_nothing_more_and_ends_every_obligation() {
    for (seed, Outcome { plan, evidence, report }) in outcomes() {
        let planned: usize = plan.benchmarks.iter().map(|each| each.obligations.len()).sum();
        assert!(report.obligations.len() >= planned, "seed {seed}");
        assert!(
            !report.obligations.iter().any(|each| each.end.lack() == Some(Lack::NotMeasured)),
            "seed {seed} was left unfinished"
        );
        for (index, lost) in places(&evidence).filter(|_| report.verdict == Verdict::Pass) {
            let less =
                changed(&evidence, index, |place, each| (place != lost).then(|| each.clone()));
            let asks = matches!(judge::next_requests(&plan, &less, index), Next::Requests(more) if !more.is_empty());
            assert!(
                !asks || judge::judge(&plan, &less).verdict != Verdict::Pass,
                "seed {seed}, at {lost}"
            );
        }
    }
}
