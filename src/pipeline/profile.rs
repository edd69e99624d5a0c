//! `profile`: one build under one instrument.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::sides;
use crate::config::{BenchEntry, Command, Config};
use crate::diagnostic::{Context, Diagnostic, ErrorKind, Result, quoted};
use crate::gather::launcher::Launcher;
use crate::gather::script_samples::Recorder;
use crate::gather::{HostRunner, groups};
use crate::instrument::perf::record;
use crate::instrument::scripts::{self, Scripts};
use crate::instrument::{Run, Sampler as _, Sampling, Toolbox, callgrind, gprof};
use crate::lang::Order;
use crate::model::script::{library_path, shorten_names};
use crate::model::{
    Benchmark, CommandLine, Event, Language, Log, Metric, Plan, Profile, Progress, Recording,
    Sampler, Side, Task,
};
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

#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    /// The script sampler where Python or Node runs, and Callgrind elsewhere.
    ByWhatRuns,
    Callgrind,
    Sampler(Sampler),
}

impl Choice {
    fn sampler(self) -> Option<Sampler> {
        if let Self::Sampler(sampler) = self { Some(sampler) } else { None }
    }
}

/// A sampled program is repeated until it has run for about this long.
const SAMPLED_NS: f64 = 1e9;
const SCRIPTS: Choice = Choice::Sampler(Sampler::Scripts);

/// The tool's own files are left in `keep`.
pub fn run(
    options: &Options,
    choice: Choice,
    keep: Option<&Path>,
    progress: Progress<'_>,
) -> Result<Profiled> {
    if !options.program.is_empty() && options.build.is_none() {
        return command(&options.program, choice, keep);
    }
    sides::alone(options, progress, |launcher, plan, _| benchmark(launcher, plan, choice, keep))
}

/// A bare command runs where it is, as the user would run it.
fn command(words: &[String], choice: Choice, keep: Option<&Path>) -> Result<Profiled> {
    let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
    let (toolbox, sampler) = (Toolbox::open(&scratch.path().join("tools"))?, choice.sampler());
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
    let folder = scratch.path().join("run");
    let run = Run::new(&benchmark, process, 1, &folder);
    let by = |sampler| {
        files::empty_folder(&folder).and_then(|()| measure(&toolbox, &run, sampler, 1, None, keep))
    };
    let interpreted = || by(Some(Sampler::Scripts));
    let runs_interpreter = |it: &Profiled| {
        it.profile.objects.iter().any(|path| Language::of_interpreter(&**path).is_some())
    };
    // A command is run again only once it is known to be interpreted.
    let profiled = match choice {
        Choice::ByWhatRuns if starts_interpreter(&run.process.program) => {
            interpreted().or_else(|_| by(None))
        }
        Choice::ByWhatRuns => {
            by(None).map(|it| if runs_interpreter(&it) { interpreted().unwrap_or(it) } else { it })
        }
        _ => by(sampler),
    };
    profiled.map_err(|problem| problem.during(format_args!("`{}` failed", words[0])))
}

/// Saves simulating a program only to learn that it is one, or that its `#!` line names one.
fn starts_interpreter(program: &Path) -> bool {
    let mut first = String::new();
    let file = std::fs::File::open(program);
    file.and_then(|file| BufReader::new(file.take(256)).read_line(&mut first)).ok();
    let named = first.strip_prefix("#!").unwrap_or_default().split_whitespace().map(Path::new);
    named.chain([program]).any(|path| Language::of_interpreter(path).is_some())
}

