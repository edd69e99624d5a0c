//! What a module's test files show without a compiler.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::diagnostic::Result;
use crate::sys::files;

pub const DEFINITION: &str = "\nfunc Benchmark";

/// The names of a file's benchmarks, without the word that starts them all.
pub fn benchmarks(file: &Path) -> BTreeSet<String> {
    let text = files::read_text(file);
    let names = text.split(DEFINITION).skip(1).filter_map(|rest| rest.split('(').next());
    names.map(String::from).collect()
}

/// The test files that `./...` would reach but for build tags, relative to `module`.
pub fn test_files(module: &Path) -> Result<Vec<PathBuf>> {
    let is_reached = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with(['.', '_'])
            && !["testdata", "vendor"].contains(&&*name)
            && !module.join(path).join("go.mod").exists()
    };
    let paths = files::walk(module, is_reached)?.into_iter().map(|(path, _)| path);
    Ok(paths.filter(|path| path.to_string_lossy().ends_with("_test.go")).collect())
}
