//! The GitHub Actions job around this process: its summary, outputs and log.

use std::path::Path;

use super::console::Console;
use super::outlet;
use crate::diagnostic::Result;
use crate::forge::event::variable;
use crate::model::Report;
use crate::report::annotations;
use crate::report::markdown::{self, Links};

/// The runner refuses a summary of more than 1 MiB.
const SUMMARY_BYTES: usize = 900_000;

pub fn is_running() -> bool {
    variable("GITHUB_ACTIONS").is_some()
}

fn append(file_variable: &str, text: &str) -> Result<()> {
    variable(file_variable).map_or(Ok(()), |path| outlet::append(Path::new(&path), text))
}

pub fn add_to_summary(report: &Report, links: &Links) -> Result<()> {
    append("GITHUB_STEP_SUMMARY", &markdown::render(report, SUMMARY_BYTES, links))
}

pub fn set_output(name: &str, value: impl std::fmt::Display) -> Result<()> {
    append("GITHUB_OUTPUT", &format!("{name}={}\n", value.to_string().replace(['\r', '\n'], " ")))
}

pub fn warn(console: &Console, message: &str) {
    if is_running() {
        console.command(&annotations::command("warning", "", message))
    } else {
        console.aside(&format!("warning: {message}\n"))
    }
}
