//! Goes past a version manager's shim, such as pyenv's. That is a shell script, whose dozens of
//! processes would otherwise be simulated in every run.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::lang::Interpreter;
use crate::sys::files;
use crate::sys::process::{Environment, Process};

/// A shim, and the folder and variables of the benchmark that would start it.
type Question = (PathBuf, PathBuf, Environment);

/// The folder that each leads to.
#[derive(Default)]
pub struct Shims(Mutex<BTreeMap<Question, Option<PathBuf>>>);

impl Shims {
    /// For a benchmark that runs in `cwd` under each of the sides' `projects`.
    pub fn pass(
        &self,
        interpreter: &Interpreter,
        (projects, cwd): (&[PathBuf], &Path),
        env: &mut Environment,
    ) {
        let Some(search_path) = env.get(OsStr::new("PATH")) else { return };
        let Some(shim) = files::find_in(search_path, interpreter.program) else { return };
        let mut folders = Vec::from_iter(std::env::split_paths(search_path));
        let is_its_own = |it: &PathBuf| it.ends_with("shims") && shim.parent() == Some(it);
        let Some(place) = folders.iter().position(is_its_own) else { return };
        let ask = |cwd: PathBuf| {
            let process = Process { cwd, ..Process::in_environment(&shim, env.clone()) };
            process.args(interpreter.asks_own_path).read().ok()
        };
        let answers = projects.iter().map(|it| it.join(cwd)).filter(|it| it.is_dir()).map(ask);
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let question = (shim.clone(), cwd.into(), env.clone());
        let real = known.entry(question).or_insert_with(|| common_folder(answers));
        // Moving a folder such as `/usr/bin` forward would hide other programs.
        let Some(real) = real.clone().filter(|it| !folders.contains(it)) else { return };
        folders.insert(place, real);
        env.extend(std::env::join_paths(folders).map(|it| ("PATH".into(), it)));
    }
}

/// `None` where the sides choose different versions: then the shim is what tells them apart.
fn common_folder(mut programs: impl Iterator<Item = Option<String>>) -> Option<PathBuf> {
    let first = programs.next()??;
    let agree = programs.all(|it| it.as_ref() == Some(&first));
    Some(Path::new(&first).parent().filter(|it| agree && it.is_absolute())?.into())
}
