//! Which functions a change in cost belongs to. Cost that only moved is not the story, so renamed,
//! inlined and split-out functions are paired up first.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::model::{FunctionChange, Growth, Metric, Profile, Remainder, Side, Sides, UNNAMED};

const LISTED: usize = 20;
/// Of the functions that only one side has, the costliest this many are paired.
const PAIRED: usize = 300;

/// Self cost by function name, for one of the `draws` runs that `profile` adds up.
pub fn self_costs(profile: &Profile, metric: Metric, draws: usize) -> BTreeMap<&str, f64> {
    each_cost(profile, metric, draws).collect()
}

fn each_cost(profile: &Profile, metric: Metric, draws: usize) -> impl Iterator<Item = (&str, f64)> {
    let weights = profile.weights(metric);
    let costs = profile.functions.iter().map_while(move |function| {
        Some((&*function.name, weights.as_ref()?.of(&function.costs) as f64 / draws as f64))
    });
    costs.filter(|(_, cost)| *cost != 0.0)
}

/// One function on one side.
#[derive(Default)]
struct Seen<'a> {
    calls: u64,
    /// Sorted.
    callers: Vec<&'a str>,
    object: Option<&'a str>,
}

impl Seen<'_> {
    fn has_caller(&self, name: &str) -> bool {
        self.callers.binary_search(&name).is_ok()
    }
}

/// Far smaller than a [`FunctionChange`], since there may be a million.
#[derive(Default)]
struct Row<'a> {
    base: f64,
    head: f64,
    was: Option<&'a str>,
    moved: Vec<&'a str>,
}

fn survey(profile: &Profile, draws: usize) -> FxHashMap<&str, Seen<'_>> {
    let mut seen: Vec<Seen<'_>> = profile
        .call_counts()
        .into_iter()
        .map(|calls| Seen { calls: calls.div_ceil(draws as u64), ..Seen::default() })
        .collect();
    for site in profile.calls.iter().map(|call| call.site).filter(|site| site.caller != site.callee)
    {
        let callers = &mut seen[site.callee].callers;
        // Most have one.
        callers.reserve_exact(usize::from(callers.is_empty()));
        callers.push(&profile.functions[site.caller].name);
    }
    for Seen { callers, .. } in &mut seen {
        callers.sort_unstable();
        callers.dedup();
    }
    profile
        .functions
        .iter()
        .zip(seen)
        .map(|(function, seen)| {
            (&*function.name, Seen { object: function.object.as_deref(), ..seen })
        })
        .collect()
}

struct Pairing<'a> {
    seen: Sides<FxHashMap<&'a str, Seen<'a>>>,
    rows: FxHashMap<&'a str, Row<'a>>,
    /// From base's name to head's.
    renamed: BTreeMap<&'a str, &'a str>,
}

fn pair(profiles: Sides<&Profile>, metric: Metric, draws: usize) -> Pairing<'_> {
    let mut pairing = Pairing {
        seen: profiles.map(|profile| survey(profile, draws)),
        rows: FxHashMap::default(),
        renamed: BTreeMap::new(),
    };
    for side in Side::BOTH {
        for (name, cost) in each_cost(profiles[side], metric, draws) {
            let row = pairing.rows.entry(name).or_default();
            *if side == Side::Base { &mut row.base } else { &mut row.head } = cost.round();
        }
    }
    pairing.pair_renamed();
    pairing.follow_inlining(Side::Base);
    pairing.follow_inlining(Side::Head);
    pairing
}

/// From a name that only one side has to the name that its cost goes by on the other.
#[derive(Default)]
pub struct Aliases {
    /// From base's name to head's.
    pub renamed: BTreeMap<String, String>,
    /// From a function to the one that it is inlined into.
    pub inlined: BTreeMap<String, String>,
}

impl Aliases {
    pub fn between(profiles: Sides<&Profile>) -> Self {
        if profiles.head.weights(Metric::INSTRUCTIONS).is_none() {
            return Self::default();
        }
        let Pairing { seen, rows, renamed } = pair(profiles, Metric::INSTRUCTIONS, 1);
        let one_sided = rows.into_iter().filter(|(name, row)| {
            row.was.is_none() && !(seen.base.contains_key(name) && seen.head.contains_key(name))
        });
        Self {
            renamed: renamed.into_iter().map(|(old, new)| (old.into(), new.into())).collect(),
            inlined: one_sided
                .filter(|(_, row)| row.head <= 1.5 * row.base)
                .filter_map(|(name, row)| Some((name.into(), (*row.moved.first()?).into())))
                .collect(),
        }
    }

