//! Watches Python and JavaScript from inside, through an agent that each runtime loads at its start.

mod coverage;
mod edit;
mod node;
mod outline;
mod python;
mod stacks;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use coverage::{Coverage, Covered, Noted};
pub use edit::ScriptEdit;
pub use outline::{Defined, Outline};
pub use stacks::EVENTS;

use super::setup::Setup;
use super::{Run, Sampler, Sampling, Tool, Toolbox, native};
use crate::diagnostic::Result;
use crate::model::{self, InstrumentFacts, Language, Metric, Recording};
use crate::sys::process::Process;
use crate::sys::{descendants, files};
use stacks::Stacks;

pub const NAME: &str = "script sampler";

/// Not a round number, so that it does not keep step with a timer.
const PERIOD_NS: u64 = 127_003;

const LIBRARY: &str = "libperfgate-sampler.so";
const NODE_AGENT: &str = "perfgate-agent.cjs";
const AGENTS: [(&str, &[u8]); 3] = [
    (LIBRARY, include_bytes!(concat!(env!("OUT_DIR"), "/sampler.so"))),
    (NODE_AGENT, include_bytes!("agent.cjs")),
    ("sitecustomize.py", include_bytes!("agent.py")),
];

pub struct Scripts;

impl Tool for Scripts {
    fn facts(&self) -> InstrumentFacts {
        super::sampler_facts(NAME, model::Sampler::Scripts)
    }
}

impl Sampler for Scripts {
    fn recording_ns(&self) -> f64 {
        200e6
    }

    fn sample(
        &self,
        toolbox: &Toolbox,
        run: &Run<'_>,
        settings: Sampling<'_>,
    ) -> Result<Recording> {
        let Sampling { repeats, only_command, root, .. } = settings;
        let sampled = |process: &Process| {
            with_agents(toolbox, &Run { process: process.clone(), ..*run })
                .var("PERFGATE_SCRIPTS_PERIOD", PERIOD_NS.to_string())
                .var("PERFGATE_SCRIPTS_NAME", only_command.unwrap_or_default())
        };
        let servers = run.setup.and_then(|it| it.pending.as_ref().zip(Some(&it.root)));
        if let Some((process, root)) = servers {
            Setup { pending: Some(sampled(process)), root: root.clone() }.complete()?;
            // A server's start-up is no part of the benchmark.
            outputs(run.folder).iter().try_for_each(|path| files::remove(path))?;
        }
        let run = &Run { process: sampled(&run.process), setup: None, ..*run };
        native::execute(toolbox, run, &[], repeats)?;
        if servers.is_some() {
            // They would go on adding samples while those are read and removed.
            descendants::end_strays();
        }
        let mut stacks = Stacks::new(root);
        python::read_samples(run.folder, &run.process.cwd, PERIOD_NS, &mut stacks);
        node::read_samples(run.folder, repeats, &mut stacks);
        let profile = stacks.finish();
        let total = |weights: Option<_>| weights.map_or(0, |it| profile.total(&it)) as f64;
        let samples = total(profile.weights(Metric::SAMPLES)).max(1.0);
        Ok(Recording {
            period_ns: total(profile.event_weights("time")) / samples,
            profile,
            repeats,
        })
    }
}

pub(super) fn install(folder: &Path) -> Result<()> {
    AGENTS.iter().try_for_each(|(name, content)| files::write(&folder.join(name), content))
}

fn with_agents(toolbox: &Toolbox, run: &Run<'_>) -> Process {
    let (folder, mut process) = (&toolbox.agents, run.process.clone());
    let require = OsString::from_iter(["--require=".as_ref(), folder.join(NODE_AGENT).as_os_str()]);
    let lists = [
        toolbox.can_preload.then(|| ("LD_PRELOAD", folder.join(LIBRARY).into(), ":")),
        Some(("PYTHONPATH", folder.into(), ":")),
        Some(("NODE_OPTIONS", require, " ")),
    ];
    for (name, first, separator) in lists.into_iter().flatten() {
        let rest = process.env.remove(std::ffi::OsStr::new(name)).filter(|rest| !rest.is_empty());
        let mut list: OsString = first.clone();
        list.extend(rest.iter().flat_map(|rest| [separator.as_ref(), rest.as_os_str()]));
        // With the second variable, `sampler.c` restores our entry if a script replaces the list.
        process = process.var(name, list).var(format!("PERFGATE_{name}"), first);
    }
    process.var("PERFGATE_SCRIPTS", run.folder)
}

/// The files in a run's folder that hold its samples.
pub fn outputs(folder: &Path) -> Vec<PathBuf> {
    let stacks = Some(folder.join(python::STACKS)).filter(|path| path.exists());
    node::outputs(folder).into_iter().chain(stacks).collect()
}

/// The process of a run that notes each function that it enters, and how long the `journal` is by then.
pub fn noting(toolbox: &Toolbox, run: &Run<'_>, journal: &Path) -> Process {
    with_agents(toolbox, run).var("PERFGATE_JOURNAL", journal)
}

/// What such a run did at the moments that are meant. Files under `root` are named by that path.
pub fn noted(folder: &Path, root: &Path, is_meant: &dyn Fn(u64) -> bool) -> Noted {
    let resolve = |noted: Coverage| {
        let mut coverage =
            Coverage { files: Default::default(), loads: Default::default(), ..noted };
        for (file, covered) in noted.files {
            coverage.add(stacks::resolved(&file, root), covered);
        }
        for (file, loads) in noted.loads {
            *coverage.loads.entry(stacks::resolved(&file, root)).or_default() += loads;
        }
        coverage
    };
    let noted = [
        (Language::Python, python::read_coverage(folder, is_meant)),
        (Language::JavaScript, node::read_coverage(folder)),
    ];
    noted.into_iter().filter_map(|(language, it)| Some((language, resolve(it?)))).collect()
}
