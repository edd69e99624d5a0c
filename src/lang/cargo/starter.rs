//! Finds a Cargo project's first program.

use crate::lang::starter::{Starter, Step, Tree, Work};

pub fn find(tree: &Tree) -> Option<Starter> {
    tree.first_of(&["Cargo.toml"])?;
    let pinned = tree.nearest(&["rust-toolchain", "rust-toolchain.toml"]);
    let set_up = Vec::from_iter(pinned.map(|_| Step::Run("rustup toolchain install".into())));
    let mut folders: Vec<&str> =
        tree.files().filter_map(|name| name.strip_suffix("Cargo.toml")).collect();
    folders.sort_by_key(|folder| folder.len());
    let has_members = tree.toml("Cargo.toml")["workspace"].is_object();
    let found = folders.iter().find_map(|folder| {
        let manifest = tree.toml(&format!("{folder}Cargo.toml"));
        let is_member = folder.is_empty() || (has_members && manifest["workspace"].is_null());
        if !is_member {
            return None;
        }
        let package = manifest["package"]["name"].as_str()?;
        let in_bin = || {
            let prefix = format!("{folder}src/bin/");
            tree.files().find_map(|name| {
                let name = name.strip_prefix(&prefix)?;
                let name = name.strip_suffix("/main.rs").or(name.strip_suffix(".rs"))?;
                (!name.contains('/')).then_some(name)
            })
        };
        let program = manifest["bin"][0]["name"]
            .as_str()
            .or(tree.has(&format!("{folder}src/main.rs")).then_some(package))
            .or_else(in_bin)?;
        let choice = if folder.is_empty() { String::new() } else { format!(" -p {package}") };
        Some((choice, program.to_owned()))
    });
    let (choice, program) = found.unzip();
    // A member's programs would otherwise go to its workspace's folder.
    let mut above = tree.folder.ancestors().skip(1);
    let is_inner = above.any(|folder| tree.root.join(folder).join("Cargo.toml").exists());
    let target = if is_inner { " --target-dir target" } else { "" };
    let build = format!("cargo build --release{}{target}", choice.unwrap_or_default());
    let work = Work::program(program.map(|name| format!("target/release/{name}")));
    let starter =
        Starter { marker: Some("Cargo.toml"), ..Starter::new("a Cargo project", &["cargo"]) };
    Some(Starter { build: Some(build), work, set_up, is_workspace: true, ..starter })
}
