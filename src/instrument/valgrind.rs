//! Runs a process tree under one of Valgrind's tools.
//!
//! Valgrind names its output by process id, which `exec` keeps, so a new program would overwrite
//! what the old one counted. It starts each new program through `VALGRIND_LAUNCHER`, though:
//! perfgate stands in there, and gives every program its own file names.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::find_valgrind::REAL;
use super::{Run, Toolbox, conditions};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::{Gap, GapKind, SIMULATOR_VARIABLE};
use crate::sys::elf;
use crate::sys::process::{self, Leftovers};

pub const LAUNCHER: &str = "perfgate-valgrind";
/// Only reserved. Valgrind would allow 16 MiB at most, whatever limit a program sets for itself.
const LARGE_STACK: &str = "--main-stacksize=8589934592";
pub const UNREADABLE: &str = "use a newer Valgrind; or link without mold, and build with `-gdwarf-4` and uncompressed debug sections";
const IF_ONLY_SIMULATED: &str = "simulated runs take 20 to 100 times as long, so lift any timeout or watchdog of its own, and set `timeout` instead; otherwise run it under `valgrind --trace-children=yes`";

/// One program in one process, as an output file's name records it.
#[derive(Clone, Debug)]
pub struct Image {
    pub path: PathBuf,
    /// How many `exec`s led to this program.
    pub depth: u32,
    /// The process that started the program.
    pub started_by: u32,
    /// The process that wrote the file. It differs after a fork.
    pub process: u32,
}

pub fn images(folder: &Path) -> Result<Vec<Image>> {
    files_of_images(folder, ".out.")
}

impl Image {
    /// Whether its process went on as one of `others`.
    pub fn is_replaced_by(&self, others: &[Image]) -> bool {
        others.iter().any(|next| next.started_by == self.process && next.depth == self.depth + 1)
    }

    fn place(&self) -> (u32, u32, u32) {
        (self.depth, self.started_by, self.process)
    }
}

/// `mark` comes before the numbers in their names.
fn files_of_images(folder: &Path, mark: &str) -> Result<Vec<Image>> {
    let parse = |path: PathBuf| {
        let mut numbers = path
            .file_name()?
            .to_str()?
            .split_once(mark)?
            .1
            .split('.')
            .map(|part| part.parse().ok());
        Some(Image {
            depth: numbers.next()??,
            started_by: numbers.next()??,
            process: numbers.next()??,
            path: path.clone(),
        })
    };
    let mut images: Vec<Image> = folder
        .read_dir()
        .cannot("list", folder)?
        .flatten()
        .filter_map(|entry| parse(entry.path()))
        .collect();
    images.sort_by_key(Image::place);
    Ok(images)
}

/// The launcher's whole job: rename the outputs and add a program's own flags, then become the real Valgrind.
pub fn relaunch(launcher: &Path) -> ExitCode {
    let mut args: Vec<OsString> = std::env::args_os().skip(1).collect();
    for option in args.iter_mut().take_while(|arg| arg.as_encoded_bytes().starts_with(b"-")) {
        if let Some(renamed) = option.to_str().and_then(for_next_image) {
            *option = renamed.into();
        }
    }
    if let Some(at) = args.iter().position(|arg| !arg.as_encoded_bytes().starts_with(b"-")) {
        let program = PathBuf::from(&args[at]);
        let flags = conditions::runtime_flags(&program);
        args.splice(at + 1..at + 1, flags.into_iter().map(OsString::from));
        // Options are handed down to each new program, and a 32-bit one has no room for this.
        let handed_down = args[..at].iter().filter(|option| *option != LARGE_STACK).cloned();
        let stack = (!elf::is_32_bit(&program)).then(|| LARGE_STACK.into());
        let options: Vec<OsString> = handed_down.chain(stack).collect();
        args.splice(..at, options);
    }
    // Valgrind delivers signals late, so a `-pg` program's last tick can come after its handler is gone.
    // SAFETY: ignoring a signal installs no code.
    unsafe { libc::signal(libc::SIGPROF, libc::SIG_IGN) };
    let real = launcher.with_file_name(REAL);
    let error = std::process::Command::new(std::fs::read_link(&real).unwrap_or(real))
        .args(args)
        .env("VALGRIND_LAUNCHER", launcher)
        .exec();
    eprintln!("cannot start Valgrind: {error}");
    ExitCode::from(127)
}

