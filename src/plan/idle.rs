//! Points out what a user wrote that applies to nothing, since it is probably misspelt.

use std::collections::BTreeSet;

use super::acceptance::Acceptance;
use super::options::Options;
use crate::config::Config;
use crate::diagnostic::some_of;
use crate::model::{Benchmark, Caveat, CaveatKind, Region, name_matches};

pub fn patterns(
    config: &Config,
    options: &Options,
    acceptances: &[Acceptance],
    names: &[&str],
) -> Vec<Caveat> {
    let is_idle = |pattern: &str| !names.iter().any(|name| name_matches(pattern, name));
    let acceptances = acceptances.iter().filter(|each| is_idle(&each.pattern)).map(
        |Acceptance { pattern, source }| {
            Caveat::new(
                CaveatKind::IdleAcceptance,
                format!("`{pattern}` was accepted {source}, but no benchmark has that name"),
            )
        },
    );
    let globs = config.overrides.iter().map(|each| &each.name.0);
    let overrides = globs.filter(|glob| options.filters.is_empty() && is_idle(glob)).map(|glob| {
        Caveat::new(CaveatKind::IdleOverride, format!("the override `{glob}` matches no benchmark"))
            .remedy("`perfgate check --list` shows the names")
    });
    acceptances.chain(overrides).collect()
}

/// A figure has only its own unit, so a limit on a misspelt one would guard nothing.
pub fn units(config: &Config, options: &Options, benchmarks: &[Benchmark]) -> Vec<Caveat> {
    let overrides = config.overrides.iter();
    let limits = overrides.map(|each| (each.name.0.as_str(), each.figures.limits()));
    let mut caveats = Vec::new();
    for (glob, limits) in limits.chain([("*", options.limits.clone())]) {
        let matching = benchmarks.iter().filter(|it| name_matches(glob, &it.name));
        // A routine's units are known only once it has run.
        let units = matching.filter_map(|it| match &it.region {
            Region::Figure { unit, .. } => Some(Some(unit.as_str())),
            Region::Harness { .. } => Some(None),
            _ => None,
        });
        let units: Option<BTreeSet<&str>> = units.collect();
        let Some(units) = units.filter(|it| !it.is_empty()) else { continue };
        caveats.extend(limits.figures().filter(|it| !units.contains(it.label)).map(|metric| {
            let message = format!(
                "no figure of `{glob}` has the unit `{}`, so its limit does nothing",
                metric.label
            );
            Caveat::new(CaveatKind::IdleOverride, message)
                .remedy(format!("use one of {}", some_of(&units)))
        }));
    }
    caveats
}
