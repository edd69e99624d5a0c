//! What JMH writes with `-rf json`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::reading::number;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::{Better, FigureKind, Reported};

pub const HELP: &str =
    "run it with `-rf json -rff jmh.json`, and set `results_file = \"jmh.json\"`";
/// The other secondary metrics are percentiles, or rates that rise when the code gets faster.
const BYTES_PER_CALL: &str = "gc.alloc.rate.norm";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    benchmark: String,
    mode: String,
    #[serde(default)]
    params: BTreeMap<String, String>,
    primary_metric: Score,
    #[serde(default)]
    secondary_metrics: BTreeMap<String, Score>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Score {
    /// `NaN` and the infinities are written as strings.
    score: Value,
    score_unit: String,
}

pub fn read(text: &str) -> Result<Vec<Reported>> {
    let entries: Vec<Entry> = serde_json::from_str(text).context("it is not JMH's JSON")?;
    let (mut figures, mut seen) = (Vec::new(), BTreeSet::new());
    for entry in entries {
        let params = entry.params.iter().map(|(key, value)| format!("/{key}={value}"));
        let name = format!("{}{}/{}", entry.benchmark, String::from_iter(params), entry.mode);
        if !seen.insert(name.clone()) {
            return Err(Diagnostic::new(format!("it has `{name}` twice")));
        }
        let better = if entry.mode == "thrpt" { Better::Higher } else { Better::Lower };
        let allocated = entry.secondary_metrics.iter().filter(|it| it.0.ends_with(BYTES_PER_CALL));
        let allocated = allocated.take(1).map(|(_, score)| (score, Better::Lower));
        for (Score { score, score_unit }, better) in
            [(&entry.primary_metric, better)].into_iter().chain(allocated)
        {
            let value = score.as_f64().map_or_else(|| number(score.as_str().unwrap_or("")), Ok)?;
            // Code that allocates nothing is charged a noisy trace of the harness's own bytes.
            let value = if score_unit == "B/op" { value.round() } else { value };
            let kind = FigureKind { better, exact: false };
            figures.push(Reported { name: name.clone(), unit: score_unit.clone(), value, kind });
        }
    }
    Ok(figures)
}
