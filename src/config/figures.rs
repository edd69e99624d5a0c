//! `figures`: the limits on what a benchmark reports itself.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{self, Deserializer, IntoDeserializer};

use super::values::{Limit, UnitName};
use crate::model::{Better, FigureKind, Limits, Metric};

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
