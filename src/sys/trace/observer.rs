//! Reads what a stopped process is about to do.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::calls::{Flags, Meaning, PathArgument, meaning};
use super::kernel::{Call, call_of, link};
use super::lineage::Lineage;
use super::record::ending;
use super::wires::Layer;
use super::{BlindSpot, Trace};
use crate::model::{Ending, Use};
use crate::sys::git::path_from;
use crate::sys::{files, host};

const MOST_PATHS: usize = 500_000;

/// A process or a thread.
#[derive(Default)]
struct Task {
    /// The threads of a process share one.
    flow: usize,
    /// A thread has none.
    program: Option<String>,
    is_fork: bool,
    is_probe: bool,
    /// The signal with which it was told to stop, while it had nothing to do.
    dismissed_by: Option<i32>,
}

#[derive(Default)]
pub struct Observer {
    pub trace: Trace,
    pub layer: Layer,
    tasks: BTreeMap<i32, Task>,
    lineage: Lineage,
    programs: usize,
}

impl Observer {
    pub fn following(files: BTreeSet<PathBuf>, layer: Layer) -> Self {
        Self { lineage: Lineage::following(files), layer, ..Self::default() }
    }

    /// Whether this is the first that is seen of it.
    pub fn meet(&mut self, id: i32) -> bool {
        if self.tasks.contains_key(&id) {
            return false;
        }
        let process = host::field(&format!("/proc/{id}/status"), "Tgid", ':');
        let task = match process.and_then(|process| self.tasks.get(&process.parse().ok()?)) {
            Some(first) => Task { flow: first.flow, ..Task::default() },
            None => Task {
                flow: self.lineage.new_flow(),
                program: Some(name_of(id)),
                is_fork: true,
                is_probe: is_shell(id),
                dismissed_by: None,
            },
        };
        self.tasks.insert(id, task);
        true
    }

