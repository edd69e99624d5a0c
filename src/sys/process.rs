//! Runs one process in its own session, with a timeout and bounded memory for its output.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io::{PipeReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anstream::adapter::strip_str;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use rustix::thread::{CpuSet, sched_setaffinity};
use sha2::{Digest, Sha256};

use super::descendants::{self, Deadline};
use super::disk::{self, Room};
use super::{secrets, text};
use crate::diagnostic::{Context, Diagnostic, ErrorKind, Result};

pub type Environment = BTreeMap<OsString, OsString>;

/// Puts `folder` first in a list such as `PATH`.
pub fn prepend(env: &mut Environment, name: &str, folder: impl Into<OsString>) {
    let mut list = folder.into();
    list.extend(env.get(OsStr::new(name)).into_iter().flat_map(|rest| [":".as_ref(), &**rest]));
    env.insert(name.into(), list);
}

const TAIL_BYTES: usize = 16 << 10;
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The kernel's usual ceiling. Some containers allow a billion, and Valgrind, which keeps its own
/// files just under the limit, then dies for the size of the table.
const MOST_OPEN_FILES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Process {
    /// Absolute, or a bare name: duct resolves a relative path against our folder, not `cwd`.
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub cwd: PathBuf,
    pub env: Environment,
    pub stdin: Option<PathBuf>,
    pub timeout: Duration,
    pub deadline: Deadline,
    /// A program and its arguments, which runs this one and ends as it does.
    pub wrapper: Vec<OsString>,
    /// How much of the start of standard output to keep, beside its tail.
    pub keep_bytes: usize,
    /// A process that prints more to standard output is stopped, and that is an error.
    pub most_bytes: Option<usize>,
    pub hash_output: bool,
    pub merge_output: bool,
    pub fixed_addresses: bool,
    /// The only one that it may run on.
    pub processor: Option<usize>,
    /// The soft limit on its stack, in place of ours.
    pub stack_bytes: Option<u64>,
    pub leftovers: Leftovers,
}

/// What becomes of the processes that are still running when the first one ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leftovers {
    Kill,
    /// Ask first, so that Valgrind writes out what it counted.
    Terminate,
    /// Leave them to [`descendants::end_strays`].
    Keep,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut(Duration),
}

impl From<std::process::ExitStatus> for Exit {
    fn from(status: std::process::ExitStatus) -> Self {
        status.signal().map_or_else(|| Exit::Code(status.code().unwrap_or(-1)), Exit::Signal)
    }
}

