//! What the repository remembers under `refs/perfgate/`: results, and accepted regressions.

pub mod accepted;
pub mod records;
mod steps;
mod store;
pub mod timeline;

pub use store::Store;
