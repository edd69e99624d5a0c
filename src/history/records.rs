//! One measured commit, as it is stored.
//!
//! A record holds totals alone, since opening the history reads all of them. Each benchmark's
//! functions are in a file of their own, which is read only for a step.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::store::{Store, commit_of, file_stem};
use crate::diagnostic::{Context, Result};
use crate::model::{BenchmarkResult, Environment, FigureKind, Metric, Report, short_commit};
use crate::sys::git::Entry;
use crate::sys::{files, secrets};

const RECORDS: &str = "records";
const DETAILS: &str = "functions";

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub commit: String,
    /// In RFC 3339 form, to the millisecond. Of two results for a benchmark, the later is shown.
    pub recorded: String,
    /// No benchmark was left out or failed.
    pub complete: bool,
    pub environment: Environment,
    /// The keys of each benchmark's values.
    pub metrics: Vec<String>,
    pub benchmarks: Vec<Totals>,
}

#[derive(Serialize, Deserialize)]
pub struct Totals {
    pub name: String,
    #[serde(serialize_with = "crate::model::numbers")]
    pub values: Vec<Option<f64>>,
    /// For the figures that it reported itself, by their keys.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub figures: BTreeMap<String, FigureKind>,
}

#[derive(Serialize, Deserialize)]
pub struct Details {
    pub command: Option<String>,
    /// A digest of the rest of its definition.
    #[serde(default)]
    pub definition: Option<String>,
    /// The costliest, with their own instructions.
    pub functions: Vec<(String, f64)>,
    /// How many more functions ran.
    pub others: usize,
}

impl Details {
    fn of(benchmark: &BenchmarkResult) -> Self {
        let counts = benchmark.metric(Metric::INSTRUCTIONS);
        let functions = counts.iter().flat_map(|counts| &counts.functions);
        Self {
            // It may hold a token, and records are pushed.
            command: benchmark.command.as_deref().map(secrets::redact),
            definition: benchmark.definition.as_ref().map(|work| files::digest(work)[..16].into()),
            functions: functions.map(|row| (row.name.clone(), row.head)).collect(),
            others: counts.and_then(|counts| counts.remainder).map_or(0, |rest| rest.functions),
        }
    }
}

/// Stores what `report` measured of `commit`, and gives the number of benchmarks in that.
pub fn save(store: &Store, commit: &str, report: &Report, is_whole: bool) -> Result<usize> {
    let value = |benchmark: &BenchmarkResult, metric| benchmark.metric(metric)?.head;
    let mut measured: Vec<&BenchmarkResult> =
        report.benchmarks.iter().filter(|each| each.measured && !each.is_an_error()).collect();
    if measured.is_empty() {
        return Ok(0);
    }
    measured.sort_by_key(|benchmark| &benchmark.name);
    let is_measured = |&metric: &Metric| measured.iter().any(|each| value(each, metric).is_some());
    let figures = measured.iter().flat_map(|each| each.with_figures([].into_iter()));
    let figures = BTreeSet::from_iter(figures.map(|(metric, _)| metric));
    let metrics: Vec<Metric> = Metric::gated().filter(is_measured).chain(figures).collect();
    let totals = measured.iter().map(|benchmark| Totals {
        name: benchmark.name.clone(),
        values: metrics.iter().map(|&metric| value(benchmark, metric)).collect(),
        figures: benchmark
            .metrics
            .iter()
            .filter_map(|(key, it)| Some((key.clone(), it.figure?)))
            .collect(),
    });
    let record = Record {
        commit: commit.into(),
        recorded: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
        complete: is_whole && report.errors.is_empty() && measured.len() == report.benchmarks.len(),
        environment: Environment {
            compilers: report.compilers.head.clone(),
            tools: report.tools.clone(),
            host: report.host.clone().unwrap_or_default(),
        },
        metrics: metrics.iter().map(|metric| metric.key.into()).collect(),
        benchmarks: totals.collect(),
    };
    let json = encode(&record)?;
    let path = format!("{RECORDS}/{}.json", file_stem(commit, &json));
    let mut files = Vec::new();
    for (index, benchmark) in measured.iter().enumerate() {
        files.push((details_path(&path, index), encode(&Details::of(benchmark))?));
    }
    files.push((path, json));
    store.add(&format!("Record {}", short_commit(commit)), files)?;
    Ok(measured.len())
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).context("cannot write the record")
}

fn details_path(record: &str, index: usize) -> String {
    let stem = record.trim_start_matches(RECORDS).trim_end_matches(".json");
    format!("{DETAILS}{stem}/{index}.json")
}

pub type Readout = std::result::Result<Record, String>;

/// The records as they were at one moment.
pub struct Records<'a> {
    store: &'a Store,
    tip: String,
    entries: Vec<Entry>,
}

impl<'a> Records<'a> {
    pub fn open(store: &'a Store) -> Result<Self> {
        let Some(tip) = store.tip()? else {
            return Ok(Self { store, tip: String::new(), entries: Vec::new() });
        };
        let entries = store.ledger.list(&tip, RECORDS).map_err(|problem| {
            problem
                .during(format_args!("cannot read `{}`", store.reference()))
                .or_help("run `git fsck`")
        })?;
        Ok(Self { store, tip, entries })
    }

    /// The commit of each record.
    pub fn commits(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| commit_of(&entry.path))
    }

    pub fn commit(&self, number: usize) -> &str {
        commit_of(self.path(number))
    }

    pub fn path(&self, number: usize) -> &str {
        &self.entries[number].path
    }

    /// The records of the `wanted` commits, each with its number, or why it is damaged.
    pub fn read(&self, wanted: impl Fn(&str) -> bool) -> Result<Vec<(usize, Readout)>> {
        let chosen: Vec<usize> =
            (0..self.entries.len()).filter(|&it| wanted(self.commit(it))).collect();
        let objects: Vec<String> =
            chosen.iter().map(|&number| self.entries[number].object.clone()).collect();
        let checked = |(number, record): (usize, Readout)| match record {
            Ok(record) if record.commit != self.commit(number) => {
                (number, Err("it is about another commit".into()))
            }
            other => (number, other),
        };
        Ok(chosen.into_iter().zip(self.store.ledger.read(&objects, parse)?).map(checked).collect())
    }

    /// For each pair of a record's number and a benchmark's place in it. `None` if it is damaged.
    pub fn details(&self, wanted: &[(usize, usize)]) -> Result<Vec<Option<Details>>> {
        let object = |&(number, index): &(usize, usize)| {
            let path = details_path(self.path(number), index).replace('\n', " ");
            format!("{}:{path}", self.tip)
        };
        let objects: Vec<String> = wanted.iter().map(object).collect();
        self.store.ledger.read(&objects, |json| serde_json::from_slice(json?).ok())
    }
}

fn parse(json: Option<&[u8]>) -> Readout {
    let json = str::from_utf8(json.ok_or("git cannot read it")?).map_err(|_| "it is not text")?;
    let record: Record = serde_json::from_str(json).map_err(|error| error.to_string())?;
    let is_sound = |totals: &Totals| {
        totals.values.len() == record.metrics.len()
            && totals.values.iter().flatten().all(|&value| value >= 0.0)
    };
    let is_sound = record.benchmarks.iter().all(is_sound);
    if is_sound { Ok(record) } else { Err("its values do not fit its metrics".into()) }
}
