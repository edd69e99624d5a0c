//! Lays the records out along a line of commits.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::records::{Record, Records};
use super::steps::{self, Jump};
use crate::diagnostic::Result;
use crate::model::{
    BenchmarkHistory, Better, Caveat, CaveatKind, Commit, Environment, HISTORY_SCHEMA, History,
    Metric, Series, Step, Stretch, short_commit,
};

/// Which part of the history is wanted.
pub struct View<'a> {
    pub includes: &'a dyn Fn(&str) -> bool,
    /// All of them, if it is empty.
    pub metrics: &'a [Metric],
    /// As a fraction. `None` leaves it to each metric.
    pub smallest_step: Option<f64>,
}

/// One benchmark in one record.
#[derive(Clone, Copy)]
struct Source {
    record: usize,
    /// Its place in that record.
    index: usize,
    environment: usize,
}

/// One benchmark's latest result at each commit.
struct Track {
    sources: Vec<Option<Source>>,
    /// By the key of each metric that was ever measured.
    values: BTreeMap<&'static str, (Metric, Series)>,
}

struct Gathered<'a> {
    view: &'a View<'a>,
    commits: usize,
    environments: Vec<Environment>,
    /// `None` for a benchmark that is not wanted.
    tracks: FxHashMap<String, Option<Track>>,
    /// When each record was made.
    times: FxHashMap<usize, String>,
}

/// `line` is oldest first.
pub fn assemble(records: &Records<'_>, line: Vec<Commit>, view: &View<'_>) -> Result<History> {
    let recorded: BTreeSet<&str> = records.commits().collect();
    let (distances, commits): (Vec<usize>, Vec<Commit>) =
        line.into_iter().enumerate().filter(|(_, each)| recorded.contains(&*each.commit)).unzip();
    let places: FxHashMap<&str, usize> =
        commits.iter().enumerate().map(|(place, each)| (each.commit.as_str(), place)).collect();

    let mut gathered = Gathered {
        view,
        commits: commits.len(),
        environments: Vec::new(),
        tracks: FxHashMap::default(),
        times: FxHashMap::default(),
    };
    let (mut damage, mut sound) = (Vec::new(), BTreeSet::new());
    for (number, record) in records.read(|commit| places.contains_key(commit))? {
        let place = places[records.commit(number)];
        match record {
            Ok(record) => {
                sound.extend(record.complete.then_some(place));
                gathered.add(number, place, record);
            }
            Err(why) => damage.push((place, number, why)),
        }
    }
    // Recording a commit again mends it.
    damage.retain(|(place, ..)| !sound.contains(place));
    let mut caveats: Vec<Caveat> = damage
        .iter()
        .map(|(place, number, why)| damaged(&commits[*place], records.path(*number), why))
        .collect();

    let Gathered { environments, tracks, .. } = gathered;
    let mut kinds_by_key = BTreeMap::new();
    let tracks: BTreeMap<String, Track> =
        tracks.into_iter().filter_map(|(name, track)| Some((name, track?))).collect();
    let mut benchmarks = Vec::new();
    // The two sources of each step, in the order of the benchmarks, their series and their steps.
    let mut ends: Vec<[(usize, usize); 2]> = Vec::new();
    for (name, Track { sources, values }) in tracks {
        let mut metrics = BTreeMap::new();
        let mut found: BTreeMap<&str, Vec<Jump>> = BTreeMap::new();
        for (metric, mut series) in values.into_values() {
            let kinds =
                kinds_by_key.entry(metric.key).or_insert_with(|| kinds(&environments, metric));
            series.stretches = stretches(&series, &sources, kinds);
            if !series.stretches.is_empty() {
                let (jumps, noisy) = steps::find(&series, metric, view.smallest_step);
                let better = series.figure.unwrap_or_default().better;
                let step = |jump| step(jump, better, &commits, &distances);
                let steps = jumps.iter().map(step).collect();
                metrics.insert(metric.key, Series { noisy, steps, ..series });
                found.insert(metric.key, jumps);
            }
        }
        let source = |place: usize| sources[place].map(|each| (each.record, each.index));
        let sides =
            |jump: &Jump| [jump.from, jump.to].map(|place| source(place).unwrap_or_default());
        ends.extend(found.values().flatten().map(sides));
        benchmarks.extend((!metrics.is_empty()).then_some(BenchmarkHistory { name, metrics }));
    }
    for number in name_functions(records, &mut benchmarks, &ends)? {
        let place = places[records.commit(number)];
        caveats.push(damaged(
            &commits[place],
            records.path(number),
            "its functions cannot be read",
        ));
    }
    Ok(History {
        schema: HISTORY_SCHEMA,
        commit_url: None,
        commits,
        environments,
        benchmarks,
        caveats,
    })
}

