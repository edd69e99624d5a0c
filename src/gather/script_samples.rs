//! Samples a benchmark's interpreted functions.

use std::path::Path;

use crate::build::workspace::Workspace;
use crate::diagnostic::{Diagnostic, Result};
use crate::gather::groups;
use crate::gather::launcher::{Launcher, Member};
use crate::instrument::scripts::{Outline, Scripts};
use crate::instrument::{Run, Sampler, Sampling};
use crate::lang::{Item, Order, Outcome};
use crate::model::script::{full_name, script_matches};
use crate::model::{Function, LONG_BATCH_NS, Language, Profile, Recording, Request, Side};
use crate::sys::files;

/// The side must be active.
pub struct Recorder<'a> {
    pub launcher: &'a Launcher<'a>,
    pub member: Member<'a>,
    pub seed: u32,
    pub processor: Option<usize>,
}

impl Recorder<'_> {
    /// One of a check's recordings.
    pub fn take(&self, request: Request) -> Result<Recording> {
        let mut recording = self.record(Scripts.recording_ns(), files::remove)?;
        if (request.number, request.side) == (0, Side::Head) {
            add_budgeted(self.launcher.workspace, self.member, &mut recording.profile);
        }
        Ok(recording)
    }

    /// Samples for about so long, and hands the run's folder to `then`.
    pub fn record(
        &self,
        nanoseconds: f64,
        then: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Recording> {
        let Self { launcher, member, seed, processor } = *self;
        let protocol = launcher.protocol(member.benchmark);
        let settings = Sampling {
            repeats: member.repeats_for(nanoseconds),
            only_command: protocol.and_then(|it| it.facts().timed_name),
            programs: &[],
            root: &launcher.workspace.live_root(),
        };
        let sample = |run: &Run<'_>| Scripts.sample(launcher.toolbox, run, settings);
        let of_routine = |run: &Run<'_>, protocol| {
            // A harness is slow to start, so it runs one long batch.
            let timed = groups::item(&member, Order::Time);
            let pace = member.log.warm_up(Side::Head).and_then(|it| it.pace);
            let length = pace.map_or(0.0, |it| it.per_iteration()) * timed.iterations as f64;
            let batches = (nanoseconds / length.max(LONG_BATCH_NS)).ceil() as u64;
            let items = [Item { iterations: timed.iterations * batches, ..timed }];
            let process = launcher.instructed(run, protocol, Order::Time, &items)?;
            let recording = sample(&Run { process, ..*run })?;
            match protocol.outcomes(&items, run.folder).pop() {
                Some(Outcome::Done(batch)) => {
                    Ok(Recording { repeats: batch.iterations as u32, ..recording })
                }
                Some(Outcome::Failed(problem)) => Err(problem),
                _ => Err(Diagnostic::new("its harness did not run it")),
            }
        };
        launcher.run(member, seed, false, |run| {
            let run = &Run { process: run.process.clone().on(processor), ..*run };
            let recording = protocol.map_or_else(|| sample(run), |it| of_routine(run, it))?;
            then(run.folder).map(|()| recording)
        })
    }
}

/// Gives a budget whose functions had no sample one of them at no cost, to tell it from a typo.
fn add_budgeted(workspace: &Workspace, member: Member<'_>, profile: &mut Profile) {
    let (root, known) = (workspace.live_root(), &workspace.checkouts.head.files);
    let is_known = |file: &str| {
        Path::new(file).strip_prefix(&root).is_ok_and(|inner| known.contains_key(inner))
    };
    // A bundle without a map has other names, and would meet every budget.
    if !profile.lines.iter().any(|it| is_known(&profile.files[it.position.file])) {
        return;
    }
    let languages = member.log.languages(&member.benchmark.region);
    for pattern in member.benchmark.budgets.keys() {
        let parts = pattern.rsplit("::").next().unwrap_or_default().split(['*', '?', '.']);
        let word = parts.max_by_key(|part| part.len()).unwrap_or_default();
        let defined_in = |path: &std::path::PathBuf| {
            let language = Language::of_source(path).filter(|it| languages.contains(it))?;
            let text = workspace.source(Side::Head, path).filter(|text| text.contains(word))?;
            let outline = Outline::of(text, path, language)?;
            let names = outline.functions.iter().filter_map(|it| it.name.as_deref());
            let mut names = names.map(|name| full_name(&path.to_string_lossy(), Some(name)));
            names.find(|name| script_matches(pattern, name))
        };
        if !profile.functions.iter().any(|it| script_matches(pattern, &it.name))
            && let Some(name) = known.keys().find_map(defined_in)
        {
            let costs = vec![0; profile.events.len()];
            let name = name.into();
            profile.functions.push(Function { name, object: None, file: None, costs, entries: 0 });
        }
    }
}
