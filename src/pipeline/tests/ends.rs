//! How obligations end when something cannot be judged, and what the opening then says.

use super::program::Program;
use super::script::{Script, bench, built};
use crate::diagnostic::{Diagnostic, ErrorKind};
use crate::model::*;

const BASE: &[Side] = &[Side::Base];
const HEAD: &[Side] = &[Side::Head];
const OFF: &str = "thresholds = { instructions = 'off', cycles = 'off', time = 'off' }";

fn one(more: &str) -> Script {
    Script::new(&bench("a", more))
}

#[test]
fn a_benchmark_with_every_limit_off_is_not_gated() {
    let outcome = Script::new(&(bench("a", OFF) + &bench("b", ""))).slower("a").run();
    outcome
        .is(Verdict::Pass)
        .ends("a", "", Excuse::NotGated)
        .opens("1 of 2 benchmarks unchanged; 1 not gated");
    one(OFF).run().is(Verdict::Error).opens("not gated");
    let memory_alone = Script::new(&format!("thresholds.peak_memory = '25%'\n{}", bench("a", OFF)));
    memory_alone.run().is(Verdict::Pass).ends("a", "peak_memory", Status::Unchanged);
}

#[test]
fn only_a_project_wide_limit_is_excused_where_it_cannot_be_had() {
    let is_static = |it: &mut Program| it.allocations = None;
    let for_all = || Script::new(&format!("thresholds.allocations = '5%'\n{}", bench("a", "")));
    for_all()
        .with("a", &Side::BOTH, is_static)
        .run()
        .is(Verdict::Pass)
        .ends("a", "allocations", Excuse::NotMeasurable)
        .opens("1 not measurable");
    for_all().with("a", HEAD, is_static).run().is(Verdict::Error).ends(
        "a",
        "allocations",
        Lack::MeansLost,
    );
    one("thresholds.allocations = '5%'").with("a", &Side::BOTH, is_static).run().ends(
        "a",
        "allocations",
        Lack::NotMeasurable,
    );

    one("function = 'f'").run().is(Verdict::Pass).ends("a", "time", Status::Unchanged);
    one("function = 'f'\nthresholds.peak_memory = '5%'").run().is(Verdict::Error).ends(
        "a",
        "peak_memory",
        Lack::NotMeasurable,
    );
}

#[test]
fn work_that_a_counter_loses_is_unmet() {
    let forks = |it: &mut Program| it.gaps.push(Gap::new(GapKind::Lost, "it forks", ""));
    let both = || one("").slower("a").with("a", &Side::BOTH, forks);
    both().run().is(Verdict::Error).ends("a", "instructions", Lack::NotMeasurable).says("it forks");
    both().accepting("a").run().is(Verdict::Error);
    one("").with("a", BASE, forks).run().ends("a", "instructions", Lack::MeansLost);
    one("").with("a", HEAD, forks).run().is(Verdict::Error).ends(
        "a",
        "instructions",
        Lack::MeansLost,
    );
    one("")
        .with("a", HEAD, forks)
        .accepting("a")
        .run()
        .is(Verdict::Pass)
        .has("a", Status::Accepted);
}

#[test]
fn work_that_leaves_a_region_is_no_improvement() {
    let outcome = |outside: f64| {
        let shape = |names: &[&str]| RegionShape {
            entries: names.iter().map(|&name| (name.into(), (1, 5e6))).collect(),
            ..RegionShape::default()
        };
        let script = one("function = 'parse_*'")
            .with("a", BASE, |it| it.region = Some((1e6, shape(&["parse_a", "parse_b"]))));
        script
            .with("a", HEAD, |it| {
                (it.instructions, it.region) = (5e6, Some((outside, shape(&["parse_a"]))))
            })
            .run()
    };
    outcome(6e6).is(Verdict::Error).says("`parse_b` has moved out");
    outcome(1.1e6).is(Verdict::Pass).has("a", Status::Improved);
}

