//! Looks for traps in a benchmark's draws, before more are spent.

use std::path::{Path, PathBuf};

use super::case::Case;
use super::lab::Lab;
use super::screen;
use crate::compare::{counts, traps};
use crate::diagnostic::Result;
use crate::model::{Caveat, Metric, Profile, Region, Side};
use crate::sys::elf;

/// Head must be the shown side.
pub fn after_round(lab: &Lab<'_>, case: &mut Case) -> Result<()> {
    if std::mem::take(&mut case.must_recount) {
        case.forget_draws();
        return Ok(());
    } else if case.is_screened && !screen::holds(case) {
        case.give_up_screen();
        return Ok(());
    }
    let (spread, is_first) = (case.spread(), !std::mem::replace(&mut case.is_inspected, true));
    // Two draws of a loop with a deadline can agree by chance, so later ones are looked at too.
    let may_be_loop = spread > traps::ROUNDS_VARY
        && !case.counts_are_doubtful
        && case.counts.head.len() <= counts::ALWAYS_AFFORDABLE;
    if !is_first && !may_be_loop {
        return Ok(());
    }
    let draws = case.profiles(Side::Head, if may_be_loop { usize::MAX } else { 1 })?;
    let cpu =
        if case.benchmark.region == Region::Whole { case.native(Metric::USER_TIME) } else { 0.0 };
    if case.is_screened && traps::may_be_bounded_by_clock(&draws[0], cpu, spread) {
        case.give_up_screen();
        return Ok(());
    }
    let unseen = Side::BOTH.iter().find_map(|&side| case.counts[side].first()?.doubt.clone());
    for doubt in [traps::bounded_by_clock(&draws, cpu, spread), unseen].into_iter().flatten() {
        case.counts_are_doubtful = true;
        note(case, doubt);
    }
    if is_first {
        first_draw(lab, case, &draws[0]);
    }
    Ok(())
}

/// A benchmark whose counting starts again is looked at twice.
fn note(case: &mut Case, caveat: Caveat) {
    case.result.caveats.retain(|earlier| earlier.kind != caveat.kind);
    case.result.caveats.push(caveat);
}

fn first_draw(lab: &Lab<'_>, case: &mut Case, profile: &Profile) {
    // A wrapper script can reach code that its own path does not give away.
    if let Err(problem) = profile
        .objects
        .iter()
        .try_for_each(|path| lab.workspace.ensure_own_code(Path::new(&**path), &lab.stage.builds))
    {
        return case.fail(Side::Head, problem);
    }
    if !case.is_screened {
        case.programs = profile
            .objects
            .iter()
            .filter(|path| lab.is_own(path))
            .map(|path| PathBuf::from(&**path))
            .collect();
    }
    let is_own = |object: Option<&str>| {
        object.map_or(
            case.is_screened && case.programs.iter().any(|program| elf::is_stripped(program)),
            |path| lab.is_own(path),
        )
    };
    let others = [
        debug_build(lab, case, profile),
        traps::no_symbols(profile, is_own),
        traps::heavy_start_up(profile).filter(|_| case.benchmark.region == Region::Whole),
        traps::threads_outside(profile).filter(|_| case.benchmark.region.function().is_some()),
        case.heap_counts.head.first().and_then(|count| count.doubt.clone()),
    ];
    others.into_iter().flatten().for_each(|caveat| note(case, caveat));
}

fn debug_build(lab: &Lab<'_>, case: &Case, profile: &Profile) -> Option<Caveat> {
    let unoptimised = case
        .programs
        .iter()
        .any(|path| path.to_string_lossy().contains("/target/debug/") || lab.is_unoptimised(path));
    (unoptimised || traps::looks_unoptimised(profile)).then(traps::debug_build)
}
