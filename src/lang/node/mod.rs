//! Node projects.

mod dependencies;
mod javascript;
pub mod tinybench;
pub mod vitest;

use std::path::Path;

use super::starter::{Starter, Step, Tree, Work};
use super::{LanguageSupport, VersionProbe};
use crate::model::{RAISE_THE_LIMIT, RuntimeFacts};
use crate::sys::elf;

/// Carries the seed to Valgrind's launcher, since Node takes its flags from no variable.
const SEED: &str = "PERFGATE_NODE_SEED";

pub fn support() -> LanguageSupport {
    const LOCKS: &[&str] = &["package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock"];
    const NOISE: &str = "Node's hash seed, compiler and collector";
    let command = ["node", "--version"];
    LanguageSupport {
        starter: Some(starter),
        version: Some(VersionProbe { markers: &["package.json"], command, prefix: "node " }),
        lock_files: &[("package.json", LOCKS)],
        toolchain_files: &[".nvmrc", ".node-version"],
        derived_files: &[(".vite-temp", ".timestamp-")],
        install_pins: Some(dependencies::install),
        runtime: RuntimeFacts {
            thread_variables: &["UV_THREADPOOL_SIZE"],
            simulation_variables: &[(SEED, "{seed}")],
            simulation_flags: Some(predictable_flags),
            hidden_heaps: &["node", "nodejs"],
            start_up_functions: &[
                "node::InitializeOncePerProcess",
                "node::NodeMainInstance::NodeMainInstance",
                "node::NodeMainInstance::CreateMainEnvironment",
            ],
            noise: &[(&["v8::internal::", "Builtins_"], NOISE, RAISE_THE_LIMIT)],
            ..RuntimeFacts::default()
        },
        ..LanguageSupport::default()
    }
}

fn predictable_flags(program: &Path) -> Vec<String> {
    let is_node =
        (program.ends_with("node") || program.ends_with("nodejs")) && elf::is_elf(program);
    let seed = std::env::var(SEED).ok().and_then(|seed| seed.parse::<u32>().ok());
    let (true, Some(seed)) = (is_node, seed) else { return Vec::new() };
    vec![
        "--predictable".into(),
        "--predictable-gc-schedule".into(),
        // In a fork, waking a pool of several threads that are gone can block for ever.
        "--v8-pool-size=1".into(),
        format!("--hash-seed={seed}"),
        format!("--random-seed={seed}"),
    ]
}

fn starter(tree: &Tree) -> Option<Starter> {
    let text = tree.read(tree.first_of(&["package.json"])?);
    let manifest: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    let lock = tree.nearest(&dependencies::MANAGERS.map(|it| it.0)).unwrap_or_default();
    let known = dependencies::MANAGERS.into_iter().find(|it| lock.ends_with(it.0));
    let (_, manager, install) = known.unwrap_or(dependencies::UNLOCKED);
    let builds = manifest["scripts"]["build"].is_string();
    let then = if builds { format!(" && {manager} run build") } else { String::new() };

    // What a build script makes is not there yet, but the manifest vouches for it.
    let main = manifest["main"].as_str().map(|name| name.trim_start_matches("./"));
    let main = main.filter(|name| builds || tree.has(name)).or(tree.first_of(&["index.js"]));
    let script = tree.bench_script(&["js", "mjs", "cjs"]).or(main.map(String::from));

    let stated = manifest["engines"]["node"].as_str().and(tree.nearest(&["package.json"]));
    let (input, version) = match tree.nearest(&[".nvmrc", ".node-version"]).or(stated) {
        Some(file) => ("node-version-file", file),
        None => ("node-version", "lts/*".into()),
    };
    // Its cache fails the job unless the repository's top folder has a lock file.
    let inputs = vec![(input, version), ("package-manager-cache", "false".into())];
    let mut set_up = vec![Step::Uses("actions/setup-node@v7", inputs)];
    if manager != "npm" {
        set_up.push(Step::Run("npm install --global --force corepack && corepack enable".into()));
    }
    Some(Starter {
        marker: Some("package.json"),
        build: Some(format!("{manager} {install}{then}")),
        work: Work::script("node", script),
        set_up,
        is_workspace: text.contains("\"workspaces\"") || tree.has("pnpm-workspace.yaml"),
        inner_build: Some("npm install"),
        ..Starter::new("a Node project", &["node", manager])
    })
}