#[test]
fn processes_must_end_as_bases_did() {
    let outcome = |side: Side, program: &'static str, status: i32| {
        let script =
            one("").with("a", &Side::BOTH, |it| it.traced.ran = ["sh".into(), "app".into()].into());
        let ends = |it: &mut Program| {
            it.traced.ran.insert(program.into());
            it.traced.endings.insert(Ending {
                is_probe: false,
                program: program.into(),
                status,
                told: "ended".into(),
            });
        };
        script.with("a", &[side], ends).run()
    };
    outcome(Side::Head, "app", -11)
        .ends("a", "time", Lack::HeadFailed)
        .says("its process `app` ended, as none does on base");
    outcome(Side::Head, "app", 1).ends("a", "time", Lack::MeansLost);
    outcome(Side::Base, "app", -11).ends("a", "time", Lack::BaseFailed);
    outcome(Side::Head, "grep", 1).is(Verdict::Pass);
    outcome(Side::Base, "app", 1).is(Verdict::Pass);
}

#[test]
fn a_proved_regression_outlasts_a_failure_and_a_deadline() {
    let in_timing = |it: &mut Program| it.fails = |request| request.task.phase() == Phase::Time;
    let forgiving =
        || Script::new(&format!("broken_base = 'warn'\n{}", bench("a", ""))).slower("a");
    for side in Side::BOTH {
        forgiving().with("a", &[side], in_timing).run().is(Verdict::Fail).says("it crashed");
    }
    let script = Script {
        stops_in: Some(Phase::Time),
        ..Script::new(&(bench("a", "") + &bench("b", ""))).slower("b")
    };
    let outcome = script.run();
    outcome
        .is(Verdict::Fail)
        .ends("a", "instructions", Status::Unchanged)
        .ends("a", "time", Lack::NotMeasured)
        .opens("4 unmet");
}

#[test]
fn a_base_that_never_works_is_excused_only_with_leave() {
    let failures: [fn(Request) -> bool; 2] = [|_| true, |it| it.task.phase() == Phase::Count];
    for fails in failures {
        one("").with("a", BASE, |it| it.fails = fails).run().is(Verdict::Error).ends(
            "a",
            "time",
            Lack::BaseFailed,
        );
        let forgiven = || one("").accepting("*").with("a", BASE, |it| it.fails = fails);
        forgiven()
            .run()
            .is(Verdict::Pass)
            .has("a", Status::Inconclusive)
            .opens("4 with a broken base");
        forgiven().with("a", HEAD, |it| it.fails = fails).run().is(Verdict::Error);
    }
    let mut builds = Builds { base_failure: Some(Diagnostic::new("it did not build")), ..built() };
    builds.sides.base = None;
    Script { builds: Some(builds.clone()), ..one("") }.run().is(Verdict::Error).says("broken_base");
    Script { builds: Some(builds), ..one("").accepting("*") }.run().is(Verdict::Pass);
}

#[test]
fn a_crash_under_the_trace_counts_unless_the_trace_is_its_cause() {
    let failing = |fails| one("").with("a", HEAD, move |it| it.fails = fails).run();
    failing(|it| it.task == Task::WarmUp && it.number == 0).is(Verdict::Error).says("it crashed");
    failing(|it| it.task == Task::WarmUp).is(Verdict::Pass);
}

#[test]
fn a_limit_that_cannot_be_had_is_excused_only_while_another_guards() {
    let spawns =
        |it: &mut Program| it.gaps.push(Gap::new(GapKind::OutOfReach, "it starts a process", ""));
    one("").with("a", &Side::BOTH, spawns).run().is(Verdict::Pass).ends(
        "a",
        "instructions",
        Excuse::NotMeasurable,
    );
    one("thresholds.time = 'off'").with("a", &Side::BOTH, spawns).run().is(Verdict::Error);
}