impl Exit {
    /// For a process that should not have ended so.
    pub fn error_kind(self) -> ErrorKind {
        match self {
            Self::Code(_) => ErrorKind::ExitCode,
            Self::Signal(_) => ErrorKind::Other,
            Self::TimedOut(_) => ErrorKind::TimedOut,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = signal_hook::low_level::signal_name;
        match *self {
            Exit::Code(code) => match name(code - 128) {
                Some(signal) => write!(
                    formatter,
                    "exited with status {code}, which is how a shell reports {signal}"
                ),
                None => write!(formatter, "exited with status {code}"),
            },
            Exit::Signal(signal) => match name(signal) {
                Some(signal) => write!(formatter, "was killed by {signal}"),
                None => write!(formatter, "was killed by signal {signal}"),
            },
            Exit::TimedOut(limit) => {
                let limit = Duration::from_millis(limit.as_millis() as u64);
                write!(formatter, "hit its timeout of {}", humantime::format_duration(limit))
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct Output {
    pub start: Vec<u8>,
    pub length: u64,
    tail: Vec<u8>,
    hasher: Option<Sha256>,
}

impl Output {
    fn take(&mut self, bytes: &[u8], keep_bytes: usize) {
        self.length += bytes.len() as u64;
        self.start.extend(&bytes[..bytes.len().min(keep_bytes - self.start.len())]);
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        if let Some(hasher) = &mut self.hasher {
            hasher.update(bytes);
        }
    }

    pub fn digest(&self) -> Option<Vec<u8>> {
        self.hasher.clone().map(|hasher| hasher.finalize().to_vec())
    }

    /// The last lines, fit to quote.
    pub fn last_lines(&self, count: usize) -> Vec<String> {
        last_lines(&String::from_utf8_lossy(&self.tail), count)
    }
}

pub fn last_lines(text: &str, count: usize) -> Vec<String> {
    let text = secrets::redact(text);
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let quotable =
        |line: &&str| strip_str(line.trim_end()).flat_map(str::chars).take(300).collect();
    lines[lines.len().saturating_sub(count)..].iter().map(quotable).collect()
}

#[derive(Debug)]
pub struct Finished {
    pub exit: Exit,
    pub stdout: Output,
    pub stderr: Output,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }

    /// For a build that did not succeed.
    pub fn failure(&self, command: &str) -> Diagnostic {
        let problem = Diagnostic::new(format!("`{command}` {}", self.exit));
        problem.kind(self.exit.error_kind()).evidence(self.last_words(25))
    }

    /// The end of standard error or, if that is empty, of standard output.
    pub fn last_words(&self, count: usize) -> Vec<String> {
        let output = if self.stderr.length > 0 { &self.stderr } else { &self.stdout };
        output.last_lines(count)
    }
}

impl Process {
    /// A tool of ours, run in the caller's environment less its tokens.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        let env = std::env::vars_os().filter(|(name, value)| !secrets::is_secret(name, value));
        Self::in_environment(program, env.collect())
    }

    pub fn in_environment(program: impl Into<PathBuf>, env: Environment) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            cwd: "/".into(),
            env,
            stdin: None,
            timeout: Duration::from_secs(600),
            deadline: Deadline::default(),
            wrapper: Vec::new(),
            keep_bytes: 0,
            most_bytes: None,
            stack_bytes: None,
            hash_output: false,
            merge_output: false,
            fixed_addresses: false,
            processor: None,
            leftovers: Leftovers::Kill,
        }
    }

    pub fn args<S: Into<OsString>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn var(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// For one that does one thing at a time. It keeps to `processor`, and its wait for it is not timed.
    pub fn on(self, processor: Option<usize>) -> Self {
        match processor {
            Some(_) => Self { processor, ..self.var("PERFGATE_SEQUENTIAL", "1") },
            None => self,
        }
    }

    /// Keeps all of standard output, which must not be longer.
    pub fn printing_at_most(self, bytes: usize) -> Self {
        Self { keep_bytes: bytes, most_bytes: Some(bytes), ..self }
    }

    /// All of standard output, or an error unless the process succeeds.
    pub fn read_bytes(self) -> Result<Vec<u8>> {
        let name = self.program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let most = self.most_bytes.unwrap_or(1 << 30);
        let finished = self.printing_at_most(most).run()?;
        if !finished.succeeded() {
            return Err(Diagnostic::new(format!("`{name}` {}", finished.exit))
                .evidence(finished.last_words(12)));
        }
        Ok(finished.stdout.start)
    }

    /// For a command whose output matters only if it fails. `name` is what an error calls it.
    pub fn succeed(self, name: &str) -> Result<()> {
        let finished = Self { merge_output: true, ..self }.run()?;
        if finished.succeeded() { Ok(()) } else { Err(finished.failure(name)) }
    }

    pub fn read(self) -> Result<String> {
        Ok(text::decode(&self.read_bytes()?).trim_end().to_owned())
    }

    pub fn run(&self) -> Result<Finished> {
        self.deadline.check()?;
        let (handle, pipes) =
            self.start().context(format_args!("cannot start `{}`", self.program.display()))?;
        let session = Pid::from_raw(handle.pids()[0] as i32).expect("a child has an id");
        let hasher = self.hash_output.then(Sha256::new);
        let mut capture = Capture {
            pipes: pipes.map(Some),
            outputs: [Output { hasher, ..Output::default() }, Output::default()],
            keep_bytes: self.keep_bytes,
        };
        let mut least_room = Room::Enough;
        let exit = self.wait(&handle, &mut capture, &mut least_room);
        if !matches!(exit, Ok(Exit::Code(_) | Exit::Signal(_))) {
            process::kill_process_group(session, Signal::KILL).ok();
            descendants::signal(descendants::in_session(session), Signal::KILL);
            handle.wait().ok();
        } else if self.leftovers != Leftovers::Keep
            && process::test_kill_process_group(session).is_ok()
        {
            self.end_leftovers(session, &mut capture);
        }
        // Bounded, since something that escaped the session may still be writing.
        for _ in 0..64 {
            if !capture.read_some(Duration::ZERO) {
                break;
            }
        }
        self.deadline.check()?;
        self.check_length(&capture)?;
        let [stdout, stderr] = capture.outputs;
        let finished = Finished { exit: exit?, stdout, stderr };
        let last_words = (!finished.succeeded()).then(|| finished.last_words(8));
        disk::ensure_it_had_room(least_room.min(disk::room_to_work()), last_words)?;
        Ok(finished)
    }

    fn check_length(&self, capture: &Capture) -> Result<()> {
        match self.most_bytes.filter(|&most| capture.outputs[0].length > most as u64) {
            Some(most) => Err(Diagnostic::new(format!(
                "it printed more than the limit of {} MiB",
                most >> 20
            ))),
            None => Ok(()),
        }
    }

    fn start(&self) -> std::io::Result<(duct::Handle, [PipeReader; 2])> {
        let ((stdout, stdout_end), (stderr, stderr_end)) = (std::io::pipe()?, std::io::pipe()?);
        let stderr_end = if self.merge_output { stdout_end.try_clone()? } else { stderr_end };
        let Self { fixed_addresses, processor, stack_bytes, .. } = *self;
        // A program that is not there must fail to start, and not be the wrapper's failure.
        let wrapper =
            if super::files::is_executable(&self.program) { &self.wrapper[..] } else { &[] };
        let mut words = wrapper.iter().map(OsString::as_os_str).chain([self.program.as_os_str()]);
        let program = words.next().unwrap_or_default();
        let expression = duct::cmd(program, words.chain(self.args.iter().map(OsString::as_os_str)))
            .dir(&self.cwd)
            .full_env(&self.env)
            .stdin_path(self.stdin.clone().unwrap_or_else(|| "/dev/null".into()))
            .stdout_file(stdout_end)
            .stderr_file(stderr_end)
            .unchecked()
            .before_spawn(move |command| {
                // SAFETY: `detach` makes only async-signal-safe system calls.
                unsafe {
                    command.pre_exec(move || detach(fixed_addresses, processor, stack_bytes))
                };
                Ok(())
            });
        Ok((expression.start()?, [stdout, stderr]))
    }

    fn wait(
        &self,
        handle: &duct::Handle,
        capture: &mut Capture,
        least_room: &mut Room,
    ) -> Result<Exit> {
        let (deadline, mut looked) = (Instant::now() + self.timeout, Instant::now());
        loop {
            let ended = if capture.is_open() {
                capture.read_some(POLL_INTERVAL);
                handle.try_wait()
            } else {
                handle.wait_timeout(POLL_INTERVAL)
            };
            if let Some(output) = ended.context("cannot wait for a process")? {
                return Ok(output.status.into());
            }
            self.deadline.check()?;
            self.check_length(capture)?;
            if looked.elapsed() >= POLL_INTERVAL {
                (*least_room, looked) = (disk::room_to_work().min(*least_room), Instant::now());
            }
            if Instant::now() >= deadline {
                return Ok(Exit::TimedOut(self.timeout));
            }
        }
    }

    fn end_leftovers(&self, session: Pid, capture: &mut Capture) {
        if self.leftovers == Leftovers::Terminate {
            let deadline = Instant::now() + Duration::from_secs(10);
            descendants::signal(descendants::in_session(session), Signal::TERM);
            while Instant::now() < deadline && descendants::in_session(session).next().is_some() {
                capture.read_some(POLL_INTERVAL);
            }
        }
        process::kill_process_group(session, Signal::KILL).ok();
    }
}

fn limit_open_files(most: u64) {
    let limit = process::getrlimit(Resource::Nofile);
    if limit.current.unwrap_or(u64::MAX) > most {
        process::setrlimit(Resource::Nofile, Rlimit { current: Some(most), ..limit }).ok();
    }
}

/// Runs in the child, between fork and exec.
fn detach(
    fixed_addresses: bool,
    processor: Option<usize>,
    stack_bytes: Option<u64>,
) -> std::io::Result<()> {
    limit_open_files(MOST_OPEN_FILES);
    process::setsid().ok();
    process::set_parent_process_death_signal(Some(Signal::KILL)).ok();
    // A crash would otherwise leave a core file in the checkout.
    process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
    if let Some(bytes) = stack_bytes {
        let maximum = process::getrlimit(Resource::Stack).maximum;
        let current = Some(bytes.min(maximum.unwrap_or(u64::MAX)));
        process::setrlimit(Resource::Stack, Rlimit { current, maximum }).ok();
    }
    if let Some(number) = processor {
        let mut only = CpuSet::new();
        only.set(number);
        // Where this is refused, times are just noisier.
        sched_setaffinity(None, &only).ok();
    }
    // SAFETY: it only sets a flag on this process.
    if fixed_addresses && unsafe { libc::personality(libc::ADDR_NO_RANDOMIZE as _) } == -1 {
        return Err(std::io::Error::last_os_error());
    }
    Ok(())
}

struct Capture {
    pipes: [Option<PipeReader>; 2],
    outputs: [Output; 2],
    keep_bytes: usize,
}

impl Capture {
    fn is_open(&self) -> bool {
        self.pipes.iter().any(Option::is_some)
    }

    /// Reads from whichever pipes are ready within `patience`; false if none was.
    fn read_some(&mut self, patience: Duration) -> bool {
        let mut polled: Vec<_> =
            self.pipes.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        let ready = poll(&mut polled, patience.try_into().ok().as_ref());
        let mut news = Vec::from_iter(polled.iter().map(|it| !it.revents().is_empty())).into_iter();
        let mut buffer = [0; 64 << 10];
        for (index, keep_bytes) in [self.keep_bytes, 0].into_iter().enumerate() {
            let Some(pipe) = &mut self.pipes[index] else { continue };
            if news.next() != Some(true) {
                continue;
            }
            match pipe.read(&mut buffer) {
                Ok(0) => self.pipes[index] = None,
                Ok(count) => self.outputs[index].take(&buffer[..count], keep_bytes),
                Err(_) => {}
            }
        }
        ready != Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_line_loses_its_colour_and_keeps_its_tabs() {
        assert_eq!(last_lines("\x1b[1;31merror\x1b[0m:\x1b[K\té\n\n", 1), ["error:\té"]);
    }

    #[test]
    fn the_soft_limit_on_open_files_is_only_ever_lowered() {
        let limits = |most: u64| {
            let mut shell = std::process::Command::new("sh");
            let limit = move || {
                limit_open_files(most);
                Ok(())
            };
            // SAFETY: it makes only async-signal-safe system calls.
            unsafe { shell.args(["-c", "ulimit -Sn; ulimit -Hn"]).pre_exec(limit) };
            String::from_utf8(shell.output().unwrap().stdout).unwrap()
        };
        let own = limits(u64::MAX);
        let (soft, hard) = own.split_once('\n').unwrap();
        assert_eq!(limits(100), format!("100\n{hard}"));
        assert_eq!(limits(soft.parse::<u64>().unwrap() + 1), own);
    }
}
