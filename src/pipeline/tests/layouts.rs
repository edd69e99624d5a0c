//! A rise in time where the code has only moved.

use super::program::Program;
use super::script::{Script, bench};
use crate::model::*;

fn moved() -> Script {
    let script = Script::new(&bench("a", "")).with("a", &Side::BOTH, |it| it.code = Some(1));
    script.with("a", &[Side::Head], |it| it.seconds = 0.13)
}

fn with_layouts(script: Script, layouts: &[u32], change: fn(&mut Program)) -> Script {
    layouts.iter().fold(script, |script, &layout| script.in_layout(layout, Side::Head, change))
}

fn level(it: &mut Program) {
    it.seconds = 0.1;
}

#[test]
fn two_layouts_that_clear_a_rise_overrule_it() {
    with_layouts(moved(), &[1, 2], level)
        .run()
        .is(Verdict::Pass)
        .says("is gone in 2 other layouts");
    with_layouts(moved(), &[1, 3], level).run().is(Verdict::Pass);
    with_layouts(moved(), &[2], level).run().is(Verdict::Fail);
    let edited =
        with_layouts(moved(), &[1, 2, 3], level).with("a", &[Side::Head], |it| it.code = Some(2));
    assert_eq!(edited.run().is(Verdict::Fail).evidence.pairs.len(), 1);
}

#[test]
fn layouts_that_show_nothing_erase_no_regression() {
    let unclear =
        with_layouts(moved(), &[1, 2, 3], |it| (it.seconds, it.jitter) = (0.11, 0.5)).run();
    unclear.is(Verdict::Fail).says("do not clear the rise");
    with_layouts(moved(), &[1, 2, 3], |it| it.fails = |_| true).run().is(Verdict::Fail);
    let unlinked =
        Script { unbuildable: Some(|_| true), ..with_layouts(moved(), &[1, 2, 3], level) };
    unlinked.run().is(Verdict::Fail).says("could not be linked");
}
