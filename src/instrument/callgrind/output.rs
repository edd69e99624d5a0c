//! The files that Callgrind writes.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Context, Result};
use crate::instrument::formats::callgrind::{Locator, Weigher, parse_weighed};
use crate::model::ProfileBuilder;

pub fn read_into(
    path: &Path,
    builder: &mut ProfileBuilder,
    locate: Option<Locator<'_>>,
    weigh: Option<Weigher<'_>>,
) -> Result<Vec<String>> {
    let file = File::open(path).cannot("read", path)?;
    if file.metadata().cannot("read", path)?.len() == 0 {
        return Ok(Vec::new());
    }
    parse_weighed(BufReader::with_capacity(1 << 16, file), builder, locate, weigh).map_err(
        |problem| {
            problem.during("Valgrind's profile is damaged").or_help("check that the disk has space")
        },
    )
}

/// Copies the files to `folder`, under names that KCachegrind offers to open.
pub fn keep(files: &[PathBuf], tool: &str, folder: &Path) -> Result<()> {
    files.iter().zip(1..).try_for_each(|(path, number)| {
        crate::sys::files::copy_entry(path, &folder.join(format!("{tool}.out.{number}")))
    })
}
