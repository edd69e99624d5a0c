//! `profile`: one build under one instrument.

use std::path::{Path, PathBuf};

use super::measure::draw::{self, Draw, Tool};
use super::measure::{Case, Lab, party, warm_up};
use super::plan::{Project, Request};
use super::stage::Stage;
use super::{Event, Progress, discover, list};
use crate::config::{BenchEntry, Command, Config};
use crate::diagnostic::{Context, Diagnostic, Result, quoted};
use crate::harness::{Protocol, Task, driver};
use crate::instrument::perf::record;
use crate::instrument::{Count, Run, Toolbox, callgrind, gprof};
use crate::model::{Benchmark, CommandLine, Profile, Report, Sampler, Side, Status};
use crate::sys::process::Process;
use crate::sys::{descendants, elf, files};
use crate::workspace::Slot;

#[derive(Clone)]
pub struct Profiled {
    pub profile: Profile,
    pub instrument: &'static str,
    /// The number of runs that the profile adds up.
    pub repeats: u32,
}

/// `sampler` is `None` for Callgrind. The tool's own files are left in `keep`.
pub fn run(
    request: &Request,
    sampler: Option<Sampler>,
    keep: Option<&Path>,
    progress: Progress<'_>,
) -> Result<Profiled> {
    let profiled = if request.program.is_empty() || request.build.is_some() {
        benchmark(request, sampler, keep, progress)
    } else {
        command(&request.program, sampler, keep)
    };
    descendants::end_strays();
    profiled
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
    request: &Request,
    sampler: Option<Sampler>,
    keep: Option<&Path>,
    progress: Progress<'_>,
) -> Result<Profiled> {
    let (project, mut report) = (Project::find(request)?, Report::default());
    let slot = Slot::take(&project.repository)?;
    let toolbox = Toolbox::open(&slot.keeping("tools"))?;
    let mut stage = Stage::check_out(&project, request, slot, &mut report, progress)?;
    stage.build(request, &mut report, progress)?;
    let lab = Lab::open(&stage, &toolbox, request, progress)?;
    let listed = if stage.lists_late() {
        discover::benchmarks(&lab, request, &mut report)?
    } else {
        stage.benchmarks(&request.limits)
    };
    let benchmarks = list::selected(listed.head, request)?;
    let [chosen] = &benchmarks[..] else {
        return Err(Diagnostic::new("one benchmark must be named").help(format!(
            "choose from {}",
            quoted(benchmarks.iter().take(30).map(|benchmark| &benchmark.name))
        )));
    };
    let mut cases =
        [Case::new(Benchmark { sampler: sampler.unwrap_or_default(), ..chosen.clone() })];
    cases[0].go_on_without_base(Status::New, "");

    warm_up::run(&lab, &mut cases)?;
    let [mut case] = cases;
    case.result.error.take().map_or(Ok(()), Err)?;
    progress(Event::Sampling { benchmark: &case.benchmark.name });
    if sampler.is_none() {
        let draw = Draw::new(0, Tool::Callgrind, true);
        return of_count(draw::take(&lab, &[&case], Side::Head, draw).remove(0)?, keep);
    }
    let (repeats, only) = (
        case.repeats_for(1e9),
        (lab.protocol(&case) == Some(Protocol::Driver)).then_some(driver::TIMED),
    );
    let share = party::run(&lab, &[&case], Task::Time, 1, |run| {
        measure(&toolbox, run, sampler, repeats, only, keep)
    })
    .remove(0)?;
    Ok(Profiled {
        repeats: share.batch.map_or(repeats, |batch| batch.iterations as u32),
        ..Profiled::clone(&share.whole)
    })
}

fn of_count(count: Count, keep: Option<&Path>) -> Result<Profiled> {
    keep.map_or(Ok(()), |folder| callgrind::keep(&count, callgrind::NAME, folder))?;
    Ok(Profiled { profile: callgrind::profile(&[count])?, instrument: callgrind::NAME, repeats: 1 })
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
        None => return of_count(callgrind::count(toolbox, run, true)?, keep),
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
