//! Finds where a noisy series moved to another level.

use std::collections::BTreeSet;
use std::ops::Range;

use super::median;

/// A level that is held for fewer points could be a busy spell on the runner.
const SHORTEST_LEVEL: usize = 3;
/// With fewer points, the noise cannot be told.
pub const FEWEST_POINTS: usize = 8;
/// The upper quartile of the gap between two standard normal values.
const QUARTILE_GAP: f64 = 0.954;

/// The standard deviation of the scatter. Changes that all go one way, or are rare, are no scatter.
pub fn scatter(values: &[f64]) -> f64 {
    if values.len() < FEWEST_POINTS {
        return 0.0;
    }
    let mut gaps: Vec<f64> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let (low, high) = (gaps.len() / 4, gaps.len() - 1 - gaps.len() / 4);
    let [fall, rise] = [low, high].map(|rank| *gaps.select_nth_unstable_by(rank, f64::total_cmp).1);
    rise.min(-fall).max(0.0) / QUARTILE_GAP
}

/// The index at which each new level starts.
///
/// This is seeded binary segmentation: windows of every scale each propose their best split, and
/// the strongest proposals win. It finds a short bump in a long series, in O(n log n).
pub fn change_points(values: &[f64]) -> Vec<usize> {
    if values.len() < FEWEST_POINTS {
        return Vec::new();
    }
    let noise = noise(values);
    let sums = Sums::of(&without_spikes(values, noise));
    let count = values.len() as f64;
    // The last term pays for estimating the noise from few points.
    let penalty = noise * noise * (3.0 * count.ln() + 10.0) * (1.0 + 30.0 / count);
    let split = |window| sums.best_split(window).filter(|&(_, gain)| gain > penalty.max(1e-12));

    let mut proposals: Vec<(Range<usize>, (usize, f64))> =
        windows(values.len()).filter_map(|window| Some((window.clone(), split(window)?))).collect();
    proposals.sort_by(|(_, a), (_, b)| b.1.total_cmp(&a.1));
    let mut chosen = BTreeSet::new();
    for (window, (at, _)) in proposals {
        if chosen.range(window.start + 1..window.end).next().is_none() {
            chosen.insert(at);
        }
    }
    // A window that held two changes may have split between them, so each is placed again.
    let mut points: Vec<usize> = Vec::new();
    for end in chosen.iter().copied().chain([values.len()]).skip(1) {
        points.extend(split(points.last().copied().unwrap_or(0)..end).map(|(at, _)| at));
    }
    points
}

fn noise(values: &[f64]) -> f64 {
    let gaps: Vec<f64> = values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    let typical = median(&gaps);
    // A median alone would miss a long tail, and a mean alone would count the steps themselves.
    let squares: f64 = gaps.iter().map(|gap| gap.min(4.0 * typical).powi(2)).sum();
    (squares / gaps.len() as f64 / 2.0).sqrt().max(typical / QUARTILE_GAP)
}

/// Replaces each value that lies far from the median of its neighbours, which keeps edges sharp.
fn without_spikes(values: &[f64], noise: f64) -> Vec<f64> {
    const WIDTH: usize = 2 * SHORTEST_LEVEL - 1;
    let tamed = |(index, &value): (usize, &f64)| {
        let start = index.saturating_sub(WIDTH / 2).min(values.len() - WIDTH);
        let mut near: [f64; WIDTH] = std::array::from_fn(|offset| values[start + offset]);
        if near.iter().all(|other| (other - value).abs() <= 3.0 * noise) {
            return value;
        }
        near.sort_unstable_by(f64::total_cmp);
        if (value - near[WIDTH / 2]).abs() > 3.0 * noise { near[WIDTH / 2] } else { value }
    };
    values.iter().enumerate().map(tamed).collect()
}

/// The whole, then ever shorter windows that overlap by half.
fn windows(count: usize) -> impl Iterator<Item = Range<usize>> {
    let lengths = std::iter::successors(Some(count), |length| Some(length / 2));
    lengths.take_while(|&length| length >= 2 * SHORTEST_LEVEL).flat_map(move |length| {
        let starts = (0..count - length).step_by(length / 2).chain([count - length]);
        starts.map(move |start| start..start + length)
    })
}

/// The sum of the values before each index.
struct Sums(Vec<f64>);

impl Sums {
    fn of(values: &[f64]) -> Self {
        let running = values.iter().scan(0.0, |sum, value| {
            *sum += value - values[0];
            Some(*sum)
        });
        Self([0.0].into_iter().chain(running).collect())
    }

    /// Where two means fit best, and how much less squared error they leave than one.
    fn best_split(&self, Range { start, end }: Range<usize>) -> Option<(usize, f64)> {
        let count = end.checked_sub(start)? as f64;
        let mean = (self.0[end] - self.0[start]) / count;
        let mut best: Option<(usize, f64)> = None;
        for at in start + SHORTEST_LEVEL..(end + 1).saturating_sub(SHORTEST_LEVEL) {
            let left = (at - start) as f64;
            let excess = self.0[at] - self.0[start] - left * mean;
            let gain = excess * excess * count / (left * (count - left));
            if best.is_none_or(|(_, most)| gain > most) {
                best = Some((at, gain));
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::gaussian;

    /// 3% of noise, and one run in fifty hit by a neighbour.
    fn series(random: &mut fastrand::Rng, count: usize, level: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut value = |index| {
            level(index) + 0.03 * gaussian(random) + if random.f64() < 0.02 { 0.5 } else { 0.0 }
        };
        (0..count).map(&mut value).collect()
    }

    #[test]
    fn noise_and_spikes_are_not_changes() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [8, 12, 30, 300] {
            let alarms = (0..500)
                .filter(|_| !change_points(&series(&mut random, count, |_| 0.0)).is_empty())
                .count();
            assert!(alarms <= 10, "{alarms} of 500 series of {count}");
        }
    }

    #[test]
    fn a_step_and_a_short_bump_are_found_at_their_commits() {
        let mut random = fastrand::Rng::with_seed(2);
        let level = |index| match index {
            100..110 => 0.2,
            400.. => 0.15,
            _ => 0.0,
        };
        let is_right = |found: Vec<usize>| {
            found.len() == 3
                && found.iter().zip([100, 110, 400]).all(|(at, truth)| at.abs_diff(truth) <= 1)
        };
        let right =
            (0..200).filter(|_| is_right(change_points(&series(&mut random, 600, level)))).count();
        assert!(right >= 180, "{right} of 200");
    }

    #[test]
    fn a_staircase_is_not_scatter() {
        let stairs: Vec<f64> = (0..20).map(|step| f64::from(step * step)).collect();
        assert_eq!(scatter(&stairs), 0.0);
        let mut random = fastrand::Rng::with_seed(3);
        assert!((scatter(&series(&mut random, 4000, |_| 0.0)) - 0.03).abs() < 0.004);
        assert_eq!(change_points(&[1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0, 2.0]), [4]);
    }
}
