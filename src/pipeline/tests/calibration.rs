//! The rates that the manual states, by seeded simulation of noisy changes at their limits.
//!
//! `PERFGATE_SIMULATIONS=1000 cargo test --lib calibration -- --include-ignored --nocapture` prints a
//! finer table.

use super::program::Program;
use super::script::{Script, bench};
use crate::model::*;

struct Kind {
    name: &'static str,
    settings: &'static str,
    /// Of both sides.
    noise: fn(&mut Program),
    /// Makes head worse by so many times its limit.
    worsen: fn(&mut Program, f64),
}

fn counts(it: &mut Program, limits: f64) {
    it.instructions *= 1.0 + 0.02 * limits;
}

fn time(it: &mut Program, limits: f64) {
    it.seconds *= 1.0 + 0.1 * limits;
}

fn share(it: &mut Program, limits: f64) {
    it.hot = 0.1 + 0.1 * limits;
}

const ONLY_COUNTS: &str = "thresholds = { cycles = 'off', time = 'off' }";
const ONLY_TIME: &str = "thresholds = { instructions = 'off', cycles = 'off' }";
const ONLY_BUDGET: &str = "budgets = { hot = '20%' }\nthresholds = { instructions = 'off', cycles = 'off', time = 'off' }";

/// Each has one claim, which so gets all of the false-alarm rate.
const KINDS: [Kind; 9] = [
    Kind {
        name: "counts, 0.05% noise",
        settings: ONLY_COUNTS,
        noise: |it| it.noise = 0.0005,
        worsen: counts,
    },
    Kind {
        name: "counts, 1% noise",
        settings: ONLY_COUNTS,
        noise: |it| it.noise = 0.01,
        worsen: counts,
    },
    Kind {
        name: "counts, two levels",
        settings: ONLY_COUNTS,
        noise: |it| it.bad_seeds = 0.5,
        worsen: counts,
    },
    Kind {
        name: "time, 3% noise",
        settings: ONLY_TIME,
        noise: |it| it.jitter = 0.03,
        worsen: time,
    },
    Kind {
        name: "time, with bursts",
        settings: ONLY_TIME,
        noise: |it| (it.jitter, it.bursts) = (0.03, 0.2),
        worsen: time,
    },
    Kind {
        name: "routine, 3% noise",
        settings: ONLY_TIME,
        noise: |it| (it.can_stay, it.seconds, it.jitter) = (true, 1e-4, 0.03),
        worsen: time,
    },
    Kind {
        name: "routine, with bursts",
        settings: ONLY_TIME,
        noise: |it| (it.can_stay, it.seconds, it.jitter, it.bursts) = (true, 1e-4, 0.03, 0.2),
        worsen: time,
    },
    Kind {
        name: "budget, sampled",
        settings: ONLY_BUDGET,
        noise: |it| it.hot_noise = 0.02,
        worsen: share,
    },
    Kind {
        name: "budget, counted",
        settings: ONLY_BUDGET,
        noise: |it| (it.hot_noise, it.sampled_as) = (0.02, "other"),
        worsen: share,
    },
];

fn simulations() -> u64 {
    std::env::var("PERFGATE_SIMULATIONS").map_or(100, |count| count.parse().unwrap())
}

/// The parts of the runs that end as regressed, and as cleared.
fn rates(kind: &Kind, limits: f64) -> (f64, f64) {
    let script = Script::new(&bench("a", kind.settings)).with("a", &Side::BOTH, kind.noise);
    let mut script = script.with("a", &[Side::Head], |it| (kind.worsen)(it, limits));
    let (mut regressed, mut cleared, count) = (0.0, 0.0, simulations());
    for seed in 0..count {
        script = script.seeded(seed);
        match script.run().report.benchmarks[0].status {
            Status::Regressed => regressed += 1.0,
            Status::Unchanged | Status::Improved => cleared += 1.0,
            status => assert_eq!(status, Status::Inconclusive, "{}", kind.name),
        }
    }
    let (regressed, cleared) = (regressed / count as f64, cleared / count as f64);
    println!(
        "{:22} at {limits:.2} limits: {:5.1}% fail, {:5.1}% are cleared",
        kind.name,
        100.0 * regressed,
        100.0 * cleared
    );
    (regressed, cleared)
}

/// A rate, and two of its standard errors in this many runs.
fn at_most(rate: f64) -> f64 {
    rate + 2.0 * (rate * (1.0 - rate) / simulations() as f64).sqrt()
}

#[test]
#[ignore = "slow"]
fn a_change_just_under_its_limit_fails_once_in_a_hundred_at_most() {
    KINDS.iter().for_each(|kind| assert!(rates(kind, 0.98).0 <= at_most(0.01), "{}", kind.name));
}

#[test]
#[ignore = "slow"]
fn a_change_just_over_its_limit_is_seldom_cleared() {
    for kind in &KINDS {
        let mut program = Program::default();
        (kind.noise)(&mut program);
        // In both screening draws, base may be at its high level and head at its low one.
        let hidden = (program.bad_seeds * (1.0 - program.bad_seeds)).powi(2);
        assert!(rates(kind, 1.02).1 <= at_most(0.04 + hidden), "{}", kind.name);
    }
}

#[test]
fn noise_neither_hides_a_clear_regression_nor_spoils_a_neutral_change() {
    for kind in &KINDS {
        assert!(rates(kind, 4.0).0 >= 0.85 && rates(kind, 0.0).0 <= at_most(0.01), "{}", kind.name);
    }
}
