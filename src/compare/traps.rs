//! Known ways in which a benchmark's numbers mislead.

use std::collections::{BTreeMap, BTreeSet};

use super::functions::{last_segment, self_costs};
use crate::diagnostic::quoted;
use crate::model::units::percent;
use crate::model::{
    Caveat, CaveatKind, ClockUse, Draw, Function, FunctionChange, Gap, Metric, Profile, Region,
    UNNAMED,
};
use crate::stats::{Interval, relative_range};

fn share(profile: &Profile, include: impl Fn(&Function) -> bool) -> f64 {
    profile.weights(Metric::INSTRUCTIONS).map_or(0.0, |weights| {
        profile.self_cost(&weights, include) as f64 / (profile.total(&weights) as f64).max(1.0)
    })
}

fn calls(profile: &Profile, names: &[&str]) -> u64 {
    let is_named = |name: &str| is_among(name, names);
    // Cachegrind records no calls, only that a function ran.
    if profile.calls.is_empty() {
        return profile.functions.iter().filter(|function| is_named(&function.name)).count() as u64;
    }
    profile.calls_to(is_named).map(|call| call.count).sum()
}

/// The C library's own names for a function start with underscores.
fn is_among(function: &str, names: &[&str]) -> bool {
    names.contains(&function.trim_start_matches('_'))
}

pub fn clock_use(profile: &Profile) -> ClockUse {
    const READS: [&str; 10] = [
        "clock_gettime",
        "clock_gettime64",
        "gettimeofday",
        "gettimeofday_syscall",
        "time",
        "time_syscall",
        "clock",
        // Not Go's `nanotime`, which its scheduler reads too.
        "time.Now",
        "time.Since",
        "time.Until",
    ];
    let is_read = |function: &Function| is_among(&function.name, &READS);
    let weights = profile.weights(Metric::INSTRUCTIONS);
    ClockUse {
        reads: calls(profile, &READS),
        instructions: weights.map_or(0, |weights| profile.self_cost(&weights, is_read)),
        timers: calls(profile, &["alarm", "setitimer", "timer_settime"]),
    }
}

/// `is_own` tells the project's executables and libraries from the system's.
pub fn no_symbols(profile: &Profile, is_own: impl Fn(Option<&str>) -> bool) -> Option<Caveat> {
    let unnamed = share(profile, |function| {
        function.name.starts_with(UNNAMED) && is_own(function.object.as_deref())
    });
    (unnamed > 0.25).then(|| {
        Caveat::new(CaveatKind::NoSymbols, format!("{} of its instructions are in code without symbols, so the report cannot name those functions", percent(unnamed)))
            .remedy("build with `-g`, and without `-s` or `strip`")
    })
}

/// Work that a region hands to others, where its count does not follow.
pub fn gaps_in_region(profile: &Profile, region: &Region) -> Vec<Gap> {
    const SPAWNS: [&str; 2] = ["posix_spawn", "posix_spawnp"];
    let ran = |names: &[&str]| {
        let is_named = |name: &str| names.contains(&name.trim_start_matches("__libc_"));
        profile.functions.iter().any(|function| is_named(&function.name))
    };
    let process = || {
        Caveat::new(
            CaveatKind::ProcessTree,
            "it starts another process, whose work is not counted as part of a region",
        )
        .remedy("measure that program as a command in a `[[bench]]`")
    };
    let threads = || {
        Caveat::new(CaveatKind::ThreadsOutside, "its region starts threads, whose work counts only while they are in a region themselves").remedy("use a glob that matches their functions too")
    };
    let (is_labelled, is_toggled) = match region {
        Region::Whole => (false, false),
        Region::Function(_) => (false, true),
        Region::Requests(requests, label) => {
            (label.is_some(), !requests.collect_at_start || !requests.instrument_at_start)
        }
        Region::Harness { .. } => (true, false),
    };
    // A toggle lasts through a fork, but not into another program.
    let others = if is_labelled {
        (ran(&SPAWNS) || ran(&["fork", "_Fork", "vfork"])).then(|| process().blinding())
    } else {
        (is_toggled && (ran(&SPAWNS) || ran(&["execve"]))).then(|| process().partial())
    };
    let has_own_toggles = region.requests().is_none_or(|requests| !requests.collect_at_start);
    let threads =
        (is_toggled && has_own_toggles && calls(profile, &["pthread_create"]) > 0).then(threads);
    others.into_iter().chain(threads.map(Caveat::partial)).collect()
}

/// These exist as functions only where the optimiser did not run.
pub fn looks_unoptimised(profile: &Profile) -> bool {
    const SIGNS: [&str; 4] = [
        "precondition_check",
        "::RangeIteratorImpl>::spec_next",
        "Step>::forward_unchecked",
        "__normal_iterator<",
    ];
    share(profile, |function| {
        SIGNS.iter().any(|sign| {
            function.name.contains(sign)
                && (function.name.starts_with(['<', 'c']) || function.name.starts_with("__gnu_cxx"))
        })
    }) > 0.02
}

