//! `profile`: one build under one instrument.

use std::path::{Path, PathBuf};

use super::case::Case;
use super::lab::Lab;
use super::plan::{Project, Request, Selection};
use super::stage::Stage;
use super::{Event, Progress, warm_up};
use crate::config::{BenchEntry, Command, Config};
use crate::diagnostic::{Context, Diagnostic, Result, quoted};
use crate::instrument::perf::record;
use crate::instrument::{Run, Toolbox, callgrind, gprof};
use crate::model::{Benchmark, CommandLine, Metric, Profile, Report, Sampler, Side, Status};
use crate::sys::process::Process;
use crate::sys::{descendants, elf, files};
use crate::workspace::Slot;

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
    let mut benchmarks = stage.benchmarks(Side::Head, &request.limits).unwrap_or_default();
    let names: Vec<String> = benchmarks.iter().map(|benchmark| benchmark.name.clone()).collect();
    let selection = Selection::new(
        &request.filters,
        &names.iter().map(String::as_str).collect::<Vec<_>>(),
        false,
    )?;
    benchmarks.retain(|benchmark| selection.includes(&benchmark.name));
    let [chosen] = &benchmarks[..] else {
        return Err(Diagnostic::new("one benchmark must be named").help(format!(
            "choose from {}",
            quoted(benchmarks.iter().take(30).map(|benchmark| &benchmark.name))
        )));
    };
    let mut cases =
        [Case::new(Benchmark { sampler: sampler.unwrap_or_default(), ..chosen.clone() })];
    cases[0].go_on_without_base(Status::New, "");
    let lab = Lab::open(&stage, &toolbox, progress, 1.0, 1)?;
    warm_up::run(&lab, &mut cases)?;
    let [mut case] = cases;
    case.result.error.take().map_or(Ok(()), Err)?;
    progress(Event::Sampling { benchmark: &case.benchmark.name });
    // About a second of samples.
    let repeats = if case.exclusive {
        1
    } else {
        (1e9 / case.native(Metric::TIME)).ceil().clamp(1.0, 500.0) as u32
    };
    lab.run(&case, 1, sampler.is_none(), |run| measure(&toolbox, run, sampler, repeats, keep))
}

fn measure(
    toolbox: &Toolbox,
    run: &Run<'_>,
    sampler: Option<Sampler>,
    repeats: u32,
    keep: Option<&Path>,
) -> Result<Profiled> {
    let (recording, instrument) = match sampler {
        None => {
            let count = callgrind::count(toolbox, run, true)?;
            keep.map_or(Ok(()), |folder| callgrind::keep(&count, folder))?;
            return Ok(Profiled {
                profile: callgrind::profile(&[count])?,
                instrument: callgrind::NAME,
                repeats: 1,
            });
        }
        Some(Sampler::Gprof) => (gprof::sample(toolbox, run, repeats, &[])?, gprof::NAME),
        Some(Sampler::Perf) if !toolbox.perf.can_sample() => {
            return Err(Diagnostic::new("perf cannot sample here").help(toolbox.perf.remedy()));
        }
        Some(Sampler::Perf) if elf::has_frame_pointers(&run.process.program) => {
            (record::sample(toolbox, run, repeats, Some("fp"))?, "perf record, frame pointers")
        }
        Some(Sampler::Perf) => {
            (record::sample(toolbox, run, repeats, Some("dwarf"))?, "perf record, DWARF stacks")
        }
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
