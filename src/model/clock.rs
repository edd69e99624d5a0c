//! A program's use of the clock.

use serde::{Deserialize, Serialize};

use super::{Function, Metric, Profile};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ClockUse {
    pub reads: u64,
    /// What those reads took. It follows their number, where an instrument counts no calls.
    pub instructions: i64,
    /// Alarms and timers that were set.
    pub timers: u64,
}

/// How often a whole process tree read the clock at full speed.
#[derive(Clone, Copy, Debug)]
pub struct NativeClockUse {
    /// Zero for a program that goes past the C library.
    pub reads: u64,
    /// Of a harness's routine.
    pub iterations: u64,
}

/// Not Go's `nanotime`, which its scheduler reads too.
const READS: [&str; 10] = [
    "clock_gettime",
    "clock_gettime64",
    "gettimeofday",
    "gettimeofday_syscall",
    "time",
    "time_syscall",
    "clock",
    "time.Now",
    "time.Since",
    "time.Until",
];

/// The C library's own names for a function start with underscores.
fn is_among(function: &str, names: &[&str]) -> bool {
    names.contains(&function.trim_start_matches('_'))
}

impl Profile {
    pub fn calls_of(&self, names: &[&str]) -> u64 {
        let is_named = |name: &str| is_among(name, names);
        // Cachegrind records no calls, only that a function ran.
        if self.calls.is_empty() {
            return self.functions.iter().filter(|function| is_named(&function.name)).count()
                as u64;
        }
        self.calls_to(is_named).map(|call| call.count).sum()
    }

    pub fn time_in_calls(&self) -> f64 {
        self.weights(Metric::TIME_IN_CALLS).map_or(0.0, |it| self.total(&it) as f64)
    }

    pub fn clock_use(&self) -> ClockUse {
        let is_read = |function: &Function| is_among(&function.name, &READS);
        let weights = self.weights(Metric::INSTRUCTIONS);
        ClockUse {
            reads: self.calls_of(&READS),
            instructions: weights.map_or(0, |weights| self.self_cost(&weights, is_read)),
            timers: self.calls_of(&["alarm", "setitimer", "timer_settime"]),
        }
    }
}