#[test]
fn no_new_build_erases_what_another_benchmark_showed() {
    let mut builds = built();
    builds.sides.base.as_mut().unwrap().is_cached = true;
    let stale = || Script {
        builds: Some(builds.clone()),
        ..Script::new(&(bench("a", "") + &bench("b", "")))
    };
    let on_base = |script: Script| {
        script.with("a", BASE, |it| it.fails = |it| it.task.phase() == Phase::Time).run()
    };
    assert_eq!(on_base(stale()).evidence.stopped.unwrap().kind, ErrorKind::StaleBuild);
    let slower = |basis| on_base(stale().slower("b").editing("a.c", basis));
    assert!(slower(Sighting::Ran).is(Verdict::Fail).evidence.stopped.is_none());
    // But a rise that no edit accounts for may be the cache's doing.
    assert_eq!(slower(Sighting::Idle).evidence.stopped.unwrap().kind, ErrorKind::StaleBuild);
}

#[test]
fn a_faster_program_fails_only_a_limit_that_the_user_chose() {
    let branchless = |more, seconds| {
        one(more).with("a", HEAD, |it| (it.instructions, it.seconds) = (1.12e7, seconds)).run()
    };
    branchless("", 0.036)
        .is(Verdict::Pass)
        .has("a", Status::Improved)
        .says("passes the default limit");
    branchless("thresholds.instructions = '2%'", 0.036).is(Verdict::Pass);
    branchless("thresholds.instructions = '3%'", 0.036).ends(
        "a",
        "instructions",
        Status::Regressed,
    );
    branchless("thresholds.time = 'off'", 0.036).is(Verdict::Fail);
    branchless("", 0.097).is(Verdict::Fail);
}

#[test]
fn several_benchmarks_of_one_name_are_not_passed_as_one() {
    let mut script = one("");
    script.listing.repeated.insert("a".into());
    script.run().is(Verdict::Error).ends("a", "", Lack::NotMeasurable);
}

/// Each side's build reads or looks at `main.c`, and may leave `/out/app` with a checksum.
fn builds(base: (Use, Option<u32>), head: Option<u32>) -> Builds {
    let side = |how: Use, checksum: Option<u32>| {
        let product = |checksum| {
            ("/out/app".into(), Product { checksum, made_from: ["main.c".into()].into() })
        };
        let footprint = Footprint {
            own: [("main.c".into(), how)].into(),
            left_outside: checksum.map(product).into_iter().collect(),
            ..Footprint::default()
        };
        Some(Built { footprint, ..Built::default() })
    };
    let changed = [("main.c".into(), Sides { base: true, head: true })].into();
    Builds {
        sides: Sides { base: side(base.0, base.1), head: side(Use::Opened, head) },
        changed,
        ..Builds::default()
    }
}

#[test]
fn a_side_runs_only_what_it_alone_built() {
    let verdict = |builds: Builds, checksum: u32| {
        let file = ForeignFile {
            path: "/out/app".into(),
            is_code: false,
            place: Place::BuildOutput { checksum: Some(checksum) },
        };
        Script {
            builds: Some(builds),
            ..one("").with("a", &Side::BOTH, |it| it.traced.foreign = vec![file.clone()])
        }
        .run()
        .report
        .verdict
    };
    assert_eq!(
        verdict(builds((Use::Opened, Some(2)), Some(1)), 2),
        Verdict::Error,
        "base wrote over head's"
    );
    assert_eq!(
        verdict(builds((Use::LookedAt, None), Some(1)), 1),
        Verdict::Error,
        "base took head's as up to date"
    );
    assert_eq!(
        verdict(builds((Use::Opened, Some(1)), Some(1)), 1),
        Verdict::Pass,
        "both made the same"
    );
    assert_eq!(
        verdict(builds((Use::Opened, None), Some(1)), 1),
        Verdict::Pass,
        "base saw its own source, and was content"
    );
}
