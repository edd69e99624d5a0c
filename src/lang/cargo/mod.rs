//! Rust projects that Cargo builds.

pub mod benches;
mod flags;
mod gungraun;
pub mod libraries;
mod libtest;
mod metadata;
mod patch;
mod recipe;
mod runtime;
mod settings;
#[cfg(test)]
#[allow(dead_code, reason = "it is built into harnesses, and here only to be checked")]
mod shim;
mod starter;

pub use settings::packages;

use super::{LanguageSupport, VersionProbe};
use crate::model::RuntimeFacts;

pub fn support() -> LanguageSupport {
    let command = ["rustc", "--version"];
    LanguageSupport {
        starter: Some(starter::find),
        version: Some(VersionProbe { markers: &["Cargo.toml"], command, prefix: "" }),
        lock_files: &[("Cargo.toml", &["Cargo.lock"])],
        toolchain_files: &["rust-toolchain", "rust-toolchain.toml"],
        output_variables: &[
            "CARGO_TARGET_DIR",
            "CARGO_BUILD_TARGET_DIR",
            "CARGO_BUILD_BUILD_DIR",
            "CARGO_INSTALL_ROOT",
            "CRITERION_HOME",
        ],
        build_variables: Some(settings::build_variables),
        is_tool_folder: Some(|it| it.ends_with(".cargo") || it.ends_with(".rustup")),
        runtime: RuntimeFacts {
            thread_variables: &["RAYON_NUM_THREADS", "TOKIO_WORKER_THREADS"],
            ..RuntimeFacts::default()
        },
        ..LanguageSupport::default()
    }
}
