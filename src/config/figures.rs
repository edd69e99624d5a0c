//! `figures`, and the benchmarks that a command's own figures become.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{self, Deserializer, IntoDeserializer};

use super::entry::BenchEntry;
use super::file::Config;
use super::values::{Limit, Name, Thresholds, UnitName};
use crate::model::{Benchmark, Better, FigureKind, Limits, Metric, Region, Reported, Results};

/// How far the figures in each unit may change for the worse.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Figures(BTreeMap<UnitName, Rule>);

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FullRule {
    limit: Limit,
    /// Default: higher for a unit that ends in `/s` or `_per_second`, and otherwise lower.
    better: Option<Better>,
}

/// A bare limit stands for a whole rule.
#[derive(Clone, Debug, PartialEq)]
struct Rule(FullRule);

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RuleVisitor).map(Self)
    }
}

struct RuleVisitor;

impl<'de> de::Visitor<'de> for RuleVisitor {
    type Value = FullRule;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a limit such as \"5%\", or `{ limit = \"5%\", better = \"higher\" }`")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<FullRule, E> {
        Ok(FullRule { limit: Limit::deserialize(text.into_deserializer())?, better: None })
    }

    fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<FullRule, A::Error> {
        FullRule::deserialize(de::value::MapAccessDeserializer::new(table))
    }
}

impl JsonSchema for Figures {
    fn schema_name() -> Cow<'static, str> {
        "Figures".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let forms = [generator.subschema_for::<Limit>(), generator.subschema_for::<FullRule>()];
        json_schema!({ "type": "object", "additionalProperties": { "anyOf": forms } })
    }
}

impl Figures {
    pub fn limits(&self) -> Limits {
        Limits(self.0.iter().map(|(unit, it)| (Metric::figure(&unit.0), it.0.limit.0)).collect())
    }

    pub fn kinds(&self) -> impl Iterator<Item = (Metric, FigureKind)> {
        self.0.iter().filter_map(|(unit, it)| {
            Some((Metric::figure(&unit.0), FigureKind { better: it.0.better?, exact: false }))
        })
    }
}

impl Config {
    /// Each figure is a benchmark, so that it is limited, accepted, added and removed by itself.
    pub fn figure(
        &self,
        entry: &BenchEntry,
        (results, reported): (&Results, &Reported),
        flags: &Limits,
    ) -> Benchmark {
        let Reported { name, unit, kind, .. } = reported;
        let named = |start: &Name| Name(format!("{}/{name}:{unit}", start.0));
        // The entry's `thresholds` and `budgets` are about its process.
        let entry = BenchEntry {
            name: named(&entry.name),
            renamed_from: entry.renamed_from.as_ref().map(named),
            thresholds: Thresholds::default(),
            budgets: BTreeMap::new(),
            ..entry.clone()
        };
        let (benchmark, metric) = (self.benchmark(&entry, flags), Metric::figure(unit));
        let alike = if kind.exact { Metric::INSTRUCTIONS } else { Metric::TIME };
        let usual = benchmark.limits.get(alike).or(Limits::defaults().get(alike));
        let limit = benchmark.limits.0.get(&metric).copied().unwrap_or(usual);
        let better = benchmark.figure_kinds.get(&metric).unwrap_or(kind).better;
        Benchmark {
            region: Region::Figure {
                results: results.clone(),
                name: name.clone(),
                unit: unit.clone(),
            },
            limits: Limits([(metric, limit)].into()),
            own_limits: [metric].into(),
            figure_kinds: [(metric, FigureKind { better, ..*kind })].into(),
            ..benchmark
        }
    }

    /// The process that reports the figures, if something is asked of it. It may well run until a
    /// deadline, so the project's limits do not apply.
    pub fn reporter(&self, entry: &BenchEntry, flags: &Limits) -> Option<Benchmark> {
        let mut benchmark = self.benchmark(entry, flags);
        benchmark.own_limits.retain(|metric| !metric.is_figure());
        benchmark.limits.0.retain(|metric, _| benchmark.own_limits.contains(metric));
        (!benchmark.own_limits.is_empty() || !benchmark.budgets.is_empty()).then_some(benchmark)
    }
}
