//! Says in one sentence what kind of cost grew.

use crate::diagnostic::some_of;
use crate::model::units::{amount, change, percent, signed};
use crate::model::{
    BenchmarkResult, Change, EditedCode, EffectKind, FunctionChange, MORE_WORK, Metric, Profile,
    Sides, Status, Unit, is_source,
};

/// A kind of cost, and the sentence that tells of it.
type Diagnosis = (EffectKind, String);

pub fn diagnose(result: &BenchmarkResult) -> Option<String> {
    find(result).map(|(_, sentence)| sentence)
}

pub fn kind(result: &BenchmarkResult) -> Option<EffectKind> {
    find(result).map(|(kind, _)| kind)
}

/// For a figure that a command reports itself, which no profile speaks for.
pub fn suspects(edits: &[EditedCode], change: &Change) -> Option<String> {
    let place = |it: &EditedCode| match &it.function {
        Some(function) => format!("{function} ({}:{})", it.file, it.line),
        None => format!("{}:{}", it.file, it.line),
    };
    let ran = Vec::from_iter(edits.iter().filter(|it| it.ran == Some(true)).map(place));
    if !ran.is_empty() {
        return Some(format!("The edited code that ran is {}.", some_of(ran)));
    }
    let mut files = Vec::from_iter(change.hunks.keys());
    files.sort_by_key(|path| !is_source(path.as_ref()));
    let names = some_of(&files);
    (!files.is_empty()).then(|| format!("This change edits {names}."))
}

fn find(result: &BenchmarkResult) -> Option<Diagnosis> {
    let (leading, outcome) =
        result.leading().filter(|(_, outcome)| outcome.status == Some(Status::Regressed))?;
    let view = View(result);
    let work = view.change(Metric::INSTRUCTIONS);
    let work_is_flat = work.is_some_and(|work| work < outcome.change.unwrap_or(0.0) / 3.0);
    let instructions =
        work.map_or_else(String::new, |work| format!(" Instructions changed by {}.", change(work)));
    let slower = || {
        let sentence = "Slower instructions: the extra time is spent in the program itself, on costlier operations, mispredicted branches or memory stalls.";
        (work_is_flat && view.is_spent_computing())
            .then(|| (EffectKind::SlowerInstructions, format!("{sentence}{instructions}")))
    };
    let outside = view.outside_the_program().or_else(|| view.in_system_calls());
    let found = match leading {
        Metric::INSTRUCTIONS if view.time_outgrew_work() => outside.or_else(|| view.memory_bound()),
        Metric::INSTRUCTIONS | Metric::CYCLES => view.memory_bound(),
        Metric::BRANCH_MISSES => return view.branch_bound(),
        Metric::TIME if outcome.is_mean => outside.or_else(|| {
            let sentence = "A rare cost: few calls or runs have it, so the counts of usual ones do not show it.";
            Some((EffectKind::MoreWork, sentence.into()))
        }),
        Metric::TIME => {
            let unknown = || {
                let sentence = format!("It takes longer, and no count shows why.{instructions}");
                (work_is_flat || work.is_none()).then_some((EffectKind::MoreWork, sentence))
            };
            let inside = || view.memory_bound().or_else(|| view.branch_bound()).or_else(slower);
            outside.or_else(inside).or_else(unknown)
        }
        _ => {
            let memory = [Metric::PEAK_MEMORY, Metric::ALLOCATIONS, Metric::ALLOCATED_BYTES];
            let sentence = format!("More memory: {}.{instructions}", view.movements(&memory));
            Some((EffectKind::MoreMemory, sentence))
        }
    };
    found.or_else(|| Some((EffectKind::MoreWork, view.more_work())))
}

/// Points out a function whose share of the time far exceeds its share of the instructions.
pub fn stall(sampled: &[FunctionChange], simulated: &Profile) -> Option<String> {
    let counted = super::functions::self_costs(simulated, Metric::INSTRUCTIONS, 1);
    let whole: f64 = counted.values().sum();
    let shares = sampled
        .iter()
        .filter_map(|row| Some((row, row.samples?.head, counted.get(row.name.as_str())? / whole)));
    let stalled = shares.filter(|(_, time, work)| {
        time.interval.low > 2.0 * work && time.interval.low > work + 0.15
    });
    let (row, time, work) = stalled.max_by(|a, b| a.1.q.total_cmp(&b.1.q))?;
    Some(format!(
        "`{}` takes {} of the time with {} of the instructions, so it stalls on memory, branches or slow operations.",
        row.name,
        percent(time.q),
        percent(work)
    ))
}

