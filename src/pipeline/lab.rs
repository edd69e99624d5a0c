//! The built sides and the tools, and the one way in which a benchmark is run on them.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::Progress;
use super::case::Case;
use super::stage::Stage;
use crate::diagnostic::{Diagnostic, Result};
use crate::instrument::{Run, Toolbox};
use crate::model::{Change, Side, Sides};
use crate::sys::process::{Leftovers, Process};
use crate::sys::{descendants, files};
use crate::workspace::{Pristine, Workspace};

pub struct Lab<'a> {
    pub stage: &'a Stage,
    pub workspace: &'a Workspace,
    pub toolbox: &'a Toolbox,
    pub progress: Progress<'a>,
    /// Each gated metric's part of the false-alarm rate.
    pub risk: f64,
    pub jobs: usize,
    pristine: Sides<Mutex<Pristine>>,
    runs: AtomicUsize,
    change: OnceLock<Change>,
}

impl<'a> Lab<'a> {
    pub fn open(
        stage: &'a Stage,
        toolbox: &'a Toolbox,
        progress: Progress<'a>,
        risk: f64,
        jobs: usize,
    ) -> Result<Self> {
        let slot = &stage.workspace.slot;
        slot.park()?;
        let pristine = Sides::try_from_fn(|side| {
            Pristine::capture(&slot.parked(side), slot.scratch().join(side.name())).map(Mutex::new)
        })?;
        Ok(Self {
            stage,
            workspace: &stage.workspace,
            toolbox,
            progress,
            risk,
            jobs,
            pristine,
            runs: AtomicUsize::new(0),
            change: OnceLock::new(),
        })
    }

    pub fn show(&self, side: Side) -> Result<()> {
        descendants::ensure_not_interrupted()?;
        self.workspace.slot.show(side)
    }

    /// Undoes what runs wrote on `side`, and says whether they wrote anything. Nothing may be running.
    pub fn reset(&self, side: Side) -> Result<bool> {
        descendants::end_strays();
        self.pristine[side]
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .restore(&self.workspace.slot.folder_of(side))
    }

    /// Runs `setup`, then hands one run on the shown side to an instrument.
    pub fn run<T>(
        &self,
        case: &Case,
        seed: u32,
        simulated: bool,
        instrument: impl FnOnce(&Run<'_>) -> Result<T>,
    ) -> Result<T> {
        let (benchmark, timeout) = (&case.benchmark, case.timeout(simulated));
        if let Some(setup) = &benchmark.setup {
            // It may start a server for the benchmark.
            let finished = Process {
                leftovers: Leftovers::Keep,
                ..self.workspace.launch(benchmark, setup, timeout)?
            }
            .run()?;
            if !finished.succeeded() {
                return Err(Diagnostic::new(format!("its `setup` {}", finished.exit))
                    .evidence(finished.last_words(12)));
            }
        }
        let process = Process {
            stdin: self.workspace.stdin_of(benchmark)?,
            ..self.workspace.launch(benchmark, self.workspace.command_of(benchmark), timeout)?
        };
        let folder: PathBuf = self
            .workspace
            .slot
            .scratch()
            .join(format!("run-{:07}", self.runs.fetch_add(1, Ordering::Relaxed)));
        files::create_folder(&folder)?;
        instrument(&Run { benchmark, process, seed, folder: &folder })
    }

    /// One run on `side` with nothing beside it. Its files are gone afterwards.
    pub fn run_alone<T>(
        &self,
        case: &Case,
        side: Side,
        seed: u32,
        instrument: impl FnOnce(&Run<'_>) -> Result<T>,
    ) -> Result<T> {
        self.show(side)?;
        let outcome = self.run(case, seed, false, |run| {
            instrument(run).and_then(|value| files::remove(run.folder).map(|()| value))
        });
        if case.exclusive {
            self.reset(side)?;
        }
        outcome
    }

    /// Records a failure, with a next step if it has none. An interruption ends the whole run.
    pub fn blame(&self, case: &mut Case, side: Side, problem: Diagnostic) -> Result<()> {
        descendants::ensure_not_interrupted()?;
        let folder = Some(&case.benchmark.cwd).filter(|cwd| !cwd.as_os_str().is_empty());
        let command = format!(
            "{}{}",
            folder.map(|cwd| format!("cd {} && ", cwd.display())).unwrap_or_default(),
            case.benchmark.command.display()
        );
        let advice = format!(
            "{}. Benchmarks get a fixed environment, which `env` and `pass_env` add to",
            self.workspace.retry_advice(side, &command)
        );
        case.fail(side, problem.or_help(advice));
        Ok(())
    }

    pub fn change(&self) -> &Change {
        self.change.get_or_init(|| self.workspace.change())
    }

    pub fn is_own(&self, path: &str) -> bool {
        Path::new(path).starts_with(self.workspace.live_root())
    }
}
