//! `doctor`: runs each tool for real, to find out what this host can measure.

use crate::build::workspace::cache;
use crate::config::{BenchEntry, Command, Config};
use crate::diagnostic::{Context, Diagnostic, ErrorKind, Result};
use crate::instrument::cachegrind::Cachegrind;
use crate::instrument::dhat::Dhat;
use crate::instrument::perf::stat;
use crate::instrument::{Counter, Counting, Run, Toolbox, callgrind, native};
use crate::model::{CaveatKind, CommandLine, Conditions, Metric};
use crate::sys::process::Process;
use crate::sys::{files, git};

pub struct Ability {
    pub name: &'static str,
    /// Without it, `check` cannot run at all.
    pub is_needed: bool,
    /// What provides it, or why nothing does.
    pub outcome: Result<String>,
}

pub fn run() -> Result<Vec<Ability>> {
    let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
    let toolbox = Toolbox::open(&scratch.path().join("tools"))?;
    let benchmark = Config::default().benchmark(
        &BenchEntry::plain("probe".into(), Command(CommandLine::Direct(vec!["true".into()]))),
        &Default::default(),
    );
    let probe = |instrument: &dyn Fn(&Run<'_>) -> Result<String>| {
        let folder = scratch.path().join("run");
        files::empty_folder(&folder)?;
        let process = Process::new(files::find_program("true").unwrap_or("/bin/true".into()));
        instrument(&Run::new(&benchmark, process, 1, &folder))
    };
    let valgrind =
        |tool: &str| Ok(format!("{tool}, from Valgrind {}", toolbox.valgrind()?.version));
    let reinstall = |problem: Diagnostic| {
        // Advice that is meant for a benchmark does not fit `true`.
        let help = if problem.kind == ErrorKind::ExitCode { None } else { problem.help };
        Diagnostic { help, ..problem }
            .or_help("run `sudo apt-get install --reinstall valgrind libc6-dbg`")
    };
    let version = |program: &str, package: &str| {
        let text = Process::new(program).args(["--version"]).read();
        let text = text.map_err(|_| {
            Diagnostic::new(format!("{program} does not run"))
                .help(format!("run `sudo apt-get install {package}`"))
        })?;
        Ok(text.lines().next().unwrap_or_default().to_owned())
    };
    let perf = |works: bool, command: &str| match (works, &toolbox.perf.version) {
        (true, Some(version)) => Ok(format!("perf {command}, from perf {version}")),
        (_, Some(_)) => {
            Err(Diagnostic::new("perf is not permitted here").help(toolbox.perf.remedy()))
        }
        (_, None) => Err(Diagnostic::new("perf is not installed").help(toolbox.perf.remedy())),
    };
    let refusals = toolbox.caveats(Conditions::default());
    let unless =
        |kind: CaveatKind, provider: &str| match refusals.iter().find(|caveat| caveat.kind == kind)
        {
            Some(caveat) => {
                Err(Diagnostic { help: caveat.remedy.clone(), ..Diagnostic::new(&caveat.message) })
            }
            None => Ok(provider.to_owned()),
        };
    let counters = |run: &Run<'_>| match stat::time(&toolbox, run)?.get(Metric::CPU_CYCLES) {
        Some(_) => Ok("perf stat".to_owned()),
        None => Err(Diagnostic::new(
            "none can be read here, as on most virtual machines; no verdict needs them",
        )),
    };
    let untraced = |_| {
        Diagnostic::new(
            "system calls cannot be traced, so every benchmark is measured, nothing is cached, and nothing shows that each side ran its own code",
        )
        .help("in Docker, add `--cap-add SYS_PTRACE`")
    };
    // Unlike `true`, it is uutils' on the newest Ubuntu, and asks the kernel for its own name.
    let cat = |run: &Run<'_>| {
        let process = Process::new(files::find_program("cat").unwrap_or("/bin/cat".into()));
        let counted = callgrind::count(&toolbox, &Run { process, ..*run }, true);
        counted.map(|_| "cat runs under Valgrind".to_owned()).map_err(|problem| {
            problem.during("`cat` cannot be counted").help(
                "allow seccomp filters on this host, or put GNU's core utilities first on `PATH`",
            )
        })
    };
    let abilities = [
        ("check-outs", true, git::version()),
        ("cache folder", true, cache_folder()),
        (
            "instructions and estimated cycles",
            true,
            probe(&|run| callgrind::count(&toolbox, run, true).and(valgrind("Callgrind")))
                .map_err(reinstall),
        ),
        (
            "the fast screen",
            false,
            probe(&|run| {
                Cachegrind.count(&toolbox, run, Counting::default()).and(valgrind("Cachegrind"))
            })
            .map_err(reinstall),
        ),
        (
            "allocations",
            false,
            probe(&|run| Dhat.count(&toolbox, run, Counting::default()).and(valgrind("DHAT")))
                .map_err(reinstall),
        ),
        ("counting core utilities", false, toolbox.valgrind().and_then(|_| probe(&cat))),
        (
            "time",
            true,
            probe(&|run| stat::time(&toolbox, run).map(|_| stat::instrument(&toolbox).to_owned())),
        ),
        ("sampled self time", false, perf(toolbox.perf.can_sample(), "record")),
        ("hardware counters", false, probe(&counters)),
        ("gprof profiles", false, version("gprof", "binutils")),
        (
            "seeded randomness and harnesses",
            false,
            unless(CaveatKind::NoPreload, "a preloaded library"),
        ),
        ("fixed addresses", false, unless(CaveatKind::Aslr, "the kernel")),
        (
            "tracing builds and runs",
            false,
            probe(&|run| {
                native::trace(&toolbox, run, Default::default())
                    .map(|_| "ptrace and seccomp".to_owned())
            })
            .map_err(untraced),
        ),
    ];
    Ok(abilities
        .into_iter()
        .map(|(name, is_needed, outcome)| Ability { name, is_needed, outcome })
        .collect())
}

fn cache_folder() -> Result<String> {
    let folder = cache::folder()?;
    cache::most_bytes()?;
    let existing = folder.ancestors().find(|each| each.exists()).unwrap_or(&folder);
    tempfile::tempfile_in(existing)
        .cannot("write", &folder)
        .map_err(|problem| problem.help(cache::MOVE_CACHE))?;
    Ok(folder.display().to_string())
}
