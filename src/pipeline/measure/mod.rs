//! Takes benchmarks from two built sides to their results.

mod case;
pub mod conclude;
mod count;
pub mod draw;
mod explain;
mod inputs;
mod inspect;
mod lab;
pub mod party;
mod recall;
mod round;
mod sameness;
mod sample;
mod schedule;
mod screen;
mod time;
pub mod warm_up;

use std::path::Path;

pub use case::Case;
pub use lab::Lab;

use crate::diagnostic::Result;
use crate::sys::descendants;

/// The tools' own files are left in `profiles`.
pub fn run(lab: &Lab<'_>, cases: &mut [Case], profiles: Option<&Path>) -> Result<()> {
    warm_up::run(lab, cases)?;
    sameness::weigh(lab, cases)?;
    screen::choose(lab, cases);
    count_and_record(lab, cases)?;
    time::run(lab, cases)?;
    // The screen's benchmarks that turn out to have moved now get their Callgrind run.
    count_and_record(lab, cases)?;
    each(cases.iter_mut(), |case| sample::run(lab, case))?;
    each(cases.iter_mut(), |case| explain::run(lab, case))?;
    let Some(folder) = profiles else { return Ok(()) };
    cases
        .iter()
        .filter(|case| case.is_alive())
        .try_for_each(|case| explain::keep_profiles(case, folder))
}

fn count_and_record(lab: &Lab<'_>, cases: &mut [Case]) -> Result<()> {
    let drawn = count::run(lab, cases)?;
    let has_news = |(index, case): &(usize, &mut Case)| drawn.contains(index) && !case.is_identical;
    let cases = cases.iter_mut().enumerate().filter(has_news).map(|(_, case)| case);
    each(cases, |case| conclude::record_counts(lab, case))
}

/// A step that fails for one benchmark does not stop the others.
fn each<'a>(
    cases: impl Iterator<Item = &'a mut Case>,
    step: impl Fn(&mut Case) -> Result<()>,
) -> Result<()> {
    for case in cases.filter(|case| case.is_alive()) {
        if let Err(problem) = step(case) {
            descendants::ensure_not_interrupted()?;
            case.result.error =
                Some(problem.during(format_args!("`{}` could not be judged", case.benchmark.name)));
        }
    }
    Ok(())
}
