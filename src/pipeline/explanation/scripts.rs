//! Finds where an interpreted benchmark's time went, in its own language.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::recordings::{record, recordings_in};
use crate::diagnostic::{Diagnostic, Result};
use crate::explain::functions::Aliases;
use crate::explain::self_time;
use crate::gather::HostRunner;
use crate::instrument::scripts;
use crate::model::script::{self, library_path};
use crate::model::{
    BenchmarkResult, Change, Draw, Function, FunctionChange, Language, Log, Metric, Profile,
    ProfileBuilder, Recording, Remainder, Side, Sides, Status, Task,
};
use crate::sys::files;

const TASK: Task = Task::Sample(scripts::NAME);
/// The numbers of recordings after which sampling may stop.
const LOOKS: [usize; 4] = [4, 8, 12, 16];
/// After this long, one benchmark is sampled no further for the sake of a clearer result.
const PATIENCE: Duration = Duration::from_secs(20);
/// After this long in one check, no further benchmark is sampled.
const WHOLE_PATIENCE: Duration = Duration::from_secs(180);
/// Below this share of a run, an interpreter only helps another program.
const LEAST_SHARE: f64 = 0.05;

pub struct Interpreted {
    pub language: Language,
    pub functions: Vec<FunctionChange>,
    pub remainder: Option<Remainder>,
    /// Their time is that of one run.
    pub profiles: Sides<Profile>,
}

pub struct Sampling<'a, 'b> {
    pub runner: &'a mut HostRunner<'b>,
    pub logs: &'a [Log],
    pub index: usize,
    pub change: &'a Change,
    /// On all benchmarks so far.
    pub spent: &'a mut Duration,
}

impl Sampling<'_, '_> {
    /// `None` where native functions tell more.
    pub fn interpreted(
        &mut self,
        result: &BenchmarkResult,
        draws: Sides<&Draw>,
    ) -> Result<Option<Interpreted>> {
        let log = &self.logs[self.index];
        let languages = log.languages(&self.runner.plan.benchmarks[self.index].benchmark.region);
        let mut recordings = recordings_in(log, TASK);
        let has_moved = result.has_moved() && result.error.is_none();
        let mut broken = result.budgets.iter().filter(|it| it.status == Status::Regressed);
        let is_native = match has_moved {
            true => self.is_in_native_code(draws),
            false => recordings.head.is_empty() || broken.any(|it| it.instrument != scripts::NAME),
        };
        if is_native {
            return Ok(None);
        }
        if recordings.head.is_empty() && *self.spent > WHOLE_PATIENCE {
            return Err(Diagnostic::new("the benchmarks before it used up the time for that"));
        }
        let start = Instant::now();
        let taken = self.take_enough(&mut recordings, has_moved, start);
        *self.spent += start.elapsed();
        taken?;
        let (functions, remainder, recordings) = compared(recordings, self.change);
        let profiles = recordings.map(|recordings| merged(recordings));
        let time =
            |profile: &Profile| profile.event_weights("time").map_or(0, |it| profile.total(&it));
        let share = time(&profiles.base).max(time(&profiles.head)) as f64
            / result.metric(Metric::TIME).and_then(|it| it.head).unwrap_or(f64::INFINITY);
        let is_telling = share >= LEAST_SHARE || functions.iter().any(|row| !row.noise);
        let language =
            if is_telling { script::main_language(languages, &profiles.head) } else { None };
        Ok(language.map(|language| Interpreted { language, functions, remainder, profiles }))
    }

    /// Whether the change is in an extension or a program that the project builds.
    fn is_in_native_code(&self, draws: Sides<&Draw>) -> bool {
        let (workspace, log) = (self.runner.launcher.workspace, &self.logs[self.index]);
        let checksums = Sides::from_fn(|side| -> BTreeSet<u32> {
            let programs = log.warm_up(side).into_iter().flat_map(|it| &it.traced.programs);
            let inner = programs.filter_map(|path| path.strip_prefix(workspace.live_root()).ok());
            inner
                .filter_map(|path| files::checksum(&workspace.root_of(side).join(path)).ok())
                .collect()
        });
        let rise = |of: fn(&Draw) -> f64| (of(draws.head) - of(draws.base)).abs();
        let is_mostly_native = rise(|it| it.own_instructions as f64 / it.iterations.max(1) as f64)
            > rise(|it| it.totals.get(Metric::INSTRUCTIONS).unwrap_or(0.0)) / 4.0;
        let edits_scripts = self.change.hunks.keys().any(|it| Language::of_source(it).is_some());
        checksums.base != checksums.head && (is_mostly_native || !edits_scripts)
    }