fn for_next_image(option: &str) -> Option<String> {
    let mut parts =
        option.strip_suffix(".%p").filter(|rest| rest.contains("-file="))?.rsplitn(3, '.').skip(1);
    let (depth, stem) = (parts.next()?.parse::<u32>().ok()?, parts.next()?);
    Some(format!("{stem}.{}.{}.%p", depth + 1, std::process::id()))
}

/// Runs `run` under `tool`, leaving one file for each [`Image`] in its folder.
pub fn simulate(
    toolbox: &Toolbox,
    run: &Run<'_>,
    tool: &str,
    options: Vec<String>,
) -> Result<Vec<Gap>> {
    toolbox.valgrind()?;
    let (benchmark, mut process) = (run.benchmark, toolbox.seeded(run));
    conditions::pin_for_simulation(run, &mut process);
    let folder = run.folder.to_string_lossy().replace('%', "%%");
    let common = [
        format!("--tool={tool}"),
        "--command-line-only=yes".into(),
        "--quiet".into(),
        "--vgdb=no".into(),
        "--sigill-diagnostics=yes".into(),
        "--trace-children=yes".into(),
        format!("--fair-sched={}", if benchmark.conditions.fair_scheduling { "try" } else { "no" }),
        format!("--max-threads={}", benchmark.simulation.max_threads.saturating_add(1)),
        format!("--log-file={folder}/log.0.0.%p"),
        format!("--{tool}-out-file={folder}/{tool}.out.0.0.%p"),
    ];
    let (launcher, options) = (toolbox.folder.join(LAUNCHER), common.into_iter().chain(options));
    if let Some(words) = process.env.get_mut(OsStr::new(SIMULATOR_VARIABLE)) {
        let all = [launcher.to_string_lossy().into_owned()].into_iter().chain(options);
        *words = serde_json::Value::from_iter(all).to_string().into();
    } else {
        let target = std::mem::replace(&mut process.program, launcher);
        process.args.splice(..0, options.map(OsString::from).chain([target.into()]));
    }
    process.fixed_addresses = benchmark.conditions.fixed_addresses && toolbox.can_fix_addresses;
    process.leftovers = Leftovers::Terminate;
    let finished = process.run()?;
    let log = logs(run.folder);
    let failure =
        run.failure(finished.exit, [finished.last_words(8), process::last_lines(&log, 8)].concat());
    // A child can hit a trap while its parent still exits with success.
    match (known_trap(&log), failure) {
        (Some(trap), failure)
            if failure.is_some()
                || log.contains("Process terminating")
                || log.contains("Giving up") =>
        {
            Err(trap)
        }
        (_, Some(failure)) => Err(failure.during("under Valgrind").or_help(IF_ONLY_SIMULATED)),
        _ => Ok(lost_process(run.folder, &log)?.into_iter().collect()),
    }
}

/// Every process starts a log, but only one that Valgrind sees to its end leaves counts.
fn lost_process(folder: &Path, log: &str) -> Result<Option<Gap>> {
    let started = files_of_images(folder, "log.")?;
    let finished: BTreeSet<_> = images(folder)?.iter().map(Image::place).collect();
    let is_lost =
        |each: &Image| !finished.contains(&each.place()) && !each.is_replaced_by(&started);
    let has_crashed = ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"].iter().any(|signal| {
        log.lines().any(|line| line.contains("Process terminating") && line.contains(signal))
    });
    let (message, remedy) = if started.iter().any(is_lost) {
        (
            "one of its processes was killed or left running, so that process's work was not counted",
            "wait for helper processes, and stop them with SIGTERM, not SIGKILL",
        )
    } else if has_crashed {
        (
            "one of its processes crashed under simulation, so the rest of that one's work was not counted",
            "run it under `valgrind --trace-children=yes` to see why",
        )
    } else {
        return Ok(None);
    };
    Ok(Some(Gap::new(GapKind::Lost, message, remedy)))
}

fn logs(folder: &Path) -> String {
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

fn known_trap(log: &str) -> Option<Diagnostic> {
    const TRAPS: [(&str, &str, &str); 6] = [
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