fn benchmark(
    launcher: &Launcher<'_>,
    mut plan: Plan,
    choice: Choice,
    keep: Option<&Path>,
) -> Result<Profiled> {
    let [chosen] = &mut plan.benchmarks[..] else {
        let names = quoted(plan.benchmarks.iter().take(30).map(|each| &each.benchmark.name));
        return Err(
            Diagnostic::new("one benchmark must be named").help(format!("choose from {names}"))
        );
    };
    let sampler = choice.sampler();
    chosen.benchmark.sampler = sampler.unwrap_or_default();
    let (benchmark, mut runner) =
        (&plan.benchmarks[0].benchmark, HostRunner::new(launcher, &plan, &plan.benchmarks, None));
    let failed = |problem: Diagnostic| problem.during(format_args!("`{}` failed", benchmark.name));
    let mut log = Log::EMPTY;
    // The host or the program may refuse to be traced.
    match runner.take(&mut log, Task::WarmUp).map(drop) {
        Err(problem) if problem.kind != ErrorKind::TimedOut => {
            runner.take(&mut log, Task::Untraced).map(drop)
        }
        outcome => outcome,
    }
    .map_err(failed)?;
    (launcher.progress)(Event::Sampling { benchmark: &benchmark.name });
    let is_interpreted = !log.languages(&benchmark.region).is_empty();
    if choice == SCRIPTS || (choice == Choice::ByWhatRuns && is_interpreted) {
        let member = runner.member(std::slice::from_ref(&log), 0, Side::Head);
        let recorder = Recorder { launcher, member, seed: 1, processor: None };
        let profiled = launcher
            .alone(&[member], Side::Head, || {
                recorder.record(SAMPLED_NS, |run| keep_samples(run, keep))
            })?
            .and_then(|recording| of_scripts(recording, &launcher.workspace.live_root()));
        if profiled.is_ok() || choice == SCRIPTS {
            return profiled.map_err(failed);
        }
    }
    if sampler.is_none() {
        if benchmark.region.function().is_some() {
            runner.take(&mut log, Task::Survey(callgrind::NAME)).map_err(failed)?;
        }
        let finding = runner.take(&mut log, Task::count(callgrind::NAME, true)).map_err(failed)?;
        let draw = finding.draw().cloned().unwrap_or_default();
        return of_files(&draw.files, draw.iterations, keep);
    }
    let member = runner.member(std::slice::from_ref(&log), 0, Side::Head);
    let (repeats, only) = (
        member.repeats_for(SAMPLED_NS),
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

fn of_scripts(Recording { mut profile, repeats, .. }: Recording, root: &Path) -> Result<Profiled> {
    if profile.functions.is_empty() {
        return Err(Diagnostic::new("no Python or JavaScript was sampled")
            .help("Python must start without `-I`, `-E` or `-S`; for native code, choose another `--instrument`"));
    }
    shorten_names(vec![&mut profile]);
    for file in &mut profile.files {
        let own = || Path::new(&**file).strip_prefix(root).ok()?.to_str();
        *file = library_path(file).or_else(own).unwrap_or(file).into();
    }
    Ok(Profiled { profile, instrument: scripts::NAME, repeats })
}

fn keep_samples(run_folder: &Path, keep: Option<&Path>) -> Result<()> {
    let Some(keep) = keep else { return Ok(()) };
    let copy =
        |path: &PathBuf| files::copy_entry(path, &keep.join(path.file_name().unwrap_or_default()));
    scripts::outputs(run_folder).iter().try_for_each(copy)
}

/// One run, and then more if that was too short to tell much.
fn sample_scripts(toolbox: &Toolbox, run: &Run<'_>, keep: Option<&Path>) -> Result<Profiled> {
    const ENOUGH_SAMPLES: i64 = 2000;
    let (root, start) = (&run.process.cwd, std::time::Instant::now());
    let sample = |repeats| {
        files::empty_folder(run.folder)?;
        Scripts.sample(toolbox, run, Sampling { repeats, only_command: None, programs: &[], root })
    };
    let once = sample(1)?;
    let samples = once.profile.weights(Metric::SAMPLES).map_or(0, |it| once.profile.total(&it));
    let repeats = (SAMPLED_NS / start.elapsed().as_nanos() as f64) as u32;
    let is_short = (1..ENOUGH_SAMPLES).contains(&samples) && repeats > 1;
    // A command may not work twice.
    let recording = is_short.then(|| sample(repeats).ok()).flatten().unwrap_or(once);
    keep_samples(run.folder, keep)?;
    of_scripts(recording, root)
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
        Some(Sampler::Scripts) => return sample_scripts(toolbox, run, keep),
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
