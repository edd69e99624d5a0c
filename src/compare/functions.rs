//! Which functions a change in cost belongs to.

use std::collections::BTreeMap;

use crate::model::{FunctionChange, Metric, Profile, Remainder, Sides};

const LISTED: usize = 20;

/// Self cost by function name, for one of the `draws` runs that `profile` adds up.
pub fn self_costs(profile: &Profile, metric: Metric, draws: usize) -> BTreeMap<&str, f64> {
    let Some(weights) = profile.weights(metric) else { return BTreeMap::new() };
    let costs = profile
        .functions
        .iter()
        .map(|function| (&*function.name, weights.of(&function.costs) as f64 / draws as f64));
    costs.filter(|(_, cost)| *cost != 0.0).collect()
}

pub fn changes(profiles: Sides<&Profile>, metric: Metric, draws: usize) -> Vec<FunctionChange> {
    let mut costs: BTreeMap<&str, Sides<f64>> = BTreeMap::new();
    for side in crate::model::Side::BOTH {
        for (name, cost) in self_costs(profiles[side], metric, draws) {
            costs.entry(name).or_default()[side] = cost.round();
        }
    }
    let row = |(name, Sides { base, head }): (&str, Sides<f64>)| FunctionChange {
        name: name.into(),
        base,
        head,
        delta: head - base,
        ..FunctionChange::default()
    };
    costs.into_iter().map(row).filter(|row| row.delta != 0.0).collect()
}

/// Keeps the largest changes, real increases first. The remainder makes them sum to `total`.
pub fn shortlist(
    mut rows: Vec<FunctionChange>,
    total: f64,
) -> (Vec<FunctionChange>, Option<Remainder>) {
    rows.sort_by(|a, b| {
        a.noise
            .cmp(&b.noise)
            .then(b.delta.abs().total_cmp(&a.delta.abs()))
            .then(b.head.total_cmp(&a.head))
    });
    let unlisted = rows.len().saturating_sub(LISTED);
    rows.truncate(LISTED);
    let is_real_increase = |row: &FunctionChange| !row.noise && row.delta > 0.0;
    rows.sort_by(|a, b| {
        is_real_increase(b).cmp(&is_real_increase(a)).then(b.delta.total_cmp(&a.delta))
    });
    let delta = total - rows.iter().map(|row| row.delta).sum::<f64>();
    (rows, (unlisted > 0 || delta.abs() >= 0.5).then_some(Remainder { functions: unlisted, delta }))
}
