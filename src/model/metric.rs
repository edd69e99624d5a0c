//! Everything that can be measured, and the limits on it.

use std::collections::BTreeMap;

use super::Unit;

/// A difference that never fails, however large a part of base it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Floor {
    None,
    Absolute(u64),
    /// In all of a region's iterations together. A whole process has none.
    InRegion(u64),
    /// The benchmark's `time_floor`.
    Configured,
}

/// The smallest part of a run for which a metric can be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    AnyRegion,
    /// Any but one that the program marks with requests, which only Callgrind hears.
    UnmarkedRegion,
    WholeProcess,
    /// Whatever the benchmark reports it for.
    Reported,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Metric {
    /// The key in the JSON report and in `[thresholds]`.
    pub key: &'static str,
    pub label: &'static str,
    /// The profile events that add up to it, with their weights. Empty for native metrics.
    pub events: &'static [(&'static str, i64)],
    pub unit: Unit,
    pub floor: Floor,
    pub scope: Scope,
}

pub const fn simulated(
    key: &'static str,
    label: &'static str,
    events: &'static [(&'static str, i64)],
) -> Metric {
    Metric { key, label, events, unit: Unit::Count, floor: Floor::None, scope: Scope::AnyRegion }
}

pub const fn native(key: &'static str, label: &'static str, unit: Unit) -> Metric {
    Metric { key, label, events: &[], unit, floor: Floor::None, scope: Scope::WholeProcess }
}

impl Metric {
    pub const INSTRUCTIONS: Metric = simulated("instructions", "instructions", &[("Ir", 1)]);
    /// L1 hits + 5 × last-level hits + 35 × memory accesses, rearranged by event. The place of the
    /// code alone can cause a few cache misses, hence the floor.
    pub const CYCLES: Metric = Metric {
        floor: Floor::InRegion(500),
        ..simulated(
            "cycles",
            "estimated cycles",
            &[
                ("Ir", 1),
                ("Dr", 1),
                ("Dw", 1),
                ("I1mr", 4),
                ("D1mr", 4),
                ("D1mw", 4),
                ("ILmr", 30),
                ("DLmr", 30),
                ("DLmw", 30),
            ],
        )
    };
    pub const BRANCH_MISSES: Metric =
        simulated("branch_misses", "mispredicted branches", &[("Bcm", 1), ("Bim", 1)]);
    pub const SYSTEM_CALLS: Metric = simulated("system_calls", "system calls", &[("sysCount", 1)]);
    /// It is too noisy to report. It tells a wait from work.
    pub const TIME_IN_CALLS: Metric = Metric {
        unit: Unit::Nanoseconds,
        ..simulated("time_in_calls", "time in system calls", &[("sysTime", 1000)])
    };
    pub const ALLOCATIONS: Metric = Metric {
        scope: Scope::UnmarkedRegion,
        ..simulated("allocations", "allocations", &[("blocks", 1)])
    };
    pub const ALLOCATED_BYTES: Metric = Metric {
        unit: Unit::Bytes,
        scope: Scope::UnmarkedRegion,
        ..simulated("allocated_bytes", "allocated bytes", &[("bytes", 1)])
    };
    pub const SAMPLES: Metric = simulated("samples", "samples", &[("samples", 1)]);
    /// Whatever a saved Callgrind file counts in place of instructions.
    pub const COST: Metric = simulated("cost", "cost", &[("cost", 1)]);

    pub const TIME: Metric = Metric {
        floor: Floor::Configured,
        scope: Scope::AnyRegion,
        ..native("time", "time", Unit::Nanoseconds)
    };
    /// The kernel updates a process's resident size in batches, hence the floor.
    pub const PEAK_MEMORY: Metric = Metric {
        floor: Floor::Absolute(1 << 20),
        ..native("peak_memory", "peak memory", Unit::Bytes)
    };
    /// These two come beside a whole process's time, where its region could be timed by itself.
    pub const REGION_TIME: Metric = native("region_time", "time", Unit::Nanoseconds);
    pub const REGION_ENTRIES: Metric = native("region_entries", "entries", Unit::Count);
    pub const USER_TIME: Metric = native("user_time", "user time", Unit::Nanoseconds);
    pub const SYSTEM_TIME: Metric = native("system_time", "system time", Unit::Nanoseconds);
    pub const TASK_CLOCK: Metric = native("task_clock", "task clock", Unit::Nanoseconds);
    pub const PAGE_FAULTS: Metric = native("page_faults", "page faults", Unit::Count);
    pub const CONTEXT_SWITCHES: Metric =
        native("context_switches", "context switches", Unit::Count);
    pub const READ_CALLS: Metric = native("read_calls", "read calls", Unit::Count);
    pub const WRITE_CALLS: Metric = native("write_calls", "write calls", Unit::Count);
    pub const BYTES_READ: Metric = native("bytes_read", "bytes read", Unit::Bytes);
    pub const BYTES_WRITTEN: Metric = native("bytes_written", "bytes written", Unit::Bytes);
    pub const CPU_CYCLES: Metric = native("cpu_cycles", "CPU cycles", Unit::Count);
    pub const CACHE_MISSES: Metric = native("cache_misses", "cache misses", Unit::Count);
    pub const IPC: Metric = native("ipc", "instructions per cycle", Unit::Ratio);
    pub const CACHE_MISS_RATE: Metric =
        native("cache_miss_rate", "cache miss rate", Unit::Fraction);
    pub const BRANCH_MISS_RATE: Metric =
        native("branch_miss_rate", "branch miss rate", Unit::Fraction);

