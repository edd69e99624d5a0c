//! Python projects.

mod dependencies;
mod environment;
mod extensions;
pub mod pytest;
pub mod requirements;
mod starter;
mod virtualenv;

use super::support::Extensions;
use super::{LanguageSupport, VersionProbe};
use crate::model::RuntimeFacts;

pub fn support() -> LanguageSupport {
    let markers = &["pyproject.toml", "setup.py", ".python-version"];
    LanguageSupport {
        starter: Some(starter::find),
        version: Some(VersionProbe { markers, command: ["python3", "--version"], prefix: "" }),
        lock_files: &[
            ("pyproject.toml", &["uv.lock", "poetry.lock", "pdm.lock"]),
            ("Pipfile", &["Pipfile.lock"]),
        ],
        toolchain_files: &[".python-version"],
        output_variables: &["PYTHONPYCACHEPREFIX", "UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV"],
        is_tool_folder: Some(|it| virtualenv::is_one(it) || it.join("conda-meta").exists()),
        derived_files: &[("__pycache__", ".pyc")],
        build_variables: Some(virtualenv::build_variables),
        install_pins: Some(dependencies::install),
        extensions: Some(Extensions { find: extensions::find, build: extensions::build }),
        interpreter: Some(virtualenv::INTERPRETER),
        runtime: RuntimeFacts {
            seed_variables: &["PYTHONHASHSEED"],
            thread_variables: &["POLARS_MAX_THREADS"],
            allocation_variables: &[("PYTHONMALLOC", "malloc")],
            start_up_functions: &["Py_InitializeFromConfig", "Py_FinalizeEx"],
            ..RuntimeFacts::default()
        },
    }
}
