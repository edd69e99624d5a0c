//! Compares again, with both sides' code laid out differently, for as long as the judge asks.

use std::time::Instant;

use super::comparison::{self, Comparison, Goal};
use crate::gather::{Event, Progress};
use crate::judge::layouts::{self, Layout};
use crate::model::Report;
use crate::plan::Options;

pub fn rule_out(
    comparison: &Comparison,
    options: &Options,
    started: Instant,
    progress: Progress<'_>,
) -> Option<Report> {
    let base = comparison.report.base.clone().filter(|_| !comparison.executed.is_empty())?;
    let built = Layout { report: comparison.report.clone(), executed: comparison.executed.clone() };
    let mut others: Vec<Layout> = Vec::new();
    loop {
        let names = layouts::next_request(&built, &others);
        if names.is_empty() {
            return Some(layouts::judge(&built, &others));
        }
        progress(Event::Step {
            verb: "Relinking",
            subject: "both sides, since the code only moved",
        });
        let layout = Some(others.len() as u32 + 1);
        let options = Options { layout, ..comparison.further(options, &base, &names) };
        let Comparison { report, executed, .. } =
            comparison::compare(&options, Goal::Verdict, started, progress);
        others.push(Layout { report, executed });
    }
}
