//! Reads what a stopped process is about to do.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::calls::{Meaning, PathArgument, meaning};
use super::{ARCHITECTURE, Trace, Use, ptrace};
use crate::sys::git::path_from;

const MOST_PATHS: usize = 200_000;
const GET_CALL: libc::c_long = 0x420e;

/// The kernel's `ptrace_syscall_info`.
#[derive(Default)]
#[repr(C)]
struct Call {
    kind: u32,
    architecture: u32,
    pointers: [u64; 2],
    number: u64,
    arguments: [u64; 6],
}

pub fn call(id: i32, trace: &mut Trace) {
    if let Err(cause) = follow(id, trace) {
        trace.blind_spot.get_or_insert(cause);
    }
}

fn follow(id: i32, trace: &mut Trace) -> Result<(), String> {
    let mut call = Call::default();
    let is_read = ptrace(GET_CALL, id, size_of::<Call>(), &raw mut call as usize).is_ok()
        && call.architecture == ARCHITECTURE;
    let unreadable = || "one of its system calls could not be read".to_owned();
    let place = |argument: PathArgument| path_of(id, &call, argument).ok_or_else(unreadable);
    let meaning = meaning(call.number as libc::c_long);
    match is_read
        .then_some(meaning)
        .ok_or_else(unreadable)?
        .ok_or_else(|| format!("it makes the unknown system call {}", call.number))?
    {
        Meaning::Opens(argument) => note(trace, place(argument)?, Use::Opened),
        Meaning::LooksAt(arguments) => {
            arguments.iter().try_for_each(|&argument| note(trace, place(argument)?, Use::LookedAt))
        }
        // Whether a folder can go depends on what is in it.
        Meaning::Removes(argument) => place(argument).and_then(|path| {
            note(trace, path.clone(), if path.is_dir() { Use::Listed } else { Use::LookedAt })
        }),
        Meaning::Lists => {
            note(trace, descriptor(id, call.arguments[0]).ok_or_else(unreadable)?, Use::Listed)
        }
        Meaning::Socket => Err("it opens a socket".into()),
        Meaning::Moves(from, _) if place(from)?.is_dir() => Err("it moves a folder".into()),
        Meaning::Moves(from, to) => [from, to]
            .into_iter()
            .try_for_each(|argument| note(trace, place(argument)?, Use::LookedAt)),
        Meaning::Executes(argument) => {
            // The kernel follows `#!` lines with no call of its own.
            let chain = std::iter::successors(Some(place(argument)?), |script| {
                Some(link(id, "cwd")?.join(interpreter(script)?))
            });
            chain.take(6).try_for_each(|path| note(trace, path, Use::Executed))
        }
    }
}

/// The program and its loader, which the kernel has just mapped.
pub fn new_program(id: i32, trace: &mut Trace) {
    let maps = std::fs::read_to_string(format!("/proc/{id}/maps"))
        .map_err(|_| "one of its programs could not be read".to_owned());
    let noted = maps.and_then(|maps| {
        maps.lines()
            .filter_map(|line| Some(&line[line.find('/')?..]))
            .try_for_each(|path| note(trace, path.into(), Use::Executed))
    });
    trace.blind_spot = trace.blind_spot.take().or(noted.err());
}

fn note(trace: &mut Trace, path: PathBuf, how: Use) -> Result<(), String> {
    if trace.paths.len() >= MOST_PATHS || path.to_str().is_none() {
        return Err("it uses too many files, or one whose name is not UTF-8".into());
    }
    // A link that the run made itself will be gone by the time that the sides are compared.
    let real = path.canonicalize().ok().filter(|real| real.to_str().is_some());
    for path in [path].into_iter().chain(real).filter(|path| path.is_absolute()) {
        trace.note(path, how);
    }
    Ok(())
}

fn link(id: i32, name: &str) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{id}/{name}")).ok()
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
        File::open(format!("/proc/{id}/mem")).ok()?.read_at(&mut bytes, address).ok()?;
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
