//! Gives an interrupted check its report on time, even if it is busy with work that cannot stop.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::console::Console;
use super::finish::Finish;
use crate::diagnostic::Result;
use crate::model::{Event, Report};
use crate::pipeline::check;
use crate::plan::{Options, Target};
use crate::sys::descendants;

/// For the check to end by itself, and tidy up.
const PATIENCE: Duration = Duration::from_secs(2);
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// Runs a check, and has its report delivered once.
pub fn check_and_deliver(
    options: &Options,
    target: &Target,
    console: &Console,
    deliver: &(dyn Fn(&Report) -> Result<Finish> + Sync),
) -> Result<Finish> {
    let latest: &Mutex<Option<Report>> = &Mutex::default();
    let lock = move || latest.lock().unwrap_or_else(PoisonError::into_inner);
    let (running, ended) = mpsc::channel::<()>();
    let report = std::thread::scope(|scope| {
        scope.spawn(move || {
            let outlasts = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            while descendants::ensure_not_interrupted().is_ok() && outlasts(BETWEEN_LOOKS) {}
            let Some(report) = outlasts(PATIENCE).then(|| lock().take()).flatten() else { return };
            let finish = deliver(&report).inspect_err(|problem| console.error(problem));
            descendants::leave(finish.unwrap_or(Finish::CouldNotJudge) as i32)
        });
        // Dropped by a panic too, which would otherwise wait for the thread for ever.
        let _running = running;
        let progress = |event: Event<'_>| console.progress(event);
        check::run_with_interim(options, target, &progress, Some(&|report| *lock() = Some(report)))
    });
    deliver(&report)
}