    /// These take the limits on time and on instructions, and have none of their own.
    pub const OF_SAVED_PROFILES: [Metric; 2] = [Self::SAMPLES, Self::COST];

    pub(super) const GATED: [Metric; 9] = [
        Self::INSTRUCTIONS,
        Self::CYCLES,
        Self::BRANCH_MISSES,
        Self::ALLOCATIONS,
        Self::ALLOCATED_BYTES,
        Self::TIME,
        Self::PEAK_MEMORY,
        Self::SAMPLES,
        Self::COST,
    ];

    pub const SIMULATED_DETAILS: [Metric; 9] = [
        simulated("data_reads", "data reads", &[("Dr", 1)]),
        simulated("data_writes", "data writes", &[("Dw", 1)]),
        simulated("i1_misses", "I1 misses", &[("I1mr", 1)]),
        simulated("d1_read_misses", "D1 read misses", &[("D1mr", 1)]),
        simulated("d1_write_misses", "D1 write misses", &[("D1mw", 1)]),
        simulated("ll_instruction_misses", "LL instruction misses", &[("ILmr", 1)]),
        simulated("ll_read_misses", "LL read misses", &[("DLmr", 1)]),
        simulated("ll_write_misses", "LL write misses", &[("DLmw", 1)]),
        Self::SYSTEM_CALLS,
    ];

    pub const NATIVE_DETAILS: [Metric; 14] = [
        Self::USER_TIME,
        Self::SYSTEM_TIME,
        Self::TASK_CLOCK,
        Self::PAGE_FAULTS,
        Self::CONTEXT_SWITCHES,
        Self::READ_CALLS,
        Self::WRITE_CALLS,
        Self::BYTES_READ,
        Self::BYTES_WRITTEN,
        Self::CPU_CYCLES,
        Self::IPC,
        Self::CACHE_MISSES,
        Self::CACHE_MISS_RATE,
        Self::BRANCH_MISS_RATE,
    ];
}

impl serde::Serialize for Metric {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.key)
    }
}

/// The largest rise that passes, as a fraction, for each metric that has been given one.
/// `None` is "off": measured and reported, but not gated.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Limits(pub BTreeMap<Metric, Option<f64>>);

impl Limits {
    pub fn defaults() -> Self {
        Self(
            [
                (Metric::INSTRUCTIONS, Some(0.02)),
                (Metric::CYCLES, Some(0.10)),
                (Metric::TIME, Some(0.10)),
                (Metric::PEAK_MEMORY, Some(0.25)),
            ]
            .into(),
        )
    }

    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.0.get(&metric).copied().flatten()
    }

    pub fn is_default(&self, metric: Metric) -> bool {
        self.get(metric).is_some_and(|limit| Self::defaults().get(metric) == Some(limit))
    }

    pub fn mentions(&self, metric: Metric) -> bool {
        self.0.contains_key(&metric)
    }

    /// The figures that it mentions.
    pub fn figures(&self) -> impl Iterator<Item = Metric> {
        self.0.keys().copied().filter(|metric| metric.is_figure())
    }

    /// The flags that would set these limits.
    pub fn as_flags(&self) -> Vec<String> {
        let flag = |(&metric, limit): (&Metric, &Option<f64>)| {
            let key = if metric == Metric::INSTRUCTIONS {
                String::new()
            } else {
                format!("{}=", metric.key)
            };
            [
                "--threshold".into(),
                format!("{key}{}", limit.map_or("off".into(), super::units::limit)),
            ]
        };
        self.0.iter().flat_map(flag).collect()
    }

    pub fn overlay(&mut self, other: &Limits) {
        self.0.extend(&other.0);
    }
}