    /// For a signal that is about to be delivered.
    pub fn signalled(&mut self, id: i32, signal: i32) {
        // This starts with -1 unless the signal found it in a system call.
        let is_waiting =
            || std::fs::read(format!("/proc/{id}/syscall")).is_ok_and(|it| !it.starts_with(b"-"));
        if let Some(task) = self.tasks.get_mut(&id) {
            let asks_to_stop = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM].contains(&signal);
            task.dismissed_by =
                (asks_to_stop && is_waiting()).then_some(signal).or(task.dismissed_by);
        }
    }

    pub fn ended(&mut self, id: i32, status: i32) {
        self.layer.ended(id);
        let Some(Task { program: Some(program), is_probe, dismissed_by, .. }) =
            self.tasks.remove(&id)
        else {
            return;
        };
        self.trace
            .endings
            .extend(ending(program, status, dismissed_by).map(|it| Ending { is_probe, ..it }));
    }

    pub fn finish(mut self, root: i32) -> Trace {
        if self.tasks.keys().any(|&id| id != root && Path::new(&format!("/proc/{id}")).exists()) {
            self.trace.miss(BlindSpot::ProcessLeftRunning);
        }
        let (written, tripped) = (self.lineage.finish(), self.layer.finish());
        Trace { written, tripped, has_more_programs: self.programs > 1, ..self.trace }
    }

    pub fn call(&mut self, id: i32) {
        if let Err(blind_spot) = self.follow(id) {
            self.trace.miss(blind_spot);
        }
    }

    fn flow_of(&self, id: i32) -> usize {
        self.tasks.get(&id).map_or(0, |task| task.flow)
    }

    fn follow(&mut self, id: i32) -> Result<(), BlindSpot> {
        let call = call_of(id).ok_or(BlindSpot::UnreadableCall)?;
        let place = |argument| path_of(id, &call, argument).ok_or(BlindSpot::UnreadableCall);
        match meaning(call.number as libc::c_long).ok_or(BlindSpot::UnknownCall)? {
            Meaning::Opens(argument, flags) => {
                let flags = flags_of(id, &call, flags).ok_or(BlindSpot::UnreadableCall)?;
                self.open(id, place(argument)?, flags)
            }
            Meaning::LooksAt(arguments) => arguments
                .iter()
                .try_for_each(|&argument| self.note(place(argument)?, Use::LookedAt).map(drop)),
            // Whether a folder can go depends on what is in it.
            Meaning::Removes(argument) => {
                let path = place(argument)?;
                let how = if path.is_dir() { Use::Listed } else { Use::LookedAt };
                self.note(path, how).map(drop)
            }
            Meaning::Lists => {
                let folder = descriptor(id, call.arguments[0]).ok_or(BlindSpot::UnreadableCall)?;
                self.note(folder, Use::Listed).map(drop)
            }
            Meaning::Maps => {
                self.trace.reserved_bytes = self.trace.reserved_bytes.max(call.arguments[1]);
                Ok(())
            }
            Meaning::Socket => Err(BlindSpot::Socket),
            Meaning::Traces => {
                self.trace.is_hindered = true;
                Err(BlindSpot::UnknownCall)
            }
            Meaning::Moves(from, to) => {
                let from = self.note(place(from)?, Use::LookedAt)?;
                let to = self.note(place(to)?, Use::LookedAt)?;
                self.layer.opened(&from);
                self.trace.note_replaced(to.clone());
                self.lineage.rename(&from, &in_real_folder(to));
                if from.is_dir() { Err(BlindSpot::MovedFolder) } else { Ok(()) }
            }
            Meaning::Executes(argument) => {
                // If this works, it becomes another task. A shell means what it starts.
                self.tasks
                    .entry(id)
                    .and_modify(|task| task.is_probe = task.is_fork && !is_shell(id));
                // The kernel follows `#!` lines with no call of its own.
                let chain = std::iter::successors(Some(place(argument)?), |script| {
                    Some(link(id, "cwd")?.join(interpreter(script)?))
                });
                chain.take(6).try_for_each(|path| {
                    self.trace.is_hindered |= gains_privileges(&path);
                    self.note(path, Use::Executed).map(drop)
                })
            }
        }
    }

    fn open(&mut self, id: i32, path: PathBuf, flags: i32) -> Result<(), BlindSpot> {
        let (flow, access) = (self.flow_of(id), flags & libc::O_ACCMODE);
        let reads = access != libc::O_WRONLY
            && flags & (libc::O_TRUNC | libc::O_PATH) == 0
            && !(self.lineage.follows(&path) && only_compares(id));
        if flags & libc::O_TRUNC != 0 || (flags & libc::O_CREAT != 0 && !path.exists()) {
            self.trace.note_replaced(path.clone());
        }
        let real = self.note(path, if reads { Use::Opened } else { Use::LookedAt })?;
        if reads {
            self.lineage.read(flow, &real);
            self.layer.opened(&real);
        }
        if access != libc::O_RDONLY && !files::is_kernels(&real) {
            self.lineage.write(flow, &in_real_folder(real));
        }
        Ok(())
    }

    /// The program and its loader, which the kernel has just mapped, and what a shell opened for it.
    pub fn new_program(&mut self, id: i32) {
        let (flow, name) = (self.flow_of(id), name_of(id));
        self.programs += 1;
        self.layer.new_program(id);
        self.trace.stack_bytes = self.trace.stack_bytes.max(stack_limit(id));
        self.trace.ran.insert(name.clone());
        self.tasks.insert(id, Task { flow, program: Some(name), ..Task::default() });
        let stream = |name: &str| link(id, name).filter(|path| !files::is_kernels(path));
        stream("fd/0").into_iter().for_each(|input| self.lineage.read(flow, &input));
        stream("fd/1").into_iter().for_each(|output| self.lineage.write(flow, &output));
        let Ok(maps) = std::fs::read_to_string(format!("/proc/{id}/maps")) else {
            return self.trace.miss(BlindSpot::UnreadableCall);
        };
        let mapped: BTreeSet<&str> =
            maps.lines().filter_map(|line| Some(&line[line.find('/')?..])).collect();
        for path in mapped {
            match self.note(path.into(), Use::Executed) {
                Ok(real) => self.lineage.read(flow, &real),
                Err(blind_spot) => self.trace.miss(blind_spot),
            }
        }
    }

    /// Gives where the path leads, if it leads anywhere.
    fn note(&mut self, path: PathBuf, how: Use) -> Result<PathBuf, BlindSpot> {
        if self.trace.paths.len() >= MOST_PATHS {
            return Err(BlindSpot::TooManyFiles);
        } else if path.to_str().is_none() {
            return Err(BlindSpot::UnreadableCall);
        }
        // A link that the run made itself will be gone by the time that the sides are compared.
        let real = real_path(&path).filter(|real| real.to_str().is_some());
        let other = real.clone().filter(|real| real.as_os_str() != path.as_os_str());
        for path in [path.clone()].into_iter().chain(other).filter(|it| it.is_absolute()) {
            self.trace.note(path, how);
        }
        Ok(real.unwrap_or(path))
    }
}