/// A typical cost of going to memory.
const CYCLES_PER_MISS: f64 = 120.0;

struct View<'a>(&'a BenchmarkResult);

impl View<'_> {
    fn values(&self, metric: Metric) -> Option<Sides<f64>> {
        let result = self.0.metric(metric)?;
        Sides { base: result.base, head: result.head }.both()
    }

    fn delta(&self, metric: Metric) -> Option<f64> {
        self.values(metric).map(|values| values.head - values.base)
    }

    fn change(&self, metric: Metric) -> Option<f64> {
        self.0.metric(metric)?.change
    }

    fn time_outgrew_work(&self) -> bool {
        let Some(time) =
            self.0.metric(Metric::TIME).filter(|time| time.status == Some(Status::Regressed))
        else {
            return false;
        };
        time.change > self.change(Metric::INSTRUCTIONS).map(|work| 3.0 * work)
    }

    /// "system calls 40 → 9,040, bytes written 1 KiB → 9 KiB", for those that grew.
    fn movements(&self, metrics: &[Metric]) -> String {
        let describe = |&metric: &Metric| {
            let values = self
                .values(metric)
                .filter(|values| values.head > values.base * 1.05 || metric == metrics[0])?;
            Some(format!(
                "{} {} → {}",
                metric.label,
                amount(values.base, metric.unit),
                amount(values.head, metric.unit)
            ))
        };
        metrics.iter().filter_map(describe).collect::<Vec<_>>().join(", ")
    }

    fn more_work(&self) -> String {
        format!(
            "{MORE_WORK}: it executes {} more instructions.",
            amount(self.delta(Metric::INSTRUCTIONS).unwrap_or(0.0), Unit::Count)
        )
    }

    fn memory_bound(&self) -> Option<Diagnosis> {
        let sentence =
            self.memory_bound_by_counters().or_else(|| self.memory_bound_in_simulation());
        Some((EffectKind::CacheMisses, sentence?))
    }

    fn memory_bound_by_counters(&self) -> Option<String> {
        let has_grown = self.change(Metric::CPU_CYCLES) > Some(0.05);
        let extra_cycles = if has_grown { self.delta(Metric::CPU_CYCLES)? } else { return None };
        let head = |metric| Some(self.values(metric)?.head);
        let (ipc, rate) = (head(Metric::IPC)?, percent(head(Metric::CACHE_MISS_RATE)?));
        let explained = percent(
            (head(Metric::CACHE_MISSES)? * CYCLES_PER_MISS / head(Metric::CPU_CYCLES)?).min(1.0),
        );
        (self.delta(Metric::CACHE_MISSES)? * CYCLES_PER_MISS > extra_cycles / 2.0).then(|| {
format!("Memory-bound: IPC is {ipc:.2} (CPI {:.2}) and {rate} of cache references miss, which at {CYCLES_PER_MISS} cycles each explains {explained} of the cycles.", 1.0 / ipc)
})
    }

    fn memory_bound_in_simulation(&self) -> Option<String> {
        let misses =
            ["d1_read_misses", "d1_write_misses", "i1_misses", "ll_read_misses", "ll_write_misses"]
                .map(Metric::named);
        let mut misses: Vec<Metric> = misses.into_iter().flatten().collect();
        let stalls = |metric: &Metric| {
            self.delta(*metric).unwrap_or(0.0)
                * if metric.key.starts_with("ll") { 30.0 } else { 4.0 }
        };
        misses.sort_by(|a, b| stalls(b).total_cmp(&stalls(a)));
        let (stalled, cycles) =
            (misses.iter().map(stalls).sum::<f64>(), self.delta(Metric::CYCLES)?);
        (self.change(Metric::CYCLES)? > 0.03 && stalled > cycles / 2.0).then(|| {
            format!(
                "Memory-bound: most of the extra cycles are cache misses ({}).",
                self.movements(&misses[..2])
            )
        })
    }

    fn branch_bound(&self) -> Option<Diagnosis> {
        // A misprediction costs about fifteen cycles.
        let simulated = self
            .delta(Metric::BRANCH_MISSES)
            .zip(self.values(Metric::INSTRUCTIONS))
            .is_some_and(|(misses, work)| 15.0 * misses > 0.05 * work.base);
        let gated = self
            .0
            .metric(Metric::BRANCH_MISSES)
            .is_some_and(|misses| misses.status == Some(Status::Regressed));
        let counted = self.delta(Metric::BRANCH_MISS_RATE).is_some_and(|rise| rise > 0.02);
        (simulated || gated || counted).then(|| {
            let misses = self.movements(&[Metric::BRANCH_MISSES, Metric::BRANCH_MISS_RATE]);
            (EffectKind::BranchMisses, format!("Branch-bound: {misses}."))
        })
    }

    /// As far as the kernel's account or the samples show.
    fn is_spent_computing(&self) -> bool {
        let time = self.0.metric(Metric::TIME);
        let sampled = time.and_then(|it| it.real_increase(Metric::TIME));
        match self.delta(Metric::USER_TIME).zip(self.delta(Metric::TIME)) {
            Some((user, elapsed)) => user > elapsed / 3.0,
            None => sampled.is_some_and(|it| {
                !it.name.starts_with('(') && time.is_some_and(|it| it.language.is_none())
            }),
        }
    }

    /// For a routine, of which the kernel keeps no account.
    fn in_system_calls(&self) -> Option<Diagnosis> {
        let (elapsed, in_calls) = (self.delta(Metric::TIME)?, self.values(Metric::TIME_IN_CALLS)?);
        let has_grown = in_calls.head - in_calls.base > (elapsed / 2.0).max(in_calls.base / 10.0);
        (has_grown && self.values(Metric::USER_TIME).is_none()).then(|| {
            let (time, calls) =
                (signed(elapsed, Unit::Nanoseconds), self.movements(&[Metric::SYSTEM_CALLS]));
            let place = "in system calls: sleeps, locks, I/O or waits for another process";
            (EffectKind::Waits, format!("Waiting: {time} is spent {place} ({calls})."))
        })
    }

    fn outside_the_program(&self) -> Option<Diagnosis> {
        let (elapsed, kernel) = (self.delta(Metric::TIME)?, self.delta(Metric::SYSTEM_TIME)?);
        let waiting = elapsed - kernel - self.delta(Metric::USER_TIME)?;
        let counts = self.movements(&[
            Metric::SYSTEM_CALLS,
            Metric::READ_CALLS,
            Metric::WRITE_CALLS,
            Metric::BYTES_READ,
            Metric::BYTES_WRITTEN,
            Metric::PAGE_FAULTS,
            Metric::CONTEXT_SWITCHES,
        ]);
        let time = |nanoseconds| signed(nanoseconds, Unit::Nanoseconds);
        // A system call's entry and exit are partly charged to user time.
        let many_calls =
            self.delta(Metric::SYSTEM_CALLS).is_some_and(|calls| calls * 200.0 > elapsed / 4.0);
        if waiting > elapsed / 2.0 {
            let place = "off the CPU, in sleeps, locks or I/O";
            Some((
                EffectKind::Waits,
                format!("Waiting: {} is spent {place} ({counts}).", time(waiting)),
            ))
        } else if kernel > elapsed / 2.0 || (many_calls && kernel > elapsed / 4.0) {
            let sentence = format!("Kernel: {} is spent in the kernel ({counts}).", time(kernel));
            Some((EffectKind::Kernel, sentence))
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::MetricResult;

    #[test]
    fn hardware_counters_explain_memory_stalls() {
        let mut metrics = Vec::new();
        for (metric, base, head) in [
            (Metric::TIME, 3e9, 1e10),
            (Metric::CPU_CYCLES, 9e9, 3e10),
            (Metric::IPC, 1.0, 0.3),
            (Metric::CACHE_MISSES, 1e7, 1.8e8),
            (Metric::CACHE_MISS_RATE, 0.01, 0.12),
        ] {
            let gate = (metric == Metric::TIME).then_some((0.1, Status::Regressed)).unzip();
            let values = MetricResult {
                base: Some(base),
                head: Some(head),
                change: Some(head / base - 1.0),
                limit: gate.0,
                status: gate.1,
                ..Default::default()
            };
            metrics.push((metric.key.into(), values));
        }
        let result = BenchmarkResult {
            metrics: metrics.into_iter().collect(),
            ..BenchmarkResult::default()
        };
        assert_eq!(
            diagnose(&result).unwrap(),
            "Memory-bound: IPC is 0.30 (CPI 3.33) and 12.0% of cache references miss, which at 120 cycles each explains 72.0% of the cycles."
        );
    }
}
