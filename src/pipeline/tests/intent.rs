//! Routines that time themselves, or leave their work to a caller.

use super::program::Program;
use super::script::{Script, bench};
use crate::model::*;

const BASE: &[Side] = &[Side::Base];
const HEAD: &[Side] = &[Side::Head];

fn routine(more: &str) -> Script {
    Script::new(&bench("a", more)).with("a", &Side::BOTH, |it| it.can_stay = true)
}

fn times_a_part(it: &mut Program) {
    it.routine.timer = Timekeeper::OwnForPart;
}

fn defers(it: &mut Program) {
    it.routine.defers_work = true;
}

#[test]
fn counts_that_cover_more_than_a_routines_own_timer_are_excused() {
    let more_set_up = |more| {
        routine(more)
            .with("a", &Side::BOTH, times_a_part)
            .with("a", HEAD, |it| it.instructions *= 2.0)
    };
    more_set_up("")
        .run()
        .is(Verdict::Pass)
        .ends("a", "instructions", Excuse::NotMeasurable)
        .ends("a", "time", Status::Unchanged)
        .says("times only a part");
    more_set_up("").with("a", HEAD, |it| it.seconds *= 2.0).run().is(Verdict::Fail);
    for unexcused in ["thresholds.time = 'off'", "thresholds.instructions = '1%'"] {
        more_set_up(unexcused).run().ends("a", "instructions", Lack::NotMeasurable);
    }
}

#[test]
fn a_routine_that_times_all_of_itself_keeps_its_counts() {
    let whole =
        || routine("").with("a", &Side::BOTH, |it| it.routine.timer = Timekeeper::OwnForAll);
    whole().slower("a").run().ends("a", "instructions", Status::Regressed);
    whole().with("a", HEAD, times_a_part).run().is(Verdict::Pass);
    routine("").with("a", HEAD, times_a_part).run().ends("a", "instructions", Lack::MeansLost);
}

#[test]
fn work_that_nothing_runs_is_never_unchanged() {
    let on_both = || routine("").with("a", &Side::BOTH, defers);
    on_both().run().ends("a", "time", Lack::NotMeasurable).says("nothing runs");
    routine("").with("a", HEAD, defers).run().is(Verdict::Error).ends("a", "time", Lack::MeansLost);
    let mended = || routine("").with("a", BASE, defers).slower("a");
    mended().run().ends("a", "instructions", Lack::MeansLost);
    mended().accepting("a").run().is(Verdict::Pass);
}
