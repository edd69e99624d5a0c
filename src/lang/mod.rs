//! Benchmarks that were written for another harness: finding them, and running one at a time.

mod adapter;
mod cargo;
pub mod driver;
mod go;
mod google;
mod javascript;
mod protocol;
mod pytest;
mod target;
mod tinybench;
mod vitest;

pub use adapter::{Build, Harness};
pub use protocol::{Ids, Item, Lister, Order, Outcome, Protocol, ProtocolFacts};
pub use target::{Target, tell_apart};

use crate::config::Suite;

/// The first is the default.
pub const ALL: &[&dyn Harness] = &[
    &cargo::Cargo,
    &google::Google,
    &pytest::Pytest,
    &go::Go,
    &vitest::Vitest,
    &tinybench::Tinybench,
];

pub fn of(suite: &Suite) -> &'static dyn Harness {
    ALL.iter().copied().find(|each| each.facts() == suite.harness.0).unwrap_or(ALL[0])
}
