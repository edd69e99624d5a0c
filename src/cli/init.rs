//! `perfgate init`

use std::io::Write;
use std::path::Path;

use super::Finish;
use super::console::Console;
use crate::config::{self, starter};
use crate::diagnostic::{Context, Result};
use crate::sys::files;
use crate::sys::git::Repository;

const WORKFLOW: &str = ".github/workflows/perfgate.yml";

pub fn run(console: &Console) -> Result<Finish> {
    let here = std::env::current_dir()
        .and_then(|folder| folder.canonicalize())
        .context("cannot find the current folder")?;
    let repository = Repository::discover(&here)?;
    let tracked = repository.git(["ls-files", "--cached", "--others", "--exclude-standard", "-z"]);
    let listing = crate::sys::process::Process { cwd: here.clone(), ..tracked }.read_bytes()?;
    let starter = starter::for_project(
        &here,
        &crate::sys::git::records(&listing).map(crate::sys::git::path_from).collect::<Vec<_>>(),
    );
    console.step("Found", starter.kind);

    let main = repository
        .git(["symbolic-ref", "--short", "refs/remotes/origin/HEAD"])
        .read()
        .ok()
        .map(|name| name.trim_start_matches("origin/").to_owned());
    let main = main
        .or_else(|| {
            ["main", "master"]
                .into_iter()
                .find(|name| repository.commit(name).is_some())
                .map(String::from)
        })
        .or_else(|| repository.branch())
        .unwrap_or("main".into());
    let folder = here.strip_prefix(&repository.root).unwrap_or(Path::new("")).to_string_lossy();
    let config = config::file_in(&here).unwrap_or_else(|| here.join(config::FILE_NAME));
    let is_new = create(&config, &starter.config, &repository.root, console)?;
    let workflow = Some(repository.root.join(WORKFLOW).with_extension("yaml"))
        .filter(|other| other.exists())
        .unwrap_or_else(|| repository.root.join(WORKFLOW));
    create(&workflow, &starter.workflow(&main, &folder), &repository.root, console)?;

    let edit = if is_new && !starter.is_ready {
        "name your benchmark's command in perfgate.toml, then "
    } else {
        ""
    };
    console.print(&format!("Next: {edit}run `perfgate check --baseline {main}`.\nIn the workflow, replace OWNER with the account that hosts perfgate.\n"))?;
    Ok(Finish::Passed)
}

/// False if something is already there.
fn create(path: &Path, text: &str, root: &Path, console: &Console) -> Result<bool> {
    path.parent().map_or(Ok(()), files::create_folder)?;
    let name = path.strip_prefix(root).unwrap_or(path).display();
    match std::fs::File::create_new(path) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
            console.step("Kept", &format!("{name}, which is already there"));
            Ok(false)
        }
        file => {
            file.and_then(|mut file| file.write_all(text.as_bytes())).cannot("write", path)?;
            console.step("Wrote", &name.to_string());
            Ok(true)
        }
    }
}