pub fn debug_build() -> Caveat {
    Caveat::new(
        CaveatKind::DebugBuild,
        "this looks like a debug build, whose costs say little about the optimised one",
    )
    .remedy("build with `--release` or `-O2`")
}

pub fn heavy_start_up(profile: &Profile) -> Option<Caveat> {
    const START_UP: [&str; 8] = [
        "_dl_start",
        "_dl_init",
        "Py_InitializeFromConfig",
        "Py_FinalizeEx",
        "node::InitializeOncePerProcess",
        "node::NodeMainInstance::NodeMainInstance",
        "node::NodeMainInstance::CreateMainEnvironment",
        "JNI_CreateJavaVM",
    ];
    let weights = profile.weights(Metric::INSTRUCTIONS)?;
    let is_start_up =
        |name: &str| START_UP[2..].iter().any(|known| name.split('(').next() == Some(known));
    let runtime: i64 = profile
        .calls_to(is_start_up)
        .filter(|call| !call.site.recursive)
        .map(|call| weights.of(&call.costs))
        .sum();
    let is_loader = |function: &Function| {
        function.object.as_deref().is_some_and(|path| path.contains("/ld-"))
            || START_UP[..2].contains(&&*function.name)
    };
    let share =
        (runtime as f64 / profile.total(&weights) as f64 + share(profile, is_loader)).min(1.0);
    (share > 0.5).then(|| {
        Caveat::new(
            CaveatKind::StartUp,
            format!(
                "{} of its instructions are start-up, which dilutes any change in the work itself",
                percent(share)
            ),
        )
        .remedy("give it a larger input, or count only its work with `function`")
    })
}

/// Draws of a loop with a deadline usually differ by more than this.
const ROUNDS_VARY: f64 = 0.02;

/// Whether one side's draws, which have no calls, leave [`bounded_by_clock`] open.
pub fn may_be_bounded_by_clock(draws: &[&Draw], native_cpu_ns: f64, spread: f64) -> bool {
    let Some(first) = draws.first().filter(|first| watches_clock(first) > 0) else { return false };
    let reading: Vec<f64> = draws.iter().map(|draw| draw.clock.instructions as f64).collect();
    let rounds_may_vary = first.clock.timers > 0 || relative_range(&reading) > ROUNDS_VARY;
    (rounds_may_vary && spread > ROUNDS_VARY) || did_far_less(first, native_cpu_ns)
}

pub fn watches_clock(draw: &Draw) -> u64 {
    draw.clock.reads + 2 * draw.clock.timers
}

fn did_far_less(draw: &Draw, native_cpu_ns: f64) -> bool {
    let cost = draw.totals.get(Metric::CYCLES).or(draw.totals.get(Metric::INSTRUCTIONS));
    native_cpu_ns > 1e7 && cost.is_some_and(|cost| cost < 0.25 * native_cpu_ns)
}

/// A loop that runs until a deadline does far fewer rounds under simulation, and a different
/// number each time.
pub fn bounded_by_clock(draws: &[&Draw], native_cpu_ns: f64, spread: f64) -> Option<Caveat> {
    let first = draws.first()?;
    // A busy machine shrinks the native time too. But fixed work reads the clock equally often in
    // every draw, however fast that draw is simulated.
    let reads: Vec<f64> = draws.iter().map(|draw| draw.clock.reads as f64).collect();
    let rounds_vary =
        first.clock.reads >= 50 && relative_range(&reads) > ROUNDS_VARY && spread > ROUNDS_VARY;
    (rounds_vary || (watches_clock(first) >= 2 && did_far_less(first, native_cpu_ns) && (spread > 1e-4 || first.clock.reads >= 50))).then(|| {
        Caveat::new(CaveatKind::ClockBound, "it seems to loop until a deadline, so slower code just does fewer rounds and no metric can show a regression")
            .remedy("make it do a fixed amount of work")
    })
}

/// Code that picks its path by CPU features may pick another under Valgrind.
pub fn never_simulated(
    sampled: &[FunctionChange],
    simulated: &Profile,
    is_system: impl Fn(&str) -> bool,
) -> Option<Caveat> {
    let ran: BTreeSet<String> =
        simulated.functions.iter().map(|function| last_segment(&function.name)).collect();
    let is_hot =
        |row: &&FunctionChange| row.samples.is_some_and(|samples| samples.head.interval.low > 0.1);
    let missing = sampled.iter().filter(is_hot).filter(|row| {
        !row.name.starts_with('(')
            && !is_system(&row.name)
            && !ran.contains(&last_segment(&row.name))
    });
    let names: Vec<&str> = missing.map(|row| row.name.as_str()).collect();
    (!names.is_empty()).then(|| {
        Caveat::new(CaveatKind::CpuDispatch, format!("{} is hot natively but never ran under simulation, so the counts describe another code path and only time covers it", quoted(names)))
            .remedy("keep the limit on time, or make the program take one path on every CPU")
    })
}

