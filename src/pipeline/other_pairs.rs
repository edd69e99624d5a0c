//! Builds the pairs that the judge asks for beside the change's: relinked, or of older commits.

use std::collections::BTreeMap;

use super::sides;
use crate::build::checkouts::Checkouts;
use crate::build::setup::Setup;
use crate::build::sides as build;
use crate::diagnostic::Result;
use crate::gather::launcher::Launcher;
use crate::gather::{HostRunner, Measure, PairBuilder, listing};
use crate::model::{Event, PairId, Plan, Planned, Progress};
use crate::plan::{self, Options};

pub struct OtherPairs<'a> {
    pub setup: &'a Setup,
    pub change: &'a Checkouts,
    pub plan: &'a Plan,
    pub options: &'a Options,
    pub progress: Progress<'a>,
}

impl PairBuilder for OtherPairs<'_> {
    fn build(&mut self, id: PairId, wanted: &[usize], measure: Measure<'_>) -> Result<()> {
        let Self { setup, change, plan, progress, .. } = *self;
        let (pair, is_relinked) = (&plan.pairs[id], plan.relinked.contains(&id));
        let base = pair.base_revision().map(|it| it.label()).unwrap_or_default();
        let (verb, subject) = match (is_relinked, pair.head.is_working_tree) {
            (true, _) => ("Relinking", "both sides, since the code only moved".into()),
            (_, true) => ("Comparing", format!("head with the anchor ({base})")),
            _ => ("Comparing", format!("{}, which was accepted", pair.head.revision.label())),
        };
        progress(Event::Step { verb, subject: &subject });
        let options = &Options {
            filters: wanted
                .iter()
                .map(|&index| plan.benchmarks[index].benchmark.name.clone())
                .collect(),
            definitions: if is_relinked { self.options.definitions } else { None },
            ..self.options.clone()
        };
        let in_force = (!is_relinked).then_some(&change.rules.governing);
        sides::with_restarts(progress, |without| {
            let checkouts = Checkouts::of_other(setup, &change.project, in_force, options, pair)?;
            let products = build::both(&checkouts, without, progress)?;
            // Whether its base may be broken is for the judge to say.
            sides::ensure_usable(&products, true, options)?;
            let launcher = Launcher::open(&checkouts, &products, &setup.toolbox, progress)?;
            let counterparts: BTreeMap<usize, Planned> = if is_relinked {
                wanted
                    .iter()
                    .map(|&index| (index, plan::relinked_counterpart(&plan.benchmarks[index])))
                    .collect()
            } else {
                let listing = listing::of_sides(&launcher, &checkouts.rules, &options.limits)?;
                plan::counterparts(plan, wanted, (&checkouts.rules, &checkouts.versions, &listing))
            };
            let mut benchmarks = plan.benchmarks.clone();
            counterparts.iter().for_each(|(&index, planned)| benchmarks[index] = planned.clone());
            let mut runner = HostRunner::new(&launcher, plan, &benchmarks, options.jobs);
            measure(products.builds.clone(), counterparts, &mut runner)
        })
    }
}
