//! Makes sure that no process outlives the run, not even one that left its process group.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::diagnostic::{Context, Diagnostic, ErrorKind, Result};

/// Children that the shell made before it became perfgate, as for `2> >(tee log)`.
static INHERITED: OnceLock<Vec<i32>> = OnceLock::new();
static INTERRUPTED: AtomicBool = AtomicBool::new(false);
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(5);

/// The moment from which processes are ended and none starts, as after Ctrl-C.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deadline(pub Option<Instant>);

impl Deadline {
    /// An error once it has passed, or the run has been interrupted.
    pub fn check(self) -> Result<()> {
        ensure_not_interrupted()?;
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
    INHERITED.get_or_init(|| {
        processes()
            .iter()
            .filter(|each| each.parent == std::process::id() as i32)
            .map(|each| each.id)
            .collect()
    });
    // SAFETY: both calls only set a flag on this process. Not being dumpable closes
    // /proc/PID/environ, and the tokens in it, to the code that is measured.
    unsafe {
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
        libc::prctl(libc::PR_SET_DUMPABLE, 0, 0, 0, 0);
    }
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
    const MESSAGE: &str = "error: the run was interrupted\n";
    std::thread::sleep(TIME_TO_CLEAN_UP);
    kill_all();
    // SAFETY: the text outlives the call. A stuck thread may hold the lock on `stderr()`.
    unsafe { libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len()) };
    signal_hook::low_level::exit(2)
}

pub fn ensure_not_interrupted() -> Result<()> {
    if INTERRUPTED.load(Ordering::SeqCst) {
        return Err(Diagnostic::new("the run was interrupted")
            .kind(ErrorKind::Interrupted)
            .help("run it again; your checkout was not touched"));
    }
    Ok(())
}

/// Ends and reaps whatever is still running. Only for moments when nothing should be.
pub fn end_strays() {
    for _ in 0..1000 {
        // SAFETY: a null status pointer is allowed.
        match unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) } {
            -1 => return,
            0 if kill_all() => std::thread::sleep(Duration::from_millis(2)),
            0 => return,
            _ => {}
        }
    }
}

/// Signals the live processes of a session, and says whether there were any.
pub fn signal_session(session: i32, signal: i32) -> bool {
    let members: Vec<Process> =
        processes().into_iter().filter(|each| each.session == session).collect();
    members.iter().for_each(|member| send(member.id, signal));
    !members.is_empty()
}

/// Signals a process group, and says whether it still exists. Cheaper than looking at a session.
pub fn signal_group(group: i32, signal: i32) -> bool {
    // SAFETY: `kill` has no memory effects.
    unsafe { libc::kill(-group, signal) == 0 }
}

/// Whether any process works in `folder`, or was started with a variable that leads there.
pub fn is_anyone_in(folder: &Path) -> bool {
    processes().iter().any(|Process { id, .. }| {
        let variables = std::fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
        std::fs::read_link(format!("/proc/{id}/cwd")).is_ok_and(|cwd| cwd.starts_with(folder))
            || memchr::memmem::find(&variables, folder.as_os_str().as_encoded_bytes()).is_some()
    })
}

/// False if there was nothing to kill.
fn kill_all() -> bool {
    let mut all = processes();
    all.retain(|each| INHERITED.get().is_none_or(|inherited| !inherited.contains(&each.id)));
    let mut family = vec![std::process::id() as i32];
    let mut next = 0;
    while let Some(&parent) = family.get(next) {
        family.extend(all.iter().filter(|each| each.parent == parent).map(|each| each.id));
        next += 1;
    }
    family[1..].iter().for_each(|&id| send(id, libc::SIGKILL));
    family.len() > 1
}

fn send(id: i32, signal: i32) {
    // SAFETY: `kill` has no memory effects.
    unsafe { libc::kill(id, signal) };
}

struct Process {
    id: i32,
    parent: i32,
    session: i32,
}

fn processes() -> Vec<Process> {
    let read = |entry: std::fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().take(4).collect();
        let [state, parent, _group, session] = fields[..] else { return None };
        (state != "Z").then_some(Process {
            id,
            parent: parent.parse().ok()?,
            session: session.parse().ok()?,
        })
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}
