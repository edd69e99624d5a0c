//! Runs a benchmark at full speed, and accounts for it through the kernel.
//!
//! A small runner sits between perf and the benchmark. perf's own elapsed time includes its
//! start-up, it reports success for a child that a signal killed, and it changes the environment.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::time::Instant;

use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use serde::{Deserialize, Serialize};

use super::setup::Setup;
use super::{Run, Toolbox};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::{Measurement, Metric, Servers};
use crate::sys::process::{Exit, Finished, Process};
use crate::sys::trace::{self, Trace, Wires};
use crate::sys::{files, host};

/// At most 15 bytes, so that perf's samples carry all of it.
pub const RUNNER: &str = "perfgate-runner";
pub const NAME: &str = "getrusage";

#[derive(Serialize, Deserialize)]
struct Order {
    program: OsString,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    stdin: Option<OsString>,
    repeats: u32,
    exit_code: i32,
    /// With these it is traced.
    wires: Option<Wires>,
    /// Its wait for a core is the neighbours' doing, and not its own threads' or children's.
    is_sequential: bool,
}

/// The account of the last run of an order.
#[derive(Serialize, Deserialize)]
struct Account {
    exit: Exit,
    values: Measurement,
    trace: Option<Trace>,
}

pub struct NativeRun {
    pub measurement: Measurement,
    pub finished: Finished,
    pub trace: Option<Trace>,
    pub servers: Option<Servers>,
}

/// Runs the benchmark `repeats` times under `wrapper`, a perf command or nothing.
pub fn execute(
    toolbox: &Toolbox,
    run: &Run<'_>,
    wrapper: &[OsString],
    repeats: u32,
) -> Result<NativeRun> {
    order(toolbox, run, wrapper, repeats, None)
}

/// One run that notes what it uses, and which of the `wires` it meets. It fails where the host refuses tracing.
pub fn trace(toolbox: &Toolbox, run: &Run<'_>, wires: Wires) -> Result<NativeRun> {
    order(toolbox, run, &[], 1, Some(wires))
}

fn order(
    toolbox: &Toolbox,
    run: &Run<'_>,
    wrapper: &[OsString],
    repeats: u32,
    wires: Option<Wires>,
) -> Result<NativeRun> {
    let seeded = toolbox.seeded(run);
    let order = Order {
        program: seeded.program.clone().into(),
        args: seeded.args.clone(),
        env: seeded.env.clone().into_iter().collect(),
        stdin: seeded.stdin.clone().map(Into::into),
        repeats,
        exit_code: run.benchmark.exit_code,
        wires,
        is_sequential: seeded.processor.is_some(),
    };
    let order_path = run.folder.join("order.json");
    files::write(&order_path, serde_json::to_vec(&order).context("cannot describe a run")?)?;
    let mut words = wrapper
        .iter()
        .cloned()
        .chain([toolbox.folder.join(RUNNER).into(), order_path.clone().into()]);
    let program = words.next().unwrap_or_default().into();
    // Other locales make perf print decimal commas.
    let env = [("LC_ALL".into(), "C".into()), ("HOME".into(), run.folder.into())].into();
    let running = run.setup.map(Setup::complete).transpose()?.unwrap_or_default();
    let before = running.processor_time();
    let finished = Process {
        program,
        args: words.collect(),
        env,
        stdin: None,
        timeout: seeded.timeout.saturating_mul(repeats),
        ..seeded
    }
    .run()?;

    let account = std::fs::read(account_path(&order_path)).ok().and_then(|json| {
        serde_json::from_slice::<std::result::Result<Account, String>>(&json).ok()
    });
    let evidence = finished.last_words(12);
    let mut account = match (account, finished.exit) {
        (_, Exit::TimedOut(_)) => Account {
            exit: Exit::TimedOut(run.process.timeout),
            values: Measurement::default(),
            trace: None,
        },
        (Some(Ok(account)), _) => account,
        (Some(Err(cause)), _) => {
            return Err(Diagnostic::new(format!("it could not be started: {cause}"))
                .help("if it is a script, check its `#!` line and that its lines end in LF"));
        }
        (None, exit) => {
            return Err(Diagnostic::new(format!("the timer {exit} before the run was over"))
                .evidence(evidence));
        }
    };
    if let Some(failure) = run.failure(account.exit, evidence) {
        return Err(failure);
    }
    running.add_usage(before, &mut account.values);
    let (measurement, servers) = (account.values, running.servers);
    Ok(NativeRun { measurement, finished, trace: account.trace, servers })
}

