//! The ways in which a simulated run does not do what the native one did.

use std::collections::BTreeSet;
use std::path::Path;

use crate::diagnostic::Diagnostic;
use crate::model::units::amount;
use crate::model::{Ending, Gap, GapKind, TIME_ALONE, TracedRun, Unit};
use crate::sys::process;

pub const UNREADABLE: &str = "use a newer Valgrind; or link without mold, and build with `-gdwarf-4` and uncompressed debug sections";
const IF_ONLY_SIMULATED: &str = "simulated runs take 20 to 100 times as long, so lift any timeout or watchdog of its own, and set `timeout` instead; otherwise run it under `valgrind --trace-children=yes`";
/// Valgrind keeps the rest of the address space from a program.
const LARGEST_MAPPING: u64 = 60 << 30;

/// For a run that failed although Valgrind found no fault.
pub fn with_likely_cause(failure: Diagnostic, native: Option<&TracedRun>) -> Diagnostic {
    let failure = failure.during("under Valgrind");
    match native.map(|it| it.reserved_bytes).filter(|&it| it > LARGEST_MAPPING) {
        Some(bytes) => failure.help(format!(
            "it reserves {} of address space, which Valgrind refuses; reserve less, or {TIME_ALONE}",
            amount(bytes as f64, Unit::Bytes)
        )),
        None => failure.or_help(IF_ONLY_SIMULATED),
    }
}

/// A helper that fails only here may leave the others without their work.
pub fn other_ending(simulated: &BTreeSet<Ending>, native: &TracedRun) -> Option<Gap> {
    // How far a helper has got when it is told to stop is a race.
    let stops = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM, libc::SIGKILL, libc::SIGPWR];
    let is_alike = |own: &Ending| {
        // A program may give itself a name, which cannot be seen under Valgrind.
        let is_named = |it: &Ending| it.program == own.program || !native.ran.contains(&it.program);
        stops.iter().any(|signal| [-signal, 128 + signal].contains(&own.status))
            || native.endings.iter().any(|it| it.status == own.status && is_named(it))
    };
    let Ending { program, told, .. } =
        simulated.iter().filter(|it| !is_alike(it)).min_by_key(|it| it.status)?;
    Some(Gap::new(
        GapKind::Unlike,
        format!(
            "its process `{program}` {told} under Valgrind but not natively, so the counts are not those of its real work"
        ),
        &format!("run it under `valgrind --trace-children=yes` to see why, or {TIME_ALONE}"),
    ))
}

pub fn other_arithmetic(log: &str) -> Option<Gap> {
    ["%mxcsr.fz", "%mxcsr.daz"].iter().any(|it| log.contains(it)).then(|| {
        let message = "it has the processor flush tiny numbers to zero, which Valgrind does not do";
        Gap::new(GapKind::Arithmetic, message, TIME_ALONE)
    })
}

pub fn logs(folder: &Path) -> String {
    use std::io::Read;
    let logs = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"log."));
    let mut text = Vec::new();
    for log in logs.filter_map(|entry| std::fs::File::open(entry.path()).ok()) {
        log.take((1_u64 << 20).saturating_sub(text.len() as u64)).read_to_end(&mut text).ok();
    }
    // Valgrind remarks on the host's caches in every run.
    String::from_utf8_lossy(&text)
        .lines()
        .filter(|line| !line.contains(" cache"))
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn known_trap(log: &str) -> Option<Diagnostic> {
    const TRAPS: [(&str, &str, &str); 7] = [
        (
            "VG_N_SEGMENTS is too low",
            "it has more memory mappings than Valgrind can track, which is about 30,000",
            TIME_ALONE,
        ),
        (
            "unhandled instruction bytes: 0x62",
            "it uses AVX-512 instructions, which Valgrind cannot run",
            "build without `target-cpu=native` or `-march=native`; `x86-64-v3` keeps AVX2",
        ),
        (
            "unhandled instruction",
            "it uses a CPU instruction that this Valgrind cannot run",
            "build for a more common CPU, or use a newer Valgrind",
        ),
        (
            "Max number of threads is too low",
            "it starts more threads than the simulation allows",
            "raise `max_threads` under `[simulation]`",
        ),
        (
            "unhandled dwarf2 abbrev form code",
            "this Valgrind cannot read its DWARF 5 debug information",
            "build with `-gdwarf-4`, or use Valgrind 3.20 or later",
        ),
        (
            "Possibly corrupted debuginfo file",
            "this Valgrind cannot read its debug information",
            UNREADABLE,
        ),
        ("valgrind: m_debuginfo/", "this Valgrind cannot read the program's file", UNREADABLE),
    ];
    TRAPS.iter().find_map(|(sign, cause, help)| {
        let line = log.lines().find(|line| line.contains(sign))?;
        Some(Diagnostic::new(*cause).evidence(process::last_lines(line, 1)).help(*help))
    })
}
