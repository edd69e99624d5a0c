//! The report as JSON, and back.

use serde::Deserialize;

use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::{History, PlanView, Report, SCHEMA};

pub const MAX_BYTES: u64 = 64 << 20;

pub fn render(report: &Report) -> Result<String> {
    let json = serde_json::to_string_pretty(report).context("cannot write the report as JSON")?;
    Ok(disarmed(&json))
}

pub fn plan(plan: &PlanView) -> Result<String> {
    Ok(disarmed(&serde_json::to_string_pretty(plan).context("cannot write the plan as JSON")?))
}

/// On one line, since a long history has millions of values.
pub fn history(history: &History) -> Result<String> {
    Ok(disarmed(&serde_json::to_string(history).context("cannot write the history as JSON")?))
}

/// `#` only occurs inside strings. Escaped, it cannot start a command in a CI log.
fn disarmed(json: &str) -> String {
    json.replace("##", "#\\u0023") + "\n"
}

pub fn parse(text: &str) -> Result<Report> {
    #[derive(Deserialize)]
    struct Header {
        schema: u64,
    }
    let not_a_report =
        |problem: Diagnostic| problem.help("give a file that `perfgate check --json` wrote");
    let Header { schema } = serde_json::from_str(text)
        .context("this is not a perfgate report")
        .map_err(not_a_report)?;
    if schema > SCHEMA.into() {
        return Err(Diagnostic::new(format!(
            "this report has format {schema}, but this perfgate reads formats up to {SCHEMA}"
        ))
        .help("update perfgate"));
    }
    serde_json::from_str(text).context("this report is damaged").map_err(not_a_report)
}
