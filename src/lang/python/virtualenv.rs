//! Lets both sides share a virtualenv, while each imports its own code.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::diagnostic::Result;
use crate::lang::{Folders, Interpreter, Tracked};
use crate::model::Side;
use crate::sys::files;
use crate::sys::process::{Environment, Process, prepend};

pub const INTERPRETER: Interpreter = Interpreter {
    extension: "py",
    program: "python3",
    asks_own_path: &["-ISBc", "import sys; print(sys.executable)"],
    set_up,
    add_variables,
};
pub const USUAL_NAMES: [&str; 2] = [".venv", "venv"];
/// In a side: what was installed for it alone. It comes before the shared virtualenv's packages.
pub const OWN_PACKAGES: &str = ".perfgate/site-packages";

pub fn build_variables(
    root: &Path,
    _: &Tracked,
    process: &dyn Fn(&str) -> Process,
) -> Vec<(String, OsString)> {
    if !root.join(OWN_PACKAGES).exists() {
        return Vec::new();
    }
    let mut env = process("true").env;
    prepend(&mut env, "PYTHONPATH", root.join(OWN_PACKAGES));
    Vec::from_iter(env.remove(OsStr::new("PYTHONPATH")).map(|path| ("PYTHONPATH".into(), path)))
}

pub fn is_one(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists()
}

fn set_up(folders: &Folders<'_>, side: Side) -> Result<()> {
    let project = files::normalize(&folders.live.join(folders.project));
    // JSON's strings are valid in Python.
    let places =
        serde_json::json!([folders.users, &folders.live, &project].map(Path::to_string_lossy));
    let start_up = include_str!("sitecustomize.py").replace(r#"["", "", ""]"#, &places.to_string());
    files::write_if_changed(&folders.modules.join("sitecustomize.py"), &start_up)?;
    for folder in folders.project.ancestors() {
        for virtualenv in
            files::entries(&folders.users.join(folder)).filter(|it| is_one(&it.path()))
        {
            let own = folders.sides[side].join(folder);
            if own.exists() && !own.join(virtualenv.file_name()).exists() {
                files::symlink(&virtualenv.path(), &own.join(virtualenv.file_name()))?;
            }
        }
    }
    Ok(())
}

fn add_variables(folders: &Folders<'_>, cwd: &Path, env: &mut Environment) {
    let inside = cwd.ancestors().take_while(|folder| folder.starts_with(&folders.live));
    let mut nearby = inside.flat_map(|folder| USUAL_NAMES.map(|name| folder.join(name)));
    // One that the side built for itself comes before an active one, and the user's own after.
    let is_active = std::env::var_os("VIRTUAL_ENV").is_some_and(|path| !path.is_empty());
    if let Some(virtualenv) = nearby.find(|it| is_one(it) && !(is_active && it.is_symlink())) {
        prepend(env, "PATH", virtualenv.join("bin"));
    }
    if Side::BOTH.into_iter().any(|side| folders.sides[side].join(OWN_PACKAGES).exists()) {
        prepend(env, "PYTHONPATH", folders.live.join(OWN_PACKAGES));
    }
    prepend(env, "PYTHONPATH", &folders.modules);
    // Bytecode would otherwise be written into the shared virtualenv.
    env.entry("PYTHONPYCACHEPREFIX".into()).or_insert(folders.home.join("__pycache__").into());
}
