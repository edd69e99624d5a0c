//! Added to a copy of gungraun. It starts a binary benchmark's command as gungraun's runner would.

use std::fs::{self, File};
use std::io::Write;
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::os::fd::{FromRawFd, RawFd};
use std::os::raw::c_int;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use RUNNER_API;

use crate::perfgate_runner::{Case, Entry, Step};
use crate::perfgate_shim::{start, stop};

unsafe extern "C" {
    fn fork() -> c_int;
    fn waitpid(child: c_int, status: *mut c_int, options: c_int) -> c_int;
    fn pipe2(ends: *mut c_int, flags: c_int) -> c_int;
    fn dup2(from: c_int, to: c_int) -> c_int;
    fn close(file: c_int) -> c_int;
    fn _exit(code: c_int) -> !;
}

/// A pipe's two ends, and the stream of a set-up's that goes into it.
pub type Feed = ([RawFd; 2], RawFd);

/// Starts a set-up or a teardown in a process of its own, as gungraun does, so that it leaves no
/// thread, variable or warm heap to a benchmark.
pub fn apart(feed: Option<Feed>, work: impl FnOnce()) -> c_int {
    io::stdout().flush().ok();
    // SAFETY: this process has one thread, and the child never returns to its caller.
    unsafe {
        let child = fork();
        assert!(child >= 0, "cannot fork");
        if child == 0 {
            feed.map(|([read, write], stream)| (close(read), dup2(write, stream)));
            let has_failed = catch_unwind(AssertUnwindSafe(work)).is_err();
            io::stdout().flush().ok();
            _exit(has_failed as c_int);
        }
        feed.map(|([_, write], _)| close(write));
        child
    }
}

pub fn finish(child: c_int) {
    let mut status = 0;
    // SAFETY: the pointer is to a live value.
    unsafe { waitpid(child, &mut status, 0) };
    assert!(status == 0, "its set-up or teardown failed");
}

/// A folder of its own, with copies of the fixtures, for as long as this lives.
pub struct Sandbox {
    before: PathBuf,
    folder: PathBuf,
}

impl Sandbox {
    pub fn enter(config: &api::Sandbox) -> Option<Self> {
        config.enabled.filter(|&it| it)?;
        // Every process's has a name of one length.
        let folder = env::temp_dir().join(format!("sandbox-{:010}", process::id()));
        let root = PathBuf::from(env::var_os("PERFGATE_WORKSPACE_ROOT").unwrap_or_default());
        let sandbox = Self { before: env::current_dir().unwrap(), folder };
        fs::create_dir_all(&sandbox.folder).expect("its sandbox cannot be made");
        for fixture in &config.fixtures {
            let to = sandbox.folder.join(fixture.file_name().unwrap_or_default());
            copy(&root.join(fixture), &to, config.follow_symlinks == Some(true)).unwrap_or_else(
                |error| panic!("its fixture {:?} cannot be copied: {}", fixture, error),
            );
        }
        env::set_current_dir(&sandbox.folder).unwrap();
        Some(sandbox)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        env::set_current_dir(&self.before).ok();
        fs::remove_dir_all(&self.folder).ok();
    }
}

fn copy(from: &Path, to: &Path, follows_links: bool) -> io::Result<()> {
    if from.is_symlink() && !follows_links {
        std::os::unix::fs::symlink(fs::read_link(from)?, to)
    } else if from.is_dir() {
        fs::create_dir_all(to)?;
        let mut names =
            fs::read_dir(from)?.map(|it| Ok(it?.file_name())).collect::<io::Result<Vec<_>>>()?;
        names.sort();
        names.iter().try_for_each(|name| copy(&from.join(name), &to.join(name), follows_links))
    } else {
        fs::copy(from, to).map(drop)
    }
}

