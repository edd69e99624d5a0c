//! The Python that both sides share. It is only ever read: whatever is installed goes elsewhere.

use std::collections::{BTreeMap, BTreeSet};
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

/// These would have an installer see, or write to, other packages than those of the virtualenv that it is given.
const DIVERTING: &str =
    "PYTHONPATH PIP_TARGET PIP_PREFIX PIP_ROOT PIP_USER PIP_PYTHON CONDA_PREFIX CONDA_DEFAULT_ENV";

/// Programs that take their commands from a file.
const RECIPES: [(&str, &str); 2] = [("make", "Makefile"), ("just", "justfile")];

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
    /// The list of its files.
    pub record: PathBuf,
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
    process.env.retain(|name, _| !DIVERTING.split(' ').any(|it| name == it));
    process.var("PYTHONDONTWRITEBYTECODE", "1")
}

/// Whether a command of these `words` starts Python, itself or through the scripts that it names.
pub fn is_used(side: &Furnishing<'_>, words: &[String]) -> bool {
    let (mut open, mut seen) = (words.to_vec(), BTreeSet::new());
    while let Some(word) = open.pop() {
        if word.contains("python") || word.contains("pytest") || word.ends_with(".py") {
            return true;
        }
        let name = RECIPES
            .iter()
            .find(|it| it.0 == word)
            .map_or(word.trim_matches(['"', '\'']), |it| it.1);
        if !seen.insert(name.to_owned()) {
            continue;
        }
        let process = process(side, name);
        let path = process.cwd.join(&process.program);
        if path.metadata().is_ok_and(|it| it.is_file() && it.len() < 1 << 16) && !elf::is_elf(&path)
        {
            // Of an installed script, only the line that names its interpreter.
            let (text, is_own) = (files::read_text(&path), path.starts_with(&side.folders.live));
            let lines = text.lines().take(if is_own { usize::MAX } else { 1 });
            let is_script = text.starts_with("#!") || name.ends_with(".sh") || name != word;
            open.extend(
                lines.filter(|_| is_script).flat_map(str::split_whitespace).map(String::from),
            );
        }
    }
    false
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
            Some((
                name,
                Distribution {
                    version,
                    url: origin["url"].as_str().map(String::from),
                    record: entry.path().join("RECORD"),
                },
            ))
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
        python
            .args(["-m", "venv", "--clear"])
            .args(flags)
            .args([folder])
            .succeed("python3 -m venv")
            .map_err(|problem| {
                problem.help(
                    "install Python's `venv` module, as with `sudo apt-get install python3-venv`",
                )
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
        "--no-user",
        "--disable-pip-version-check",
    ])
}
