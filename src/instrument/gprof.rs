//! Exact call counts and sampled self time, from a program built with `-pg`.

use std::path::{Path, PathBuf};

use super::conditions::GPROF_OUTPUT;
use super::formats::gprof;
use super::{Run, Sampler, Sampling, Tool, Toolbox, native};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::{self, InstrumentFacts, Metric, Recording};
use crate::sys::process::Process;
use crate::sys::{elf, files};

pub const NAME: &str = "gprof";

pub struct Gprof;

impl Tool for Gprof {
    fn facts(&self) -> InstrumentFacts {
        InstrumentFacts { is_routine: true, ..super::sampler_facts(NAME, model::Sampler::Gprof) }
    }
}

impl Sampler for Gprof {
    /// It samples forty times less often than perf.
    fn recording_ns(&self) -> f64 {
        600e6
    }

    fn sample(
        &self,
        toolbox: &Toolbox,
        run: &Run<'_>,
        settings: Sampling<'_>,
    ) -> Result<Recording> {
        sample(toolbox, run, settings.repeats, settings.programs)
    }
}

/// `candidates` are the executables that ran; the one built with `-pg` is profiled.
pub fn sample(
    toolbox: &Toolbox,
    run: &Run<'_>,
    repeats: u32,
    candidates: &[PathBuf],
) -> Result<Recording> {
    let gprof = files::find_program("gprof").ok_or_else(|| {
        Diagnostic::new("gprof is not installed")
            .help("install it: `sudo apt-get install binutils`")
    })?;
    let program = [&run.process.program]
        .into_iter()
        .chain(candidates)
        .find(|path| is_profiled(path))
        .ok_or_else(|| {
            Diagnostic::new("there is no `gmon.out`, because the program was not built for gprof")
                .help("pass `-pg` both when compiling and when linking")
        })?;
    native::execute(toolbox, run, &[], repeats)?;
    let entries = run.folder.read_dir().cannot("list", run.folder)?.flatten();
    let outputs: Vec<PathBuf> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(GPROF_OUTPUT))
        .map(|entry| entry.path())
        .collect();
    if outputs.is_empty() {
        return Err(Diagnostic::new("the program wrote no `gmon.out`").help("gprof's data is written by `exit` or a return from `main`, and not by `_exit`, `exec` or a signal"));
    }
    let text = Process::new(gprof)
        .var("LC_ALL", "C")
        .args(["--brief", "--no-demangle"])
        .args([program])
        .args(outputs)
        .read()?;
    files::write(&run.folder.join("gprof.txt"), &text)?;
    let profile = gprof::parse(text.as_bytes())
        .map_err(|problem| problem.during("cannot read gprof's output"))?;
    let samples =
        profile.weights(Metric::SAMPLES).map_or(0, |weights| profile.total(&weights)) as f64;
    let period_ns = profile.functions.iter().map(|function| function.costs[1] as f64).sum::<f64>()
        / samples.max(1.0);
    Ok(Recording { profile, period_ns, repeats })
}

fn is_profiled(path: &Path) -> bool {
    elf::mentions(path, "_mcleanup")
}
