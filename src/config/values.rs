//! The small values in a config. Each checks itself, so that an error carries its position.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Component, PathBuf};
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer};

use crate::diagnostic::{nearest, quoted};
use crate::model::{CommandLine, LONGEST_UNIT, Limits, Metric, is_unit, units};

/// A type that is written as a string and checked by `$parse`.
macro_rules! written_as_text {
    ($(#[$doc:meta])* $name:ident($inner:ty), $example:literal, $parse:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, PartialOrd, serde::Serialize)]
        pub struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(Text { example: $example, parse: $parse }).map(Self)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "description": $example })
            }
        }
    };
}

struct Text<T> {
    example: &'static str,
    parse: fn(&str) -> Result<T, String>,
}

impl<T> de::Visitor<'_> for Text<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.example)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        (self.parse)(text).map_err(E::custom)
    }
}

written_as_text!(
    Limit(Option<f64>),
    "a percentage in quotes, such as \"2%\", or \"off\"",
    parse_limit
);
written_as_text!(Budget(f64), "a share in quotes, such as \"5%\"", parse_budget);
written_as_text!(
    Span(Duration),
    "a duration in quotes, such as \"60s\" or \"2ms\"",
    parse_duration
);
written_as_text!(Name(String), "a name in quotes", parse_name);
written_as_text!(
    RelativePath(PathBuf),
    "a path in quotes, relative to the config file",
    parse_path
);

written_as_text!(
    #[derive(Eq, Ord)]
    UnitName(String),
    "a unit in quotes, such as \"ops/s\"",
    parse_unit
);

fn parse_unit(text: &str) -> Result<String, String> {
    match text.trim() {
        unit if is_unit(unit) => Ok(unit.into()),
        _ => Err(format!("a unit is one line of 1 to {LONGEST_UNIT} bytes")),
    }
}

fn parse_percent(text: &str) -> Result<f64, String> {
    let number = text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    match number {
        Some(number) if number.is_finite() && number >= 0.0 => Ok(number / 100.0),
        _ => Err(format!(
            "`{text}` is not a percentage of zero or more; write it like \"2%\" or \"0.5%\""
        )),
    }
}

fn parse_limit(text: &str) -> Result<Option<f64>, String> {
    if text.trim().eq_ignore_ascii_case("off") { Ok(None) } else { parse_percent(text).map(Some) }
}

fn parse_budget(text: &str) -> Result<f64, String> {
    match parse_percent(text)? {
        share if share < 1.0 => Ok(share),
        _ => Err(format!("a budget of `{text}` can never be broken; use a share under 100%")),
    }
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    match humantime::parse_duration(&text.trim().to_lowercase()) {
        Ok(duration) if duration <= YEAR => Ok(duration),
        Ok(_) => Err(format!("`{text}` is longer than a year")),
        Err(_) => {
            Err(format!("`{text}` is not a duration; write it like \"60s\", \"5m\" or \"2ms\""))
        }
    }
}

fn parse_name(text: &str) -> Result<String, String> {
    match text.trim() {
        "" => Err("a name cannot be empty".into()),
        name if name.len() > 500 => Err("a name can have 500 bytes at most".into()),
        name if name.contains(char::is_control) => {
            Err("a name cannot hold control characters".into())
        }
        name => Ok(name.to_owned()),
    }
}

fn parse_path(text: &str) -> Result<PathBuf, String> {
    let path = PathBuf::from(text.trim());
    if text.trim().is_empty() || path.is_absolute() {
        return Err(format!(
            "`{text}` must be a path relative to the config file, since each side has its own checkout"
        ));
    }
    Ok(path.components().filter(|part| *part != Component::CurDir).collect())
}

fn limited_metrics() -> impl Iterator<Item = Metric> + Clone {
    Metric::gated().filter(|metric| !Metric::OF_SAVED_PROFILES.contains(metric))
}

fn gated_metric(key: &str) -> Result<Metric, String> {
    let metrics = limited_metrics();
    let keys: Vec<&str> = metrics.clone().map(|metric| metric.key).collect();
    metrics.clone().find(|metric| metric.key.eq_ignore_ascii_case(key.trim())).ok_or_else(|| {
        format!(
            "unknown metric `{key}`; did you mean {}? The metrics are {}",
            quoted(nearest(key, keys.iter().copied(), 1)),
            quoted(&keys)
        )
    })
}

/// `2%` for instructions, or `METRIC=15%`, or `figure:UNIT=5%`.
pub fn parse_threshold_flag(text: &str) -> Result<(Metric, Option<f64>), String> {
    match text.rsplit_once('=') {
        Some((key, limit)) => {
            let metric = Metric::figure_of_key(key.trim()).map_or_else(|| gated_metric(key), Ok);
            Ok((metric?, parse_limit(limit)?))
        }
        None => Ok((Metric::INSTRUCTIONS, parse_limit(text)?)),
    }
}

/// The largest rise that passes, for each metric.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize, serde::Serialize)]
pub struct Thresholds(BTreeMap<MetricKey, Limit>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
struct MetricKey(Metric);

impl<'de> Deserialize<'de> for MetricKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |key: &str| {
            let known = quoted(limited_metrics().map(|metric| metric.key));
            gated_metric(key).map_err(|_| format!("unknown field `{key}`, expected one of {known}"))
        };
        deserializer.deserialize_identifier(Text { example: "a metric", parse }).map(Self)
    }
}

impl JsonSchema for Thresholds {
    fn schema_name() -> Cow<'static, str> {
        "Thresholds".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let property = |metric: Metric| {
            let mut schema = generator.subschema_for::<Limit>();
            let default = Limits::defaults().get(metric).map_or("none".into(), units::limit);
            let description = format!("The largest rise in {}. Default: {default}.", metric.label);
            schema.insert("description".into(), description.into());
            (metric.key, schema)
        };
        let properties: BTreeMap<&str, Schema> = limited_metrics().map(property).collect();
        json_schema!({ "type": "object", "properties": properties, "additionalProperties": false })
    }
}

impl Thresholds {
    pub fn limits(&self) -> Limits {
        Limits(self.0.iter().map(|(metric, limit)| (metric.0, limit.0)).collect())
    }
}

/// An array is run directly, a string by the shell.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Command(pub CommandLine);

impl<'de> Deserialize<'de> for Command {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CommandVisitor).map(Self)
    }
}

impl JsonSchema for Command {
    fn schema_name() -> Cow<'static, str> {
        "Command".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "array"], "items": { "type": "string" }, "minItems": 1 })
    }
}

struct CommandVisitor;

impl<'de> de::Visitor<'de> for CommandVisitor {
    type Value = CommandLine;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a shell command in quotes, or an array of a program and its arguments")
    }

    fn visit_str<E: de::Error>(self, script: &str) -> Result<CommandLine, E> {
        match script.trim() {
            "" => Err(E::custom("a command cannot be empty")),
            script => Ok(CommandLine::Shell(script.to_owned())),
        }
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, words: A) -> Result<CommandLine, A::Error> {
        let words: Vec<String> = Vec::deserialize(de::value::SeqAccessDeserializer::new(words))?;
        match words.first() {
            Some(program) if !program.trim().is_empty() => Ok(CommandLine::Direct(words)),
            _ => Err(de::Error::custom("a command must start with a program")),
        }
    }
}
