//! What the harnesses that run in Node share: a driver in JavaScript.

use std::path::PathBuf;

use crate::diagnostic::{Diagnostic, Result};
use crate::lang::driver::Driver;
use crate::lang::{Build, ProtocolFacts};
use crate::model::CountedLengths;
use crate::sys::{files, version};

pub const DRIVER: Driver = Driver(ProtocolFacts {
    counted: Some(CountedLengths { batch_ns: 1 << 22, warm_up_ns: 1 << 25 }),
    ..Driver::IN_C.0
});

const FILES: [(&str, &[u8]); 2] = [
    ("driver.cjs", include_bytes!("driver.cjs")),
    ("addon.node", include_bytes!(concat!(env!("OUT_DIR"), "/addon.node"))),
];

/// Writes the driver and a harness's `scripts`, and gives their folder. As a package inside the
/// project they find its packages, and no tool takes them for its sources.
pub fn install(build: &Build<'_>, scripts: &[(&str, &[u8])]) -> Result<PathBuf> {
    let told = (build.process)("node").args(["--version"]).read();
    let told = told.map_err(|problem| problem.or_help("install Node"))?;
    version::ensure("Node", told.trim_start_matches('v'), (20, 0)).map_err(|problem| {
        problem.help("use a newer one, or measure a command in a `[[bench]]`")
    })?;
    let folder = build.products().join("node_modules/perfgate");
    for (name, bytes) in FILES.iter().chain(scripts) {
        files::write(&folder.join(name), bytes)?;
    }
    Ok(folder)
}

/// The version of a package that the suite's folder can import.
pub fn installed(build: &Build<'_>, package: &str) -> Result<String> {
    let folder = build.folder();
    let manifests =
        folder.ancestors().map(|it| it.join("node_modules").join(package).join("package.json"));
    let manifest = manifests.filter_map(|path| std::fs::read(path).ok()).next();
    let manifest: Option<serde_json::Value> =
        manifest.and_then(|it| serde_json::from_slice(&it).ok());
    manifest.and_then(|it| it["version"].as_str().map(String::from)).ok_or_else(|| {
        Diagnostic::new(format!("`{package}` is not installed in this side's checkout"))
            .help("give the suite a `build` that installs it, such as `npm ci`, or name `node_modules` in `link`")
    })
}
