//! `perfgate init`

use std::io::Write;
use std::path::Path;

use super::Finish;
use super::console::Console;
use crate::config;
use crate::diagnostic::{Context, Result};
use crate::forge::origin;
use crate::lang::starter::{self, Starter, Tree, Work};
use crate::sys::files;
use crate::sys::git::{self, Repository};

const WORKFLOW: &str = ".github/workflows/perfgate.yml";

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cd my-project && perfgate init")]
pub struct Arguments {
    /// The Action for the workflow to use [default: from where this perfgate came from]
    #[arg(long, value_name = "OWNER/NAME[@REF]", value_parser = parse_action)]
    action: Option<String>,
}

fn parse_action(text: &str) -> std::result::Result<String, String> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@+".contains(c));
    if !is_plain || !text.trim_matches('/').contains('/') || text.ends_with('@') {
        return Err("write it as after `uses:`, like owner/perfgate@v1".into());
    }
    let is_whole = text.contains('@') || text.starts_with("./");
    Ok(if is_whole { text.into() } else { format!("{text}@{}", origin::TAG) })
}

pub fn run(arguments: Arguments, console: &Console) -> Result<Finish> {
    let here = std::env::current_dir()
        .and_then(|folder| folder.canonicalize())
        .context("cannot find the current folder")?;
    let repository = Repository::discover(&here)?;
    let root = &repository.root;
    let listing = repository.git(["ls-files", "--cached", "--others", "--exclude-standard", "-z"]);
    let tree = Tree {
        root: root.clone(),
        folder: here.strip_prefix(root).unwrap_or(Path::new("")).into(),
        paths: git::records(&listing.read_bytes()?).map(git::path_from).collect(),
    };
    let starter = starter::for_project(&tree);

    let default = repository.default_branch();
    let main = default.clone().or_else(|| repository.branch()).unwrap_or("main".into());
    let config = config::file_in(&here).unwrap_or_else(|| here.join(config::FILE_NAME));
    let is_known = !matches!(starter.work, Work::Unknown);
    if is_known {
        console.step("Found", &starter.kind);
    } else if !config.exists() {
        console.step("Found", &format!("{}, but nothing in it to measure", starter.kind));
    }
    let is_new = create(&config, &starter.config(), root, console)?;

    let action = arguments.action.or_else(origin::action);
    let text = starter.workflow(
        &action.clone().unwrap_or_else(|| format!("OWNER/perfgate@{}", origin::TAG)),
        &main,
        &tree.folder.to_string_lossy(),
        root.join(".gitmodules").exists(),
    );
    let workflow = Some(root.join(WORKFLOW).with_extension("yaml"))
        .filter(|other| other.exists())
        .unwrap_or_else(|| root.join(WORKFLOW));
    if create(&workflow, &text, root, console)? && action.is_none() {
        console.aside("warning: nothing says where this perfgate came from; in the workflow, replace OWNER with the account that hosts it\n");
    }
    warn_of_missing(&starter, console);

    const NAME_ONE: &str = "name your benchmark's command in perfgate.toml, then ";
    let edit = match starter.work {
        Work::Command(_) if is_new => "give the command in perfgate.toml some work to do, then ",
        Work::Unknown if is_new => NAME_ONE,
        _ if names_a_benchmark(&config, &here) => "",
        _ if is_known => {
            "delete perfgate.toml, which names no benchmark, and run `perfgate init` again; then "
        }
        _ => NAME_ONE,
    };
    let baseline = default.map_or(format!(" --baseline {main}"), |_| String::new());
    console.print(&format!("Next: {edit}run `perfgate check{baseline}`.\n"))?;
    Ok(Finish::Passed)
}

/// One that cannot be read is left for the check to explain.
fn names_a_benchmark(path: &Path, folder: &Path) -> bool {
    let Ok(mut config) = config::load(path) else { return true };
    config.adopt_cargo_in(folder);
    !config.is_empty()
}

/// What the workflow sets up on a runner, this machine may lack.
fn warn_of_missing(starter: &Starter, console: &Console) {
    let valgrind = std::env::var_os("PERFGATE_VALGRIND").is_none().then_some(&"valgrind");
    for tool in starter.tools.iter().chain(valgrind) {
        if files::find_program(tool).is_none() {
            console
                .aside(&format!("warning: `{tool}` is not installed, and a check here needs it\n"));
        }
    }
    if let Some(note) = &starter.note {
        console.aside(&format!("note: {note}\n"));
    }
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
