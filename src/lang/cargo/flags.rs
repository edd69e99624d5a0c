//! Adds a compiler flag without displacing the project's own. Cargo reads only one source of them.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::sys::process::Process;

/// An edit to one function then moves no other within its cache line, which can change real time.
const ALIGNMENT: &str = "-Cllvm-args=-align-all-functions=6";

pub fn aligning(mut cargo: Process) -> Process {
    let given = [("CARGO_ENCODED_RUSTFLAGS", "\x1f"), ("RUSTFLAGS", " ")]
        .into_iter()
        .find(|(name, _)| cargo.env.contains_key(OsStr::new(name)));
    // Flags for a target outrank `build.rustflags`, and several targets' flags add up.
    if given.is_none() && !has_general_flags(&cargo) {
        return cargo
            .args(["--config".into(), format!("target.'cfg(all())'.rustflags=['{ALIGNMENT}']")]);
    }
    let (name, separator) = given.unwrap_or(("CARGO_BUILD_RUSTFLAGS", " "));
    let flags = cargo.env.entry(name.into()).or_default();
    flags.push(if flags.is_empty() { "" } else { separator });
    flags.push(ALIGNMENT);
    cargo
}

/// Whether `build.rustflags` is set anywhere that Cargo looks.
fn has_general_flags(cargo: &Process) -> bool {
    let variable = |name: &str| cargo.env.get(OsStr::new(name)).map(PathBuf::from);
    let home = variable("CARGO_HOME").or_else(|| Some(variable("HOME")?.join(".cargo")));
    let folders = cargo.cwd.ancestors().map(|folder| folder.join(".cargo")).chain(home);
    let texts = folders
        .flat_map(|folder| ["config.toml", "config"].map(|name| folder.join(name)))
        .filter_map(|path| std::fs::read_to_string(path).ok());
    // One that cannot be read here may hold anything.
    let may_set = |text: String| {
        text.parse::<toml::Table>().map_or(true, |table| {
            table.contains_key("include")
                || table.get("build").is_some_and(|build| build.get("rustflags").is_some())
        })
    };
    variable("CARGO_BUILD_RUSTFLAGS").is_some() || texts.into_iter().any(may_set)
}
