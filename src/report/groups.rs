//! Puts benchmarks together that a report tells of at once.

use std::collections::BTreeMap;

use crate::model::BenchmarkResult;

/// Those with one key together, in the order of each group's first. One without a key stands alone.
pub fn grouped<'a, K: Ord>(
    benchmarks: impl IntoIterator<Item = &'a BenchmarkResult>,
    key: impl Fn(&'a BenchmarkResult) -> Option<K>,
) -> Vec<Vec<&'a BenchmarkResult>> {
    let (mut groups, mut places) = (Vec::<Vec<_>>::new(), BTreeMap::new());
    for benchmark in benchmarks {
        let place = key(benchmark).map(|key| *places.entry(key).or_insert(groups.len()));
        match place.and_then(|place| groups.get_mut(place)) {
            Some(group) => group.push(benchmark),
            None => groups.push(vec![benchmark]),
        }
    }
    groups
}
