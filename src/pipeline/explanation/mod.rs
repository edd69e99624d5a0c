//! Adds to a verdict where its cost is. An explanation is no evidence: losing one changes no verdict.

mod keep_profiles;
mod profiles;
mod recordings;
mod scripts;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::diagnostic::Result;
use crate::explain::functions::{self, Aliases};
use crate::explain::line::{self as explain, Sources};
use crate::explain::{diagnosis, self_time, traps};
use crate::gather::HostRunner;
use crate::instrument::callgrind::{self, Inlining};
use crate::instrument::dhat;
use crate::judge::{self, Figure, Grounds, RECORDINGS};
use crate::model::{
    BenchmarkResult, Caveat, CaveatKind, Change, Draw, EditedCode, Evidence, Log, Method, Metric,
    MetricResult, PairId, Profile, Recording, Region, Report, Role, Side, Sides, Status, Task,
};
use crate::sys::descendants;
use profiles::{profile_of, with_calls};
use recordings::{record, recordings_in};
use scripts::{Interpreted, Sampling};

/// Explains the results that come from `pair`, which `runner` runs. The tools' own files are left in `profiles`.
pub fn add(
    runner: &mut HostRunner<'_>,
    (evidence, pair): (&Evidence, PairId),
    mut report: Report,
    profiles: Option<&Path>,
) -> Report {
    let (plan, change, mut sampling_time) = (runner.plan, OnceCell::new(), Duration::ZERO);
    let logs = &evidence.pairs[&pair].logs;
    for result in &mut report.benchmarks {
        let found = plan.benchmarks.binary_search_by(|each| each.benchmark.name.cmp(&result.name));
        let (Ok(index), Ok(())) = (found, descendants::ensure_not_interrupted()) else { continue };
        let Grounds { pair: own, figures, since_anchor } = judge::grounds(plan, evidence, index);
        if own != pair {
            continue;
        }
        // It is worked out on a copy, of which nothing comes back that a verdict rests on.
        let Sides { base, head } =
            Sides::from_fn(|it| Some(logs[index].first_draw(it)?.time_in_calls));
        let in_calls =
            (Metric::TIME_IN_CALLS.key.into(), MetricResult { base, head, ..Default::default() });
        let metrics = figures.iter().map(|it| (it.metric.key.into(), it.result.clone()));
        let metrics = metrics.chain([in_calls]).collect();
        let mut copy = BenchmarkResult { metrics, ..result.clone() };
        let (change, sampling_time) = (&change, &mut sampling_time);
        let mut explainer = Explainer {
            runner,
            logs,
            index,
            figures: &figures,
            change,
            edits: evidence.edits.as_deref().unwrap_or_default(),
            sampling_time,
            interpreted: None,
        };
        let mut outcome = if result.measured { explainer.explain(&mut copy) } else { Ok(()) };
        if let (Some(drift), Some(total)) = (&mut result.drift, &since_anchor) {
            outcome = outcome.and(list_functions(total, &mut None, &mut drift.total));
        }
        if let Some(folder) = profiles {
            let interpreted = explainer.interpreted.as_ref();
            outcome = outcome.and(keep_profiles::keep(
                folder,
                &copy,
                &logs[index],
                &figures,
                interpreted,
            ));
        }
        copy.caveats.extend(outcome.err().map(|problem| {
            Caveat::new(
                CaveatKind::NoExplanation,
                format!("its result could not be explained in full: {problem}"),
            )
        }));
        take_causes(result, copy);
    }
    report
}

fn take_causes(result: &mut BenchmarkResult, explained: BenchmarkResult) {
    for (key, MetricResult { functions, remainder, language, .. }) in explained.metrics.iter() {
        if let Some(own) = result.metrics.get_mut(key) {
            (own.functions, own.remainder, own.language) =
                (functions.clone(), *remainder, language.clone());
        }
    }
    (result.diagnosis, result.explanation, result.caveats) =
        (explained.diagnosis, explained.explanation, explained.caveats);
}

/// The profiles that were read last, with head's files. Several metrics often share them.
type Loaded<'a> = Option<(Vec<&'a PathBuf>, Sides<Profile>)>;

fn list_functions<'a>(
    figure: &Figure<'a>,
    loaded: &mut Loaded<'a>,
    shown: &mut MetricResult,
) -> Result<()> {
    let Figure { metric, result, instrument, draws, .. } = figure;
    if draws.head.is_empty() || result.delta() == 0.0 {
        return Ok(());
    }
    let files: Vec<&PathBuf> = draws.head.iter().flat_map(|draw| &draw.files).collect();
    let profiles = match loaded.take() {
        Some((read, profiles)) if read == files => profiles,
        _ => Sides::try_from_fn(|side| profile_of(instrument, &draws[side]))?,
    };
    let changes = functions::changes(profiles.as_ref(), *metric, draws.head.len());
    (shown.functions, shown.remainder) = functions::shortlist(changes, result.delta());
    *loaded = Some((files, profiles));
    Ok(())
}

