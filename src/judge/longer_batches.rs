//! Looks for a cost that short batches never get to. A harness may repeat the set-up for each batch,
//! so a short one never fills a buffer or a heap.

use crate::judge::time_intervals::CLEARING_RISK;
use crate::model::{ShortBatches, Side, Sides};
use crate::stats;

/// The numbers of pairs at which they are looked at.
const LOOKS: [usize; 4] = [4, 8, 16, 32];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Longer {
    /// This side is to take one more.
    Wanted(Side),
    Level,
    Suspect,
}

/// `allowed` is the largest rise that passes.
///
/// The median alone clears. Longer batches are too noisy for an interval to, and their round's
/// short ones have given that.
pub fn assess(round: Sides<&ShortBatches>, allowed: f64) -> Longer {
    let Sides { base, head } = round.map(|it| it.longer.as_slice());
    // Most routines keep their pace, and then base need take none.
    let usual = stats::median(&Vec::from_iter(round.base.per_iteration()));
    if head.first().is_some_and(|&first| stats::change(usual, first) <= allowed) {
        return Longer::Level;
    }
    for pairs in LOOKS {
        let (Some(on_base), Some(on_head)) = (base.get(..pairs), head.get(..pairs)) else {
            return Longer::Wanted(if base.len() < head.len() { Side::Base } else { Side::Head });
        };
        match stats::median_ratio(on_base, on_head, CLEARING_RISK) {
            (change, _) if change <= allowed => return Longer::Level,
            (_, Some(interval)) if interval.low > allowed => break,
            _ => {}
        }
    }
    Longer::Suspect
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its end and each side's batches, where short batches take 1 and longer ones what `time` says.
    fn round(mut time: impl FnMut(Side) -> f64) -> (Longer, Sides<usize>) {
        let short = ShortBatches { iterations: 1, nanoseconds: vec![1.0; 12], longer: Vec::new() };
        let mut round = Sides::from_fn(|_| short.clone());
        loop {
            match assess(round.as_ref(), 0.1) {
                Longer::Wanted(side) => round[side].longer.push(time(side)),
                end => return (end, round.map(|it| it.longer.len())),
            }
        }
    }

    #[test]
    fn base_takes_them_only_to_excuse_head() {
        let steady = |base, head| round(|side| Sides { base, head }[side]);
        assert_eq!(steady(1.0, 1.05), (Longer::Level, Sides { base: 0, head: 1 }));
        assert_eq!(steady(2.0, 2.1), (Longer::Level, Sides { base: 4, head: 4 }));
        assert_eq!(steady(1.0, 1.2), (Longer::Suspect, Sides { base: 8, head: 8 }));
        assert_eq!(steady(2.0, 2.4), (Longer::Suspect, Sides { base: 8, head: 8 }));
    }

    #[test]
    fn noise_seldom_makes_a_suspect_or_hides_a_large_cost() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut suspects = |base: f64, head: f64| {
            let mut noisy =
                |side| Sides { base, head }[side] * (0.15 * stats::gaussian(&mut random)).exp();
            (0..2000).filter(|_| round(&mut noisy).0 == Longer::Suspect).count()
        };
        assert!(suspects(1.0, 1.0) < 20);
        assert!(suspects(1.3, 1.3) < 40);
        assert!(suspects(1.0, 1.6) > 1960);
    }
}
