//! The Python that both sides share. It is only ever read: whatever is installed goes elsewhere.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::virtualenv::{self, USUAL_NAMES};
use crate::diagnostic::{Context, Result};
use crate::lang::Furnishing;
use crate::lang::installed::normal;
use crate::sys::process::Process;
use crate::sys::{elf, files};

const PROBE: &str = "import json, sys, sysconfig; print(json.dumps([sys.executable, sys.version, \
    sysconfig.get_config_var('CFLAGS') or '', [it for it in sys.path if it.endswith('-packages')]]))";

#[derive(Deserialize)]
pub struct Python {
    pub program: String,
    pub version: String,
    /// Those that it was compiled with.
    pub flags: String,
    /// Where its packages are.
    pub sites: Vec<PathBuf>,
}

pub struct Distribution {
    pub version: String,
    /// Where it was installed from, if that is no index.
    pub url: Option<String>,
}

/// The `bin` of the user's virtualenv, unless an active one is on `PATH`.
fn programs(side: &Furnishing<'_>) -> Option<PathBuf> {
    if std::env::var_os("VIRTUAL_ENV").is_some_and(|path| !path.is_empty()) {
        return None;
    }
    let folders = side.suites.iter().map(PathBuf::as_path).chain(side.folders.project.ancestors());
    let mut nearby =
        folders.flat_map(|it| USUAL_NAMES.map(|name| side.folders.users.join(it).join(name)));
    Some(nearby.find(|it| virtualenv::is_one(it))?.join("bin"))
}

/// A program of that virtualenv, or else the one on `PATH`. It sees nothing of the side's.
pub fn process(side: &Furnishing<'_>, name: &str) -> Process {
    let own = programs(side).map(|it| it.join(name)).filter(|it| it.exists());
    let mut process = (side.process)(&own.map_or(name.into(), |it| it.display().to_string()));
    process.env.remove(std::ffi::OsStr::new("PYTHONPATH"));
    process.var("PYTHONDONTWRITEBYTECODE", "1")
}

/// Whether a command starts Python, itself or through a script that it names.
pub fn is_used(side: &Furnishing<'_>) -> bool {
    let speaks_of_it = |text: &str| text.contains("python") || text.contains("pytest");
    let is_script = |word: &String| {
        let process = process(side, word);
        let path = process.cwd.join(&process.program);
        let is_small = path.metadata().is_ok_and(|it| it.is_file() && it.len() < 1 << 16);
        is_small && !elf::is_elf(&path) && speaks_of_it(&files::read_text(&path))
    };
    side.words.iter().any(|word| speaks_of_it(word) || word.ends_with(".py") || is_script(word))
}

/// Runs an installer's command.
pub fn run(process: Process, name: &str) -> Result<()> {
    let finished = Process { merge_output: true, ..process }.run()?;
    if finished.succeeded() { Ok(()) } else { Err(finished.failure(name)) }
}

impl Python {
    pub fn find(side: &Furnishing<'_>) -> Result<Self> {
        let probe = Process { wrapper: Vec::new(), ..process(side, "python3") };
        serde_json::from_str(&probe.args(["-c", PROBE]).read()?)
            .context("cannot ask Python for its folders")
    }

    pub fn distributions(&self) -> BTreeMap<String, Distribution> {
        let describe = |entry: std::fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let stem = name.strip_suffix(".dist-info").or(name.strip_suffix(".egg-info"))?;
            let mut parts = stem.split('-');
            let origin = files::read_text(&entry.path().join("direct_url.json"));
            let origin: serde_json::Value = serde_json::from_str(&origin).unwrap_or_default();
            let (name, version) = (normal(parts.next()?), parts.next().unwrap_or_default().into());
            Some((name, Distribution { version, url: origin["url"].as_str().map(String::from) }))
        };
        // The first on its path is the one that is imported.
        self.sites.iter().rev().flat_map(|site| files::entries(site)).filter_map(describe).collect()
    }

    /// Makes an empty virtualenv, and gives the folder of its packages.
    pub fn new_virtualenv(
        &self,
        side: &Furnishing<'_>,
        folder: &Path,
        flags: &[&str],
    ) -> Result<PathBuf> {
        let python = Process { wrapper: Vec::new(), ..process(side, &self.program) };
        run(python.args(["-m", "venv", "--clear"]).args(flags).args([folder]), "python3 -m venv")
            .map_err(|problem| {
            problem
                .help("install Python's `venv` module, as with `sudo apt-get install python3-venv`")
        })?;
        Ok(site_of(folder))
    }

    /// A virtualenv with nothing but pip, which the user's may lack.
    pub fn with_pip(&self, side: &Furnishing<'_>) -> Result<PathBuf> {
        let folder = side.home.join(&files::digest_of_value((&self.program, &self.version))[..12]);
        if !folder.join("bin/pip").exists() || !folder.join("bin/python").exists() {
            self.new_virtualenv(side, &folder, &[])?;
        }
        Ok(folder)
    }
}

pub fn site_of(virtualenv: &Path) -> PathBuf {
    let version = files::entries(&virtualenv.join("lib")).next().map(|it| it.path());
    version.unwrap_or_default().join("site-packages")
}

/// `pip install`, for that virtualenv.
pub fn pip_install(side: &Furnishing<'_>, virtualenv: &Path) -> Process {
    let python = process(side, &virtualenv.join("bin/python").display().to_string());
    python.args([
        "-m",
        "pip",
        "install",
        "--no-input",
        "--no-compile",
        "--disable-pip-version-check",
    ])
}
