//! `profile`: one build under one instrument.

use std::path::{Path, PathBuf};

use super::sides;
use crate::config::{BenchEntry, Command, Config};
use crate::diagnostic::{Context, Diagnostic, Result, quoted};
use crate::gather::launcher::Launcher;
use crate::gather::setup::Setup;
use crate::gather::{Event, HostRunner, Progress, groups};
use crate::harness::Order;
use crate::instrument::perf::record;
use crate::instrument::{Run, Toolbox, callgrind, gprof};
use crate::model::{Benchmark, CommandLine, Log, Plan, Profile, Sampler, Side, Task};
use crate::plan::Options;
use crate::sys::process::Process;
use crate::sys::{elf, files};

#[derive(Clone)]
pub struct Profiled {
    pub profile: Profile,
    pub instrument: &'static str,
    /// The number of runs that the profile adds up.
    pub repeats: u32,
}

/// `sampler` is `None` for Callgrind. The tool's own files are left in `keep`.
pub fn run(
    options: &Options,
    sampler: Option<Sampler>,
    keep: Option<&Path>,
    progress: Progress<'_>,
) -> Result<Profiled> {
    sides::with_restarts(options, progress, |options| {
        if !options.program.is_empty() && options.build.is_none() {
            return command(&options.program, sampler, keep);
        }
        let setup = Setup::open(options, None)?;
        sides::alone(
            &setup,
            &setup.start.project,
            options,
            progress,
            |checkouts, launcher, listing| {
                benchmark(launcher, checkouts.plan(&setup, options, &listing)?, sampler, keep)
            },
        )
    })
}

/// A bare command runs where it is, as the user would run it.
fn command(words: &[String], sampler: Option<Sampler>, keep: Option<&Path>) -> Result<Profiled> {
    let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
    let (toolbox, folder) =
        (Toolbox::open(&scratch.path().join("tools"))?, scratch.path().join("run"));
    files::create_folder(&folder)?;
    let cwd = std::env::current_dir().context("cannot find the current folder")?;
    let program = if words[0].contains('/') {
        Some(cwd.join(&words[0])).filter(|path| path.exists())
    } else {
        files::find_program(&words[0])
    };
    let program = program.ok_or_else(|| {
        Diagnostic::new(format!("the program `{}` was not found", words[0]))
            .help("build it first, or pass `--build`")
    })?;
    let benchmark = Config::default().benchmark(
        &BenchEntry::plain(words[0].clone(), Command(CommandLine::Direct(words.to_vec()))),
        &Default::default(),
    );
    let benchmark = Benchmark { sampler: sampler.unwrap_or_default(), ..benchmark };
    let process = Process {
        cwd,
        timeout: std::time::Duration::from_secs(24 * 3600),
        ..Process::new(program).args(&words[1..])
    };
    measure(
        &toolbox,
        &Run { benchmark: &benchmark, process, seed: 1, folder: &folder },
        sampler,
        1,
        None,
        keep,
    )
    .map_err(|problem| problem.during(format_args!("`{}` failed", words[0])))
}

fn benchmark(
    launcher: &Launcher<'_>,
    mut plan: Plan,
    sampler: Option<Sampler>,
    keep: Option<&Path>,
) -> Result<Profiled> {
    let [chosen] = &mut plan.benchmarks[..] else {
        let names = quoted(plan.benchmarks.iter().take(30).map(|each| &each.benchmark.name));
        return Err(
            Diagnostic::new("one benchmark must be named").help(format!("choose from {names}"))
        );
    };
    chosen.benchmark.sampler = sampler.unwrap_or_default();
    let (benchmark, mut runner) =
        (&plan.benchmarks[0].benchmark, HostRunner::new(launcher, &plan, None));
    let failed = |problem: Diagnostic| problem.during(format_args!("`{}` failed", benchmark.name));
    let mut log = Log::EMPTY;
    runner.take(&mut log, Task::WarmUp).map_err(failed)?;
    (launcher.progress)(Event::Sampling { benchmark: &benchmark.name });
    if sampler.is_none() {
        if benchmark.region.function().is_some() {
            runner.take(&mut log, Task::Survey(callgrind::NAME)).map_err(failed)?;
        }
        let finding = runner
            .take(&mut log, Task::Count { instrument: callgrind::NAME, detailed: true })
            .map_err(failed)?;
        let draw = finding.draw().cloned().unwrap_or_default();
        return of_files(&draw.files, draw.iterations, keep);
    }
    let member = runner.member(std::slice::from_ref(&log), 0, Side::Head);
    let (repeats, only) = (
        member.repeats_for(1e9),
        launcher.protocol(benchmark).and_then(|it| it.facts().timed_name),
    );
    let share = groups::run(launcher, &[member], Order::Time, 1, |run| {
        measure(launcher.toolbox, run, sampler, repeats, only, keep)
    })
    .remove(0)?;
    Ok(Profiled {
        repeats: share.batch.map_or(repeats, |batch| batch.iterations as u32),
        ..Profiled::clone(&share.whole)
    })
}

fn of_files(files: &[PathBuf], iterations: u64, keep: Option<&Path>) -> Result<Profiled> {
    keep.map_or(Ok(()), |folder| callgrind::keep(files, callgrind::NAME, folder))?;
    Ok(Profiled {
        profile: callgrind::read(files)?.divided(iterations),
        instrument: callgrind::NAME,
        repeats: 1,
    })
}

fn measure(
    toolbox: &Toolbox,
    run: &Run<'_>,
    sampler: Option<Sampler>,
    repeats: u32,
    only_command: Option<&'static str>,
    keep: Option<&Path>,
) -> Result<Profiled> {
    let (recording, instrument) = match sampler {
        None => return of_files(&callgrind::count(toolbox, run, true)?.files, 1, keep),
        Some(Sampler::Gprof) => (gprof::sample(toolbox, run, repeats, &[])?, gprof::NAME),
        Some(Sampler::Perf) if !toolbox.perf.can_sample() => {
            return Err(Diagnostic::new("perf cannot sample here").help(toolbox.perf.remedy()));
        }
        Some(Sampler::Perf) if elf::has_frame_pointers(&run.process.program) => (
            record::sample(toolbox, run, repeats, Some("fp"), only_command)?,
            "perf record, frame pointers",
        ),
        Some(Sampler::Perf) => (
            record::sample(toolbox, run, repeats, Some("dwarf"), only_command)?,
            "perf record, DWARF stacks",
        ),
    };
    let made: [PathBuf; 2] = ["perf.data", "gprof.txt"].map(PathBuf::from);
    for (folder, name) in keep
        .into_iter()
        .flat_map(|folder| made.iter().map(move |name| (folder, name)))
        .filter(|(_, name)| run.folder.join(name).exists())
    {
        files::copy_entry(&run.folder.join(name), &folder.join(name))?;
    }
    Ok(Profiled { profile: recording.profile, instrument, repeats })
}
