//! Known ways in which a benchmark's numbers mislead.

use std::collections::{BTreeMap, BTreeSet};

use super::functions::{last_segment, self_costs};
use crate::diagnostic::quoted;
use crate::model::units::percent;
use crate::model::{
    Catalogue, Caveat, CaveatKind, Function, FunctionChange, Metric, Profile, UNNAMED,
};
use crate::stats::Interval;

fn share(profile: &Profile, include: impl Fn(&Function) -> bool) -> f64 {
    profile.weights(Metric::INSTRUCTIONS).map_or(0.0, |weights| {
        profile.self_cost(&weights, include) as f64 / (profile.total(&weights) as f64).max(1.0)
    })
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
    let weights = profile.weights(Metric::INSTRUCTIONS)?;
    let known = || Catalogue::of_runtimes(|it| it.start_up_functions);
    let is_start_up = |name: &str| known().any(|known| name.split('(').next() == Some(known));
    let runtime: i64 = profile
        .calls_to(is_start_up)
        .filter(|call| !call.site.recursive)
        .map(|call| weights.of(&call.costs))
        .sum();
    let is_loader = |function: &Function| {
        function.object.as_deref().is_some_and(|path| path.contains("/ld-"))
            || ["_dl_start", "_dl_init"].contains(&&*function.name)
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
    let used = |names: &[&str]| draws.iter().any(|profile| profile.calls_of(names) > 0);
    let hashing =
        ("hashing with a random seed", "use a fixed hasher or an ordered map in the benchmark");
    // String routines take other paths by alignment, whatever else the program does.
    let by_address = named(&[
        "malloc", "free", "realloc", "_avx", "_sse", "_evex", "memcpy", "memmove", "strcmp",
        "strlen",
    ]);
    let ran = |start: &&str| {
        draws.iter().flat_map(|it| &it.functions).any(|function| function.name.starts_with(start))
    };
    // A runtime's own threads and seeds are not the benchmark's to remove.
    let runtime = Catalogue::of_runtimes(|it| it.noise).find(|(starts, ..)| starts.iter().any(ran));
    let (cause, remedy) = if let Some(&(_, cause, remedy)) = runtime {
        (cause, remedy)
    } else if used(&["pthread_create"]) && !named(&["hash"]) && !by_address {
        (
            "threads, which interleave differently each time",
            "run it on one thread, or raise its limit",
        )
    } else if used(&["perfgate_seeded_bytes"]) && !by_address {
        hashing
    } else if draws.iter().any(|profile| profile.clock_use().reads > 0) && !by_address {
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
    use crate::explain::functions::tests::profile;

    #[test]
    fn the_functions_that_vary_decide_the_likely_cause() {
        crate::install_catalogue();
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