impl Gathered<'_> {
    fn add(&mut self, number: usize, place: usize, record: Record) {
        let known = self.environments.iter().position(|known| *known == record.environment);
        let environment = known.unwrap_or(self.environments.len());
        self.environments.extend(known.is_none().then_some(record.environment));
        let wanted = self.view.metrics;
        let is_wanted = |it: &Metric| wanted.is_empty() || wanted.contains(it);
        let columns = record.metrics.iter().map(|key| Metric::named(key).filter(is_wanted));
        let columns: Vec<Option<Metric>> = columns.collect();
        for (index, totals) in record.benchmarks.iter().enumerate() {
            let track = match self.tracks.get_mut(&*totals.name) {
                Some(track) => track,
                None => self.tracks.entry(totals.name.to_string()).or_insert_with(|| {
                    let sources =
                        (self.view.includes)(&totals.name).then(|| vec![None; self.commits]);
                    sources.map(|sources| Track { sources, values: BTreeMap::new() })
                }),
            };
            let Some(Track { sources, values }) = track else { continue };
            let earlier = sources[place].and_then(|other| self.times.get(&other.record));
            if earlier.is_some_and(|time| *time > record.recorded) {
                continue;
            }
            if sources[place].replace(Source { record: number, index, environment }).is_some() {
                values.values_mut().for_each(|(_, series)| series.values[place] = None);
            }
            for (metric, value) in columns.iter().zip(&totals.values) {
                let (Some(metric), Some(_)) = (*metric, value) else { continue };
                let (_, series) = values.entry(metric.key).or_insert_with(|| {
                    let values = vec![None; self.commits];
                    (metric, Series { unit: metric.unit, values, ..Series::default() })
                });
                series.values[place] = *value;
                if metric.is_figure() && series.values[place + 1..].iter().all(Option::is_none) {
                    series.figure = totals.figures.get(metric.key).copied();
                }
            }
        }
        self.times.insert(number, record.recorded);
    }
}

/// For each environment, the first one that is alike as far as `metric` is concerned.
fn kinds(environments: &[Environment], metric: Metric) -> Vec<usize> {
    let mut first = BTreeMap::new();
    let numbered = environments.iter().enumerate();
    numbered.map(|(number, each)| *first.entry(each.traits(metric)).or_insert(number)).collect()
}

fn stretches(series: &Series, sources: &[Option<Source>], kinds: &[usize]) -> Vec<Stretch> {
    let mut stretches: Vec<Stretch> = Vec::new();
    for (index, source) in series.points().filter_map(|(index, _)| Some((index, sources[index]?))) {
        let environment = kinds[source.environment];
        if stretches.last().is_none_or(|last| last.environment != environment) {
            stretches.push(Stretch { index, environment });
        }
    }
    stretches
}

fn step(jump: &Jump, better: Better, commits: &[Commit], distances: &[usize]) -> Step {
    Step {
        commit: commits[jump.to].commit.clone(),
        index: jump.to,
        since: commits[jump.from].commit.clone(),
        suspects: distances[jump.to] - distances[jump.from],
        before: jump.before,
        after: jump.after,
        change: jump.change(),
        is_worse: better.loss(jump.change()) > 0.0,
        ..Step::default()
    }
}

/// Gives the numbers of the records whose functions could not be read.
fn name_functions(
    records: &Records<'_>,
    benchmarks: &mut [BenchmarkHistory],
    ends: &[[(usize, usize); 2]],
) -> Result<BTreeSet<usize>> {
    let wanted = Vec::from_iter(ends.iter().flatten().copied().collect::<BTreeSet<_>>());
    let details: BTreeMap<_, _> = wanted.iter().copied().zip(records.details(&wanted)?).collect();
    let series = benchmarks.iter_mut().flat_map(|benchmark| benchmark.metrics.values_mut());
    for (step, [from, to]) in series.flat_map(|series| &mut series.steps).zip(ends) {
        if let (Some(before), Some(after)) = (&details[from], &details[to]) {
            let definitions = before.definition.as_ref().zip(after.definition.as_ref());
            step.redefined =
                before.command != after.command || definitions.is_some_and(|(old, new)| old != new);
            step.functions = steps::functions(before, after, step.change);
        }
    }
    let unread = details.iter().filter(|(_, details)| details.is_none());
    Ok(unread.map(|((number, _), _)| *number).collect())
}

fn damaged(commit: &Commit, path: &str, why: &str) -> Caveat {
    let short = short_commit(&commit.commit);
    Caveat::new(
        CaveatKind::DamagedRecord,
        format!("the record of `{short}` is damaged: {why} (`{path}`)"),
    )
    .remedy(format!("measure it again with `perfgate record --force {short}`"))
}
