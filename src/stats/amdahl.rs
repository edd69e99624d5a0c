//! Amdahl's law.

/// The whole's speed-up when a part with this `share` becomes `factor` times as fast.
pub fn speed_up(share: f64, factor: f64) -> f64 {
    1.0 / ((1.0 - share) + share / factor)
}

/// The whole's speed-up if the part cost nothing.
pub fn ceiling(share: f64) -> f64 {
    speed_up(share, f64::INFINITY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn worked_values() {
        let values = [ceiling(0.72), speed_up(0.72, 4.0), speed_up(0.3, 5.0), speed_up(0.5, 1.6)];
        assert_eq!(values.map(|value| format!("{value:.3}")), ["3.571", "2.174", "1.316", "1.231"]);
    }
}
