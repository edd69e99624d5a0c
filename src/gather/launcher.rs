//! The built sides and the tools, and the one way in which a benchmark is started on them.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::build::checkouts::Checkouts;
use crate::build::sides::Products;
use crate::build::workspace::{Pristine, Workspace};
use crate::config::Suite;
use crate::diagnostic::{Diagnostic, Result};
use crate::instrument::setup::{self, Setup};
use crate::instrument::{Run, Toolbox, figures};
use crate::lang::{self as harness, Item, Order, Protocol, Target};
use crate::model::{Benchmark, CommandLine, Log, Metric, Progress, Reported, Results, Side, Sides};
use crate::sys::descendants;
use crate::sys::process::Process;

/// A benchmark as one side runs it, with what its earlier runs showed.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub benchmark: &'a Benchmark,
    pub log: &'a Log,
    /// It writes files or needs the machine to itself, so its runs cannot overlap.
    pub is_exclusive: bool,
    /// For a routine, in place of the usual iterations.
    pub calls: Option<u64>,
}

impl<'a> Member<'a> {
    /// Before any run.
    pub fn new(benchmark: &'a Benchmark) -> Self {
        static EMPTY: Log = Log::EMPTY;
        Self { benchmark, log: &EMPTY, is_exclusive: benchmark.setup.is_some(), calls: None }
    }

    /// Generous: a timeout is for a hang, and must not fail a slow runner.
    pub fn timeout(&self, is_simulated: bool) -> Duration {
        let native = self.log.native(Metric::USER_TIME).max(self.log.native(Metric::TIME)) / 1e9;
        let seconds = match (native, is_simulated) {
            (0.0, _) => 600.0,
            (native, true) => 300.0 + 500.0 * native,
            (native, false) => 60.0 + 50.0 * native,
        };
        self.benchmark.timeout.unwrap_or(Duration::from_secs(seconds as u64))
    }

    /// The number of runs in a row that last about this long.
    pub fn repeats_for(&self, nanoseconds: f64) -> u32 {
        if self.is_exclusive || self.benchmark.region.harness().is_some() {
            1
        } else {
            (nanoseconds / self.log.native(Metric::TIME)).ceil().clamp(1.0, 500.0) as u32
        }
    }

    /// The project's executables and libraries that it uses.
    pub fn programs(&self, side: Side) -> &'a [PathBuf] {
        self.log.warm_up(side).map_or(&[], |it| &it.traced.programs)
    }
}

pub struct Launcher<'a> {
    pub workspace: &'a Workspace,
    pub toolbox: &'a Toolbox,
    pub products: &'a Products,
    pub progress: Progress<'a>,
    suites: &'a [Suite],
    pristine: Sides<Mutex<Pristine>>,
}

impl<'a> Launcher<'a> {
    pub fn open(
        checkouts: &'a Checkouts,
        products: &'a Products,
        toolbox: &'a Toolbox,
        progress: Progress<'a>,
    ) -> Result<Self> {
        let (workspace, suites) = (&checkouts.workspace, &checkouts.rules.recipe.suites.head);
        let mut built =
            Side::BOTH.into_iter().filter(|&side| products.builds.sides[side].is_some());
        built.try_for_each(|side| workspace.set_up_interpreters(side))?;
        suites
            .iter()
            .try_for_each(|suite| harness::of(suite).install(&workspace.python_modules()))?;
        let slot = &workspace.slot;
        slot.settle();
        slot.deactivate()?;
        let pristine = Sides::try_from_fn(|side| {
            Pristine::capture(
                &slot.resting_folder(side),
                &workspace.checkouts[side],
                slot.backup_folder(side),
            )
            .map(Mutex::new)
        })?;
        Ok(Self { workspace, toolbox, products, progress, suites, pristine })
    }

    /// Brings `side` to the one path at which everything runs.
    pub fn activate(&self, side: Side) -> Result<()> {
        self.workspace.repository.deadline.check()?;
        self.workspace.slot.activate(side)
    }

    /// Undoes what runs wrote on `side`, and says whether they wrote anything. Nothing may be running.
    pub fn reset(&self, side: Side) -> Result<bool> {
        descendants::end_strays();
        self.pristine[side]
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .restore(&self.workspace.slot.folder_of(side))
    }

