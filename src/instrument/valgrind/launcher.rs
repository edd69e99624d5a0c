//! Stands in for Valgrind's launcher, through which it starts each new program.
//!
//! Valgrind names its output by process id, which `exec` keeps, so a new program would overwrite
//! what the old one counted. So every program gets its own file names here.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::images::INSIDE;
use super::own_name;
use crate::instrument::conditions;
use crate::instrument::find_valgrind::REAL;
use crate::model::OPEN_REGION_FILE;
use crate::sys::elf;

pub const LAUNCHER: &str = "perfgate-valgrind";
/// Callgrind then counts nothing until it is told to.
pub const WAITS_TO_COUNT: &str = "--instr-atstart=no";
/// Only reserved. Valgrind would allow 16 MiB at most, whatever limit a program sets for itself.
const LARGE_STACK: &str = "--main-stacksize=8589934592";

/// The launcher's whole job: rename the outputs and add a program's own flags, then become the real Valgrind.
pub fn relaunch(launcher: &Path) -> ExitCode {
    let mut args: Vec<OsString> = std::env::args_os().skip(1).collect();
    for option in args.iter_mut().take_while(|arg| arg.as_encoded_bytes().starts_with(b"-")) {
        if let Some(renamed) = option.to_str().and_then(for_next_image) {
            *option = renamed.into();
        }
    }
    let is_inside = join_open_region(&args).is_some();
    if let Some(at) = args.iter().position(|arg| !arg.as_encoded_bytes().starts_with(b"-")) {
        let program = PathBuf::from(&args[at]);
        let flags = conditions::runtime_flags(&program);
        args.splice(at + 1..at + 1, flags.into_iter().map(OsString::from));
        // Options are handed down to each new program, and a 32-bit one has no room for this.
        let is_kept = |it: &&OsString| *it != LARGE_STACK && !(is_inside && *it == WAITS_TO_COUNT);
        let handed_down = args[..at].iter().filter(is_kept).cloned();
        let stack = (!elf::is_32_bit(&program)).then(|| LARGE_STACK.into());
        let options: Vec<OsString> = handed_down.chain(stack).collect();
        args.splice(..at, options);
    }
    // Valgrind delivers signals late, so a `-pg` program's last tick can come after its handler is gone.
    // SAFETY: ignoring a signal installs no code.
    unsafe { libc::signal(libc::SIGPROF, libc::SIG_IGN) };
    own_name::hide_kernels_answer();
    let real = launcher.with_file_name(REAL);
    let error = std::process::Command::new(std::fs::read_link(&real).unwrap_or(real))
        .args(args)
        .env("VALGRIND_LAUNCHER", launcher)
        .exec();
    eprintln!("cannot start Valgrind: {error}");
    ExitCode::from(127)
}

/// `None` if no region is open.
fn join_open_region(args: &[OsString]) -> Option<()> {
    let log = args.iter().find_map(|it| it.to_str()?.strip_prefix("--log-file="))?;
    let log = PathBuf::from(log.replace("%%", "%"));
    let number = std::fs::read(log.with_file_name(OPEN_REGION_FILE)).ok()?;
    let region = Some(u32::from_ne_bytes(number.try_into().ok()?)).filter(|&it| it > 0)?;
    std::fs::write(log.with_file_name(format!("{INSIDE}{}.{region}", std::process::id())), "").ok()
}

fn for_next_image(option: &str) -> Option<String> {
    let mut parts =
        option.strip_suffix(".%p").filter(|rest| rest.contains("-file="))?.rsplitn(3, '.').skip(1);
    let (depth, stem) = (parts.next()?.parse::<u32>().ok()?, parts.next()?);
    Some(format!("{stem}.{}.{}.%p", depth + 1, std::process::id()))
}
