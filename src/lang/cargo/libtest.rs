//! Rust's own `#[bench]`. Its `test` crate comes compiled, so a stand-in takes its place.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use cargo_metadata::{Package, Target as Unit};

use super::{metadata, patch, recipe};
use crate::diagnostic::{Context, Result};
use crate::sys::files;
use crate::sys::process::Process;

const STAND_IN: &str = include_str!("libtest_stand_in.rs");
const WRAPPER: &str = include_str!("libtest_wrapper.sh");

/// Whether a library or a program has benchmarks among its own sources.
pub fn is_inside(package: &Package, unit: &Unit) -> bool {
    let holds = |path: &Path, sign: &str| {
        let starts = |text: String| text.lines().any(|line| line.trim_start().starts_with(sign));
        std::fs::read_to_string(path).is_ok_and(starts)
    };
    let is_other_kind = unit.is_test() || unit.is_example() || unit.is_custom_build();
    let root = unit.src_path.as_std_path();
    let mut sources = root.parent().into_iter().flat_map(walkdir::WalkDir::new).flatten();
    !is_other_kind
        && !metadata::is_turned_off(package, unit, "bench")
        && std::fs::read_to_string(root).is_ok_and(|text| text.contains("feature(test"))
        && sources
            .any(|it| it.path().extension() == Some("rs".as_ref()) && holds(it.path(), "#[bench]"))
}

/// Has `cargo` build its targets against the stand-in, on a stable compiler too.
pub fn replacing(cargo: Process, home: &Path) -> Result<Process> {
    // Cargo tells wrappers apart by their paths.
    let digest = files::digest([STAND_IN, WRAPPER, recipe::SHIM].concat());
    let folder = home.join(format!("libtest-{}", &digest[..8]));
    let (wrapper, shim) = (folder.join("wrapper"), recipe::SHIM.replace("unsafe extern", "extern"));
    for (name, text) in [("test.rs", STAND_IN), ("shim.rs", &shim), ("wrapper", WRAPPER)] {
        patch::write_dated(&folder.join(name), text.into())?;
    }
    std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755))
        .cannot("write", &wrapper)?;
    Ok(cargo.var("RUSTC_WORKSPACE_WRAPPER", wrapper))
}