/// Only the command's own life is in the region.
pub fn launch(case: &Case, described: &api::Command, entry: Entry) {
    let settings = &case.settings;
    let mut command = Command::new(&described.path);
    command.args(&described.args).envs(settings.variables.iter().cloned());
    settings.folder.iter().for_each(|folder| drop(command.current_dir(folder)));
    let feed = match &described.stdin {
        Some(api::Stdin::Setup(stream)) if case.has_set_up => Some(feed(stream)),
        _ => None,
    };
    let mut set_up = case.has_set_up.then(|| apart(feed, || entry(Step::SetUp, case.place)));
    if feed.is_none() && !settings.sets_up_beside {
        set_up.take().map(finish);
    }
    let placed = |path: &Path| settings.folder.clone().unwrap_or_default().join(path);
    let output = |stream: &Option<api::Stdio>, otherwise: Stdio| match stream {
        Some(api::Stdio::File(path)) => {
            File::create(placed(path)).expect("its output cannot be made").into()
        }
        Some(api::Stdio::Null) => Stdio::null(),
        _ => otherwise,
    };
    command.stdout(output(&described.stdout, Stdio::null()));
    command.stderr(output(&described.stderr, Stdio::inherit()));
    command.stdin(match (feed, &described.stdin) {
        // SAFETY: nothing else owns that end.
        (Some(([read, _], _)), _) => unsafe { Stdio::from_raw_fd(read) },
        (_, Some(api::Stdin::File(path))) => {
            File::open(placed(path)).expect("its input cannot be read").into()
        }
        _ => Stdio::null(),
    });
    #[cfg(has_delay)]
    described.delay.iter().for_each(|delay| wait_for(delay, &placed));

    start(());
    let status = command.status();
    stop();
    drop(command);
    let status =
        status.unwrap_or_else(|error| panic!("{:?} cannot be started: {}", described.path, error));
    assert!(is_expected(status, &settings.exit_with), "{:?} ended with {}", described.path, status);
    set_up.map(finish);
    if case.has_teardown {
        finish(apart(None, || entry(Step::TearDown, case.place)));
    }
}

fn feed(stream: &api::Pipe) -> Feed {
    const CLOSE_ON_EXEC: c_int = 0o2000000;
    let mut ends = [0; 2];
    // SAFETY: there is room for both ends.
    assert!(unsafe { pipe2(ends.as_mut_ptr(), CLOSE_ON_EXEC) } == 0, "cannot make a pipe");
    (ends, if matches!(stream, api::Pipe::Stdout) { 1 } else { 2 })
}

fn is_expected(status: ExitStatus, expected: &Option<api::ExitWith>) -> bool {
    match expected {
        None | Some(api::ExitWith::Success) => status.success(),
        Some(api::ExitWith::Failure) => status.code().map_or(false, |code| code != 0),
        Some(api::ExitWith::Code(code)) => status.code() == Some(*code),
        _ => status.signal().is_some(),
    }
}

/// The driver's timeout ends a wait that has none of its own.
#[cfg(has_delay)]
fn wait_for(delay: &api::Delay, placed: &dyn Fn(&Path) -> PathBuf) {
    let (began, pause) = (Instant::now(), delay.poll.unwrap_or(Duration::from_millis(10)));
    let answers = |address: &SocketAddr, request: &[u8]| {
        let socket = UdpSocket::bind(if address.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
        socket.set_read_timeout(Some(pause))?;
        socket.send_to(request, address)?;
        socket.recv(&mut [0])
    };
    while !match &delay.kind {
        api::DelayKind::DurationElapse(length) => began.elapsed() >= *length,
        api::DelayKind::TcpConnect(address) => TcpStream::connect(address).is_ok(),
        api::DelayKind::UdpResponse(address, request) => answers(address, request).is_ok(),
        api::DelayKind::PathExists(path) => placed(path).exists(),
        _ => panic!("perfgate does not know its kind of delay"),
    } {
        assert!(delay.timeout.map_or(true, |most| began.elapsed() < most), "its delay timed out");
        thread::sleep(pause);
    }
}