    pub fn common<'a>(&'a self, name: &'a str) -> &'a str {
        self.renamed.get(name).or(self.inlined.get(name)).map_or(name, String::as_str)
    }
}

pub fn changes(profiles: Sides<&Profile>, metric: Metric, draws: usize) -> Vec<FunctionChange> {
    pair(profiles, metric, draws).largest_changes(usize::MAX)
}

/// The [`shortlist`] of one run's changes, without the memory that all of them would take.
pub fn listed_changes(
    profiles: Sides<&Profile>,
    metric: Metric,
    total: f64,
) -> (Vec<FunctionChange>, Option<Remainder>) {
    let pairing = pair(profiles, metric, 1);
    let changed = pairing.rows.values().filter(|row| row.head != row.base).count();
    in_order(pairing.largest_changes(LISTED), changed.saturating_sub(LISTED), total)
}

/// Cost is calls times cost per call. Whichever factor grew more is the reason.
pub fn growth(row: &FunctionChange) -> Option<Growth> {
    let calls = row
        .calls
        .filter(|calls| row.delta > 0.0 && calls.head > 0 && !row.name.starts_with(UNNAMED))?;
    if calls.base == 0 {
        return (row.base == 0.0).then_some(Growth::NewlyCalled);
    }
    let call_factor = calls.head as f64 / calls.base as f64;
    Some(if call_factor > 1.0 && call_factor.powi(2) >= row.head / row.base {
        Growth::MoreCalls
    } else {
        Growth::MorePerCall
    })
}

/// `walk` of `a::Tree<T>::walk(int)`.
pub fn last_segment(name: &str) -> String {
    let mut depth = 0_i32;
    let outside_brackets = name.chars().filter(|&c| {
        depth += i32::from("<(".contains(c)) - i32::from(">)".contains(c));
        depth <= 0 && !">)".contains(c)
    });
    let bare: String = outside_brackets.collect();
    bare.rsplit([':', ' ', '.'])
        .find(|part| !part.is_empty() && *part != "const" && !part.starts_with('{'))
        .unwrap_or_default()
        .trim_matches('_')
        .to_owned()
}

impl<'a> Pairing<'a> {
    fn rise(&self, name: &str) -> f64 {
        self.rows.get(name).map_or(0.0, |row| row.head - row.base)
    }

    fn largest_changes(&self, most: usize) -> Vec<FunctionChange> {
        let change = |name: &str| {
            let &Row { base, head, was, ref moved } = &self.rows[name];
            let calls = |side: Side, name| self.seen[side].get(name).map_or(0, |seen| seen.calls);
            let calls = Sides {
                base: calls(Side::Base, was.unwrap_or(name)),
                head: calls(Side::Head, name),
            };
            let row = FunctionChange {
                name: name.into(),
                base,
                head,
                delta: head - base,
                was: was.map(String::from),
                moved: moved.iter().map(|&name| name.into()).collect(),
                calls: Some(calls).filter(|calls| calls.base > 0 || calls.head > 0),
                ..FunctionChange::default()
            };
            FunctionChange { growth: growth(&row), ..row }
        };
        self.most_changed(most, |_, rise| rise != 0.0).into_iter().map(change).collect()
    }