    fn take_enough(
        &mut self,
        recordings: &mut Sides<Vec<Recording>>,
        has_moved: bool,
        start: Instant,
    ) -> Result<()> {
        let is_clear = |recordings: &Sides<Vec<Recording>>| {
            let (rows, ..) = compared(recordings.clone(), self.change);
            let largest = rows.iter().max_by(|a, b| a.delta.abs().total_cmp(&b.delta.abs()));
            largest.is_some_and(|row| !row.noise && row.error < Some(row.delta.abs() / 2.0))
        };
        for number in recordings.head.len()..LOOKS[LOOKS.len() - 1] {
            let is_empty = |side| recordings[side].iter().all(|it| it.profile.functions.is_empty());
            if !has_moved
                || (number > 0 && Side::BOTH.into_iter().any(is_empty))
                || (LOOKS.contains(&number) && (start.elapsed() > PATIENCE || is_clear(recordings)))
            {
                break;
            }
            record(self.runner, self.logs, self.index, (TASK, number), recordings)?;
        }
        Ok(())
    }
}

/// The table of self times, and the recordings under the names that it shows.
fn compared(
    mut recordings: Sides<Vec<Recording>>,
    change: &Change,
) -> (Vec<FunctionChange>, Option<Remainder>, Sides<Vec<Recording>>) {
    let renamed = renamed(&recordings.map(|recordings| merged(recordings)), change);
    for function in recordings.base.iter_mut().flat_map(|it| &mut it.profile.functions) {
        if let Some(new) = renamed.get(&*function.name) {
            function.name = new.as_str().into();
        }
    }
    let Sides { base, head } = &mut recordings;
    script::shorten_names(base.iter_mut().chain(head).map(|it| &mut it.profile).collect());
    let (mut rows, remainder) =
        self_time::changes(recordings.map(Vec::as_slice), &Aliases::default());
    for (old, new) in &renamed {
        let tail = |name: &str| name.rsplit("::").next().unwrap_or_default().to_owned();
        if let Some(row) = rows.iter_mut().find(|row| row.name == *new || row.name == tail(new)) {
            row.was = Some(if tail(old) == tail(new) { old.clone() } else { tail(old) });
        }
    }
    (rows, remainder, recordings)
}

/// From base's name to head's, for a function whose costliest line is now another's, or which is
/// now in another file.
fn renamed(profiles: &Sides<Profile>, change: &Change) -> BTreeMap<String, String> {
    let Sides { base, head } = profiles;
    let is_only_on = |side: Side, function: &Function| {
        let file = function.file.map(|file| &*profiles[side].files[file]);
        file.is_some_and(|file| library_path(file).is_none())
            && !profiles[side.other()].functions.iter().any(|it| it.name == function.name)
    };
    let fresh: Vec<usize> = (0..head.functions.len())
        .filter(|&it| is_only_on(Side::Head, &head.functions[it]))
        .collect();
    let successor = |(id, old): (usize, &Function)| {
        let hottest = base.lines.iter().filter(|it| it.function == id).max_by_key(|it| it.costs[0]);
        let has_its_line = |new: &&usize| -> Option<bool> {
            let (path, line) =
                hottest.map(|it| (&base.files[it.position.file], it.position.line))?;
            let line = change.line_on_head(change.own_file(path)?, line);
            let mut lines = head.lines.iter().filter(|it| it.function == **new);
            Some(lines.any(|it| it.position.line == line && head.files[it.position.file] == *path))
        };
        let has_its_name = |new: &&usize| {
            head.functions[**new].name.rsplit("::").next() == old.name.rsplit("::").next()
        };
        let in_place = fresh.iter().find(|new| has_its_line(new) == Some(true));
        let new = in_place.or_else(|| fresh.iter().find(has_its_name))?;
        // One with few samples is missing from a side by chance.
        (old.costs[0] >= 10).then(|| (old.name.to_string(), head.functions[*new].name.to_string()))
    };
    let gone = base.functions.iter().enumerate().filter(|(_, it)| is_only_on(Side::Base, it));
    gone.filter_map(successor).collect()
}

/// All their samples, with the time of one run.
fn merged(recordings: &[Recording]) -> Profile {
    let mut builder = ProfileBuilder::with_events(&scripts::EVENTS);
    recordings.iter().for_each(|it| builder.add_profile(&it.profile));
    let runs = recordings.iter().map(|it| f64::from(it.repeats)).sum::<f64>();
    let mut profile = builder.finish();
    profile.all_costs().for_each(|costs| costs[1] = (costs[1] as f64 / runs).round() as i64);
    profile
}
