//! The GitHub Actions job around this process: its summary, outputs and log.

use std::io::Write;
use std::path::Path;

use super::console::Console;
use crate::diagnostic::{Context, Result};
use crate::forge::event::variable;
use crate::model::Report;
use crate::report::annotations;
use crate::report::markdown::{self, Links};
use crate::sys::secrets;

/// The runner refuses a summary of more than 1 MiB.
const SUMMARY_BYTES: usize = 900_000;

pub fn is_running() -> bool {
    variable("GITHUB_ACTIONS").is_some()
}

fn append(file_variable: &str, text: &str) -> Result<()> {
    let Some(path) = variable(file_variable) else { return Ok(()) };
    let file = std::fs::File::options().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(secrets::redact(text).as_bytes()))
        .cannot("write", Path::new(&path))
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