struct Explainer<'a, 'b> {
    runner: &'a mut HostRunner<'b>,
    logs: &'a [Log],
    index: usize,
    figures: &'a [Figure<'a>],
    change: &'a OnceCell<Change>,
    edits: &'a [EditedCode],
    /// Of scripts, for all benchmarks so far.
    sampling_time: &'a mut Duration,
    /// Where they stand in for Callgrind's.
    interpreted: Option<Sides<Profile>>,
}

fn note_no_sampling(result: &mut BenchmarkResult, cause: &str) {
    let caveat = judge::no_sampling(cause);
    result.caveats.retain(|known| known.kind != caveat.kind);
    result.caveats.push(caveat);
}

impl<'a> Explainer<'a, '_> {
    fn explain(&mut self, result: &mut BenchmarkResult) -> Result<()> {
        if self.runner.plan.benchmarks[self.index].benchmark.region.results().is_some() {
            result.diagnosis = result
                .has_moved()
                .then(|| diagnosis::suspects(self.edits, self.change()))
                .flatten();
            return Ok(());
        }
        self.by_function(result)?;
        result.caveats.extend(self.noise()?);
        let draws = with_calls(&self.logs[self.index], self.figures, result);
        result.diagnosis = diagnosis::diagnose(result);
        let allocations = self.allocations(result)?;
        let Some(draws) = draws.both() else { return Ok(()) };
        self.interpreted = self.by_interpreted_time(result, draws);
        let sampled =
            if self.interpreted.is_none() { self.by_sampled_time(result, draws) } else { Ok(()) };
        if result.has_moved() || result.worst_gated() == Some(Status::Regressed) {
            let (workspace, change) = (self.runner.launcher.workspace, self.change());
            let is_own_source = |path: &str| change.own_file(path).is_some();
            let simulated = |side| {
                let (ran_at, is_at) = (workspace.live_root(), workspace.root_of(side));
                let mut inlining = Inlining::new(&ran_at, &is_at, &is_own_source);
                callgrind::profile_with_origins(&draws[side].files, &mut inlining)
                    .map(|it| it.divided(draws[side].iterations))
            };
            let profiles = self
                .interpreted
                .clone()
                .or(allocations)
                .map_or_else(|| Sides::try_from_fn(simulated), Ok)?;
            let read = |file: &str| workspace.source(Side::Head, Path::new(file));
            let read_base = |file: &str| workspace.source(Side::Base, Path::new(file));
            let sources = Sources { change, read: &read, read_base: &read_base, edits: self.edits };
            result.explanation = explain::explain(result, profiles.as_ref(), Some(sources));
        }
        sampled
    }

    /// Where they were made, if it is they that lead the result.
    fn allocations(&self, result: &BenchmarkResult) -> Result<Option<Sides<Profile>>> {
        let leading = result.leading().and_then(|(metric, _)| self.figure(metric));
        let figure = leading.filter(|it| it.instrument == dhat::NAME && !it.draws.base.is_empty());
        figure
            .map(|it| Sides::try_from_fn(|side| profile_of(it.instrument, &it.draws[side][..1])))
            .transpose()
    }

    fn change(&self) -> &'a Change {
        self.change.get_or_init(|| self.runner.launcher.workspace.change())
    }

    fn figure(&self, metric: Metric) -> Option<&'a Figure<'a>> {
        self.figures.iter().find(|figure| figure.metric == metric)
    }

    fn by_function(&self, result: &mut BenchmarkResult) -> Result<()> {
        let is_alone = self.runner.plan.benchmarks[self.index].role == Role::Alone;
        let is_wanted = |figure: &&Figure<'_>| match (figure.draws.base.is_empty(), figure.metric) {
            (true, metric) => is_alone && metric == Metric::INSTRUCTIONS,
            (false, metric) => {
                metric == Metric::SYSTEM_CALLS || Metric::gated().any(|gated| gated == metric)
            }
        };
        let mut loaded = None;
        for figure in self.figures.iter().filter(is_wanted) {
            if let Some(shown) = result.metrics.get_mut(figure.metric.key) {
                list_functions(figure, &mut loaded, shown)?;
            }
        }
        Ok(())
    }

    /// Variation that both sides share cancels, and clouds no verdict.
    fn noise(&self) -> Result<Option<Caveat>> {
        let Some(figure) = self.figure(Metric::INSTRUCTIONS) else { return Ok(None) };
        let series = self.logs[self.index].series(
            Task::Count { instrument: figure.instrument, detailed: false, long: figure.is_long },
            Side::Head,
        );
        let draws: Vec<&Draw> =
            series.iter().filter_map(|(finding, _)| finding.draw()).take(8).collect();
        let cancels = |limit| {
            figure
                .result
                .interval
                .is_some_and(|it| judge::is_steady((it.high - it.low) / 2.0, limit))
        };
        let is_explained = figure.result.limit.is_some_and(cancels);
        match figure.result.spread.zip(figure.result.limit) {
            Some((spread, limit))
                if !judge::is_steady(spread, limit) && !is_explained && draws.len() == 8 =>
            {
                let profiles = draws.chunks(1).map(|draw| profile_of(figure.instrument, draw));
                Ok(Some(traps::noise(&profiles.collect::<Result<Vec<_>>>()?, spread)))
            }
            _ => Ok(None),
        }
    }

    /// The judge's, or else new ones for what has moved.
    fn recordings(&mut self, result: &BenchmarkResult) -> Result<Option<Sides<Vec<Recording>>>> {
        let (plan, log) = (self.runner.plan, &self.logs[self.index]);
        let benchmark = &plan.benchmarks[self.index].benchmark;
        let Some(sampler) =
            plan.instruments.iter().find(|it| it.method == Method::Samples(benchmark.sampler))
        else {
            return Ok(None);
        };
        let task = Task::Sample(sampler.name);
        if log.observations().iter().any(|it| it.request.task == task) {
            return Ok(Some(recordings_in(log, task)).filter(|taken| !taken.head.is_empty()));
        }
        // Samples cannot tell a region from the rest. A harness's counts already say where, unless only time moved.
        let has_time_alone = benchmark.region.harness().is_some()
            && result.leading().is_some_and(|(metric, _)| metric == Metric::TIME);
        if !result.has_moved()
            || result.error.is_some()
            || !(benchmark.region == Region::Whole || has_time_alone)
        {
            return Ok(None);
        }
        let mut recordings: Sides<Vec<Recording>> = Sides::default();
        for number in 0..RECORDINGS {
            record(self.runner, self.logs, self.index, (task, number), &mut recordings)?;
        }
        Ok(Some(recordings))
    }

    /// Gives the profiles, if the benchmark is one that is explained in its own language.
    fn by_interpreted_time(
        &mut self,
        result: &mut BenchmarkResult,
        draws: Sides<&Draw>,
    ) -> Option<Sides<Profile>> {
        let (logs, index) = (self.logs, self.index);
        logs[index].languages(&self.runner.plan.benchmarks[index].benchmark.region).first()?;
        let (change, spent) = (self.change(), &mut *self.sampling_time);
        let found = Sampling { runner: self.runner, logs, index, change, spent }
            .interpreted(result, draws)
            .inspect_err(|problem| note_no_sampling(result, &problem.message));
        let Interpreted { language, functions, remainder, profiles } = found.ok()??;
        let time = result.metrics.get_mut(Metric::TIME.key)?;
        (time.functions, time.remainder) = (functions, remainder);
        time.language = Some(language.name().into());
        Some(profiles)
    }

    fn by_sampled_time(&mut self, result: &mut BenchmarkResult, draws: Sides<&Draw>) -> Result<()> {
        let recordings = match self.recordings(result) {
            Ok(Some(recordings))
                if recordings.head.iter().any(|it| !it.profile.functions.is_empty()) =>
            {
                recordings
            }
            Ok(None) => return Ok(()),
            failed => {
                let cause = failed.err().map_or("it took no samples".into(), |it| it.message);
                note_no_sampling(result, &cause);
                return Ok(());
            }
        };
        let simulated = Sides::try_from_fn(|side| profile_of(callgrind::NAME, &[draws[side]]))?;
        let Some(time) = result.metrics.get_mut(Metric::TIME.key) else { return Ok(()) };
        (time.functions, time.remainder) = self_time::changes(
            recordings.map(Vec::as_slice),
            &Aliases::between(simulated.as_ref()),
        );
        // The C library's routines differ by design, since their choice is pinned under simulation.
        let is_system = |name: &str| {
            let mut functions =
                recordings.head.iter().flat_map(|recording| &recording.profile.functions);
            !functions.any(|it| {
                &*it.name == name
                    && it.object.as_deref().is_some_and(|path| self.runner.launcher.is_own(path))
            })
        };
        result.caveats.extend(traps::never_simulated(&time.functions, &simulated.head, is_system));
        let stall = diagnosis::stall(&time.functions, &simulated.head);
        result.diagnosis = [diagnosis::diagnose(result), stall]
            .into_iter()
            .flatten()
            .reduce(|first, second| format!("{first} {second}"));
        Ok(())
    }
}
