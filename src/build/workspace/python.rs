//! Lets both sides share a virtualenv, while each imports its own code.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Workspace, slot};
use crate::diagnostic::Result;
use crate::model::Side;
use crate::sys::files;
use crate::sys::process::Environment;

const START_UP: &str = include_str!("sitecustomize.py");
const USUAL_NAMES: [&str; 2] = [".venv", "venv"];

fn is_virtualenv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists()
}

impl Workspace {
    fn has_python(&self) -> bool {
        *self.has_python.get_or_init(|| {
            self.checkouts
                .head
                .files
                .keys()
                .any(|path| path.extension().is_some_and(|extension| extension == "py"))
        })
    }

    /// First on every benchmark's `PYTHONPATH`.
    pub fn python_modules(&self) -> PathBuf {
        self.slot.keeping("python")
    }

    /// For after the builds, which might otherwise install into the user's virtualenv.
    pub fn set_up_python(&self) -> Result<()> {
        if !self.has_python() {
            return Ok(());
        }
        let places = [self.repository.root.clone(), self.live_root(), self.live_project()]
            .map(|path| path.to_string_lossy().into_owned());
        // JSON's strings are valid in Python.
        files::write_if_changed(
            &self.python_modules().join("sitecustomize.py"),
            &START_UP.replace(
                "[\"\", \"\", \"\"]",
                &serde_json::Value::from(places.to_vec()).to_string(),
            ),
        )?;
        for folder in self.project.ancestors() {
            let users =
                self.repository.root.join(folder).read_dir().into_iter().flatten().flatten();
            for virtualenv in users.filter(|entry| is_virtualenv(&entry.path())) {
                let places = Side::BOTH
                    .map(|side| self.root_of(side).join(folder).join(virtualenv.file_name()));
                for place in places
                    .iter()
                    .filter(|place| !place.exists() && place.parent().is_some_and(Path::exists))
                {
                    files::symlink(&virtualenv.path(), place)?;
                }
            }
        }
        Ok(())
    }

    /// `cwd` is where the benchmark runs.
    pub(super) fn add_python_variables(&self, cwd: &Path, env: &mut Environment) {
        if !self.has_python() {
            return;
        }
        let mut prepend = |name: &str, folder: PathBuf| {
            let mut list = OsString::from(folder);
            list.extend(
                env.get(std::ffi::OsStr::new(name))
                    .into_iter()
                    .flat_map(|rest| [std::ffi::OsStr::new(":"), rest]),
            );
            env.insert(name.into(), list);
        };
        let live = self.live_root();
        let nearby = cwd
            .ancestors()
            .take_while(|folder| folder.starts_with(&live))
            .flat_map(|folder| USUAL_NAMES.map(|name| folder.join(name)));
        // One that the side built for itself comes before an active one, and the user's own after.
        let is_active = std::env::var_os("VIRTUAL_ENV").is_some_and(|path| !path.is_empty());
        if let Some(virtualenv) = nearby
            .into_iter()
            .find(|folder| is_virtualenv(folder) && !(is_active && folder.is_symlink()))
        {
            prepend("PATH", virtualenv.join("bin"));
        }
        prepend("PYTHONPATH", self.python_modules());
        // Bytecode would otherwise be written into the shared virtualenv.
        env.entry("PYTHONPYCACHEPREFIX".into())
            .or_insert_with(|| self.slot.live().join(slot::HOME).join("__pycache__").into());
    }
}