/// As `canonicalize`, in a few system calls however deep the path is. A build makes thousands.
fn real_path(path: &Path) -> Option<PathBuf> {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    match openat2(
        CWD,
        path,
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
        ResolveFlags::NO_SYMLINKS,
    ) {
        Ok(_) => return Some(files::normalize(path)).filter(|it| it.is_absolute()),
        Err(rustix::io::Errno::NOENT) => return None,
        Err(_) => {}
    }
    let place = File::options().read(true).custom_flags(libc::O_PATH).open(path).ok()?;
    std::fs::read_link(format!("/proc/self/fd/{}", place.as_raw_fd()))
        .ok()
        .filter(|it| it.is_absolute())
}

/// For a file that may not exist yet.
fn in_real_folder(path: PathBuf) -> PathBuf {
    let real = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    real().filter(|real| real.to_str().is_some()).unwrap_or(path)
}

fn stack_limit(id: i32) -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: it sets nothing, and `limit` outlives the call.
    let result = unsafe { libc::prlimit(id, libc::RLIMIT_STACK, std::ptr::null(), &mut limit) };
    (result == 0).then_some(limit.rlim_cur)
}

/// A script goes by its own name, and not by its interpreter's.
fn name_of(id: i32) -> String {
    let name = std::fs::read(format!("/proc/{id}/comm")).unwrap_or_default();
    String::from_utf8_lossy(&name).trim_end().to_owned()
}

fn is_shell(id: i32) -> bool {
    let shells = ["sh", "dash", "bash", "zsh", "ksh", "busybox"];
    link(id, "exe").is_some_and(|program| shells.iter().any(|shell| program.ends_with(shell)))
}

/// For a version's name, git reads every source of a fresh checkout. That builds none of them.
fn only_compares(id: i32) -> bool {
    const COMMANDS: [&str; 6] =
        ["describe", "status", "diff", "diff-files", "diff-index", "update-index"];
    let words = std::fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap_or_default();
    name_of(id) == "git" && words.split('\0').any(|word| COMMANDS.contains(&word))
}

/// Under a tracer, such a program runs without them.
fn gains_privileges(program: &Path) -> bool {
    let is_root = rustix::process::geteuid().is_root();
    let sets_owner = |mode: u32| mode & (libc::S_ISUID | libc::S_ISGID) != 0;
    !is_root && program.metadata().is_ok_and(|it| it.is_file() && sets_owner(it.mode()))
}

fn read_memory(id: i32, address: u64, bytes: &mut [u8]) -> Option<usize> {
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
    // SAFETY: the kernel writes only into `bytes`.
    let length = unsafe { libc::process_vm_readv(id, &local, 1, &remote, 1, 0) };
    // Some containers forbid that call.
    usize::try_from(length)
        .ok()
        .or_else(|| File::open(format!("/proc/{id}/mem")).ok()?.read_at(bytes, address).ok())
}

fn flags_of(id: i32, call: &Call, flags: Flags) -> Option<i32> {
    let mut bytes = [0; 8];
    match flags {
        Flags::Argument(index) => Some(call.arguments[index] as i32),
        Flags::Behind(index) => read_memory(id, call.arguments[index], &mut bytes)
            .map(|_| u64::from_ne_bytes(bytes) as i32),
        #[cfg(target_arch = "x86_64")]
        Flags::Always(flags) => Some(flags),
    }
}

fn descriptor(id: i32, number: u64) -> Option<PathBuf> {
    if number as i32 == libc::AT_FDCWD {
        link(id, "cwd")
    } else {
        link(id, &format!("fd/{}", number as i32))
    }
}

/// An empty path stands for a file that is already open, and needs no note.
fn path_of(id: i32, call: &Call, argument: PathArgument) -> Option<PathBuf> {
    let (address, mut bytes) = (call.arguments[argument.path], [0; 4096]);
    if address != 0 {
        read_memory(id, address, &mut bytes)?;
    }
    let path = path_from(&bytes[..memchr::memchr(0, &bytes)?]);
    let of_itself =
        ["/proc/self", "/proc/thread-self"].into_iter().find_map(|own| path.strip_prefix(own).ok());
    Some(match of_itself {
        Some(inner) => Path::new("/proc").join(id.to_string()).join(inner),
        None if path.is_absolute() || path.as_os_str().is_empty() => path,
        None => descriptor(
            id,
            argument.folder.map_or(libc::AT_FDCWD as u64, |index| call.arguments[index]),
        )?
        .join(path),
    })
}

fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = [0; 256];
    script.is_file().then(|| File::open(script).ok()?.read_at(&mut start, 0).ok())??;
    let line = start.strip_prefix(b"#!")?.trim_ascii_start();
    line.split(|byte| byte.is_ascii_whitespace() || *byte == 0).next().map(path_from)
}
