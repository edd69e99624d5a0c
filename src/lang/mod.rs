//! All that perfgate knows of each language, and of the harnesses that benchmarks are written for.

pub mod cargo;
mod cmake;
pub mod file_kinds;
mod go;
mod harness;
pub mod installed;
mod java;
mod node;
mod other;
pub mod pins;
mod python;
pub mod starter;
mod support;
pub mod workload_files;

use std::path::Path;
use std::sync::LazyLock;

pub use harness::adapter::{Build, Harness};
pub use harness::driver;
pub use harness::protocol::{
    Counter, Fork, Ids, Item, Lister, Order, Outcome, Protocol, ProtocolFacts,
};
pub use harness::target::{Target, put_on_equal_terms, tell_apart};
pub use support::{
    Folders, Furnishing, Interpreter, LanguageSupport, Pins, Tracked, VersionProbe, named,
};

use crate::config::Suite;

/// In the order in which `perfgate init` prefers them.
pub static LANGUAGES: LazyLock<Vec<LanguageSupport>> = LazyLock::new(|| {
    vec![
        cargo::support(),
        cmake::support(),
        go::support(),
        python::support(),
        node::support(),
        java::support(),
        other::support(),
    ]
});

/// The first is the default.
pub const ALL: &[&dyn Harness] = &[
    &cargo::benches::Cargo,
    &cmake::google::Google,
    &python::pytest::Pytest,
    &go::benchmarks::Go,
    &node::vitest::Vitest,
    &node::tinybench::Tinybench,
];

pub fn of(suite: &Suite) -> &'static dyn Harness {
    ALL.iter().copied().find(|each| each.facts() == suite.harness.0).unwrap_or(ALL[0])
}

/// One of the table's lists, for all languages together.
pub fn listed<T: 'static>(
    list: fn(&LanguageSupport) -> &'static [T],
) -> impl Iterator<Item = &'static T> {
    LANGUAGES.iter().flat_map(list)
}

pub fn is_lock_file(path: &Path) -> bool {
    listed(|it| it.lock_files).flat_map(|(_, locks)| *locks).any(|name| path.ends_with(name))
}

pub fn is_toolchain_file(path: &Path) -> bool {
    listed(|it| it.toolchain_files).any(|name| path.ends_with(name))
}

/// Whether it is a folder in which sources are compiled as they run.
pub fn is_derived(name: &std::ffi::OsStr) -> bool {
    listed(|it| it.derived_files).any(|(folder, _)| name == *folder)
}

/// Whether it is one of the files that are compiled there. Any other may be somebody's input.
pub fn is_derived_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    listed(|it| it.derived_files)
        .any(|(folder, sign)| name.contains(sign) && path.iter().any(|part| part == *folder))
}