    /// Does `work` on `side`, with nothing beside it.
    pub fn alone<T>(
        &self,
        members: &[Member<'_>],
        side: Side,
        work: impl FnOnce() -> T,
    ) -> Result<T> {
        self.activate(side)?;
        let outcome = work();
        if members.iter().any(|member| member.is_exclusive) {
            self.reset(side)?;
        }
        Ok(outcome)
    }

    /// Runs `setup`, then hands one run on the active side to an instrument.
    pub fn run<T>(
        &self,
        member: Member<'_>,
        seed: u32,
        is_simulated: bool,
        instrument: impl FnOnce(&Run<'_>) -> Result<T>,
    ) -> Result<T> {
        let (benchmark, timeout) = (member.benchmark, member.timeout(is_simulated));
        let side = self.workspace.slot.active_side();
        let native = side.and_then(|side| Some(&*member.log.warm_up(side)?.traced));
        // A program that makes its own requests says itself what counts.
        let serves = native.is_some_and(|it| it.servers.is_some())
            && !(is_simulated && benchmark.region.requests().is_some());
        let mut setup = None;
        if let Some(command) = &benchmark.setup {
            let mut pending = Some(self.workspace.launch(benchmark, command, timeout)?);
            pending.take_if(|_| !serves).map_or(Ok(()), setup::run)?;
            setup = Some(Setup { pending, root: self.workspace.live_root() });
        }
        // Valgrind only pretends to raise this limit, which also sizes the stacks of threads.
        let stacks =
            Side::BOTH.into_iter().filter_map(|side| member.log.warm_up(side)?.traced.stack_bytes);
        let stack_bytes = if is_simulated { stacks.max() } else { None };
        let process = Process { timeout, stack_bytes, ..self.process_of(member)? };
        // `setup` may write it.
        if !serves {
            self.workspace.ensure_stdin(benchmark)?;
        }
        let folder = self.workspace.slot.new_run_folder()?;
        instrument(&Run {
            setup: setup.as_ref(),
            native,
            ..Run::new(benchmark, process, seed, &folder)
        })
    }

    /// The process that runs a benchmark on the active side.
    pub fn process_of(&self, member: Member<'_>) -> Result<Process> {
        let (benchmark, timeout) = (member.benchmark, member.timeout(false));
        let Some((name, _)) = benchmark.region.harness() else {
            let process = self.workspace.launch(benchmark, &benchmark.command, timeout)?;
            return Ok(Process { stdin: self.workspace.stdin_of(benchmark)?, ..process });
        };
        let target = self.workspace.slot.active_side().and_then(|side| self.target(side, name));
        let target = target.ok_or_else(|| Diagnostic::new(format!("`{name}` was not built")))?;
        let env = target.env.clone().into_iter().chain(benchmark.env.clone()).collect();
        self.workspace.launch(
            &Benchmark { cwd: target.cwd.clone(), env, ..benchmark.clone() },
            &CommandLine::Direct(target.command.clone()),
            timeout,
        )
    }

    fn target(&self, side: Side, name: &str) -> Option<&Target> {
        self.products.targets[side].iter().find(|target| target.name == name)
    }

    pub fn suite_of(&self, target: &Target) -> &'a Suite {
        &self.suites[target.suite]
    }

    /// `None` for a benchmark that is no harness's.
    pub fn protocol(&self, benchmark: &Benchmark) -> Option<&'static dyn Protocol> {
        let (name, _) = benchmark.region.harness()?;
        let target = Side::BOTH.into_iter().find_map(|side| self.target(side, name))?;
        Some(harness::of(self.suite_of(target)).protocol())
    }

    /// A harness's process, told what to do.
    pub fn instructed(
        &self,
        run: &Run<'_>,
        protocol: &dyn Protocol,
        order: Order,
        items: &[Item<'_>],
    ) -> Result<Process> {
        let mut process = run.process.clone();
        protocol.instruct(&mut process, order, items, run.folder, &self.toolbox.library)?;
        Ok(process)
    }

    /// One run of a command that reports its own figures.
    pub fn figures(&self, run: &Run<'_>, results: &Results) -> Result<Vec<Reported>> {
        let (root, project) = (self.workspace.live_root(), self.workspace.live_project());
        figures::take(self.toolbox, run, results, (&root, &project))
    }

    /// A failure on `side`, with a next step if it has none.
    pub fn with_advice(
        &self,
        benchmark: &Benchmark,
        side: Side,
        problem: Diagnostic,
    ) -> Diagnostic {
        let retry = self.workspace.retry_advice(side, &benchmark.cwd, &benchmark.command.display());
        let advice = self.workspace.advice_on_missing_file(benchmark, side).unwrap_or(format!(
            "{retry}. Benchmarks get a fixed environment, which `env` and `pass_env` add to"
        ));
        problem.or_help(advice)
    }

    pub fn is_own(&self, path: impl AsRef<Path>) -> bool {
        path.as_ref().starts_with(self.workspace.live_root())
    }
}
