//! Compares again, with both sides' code laid out differently, for as long as the judge asks.

use crate::judge::layouts::{self, Layout};
use crate::model::{Event, Progress, Report};

/// `compare` is given the layout's number, and the benchmarks to compare in it.
pub fn rule_out(
    built: Layout,
    progress: Progress<'_>,
    compare: impl Fn(u32, &[String]) -> Layout,
) -> Report {
    let mut others: Vec<Layout> = Vec::new();
    loop {
        let names = layouts::next_request(&built, &others);
        if names.is_empty() {
            return layouts::judge(&built, &others);
        }
        progress(Event::Step {
            verb: "Relinking",
            subject: "both sides, since the code only moved",
        });
        others.push(compare(others.len() as u32 + 1, &names));
    }
}
