//! Builds the pairs that the judge asks for beside the change's: on one workload, relinked, or of
//! older commits.

use std::collections::BTreeMap;

use super::sides;
use crate::build::checkouts::{Checkouts, Terms};
use crate::build::setup::Setup;
use crate::build::sides::{self as build, Products, Without};
use crate::diagnostic::{Result, some_of};
use crate::gather::launcher::Launcher;
use crate::gather::{HostRunner, Measure, PairBuilder, listing};
use crate::judge::Inheritance;
use crate::model::{CHANGE, Event, Pair, PairId, Plan, Planned, Progress};
use crate::plan::{self, Options};

pub struct OtherPairs<'a> {
    pub setup: &'a Setup,
    pub change: &'a Checkouts,
    pub plan: &'a Plan,
    pub options: &'a Options,
    /// What the change's own builds had to do without.
    pub without: Without,
    pub progress: Progress<'a>,
    /// The change on one workload. A result may come from there, and is then explained there.
    pub kept: BTreeMap<PairId, (Checkouts, Products)>,
}

impl PairBuilder for OtherPairs<'_> {
    fn build(
        &mut self,
        id: PairId,
        wanted: &[usize],
        inherited: Option<Inheritance>,
        measure: Measure<'_>,
    ) -> Result<()> {
        let Self { setup, change, plan, progress, .. } = *self;
        let (pair, lent) = (&plan.pairs[id], inherited.as_ref().map(|it| &it.lent));
        let (verb, subject) =
            announcement(pair, &some_of(lent.into_iter().flatten().map(|it| it.display())));
        progress(Event::Step { verb, subject: &subject });
        let is_the_change = pair.origin == Some(CHANGE);
        let options = &Options {
            filters: wanted
                .iter()
                .map(|&index| plan.benchmarks[index].benchmark.name.clone())
                .collect(),
            definitions: if is_the_change { self.options.definitions } else { None },
            ..self.options.clone()
        };
        let is_kept = is_the_change && pair.head.layout.is_none();
        let terms = Terms {
            in_force: (!is_the_change).then_some(&change.rules.governing),
            lent,
            kept_as: is_kept.then_some(id),
        };
        let built = sides::restarting(self.without, progress, |without| {
            let checkouts = Checkouts::of_other(setup, &change.project, terms, options, pair)?;
            let products = build::both(&checkouts, without, progress, &|_| Ok(()))?;
            // Whether its base may be broken is for the judge to say.
            sides::ensure_usable(&products, true, options)?;
            let launcher = Launcher::open(&checkouts, &products, &setup.toolbox, progress)?;
            let mut counterparts = match &inherited {
                Some(inherited) => inherited.counterparts.clone(),
                None => {
                    let listing = listing::of_sides(&launcher, &checkouts.rules, &options.limits)?;
                    plan::counterparts(
                        plan,
                        wanted,
                        (&checkouts.rules, &checkouts.versions, &listing),
                    )
                }
            };
            sides::settle_definitions(&launcher, counterparts.values_mut())?;
            let benchmarks = as_listed(plan, &counterparts);
            let mut runner = HostRunner::new(&launcher, plan, &benchmarks, options.jobs);
            measure(products.builds.clone(), counterparts, &mut runner)?;
            drop(runner);
            drop(launcher);
            Ok((checkouts, products))
        })?;
        self.kept.extend(is_kept.then_some((id, built)));
        Ok(())
    }
}

/// The plan's benchmarks, with a pair's own in their places.
pub fn as_listed(plan: &Plan, counterparts: &BTreeMap<usize, Planned>) -> Vec<Planned> {
    let own = |(index, planned)| counterparts.get(&index).unwrap_or(planned).clone();
    plan.benchmarks.iter().enumerate().map(own).collect()
}

fn announcement(pair: &Pair, lent: &str) -> (&'static str, String) {
    let base = pair.base_revision().map(|it| it.label()).unwrap_or_default();
    match (pair.head.layout, pair.loan) {
        (Some(_), _) => ("Relinking", "both sides, since the code only moved".into()),
        (_, Some(loan)) => ("Comparing", format!("both sides on {}'s {lent}", loan.to.other())),
        _ if pair.head.is_working_tree => ("Comparing", format!("head with the anchor ({base})")),
        _ => ("Comparing", format!("{}, which was accepted", pair.head.revision.label())),
    }
}
