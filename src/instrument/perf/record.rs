//! Samples where the CPU time goes.

use std::path::Path;

use super::Perf;
use super::clock::{PERIOD_NS, arguments};
use crate::diagnostic::{Diagnostic, Result};
use crate::instrument::formats::perf_script::{self, Options};
use crate::instrument::{Run, Sampler, Sampling, Tool, Toolbox, native, sampler_facts};
use crate::model::{self, InstrumentFacts, Profile, Recording};
use crate::sys::process::Process;

pub const NAME: &str = "perf record";

pub struct Record;

impl Tool for Record {
    fn facts(&self) -> InstrumentFacts {
        sampler_facts(NAME, model::Sampler::Perf)
    }

    fn facts_here(&self, toolbox: &Toolbox) -> Option<InstrumentFacts> {
        toolbox.perf.can_count().then(|| self.facts())
    }
}

impl Sampler for Record {
    fn recording_ns(&self) -> f64 {
        60e6
    }

    fn sample(
        &self,
        toolbox: &Toolbox,
        run: &Run<'_>,
        settings: Sampling<'_>,
    ) -> Result<Recording> {
        sample(toolbox, run, settings.repeats, None, settings.only_command)
    }
}

/// `call_graph` is perf's name for a way to walk stacks; without one only self time is known.
pub fn sample(
    toolbox: &Toolbox,
    run: &Run<'_>,
    repeats: u32,
    call_graph: Option<&str>,
    only_command: Option<&'static str>,
) -> Result<Recording> {
    let data = run.folder.join("perf.data");
    let wrapper = [vec![program(&toolbox.perf)?.into()], arguments(&data, call_graph)].concat();
    native::execute(toolbox, run, &wrapper, repeats)?;
    let profile = read(
        &toolbox.perf,
        &data,
        Options { without_command: Some(native::RUNNER), only_command, merge_kernel: true },
    )?;
    Ok(Recording { profile, period_ns: PERIOD_NS.into(), repeats })
}

fn program(perf: &Perf) -> Result<&Path> {
    perf.program
        .as_deref()
        .ok_or_else(|| Diagnostic::new("perf is not installed").help(perf.remedy()))
}

/// Reads a `perf.data` file. The programs that it names must still be where they were.
pub fn read(perf: &Perf, data: &Path, options: Options) -> Result<Profile> {
    let fields = "comm,pid,tid,period,event,ip,sym,dso";
    let script = Process::new(program(perf)?)
        .args(["script", "--force", "--no-demangle", "--no-inline", "-F", fields, "-i"])
        .args([data])
        // Reading the kernel's symbols takes longer than all the rest.
        .args(options.merge_kernel.then_some("--kallsyms=/dev/null"));
    let text = script
        .var("LC_ALL", "C")
        .var("DEBUGINFOD_URLS", "")
        .read_bytes()
        .map_err(|problem| problem.during("cannot read perf's samples"))?;
    perf_script::parse(text.as_slice(), options)
        .map_err(|problem| problem.during("cannot read perf's samples"))
}