    fn only_on(&self, side: Side) -> Vec<&'a str> {
        let other = &self.seen[side.other()];
        self.most_changed(PAIRED, |name, _| !other.contains_key(name))
    }

    /// The largest change first.
    fn most_changed(&self, most: usize, keep: impl Fn(&str, f64) -> bool) -> Vec<&'a str> {
        let rises = self.rows.iter().map(|(&name, row)| (name, row.head - row.base));
        let mut rises: Vec<(&str, f64)> = rises.filter(|&(name, rise)| keep(name, rise)).collect();
        let order =
            |a: &(&str, f64), b: &(&str, f64)| b.1.abs().total_cmp(&a.1.abs()).then(a.0.cmp(b.0));
        if rises.len() > most {
            rises.select_nth_unstable_by(most, order);
            rises.truncate(most);
        }
        rises.sort_by(order);
        rises.into_iter().map(|(name, _)| name).collect()
    }

    fn pair_renamed(&mut self) {
        let fresh: Vec<(&str, String)> =
            self.only_on(Side::Head).into_iter().map(|name| (name, last_segment(name))).collect();
        let mut candidates = Vec::new();
        for old in self.only_on(Side::Base) {
            let (before, cost, ending) =
                (&self.seen.base[old], self.rows[old].base, last_segment(old));
            // Its cost turned up in its callers, so it was inlined.
            if before
                .callers
                .iter()
                .filter(|caller| self.seen.head.contains_key(*caller))
                .map(|caller| self.rise(caller))
                .sum::<f64>()
                > cost / 2.0
            {
                continue;
            }
            for (new, new_ending) in &fresh {
                let (after, distance) =
                    (&self.seen.head[new], (self.rows[new].head / cost).ln().abs());
                let callers_changed_too = |seen: &Seen<'_>, other: Side| {
                    seen.callers.iter().all(|caller| !self.seen[other].contains_key(caller))
                };
                let same_place = before.callers.iter().any(|caller| after.has_caller(caller))
                    || (callers_changed_too(before, Side::Head)
                        && callers_changed_too(after, Side::Base));
                let same_use =
                    before.calls == after.calls && before.calls > 0 && distance < 4_f64.ln();
                if (!ending.is_empty() && ending == *new_ending && (same_place || distance < 0.1))
                    || (same_place && (distance < 0.1 || same_use))
                {
                    candidates.push((ending != *new_ending, distance, old, *new));
                }
            }
        }
        candidates.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        for (.., old, new) in candidates {
            if self.rows[new].was.is_none()
                && let Some(before) = self.rows.remove(old)
            {
                self.rows
                    .entry(new)
                    .and_modify(|row| (row.base, row.was) = (before.base, Some(old)));
                self.renamed.insert(old, new);
            }
        }
    }

    fn on_head(&self, name: &'a str) -> &'a str {
        self.renamed.get(name).copied().unwrap_or(name)
    }

    /// The functions that call `name` on `side` and no longer do on the other, looking past any
    /// that the other side lacks altogether.
    fn former_callers(&self, side: Side, name: &'a str) -> Vec<&'a str> {
        let across = |name: &'a str| {
            if side == Side::Base {
                self.on_head(name)
            } else {
                self.renamed.iter().find(|(_, new)| **new == name).map_or(name, |(old, _)| old)
            }
        };
        let other = &self.seen[side.other()];
        let (mut found, mut pending, mut visited) = (Vec::new(), vec![name], BTreeSet::new());
        while let Some(callee) = pending.pop() {
            for &caller in self.seen[side]
                .get(callee)
                .iter()
                .flat_map(|seen| &seen.callers)
                .filter(|caller| visited.insert(**caller))
            {
                if !other.contains_key(across(caller)) {
                    pending.push(caller);
                } else if other
                    .get(across(callee))
                    .is_none_or(|seen| !seen.has_caller(across(caller)))
                    && self.seen[side][caller].object == self.seen[side][name].object
                {
                    found.push(self.on_head(caller));
                }
            }
        }
        found
    }

    /// On base: functions that head inlines. On head: functions that it split out.
    fn follow_inlining(&mut self, side: Side) {
        let direction = if side == Side::Base { 1.0 } else { -1.0 };
        let has_lost =
            |name: &str, rise: f64| direction * rise < 0.0 && self.seen[side].contains_key(name);
        for name in self.most_changed(PAIRED, has_lost) {
            let mut hosts = self.former_callers(side, name);
            hosts.sort_by(|a, b| (direction * self.rise(b)).total_cmp(&(direction * self.rise(a))));
            for host in hosts {
                let amount = (-direction * self.rise(name)).min(direction * self.rise(host));
                if amount <= 0.0 {
                    continue;
                }
                for (one, other, sign) in [(host, name, direction), (name, host, -direction)] {
                    self.rows.entry(one).and_modify(|row| {
                        row.base += sign * amount;
                        row.moved.push(other);
                    });
                }
            }
        }
    }
}

