//! Makes sure that no process outlives the run, not even one that left its process group.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{self, DumpableBehavior, Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::diagnostic::{Context, Diagnostic, ErrorKind, Result};

/// Children that the shell made before it became perfgate, as for `2> >(tee log)`.
static INHERITED: OnceLock<Vec<Pid>> = OnceLock::new();
static INTERRUPTED: AtomicBool = AtomicBool::new(false);
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(5);

/// The moment from which processes are ended and none starts, as after Ctrl-C.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deadline(pub Option<Instant>);

impl Deadline {
    /// An error once it has passed, the run has been interrupted, or its disk is full.
    pub fn check(self) -> Result<()> {
        ensure_not_interrupted()?;
        super::disk::ensure_none_was_full()?;
        if self.0.is_some_and(|moment| Instant::now() >= moment) {
            return Err(Diagnostic::new("the run hit its deadline")
                .kind(ErrorKind::Deadline)
                .help("raise `deadline`, run fewer benchmarks, or split them with `--shard`"));
        }
        Ok(())
    }
}

/// Adopts orphans, and ends every descendant on Ctrl-C. Call once, before starting anything.
pub fn supervise() -> Result<()> {
    let own = process::getpid();
    INHERITED.get_or_init(|| {
        processes().iter().filter(|each| each.parent == Some(own)).map(|each| each.id).collect()
    });
    process::set_child_subreaper(Some(own)).ok();
    // This closes /proc/PID/environ, and the tokens in it, to the code that is measured.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable).ok();
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])
        .context("cannot handle signals")?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let again = INTERRUPTED.swap(true, Ordering::SeqCst);
            kill_all();
            if again {
                signal_hook::low_level::emulate_default_handler(signal).ok();
            }
            std::thread::spawn(leave_if_stuck);
        }
    });
    Ok(())
}

/// Work that starts no process never looks at the flag.
fn leave_if_stuck() {
    std::thread::sleep(TIME_TO_CLEAN_UP);
    // A stuck thread may hold the lock on `std::io::stderr()`.
    rustix::io::write(rustix::stdio::stderr(), b"error: the run was interrupted\n").ok();
    leave(2)
}

/// Exits at once, whatever other threads are doing.
pub fn leave(code: i32) -> ! {
    kill_all();
    signal_hook::low_level::exit(code)
}

pub fn interruption() -> Diagnostic {
    Diagnostic::new("the run was interrupted")
        .kind(ErrorKind::Interrupted)
        .help("run it again; your checkout was not touched")
}

pub fn ensure_not_interrupted() -> Result<()> {
    if INTERRUPTED.load(Ordering::SeqCst) { Err(interruption()) } else { Ok(()) }
}

/// Ends and reaps whatever is still running. Only for moments when nothing should be.
pub fn end_strays() {
    for _ in 0..1000 {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) if kill_all() => std::thread::sleep(Duration::from_millis(2)),
            _ => return,
        }
    }
}

/// The live processes of a session.
pub fn in_session(session: Pid) -> impl Iterator<Item = Pid> {
    processes().into_iter().filter(move |each| each.session == Some(session)).map(|each| each.id)
}

/// Any of them may have ended meanwhile.
pub fn signal(ids: impl IntoIterator<Item = Pid>, signal: Signal) {
    for id in ids {
        process::kill_process(id, signal).ok();
    }
}

/// Whether any process works in `folder`, or was started with a variable that leads there.
pub fn is_anyone_in(folder: &Path) -> bool {
    processes().iter().any(|Process { id, .. }| {
        let variables = std::fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
        std::fs::read_link(format!("/proc/{id}/cwd")).is_ok_and(|cwd| cwd.starts_with(folder))
            || memchr::memmem::find(&variables, folder.as_os_str().as_encoded_bytes()).is_some()
    })
}

/// Each as its folder in /proc.
pub fn threads(id: Pid) -> impl Iterator<Item = String> {
    let all = super::files::entries(format!("/proc/{id}/task").as_ref());
    all.map(move |it| format!("{id}/task/{}", it.file_name().display()))
}

/// Returns once every descendant has been found asleep for this long, or `patience` is spent.
pub fn wait_for_rest(quiet: Duration, patience: Duration) {
    const LOOKS: u32 = 5;
    let is_busy = |thread: String| {
        let status = super::files::read_text(format!("/proc/{thread}/status").as_ref());
        ["\nState:\tR", "\nState:\tD"].iter().any(|state| status.contains(state))
    };
    let (start, mut quiet_looks) = (Instant::now(), 0);
    while quiet_looks < LOOKS && start.elapsed() < patience {
        let all = all();
        if all.is_empty() {
            return;
        }
        quiet_looks =
            if all.into_iter().flat_map(threads).any(is_busy) { 0 } else { quiet_looks + 1 };
        std::thread::sleep(quiet / LOOKS);
    }
}

/// False if there was nothing to kill.
fn kill_all() -> bool {
    let all = all();
    signal(all.iter().copied(), Signal::KILL);
    !all.is_empty()
}

/// Those that are alive.
pub fn all() -> Vec<Pid> {
    let mut all = processes();
    all.retain(|each| INHERITED.get().is_none_or(|inherited| !inherited.contains(&each.id)));
    let mut family = vec![process::getpid()];
    let mut next = 0;
    while let Some(&parent) = family.get(next) {
        family.extend(all.iter().filter(|each| each.parent == Some(parent)).map(|each| each.id));
        next += 1;
    }
    family.split_off(1)
}

struct Process {
    id: Pid,
    /// `None` if it lies outside our namespace. Likewise the session.
    parent: Option<Pid>,
    session: Option<Pid>,
}

fn processes() -> Vec<Process> {
    let pid = |text: &str| Pid::from_raw(text.parse().ok().filter(|&number| number > 0)?);
    let read = |entry: std::fs::DirEntry| {
        let id = pid(entry.file_name().to_str()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().take(4).collect();
        let [state, parent, _group, session] = fields[..] else { return None };
        (state != "Z").then_some(Process { id, parent: pid(parent), session: pid(session) })
    };
    super::files::entries("/proc".as_ref()).filter_map(read).collect()
}
