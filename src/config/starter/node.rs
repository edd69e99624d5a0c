//! Node projects.

use super::{Starter, Step, Tree, Work};

pub fn find(tree: &Tree) -> Option<Starter> {
    let manifest = tree.read(tree.first_of(&["package.json"])?);
    let manifest: serde_json::Value = serde_json::from_str(&manifest).unwrap_or_default();
    let lock = tree.nearest(&["pnpm-lock.yaml", "yarn.lock", "package-lock.json"]);
    let (manager, install) = match lock.as_deref().and_then(|path| path.rsplit('/').next()) {
        Some("pnpm-lock.yaml") => ("pnpm", "install --frozen-lockfile"),
        Some("yarn.lock") => ("yarn", "install --frozen-lockfile"),
        Some(_) => ("npm", "ci"),
        None => ("npm", "install"),
    };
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
    let mut set_up = vec![Step::Uses("actions/setup-node@v7", input, version)];
    if manager != "npm" {
        set_up.push(Step::Run("npm install --global --force corepack && corepack enable".into()));
    }
    Some(Starter {
        kind: "a Node project".into(),
        marker: Some("package.json"),
        build: Some(format!("{manager} {install}{then}")),
        work: Work::script("node", script),
        tools: vec!["node", manager],
        set_up,
    })
}