/// Keeps the largest changes, real increases first. The remainder makes them sum to `total`.
pub fn shortlist(
    mut rows: Vec<FunctionChange>,
    total: f64,
) -> (Vec<FunctionChange>, Option<Remainder>) {
    // The size of a delta that is noise means nothing, so there the hottest functions are kept.
    let weight =
        |row: &FunctionChange| if row.noise { row.base.max(row.head) } else { row.delta.abs() };
    rows.sort_by(|a, b| a.noise.cmp(&b.noise).then(weight(b).total_cmp(&weight(a))));
    let unlisted = rows.len().saturating_sub(LISTED);
    rows.truncate(LISTED);
    in_order(rows, unlisted, total)
}

fn in_order(
    mut rows: Vec<FunctionChange>,
    unlisted: usize,
    total: f64,
) -> (Vec<FunctionChange>, Option<Remainder>) {
    let is_real_increase = |row: &FunctionChange| !row.noise && row.delta > 0.0;
    rows.sort_by(|a, b| {
        is_real_increase(b).cmp(&is_real_increase(a)).then(b.delta.total_cmp(&a.delta))
    });
    let delta = total - rows.iter().map(|row| row.delta).sum::<f64>();
    (rows, (unlisted > 0 || delta.abs() >= 0.5).then_some(Remainder { functions: unlisted, delta }))
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::model::{CallSite, ProfileBuilder};

    /// Each function with its self cost, its caller, its calls and its total cost.
    pub fn profile(functions: &[(&str, i64, &str, u64, i64)]) -> Profile {
        let mut builder = ProfileBuilder::with_events(&["Ir"]);
        for &(name, cost, caller, count, total) in functions {
            let callee = builder.function(name);
            builder.add_self(callee, &[cost]);
            if !caller.is_empty() {
                let caller = builder.function(caller);
                builder.add_call(
                    CallSite { caller, callee, position: None, recursive: caller == callee },
                    count,
                    &[total],
                );
            }
        }
        builder.finish()
    }

    fn rows(
        base: &[(&str, i64, &str, u64)],
        head: &[(&str, i64, &str, u64)],
    ) -> Vec<(String, f64, Option<Growth>)> {
        let side = |rows: &[(&str, i64, &str, u64)]| {
            profile(
                &rows
                    .iter()
                    .map(|&(name, cost, caller, calls)| (name, cost, caller, calls, cost))
                    .collect::<Vec<_>>(),
            )
        };
        let total =
            head.iter().map(|row| row.1).sum::<i64>() - base.iter().map(|row| row.1).sum::<i64>();
        let (rows, remainder) = listed_changes(
            Sides { base: &side(base), head: &side(head) },
            Metric::INSTRUCTIONS,
            total as f64,
        );
        assert_eq!(remainder, None, "the rows must sum to the total");
        rows.into_iter().map(|row| (row.name, row.delta, row.growth)).collect()
    }

    const BASE: [(&str, i64, &str, u64); 4] = [
        ("main", 10, "", 0),
        ("hot", 900, "main", 1),
        ("leaf", 500, "hot", 9),
        ("small", 100, "main", 4),
    ];

    #[test]
    fn renaming_a_whole_chain_is_not_the_story() {
        let head = [
            ("main", 10, "", 0),
            ("m::warm", 900, "main", 1),
            ("m::tip", 500, "m::warm", 9),
            ("small", 150, "main", 6),
        ];
        assert_eq!(rows(&BASE, &head), [("small".into(), 50.0, Some(Growth::MoreCalls))]);
    }

    #[test]
    fn a_renamed_function_keeps_its_own_increase() {
        let head = [
            ("main", 10, "", 0),
            ("warm", 1800, "main", 1),
            ("leaf", 500, "warm", 9),
            ("small", 100, "main", 4),
        ];
        assert_eq!(rows(&BASE, &head), [("warm".into(), 900.0, Some(Growth::MorePerCall))]);
    }

    #[test]
    fn inlining_and_splitting_out_only_move_cost() {
        let inlined = [("main", 1410, "", 0), ("small", 100, "main", 4), ("extra", 800, "main", 1)];
        assert_eq!(rows(&BASE, &inlined), [("extra".into(), 800.0, Some(Growth::NewlyCalled))]);
        assert_eq!(
            rows(&[("main", 1410, "", 0), ("small", 60, "main", 4)], &BASE),
            [("small".into(), 40.0, Some(Growth::MorePerCall))]
        );
    }
}
