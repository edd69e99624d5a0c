//! The folder and the variables with which Cargo runs a bench target, taken from Cargo itself.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Context, Result};
use crate::sys::process::Environment;

/// What the shell and rustup add on the way.
const INCIDENTAL: [&str; 8] = [
    "PATH",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "_",
    "RUST_RECURSION_COUNT",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

/// A runner for Cargo that leaves a note of each run in `notes`, and runs nothing.
pub fn runner(notes: &Path) -> [String; 4] {
    let script = r#"{ printf '%s\0' "$1" "$(pwd -P)"; cat /proc/$$/environ; } > "$0/${1##*/}""#;
    ["/bin/sh", "-c", script, &notes.to_string_lossy()].map(String::from)
}

pub struct Run {
    pub program: String,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl Run {
    pub fn is_of(&self, package: &str, target: &str) -> bool {
        let stem = self.program.rsplit('/').next().and_then(|file| file.rsplit_once('-'));
        stem.is_some_and(|(stem, _)| stem.replace('-', "_") == target.replace('-', "_"))
            && self.env.get("CARGO_PKG_NAME").is_some_and(|name| name == package)
    }
}

/// `given` is Cargo's own environment. Only what Cargo added to it is kept.
pub fn read(notes: &Path, given: &Environment) -> Result<Vec<Run>> {
    let is_added = |(name, value): &(&str, &str)| {
        // perfgate may itself have been started by Cargo.
        let is_cargos = name.starts_with("CARGO_PKG_")
            || name.starts_with("CARGO_MANIFEST_")
            || *name == "CARGO";
        is_cargos
            || (!INCIDENTAL.contains(name)
                && given.get(OsStr::new(name)).is_none_or(|old| old != value))
    };
    let mut runs = Vec::new();
    for entry in notes.read_dir().cannot("list", notes)?.flatten() {
        let bytes = std::fs::read(entry.path()).cannot("read", &entry.path())?;
        let text = String::from_utf8_lossy(&bytes);
        let mut fields = text.split('\0');
        let (program, cwd) =
            (fields.next().unwrap_or_default(), PathBuf::from(fields.next().unwrap_or_default()));
        let added = fields.filter_map(|field| field.split_once('=')).filter(is_added);
        let env = added.map(|(name, value)| (name.into(), value.into())).collect();
        runs.push(Run { program: cwd.join(program).display().to_string(), env, cwd });
    }
    Ok(runs)
}
