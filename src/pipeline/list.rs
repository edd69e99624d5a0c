//! `check --list`: the benchmarks that head has, without measuring them.

use std::collections::BTreeSet;

use super::sides;
use crate::build::setup::Start;
use crate::diagnostic::Result;
use crate::model::{Caveat, Plan, Progress};
use crate::plan::{self, Inputs, Listing, Options, Rules, Versions};

/// Head is built only if some names depend on the build.
pub fn run(options: &Options, progress: Progress<'_>) -> Result<(Vec<String>, Vec<Caveat>)> {
    let project = &Start::find(options)?.project;
    let rules = &Rules::settle(project.config.clone(), None, None, options);
    if rules.lists_late() {
        return sides::alone(options, progress, |_, plan, listing| {
            plan.errors.first().cloned().map_or_else(|| Ok(in_listed_order(plan, listing)), Err)
        });
    }
    let (versions, listing) = (&Versions::default(), &Listing::of_configs(rules, &options.limits));
    let (instruments, anchor, must_cover) = Default::default();
    let inputs =
        Inputs { options, project, rules, versions, listing, instruments, anchor, must_cover };
    Ok(in_listed_order(plan::make(inputs)?, listing))
}

fn in_listed_order(plan: Plan, listing: &Listing) -> (Vec<String>, Vec<Caveat>) {
    let run = plan.benchmarks.iter().filter(|each| each.role.is_run());
    let run: BTreeSet<&String> = run.map(|each| &each.benchmark.name).collect();
    let names = listing.benchmarks.head.iter().map(|each| &each.name);
    (names.filter(|name| run.contains(name)).cloned().collect(), plan.caveats)
}
