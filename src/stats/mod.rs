//! Estimates and their intervals. `risk` is always the chance of missing on one given side.

pub mod amdahl;
pub mod change_points;
mod paired;
mod share;

pub use paired::{LOOKS, changes, mean_interval, median_change, median_interval, ratio_of_means};
pub use share::{PooledShare, Share};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn around(centre: f64, half_width: f64) -> Self {
        Self { low: centre - half_width, high: centre + half_width }
    }

    /// The smallest interval that holds all of `values`.
    pub fn spanning(values: impl IntoIterator<Item = f64>) -> Self {
        let empty = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };
        values.into_iter().fold(empty, |span, value| Self {
            low: span.low.min(value),
            high: span.high.max(value),
        })
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

pub fn median(values: &[f64]) -> f64 {
    let sorted = sorted(values.iter().copied());
    match sorted.len() {
        0 => 0.0,
        count => (sorted[(count - 1) / 2] + sorted[count / 2]) / 2.0,
    }
}

pub fn standard_deviation(values: &[f64]) -> f64 {
    let centre = mean(values);
    let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
    (squares / (values.len().max(2) - 1) as f64).sqrt()
}

pub fn standard_error(values: &[f64]) -> f64 {
    standard_deviation(values) / (values.len().max(1) as f64).sqrt()
}

/// The gap between the largest and the smallest value, as a share of the mean.
pub fn relative_range(values: &[f64]) -> f64 {
    let span = Interval::spanning(values.iter().copied());
    if span.high > span.low { (span.high - span.low) / mean(values) } else { 0.0 }
}

/// The relative change. A rise from zero is taken from one unit, so that it stays finite.
pub fn change(base: f64, head: f64) -> f64 {
    (head - base) / if base == 0.0 { 1.0 } else { base }
}

pub fn normal_multiplier(risk: f64) -> f64 {
    Normal::standard().inverse_cdf(1.0 - risk)
}

/// Student's multiplier for the mean of `count` values.
pub fn student_multiplier(risk: f64, count: usize) -> f64 {
    StudentsT::new(0.0, 1.0, (count.max(2) - 1) as f64)
        .map_or(f64::INFINITY, |distribution| distribution.inverse_cdf(1.0 - risk))
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

#[cfg(test)]
pub fn gaussian(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}