/// How much the draws differ, in which functions, and why they might.
pub fn noise(draws: &[Profile], spread: f64) -> Caveat {
    let costs: Vec<BTreeMap<&str, f64>> =
        draws.iter().map(|profile| self_costs(profile, Metric::INSTRUCTIONS, 1)).collect();
    let names: BTreeSet<&str> = costs.iter().flat_map(|costs| costs.keys().copied()).collect();
    let range = |name: &str| {
        Interval::spanning(costs.iter().map(|costs| costs.get(name).copied().unwrap_or(0.0)))
    };
    let mut varying: Vec<(f64, &str)> =
        names.iter().map(|&name| (range(name).high - range(name).low, name)).collect();
    varying.sort_by(|a, b| b.0.total_cmp(&a.0));
    let largest = varying.first().map_or(0.0, |first| first.0);
    let varying: Vec<&str> = varying
        .iter()
        .take(3)
        .filter(|(range, _)| *range > largest / 5.0)
        .map(|(_, name)| *name)
        .collect();

    let named = |parts: &[&str]| {
        varying
            .first()
            .is_some_and(|name| parts.iter().any(|part| name.to_lowercase().contains(part)))
    };
    let used = |names: &[&str]| draws.iter().any(|profile| calls(profile, names) > 0);
    let hashing =
        ("hashing with a random seed", "use a fixed hasher or an ordered map in the benchmark");
    // String routines take other paths by alignment, whatever else the program does.
    let by_address = named(&[
        "malloc", "free", "realloc", "_avx", "_sse", "_evex", "memcpy", "memmove", "strcmp",
        "strlen",
    ]);
    let ran = |start: &str| {
        draws.iter().flat_map(|it| &it.functions).any(|function| function.name.starts_with(start))
    };
    // A runtime's own threads and seeds are not the benchmark's to remove.
    let (cause, remedy) = if ran("testing.(*B).") {
        (
            "Go's map seeds, or goroutines that interleave differently",
            "raise its limit, if the verdict is unclear",
        )
    } else if ran("runtime.main") {
        (
            "Go's collector, scheduler and map seeds",
            "write it as a benchmark for `go test`, in which a `go` suite holds those still",
        )
    } else if ran("v8::internal::") || ran("Builtins_") {
        ("Node's hash seed, compiler and collector", "raise its limit, if the verdict is unclear")
    } else if used(&["pthread_create"]) && !named(&["hash"]) && !by_address {
        (
            "threads, which interleave differently each time",
            "run it on one thread, or raise its limit",
        )
    } else if used(&["perfgate_seeded_bytes"]) && !by_address {
        hashing
    } else if draws.iter().any(|profile| clock_use(profile).reads > 0) && !by_address {
        ("the clock, which it reads", "make its work independent of the time")
    } else if named(&["hash"]) {
        hashing
    } else {
        (
            "the allocator or memory addresses",
            "reserve memory up front, and do not order or hash by address",
        )
    };
    let place =
        if varying.is_empty() { String::new() } else { format!(", mostly in {}", quoted(varying)) };
    Caveat::new(
        CaveatKind::Noisy,
        format!(
            "its instruction count varies by {} between runs{place}; the likely cause is {cause}",
            percent(spread)
        ),
    )
    .remedy(remedy)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::functions::tests::profile;

    #[test]
    fn a_deadline_loop_is_seen_however_little_cpu_it_got_natively() {
        let is_bounded = |reads: [u64; 2]| {
            let draws = reads.map(|reads| {
                let profile = profile(&[
                    ("main", 9_000_000, "", 0, 0),
                    ("clock_gettime", 5, "main", reads, 5),
                ]);
                let totals = crate::model::Measurement::of_profile(&profile);
                Draw { totals, clock: clock_use(&profile), ..Draw::default() }
            });
            bounded_by_clock(&draws.each_ref(), 2e7, 0.4).is_some()
        };
        assert!(is_bounded([300, 450]) && !is_bounded([300, 300]));
    }

    #[test]
    fn the_functions_that_vary_decide_the_likely_cause() {
        for (varying, called, cause) in [
            ("main", "clock_gettime", "the clock"),
            ("__strcmp_avx2", "clock_gettime", "memory addresses"),
            ("work", "pthread_create", "threads"),
            ("runtime.main", "pthread_create", "Go's collector"),
            ("runtime.mapassign", "testing.(*B).StopTimer", "Go's map seeds"),
            ("Builtins_StringEqual", "pthread_create", "Node's"),
            ("find", "perfgate_seeded_bytes", "hashing"),
        ] {
            let draws = [100, 900]
                .map(|cost| profile(&[(varying, cost, "", 0, 0), (called, 5, varying, 1, 5)]));
            let message = noise(&draws, 0.5).message;
            assert!(message.contains(varying) && message.contains(cause), "{message}");
        }
    }
}
