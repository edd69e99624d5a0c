//! `check --list`: the benchmarks that head has, without measuring them.

use super::sides;
use crate::diagnostic::Result;
use crate::gather::Progress;
use crate::gather::setup::{Setup, Start};
use crate::model::{Caveat, Plan};
use crate::plan::{self, Inputs, Listing, Options, Rules, Versions};

/// Head is built only if some names depend on the build.
pub fn run(options: &Options, progress: Progress<'_>) -> Result<(Vec<String>, Vec<Caveat>)> {
    let options = &Options { head_only: true, ..options.clone() };
    let project = &Start::find(options)?.project;
    let rules = &Rules::settle(project.config.clone(), None, options);
    let plan: Plan = if rules.lists_late() {
        sides::with_restarts(options, progress, |options| {
            let setup = Setup::open(options, None)?;
            sides::alone(&setup, project, options, progress, |checkouts, _, listing| {
                checkouts.plan(&setup, options, &listing)
            })
        })?
    } else {
        let (versions, listing) =
            (&Versions::default(), &Listing::of_configs(rules, &options.limits));
        plan::make(Inputs { options, project, rules, versions, listing, instruments: Vec::new() })?
    };
    let run = plan.benchmarks.into_iter().filter(|each| each.role.is_run());
    Ok((run.map(|each| each.benchmark.name).collect(), plan.caveats))
}