fn account_path(order: &Path) -> PathBuf {
    order.with_file_name("account.json")
}

/// The runner's `main`.
pub fn serve() -> ExitCode {
    let serve = || -> std::io::Result<()> {
        let path = PathBuf::from(std::env::args_os().nth(1).unwrap_or_default());
        let order: Order = serde_json::from_slice(&std::fs::read(&path)?)?;
        let mut account = run_once(&order);
        for _ in 1..order.repeats {
            if account.as_ref().is_ok_and(|account| account.exit == Exit::Code(order.exit_code)) {
                account = run_once(&order);
            }
        }
        std::fs::write(
            account_path(&path),
            serde_json::to_vec(&account.map_err(|error| error.to_string()))?,
        )
    };
    serve().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run_once(order: &Order) -> std::io::Result<Account> {
    let mut command = Command::new(&order.program);
    command.args(&order.args).env_clear().envs(order.env.iter().cloned());
    command.stdin(
        order
            .stdin
            .as_ref()
            .map_or(Ok(Stdio::null()), |path| std::fs::File::open(path).map(Stdio::from))?,
    );
    // SAFETY: one async-signal-safe call. Having a hook also makes this a real fork; after a
    // vfork, the runner's own memory would count towards the child's peak.
    unsafe {
        command.pre_exec(|| {
            process::set_parent_process_death_signal(Some(Signal::KILL)).ok();
            Ok(())
        })
    };
    let start = Instant::now();
    if let Some(wires) = order.wires.clone() {
        let (status, usage, trace) =
            trace::run(&mut command, trace::Options { wires, ..Default::default() })?;
        return Ok(account(status, &usage, start.elapsed(), Vec::new(), Some(trace)));
    }
    let id = Pid::from_child(&command.spawn()?);
    let own_wait = || host::schedule("thread-self").unwrap_or_default().waited;
    let waited_before = own_wait();
    // Not reaping yet keeps the child's counters readable.
    process::waitid(WaitId::Pid(id), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).ok();
    let mut elapsed = start.elapsed();
    if order.is_sequential
        && let Some(child) = host::schedule(&id.to_string())
    {
        // Once the child has ended, the runner too must wait for its turn to read the clock.
        let waited = child.waited + own_wait().saturating_sub(waited_before);
        elapsed = elapsed.saturating_sub(waited).max(child.ran.min(elapsed));
    }
    let io = |key| host::field(&format!("/proc/{id}/io"), key, ':')?.parse::<f64>().ok();
    let io = [
        (Metric::READ_CALLS, "syscr"),
        (Metric::WRITE_CALLS, "syscw"),
        (Metric::BYTES_READ, "rchar"),
        (Metric::BYTES_WRITTEN, "wchar"),
    ]
    .map(|(metric, key)| Some((metric, io(key)?)));
    // SAFETY: zeroes are valid for the structure, and the kernel only fills it in.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to live values.
    if unsafe { libc::wait4(id.as_raw_pid(), &mut status, 0, &mut usage) } < 0 {
        return Err(std::io::Error::last_os_error());
    }
    Ok(account(status, &usage, elapsed, io.into_iter().flatten().collect(), None))
}

fn account(
    status: i32,
    usage: &libc::rusage,
    elapsed: std::time::Duration,
    io: Vec<(Metric, f64)>,
    trace: Option<Trace>,
) -> Account {
    let nanoseconds = |time: libc::timeval| time.tv_sec as f64 * 1e9 + time.tv_usec as f64 * 1e3;
    let values = [
        (Metric::TIME, elapsed.as_nanos() as f64),
        (Metric::USER_TIME, nanoseconds(usage.ru_utime)),
        (Metric::SYSTEM_TIME, nanoseconds(usage.ru_stime)),
        (Metric::PEAK_MEMORY, usage.ru_maxrss as f64 * 1024.0),
        (Metric::PAGE_FAULTS, (usage.ru_minflt + usage.ru_majflt) as f64),
        (Metric::CONTEXT_SWITCHES, (usage.ru_nvcsw + usage.ru_nivcsw) as f64),
    ];
    let values = values.into_iter().chain(io);
    Account { exit: ExitStatus::from_raw(status).into(), values: values.collect(), trace }
}
