//! The variables that make a run repeatable.

use std::path::Path;

use super::Run;
use crate::model::{Catalogue, Sampler};
use crate::sys::process::Process;

/// Every run of a benchmark for gprof is told to write here, by an absolute path that survives `chdir`.
pub const GPROF_OUTPUT: &str = "gmon.out";

/// Leaves glibc the AVX2 routines, which every runner has, and fixes the sizes at which it would
/// switch strategy by the host's caches. Valgrind counts each byte of `rep movsb`, hence no ERMS.
/// Without the last comma, glibc 2.36 reads on past the list, into bytes that differ every run.
const PINNED_DISPATCH: &str = "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-ERMS,-FSRM,-RTM,\
    :glibc.cpu.x86_data_cache_size=0x8000:glibc.cpu.x86_shared_cache_size=0x800000\
    :glibc.cpu.x86_non_temporal_threshold=0x600000";

/// The benchmark's own `env` wins.
fn set_default(process: &mut Process, name: &str, value: impl Into<std::ffi::OsString>) {
    process.env.entry(name.into()).or_insert_with(|| value.into());
}

/// The process with its seed and layout. `preload` is `None` if the host would not load it.
pub fn seeded(run: &Run<'_>, preload: Option<&Path>) -> Process {
    let (mut process, conditions) = (run.process.clone(), run.benchmark.conditions);
    // Of fixed width, so that the seed alone moves nothing in memory.
    let seed = format!("{:010}", run.seed);
    if conditions.seeded_random {
        for name in Catalogue::of_runtimes(|it| it.seed_variables).chain(&["PERFGATE_SEED"]) {
            set_default(&mut process, name, &seed);
        }
    }
    if run.benchmark.sampler == Sampler::Gprof {
        process.env.insert("GMON_OUT_PREFIX".into(), run.folder.join(GPROF_OUTPUT).into());
    }
    if conditions.varied_layout {
        set_default(&mut process, "PERFGATE_LAYOUT", &seed);
        // The environment sits at the top of the stack, so its size shifts every frame.
        let padding = 16 * fastrand::Rng::with_seed(run.seed.into()).usize(..256);
        set_default(&mut process, "PERFGATE_STACK", "x".repeat(padding));
    }
    if let Some(preload) = preload
        && (conditions.seeded_random || conditions.varied_layout)
    {
        let libraries = process.env.entry("LD_PRELOAD".into()).or_default();
        if !libraries.is_empty() {
            libraries.push(":");
        }
        libraries.push(preload);
        set_default(&mut process, "ASAN_OPTIONS", "verify_asan_link_order=0");
    }
    process
}

/// Native runs keep their real thread pools and routines: time is what users get.
pub fn pin_for_simulation(run: &Run<'_>, process: &mut Process) {
    let conditions = run.benchmark.conditions;
    if conditions.pinned_dispatch && cfg!(target_arch = "x86_64") {
        set_default(process, "GLIBC_TUNABLES", PINNED_DISPATCH);
    }
    if conditions.predictable_runtimes {
        for (name, value) in Catalogue::of_runtimes(|it| it.simulation_variables) {
            set_default(process, name, value.replace("{seed}", &format!("{:010}", run.seed)));
        }
    }
    if conditions.pinned_thread_pools {
        Catalogue::of_runtimes(|it| it.thread_variables)
            .for_each(|name| set_default(process, name, "1"));
        // A spinning worker would be counted for as long as the scheduler lets it spin.
        set_default(process, "OMP_WAIT_POLICY", "passive");
    }
}

/// For a native run that is compared with simulated ones. No launcher gives it their flags.
pub fn pin_as_simulated(run: &Run<'_>, process: &mut Process) {
    pin_for_simulation(run, process);
    if run.benchmark.conditions.predictable_runtimes {
        for (name, flags) in Catalogue::of_runtimes(|it| it.flag_variables) {
            let value = process.env.entry(name.into()).or_default();
            *value = format!("{flags} {}", value.display()).into();
        }
    }
}

/// For the launcher, which sees every program that a benchmark starts, however deep.
pub fn runtime_flags(program: &Path) -> Vec<String> {
    let hooks = Catalogue::get().runtimes.iter().filter_map(|it| it.simulation_flags);
    hooks.flat_map(|flags| flags(program)).collect()
}
