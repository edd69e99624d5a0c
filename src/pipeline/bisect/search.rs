//! Decides which commit to measure next.
//!
//! Halving on "over the limit or not" would blame whichever commit happened to cross the limit.
//! This halves the gap that holds the most of the rise, so it also finds a rise that is spread.

use std::collections::{BTreeMap, BTreeSet};

/// One commit is the cause when it holds this much of the rise.
pub const DOMINANT: f64 = 0.8;
/// A smaller part is not worth measurements, unless it is over the limit by itself.
const MINOR: f64 = 0.05;
const LISTED: usize = 5;

/// Commits are numbered from 0, the good one.
pub struct Search {
    /// The logarithm of each measured commit's cost over the good one's.
    levels: BTreeMap<usize, f64>,
    skipped: BTreeSet<usize>,
    total: f64,
    /// The benchmark's limit, on the same scale.
    limit: f64,
}

/// Two measured commits with none between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gap {
    pub from: usize,
    pub to: usize,
    /// The part of the whole rise that comes here and stays until the bad commit.
    pub share: f64,
    /// The change of level, lasting or not.
    pub step: f64,
}

impl Search {
    pub fn new(bad: usize, total: f64, limit: f64) -> Self {
        Self { levels: [(0, 0.0), (bad, total)].into(), skipped: BTreeSet::new(), total, limit }
    }

    /// `None` for a commit that cannot be measured.
    pub fn note(&mut self, commit: usize, level: Option<f64>) {
        match level {
            Some(level) => drop(self.levels.insert(commit, level)),
            None => drop(self.skipped.insert(commit)),
        }
    }

    pub fn next(&self) -> Option<usize> {
        // Before a fall there may be a rise that did not last, and after it the one that did.
        let falls =
            self.gaps().into_iter().filter(|gap| -gap.step > self.limit.max(self.total / 4.0));
        falls.chain(self.rises()).find_map(|gap| self.middle(gap))
    }

    /// The gaps that are worth naming, the largest first.
    pub fn rises(&self) -> Vec<Gap> {
        let mut gaps = self.gaps();
        gaps.sort_by(|a, b| b.share.total_cmp(&a.share).then(a.from.cmp(&b.from)));
        let is_spread = gaps[0].share < DOMINANT;
        let counts = |gap: &Gap| {
            gap.share * self.total > self.limit || (is_spread && gap.share > MINOR * gaps[0].share)
        };
        let others = gaps[1..].iter().copied().filter(counts);
        [gaps[0]].into_iter().chain(others).take(LISTED).collect()
    }

    fn gaps(&self) -> Vec<Gap> {
        let mut lowest_since = self.total;
        let later = self.levels.iter().rev();
        let gap = |((&to, &after), (&from, &before)): ((&usize, &f64), (&usize, &f64))| {
            let lasting = lowest_since;
            lowest_since = lowest_since.min(before).max(0.0);
            Gap { from, to, share: (lasting - lowest_since) / self.total, step: after - before }
        };
        later.clone().zip(later.skip(1)).map(gap).collect()
    }

    /// The middle of the longest untried run, since broken commits come in runs.
    fn middle(&self, gap: Gap) -> Option<usize> {
        let tried = self.skipped.range(gap.from..gap.to).copied();
        let tried: Vec<usize> = [gap.from].into_iter().chain(tried).chain([gap.to]).collect();
        let widest = tried.windows(2).max_by_key(|ends| ends[1] - ends[0])?;
        (widest[1] - widest[0] > 1).then(|| widest[0].midpoint(widest[1]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rises that are found, and the number of commits tried.
    fn search(bad: usize, level: impl Fn(usize) -> Option<f64>) -> (Vec<(usize, usize)>, usize) {
        let (mut search, mut tried) = (Search::new(bad, level(bad).unwrap(), 0.02), 0);
        while let Some(next) = search.next() {
            search.note(next, level(next));
            tried += 1;
        }
        (search.rises().iter().map(|gap| (gap.from, gap.to)).collect(), tried)
    }

    fn from(start: usize, size: f64, commit: usize) -> f64 {
        if commit >= start { size } else { 0.0 }
    }

    #[test]
    fn one_cause_takes_a_binary_search() {
        for cause in 1..=64 {
            let found = search(64, |commit| Some(from(cause, 0.1, commit)));
            assert_eq!(found, (vec![(cause - 1, cause)], 6));
        }
    }

    #[test]
    fn broken_commits_and_noise_never_move_the_blame() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let cause = random.usize(1..=64);
            let level = |commit| {
                let noise = 0.01 * (random.f64() - 0.5);
                (commit % 64 == 0 || random.f64() > 0.3).then_some(from(cause, 0.1, commit) + noise)
            };
            let levels: Vec<Option<f64>> = (0..=64).map(level).collect();
            let before = (0..cause).rfind(|&commit| levels[commit].is_some()).unwrap();
            let after = (cause..=64).find(|&commit| levels[commit].is_some()).unwrap();
            assert_eq!(search(64, |commit| levels[commit]).0, [(before, after)]);
        }
    }

    #[test]
    fn a_rise_that_was_reverted_is_not_blamed() {
        let level = |commit| from(20, 0.5, commit) - from(36, 0.5, commit) + from(50, 0.05, commit);
        assert_eq!(search(64, |commit| Some(level(commit))).0, [(49, 50)]);
    }

    #[test]
    fn a_spread_rise_is_listed_by_size() {
        let level = |at| from(9, 0.01, at) + from(30, 0.018, at) + from(55, 0.014, at);
        assert_eq!(search(64, |commit| Some(level(commit))).0, [(29, 30), (54, 55), (8, 9)]);
    }
}
