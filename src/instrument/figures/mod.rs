//! Runs a command that reports its own figures, and reads them.

mod benchfmt;
mod catch2;
mod jmh;
mod reading;

use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Run, Toolbox, native};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::{LONGEST_UNIT, Reported, Results, ResultsFormat, is_amount, is_unit};
use crate::sys::process::last_lines;
use crate::sys::text;
use reading::MOST_FIGURES;

const MOST_BYTES: usize = 16 << 20;
const LONGEST_NAME: usize = 500;

/// One run in the `project`'s folder, which lies in the side's `root`.
pub fn take(
    toolbox: &Toolbox,
    run: &Run<'_>,
    results: &Results,
    (root, project): (&Path, &Path),
) -> Result<Vec<Reported>> {
    let Some(name) = &results.file else {
        let process = run.process.clone().printing_at_most(MOST_BYTES);
        let finished = native::execute(toolbox, &Run { process, ..*run }, &[], 1)?.finished;
        return read(results.format, &finished.stdout.start);
    };
    let file = project.join(name);
    ensure_inside(&file, root)?;
    // One that is committed, or that the build left, would pass for this run's.
    std::fs::remove_file(&file).ok();
    let finished = native::execute(toolbox, run, &[], 1)?.finished;
    if !file.is_file() {
        return Err(Diagnostic::new(format!("it did not write `{}`", name.display()))
            .evidence(finished.last_words(5))
            .help("`results_file` is relative to the config file"));
    }
    let mut bytes = Vec::new();
    let opened = std::fs::File::open(&file).cannot("read", name)?;
    opened.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes).cannot("read", name)?;
    read(results.format, &bytes)
}

/// Since it is deleted before each run.
fn ensure_inside(file: &Path, root: &Path) -> Result<()> {
    let folder = file.ancestors().skip(1).find_map(|it| it.canonicalize().ok());
    let root: PathBuf = root.canonicalize().cannot("read", root)?;
    match folder {
        Some(folder) if folder.starts_with(root) => Ok(()),
        _ => Err(Diagnostic::new("its `results_file` is outside the repository")
            .help("name a file inside it, since each side has its own checkout")),
    }
}

/// There is at least one, and no two have the same name and unit.
pub fn read(format: ResultsFormat, bytes: &[u8]) -> Result<Vec<Reported>> {
    let over = |what: &str| {
        Diagnostic::new(format!("it reported more than the limit of {what}"))
            .help("have it report less, or split it into several `[[bench]]`s")
    };
    if bytes.len() > MOST_BYTES {
        return Err(over("16 MiB"));
    }
    let text = text::decode(bytes);
    let (figures, help) = match format {
        ResultsFormat::Benchfmt => (benchfmt::read(&text), benchfmt::HELP),
        ResultsFormat::Catch2 => (catch2::read(&text), catch2::HELP),
        ResultsFormat::Jmh => (jmh::read(&text), jmh::HELP),
    };
    let figures = figures.map_err(|it| it.during("its figures cannot be read").or_help(help))?;
    match figures.len() {
        0 => {
            Err(Diagnostic::new("it reported no figures").evidence(last_lines(&text, 5)).help(help))
        }
        1..=MOST_FIGURES => figures.iter().try_for_each(check).map(|()| figures),
        _ => Err(over("1,000 figures")),
    }
}

fn check(Reported { name, unit, value, .. }: &Reported) -> Result<()> {
    if name.len() > LONGEST_NAME || name.contains(char::is_control) || !is_unit(unit) {
        let message = format!(
            "it reported a name over {LONGEST_NAME} bytes, a unit over {LONGEST_UNIT}, or one with control characters"
        );
        return Err(Diagnostic::new(message).help("have it report short, plain names and units"));
    }
    let message = || format!("it reported {value} `{unit}` for `{name}`");
    let problem = || Diagnostic::new(message()).help("a figure must be a number of zero or more");
    is_amount(*value).then_some(()).ok_or_else(problem)
}

#[cfg(test)]
mod tests;
