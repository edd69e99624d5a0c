//! The built sides and the tools, and the one way in which a benchmark is run on them.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::case::Case;
use crate::config::Harness;
use crate::diagnostic::{Diagnostic, Result};
use crate::harness::{Item, Protocol, Target, Task, driver, google, pytest};
use crate::instrument::{Run, Toolbox};
use crate::model::{Benchmark, Change, CommandLine, Side, Sides};
use crate::pipeline::stage::Stage;
use crate::pipeline::{Progress, Request};
use crate::sys::process::{Leftovers, Process};
use crate::sys::{descendants, files, host};
use crate::workspace::{Pristine, Workspace};

pub struct Lab<'a> {
    pub stage: &'a Stage,
    pub workspace: &'a Workspace,
    pub toolbox: &'a Toolbox,
    pub progress: Progress<'a>,
    /// Each gated metric's part of the false-alarm rate.
    pub risk: f64,
    pub jobs: usize,
    pub is_strict: bool,
    /// Whether to leave out what is provably the same.
    pub skips: bool,
    /// Stands for the tools and the host.
    pub identity: String,
    reused_draws: AtomicUsize,
    pristine: Sides<Mutex<Pristine>>,
    runs: AtomicUsize,
    change: OnceLock<Change>,
    unoptimised: Mutex<std::collections::BTreeMap<PathBuf, bool>>,
}

impl<'a> Lab<'a> {
    pub fn open(
        stage: &'a Stage,
        toolbox: &'a Toolbox,
        request: &Request,
        progress: Progress<'a>,
    ) -> Result<Self> {
        stage.workspace.set_up_python()?;
        if stage.suites.iter().any(|suite| suite.harness == Harness::Pytest) {
            pytest::install_plugin(&stage.workspace.python_modules())?;
        }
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
            risk: 1.0,
            jobs: request.jobs.unwrap_or_else(host::cores),
            is_strict: request.policy.strict,
            skips: !request.measure_all
                && !stage.rules().measure_all
                && !stage.head_config.measure_all,
            identity: toolbox.identity(),
            reused_draws: AtomicUsize::new(0),
            pristine,
            runs: AtomicUsize::new(0),
            change: OnceLock::new(),
            unoptimised: Mutex::default(),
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
        let process = Process { timeout, ..self.launch_of(case)? };
        instrument(&Run { benchmark, process, seed, folder: &self.new_folder()? })
    }

    /// The process that runs a benchmark on the shown side.
    pub fn launch_of(&self, case: &Case) -> Result<Process> {
        let (benchmark, timeout) = (&case.benchmark, case.timeout(false));
        let Some((name, _)) = benchmark.region.harness() else {
            return Ok(Process {
                stdin: self.workspace.stdin_of(benchmark)?,
                ..self.workspace.launch(benchmark, self.workspace.command_of(benchmark), timeout)?
            });
        };
        let target = self
            .workspace
            .slot
            .shown_side()
            .and_then(|side| self.target(side, name))
            .ok_or_else(|| Diagnostic::new(format!("`{name}` was not built")))?;
        let env = target.env.clone().into_iter().chain(benchmark.env.clone()).collect();
        self.workspace.launch(
            &Benchmark { cwd: target.cwd.clone(), env, ..benchmark.clone() },
            &CommandLine::Direct(target.command.clone()),
            timeout,
        )
    }

    fn target(&self, side: Side, name: &str) -> Option<&Target> {
        self.stage.targets[side].iter().find(|target| target.name == name)
    }

    pub fn protocol(&self, case: &Case) -> Option<Protocol> {
        let (name, _) = case.benchmark.region.harness()?;
        Side::BOTH
            .into_iter()
            .find_map(|side| self.target(side, name))
            .map(|target| target.protocol)
    }

    /// A harness's process, told what to do.
    pub fn instructed(
        &self,
        run: &Run<'_>,
        protocol: Protocol,
        task: Task,
        items: &[Item<'_>],
    ) -> Result<Process> {
        let mut process = run.process.clone();
        match protocol {
            Protocol::Driver => {
                driver::instruct(&mut process, task, items, run.folder, &self.toolbox.library)?
            }
            Protocol::Google => google::instruct(&mut process, task, items, run.folder),
        }
        Ok(process)
    }

    /// All have names of one length, since some reach the benchmark's environment.
    pub fn new_folder(&self) -> Result<PathBuf> {
        let folder = self
            .workspace
            .slot
            .scratch()
            .join(format!("run-{:07}", self.runs.fetch_add(1, Ordering::Relaxed)));
        files::create_folder(&folder).map(|()| folder)
    }

    /// Does `work` on `side`, with nothing beside it.
    pub fn alone<T>(&self, party: &[&Case], side: Side, work: impl FnOnce() -> T) -> Result<T> {
        self.show(side)?;
        let outcome = work();
        if party.iter().any(|case| case.exclusive) {
            self.reset(side)?;
        }
        Ok(outcome)
    }

    pub fn note_reused_draw(&self) {
        self.reused_draws.fetch_add(1, Ordering::Relaxed);
    }

    /// The number since the last time that this was asked.
    pub fn reused_draws(&self) -> usize {
        self.reused_draws.swap(0, Ordering::Relaxed)
    }

    /// Where something under the live path is on `side`, at this moment.
    pub fn on_side(&self, side: Side, path: &Path) -> PathBuf {
        path.strip_prefix(self.workspace.live_root())
            .map_or_else(|_| path.to_owned(), |inner| self.workspace.root_of(side).join(inner))
    }

    /// Records a failure, with a next step if it has none. An interruption ends the whole run.
    pub fn blame(&self, case: &mut Case, side: Side, problem: Diagnostic) -> Result<()> {
        descendants::ensure_not_interrupted()?;
        self.stage.doubt_build(side)?;
        let advice = format!(
            "{}. Benchmarks get a fixed environment, which `env` and `pass_env` add to",
            self.workspace.retry_advice(
                side,
                &case.benchmark.cwd,
                &case.benchmark.command.display()
            )
        );
        case.fail(side, problem.or_help(advice));
        Ok(())
    }

    /// Remembered, since many benchmarks may share one large program.
    pub fn is_unoptimised(&self, program: &Path) -> bool {
        *self
            .unoptimised
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(program.to_owned())
            .or_insert_with(|| crate::sys::elf::is_unoptimised_c(program))
    }

    pub fn change(&self) -> &Change {
        self.change.get_or_init(|| self.workspace.change())
    }

    pub fn is_own(&self, path: &str) -> bool {
        Path::new(path).starts_with(self.workspace.live_root())
    }
}
